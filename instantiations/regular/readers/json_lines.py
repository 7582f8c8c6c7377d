"""Examples of the four forms as JSON Lines."""

from __future__ import annotations

import json
import reprlib
from array import array
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from algebra import AlgebraError, Example, Examples, InputError, Objects
from algebra.typing import Json
from instantiations.common.files import VERDICTS, fields, without_repeats
from instantiations.regular.automata.words import Word, compact, symbol_name
from instantiations.regular.completion.facts import ACCEPT, APART, REJECT, SAME, Facts, form_of
from instantiations.regular.readers.layout import Listing
from instantiations.regular.readers.listings import numbered
from instantiations.regular.template import String, accept, equiv, task, x, y

_TERMS = {ACCEPT: accept(x), REJECT: ~accept(x), SAME: equiv(x, y), APART: ~equiv(x, y)}
_TEXTS = {ACCEPT: "accept[x]", REJECT: "not[accept[x]]", SAME: "equiv[x, y]", APART: "not[equiv[x, y]]"}
_PLAIN, _CAREFUL = json.JSONDecoder(), json.JSONDecoder(object_pairs_hook=without_repeats)


def as_text(facts: Facts) -> str:
    """A line for each fact."""
    lines = []
    for kind, first, count in zip(facts.kind.tolist(), facts.first.tolist(), facts.count.tolist(), strict=True):
        objects = [facts.words[word] for word in range(first, first + count)]
        lines.append(json.dumps({"term": _TEXTS[kind], "objects": objects}) + "\n")
    return "".join(lines)


def listing(text: str) -> Listing:
    """Every word of every example. Those of `equiv` and `not equiv` have no label."""
    label = {ACCEPT: True, REJECT: False}
    rows = [(word, label.get(form), line) for line, form, words in _examples(text) for word in words]
    return Listing(*map(list, zip(*rows, strict=True)))  # type: ignore[arg-type]


def examples_in(text: str) -> tuple[list[Example | Examples], np.ndarray]:
    """The examples, with those of one form together, and the line of each."""
    groups: dict[int, tuple[array[int], list[int], list[Word]]] = defaultdict(lambda: (array("q"), [], []))
    for line, kind, words in _examples(text):
        lines, counts, pool = groups[kind]
        lines.append(line)
        counts.append(len(words))
        pool += words
    examples: list[Example | Examples] = []
    for kind, (_, counts, pool) in groups.items():
        column, count = np.fromiter(pool, object, len(pool)), np.array(counts)
        objects = Objects(column, np.arange(len(pool)), count.cumsum() - count, count)
        examples.append(Examples(_TERMS[kind], objects={String: objects}))
    return examples, np.concatenate([lines for lines, _, _ in groups.values()])


def _examples(text: str) -> Iterator[tuple[int, int, list[Word]]]:
    """The line, the kind and the words of each example in JSON Lines."""
    for number, line in numbered(text):
        try:
            entry = _decoded(line)
            if type(entry) is list:
                raise InputError("expected one JSON object on each line, with no list round them")
            if type(entry) is not dict or len(entry) != 2 or "term" not in entry or "objects" not in entry:
                entry = fields(entry, ("term", "objects"), refused=(*VERDICTS, "pin"))
            if type(term := entry["term"]) is not str or type(objects := entry["objects"]) is not list:
                raise InputError('expected just a term and a list, as in {"term": "accept[x]", "objects": ["ab"]}')
            if len(objects) < (needed := 1 + ((kind := _kind(term)) >= SAME)):
                raise InputError(f"{term} needs {needed} or more objects, and has {len(objects)}")
            for word in objects:
                if type(word) is not str:
                    objects = [given if type(given) is str else _word(given) for given in objects]
                    break
            yield number, kind, objects
        except json.JSONDecodeError as error:
            hint = "; write one on each line, with no list round them" if line.lstrip()[0] == "[" else ""
            raise InputError(f"line {number}: not one JSON object ({error.msg}, column {error.colno}){hint}") from None
        except (AlgebraError, ValueError, RecursionError) as error:
            raise InputError(f"line {number}: {error}") from None


def _decoded(line: str) -> Json:
    """Each key has a colon, so with no more colons than keys none stands twice. Looking for that doubles the time."""
    try:
        entry, end = _PLAIN.raw_decode(line)
        if end == len(line) and type(entry) is dict and line.count(":") == len(entry):
            return entry
    except ValueError:
        pass
    return _CAREFUL.decode(line)


@lru_cache
def _kind(text: str) -> int:
    term = task().algebra.parse(text)
    kind, arguments = form_of(term)
    if len(term.variables) < len(arguments):
        raise InputError(f"the arguments in {text} must be distinct variables")
    return kind


def _word(symbols: Json) -> Word:
    if not isinstance(symbols, list):
        raise InputError(f"an object is a string or a list of symbols, not {reprlib.repr(symbols)}")
    return compact([symbol if type(symbol) is str and symbol else symbol_name(symbol) for symbol in symbols])
