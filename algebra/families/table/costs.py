"""A task's total as a sum of costs on the nodes of a circuit."""

from __future__ import annotations

import math
import numbers
import operator
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from algebra.arrays.codes import distinct
from algebra.arrays.columns import EXACT_IN_FLOAT, as_column, is_numeric, to_numpy
from algebra.arrays.operators import OverdueError
from algebra.engine.evaluator import Evaluator
from algebra.errors import InputError, OperatorError, brief
from algebra.families.table.circuit import Circuit, Open, OutOfTime, View
from algebra.families.table.function import TableFunction, positions_in, shape_of
from algebra.families.table.grounding import Grounding, Group
from algebra.fit.problem import Problem
from algebra.syntax.sorts import Bool
from algebra.syntax.terms import Apply
from algebra.typing import Value

_NAMES = {"and": "min", "or": "max", min: "min", max: "max", sum: "sum", operator.add: "sum"}
_NAMES |= {math.prod: "product", operator.mul: "product"}
_Cost = TypeVar("_Cost", float, np.ndarray)
_MAX_TALLY = 1 << 26  # entries times results
_EPSILON = sys.float_info.epsilon


class NoSum(Exception):
    """These values do not add up as floats."""


@dataclass
class Costs:
    """What each code of a node costs, where less is better.

    Each cost is counted from the least that its example could have, and those add up to `offset`.
    """

    nodes: dict[int, np.ndarray] = field(default_factory=dict)  # for each code
    tallies: list[tuple[np.ndarray, np.ndarray]] = field(default_factory=list)  # entries, and a row of costs for each
    offset: float = 0.0
    scale: float = 0.0  # the sum of the sizes of what makes up the offset
    count: int = 0  # of the costs that are added up
    lowest: float = math.inf  # the best value that any example seemed able to have, as a cost
    whole: bool = True
    ceiling: float = math.inf  # the total to match, as a cost with the offset
    finite_only: bool = False  # whether tables with an infinite cost were ruled out

    def margin(self, cost: _Cost) -> _Cost | float:
        """Costs that differ by less are equal: it bounds the rounding in the examples' values and in their sum."""
        return 0.5 if self.whole else _EPSILON * ((8 + self.count) * cost + 2 * self.scale) + math.ulp(0)


@dataclass(frozen=True)
class Cutoffs:
    """Ways to treat values that are far better than any in the best table, as costs."""

    ruled_out: float = -math.inf  # below this, a value is known to occur in no optimum
    favoured: float = -math.inf  # below this, a value is made better by the bonus
    bonus: float = 0.0


def combiner(problem: Problem) -> str | None:
    """Which of "sum", "mean", "product", "min" and "max" the task's `combine` amounts to, if any."""
    combine = problem.task.combine
    name = next((name for key, name in _NAMES.items() if key == combine), combine if isinstance(combine, str) else None)
    return "min" if name == "product" and all(shape.term.sort == Bool for shape in problem.corpus.shapes) else name


def only_use(problem: Problem, group: Group) -> Apply | None:
    """The use of a hole, if the group is held as columns and each of its examples reads just one entry."""
    subterms = group.shape.scopes if group.known else ()
    uses = [term for term in subterms if isinstance(term, Apply) and problem.algebra.family(term)]
    return uses[0] if len(uses) == 1 and all(arg in group.known for arg in uses[0].args) else None


def extreme(problem: Problem, grounding: Grounding, groups: Sequence[Group]) -> Costs:
    """The least or greatest of the examples' values is one more node, and its cost is its rank."""
    task, circuit = problem.task, grounding.circuit
    values = [value for group in groups for value in grounding.examples(problem, group)]
    try:
        total = circuit.fold(min if combiner(problem) == "min" else max, values)
        ranked = sorted(total.view.values, reverse=task.goal == "max") if type(total) is Open else []
    except (TypeError, ValueError):
        raise InputError(f"the values of {brief(problem.corpus.shapes[0].term)} have no order") from None
    if not ranked:
        return Costs()
    ranks = np.array([ranked.index(value) for value in total.view.values], float)
    matching = math.inf if problem.to_match is None else sum(not task.better(problem.to_match, v) for v in ranked) - 1
    return Costs({total.node: ranks}, ceiling=matching)


class Sum:
    """Collects the `Costs` of a sum or a mean, or of a product as a sum of logarithms."""

    def __init__(self, problem: Problem, grounding: Grounding, kind: str, cutoffs: Cutoffs | None = None) -> None:
        self.problem, self.grounding, self.kind, self.cutoffs = problem, grounding, kind, cutoffs
        self._denominator = 1  # of all fractions so far
        self._largest = 0.0
        self.sign = 1 if problem.task.goal == "min" else -1
        self.costs = Costs()
        if isinstance(problem.to_match, int | float) and abs(problem.to_match) < 1e300 and kind != "product":
            self.costs.ceiling = self.sign * float(problem.to_match) * (len(problem.corpus) if kind == "mean" else 1)

    def of(self, groups: Sequence[Group]) -> Costs:
        uses: Counter[Open] = Counter()
        plain: list[Value] = []
        for group in groups:
            weights = np.bincount(group.alike)
            self.costs.count += len(weights)
            if not self._tally(group, weights):
                for value, weight in zip(self.grounding.examples(self.problem, group), weights.tolist(), strict=True):
                    if type(value) is Open:
                        uses[value] += weight
                    else:
                        plain += [value] * weight
        self._add_to_offset(self._costs(as_column(plain)) if plain else np.zeros(0), 1)
        by_view: dict[View, np.ndarray] = {}
        for value, weight in uses.items():
            if value.view not in by_view:
                by_view[value.view] = self._costs(as_column(value.view.values))
            self._charge(self.grounding.circuit, value.node, by_view[value.view], weight)
        if self.kind == "product":  # the rounding of a factor is an absolute error in its logarithm
            self.costs.scale += len(self.problem.corpus)
        if not self.costs.whole:  # a ceiling that is too high only saves less time
            self.costs.ceiling += 1e-9 * (abs(self.costs.ceiling) + self.costs.scale)
        return self.costs

    def _charge(self, circuit: Circuit, node: int, costs: np.ndarray, weight: int) -> None:
        least = float(costs.min())
        if least == math.inf:
            raise NoSum
        self.costs.offset += least * weight
        self.costs.scale += abs(least) * weight
        costs = (costs - least) * weight
        if costs.max() == math.inf:
            self.costs.finite_only = True
            circuit.forbidden.update((node, code) for code in np.flatnonzero(np.isinf(costs)).tolist())
            costs[np.isinf(costs)] = 0
        self.costs.nodes[node] = costs + self.costs.nodes.get(node, 0)

    def _add_to_offset(self, costs: np.ndarray, weights: np.ndarray | int) -> None:
        if not np.isfinite(costs).all():
            raise NoSum
        self.costs.offset += float(np.sum(costs * weights))
        self.costs.scale += float(np.sum(np.abs(costs) * weights))

    def _costs(self, values: np.ndarray) -> np.ndarray:
        if not is_numeric(values) and not all(isinstance(value, numbers.Real) for value in values):
            raise NoSum
        try:
            floats = values.astype(float)
        except OverflowError:
            raise NoSum from None
        if self.kind == "product":
            with np.errstate(divide="ignore", invalid="ignore"):
                floats = np.log(floats)
        floats *= self.sign
        if not (floats > -math.inf).all():
            raise NoSum
        if self.cutoffs:
            floats[floats < self.cutoffs.ruled_out] = math.inf
            floats[floats < self.cutoffs.favoured] -= self.cutoffs.bonus
        self.costs.lowest = min(self.costs.lowest, float(floats.min(initial=math.inf)))
        self._check_fractions(values, floats)
        finite = floats if values.dtype.kind in "biu" and self.kind != "product" else floats[floats < math.inf]
        large = np.abs(finite).max(initial=0) * len(self.problem.corpus) >= EXACT_IN_FLOAT / 4
        if large and values.dtype.kind != "f":
            raise NoSum
        self.costs.whole &= not large and bool((finite == np.rint(finite)).all())
        return floats

    def _check_fractions(self, values: np.ndarray, floats: np.ndarray) -> None:
        """Sums of fractions are exact, so they go as floats only while rounding cannot hide a difference."""
        if values.dtype == object:
            denominators = (int(value.denominator) for value in values if isinstance(value, numbers.Rational))
            self._denominator = math.lcm(self._denominator, *denominators)
        self._largest = max(self._largest, float(np.abs(floats[floats < math.inf]).max(initial=0)))
        rounding = 4 * _EPSILON * self._largest * len(self.problem.corpus) * (10 + self.costs.count)
        if self._denominator > 1 and rounding > 1 / self._denominator:
            raise NoSum

    def _tally(self, group: Group, weights: np.ndarray) -> bool:
        """Add the costs by whole columns, if each example reads one entry. Returns whether that could be done."""
        problem, entries = self.problem, self.grounding.circuit.entries
        if (use := only_use(problem, group)) is None:
            return False
        hole, read = use.symbol, np.zeros(len(weights), np.int64)
        for sort, arg in zip(hole.arguments, use.args, strict=True):
            read = read * len(sort.carrier) + positions_in(sort, group.known[arg])
        touched, places = distinct(read + entries.first[hole.name])
        if len(touched) * len(hole.result.carrier) > _MAX_TALLY:
            return False
        tally, least = np.zeros((len(touched), len(hole.result.carrier))), None
        for result in range(tally.shape[1]):
            self.grounding.circuit.spend(4096)
            constant = TableFunction(hole, np.broadcast_to(result, shape_of(hole)))
            instance = problem.algebra.fill({**entries.filling(entries.given), hole.name: constant})
            try:
                found = Evaluator(problem.task, instance, problem.corpus).run(group.sample, budget=problem.budget)
            except OperatorError as error:
                if isinstance(error, OverdueError):
                    raise OutOfTime from error
                return False
            self.grounding.circuit.exact &= found.exact
            costs = self._costs(to_numpy(found.values))
            if not np.isfinite(costs).all():
                return False
            # Each cost is counted from its example's least, so that a huge value of one does not round off the others.
            before = costs if least is None else least
            least = np.minimum(before, costs)
            tally[:, :result] += np.bincount(places, (before - least) * weights)[:, None]
            tally[:, result] = np.bincount(places, (costs - least) * weights)
        assert least is not None
        self._add_to_offset(least, weights)
        self.costs.tallies.append((touched, tally))
        return True
