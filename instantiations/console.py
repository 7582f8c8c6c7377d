"""What the commands of all instantiations share: their common options and the way they report."""

import json
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

Out = Annotated[Path | None, typer.Option("--out", metavar="MODEL", help="Save the model to this file.")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same run.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A file that `fit --out` wrote.")]


def report(facts: Mapping[str, Any], as_json: bool, title: str = "") -> None:
    """Print the facts as one JSON object, or as a table."""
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
