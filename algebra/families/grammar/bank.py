"""The terms of a grammar by size, up to observational equivalence at some points."""

from __future__ import annotations

import functools
import math
import sys
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from algebra.arrays.columns import as_column
from algebra.arrays.keys import value_key
from algebra.arrays.tracing import Trace
from algebra.engine.corpus import groups
from algebra.families.grammar.calculator import Calculator
from algebra.families.grammar.matrix import Block, Matrix
from algebra.semantics.algebra import Algebra
from algebra.syntax.grammar.automaton import Production, assemble
from algebra.syntax.grammar.tree_grammar import TreeGrammar
from algebra.syntax.terms import Apply, Const, Term, Var
from algebra.typing import IntArray, Value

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
_BYTES_AN_OBJECT = 110  # for its code, beside the object itself


@dataclass(frozen=True)
class Points:
    """Tuples of arguments, as a column for each. A term must be defined at the first `required` of them."""

    columns: Sequence[np.ndarray]
    count: int
    required: int


@dataclass(frozen=True)
class Terms:
    """Some terms, each a production over terms of the bank. Rows of `args` are padded with -1."""

    production: np.ndarray
    args: np.ndarray

    def __len__(self) -> int:
        return len(self.production)

    def __getitem__(self, rows: slice | IntArray) -> Terms:
        return Terms(self.production[rows], self.args[rows])

    @classmethod
    def joined(cls, parts: Sequence[Terms]) -> Terms:
        return cls(np.concatenate([part.production for part in parts]), np.concatenate([part.args for part in parts]))


@dataclass(frozen=True)
class Layer:
    """The kept terms of one state and size, which are numbered from `first`."""

    first: int
    count: int
    values: Matrix | None


class Bank:
    """The terms that bottom-up enumeration has kept so far, in a layer for each state and size.

    Of terms with the same values at all `points`, only the first is kept. Without points every derivation is.
    `size` is that of the terms being made.
    """

    def __init__(self, algebra: Algebra, grammar: TreeGrammar, arguments: Sequence[Var], points: Points | None) -> None:
        self.algebra, self.start, self.arguments, self.points = algebra, grammar.start, arguments, points
        self.calculator = Calculator()
        self.size = 0
        self.overflowed = False  # whether a term or a size was left out for want of room
        self.left_out: set[Production] = set()  # of the sizes to come
        self._work_a_term = 0.0  # at the latest size that had any
        self._productions = [(state, p) for state, ways in grammar.automaton.productions.items() for p in ways]
        self._arity = max((len(production.args) for _, production in self._productions), default=0)
        self._kept = Terms(np.zeros(0, np.int32), np.zeros((0, self._arity), np.int32))
        self.layers: dict[Term, dict[int, Layer]] = {state: {} for state in grammar.automaton.productions}
        self._seen: dict[Term, set[bytes]] = {state: set() for state in self.layers}
        self._codes: dict[Hashable, int] = {}
        self._bytes = 0
        self._width = points.count if points else 0

    @property
    def complete(self) -> bool:
        return not self.overflowed and not self.calculator.refused

    @property
    def may_grow(self) -> bool:
        """Whether a larger term could be new, and be kept to build on."""
        return self.size <= self._arity * self._largest and not self.overflowed

    @property
    def _largest(self) -> int:
        return max(max(by_size, default=0) for by_size in self.layers.values())

    def grow(self, max_size: int | None) -> Iterator[Terms]:
        """Batches of new terms of the start, until no larger term can be new. Empty ones let the caller stop."""
        while self.size <= self._arity * self._largest and self.size != max_size:
            if self.size == MAX_SIZE:
                self.overflowed = True
                return
            yield from self.next_size()

    def next_size(self) -> Iterator[Terms]:
        """As `grow`, for one size."""
        count, before = self._count(self.size + 1), self.calculator.work
        self.size += 1
        for state in self.layers:
            yield from self._fill(state)
        if count:
            self._work_a_term = (self.calculator.work - before) / (count + _MAX_CHUNK)

    def work_of_next_size(self) -> float:
        """An estimate, from the work on the last."""
        return self._count(self.size + 1) * max(self._work_a_term, 30 + 2 * self._width)

    def _count(self, size: int) -> int:
        return sum(count for state in self.layers for count, _, _ in self._ways(state, size))

    def _ways(self, state: Term, size: int) -> list[tuple[int, int, tuple[Layer, ...]]]:
        """Each is a number of terms, the number of their production, and the layers of their arguments."""
        ways = [
            (math.prod(layer.count for layer in layers), number, layers)
            for number, (left, production) in enumerate(self._productions)
            if left is state and production not in self.left_out
            for layers in self._splits(production.args, size - 1)
            if not self._is_mirror(number, layers)
        ]
        return sorted(ways, key=lambda way: way[0])

    def _fill(self, state: Term) -> Iterator[Terms]:
        found: list[tuple[Terms, Matrix | None]] = []
        held = none = self._kept[:0]
        for number, (terms, values) in enumerate(self._new(state), start=1):
            if len(terms) and self._has_room(terms, values):
                found.append((terms, values))
            held = Terms.joined([held, terms]) if state is self.start else none
            due = len(held) >= _BATCH or number % _BATCH_CHUNKS == 0
            yield held if due else none
            held = none if due else held
        yield held
        if found:
            values = Matrix.stacked([matrix for _, matrix in found if matrix]) if self.points else None
            self.layers[state][self.size] = Layer(len(self._kept), sum(len(terms) for terms, _ in found), values)
            self._kept = Terms.joined([self._kept, *(terms for terms, _ in found)])

    def _has_room(self, terms: Terms, values: Matrix | None) -> bool:
        if self.overflowed:
            return False
        self._bytes += len(terms) * (_BYTES_A_TERM if values else 16 * (1 + self._arity))
        if values:
            for block in values.blocks:
                self._bytes += block.values.size * 9
                if block.values.dtype == object:
                    cells = block.values.ravel()
                    some = cells[:: -(-len(cells) // 64)]
                    self._bytes += len(cells) * (_BYTES_AN_OBJECT + sum(map(sys.getsizeof, some)) // len(some))
        self.overflowed |= self._bytes > MAX_BYTES
        return not self.overflowed

    def _new(self, state: Term) -> Iterator[tuple[Terms, Matrix | None]]:
        step = max(min(CHUNK_CELLS // max(self._width, 1), _MAX_CHUNK), 1)
        for count, number, layers in self._ways(state, self.size):
            for first in range(0, count, step):
                rest, picks = np.arange(first, min(first + step, count)), []
                terms = Terms(np.full(len(rest), number, np.int32), np.full((len(rest), self._arity), -1, np.int32))
                for position, layer in reversed(list(enumerate(layers))):
                    rest, pick = np.divmod(rest, layer.count)
                    terms.args[:, position] = layer.first + pick
                    if layer.values is not None:
                        picks.append(layer.values.take(pick))
                if self.points is None:
                    self.calculator.work += 1000 + 10 * len(terms)
                    yield terms, None
                    continue
                given = [Matrix.repeated(column, len(terms)) for column in self.points.columns]
                values = self._head(number, picks[::-1], given, len(terms), self._width)
                new = self._unseen(state, values)
                yield terms[new], Matrix.of(list(values.take(new).pieces()))

    def _is_mirror(self, number: int, layers: Sequence[Layer]) -> bool:
        """Whether these terms are those of the same layers in the other order, by the arithmetic of whole numbers."""
        shape, states = self._productions[number][1]
        if not self.points or len(states) != 2 or states[0] is not states[1] or layers[0].first <= layers[1].first:
            return False
        assert isinstance(shape, Apply)
        trace = self.algebra.operator(shape).trace
        types = {block.values.dtype.kind for layer in layers if layer.values for block in layer.values.blocks}
        return types in ({"i"}, {"b"}) and trace is not None and is_symmetric(trace)

    def _splits(self, states: Sequence[Term], size: int) -> list[tuple[Layer, ...]]:
        """Each way to take a layer of each state, with this size in all."""
        if not states:
            return [] if size else [()]
        ways: list[tuple[int, tuple[Layer, ...]]] = [(size, ())]
        for state in states[:-1]:
            by_size = self.layers[state].items()
            ways = [(left - n, (*way, layer)) for left, way in ways for n, layer in by_size if n < left]
        last = self.layers[states[-1]]
        return [(*way, last[left]) for left, way in ways if left in last]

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
        """A hash of 128 bits for each row."""
        values = block.values
        if values.dtype == object:
            values = self._coded(values.ravel().tolist()).reshape(values.shape)
        hashes = row_hashes(values, block.defined, words=2) + np.uint64(block.values.dtype.num)
        return hashes.view("V16").ravel().tolist()

    def _coded(self, values: list[Value]) -> np.ndarray:
        """A number for each value. Text has a 64-bit hash at hand, and needs no entry in the table of codes.

        Codes begin at 1, since the hash of the empty text is 0.
        """
        self.calculator.work += 10 * len(values)
        if set(map(type, values)) == {str}:
            return np.fromiter(map(hash, values), np.int64, len(values))
        codes = dict(self._codes) if self.overflowed else self._codes
        listed = [hash(v) if type(v) is str else codes.setdefault(value_key(v), len(codes) + 1) for v in values]
        return np.array(listed, np.int64)

    def _head(self, number: int, args: Sequence[Matrix], given: Sequence[Matrix], count: int, width: int) -> Matrix:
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

    def kept_term(self, number: int) -> Term:
        return self.term(self._kept, number)


def is_symmetric(trace: Trace) -> bool:
    """Whether the trace is one primitive whose two operands may change places."""
    return trace.steps in _SYMMETRIC


def row_hashes(values: np.ndarray, defined: np.ndarray | None, words: int) -> np.ndarray:
    """A hash of each row of machine numbers, in words of 64 bits."""
    bits = (values.astype(np.int64) if values.dtype == bool else values).view(np.uint64)
    mixed = bits >> np.uint64(31)
    mixed ^= bits
    mixed *= np.uint64(0x9E3779B97F4A7C15)
    mixed ^= mixed >> np.uint64(29)
    if defined is not None:
        mixed[~defined] = 0xD1B54A32D192ED03
    return np.einsum("kp,sp->ks", mixed, _salts(values.shape[1])[:words], order="C")


@functools.lru_cache(maxsize=16)
def _salts(width: int) -> np.ndarray:
    return np.random.default_rng(0).integers(1 << 64, size=(2, width), dtype=np.uint64) | np.uint64(1)
