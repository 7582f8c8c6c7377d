"""A file or a data frame as words, steps or examples, through the reader of its format."""

from __future__ import annotations

import os
import reprlib
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeGuard

import numpy as np

from algebra import DoubtWarning, Example, Examples, InputError
from algebra.typing import PathLike, Value
from instantiations.common.files import opened_text
from instantiations.common.tables import Table
from instantiations.regular.automata import machines
from instantiations.regular.automata.dfa import DFA
from instantiations.regular.automata.words import Word, as_list
from instantiations.regular.readers import event_logs, json_lines, listings
from instantiations.regular.readers.event_logs import Steps
from instantiations.regular.readers.layout import FIELDS, Layout, Listing
from instantiations.regular.readers.recognition import format_of
from instantiations.regular.readers.unicode_forms import composed_names, in_one_form
from instantiations.regular.readers.word_table import read_word_table
from instantiations.regular.sufficient import sufficient_examples
from instantiations.regular.template import accept, x

if TYPE_CHECKING:
    from pandas import DataFrame

Source: TypeAlias = "PathLike | DataFrame"
_NOT_TABLES = {
    "dot": "DOT",
    "examples": "JSON Lines",
    "abbadingo": "Abbadingo",
    "pautomac": "PAutomaC",
    "stamina": "StaMinA",
}


class Dataset(NamedTuple):
    """What a fit gets from a file."""

    examples: list[Example | Examples]
    lines: np.ndarray  # of each example
    listing: Listing | None = None  # the words that the examples were made of


def is_source(data: object) -> TypeGuard[Source]:
    """Whether the data are a path or a data frame, and not a collection of words."""
    return isinstance(data, str | os.PathLike) or hasattr(data, "columns")


def read_dataset(source: Source, layout: Layout, positive: bool = False) -> Dataset:
    """The examples of a language. A listing without labels has none, and nor has one that is read as `positive`."""
    with _opened(source, layout, positive) as (content, kind, layout):
        if kind == "dot" and not positive:
            return Dataset(sufficient_examples(DFA.from_dot(content)), np.zeros(0, int))
        if kind == "examples" and not positive:
            return Dataset(*json_lines.examples_in(content))
        listing = _listing(content, kind, layout, positive)
    known = [row for row, label in enumerate(listing.labels) if label is not None]
    if positive or not known:
        return Dataset([], np.zeros(0, int), listing)
    examples, order = labelled([listing.words[row] for row in known], [listing.labels[row] for row in known])
    return Dataset(list(examples), np.asarray(listing.lines)[known][order], listing)


def read_listing(source: Source, layout: Layout, positive: bool = False, compose: bool = True) -> Listing:
    """The words of a file or a data frame. `positive` says that they are traces which need no labels."""
    with _opened(source, layout, positive) as (content, kind, layout):
        listing = _listing(content, kind, layout, positive, compose)
    warn_of(listing)
    return listing


def warn_of(listing: Listing | None) -> None:
    """Warn of the doubts about a file, for a caller that makes no model to carry them."""
    if listing:
        for doubt in listing.doubts:
            warnings.warn(doubt, DoubtWarning, stacklevel=4)


def steps_in(source: Source, layout: Layout) -> Steps:
    """The steps of a file or a data frame."""
    with _opened(source, Layout(), False) as (content, kind, _):
        if kind in _NOT_TABLES:
            raise InputError(f"it is in the {_NOT_TABLES[kind]} format, and not a table `trace,input,output`")
        steps = event_logs.read_steps(content, layout.completed(content))
    return steps._replace(inputs=composed_names(steps.inputs), outputs=steps.outputs and composed_names(steps.outputs))


def inputs_of(steps: Steps) -> list[Word]:
    """The inputs of each trace."""
    bounds = pairwise(steps.offsets.tolist())
    return [tuple(steps.inputs[first if steps.inputs[first] else first + 1 : past]) for first, past in bounds]


def outputs_of(steps: Steps) -> list[machines.Outputs]:
    """The outputs of each trace."""
    outputs = [output or None for output in steps.outputs or [""] * len(steps.inputs)]
    return [tuple(outputs[first:past]) for first, past in pairwise(steps.offsets.tolist())]


def labelled(words: Iterable[Word], labels: Iterable[object]) -> tuple[list[Examples], np.ndarray]:
    """Labelled words as examples, the accepted ones first; and the place among the words of each example."""
    listed, verdicts = as_list(words, "words"), as_list(labels, "labels")
    if len(listed) != len(verdicts):
        raise InputError(f"there are {len(listed):,} words and {len(verdicts):,} labels")
    for number, label in enumerate(verdicts):
        if not isinstance(label, int | float | np.number | np.bool_) or label not in (0, 1):
            raise InputError(f"label {number} is {reprlib.repr(label)}; a label is 1, 0, True or False")
    column, accepted = boxed(listed), np.array(verdicts, bool)
    examples = [Examples(accept(x), {x: column[accepted]}), Examples(~accept(x), {x: column[~accepted]})]
    return examples, np.argsort(~accepted, kind="stable")


def boxed(words: Sequence[object]) -> np.ndarray:
    """A column with one word in each cell."""
    return np.fromiter(words, object, len(words))


def without_labels(listing: Listing) -> str:
    """Why no language can be learned from a listing."""
    return (
        f"none of its {len(listing.words):,} words has a label; choose their column with --label, "
        "or learn from positive traces with --kind probabilistic (in Python, label= or kind=)"
    )


@contextmanager
def _opened(source: Source, layout: Layout, positive: bool) -> Iterator[tuple[Value, str, Layout]]:
    """A file's text or a data frame's table, its format and its layout. Errors raised meanwhile name the file."""
    if hasattr(source, "columns"):
        table = _table_of(source)
        yield table, "table", layout.completed(table)
        return
    with opened_text(source) as text:
        layout = layout.completed(text)
        chosen = any(getattr(layout, name) is not None for name in ("word", "label", "case", "activity"))
        kind = "table" if chosen else format_of(source, text, positive)
        if kind in _NOT_TABLES:
            layout.refuse([name for name in FIELDS if name != "split"], f"the {_NOT_TABLES[kind]} format")
        yield text, kind, layout


def _listing(content: Any, kind: str, layout: Layout, positive: bool, compose: bool = True) -> Listing:
    if kind == "dot":
        raise InputError("it holds an automaton, not words")
    if kind == "examples":
        return json_lines.listing(content)
    if kind == "stamina":
        listing = listings.stamina(content)
    elif kind != "table":
        listing = listings.abbadingo(content, labelled=kind == "abbadingo")
    elif layout.word is None and event_logs.is_event_log(content, layout):
        listing = event_logs.read_event_log(content, layout, positive)
    elif layout.word is None and event_logs.is_steps(content):
        raise InputError("it has the steps of a machine; give --kind mealy or --kind moore (in Python, kind=)")
    else:
        listing = read_word_table(content, layout, positive)
    if not listing.words:
        raise InputError("it has no words")
    return in_one_form(listing) if compose and not (isinstance(content, str) and content.isascii()) else listing


def _table_of(frame: DataFrame) -> Table:
    """A data frame as a file would hold it. Its rows count from 0, and a cell that is a list of events stays one."""
    columns = []
    for place in range(len(frame.columns)):
        column = frame.iloc[:, place]
        cells = zip(column.tolist(), column.isna().tolist(), strict=True)
        columns.append(["" if missing else _cell(cell) for cell, missing in cells])
    return Table(list(map(str, frame.columns)), 0, columns, range(len(frame)), [len(columns)] * len(frame))


def _cell(value: object) -> Any:
    if isinstance(value, list | tuple | np.ndarray):
        return tuple(value)
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)  # A gap makes floats of ints.
