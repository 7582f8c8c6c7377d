"""Reading and writing files. The format is recognised from the content."""

import json
import re
import reprlib
from array import array
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from algebra import AlgebraError, Example, Examples, InputError, Objects, write_atomically
from instantiations.common.files import VERDICTS, PathLike, fields, opened_text, without_repeats
from instantiations.regular.automata.dfa import DFA
from instantiations.regular.automata.words import Word, compact, symbol_name
from instantiations.regular.completion.facts import ACCEPT, APART, REJECT, SAME, Data, Facts, form_of
from instantiations.regular.completion.sufficient import sufficient_examples
from instantiations.regular.model import labelled
from instantiations.regular.readers import listings, word_table
from instantiations.regular.template import String, accept, equiv, task, x, y

_TERMS = {ACCEPT: accept(x), REJECT: ~accept(x), SAME: equiv(x, y), APART: ~equiv(x, y)}
_TEXTS = {ACCEPT: "accept[x]", REJECT: "not[accept[x]]", SAME: "equiv[x, y]", APART: "not[equiv[x, y]]"}
_LISTS = {"abbadingo": listings.abbadingo, "stamina": listings.stamina, "table": word_table.table}
_PLAIN, _CAREFUL = json.JSONDecoder(), json.JSONDecoder(object_pairs_hook=without_repeats)
_DOT = re.compile(r"^\s*(strict\s+)?(di)?graph\b[^{};,]*\{", re.IGNORECASE | re.MULTILINE)


class Dataset(NamedTuple):
    examples: list[Example | Examples]
    lines: np.ndarray  # of each example
    unlabelled: int = 0  # words that the file lists without a label
    one_sided: bool = False  # whether it lists words that all have the same label


def read_examples(path: PathLike) -> list[Example | Examples]:
    """The examples in a file of any format, for `Task.fit`. Those of a DOT file are a sufficient set for it."""
    return read_dataset(path).examples


def read_dataset(path: PathLike) -> Dataset:
    with opened_text(path) as text:
        kind = _format(path, text)
        if kind == "dot":
            return Dataset(sufficient_examples(DFA.from_dot(text)), np.zeros(0, int))
        if kind == "examples":
            return _grouped(text)
        rows = list(_LISTS[kind](text))
        known = [row for row in rows if row[2] is not None]
        if not known:
            raise InputError(f"none of its {len(rows):,} words has a label" if rows else "it has no words")
        examples, order = labelled([row[1] for row in known], [row[2] for row in known])
        lines = np.array([row[0] for row in known])[order]
        return Dataset(list(examples), lines, len(rows) - len(known), not all(map(len, examples)))


def read_words(path: PathLike) -> tuple[list[Word], list[bool | None]]:
    """Each word of a file in order, and its label or None."""
    with opened_text(path) as text:
        kind = _format(path, text)
        if kind == "dot":
            raise InputError("it holds an automaton, not words")
        if kind == "examples":
            label = {ACCEPT: True, REJECT: False}
            rows = [(line, word, label.get(form)) for line, form, words in _examples(text) for word in words]
        else:
            rows = list(_LISTS[kind](text))
        return [row[1] for row in rows], [row[2] for row in rows]


def read_dfa(path: PathLike) -> DFA:
    """The automaton in a DOT file."""
    with opened_text(path) as text:
        return DFA.from_dot(text)


def write_examples(examples: Data, path: PathLike) -> None:
    """As JSON Lines."""
    facts, lines = Facts.of(examples), []
    for kind, first, count in zip(facts.kind.tolist(), facts.first.tolist(), facts.count.tolist(), strict=True):
        objects = [facts.words[word] for word in range(first, first + count)]
        lines.append(json.dumps({"term": _TEXTS[kind], "objects": objects}) + "\n")
    write_atomically(path, "".join(lines).encode())


def _format(path: PathLike, text: str) -> str:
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
    if re.fullmatch(r"[0-9]+ +[0-9]+", head[0]) or mostly(r"(1|0|-1)\s+[0-9]+\s+\S", head[1:]):
        return "table" if suffix in (".csv", ".tsv") and not re.fullmatch(r"[0-9]+\s+[0-9]+", head[0]) else "abbadingo"
    return "stamina" if mostly(r"[-+?](\s|$)", head) and suffix not in (".csv", ".tsv") else "table"


def _grouped(text: str) -> Dataset:
    groups: dict[int, tuple[Any, list[int], list[Word]]] = defaultdict(lambda: (array("q"), [], []))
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
    return Dataset(examples, np.concatenate([lines for lines, _, _ in groups.values()]))


def _examples(text: str) -> Iterator[tuple[int, int, list[Word]]]:
    """The line, the kind and the words of each example in JSON Lines."""
    for number, line in listings.numbered(text):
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
                    objects = [own if type(own) is str else _word(own) for own in objects]
                    break
            yield number, kind, objects
        except json.JSONDecodeError as error:
            hint = "; write one on each line, with no list round them" * (line.lstrip()[0] == "[")
            raise InputError(f"line {number}: not one JSON object ({error.msg}, column {error.colno}){hint}") from None
        except (AlgebraError, ValueError, RecursionError) as error:
            raise InputError(f"line {number}: {error}") from None


def _decoded(line: str) -> Any:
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


def _word(symbols: Any) -> Word:
    if not isinstance(symbols, list):
        raise InputError(f"an object is a string or a list of symbols, not {reprlib.repr(symbols)}")
    return compact([symbol if type(symbol) is str and symbol else symbol_name(symbol) for symbol in symbols])
