"""What the commands of all instantiations share: their common options and the way they report."""

import contextlib
import csv
import glob
import io
import json
import os
import sys
import traceback
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Protocol

import typer

from instantiations.common.text import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Out = Annotated[Path | None, typer.Option("--out", metavar="MODEL", help="Save the model to this file.")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same run.")]
Seconds = Annotated[float | None, typer.Option(min=0, help="Stop after this long, with the best model so far.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A file that `fit --out` wrote.")]
Device = Annotated[str | None, typer.Option(metavar="NAME", help="A torch device to train on, such as cuda.")]
Epochs = Annotated[int | None, typer.Option(min=1, help="Passes over the data. By default it follows their amount.")]
Workers = Annotated[int | None, typer.Option(min=1, help="How many worker processes to use.")]
Ray = Annotated[bool, typer.Option("--ray", help="Join the running Ray cluster, and run the workers on it.")]
RayAddress = Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Run the workers on your own Ray cluster.")]
Resume = Annotated[bool, typer.Option("--resume", help="Go on from the checkpoint that a stopped run left by --out.")]


class _Savable(Protocol):
    def save(self, path: Path, /) -> None: ...


def long_run(out: Path | None, resume: bool, device: str | None) -> dict[str, Any]:
    """Keywords for `Task.fit`. A fit that is to be saved keeps a checkpoint beside its model until `save`."""
    from algebra import InputError

    if resume and out is None:
        raise InputError("--resume needs the --out of the run that was stopped")
    checkpoint = out and checkpoint_of(out)
    if checkpoint and checkpoint.exists() and not resume:
        note(f"note: starting afresh, as --resume is not given; the checkpoint is kept as {checkpoint}.earlier")
    return {"checkpoint": checkpoint, "keep_checkpoint": True, "resume": resume, "device": device}


@contextlib.contextmanager
def fitting() -> Iterator[None]:
    """The block in which a command fits and saves.

    A first Ctrl-C ends the fit with its best so far, and the command goes on. Doubts are left to `report`.
    """
    from algebra import DoubtWarning, Interrupted, deferred_interrupt

    finished = False
    try:
        with deferred_interrupt(), warnings.catch_warnings():
            warnings.simplefilter("ignore", DoubtWarning)
            yield
            finished = True
    except Interrupted:
        if not finished:
            raise


def save(model: _Savable, out: Path | None) -> None:
    """Write a model or a result, if a file is named, and say whether `--resume` can go on. Call it within `fitting`."""
    from algebra import Checkpoints, InputError

    if not out:
        return
    checkpoint = checkpoint_of(out)
    try:
        model.save(out)
    except InputError as error:
        if checkpoint.exists():
            raise InputError(f"{error}; once that is mended, go on with --resume") from None
        raise
    checkpoints = [checkpoint, *checkpoint.parent.glob(f"{glob.escape(checkpoint.name)}.stage?")]
    if not getattr(getattr(model, "result", model), "notes", {}).get("interrupted"):  # it may lack a later stage
        Checkpoints.discard(*checkpoints)
    if any(path.exists() for path in checkpoints):
        note("note: the fit has not ended; the same command with --resume goes on from here")


def checkpoint_of(out: Path) -> Path:
    return out.with_name(out.name + ".checkpoint")


def report(facts: Mapping[str, object], as_json: bool, title: str = "", *, doubts: Sequence[str] | None = None) -> None:
    """Print the facts as one JSON object, or as a table. Under torchrun only the first process prints.

    A command that fits or uses a model passes its `doubts`. They go to standard error, and under the key `doubts`.
    """
    if "TORCHELASTIC_RUN_ID" in os.environ and os.environ["RANK"] != "0":
        return
    show_doubts(doubts or ())
    if as_json:
        print(json.dumps(facts if doubts is None else {**facts, "doubts": list(doubts)}, allow_nan=False))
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


def show_doubts(doubts: Iterable[str]) -> None:
    """Print doubts on standard error, for a command whose output is no `report`."""
    for doubt in doubts:
        note(f"doubt: {doubt}")


def print_csv(rows: Iterable[Iterable[object]]) -> None:
    """Print a table in which no cell is a formula."""
    from instantiations.common.tables import as_csv

    sys.stdout.flush()
    sys.stdout.buffer.write(as_csv(rows).encode(errors="backslashreplace"))  # the same line ends everywhere
    sys.stdout.flush()


def column_option(text: str) -> object:
    """An option that gives a column its role: `Annotated[str | None, column_option("The column of the items.")]`."""
    return typer.Option(metavar="COLUMN", help=f"{text} Give its name, or its number from 1.")


def column_list(given: str | None) -> list[str] | None:
    """The columns in an option such as `--raters ann,bob`. A name that holds a comma is quoted, as in CSV."""
    return None if given is None else [name.strip() for name in next(csv.reader([given], skipinitialspace=True))]


def note(message: str) -> None:
    print(printable(message), file=sys.stderr)


def check_outputs(*files: Path | None, plot: Path | None = None, inputs: Iterable[Path | None] = ()) -> None:
    """Refuse output files before the work is done, not after. An input may be a folder of images."""
    from algebra import InputError
    from instantiations.common.files import plot_format

    paths = [path for path in (*files, plot) if path]
    places = [os.path.realpath(path) for path in paths]
    uses = Counter(places)
    for path, place in zip(paths, places, strict=True):
        folder = os.path.dirname(place)
        if os.path.lexists(place) and not os.path.isfile(place):
            raise InputError(f"cannot write {path}: it is {'a folder' if path.is_dir() else 'not a plain file'}")
        if not os.path.isdir(folder) or not os.access(folder, os.W_OK):
            raise InputError(f"cannot write {path}: its folder is missing or read-only")
        if uses[place] > 1:
            raise InputError(f"cannot write {path}: two of the output files have the same name")
    earlier = {_identity(path): path for path in paths if path.exists()}
    if earlier and (shared := earlier.keys() & map(_identity, _files_read(inputs))):
        first = next(path for identity, path in earlier.items() if identity in shared)
        raise InputError(f"cannot write {first}: it is also the input")
    if plot:
        plot_format(plot)


def _files_read(inputs: Iterable[Path | None]) -> Iterator[Path]:
    from instantiations.common.images import IMAGE_SUFFIXES

    for source in filter(None, inputs):
        if source.is_dir():
            yield from (file for file in source.iterdir() if file.suffix.lower() in IMAGE_SUFFIXES and file.exists())
        elif source.exists():
            yield source


def _identity(path: Path) -> tuple[int, int]:
    """What all names of a file have in common, through links too."""
    status = path.stat()
    return status.st_dev, status.st_ino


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


def write_plot(figure: "Figure", path: Path) -> None:
    """Save a matplotlib figure in the format that the file's name gives."""
    from algebra import write_atomically

    picture = io.BytesIO()
    figure.savefig(picture, format=path.suffix[1:].lower(), dpi=110)
    write_atomically(path, picture.getvalue())
