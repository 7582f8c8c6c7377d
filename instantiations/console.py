"""What the commands of all instantiations share: their common options and the way they report."""

import contextlib
import io
import json
import os
import sys
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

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
    """Keywords for `Task.fit`. A fit that is to be saved keeps a checkpoint beside its model while it runs."""
    from algebra import InputError

    if resume and out is None:
        raise InputError("--resume needs the --out of the run that was stopped")
    checkpoint = out and out.with_name(out.name + ".checkpoint")
    if checkpoint and checkpoint.exists() and not resume:
        note(f"note: starting afresh, as --resume is not given; the checkpoint is kept as {checkpoint}.earlier")
    return {"checkpoint": checkpoint, "resume": resume, "device": device}


def save(model: Any, out: Path | None) -> None:
    """Write a model or a result, if a file is named. Ctrl-C at this moment must not lose the fit."""
    from algebra import deferred_interrupt

    if out:
        with deferred_interrupt():
            model.save(out)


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
        table.add_row(Text(name.replace("_", " ")), Text(f"{value:.4g}" if isinstance(value, float) else str(value)))
    Console().print(table)


def note(message: str) -> None:
    print(message, file=sys.stderr)


def check_writable(path: Path | None, *inputs: Path) -> None:
    """Refuse an output file before the work is done, not after."""
    from algebra import InputError

    if path is None:
        return
    folder = path.resolve().parent
    if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        reason = "it is a folder" if path.is_dir() else "its folder is missing or read-only"
        raise InputError(f"cannot write {path}: {reason}")
    if any(path.exists() and source.exists() and path.samefile(source) for source in inputs):
        raise InputError(f"cannot write {path}: it is also the input")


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


def check_plot(path: Path | None) -> None:
    from instantiations.files import plot_format

    check_writable(path)
    if path:
        plot_format(path)


def write_plot(figure: Any, path: Path) -> None:
    """Save a matplotlib figure in the format that the file's name gives."""
    from algebra import write_atomically

    picture = io.BytesIO()
    figure.savefig(picture, format=path.suffix[1:].lower(), dpi=110)
    write_atomically(path, picture.getvalue())
