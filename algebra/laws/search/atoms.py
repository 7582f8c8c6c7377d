"""The numbers and strings at which operators tend to go wrong, simplest first."""

import contextlib
import itertools
import math
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction

from algebra.laws.search.code import constants_in, reachable
from algebra.laws.search.drawing import examples_of
from algebra.laws.values.kinds import Choices, Drawn, Kind, Numbers, Record, Text, parts_of
from algebra.semantics.algebra import Algebra
from algebra.syntax.symbols import Symbol
from algebra.syntax.terms import Apply, Const, Term
from algebra.typing import Value

Leaf = Numbers | Text | Choices | Drawn

_MAX_CONSTANTS = 48
_MAX_STRINGS = 2048
_LONGEST_PIECE = 24
_MOST_UNITS = 100_000
_SIMPLEST: dict[type, list[Value]] = {
    int: [0, 1, -1, 2],
    Fraction: [0, 1, -1, Fraction(1, 2)],
    float: [0.0, 1.0, -1.0, 0.5],
    Decimal: [0, 1, -1, Decimal("0.01")],
}
_POWERS = [
    sign * 2**bits + step for bits in (7, 8, 15, 16, 31, 32, 53, 63, 64) for sign in (1, -1) for step in (-1, 0, 1)
]
_EDGES: dict[type, list[Value]] = {
    int: [*range(3, 13), -2, -3, -7, 99, 100, 1000, -1000, *_POWERS, *(10**digits for digits in (6, 9, 12, 18))],
    Fraction: [2, Fraction(1, 3), Fraction(-1, 2), Fraction(2, 3), Fraction(1, 10), Fraction(99, 100), 3, 100, -1000],
    float: [0.1, 0.2, 0.3, 2.0, 1 / 3, -0.0, -0.5, 0.7, 3.0, 100.0, 1 - 2**-53, 1e-9, -1e-9, 1e-20, -1e-20, 5e-324],
    Decimal: [2, *map(Decimal, ["0.5", "0.005", "0.001", "-0.01", "1.10", "0.99", "2.675", "100"])],
}
_DECIMAL = re.compile(r"-?[0-9]{1,15}(\.[0-9]{1,9})?")
_MOMENTS = [(2000, 1, 1), (2000, 1, 2), (2000, 2, 29), (1999, 12, 31), (1970, 1, 1), (1969, 12, 31), (2021, 1, 31)]
_UNITS = [timedelta(**{unit: 1}) for unit in ("days", "seconds", "microseconds", "hours", "minutes", "milliseconds")]
_LETTERS = ["a", "b", "A", " "]
_AWKWARD = [*"0,\n\\\"'/.-_%1\t\r\0", "é", "ß", "İ", "e\u0301", "\u2028", "😀"]


class Atoms:
    """The telling values of each leaf of a kind, given the constants in the operators' code."""

    def __init__(self, constants: Sequence[Value], seed: int) -> None:
        self.seed = seed
        numbers = [c for c in constants if isinstance(c, int | float | Fraction | Decimal) and abs(c) != math.inf]
        written = [Decimal(c) for c in constants if isinstance(c, str) and _DECIMAL.fullmatch(c)]  # Decimal("0.05")
        self.numbers = [*numbers, *written][:_MAX_CONSTANTS]
        self.times = [c for c in constants if isinstance(c, date | timedelta)]
        self.texts = [c for c in constants if isinstance(c, str | bytes) and 0 < len(c) <= _LONGEST_PIECE]
        self._known: dict[object, Sequence[Value]] = {}

    def of(self, leaf: Leaf) -> Sequence[Value]:
        if leaf not in self._known:
            self._known[leaf] = self._listed(leaf)
        return self._known[leaf]

    def mentioned(self, leaf: Numbers | Choices) -> list[Value]:
        """The constants of the code, as values of this leaf."""
        if isinstance(leaf, Numbers):
            return _as_numbers(leaf, self.numbers)
        wanted = {*self.numbers, *self.texts}
        return [value for value in leaf.values if type(value) in (int, float, str) and value in wanted]

    def pieces(self, leaf: Text) -> tuple[list[Value], list[Value]]:
        """What strings are put together from: the pieces that the code suggests, and those that are often awkward."""
        if (leaf, "pieces") not in self._known:
            texts = [text for text in self.texts if type(text) is leaf.type][:_MAX_CONSTANTS]
            letters = [text[n : n + 1] for text in sorted(texts, key=len) for n in range(len(text))]
            usual: list[Value] = [*_LETTERS, *_AWKWARD]
            if leaf.type is bytes:
                letters += [bytes([n]) for n in self.numbers if type(n) is int and 0 <= n < 256]
                usual = [b"\0", b"a", b"\1", b"\xff", b"\x80", b"\x7f", *(text.encode() for text in usual)]
            suggested = list(dict.fromkeys([usual[0], *texts, *letters]))[:_MAX_CONSTANTS]
            self._known[leaf, "pieces"] = [suggested, usual]
        suggested, usual = self._known[leaf, "pieces"]
        return suggested, usual

    def _listed(self, leaf: Leaf) -> Sequence[Value]:
        match leaf:
            case Numbers():
                return _as_numbers(leaf, self._numbers(leaf))
            case Text():
                return list(dict.fromkeys(itertools.islice(self._strings(leaf), _MAX_STRINGS)))
            case Choices(values) if len(values) > 16:
                return [*values[:4], *self.mentioned(leaf), *values[4:12], *values[-4:]]
            case Choices(values):
                return values
            case Drawn():
                return [*dict.fromkeys(self._times(leaf.type)), *examples_of(leaf, self.seed)]

    def _times(self, kind: type | None) -> Iterator[Value]:
        """Edge values if the type is that of dates or durations. A number in the code may count any unit."""
        counts = [1, -1, *(n for n in self.numbers if type(n) is int and 1 < n <= _MOST_UNITS)][:8]
        durations = [timedelta(0), *(count * unit for count in counts for unit in _UNITS)]
        durations += [time for time in self.times if isinstance(time, timedelta)]
        if kind is timedelta:
            yield from durations
        elif kind in (date, datetime):
            yield from (time for time in self.times if type(time) is kind)
            yield from (kind(*moment) for moment in _MOMENTS)
            yield from (kind(*_MOMENTS[0]) + duration for duration in durations if abs(duration.days) <= _MOST_UNITS)

    def _numbers(self, leaf: Numbers) -> Iterator[Value]:
        ends = [end for end in (leaf.drawn.low, leaf.drawn.high) if end is not None]
        marks = [*ends, *self.mentioned(leaf)]
        yield from _SIMPLEST[leaf.type]
        yield from marks
        yield from (mark + step for mark in marks for step in (1, -1))
        yield from _EDGES[leaf.type]
        yield from (-mark for mark in marks)
        if leaf.type is float:
            yield from (math.nextafter(mark, way) for mark in marks for way in (math.inf, -math.inf))
        if leaf.type is Fraction:  # a constant may be a denominator
            yield from (Fraction(1, n) for n in self.numbers if type(n) is int and n > 1)
        if leaf.type is int:  # a constant may count bits or digits, or be the sum of two arguments
            yield from (2**n + step for n in self.numbers if type(n) is int and 2 < n <= 128 for step in (0, -1))
            yield from (mark // 2 + step for mark in marks for step in (0, 1))
            yield from (10**n + step for n in self.numbers if type(n) is int and 2 < n <= 40 for step in (0, -1))

    def _strings(self, leaf: Text) -> Iterator[Value]:
        suggested, usual = self.pieces(leaf)
        pieces = list(dict.fromkeys([*usual[:3], *suggested, *usual]))
        yield leaf.type()
        yield from pieces[:3]
        yield pieces[0] + pieces[1]
        yield from pieces[3:]
        for count in range(1, len(pieces)):  # ever more pieces, two or three at a time
            for length in (2, 3):
                words = itertools.product(pieces[: count + 1], repeat=length)
                yield from (leaf.type().join(word) for word in words if pieces[count] in word)


def atoms_for(algebra: Algebra, subterms: Sequence[Term], kinds: Iterable[Kind], seed: int) -> Atoms:
    """The atoms that the literals of some terms suggest, and the code of their operators and classes."""
    literals = [term.value for term in subterms if isinstance(term, Const)]
    functions = [algebra[t.symbol] for t in subterms if isinstance(t, Apply) and type(t.symbol) is Symbol]
    classes = [part.type for kind in kinds for part in parts_of(kind) if isinstance(part, Record)]
    return Atoms(constants_in(reachable([*literals, *functions, *classes])), seed)


def _as_numbers(leaf: Numbers, numbers: Iterable[Value]) -> list[Value]:
    """The values that the leaf holds, converted to its type, each once."""
    found = {}
    for number in numbers:
        with contextlib.suppress(ArithmeticError, TypeError, ValueError):
            converted = Decimal(str(number)) if leaf.type is Decimal else leaf.type(number)
            if converted in leaf and (abs(converted) <= sys.float_info.max or abs(converted) == math.inf):
                found[repr(converted)] = converted
    return list(found.values())
