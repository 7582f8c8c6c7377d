"""Exact search through listed candidates, dropping each as soon as its total cannot win."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from algebra.engine.evaluator import Evaluator
from algebra.engine.grounding.search import Found
from algebra.engine.totals import MONOTONE, best_value, total
from algebra.errors import OperatorError
from algebra.learning.problem import Problem, Solution
from algebra.semantics.algebra import Algebra
from algebra.semantics.columns import is_numeric, join, to_numpy
from algebra.semantics.families import Family, Filling
from algebra.syntax.terms import Symbol

Families = Sequence[tuple[Family, Sequence[Symbol]]]
_FIRST_BLOCK = 64
_ROUNDING = 1e-9  # a bound adds floats in another order than the total does


def combinations(
    algebra: Algebra, families: Families, admits: Callable[[Filling], bool] | None = None
) -> Iterator[Filling]:
    """One candidate from each family, in every way that `admits` allows. No family is listed ahead of need."""

    def extend(begun: Filling, rest: Families) -> Iterator[Filling]:
        if not rest:
            yield begun
            return
        family, holes = rest[0]
        for candidate in family.candidates(algebra, holes):
            filling = {**begun, **candidate}
            if admits is None or admits(filling):
                yield from extend(filling, rest[1:])

    return extend({}, families)


class Contest:
    """Keeps the best of the lawful fillings that are entered, and those that tie with it."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.best: Any = None
        self.winners: list[Filling] = []
        self.found: Found | None = None
        self.exact = True  # false once a grounding search was cut short
        goal, corpus = problem.task.goal, problem.corpus
        by_shape = [best_value(problem.algebra, shape.term, goal) for shape in corpus.shapes]
        self._ideal = np.array(by_shape)[corpus.shape_of] if problem.task.combine in MONOTONE else None

    @property
    def unbeatable(self) -> bool:
        """Whether the best total so far is the best that any instance could have."""
        return bool(self.winners) and self._ideal is not None and self.best == total(self.problem.task, self._ideal)

    def enter(self, filling: Filling, found: Found | None = None) -> bool:
        """Whether `filling` is among the winners now."""
        problem = self.problem
        try:
            found = found or self._evaluate(filling)
        except OperatorError:
            if problem.admits(filling):
                raise
            return False
        if found is None:
            return False
        self.exact &= found.exact
        value = total(problem.task, found.values)
        wins = not self.winners or problem.task.better(value, self.best)
        # Laws come last, as checking one can cost more than all the examples do.
        if not (wins or (problem.ties and value == self.best)) or not problem.admits(filling):
            return False
        if wins:
            self.best, self.winners, self.found = value, [], found
        self.winners.append(filling)
        return True

    def solution(self, exhausted: bool) -> Solution:
        if not self.winners:
            raise self.problem.no_candidate()
        optimal = self.exact and (exhausted or self.unbeatable)
        notes = {"ties_complete": exhausted and self.exact} if self.problem.ties else {}
        return Solution(self.winners[0], optimal, self.winners[1:], notes, found=self.found)

    def _evaluate(self, filling: Filling) -> Found | None:
        """Block by block, each four times the last. None as soon as the filling is beaten."""
        problem, length = self.problem, len(self.problem.corpus)
        evaluator = Evaluator(problem.task, problem.algebra.fill(filling), problem.corpus)
        blocks: list[Found] = []
        done = 0
        while done < length:
            end = min(4 * done or _FIRST_BLOCK, length) if self.winners and self._ideal is not None else length
            blocks.append(evaluator.run(np.arange(done, end), deadline=problem.deadline))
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
        return self.problem.task.better(self.best, hope) and not math.isclose(self.best, hope, rel_tol=_ROUNDING)
