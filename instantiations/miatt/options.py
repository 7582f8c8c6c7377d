"""What the commands share."""

from pathlib import Path
from typing import Annotated

import typer

from instantiations import miatt
from instantiations.common.console import column_list, column_option

Targets = Annotated[
    Path,
    typer.Argument(metavar="LABELS.csv", help="A table of labels, or a folder with each source's folder of masks."),
]
Missing = Annotated[str | None, typer.Option(metavar="TEXT", help="A cell that means no label, such as -1 or NA.")]
Item = Annotated[str | None, column_option("The column of the items.")]
Worker = Annotated[str | None, column_option("With a row for each label: the column of the sources.")]
Label = Annotated[str | None, column_option("With a row for each label: the column of the labels.")]
Raters = Annotated[
    str | None, typer.Option(metavar="A,B,C", help="With a row for each item: the columns of the sources.")
]
Header = Annotated[bool | None, typer.Option(help="Whether the table has a header, if no column has a known name.")]
Weights = Annotated[
    list[str] | None, typer.Option("--weight", metavar="SOURCE=W", help="A source's weight, beside 1 for the others.")
]
Plot = Annotated[Path | None, typer.Option(metavar="FILE.png", help="Draw where the model fails which target.")]


def read_targets(
    path: Path,
    missing: Missing,
    item: Item,
    worker: Worker,
    label: Label,
    raters: Raters,
    header: Header,
    gold: str | None = None,
) -> "miatt.Labels | miatt.Masks":
    """The masks in a folder, or the labels in a table."""
    if path.is_dir():
        return miatt.read_masks(path)
    return miatt.read_labels(
        path, missing, item=item, worker=worker, label=label, raters=column_list(raters), gold=gold, header=header
    )


def target_files(path: Path) -> list[Path]:
    """The table, or each source's folder."""
    return list(path.glob("*/")) if path.is_dir() else [path]


def weights_of(given: list[str] | None) -> dict[str, float] | None:
    from algebra import InputError

    weights = {}
    for text in given or ():
        source, _, number = text.rpartition("=")
        try:
            weights[source] = float(number if source else "")
        except ValueError:
            raise InputError(f"--weight has the form SOURCE=NUMBER, not {text!r}") from None
    return weights or None
