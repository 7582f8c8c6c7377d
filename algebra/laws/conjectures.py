"""Guessing laws: terms that agree on a fixed set of test cases are probably equal."""

import itertools
import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence

import numpy as np

from algebra.arrays.coded import Coded
from algebra.arrays.columns import Column, as_column, item, items
from algebra.arrays.operators import OverdueError
from algebra.errors import LimitError, SortError
from algebra.laws import catalogue
from algebra.laws.coder import Coder, classes_of
from algebra.laws.exhaustive import outcomes
from algebra.laws.investigation import some_values
from algebra.laws.judge import protected
from algebra.laws.law import Law, Laws, flatten
from algebra.laws.search.atoms import Atoms
from algebra.laws.search.costs import TooCostly
from algebra.laws.values.domains import Domain
from algebra.runtime.budget import Budget
from algebra.semantics.algebra import Algebra
from algebra.syntax.sorts import Sort
from algebra.syntax.symbols import Symbol
from algebra.syntax.terms import LITERAL_TYPES, Const, Term, Var
from algebra.typing import Value

_CASES = 1024
_DIGITS = 8  # to which floats are compared
_MAX_TERMS = 100_000
_MAX_ELEMENTS = 1024  # tried as identities and as absorbing elements


class Probe:
    """The test cases: all of them if they are few, and otherwise a random choice."""

    def __init__(
        self,
        algebra: Algebra,
        symbols: Sequence[Symbol],
        over: Mapping[Var, Domain],
        tolerance: float,
        seed: int,
        budget: Budget,
    ) -> None:
        self.budget = budget
        self.coder, self.tolerance = Coder(protected(algebra, over, budget), 1 << 16), tolerance
        self.pools: dict[Sort, Column] = {}
        for variable, domain in over.items():
            if variable.sort not in self.pools:
                listed = self.coder.carrier(variable.sort) if domain.whole else domain.listed
                self.pools[variable.sort] = (
                    as_column(some_values(domain.kind, Atoms([], seed))) if listed is None else listed
                )
        for sort in {variable.sort: None for variable, domain in over.items() if domain.listed is None}:
            pool = items(self.pools[sort])
            self.pools[sort] = as_column([value for value in pool if self._affords(symbols, sort, value)] or pool)
        sizes = [len(self.pools[variable.sort]) for variable in over]
        if math.prod(sizes) <= _CASES:
            codes = np.indices(sizes).reshape(len(sizes), math.prod(sizes))
        else:
            codes = np.random.default_rng(seed).integers(sizes, size=(_CASES, len(sizes))).T
        self.shape = codes.shape[1:]
        self.variables = list(over)
        self.values: dict[Term, Coded] = {v: Coded(self.pools[v.sort], row) for v, row in zip(over, codes, strict=True)}
        self._numbers: dict[Hashable, int] = {}

    def _affords(self, symbols: Sequence[Symbol], sort: Sort, value: Value) -> bool:
        """Whether no operator finds the value too costly, which would rule out every term with that operator."""
        for symbol in symbols:
            args = [value if other == sort else item(self.pools[other], 0) for other in symbol.arguments]
            try:
                self.coder.algebra[symbol](*args)
            except TooCostly:
                return False
            except OverdueError:
                raise
            except Exception:  # that is for the terms to show
                continue
        return True

    def passes(self, law: Law) -> bool:
        """Whether a law of the catalogue survives the test cases."""
        cycles = {sort: itertools.cycle([v for v in self.variables if v.sort == sort]) for sort in self.pools}
        known = {variable: self.values[next(cycles[variable.sort])] for variable in law.variables}
        algebra, self.coder.algebra = self.coder.algebra, law.extend(self.coder.algebra)
        broken = outcomes(self.coder, law, known, self.tolerance)[1].any()
        self.coder.algebra = algebra
        return not broken

    def signature(self, term: Term) -> tuple[Hashable, Term | None] | None:
        """What equal terms share, and the literal that the term seems to be. None if an operator fails on it."""
        known = {part: self.values[part] for part in (term, *term.args) if part in self.values}
        coded = self.values[term] = self.coder.values([term], known)[term]
        classes = np.broadcast_to(classes_of(coded, self._numbers, _DIGITS), self.shape)
        if classes.min() < 0:
            return None
        value = item(coded.values, int(coded.codes.flat[0])) if classes.min() == classes.max() else None
        literal = Const(value, term.sort) if type(value) in LITERAL_TYPES and value == value else None
        return (list(term.sort.lineage())[-1], classes.tobytes()), literal


def elements(probe: Probe, op: Symbol, constants: Sequence[Term]) -> list[Value]:
    """What may be the identity or the absorbing element of `op`: the constants first, then the sort's other values."""
    named = [term for term in constants if any(term.sort.fits(sort) for sort in op.arguments)]
    values = items(probe.pools[op.arguments[0]][:_MAX_ELEMENTS]) if op.result.fits(op.arguments[0]) else []
    return [*named, *(value for value in values if not hasattr(value, "shape"))]


def customary(
    probe: Probe, symbols: Sequence[Symbol], constants: Sequence[Term], holds: Callable[[Law], bool]
) -> Iterator[Law]:
    """The laws of the catalogue that hold. A commutative operator gets no mirror images."""
    unary, binary = ([symbol for symbol in symbols if symbol.arity == arity] for arity in (1, 2))

    def true(make: Callable[..., Laws], *args: object, **options: object) -> list[Law]:
        try:
            return [law for law in flatten(make(*args, **options)) if probe.passes(law) and holds(law)]
        except SortError:  # the law cannot be stated for these sorts
            return []

    sides = {}
    for op in binary:
        commutes = true(catalogue.commutative, op)
        sides[op] = ["left"] if commutes else ["left", "right"]
        yield from commutes + true(catalogue.associative, op) + true(catalogue.idempotent, op)
        for make, side in itertools.product((catalogue.identity, catalogue.absorbing), sides[op]):
            tried = ((element, true(make, op, element, side=side)) for element in elements(probe, op, constants))
            element, found = next((pair for pair in tried if pair[1]), (None, []))
            yield from found
            if found and make is catalogue.identity:
                for inverse in unary:
                    yield from true(catalogue.inverse, op, element, inverse, side=side)
    for op in unary:
        yield from true(catalogue.involution, op) + true(catalogue.idempotent, op)
    for times, plus in itertools.permutations(binary, 2):
        for side in sides[times]:
            yield from true(catalogue.distributive, times, plus, side=side)
    for meet, join in itertools.combinations(binary, 2):
        yield from true(catalogue.absorption, meet, join)
    for negation, (meet, join) in itertools.product(unary, itertools.combinations_with_replacement(binary, 2)):
        yield from true(catalogue.de_morgan, negation, meet, join)
    for op in symbols:
        if op.arity > 2:
            for last in range(op.arity):  # one swap ties an argument to all its like before it
                yield from next(filter(None, (true(catalogue.symmetric, op, (n, last)) for n in range(last))), [])


def terms_of_size(symbols: Sequence[Symbol], smaller: Sequence[Term], size: int) -> list[Term]:
    """Each application of a symbol to some of the smaller terms that has `size` nodes."""
    plans = []
    for symbol in symbols:
        for cuts in itertools.combinations(range(1, size - 1), symbol.arity - 1):
            sizes = zip(np.diff([0, *cuts, size - 1]), symbol.arguments, strict=True)
            plans.append((symbol, [[t for t in smaller if t.size == n and t.sort.fits(sort)] for n, sort in sizes]))
    count = sum(math.prod(map(len, options)) for _, options in plans)
    if count > _MAX_TERMS:
        raise LimitError(
            f"there are {count:,} terms of size {size}, past {_MAX_TERMS:,}; take a smaller size or fewer symbols"
        )
    return [symbol(*args) for symbol, options in plans for args in itertools.product(*options)]
