"""Tables with a row for each event: event logs, FlexFringe's CSV, and the steps of machines with outputs."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from algebra import InputError
from instantiations.common.tables import Role, Table, heading, is_index, parse_table
from instantiations.regular.automata.words import offsets_of
from instantiations.regular.readers import times
from instantiations.regular.readers.layout import LABELS, Layout, Listing, label_name, labels_in, names_roles, note

_CASES = ("case(id|conceptname|name|number|nr|key)", "(trace|session|block|run)(id)?")
CASE = Role("case", aliases=_CASES)
ACTIVITY = Role("activity", aliases=("activityname|conceptname", "event(name|type)?|action", "symb.*"))
TIME = Role(
    "time", aliases=("timestamp|timetimestamp|datetime|event(time|timestamp)", "(start|complete|end)(time|timestamp)")
)
DATE, LABEL = Role("date"), Role("label")
TRACE = Role("trace", aliases=("traceid", "case", *_CASES))
INPUT, OUTPUT = Role("input", aliases=("inputs",)), Role("output", aliases=("outputs",))

# FlexFringe calls the case `id` and the label `type`, with an optional `:name`. Elsewhere `id` numbers the rows.
_FLEXFRINGE_SYMBOL = re.compile(r"symb(:.*)?")
_FLEXFRINGE_CASE = Role("case", aliases=("id.*",))


class Steps(NamedTuple):
    """Traces of inputs and outputs. An empty output is unknown, and an empty input stands before the first."""

    names: list[str]  # of each trace
    offsets: np.ndarray  # Trace i has the steps `offsets[i] : offsets[i + 1]`.
    inputs: list[str]
    outputs: list[str] | None
    lines: np.ndarray
    rows: np.ndarray  # the row of the table that each step comes from


def is_event_log(source: str | Table, layout: Layout) -> bool:
    """Whether the options or the header speak of cases and activities."""
    if layout.case is not None or layout.activity is not None:
        return True
    return names_roles(source, CASE, ACTIVITY) or names_roles(source, _FLEXFRINGE_CASE, Role("symb", ("symb.*",)))


def is_steps(source: str | Table) -> bool:
    """Whether the header has a trace, an input and an output, and no label."""
    return names_roles(source, TRACE, INPUT, OUTPUT) and not names_roles(source, TRACE, LABEL)


def read_event_log(source: str | Table, layout: Layout, positive: bool) -> Listing:
    """The trace of each case, in the order in which the cases first appear. Equal times keep the order of the rows."""
    layout.refuse(("word", "split", "trace", "input", "output"), "an event log")
    case, activity, label = CASE.choose(layout.case), ACTIVITY.choose(layout.activity), LABEL.choose(layout.label)
    table = _table(source, [case, activity, TIME.choose(layout.time), label])
    if any(_FLEXFRINGE_SYMBOL.fullmatch(name.lower()) for name in table.header or ()):
        case, label = _flexfringe(table, case, "id"), _flexfringe(table, label, "type")
    activities = _filled(table, activity)
    names, number = _numbered(_filled(table, case))
    moments = _moments(table, layout)
    if moments is None:
        others = set(table.used) - {table.find(role) for role in (case, activity, label)}
        if table.header and not all(is_index(table.header[place]) for place in others):
            note(f"no column is named `time`, so the rows are taken in their order; choose one with {TIME.option}")
    rows, offsets = _in_order(table, number, moments, activities), offsets_of(np.bincount(number))
    events, lines = np.array(activities, object)[rows].tolist(), np.asarray(table.lines)
    words = [tuple(events[first:past]) for first, past in pairwise(offsets.tolist())]
    labelled = table.find(label) is not None
    labels: list[bool | None] = [None] * len(names)
    if labelled:
        labels = _case_labels(table, label, names, number, positive)
    first_lines = lines[np.unique(number, return_index=True)[1]].tolist()
    return Listing(list(words), labels, first_lines, positive=not labelled, cases=names)


def read_steps(source: str | Table, layout: Layout) -> Steps:
    """The steps of each trace, in the order of the rows unless the option `time` names a column."""
    layout.refuse(("word", "label", "split", "case", "activity"), "a table of steps")
    trace, given, answer = TRACE.choose(layout.trace), INPUT.choose(layout.input), OUTPUT.choose(layout.output)
    table = _table(source, [trace, given, answer])
    names, number = _numbered(_filled(table, trace))
    inputs, place = table.column(given), table.find(answer)
    rows = _in_order(table, number, None if layout.time is None else _moments(table, layout), inputs)
    outputs = None if place is None else np.array(table.column(answer), object)[rows].tolist()
    offsets, lines = offsets_of(np.bincount(number)), np.asarray(table.lines)[rows]
    steps = Steps(names, offsets, np.array(inputs, object)[rows].tolist(), outputs, lines, rows)
    if "" in inputs:
        empty = np.setdiff1d([step for step, name in enumerate(steps.inputs) if not name], offsets)
        if len(empty):
            raise InputError(f"line {lines[empty].min()}: the input is empty, which only a trace's first row may be")
    return steps


def _table(source: str | Table, roles: Sequence[Role]) -> Table:
    if isinstance(source, str):
        numbers_only = all(str(role.chosen).isdecimal() for role in roles[:2])
        source = parse_table(source, roles, header=None if numbers_only else True)
    if not len(source):
        raise InputError("it has no events")
    return source


def _flexfringe(table: Table, role: Role, name: str) -> Role:
    headed = [column for column in table.header or () if column.lower().partition(":")[0] == name]
    if role.chosen is None and len(headed) > 1:
        raise InputError(f"{headed[0]!r} or {headed[1]!r} could be the {role.name}; choose one with {role.option}")
    return role.choose(headed[0]) if headed and role.chosen is None else role


def _filled(table: Table, role: Role) -> list[str]:
    cells = table.column(role)
    if "" in cells:
        raise InputError(f"line {table.lines[cells.index('')]}: the {role.name} is empty")
    return cells


def _numbered(cells: list[str]) -> tuple[list[str], np.ndarray]:
    """The distinct cells in the order of their first rows, and each row's place among them."""
    number = {name: place for place, name in enumerate(dict.fromkeys(cells))}
    return list(number), np.fromiter(map(number.__getitem__, cells), np.int64, len(cells))


def _moments(table: Table, layout: Layout) -> dict[str, np.ndarray] | None:
    """The readings of the times, if there are any. A column `date` beside a column `time` belongs to it."""
    time = TIME.choose(layout.time)
    place, dated = table.find(time), table.find(DATE) is not None
    if place is None and not dated:
        return None
    cells = _filled(table, DATE if place is None else time)
    if dated and place is not None and table.header and heading(table.header[place]) == "time":
        days = _filled(table, DATE)
        cells = [cell if day in cell else f"{day} {cell}" for day, cell in zip(days, cells, strict=True)]
    return times.readings(cells, table.lines, layout.dates)


def _in_order(table: Table, case: np.ndarray, moments: dict[str, np.ndarray] | None, events: list[str]) -> np.ndarray:
    """The rows by case and time. Dates that can be read in several ways are refused only if it matters."""
    if moments is None:
        return np.argsort(case, kind="stable")
    (name, rows), *others = ((name, np.lexsort((reading, case))) for name, reading in moments.items())
    for other_name, other in others:
        for row, other_row in zip(rows[rows != other].tolist(), other[rows != other].tolist(), strict=True):
            if events[row] != events[other_row]:
                raise InputError(
                    f"lines {table.lines[row]} and {table.lines[other_row]}: which comes first depends on the order of "
                    f"day, month and year; give --dates {name} or --dates {other_name} (in Python, dates=)"
                )
    return rows


def _case_labels(table: Table, role: Role, names: list[str], case: np.ndarray, positive: bool) -> list[bool | None]:
    """A case's label may stand in any or all of its rows."""
    cells = table.column(role)
    found = [LABELS.get(label_name(cell)) for cell in cells] if positive else labels_in(cells, table.lines)
    first: dict[int, tuple[int, bool]] = {}
    for line, number, label in zip(table.lines, case.tolist(), found, strict=True):
        if label is not None and first.setdefault(number, (line, label))[1] != label:
            raise InputError(f"lines {first[number][0]} and {line}: the case {names[number]!r} has both labels")
    return [first[number][1] if number in first else None for number in range(len(names))]
