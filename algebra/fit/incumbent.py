"""The best candidate so far. A rival is evaluated only until it is clear that its total cannot win."""

import copy
import itertools
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from algebra.arrays.columns import is_numeric, join, to_numpy
from algebra.arrays.operators import OverdueError
from algebra.engine.evaluator import Evaluator
from algebra.engine.grounding.search import Found
from algebra.engine.totals import MONOTONE, best_value, total
from algebra.errors import OperatorError
from algebra.fit.problem import MAX_TIES, Problem, Solution
from algebra.semantics.algebra import Algebra
from algebra.semantics.objective import Objective
from algebra.syntax.symbols import Symbol
from algebra.typing import Filling, Value

Families = Sequence[tuple[Any, Sequence[Symbol]]]  # each a `Family` that also follows some of the protocols
_FIRST_BLOCK = 64
ROUNDING = 4 * sys.float_info.epsilon  # relative; totals that are closer may differ by the order of their terms alone


def combinations(
    algebra: Algebra, families: Families, admits: Callable[[Filling], bool] | None = None
) -> Iterator[Filling]:
    """One candidate from each family, in every way that `admits` allows. Each is listed once, and not ahead of need."""
    # A copy of a tee starts where that tee stands. The first family is gone through once, so it needs no memory.
    lists = [iter(family.candidates(algebra, holes)) for family, holes in families]
    lists[1:] = [itertools.tee(candidates, 1)[0] for candidates in lists[1:]]

    def extend(begun: Filling, number: int) -> Iterator[Filling]:
        if number == len(lists):
            yield begun
            return
        for candidate in copy.copy(lists[number]) if number else lists[0]:
            filling = {**begun, **candidate}
            if admits is None or admits(filling):
                yield from extend(filling, number + 1)

    return extend({}, 0)


def comparable(value: Value) -> Value:
    """A total, unless it is NaN, which nothing would ever be found to beat."""
    if isinstance(value, float) and math.isnan(value):
        raise OperatorError("a candidate's total is NaN, as when infinities of both signs are added")
    return value


def tied(task: Objective, value: Value, other: Value) -> bool:
    """Whether two totals are equal, but for the rounding of sums and products."""
    if task.combine in ("sum", "mean", "product") and isinstance(value, float) and isinstance(other, float):
        return math.isclose(value, other, rel_tol=ROUNDING)
    return bool(value == other)


class Incumbent:
    """Keeps the best of the lawful fillings that are entered, and those that tie with it.

    A solver of your own may use it to keep its best so far.

    Args:
        problem: What the solver was given.

    Attributes:
        best: The best total so far, or None.
        winners: The filling with that total, then those that tie with it if the problem asks for ties.
        found: Each example's value and grounding under the first winner.
        exact: Whether every entry was evaluated in full.
        unbeatable: Whether no instance at all could have a better total.
        overdue: Whether an entry was given up because an operator did not return.

    >>> from algebra import Example, Family, Sort, Task, equal
    >>> class Constants(Family):
    ...     def solve(self, problem):
    ...         incumbent = Incumbent(problem)
    ...         for number in range(9):
    ...             incumbent.enter({"c": lambda number=number: number})
    ...         return incumbent.solution(exhausted=True)
    >>> A = Algebra()
    >>> c = A.hole("c", [], Sort("N"), Constants())
    >>> Task(A).fit([Example(equal(c(), 7))]).algebra["c"]()
    7
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.best: Value = None
        self.winners: list[Filling] = []
        self.found: Found | None = None
        self.exact = True
        self.unbeatable = self.overdue = False
        goal, corpus = problem.task.goal, problem.corpus
        by_shape = [best_value(problem.algebra, shape.term, goal) for shape in corpus.shapes]
        self._ideal = np.array(by_shape)[corpus.shape_of] if problem.task.combine in MONOTONE else None

    @property
    def wants_ties(self) -> bool:
        """Whether a filling that ties with the best would be kept."""
        return self.problem.ties and len(self.winners) < MAX_TIES

    @property
    def decided(self) -> bool:
        """Whether no further entry could change the answer."""
        return self.unbeatable and not self.wants_ties

    def enter(self, filling: Filling, found: Found | None = None) -> bool:
        """Evaluate a filling, unless its values are `found` already. Returns whether it is among the winners now."""
        problem, task = self.problem, self.problem.task
        try:
            if (found := found or self._evaluate(filling)) is None:
                return False
            value = comparable(total(task, found.values))
        except OperatorError as error:
            if isinstance(error, OverdueError):
                self.exact, self.overdue = False, True
                raise
            if problem.admits(filling):
                raise
            return False
        self.exact &= found.exact
        if not found.exact and task.opt != task.goal and self.found and self.found.exact:
            return False  # it may look good only for the groundings that were not tried
        wins = not self.winners or task.better(value, self.best)
        ties = bool(self.winners) and problem.ties and tied(task, value, self.best)
        # Laws come last, as checking one can cost more than all the examples do.
        if not (wins or (ties and self.wants_ties)) or not problem.admits(filling):
            return False
        if wins:
            self.best, self.found, self.winners = value, found, [filling, *(self.winners if ties else ())]
            certain = found.exact or task.opt == task.goal  # the groundings that were not tried cannot make it worse
            self.unbeatable = certain and self._ideal is not None and bool(value == total(task, self._ideal))
        else:
            self.winners.append(filling)
        return True

    def solution(self, exhausted: bool) -> Solution:
        """The winners, which are optimal if the search has `exhausted` the candidates."""
        if not self.winners:
            raise self.problem.no_candidate()
        optimal = (self.exact and exhausted) or (self.unbeatable and bool(self.found and self.found.exact))
        notes = {"ties_complete": exhausted and self.exact and self.wants_ties} if self.problem.ties else {}
        return Solution(self.winners[0], optimal, self.winners[1:MAX_TIES], notes, found=self.found)

    def _evaluate(self, filling: Filling) -> Found | None:
        """Block by block, each four times the last. None as soon as the filling is beaten."""
        problem, length = self.problem, len(self.problem.corpus)
        evaluator = Evaluator(problem.task, problem.algebra.fill(filling), problem.corpus)
        blocks: list[Found] = []
        done = 0
        while done < length:
            end = min(4 * done or _FIRST_BLOCK, length) if self.winners and self._ideal is not None else length
            blocks.append(evaluator.run(np.arange(done, end), budget=problem.budget))
            self.exact &= blocks[-1].exact
            done = end
            if done < length and self._beaten(to_numpy(join([block.values for block in blocks]))):
                return None
        values, positions, exact = zip(*blocks, strict=True)
        return Found(join(values), np.concatenate(positions), all(exact))

    def _beaten(self, values: np.ndarray) -> bool:
        assert self._ideal is not None
        if not is_numeric(values):
            return False
        hope = total(self.problem.task, np.concatenate([values, self._ideal[len(values) :]]))
        return self.problem.task.better(self.best, hope) and not tied(self.problem.task, self.best, hope)
