"""The functions that read and write files. Their work is done in `readers/`."""

from __future__ import annotations

from typing import Unpack

from algebra import Example, Examples, InputError, write_atomically
from algebra.typing import PathLike
from instantiations.common.files import opened_text
from instantiations.regular.automata import machines
from instantiations.regular.automata.dfa import DFA
from instantiations.regular.automata.words import Word
from instantiations.regular.completion.facts import Data, Facts
from instantiations.regular.readers import json_lines
from instantiations.regular.readers.layout import Layout, LayoutOptions
from instantiations.regular.readers.sources import (
    Source,
    inputs_of,
    outputs_of,
    read_dataset,
    read_listing,
    steps_in,
    warn_of,
    without_labels,
)


def read_examples(path: PathLike, **layout: Unpack[LayoutOptions]) -> list[Example | Examples]:
    """The examples in a file of any format, for `task().fit`. Those of a DOT file are a sufficient set for it.

    Args:
        path: The file.
        layout: As for `read_words`.

    >>> import tempfile
    >>> from pathlib import Path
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
    warn_of(found.listing)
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
    >>> from pathlib import Path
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
    >>> from pathlib import Path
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
    >>> from pathlib import Path
    >>> folder = tempfile.TemporaryDirectory()
    >>> path = Path(folder.name, "file")
    >>> from instantiations.regular import sufficient_examples
    >>> write_examples(sufficient_examples("a*"), path)
    >>> len(read_examples(path))
    2
    """
    write_atomically(path, json_lines.as_text(Facts.of(examples)).encode())
