"""The terms of a grammar by size, keeping one of those that agree at some points."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from algebra.arrays.codes import hashable
from algebra.arrays.columns import as_column
from algebra.engine.corpus import groups
from algebra.families.grammar.matrix import Block, Matrix
from algebra.families.grammar.partial import Calculator
from algebra.semantics.algebra import Algebra
from algebra.syntax.grammar.automaton import assemble
from algebra.syntax.grammar.tree_grammar import TreeGrammar
from algebra.syntax.terms import Apply, Const, Term, Var

MAX_SIZE = 200
MAX_BYTES = 1 << 28
CHUNK_CELLS = 1 << 17  # values at a time, which keeps arrays in the cache
_MAX_CHUNK = 4096
_BATCH = 2048
_BATCH_CHUNKS = 64
_SYMMETRIC = {
    (("arg", 0), ("arg", 1), (name, *order))
    for name in ("add", "mul", "and", "or", "xor", "eq", "ne")
    for order in ((0, 1), (1, 0))
}
_BYTES_A_TERM = 140
_BYTES_AN_OBJECT = 110  # for its code, beside its own size


@dataclass(frozen=True)
class Points:
    """Tuples of arguments, as a column for each. A term must be defined at the first `required` of them."""

    columns: Sequence[np.ndarray]
    count: int
    required: int


@dataclass(frozen=True)
class Terms:
    """Each is a production over terms of the bank. Rows of `args` are padded with -1."""

    production: np.ndarray
    args: np.ndarray

    def __len__(self) -> int:
        return len(self.production)

    def __getitem__(self, rows: Any) -> Terms:
        return Terms(self.production[rows], self.args[rows])

    @classmethod
    def joined(cls, parts: Sequence[Terms]) -> Terms:
        return cls(np.concatenate([part.production for part in parts]), np.concatenate([part.args for part in parts]))


@dataclass(frozen=True)
class _Shelf:
    """The kept terms of one state and size, which are numbered from `first`."""

    first: int
    count: int
    values: Matrix | None


class Bank:
    """Without `points` every derivation is kept. `size` is that of the terms being made."""

    def __init__(self, algebra: Algebra, grammar: TreeGrammar, arguments: Sequence[Var], points: Points | None) -> None:
        self.algebra, self.start, self.arguments, self.points = algebra, grammar.start, arguments, points
        self.calculator = Calculator()
        self.size = 0
        self.overflowed = False  # whether a term or a size was left out for want of room
        self.steps = 0  # how often `grow` has yielded
        self.holding = False  # whether it has made terms that it has yet to yield
        self.replayed = 0  # the steps of an earlier run, whose terms are made only to be built on
        self._productions = [(state, p) for state, own in grammar.automaton.productions.items() for p in own]
        self._arity = max((len(production.args) for _, production in self._productions), default=0)
        self._kept = Terms(np.zeros(0, np.int32), np.zeros((0, self._arity), np.int32))
        self._shelves: dict[Term, dict[int, _Shelf]] = {state: {} for state in grammar.automaton.productions}
        self._seen: dict[Term, set[bytes]] = {state: set() for state in self._shelves}
        self._codes: dict[Any, int] = {}
        self._bytes = 0
        self._width = points.count if points else 0
        self._salts = np.random.default_rng(0).integers(1 << 64, size=(2, self._width), dtype=np.uint64) | np.uint64(1)

    @property
    def complete(self) -> bool:
        return not self.overflowed and not self.calculator.refused

    @property
    def kept(self) -> int:
        return len(self._kept)

    def grow(self, max_size: int | None) -> Iterator[Terms]:
        """Batches of new terms of the start, until no larger term can be new. Empty ones give the caller a turn."""
        largest = 0
        while self.size <= self._arity * largest and self.size != max_size:
            if self.size == MAX_SIZE:
                self.overflowed = True
                return
            self.size += 1
            for state, shelves in self._shelves.items():
                for terms in self._fill(state):
                    self.steps += 1
                    yield terms
                largest = self.size if self.size in shelves else largest

    def _fill(self, state: Term) -> Iterator[Terms]:
        found: list[tuple[Terms, Matrix | None]] = []
        held = none = self._kept[:0]
        for number, (terms, values) in enumerate(self._new(state), start=1):
            if len(terms) and self._has_room(terms, values):
                found.append((terms, values))
            held = Terms.joined([held, terms]) if state is self.start and self.steps >= self.replayed else none
            due = len(held) >= _BATCH or number % _BATCH_CHUNKS == 0
            self.holding = bool(len(held)) and not due
            yield held if due else none
            held = none if due else held
        self.holding = False
        yield held
        if found:
            values = Matrix.stacked([own for _, own in found if own]) if self.points else None
            self._shelves[state][self.size] = _Shelf(len(self._kept), sum(len(terms) for terms, _ in found), values)
            self._kept = Terms.joined([self._kept, *(terms for terms, _ in found)])

    def _has_room(self, terms: Terms, values: Matrix | None) -> bool:
        self._bytes += len(terms) * (_BYTES_A_TERM if values else 16 * (1 + self._arity))
        for block in values.blocks if values else ():
            self._bytes += block.values.size * 9
            if block.values.dtype == object:
                self._bytes += block.values.size * _BYTES_AN_OBJECT + sum(map(sys.getsizeof, block.values.ravel()))
        self.overflowed |= self._bytes > MAX_BYTES
        return not self.overflowed

    def _new(self, state: Term) -> Iterator[tuple[Terms, Matrix | None]]:
        step = max(min(CHUNK_CELLS // max(self._width, 1), _MAX_CHUNK), 1)
        own = [(number, production) for number, (left, production) in enumerate(self._productions) if left is state]
        ways = [(number, shelves) for number, (_, args) in own for shelves in self._splits(args, self.size - 1)]
        for number, shelves in sorted(ways, key=lambda way: math.prod(shelf.count for shelf in way[1])):
            count = 0 if self._is_mirror(number, shelves) else math.prod(shelf.count for shelf in shelves)
            for first in range(0, count, step):
                if self.overflowed and self.steps < self.replayed:  # nothing is kept any more
                    yield self._kept[:0], None
                    continue
                rest, picks = np.arange(first, min(first + step, count)), []
                terms = Terms(np.full(len(rest), number, np.int32), np.full((len(rest), self._arity), -1, np.int32))
                for position, shelf in reversed(list(enumerate(shelves))):
                    rest, pick = np.divmod(rest, shelf.count)
                    terms.args[:, position] = shelf.first + pick
                    picks.append(shelf.values and shelf.values.take(pick))
                if self.points is None:
                    self.calculator.work += 1000 + 10 * len(terms)
                    yield terms, None
                    continue
                given = [Matrix.repeated(column, len(terms)) for column in self.points.columns]
                values = self._head(number, picks[::-1], given, len(terms), self._width)
                new = self._unseen(state, values)
                yield terms[new], Matrix.of(list(values.take(new).pieces()))

    def _is_mirror(self, number: int, shelves: Sequence[_Shelf]) -> bool:
        """Whether these terms are those of the same shelves in the other order, by the arithmetic of whole numbers."""
        shape, states = self._productions[number][1]
        if not self.points or len(states) != 2 or states[0] is not states[1] or shelves[0].first <= shelves[1].first:
            return False
        assert isinstance(shape, Apply)
        trace = self.algebra.operator(shape).trace
        types = {block.values.dtype.kind for shelf in shelves if shelf.values for block in shelf.values.blocks}
        return types in ({"i"}, {"b"}) and trace is not None and trace.steps in _SYMMETRIC

    def _splits(self, states: Sequence[Term], size: int) -> list[tuple[_Shelf, ...]]:
        """Each way to take a shelf of each state, with this size in all."""
        ways: list[tuple[int, tuple[_Shelf, ...]]] = [(size, ())]
        for state in states:
            own = self._shelves[state].items()
            ways = [(left - n, (*way, shelf)) for left, way in ways for n, shelf in own if n <= left]
        return [way for left, way in ways if not left]

    def _unseen(self, state: Term, values: Matrix) -> np.ndarray:
        assert self.points
        seen, new = self._seen[state], []
        for places, block in values.pieces():
            if block.defined is not None:  # whatever is built on an undefined term is undefined
                usable = np.flatnonzero(block.defined[:, : self.points.required].all(axis=1))
                places, block = places[usable], block.rows(usable)
            firsts = dict(zip(self._fingerprints(block)[::-1], places[::-1].tolist(), strict=True))
            new += [place for key, place in firsts.items() if key not in seen]
            if not self.overflowed:
                seen.update(firsts)
        self.calculator.work += len(values) * (self._width + 30)
        return np.sort(np.array(new, np.int64))

    def _fingerprints(self, block: Block) -> list[bytes]:
        """128 bits for each row."""
        values = block.values
        if values.dtype == object:
            codes = self._codes if not self.overflowed else dict(self._codes)
            listed = [codes.setdefault(_key(value), len(codes)) for value in values.ravel().tolist()]
            values = np.array(listed, np.int64).reshape(values.shape)
        bits = (values.astype(np.int64) if values.dtype == bool else values).view(np.uint64)
        mixed = (bits ^ (bits >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
        if block.defined is not None:
            mixed[~block.defined] = 0xD1B54A32D192ED03
        sums = np.einsum("kp,sp->ks", mixed, self._salts, order="C") + np.uint64(block.values.dtype.num)
        return sums.view("V16").ravel().tolist()

    def _head(self, number: int, args: Sequence[Any], given: Sequence[Matrix], count: int, width: int) -> Matrix:
        shape = self._productions[number][1].shape
        if isinstance(shape, Var):
            return given[self.arguments.index(shape)]
        if isinstance(shape, Const):
            return Matrix.repeated(as_column([shape.value]).repeat(width), count)
        assert isinstance(shape, Apply)
        operator = self.algebra.operator(shape)
        return self.calculator(operator, args) if args else self.calculator.constant(operator, count, width)

    def evaluate(self, terms: Terms, given: Sequence[Matrix], width: int, shared: bool) -> Matrix:
        """Each term at its own row of the `given` arguments. If all rows are `shared`, so are equal subterms."""
        owner, position = np.nonzero(terms.args >= 0)
        numbers, slots = terms.args[owner, position], np.zeros_like(terms.args)
        slots[owner, position] = np.arange(len(numbers))
        if shared:
            numbers, slots[owner, position] = np.unique(numbers, return_inverse=True)
            owner = owner[: len(numbers)]
        if len(numbers):
            below = self.evaluate(self._kept[numbers], [arg.take(owner) for arg in given], width, shared)
        parts, order = [], []
        for number, places in groups(terms.production):
            args = [below.take(slots[places, n]) for n in range(len(self._productions[number][1].args))]
            parts.append(self._head(number, args, [arg.take(places) for arg in given], len(places), width))
            order.append(places)
        return parts[0] if len(parts) == 1 else Matrix.stacked(parts).take(np.argsort(np.concatenate(order)))

    def term(self, terms: Terms, row: int) -> Term:
        shape = self._productions[terms.production[row]][1].shape
        return assemble(shape, [self.term(self._kept, number) for number in terms.args[row, : len(shape.args)]])


def _key(value: Any) -> Any:
    """Equal only for values that no operator can tell apart."""
    if type(value) in (list, tuple):
        return type(value), *map(_key, value)
    if isinstance(value, np.ndarray) and value.dtype != object:
        return value.dtype, value.shape, value.tobytes()
    try:
        hash(key := hashable(value))
    except TypeError:
        return object()
    return type(value), key
