"""Reading and writing files. A file's format is recognised from its first lines, and a table's from its header."""

from __future__ import annotations

import os
import re
import reprlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import numpy as np

from algebra import Example, Examples, InputError, write_atomically
from algebra.typing import PathLike
from instantiations.common.files import opened_text
from instantiations.common.tables import Table
from instantiations.regular.automata import machines
from instantiations.regular.automata.dfa import DFA
from instantiations.regular.automata.words import Word, as_list
from instantiations.regular.completion.facts import Data, Facts
from instantiations.regular.readers import event_logs, json_lines, listings
from instantiations.regular.readers.event_logs import Steps
from instantiations.regular.readers.layout import FIELDS, Layout, LayoutOptions, Listing
from instantiations.regular.readers.unicode_forms import composed_names, in_one_form
from instantiations.regular.readers.word_table import read_word_table
from instantiations.regular.sufficient import sufficient_examples
from instantiations.regular.template import accept, x

Source = Any  # the path of a file, or a data frame

_DOT = re.compile(r"^\s*(strict\s+)?(di)?graph\b[^{};,]*\{", re.IGNORECASE | re.MULTILINE)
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


def read_examples(path: PathLike, **layout: Unpack[LayoutOptions]) -> list[Example | Examples]:
    """The examples in a file of any format, for `task().fit`. Those of a DOT file are a sufficient set for it.

    Args:
        path: The file.
        layout: As for `read_words`.

    >>> import tempfile
    >>> folder = tempfile.TemporaryDirectory()
    >>> path = Path(folder.name, "file")
    >>> _ = path.write_text("ab,1\\nb,0\\n")
    >>> read_examples(path)
    [Examples(1 of accept[x]), Examples(1 of ~accept[x])]
    """
    found = read_dataset(path, Layout.of(layout))
    if not found.examples:
        assert found.listing
        raise InputError(f"{path}: {without_labels(found.listing)}")
    return found.examples


def read_words(source: Source, **layout: Unpack[LayoutOptions]) -> tuple[list[Word], list[bool | None]]:
    """Each word of a file in order, and its label or None.

    Args:
        source: The path of a file, or a data frame.
        layout: `word` and `label` choose columns, by name or by number from 1, and so do `case`, `activity` and `time`
            in an event log. `split` is what separates events within a cell, and `dates` is "dmy", "mdy" or "ymd".

    >>> import pandas
    >>> read_words(pandas.DataFrame({"trace": ["open close"], "label": [1]}), split=" ")
    ([('open', 'close')], [True])
    """
    listing = read_listing(source, Layout.of(layout))
    return listing.words, listing.labels


def read_traces(source: Source, **layout: Unpack[LayoutOptions]) -> list[Word]:
    """The traces of an event log, of a file in PAutomaC's format, or of one with a trace on each line.

    Args:
        source, layout: As for `read_words`, except that white space separates events by default.

    >>> import pandas
    >>> read_traces(pandas.DataFrame({"case": [7, 7], "activity": ["pay", "open"], "time": ["10:05", "9:30"]}))
    [('open', 'pay')]
    """
    return read_listing(source, Layout.of(layout), positive=True).words


def read_steps(source: Source, **layout: Unpack[LayoutOptions]) -> tuple[list[Word], list[machines.Outputs]]:
    """The inputs and the outputs of each trace in a table with a row for each step.

    An empty output is None. A first row with an empty input gives its trace one more output, that of the start.

    Args:
        source: The path of a file, or a data frame.
        layout: `trace`, `input` and `output` choose columns, and `time` one that orders the steps.

    >>> import pandas
    >>> read_steps(pandas.DataFrame({"trace": 1, "input": "press", "output": ["lit", "dark"]}))
    ([('press', 'press')], [('lit', 'dark')])
    """
    steps = steps_in(source, Layout.of(layout))
    return inputs_of(steps), outputs_of(steps)


def read_dfa(path: PathLike) -> DFA:
    """The DFA in a DOT file.

    Args:
        path: The file.

    >>> import tempfile
    >>> folder = tempfile.TemporaryDirectory()
    >>> path = Path(folder.name, "file")
    >>> _ = path.write_text(DFA.from_regex("a*").to_dot())
    >>> read_dfa(path).to_regex()
    'a*'
    """
    with opened_text(path) as text:
        return DFA.from_dot(text)


def read_dot(path: PathLike) -> DFA | machines.Mealy | machines.Moore:
    """The DFA, Mealy machine or Moore machine in a DOT file, whichever it clearly is.

    Args:
        path: The file.

    >>> import tempfile
    >>> folder = tempfile.TemporaryDirectory()
    >>> path = Path(folder.name, "file")
    >>> _ = path.write_text('digraph { __start0 -> s; s -> s [label="ping/pong"] }')
    >>> read_dot(path)(["ping"])
    ('pong',)
    """
    with opened_text(path) as text:
        return machines.from_dot(text)


def write_examples(examples: Data, path: PathLike) -> None:
    """Write examples as JSON Lines.

    Args:
        examples: Examples of `accept`, `equiv` and their negations.
        path: The file.

    >>> import tempfile
    >>> folder = tempfile.TemporaryDirectory()
    >>> path = Path(folder.name, "file")
    >>> write_examples(sufficient_examples("a*"), path)
    >>> len(read_examples(path))
    2
    """
    write_atomically(path, json_lines.as_text(Facts.of(examples)).encode())


def is_source(data: object) -> bool:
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
        return _listing(content, kind, layout, positive, compose)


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


def labelled(words: Iterable[Word], labels: Iterable[Any]) -> tuple[list[Examples], np.ndarray]:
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


def boxed(words: list[Any]) -> np.ndarray:
    """A column with one word in each cell."""
    return np.fromiter(words, object, len(words))


def without_labels(listing: Listing) -> str:
    """Why no language can be learned from a listing."""
    return (
        f"none of its {len(listing.words):,} words has a label; choose their column with --label, "
        "or learn from positive traces with --kind probabilistic (in Python, label= or kind=)"
    )


@contextmanager
def _opened(source: Source, layout: Layout, positive: bool) -> Iterator[tuple[Any, str, Layout]]:
    """A file's text or a data frame's table, its format and its layout. Errors raised meanwhile name the file."""
    if hasattr(source, "columns"):
        table = _table_of(source)
        yield table, "table", layout.completed(table)
        return
    with opened_text(source) as text:
        layout = layout.completed(text)
        chosen = any(getattr(layout, name) is not None for name in ("word", "label", "case", "activity"))
        kind = "table" if chosen else _format(source, text, positive)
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


def _table_of(frame: Any) -> Table:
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


def _format(path: PathLike, text: str, positive: bool) -> str:
    """By most of the first lines, so that a fault in one of them is reported by the right reader."""
    head, suffix = [line.strip() for _, line in islice(listings.numbered(text), 9)], Path(path).suffix.lower()

    def mostly(pattern: str, lines: list[str]) -> bool:
        return 2 * sum(bool(re.match(pattern, line)) for line in lines) >= max(len(lines), 1)

    if suffix in (".dot", ".gv") or _DOT.search(text[:2000]):
        return "dot"
    if suffix in (".jsonl", ".json") or any(re.match(r'[\[{\s]*"(term|objects)"\s*:', line) for line in head):
        return "examples"
    if mostly(r".*[,;\t]\s*(?i:true|false)$|[^\s]*[,;][01]$", head):
        return "table"
    sized, tabular = bool(re.fullmatch(r"[0-9]+\s+[0-9]+", head[0])), suffix in (".csv", ".tsv")
    labelled_lines, plain_lines, lines = _counted_lines(text)
    if sized and 2 * plain_lines > lines and (plain_lines, positive) > (labelled_lines, False):
        return "pautomac"
    if positive:  # Traces of numbered events may look like anything else.
        if 2 * labelled_lines > lines and sized:
            return "abbadingo"
    elif re.fullmatch(r"[0-9]+ +[0-9]+", head[0]) or mostly(r"(1|0|-1)\s+[0-9]+\s+\S", head[1:]):
        return "table" if tabular and not sized else "abbadingo"
    return "stamina" if mostly(r"[-+?](\s|$)", head) and not tabular else "table"


def _counted_lines(text: str) -> tuple[int, int, int]:
    """Of some lines below the first: how many state their length after a label, how many at once, and all."""
    rows = [line.split() for _, line in islice(listings.numbered(text), 1, 100)]
    labelled_lines = sum(row[0] in ("1", "0", "-1") and row[1:2] == [str(len(row) - 2)] for row in rows)
    return labelled_lines, sum(row[0] == str(len(row) - 1) for row in rows), len(rows)
