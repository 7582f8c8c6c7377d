"""What the commands of all instantiations share: their common options and the way they report."""

import contextlib
import glob
import io
import json
import os
import sys
import traceback
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from instantiations.common.text import printable

Out = Annotated[Path | None, typer.Option("--out", metavar="MODEL", help="Save the model to this file.")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same run.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A file that `fit --out` wrote.")]
Device = Annotated[str | None, typer.Option(metavar="NAME", help="A torch device to train on, such as cuda.")]
Epochs = Annotated[int | None, typer.Option(min=1, help="Passes over the data. By default it follows their amount.")]
Workers = Annotated[int | None, typer.Option(min=1, help="How many worker processes to use.")]
Ray = Annotated[bool, typer.Option("--ray", help="Run the workers on a private Ray instance on 127.0.0.1.")]
RayAddress = Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Run the workers on your own Ray cluster.")]
Resume = Annotated[bool, typer.Option("--resume", help="Go on from the checkpoint that a stopped run left by --out.")]


def long_run(out: Path | None, resume: bool, device: str | None) -> dict[str, Any]:
    """Keywords for `Task.fit`. A fit that is to be saved keeps a checkpoint beside its model until `save`."""
    from algebra import InputError

    if resume and out is None:
        raise InputError("--resume needs the --out of the run that was stopped")
    checkpoint = out and checkpoint_of(out)
    if checkpoint and checkpoint.exists() and not resume:
        note(f"note: starting afresh, as --resume is not given; the checkpoint is kept as {checkpoint}.earlier")
    return {"checkpoint": checkpoint, "keep_checkpoint": True, "resume": resume, "device": device}


def save(model: Any, out: Path | None) -> None:
    """Write a model or a result, if a file is named. Ctrl-C at this moment must not lose the fit."""
    from algebra import Checkpoints, InputError, deferred_interrupt

    if not out:
        return
    first = checkpoint_of(out)
    with deferred_interrupt():
        try:
            model.save(out)
        except InputError as error:
            advice = "; once that is mended, go on with --resume" * first.exists()
            raise InputError(f"{error}{advice}") from None
        if not getattr(getattr(model, "result", model), "notes", {}).get("interrupted"):  # it may lack a later stage
            Checkpoints.discard(first, *first.parent.glob(f"{glob.escape(first.name)}.stage?"))


def checkpoint_of(out: Path) -> Path:
    return out.with_name(out.name + ".checkpoint")


def report(facts: Mapping[str, Any], as_json: bool, title: str = "") -> None:
    """Print the facts as one JSON object, or as a table. Under torchrun only the first process prints."""
    if "TORCHELASTIC_RUN_ID" in os.environ and os.environ["RANK"] != "0":
        return
    if as_json:
        print(json.dumps(facts, allow_nan=False))
        return
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(title=Text(title), show_header=False, box=box.SIMPLE, title_justify="left", min_width=len(title))
    for name, value in facts.items():
        shown = f"{value:.4g}" if isinstance(value, float) else printable(value)
        table.add_row(Text(printable(name).replace("_", " ")), Text(shown))
    Console().print(table)


def note(message: str) -> None:
    print(message, file=sys.stderr)


def check_outputs(*files: Path | None, plot: Path | None = None, inputs: Iterable[Path | None] = ()) -> None:
    """Refuse output files before the work is done, not after. An input may be a folder of images."""
    from algebra import InputError
    from instantiations.common.files import plot_format

    paths = [path for path in (*files, plot) if path]
    places = [os.path.realpath(path) for path in paths]
    for path, place in zip(paths, places, strict=True):
        folder = os.path.dirname(place)
        if os.path.lexists(place) and not os.path.isfile(place):
            raise InputError(f"cannot write {path}: it is {'a folder' if path.is_dir() else 'not a plain file'}")
        if not os.path.isdir(folder) or not os.access(folder, os.W_OK):
            raise InputError(f"cannot write {path}: its folder is missing or read-only")
        if places.count(place) > 1:
            raise InputError(f"cannot write {path}: two of the output files have the same name")
    if earlier := [path for path in paths if path.exists()]:
        for source in filter(None, inputs):
            for path in (path for path in earlier if _is_read(path, source)):
                raise InputError(f"cannot write {path}: it is also the input")
    if plot:
        plot_format(plot)


def _is_read(path: Path, source: Path) -> bool:
    from instantiations.common.images import IMAGE_SUFFIXES

    if source.is_dir():
        return path.suffix.lower() in IMAGE_SUFFIXES and path.resolve().parent.samefile(source)
    return source.exists() and path.samefile(source)


def source_of(reference: str) -> Path | None:
    """The file in `FILE.py:NAME`."""
    return Path(file) if (file := reference.rpartition(":")[0]) else None


def load_object(reference: str) -> Any:
    """The object that `FILE.py:NAME` names. The file is a program of the user's, and is run as one."""
    import runpy

    from algebra import InputError

    file, _, name = reference.rpartition(":")
    if not file or not name:
        raise InputError(f"{reference!r} must have the form FILE.py:NAME")
    if not Path(file).is_file():
        raise InputError(f"cannot read {file}: there is no such file")
    sys.path.insert(0, str(Path(file).resolve().parent))  # as `python FILE.py` does
    try:
        with contextlib.redirect_stdout(sys.stderr):
            names = runpy.run_path(file)
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
        place = f"{file}, line {lines[-1]}" if lines else file
        raise InputError(f"{place}: {type(error).__name__}: {error}") from None
    if name not in names:
        raise InputError(f"{file} defines no {name}")
    return names[name]


def write_plot(figure: Any, path: Path) -> None:
    """Save a matplotlib figure in the format that the file's name gives."""
    from algebra import write_atomically

    picture = io.BytesIO()
    figure.savefig(picture, format=path.suffix[1:].lower(), dpi=110)
    write_atomically(path, picture.getvalue())
