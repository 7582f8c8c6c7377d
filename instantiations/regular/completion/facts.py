"""What examples of the four forms say, as arrays."""

from __future__ import annotations

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from algebra import Apply, Const, Example, Examples, InputError, Sort, Term, Var
from algebra.typing import Value
from instantiations.regular.automata.dfa import DFA
from instantiations.regular.automata.words import Words, as_list, offsets_of, show

ACCEPT, REJECT, SAME, APART = 1, 2, 3, 4  # the first two are also the labels of states, where 0 is unknown
FORMS = {ACCEPT: "accept", REJECT: "not accept", SAME: "equiv", APART: "not equiv"}

Data = Example | Examples | Iterable[Example | Examples]


@dataclass(frozen=True, eq=False)
class Facts:
    """Fact i comes from example `example[i]`, and speaks of the next `count[i]` of the words.

    By its `kind`, they are all accepted, all rejected, all equivalent, or pairwise inequivalent.
    """

    kind: np.ndarray
    example: np.ndarray
    count: np.ndarray
    words: Words

    @classmethod
    def of(cls, examples: Data) -> Facts:
        parts = [examples] if isinstance(examples, Example | Examples) else as_list(examples, "examples")
        kinds: list[int] = []
        numbers = array("q")  # a list would hold an object for each
        counts: list[int] = []
        words: list[Value] = []
        first = 0
        for part in parts:
            if not isinstance(part, Example | Examples):
                raise InputError(f"example {first} is a {type(part).__name__}, not an Example or Examples")
            try:
                kind, arguments = form_of(part.term)
                for rows, sizes, members in _statements(part, arguments, first):
                    kinds += [kind] * len(sizes)
                    numbers.extend(rows)
                    counts += sizes
                    words += members
            except InputError as error:
                raise InputError(f"example {first}: {error}") from None
            first += len(part) if isinstance(part, Examples) else 1
        return cls(np.array(kinds, np.int8), np.array(numbers, np.int64), np.array(counts, np.int64), Words.of(words))

    @cached_property
    def fact_of(self) -> np.ndarray:
        """The number of the fact that each word belongs to."""
        return np.repeat(np.arange(len(self.kind)), self.count)

    @cached_property
    def first(self) -> np.ndarray:
        """The first word of each fact."""
        return offsets_of(self.count)[:-1]

    def words_in(self, *kinds: int) -> np.ndarray:
        return np.flatnonzero(np.isin(self.kind, kinds)[self.fact_of])

    def equated(self) -> tuple[np.ndarray, np.ndarray]:
        """Pairs of words that the `equiv` examples join."""
        later = self.words_in(SAME)
        later = later[later != self.first[self.fact_of[later]]]
        return self.first[self.fact_of[later]], later

    def false_in(self, dfa: DFA) -> np.ndarray:
        """The facts that are false of an automaton's language."""
        accepted = dfa.accepts(self.words)
        positive, negative = self.words_in(ACCEPT), self.words_in(REJECT)
        wrong = [positive[~accepted[positive]], negative[accepted[negative]]]
        if (self.kind >= SAME).any():
            classes, (left, right), apart = dfa.classes(self.words), self.equated(), self.words_in(APART)
            wrong += [right[classes[left] != classes[right]], apart[repeats(self.fact_of[apart], classes[apart])[1]]]
        return np.unique(self.fact_of[np.concatenate(wrong)])

    def text(self, fact: int, words: Iterable[int] = ()) -> str:
        """A fact in a message, with the words that matter or else its first few."""
        places = range(self.first[fact], self.first[fact] + self.count[fact])
        chosen = sorted(words) or places[:4]
        listed = ", ".join(show(self.words[word]) for word in chosen)
        return f"{FORMS[self.kind[fact]]} {listed}{', ...' if len(chosen) < len(places) else ''}"


def undistinguished_states(facts: Facts, state: np.ndarray, states: int) -> tuple[int, int] | None:
    """Two states for which no `not equiv` has a word of each. `state` is that of each word, or -1."""
    apart = facts.words_in(APART)
    apart = apart[state[apart] >= 0]
    members, groups = defaultdict(set), defaultdict(list)
    for fact, end in zip(facts.fact_of[apart].tolist(), state[apart].tolist(), strict=True):
        members[fact].add(end)
        groups[end].append(members[fact])
    for end in range(states):
        if all(len(group) < states for group in groups[end]):
            others = set(range(states)).difference([end], *groups[end])
            if others:
                return end, min(others)
    return None


def repeats(group: np.ndarray, value: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of places that have the same group and the same value."""
    order = np.lexsort((value, group))
    alike = np.flatnonzero((np.diff(group[order]) == 0) & (np.diff(value[order]) == 0))
    return order[alike], order[alike + 1]


@lru_cache(maxsize=64)
def form_of(term: Term) -> tuple[int, tuple[Term, ...]]:
    """The kind of fact that a term states, and the arguments of its `accept` or `equiv`."""
    atom, negated = term, False
    while isinstance(atom, Apply) and atom.symbol.name == "not":
        atom, negated = atom.args[0], not negated
    named = isinstance(atom, Apply) and (atom.symbol.name, len(atom.args)) in (("accept", 1), ("equiv", 2))
    if not named or not all(isinstance(argument, Var | Const) for argument in atom.args):
        raise InputError(f"the term is accept[x], equiv[x, y] or the negation of one, not {term!r}")
    return ((ACCEPT, REJECT) if len(atom.args) == 1 else (SAME, APART))[negated], atom.args


def _statements(
    part: Example | Examples, arguments: tuple[Term, ...], first: int
) -> Iterator[tuple[Iterable[int], list[int], list[Value]]]:
    """Blocks of facts: their examples' numbers, their sizes and their words."""
    searched = {argument for argument in arguments if isinstance(argument, Var) and argument not in part.pin}
    all_searched, sort = len(searched) == len(arguments), arguments[0].sort
    if isinstance(part, Example):
        objects = _objects(part, sort, len(searched))
        if all_searched:
            yield [first], [len(objects)], objects
            return
        for word in objects if searched else [None]:
            given = [a.value if isinstance(a, Const) else part.pin.get(a, word) for a in arguments]  # type: ignore[call-overload]
            yield [first], [len(given)], given
    elif all_searched and sort in part.objects and (part.objects[sort].count >= len(searched)).all():
        held = part.objects[sort]
        places = np.repeat(held.start - offsets_of(held.count)[:-1], held.count) + np.arange(held.count.sum())
        yield range(first, first + len(part)), held.count.tolist(), held.pool[held.index[places]].tolist()
    elif all(argument in part.pin for argument in arguments):
        rows = zip(*(part.pin[argument].tolist() for argument in arguments), strict=True)  # type: ignore[index]
        yield range(first, first + len(part)), [len(arguments)] * len(part), [word for row in rows for word in row]
    else:
        for number, example in enumerate(part, first):
            yield from _statements(example, arguments, number)


def _objects(example: Example, sort: Sort, needed: int) -> list[Value]:
    objects = list(example.objects.get(sort, ()))
    if len(objects) < needed:
        raise InputError(f"{example.term!r} needs {needed} or more strings, and has {len(objects)}")
    return objects
