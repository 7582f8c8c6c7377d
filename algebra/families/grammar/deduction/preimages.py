"""The arguments on which an operator gives a result: from its behaviour, from a declared inverse, or from a table."""

from __future__ import annotations

import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from algebra.arrays.codes import spread
from algebra.arrays.columns import boxed
from algebra.arrays.operators import Operator
from algebra.errors import InputError
from algebra.families.grammar.calculator import SEQUENCES, Calculator
from algebra.families.grammar.deduction.components import Components, Effort, frozen
from algebra.runtime.watchdog import Overdue, calls_operators
from algebra.syntax.grammar.automaton import Production
from algebra.syntax.sorts import Bool
from algebra.syntax.terms import Term
from algebra.typing import Value

Inverse = Callable[..., Iterable[Value]]  # (result, *the other arguments) -> the values that one argument may have
Args = tuple[Value, ...]
_SAMPLES = 6  # values of each argument, on which an operator's behaviour is observed
_MAX_VALUES = 64  # taken from one call of a declared inverse


def results(calculator: Calculator, operator: Operator, rows: Sequence[Args]) -> list[tuple[Args, Value]]:
    """Those tuples of arguments on which the operator is defined, each with its result."""
    if not rows:
        return []
    values, defined = calculator.on_columns(operator, [boxed(column) for column in zip(*rows, strict=True)])
    return list(zip(itertools.compress(rows, defined.tolist()), frozen(values.tolist()), strict=True))


def concatenates(calculator: Calculator, operator: Operator, samples: Sequence[Sequence[Value]]) -> bool:
    """Whether the operator joins two sequences end to end, as far as these values of its arguments show."""
    if len(samples) != 2:
        return False
    rows = list(itertools.product(*(values[:_SAMPLES] for values in samples)))
    if not all(isinstance(a, SEQUENCES) and type(a) is type(b) for a, b in rows):
        return False
    found = results(calculator, operator, rows)
    return len(found) == len(rows) and all(a + b == both for (a, b), both in found) and any(a and b for a, b in rows)


def branches(calculator: Calculator, operator: Operator, samples: Sequence[Sequence[Value]]) -> tuple[int, ...] | None:
    """If the operator behaves as a conditional: the positions of its condition, its true branch and its false one."""
    if len(samples) == 3:
        for test, yes, no in itertools.permutations(range(3)):
            if not Bool.fits(operator.symbol.arguments[test]):
                continue
            choices = [(False, True) if place == test else samples[place][:_SAMPLES] for place in range(3)]
            rows = list(itertools.product(*choices))
            found = results(calculator, operator, rows)
            chooses = all(result == args[yes if args[test] else no] for args, result in found)
            if chooses and len(found) == len(rows) and any(args[yes] != args[no] for args in rows):
                return test, yes, no
    return None


class Preimages:
    """For a production, a point and a result: tuples of arguments that give the result.

    Unless more is known of its operator, these come from a table of at most `rows` likely tuples at that point.
    """

    def __init__(
        self,
        calculator: Calculator,
        components: Callable[[Term], Components],
        declared: Mapping[str, Sequence[Inverse | None]],
        effort: Effort,
        rows: int,
    ) -> None:
        self.calculator, self.components, self.declared, self.effort = calculator, components, declared, effort
        self.rows = rows
        self._table = functools.cache(self._tabulated)

    def of(self, operator: Operator, production: Production, place: int, point: int, result: Value) -> Sequence[Args]:
        """The argument at `place` is the one that is to be deduced."""
        inverses = self.declared.get(operator.symbol.name)
        if inverses and (inverse := inverses[place]):
            return self._by_inverse(operator, inverse, production.args, place, point, result)
        return self._table(operator, production.args, point).get(result, ())

    def _tabulated(self, operator: Operator, states: tuple[Term, ...], point: int) -> dict[Value, list[Args]]:
        columns = self._likely(states, point, self.rows)
        self.effort.spend(1000 + 6 * len(columns[0]))
        values, defined = self.calculator.on_columns(operator, columns)
        table = defaultdict(list)
        rows = zip(*(column[defined].tolist() for column in columns), strict=True)
        for result, args in zip(frozen(values.tolist()), rows, strict=True):
            table[result].append(args)
        return table

    def _by_inverse(
        self, operator: Operator, inverse: Inverse, states: tuple[Term, ...], place: int, point: int, result: Value
    ) -> list[Args]:
        others = self._likely(states[:place] + states[place + 1 :], point, self.rows // 16)
        rows: list[Args] = []
        for rest in zip(*(column.tolist() for column in others), strict=True) if others else [()]:
            self.effort.spend(30)
            rows += [(*rest[:place], value, *rest[place:]) for value in _inverted(operator, inverse, result, rest)]
        return [args for args, value in results(self.calculator, operator, rows) if value == result]

    def _likely(self, states: Sequence[Term], point: int, most: int) -> list[np.ndarray]:
        """At most so many tuples of values, as a column for each state."""
        values = [boxed(self.components(state).values_at(point)) for state in states]
        ranks = _hyperbolic_cross(tuple(map(len, values)), most)
        return [column[rank] for column, rank in zip(values, ranks, strict=True)]


@calls_operators
def _inverted(operator: Operator, inverse: Inverse, result: Value, others: Args) -> list[Value]:
    try:
        values = inverse(result, *others)
        if isinstance(values, str | bytes) or not isinstance(values, Iterable):
            raise InputError(f"an inverse of {operator.symbol.name} must return a list of values, not just one")
        return frozen(list(itertools.islice(values, _MAX_VALUES)))
    except Overdue:
        raise operator.overdue(f"an inverse of {operator.symbol.name}") from None
    except (ArithmeticError, LookupError, ValueError) as error:  # like its operator, it need not be defined everywhere
        if isinstance(error, InputError):
            raise
        return []


def _hyperbolic_cross(lengths: tuple[int, ...], most: int) -> list[np.ndarray]:
    """The tuples of ranks with the least products, so that one argument may be unlikely if the others are likely."""
    if not lengths:
        return []
    bound = most
    while True:
        ranks: list[np.ndarray] = []
        product = np.ones(1, np.int64)
        for length in lengths:
            counts = np.minimum(bound // product, length)
            if counts.sum() > 2 * most:
                break
            owner, rank = spread(counts)
            ranks, product = [*(column[owner] for column in ranks), rank], product[owner] * (rank + 1)
        else:
            order = np.argsort(product, kind="stable")[:most]
            return [column[order] for column in ranks]
        bound = bound * 2 // 3
