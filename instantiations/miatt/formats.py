"""Tables of labels and of predictions. Folders of masks are read in `masks.py`."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import Unpack

import numpy as np

from algebra import InputError
from algebra.typing import PathLike, Value
from instantiations.common.arrays import Frame
from instantiations.common.files import opened_text
from instantiations.common.tables import SEPARATORS, Role, Table, find_column, heading, is_index, parse_table
from instantiations.common.text import listing
from instantiations.miatt.columns.entries import Columns
from instantiations.miatt.columns.roles import ITEM, LABEL, WORKER, Chosen, ColumnOptions, Layout, layout_of
from instantiations.miatt.labels import Labels, LabelsLike
from instantiations.miatt.names import column_of, is_missing

_PREDICTION = Role("label", ("prediction", *LABEL.aliases, "pred(icted)?(label|class)?", "truth|gold"))
_HEADER_OPTION = "--header or --no-header (in Python, header=)"


def read_labels(
    path: PathLike,
    missing: str | None = None,
    *,
    item: str | int | None = None,
    worker: str | int | None = None,
    label: str | int | None = None,
    raters: Sequence[str | int] | None = None,
    gold: str | int | None = None,
    header: bool | None = None,
) -> Labels:
    r"""The labels in a table with a row for each label, or with a row for each item and a column for each source.

    Names are text, and come back as given, so `007` is not `7`. The one exception is a source's column of numbers such
    as `1.0` beside columns of whole ones, as a data frame writes one that has a gap: it is read as whole. A repeated
    label counts once, and two different labels by one source for one item are an error.

    Without `raters`, every column of no other role is a source. One is refused if its name says otherwise (`gold_v2`,
    `confidence`), breaks the pattern of the others (`shelf` beside `r1` and `r2`), or if its values are unlike theirs.

    Args:
        path: A CSV file, with any common separator.
        missing: A cell that means no label, as an empty one does.
        item, worker, label: The columns of these roles, each by its name or its number from 1, where the header does
            not use a usual name.
        raters: The columns of the sources, if a row is an item. The others are then passed over.
        gold: A column that holds the true class of some items.
        header: Whether there is a header. It is needed only if no column has a known name.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "labels.csv")
    ...     _ = path.write_text("essay,batch,ann,bob\n1,7,good,good\n2,7,poor,\n")
    ...     read_labels(path, item="essay", raters=["ann", "bob"])
    Labels(3 for 2 items by 2 sources in 2 classes)
    """
    chosen = Chosen(item, worker, label, raters, gold)
    with opened_text(path) as text:
        table = _table(text, chosen, header)
        names = table.header or [""] * len(table.columns)
        layout = layout_of(names, table.used, chosen)
        columns = list(table.columns)
        if layout.worker is None:
            _check_rows(table, layout)
            _drop_decimal_points(columns, [*layout.raters, *([] if layout.gold is None else [layout.gold])])
        else:
            for role, place in ((ITEM, layout.item), (WORKER, layout.worker), (LABEL, layout.label)):
                table.check_reached(place or 0, role.name)
        sources = [name or str(place + 1) for place, name in enumerate(names)]
        return Labels.from_columns(Columns(sources, columns, layout, chosen, missing, table.lines))


def labels_from(
    given: LabelsLike, missing: object = None, header: bool | None = None, **columns: Unpack[ColumnOptions]
) -> Labels:
    """Labels from a table's path, or from anything that `Labels.of` takes."""
    if isinstance(given, str | os.PathLike):
        return read_labels(given, None if missing is None else str(missing), header=header, **columns)
    if header is not None:
        raise InputError("`header` is for a file")
    return Labels.of(given, missing, **columns)


def read_predictions(
    path: PathLike, *, item: str | int | None = None, label: str | int | None = None
) -> dict[str, str]:
    """The class of each item, from a table as `talg miatt predict` prints it.

    `item` and `label` choose other columns, each by its name or its number from 1.

    >>> read_predictions("predicted.csv")  # doctest: +SKIP
    {'a.jpg': 'cat', 'b.jpg': 'dog'}
    """
    roles = ITEM.choose(item), _PREDICTION.choose(label)
    with opened_text(path) as text:
        table = parse_table(text, roles, header=True, separators=SEPARATORS + " ")
        names = table.header or [""]
        items = 0 if table.find(roles[0]) is None and is_index(names[0]) else table.find(roles[0])
        predictions = table.find(Role("prediction")) if label is None else None
        labels = table.find(roles[1]) if predictions is None else predictions
        if items is None or labels is None:
            raise InputError(f"line {table.header_line}: predictions have the columns item and label, not {names}")
        table.check_reached(max(items, labels), "prediction")
        first: dict[str, tuple[int, str]] = {}
        for line, name, given in zip(table.lines, table.columns[items], table.columns[labels], strict=True):
            if not name:
                raise InputError(f"line {line}: the prediction has no item")
            earlier, other = first.setdefault(name, (line, given))
            if other != given:
                raise InputError(f"line {line}: item {name!r} is {given!r}, but {other!r} in line {earlier}")
        return {name: given for name, (_, given) in first.items()}


def answers_in(frame: Frame) -> dict[Value, Value]:
    """The class of each item or None, from a data frame with the columns that `read_predictions` finds in a file."""
    keys = list(frame.columns)
    items, labels = (find_column(list(map(str, keys)), role) for role in (ITEM, _PREDICTION))
    if items is None or labels is None:
        raise InputError(f"a data frame of answers has the columns item and label, not {listing(keys)}")
    answers: dict[Value, Value] = {}
    names, given = column_of(frame[keys[items]], "item"), column_of(frame[keys[labels]], "label")
    for name, answer in zip(names.tolist(), given.tolist(), strict=True):
        if not is_missing(answer) and answers.setdefault(name, answer) != answer:
            raise InputError(f"item {name!r} has two answers, {answers[name]!r} and {answer!r}")
    return dict.fromkeys(names.tolist()) | answers


def _table(text: str, chosen: Chosen, header: bool | None) -> Table:
    roles, separators = chosen.roles(), SEPARATORS + " "
    table = parse_table(text, roles, header=header, separators=separators)
    if table.header is None and header is None:
        if any(str(role.chosen).isdecimal() for role in roles):
            raise InputError(f"line {table.lines[0]} may be a header or hold labels; say which with {_HEADER_OPTION}")
        first_line, table = table.lines[0], parse_table(text, roles, header=True, separators=separators)
        if _holds_labels(table):
            raise InputError(
                f"line {first_line}: the header seems to be missing, as labels stand in its place; "
                f"add one, or give {_HEADER_OPTION}"
            )
    if len(table.used) < 2:
        raise InputError("it has fewer than two columns; a table has item, worker and label, or a column each source")
    if not len(table):
        raise InputError(f"there is no row below the header in line {table.header_line}")
    return table


def _holds_labels(table: Table) -> bool:
    """Whether a supposed header, which names no role, repeats a cell or has one that is also a label below it."""
    names, first = table.header or [""], table.columns[table.used[0]]
    if len({names[place] for place in table.used}) < len(table.used):
        return True
    if is_index(names[table.used[0]]) and all(first) and len(set(first)) == len(first) > 1:
        return False  # A data frame wrote it, perhaps with numbers for names.
    cells = set().union(*table.columns) - {""}
    return not cells.isdisjoint(names)


def _check_rows(table: Table, layout: Layout) -> None:
    """Refuse rows of a table by items that would be misread as items, or would renumber them."""
    last = table.lines[-1]
    if layout.item is not None:
        if heading(table.columns[layout.item][-1]) in ("total", "totals", "sum", "mean", "average"):
            labels = {""}.union(*(table.columns[place][:-1] for place in layout.raters))
            if any(table.columns[place][-1] not in labels for place in layout.raters):
                raise InputError(f"line {last} seems to sum up the table, and to be no item; remove it")
        return
    if len(table) > 2 and table.widths[-1] == 1 < min(table.widths[:-1]):
        raise InputError(f"line {last} has one cell, so it may be a remark; remove it, or fill up the row")
    gaps = np.flatnonzero(np.diff(table.lines, prepend=table.header_line) > 1)
    if len(gaps):
        raise InputError(
            f"line {table.lines[gaps[0]] - 1} is empty, so the items after it could be numbered in two ways; "
            "remove it, or add a column `item`"
        )


def _drop_decimal_points(columns: list[list[str]], places: list[int]) -> None:
    """A data frame writes 1.0 for 1 in each column that has a gap. Beside whole numbers, that is undone."""
    values = {place: set(columns[place]) - {""} for place in places}
    pointed = [place for place in places if all(re.fullmatch(r"-?\d+[.,]0", cell) for cell in values[place])]
    others = set[str]().union(*(values[place] for place in places if place not in pointed))
    if others and all(re.fullmatch(r"-?\d+", cell) for cell in others):
        for place in pointed:
            columns[place] = [cell[:-2] for cell in columns[place]]
