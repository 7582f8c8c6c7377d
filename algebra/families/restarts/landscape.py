"""What a family tells the learner about one problem."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from algebra.families.restarts.descent import Stage
from algebra.typing import Filling, JsonObject

Move = Callable[[np.ndarray], np.ndarray]


class Landscape(ABC):
    """A loss over a vector of real parameters, which should be scaled so that a change of 1 in any of them is large.

    A stage is a function of the parameters that returns residuals, or a `Quadratic` if it knows its derivatives.

    Attributes:
        stages: Coarse to fine. Every candidate descends through these, and the last one ranks them. Losses are not
            negative, and are compared by ratio.
        opening: Coarser ones, which only a random start goes through.
        finishing: Finer ones, for a candidate that no move improves.
        hint: A rough loss that may mislead, so only every other random start descends it first.
        effort: Evaluations of stages after which to give up, if the user gives no budget.
        direct_effort: Evaluations of the task's total, where the stages only stand in for it. Unless the answer is
            `settled`, the total then chooses among the ends of the climbs, and a direct search improves it.
        exact: A stage that is the total itself. It is descended before that search, which it replaces if some point
            was `enough`.
        unscored: A mask of the parameters that only the stages read, which that search leaves alone.

    Here the hole is a sum of two waves. A short stretch of the data comes first, and a move gives one wave a new
    frequency.

    >>> from algebra import Algebra, Examples, Restarts, Sort, Task, Var
    >>> def waves(p, time):
    ...     return p[0] * np.sin(p[1] * time) + p[2] * np.sin(p[3] * time)
    >>> class Waves(Landscape):
    ...     def __init__(self, times, values):
    ...         self.stages = [lambda p, end=end: (waves(p, times) - values)[times <= end] for end in (3, 10)]
    ...     def start(self, rng):
    ...         return rng.uniform(0, 2, 4)
    ...     def moves(self, rng):
    ...         for wave in (0, 2) * 6:
    ...             yield lambda p, wave=wave: np.r_[p[:wave], 0.3, rng.uniform(0, 10), p[wave + 2 :]]
    ...     def enough(self, p):
    ...         return np.abs(self.stages[-1](p)).max() < 1e-4
    ...     def filling(self, p):
    ...         return {"f": lambda time: float(waves(p, time))}
    >>> class TwoWaves(Restarts):
    ...     def landscape(self, problem):
    ...         (examples,) = problem.examples
    ...         return Waves(examples.pin[t], examples.pin[y])
    >>> R, A, times = Sort("R"), Algebra(), np.linspace(0, 10, 200)
    >>> f, t, y = A.hole("f", [R], R, TwoWaves()), Var("t", R), Var("y", R)
    >>> examples = Examples(abs(f(t) - y), {t: times, y: waves([1, 2.3, 0.6, 7.1], times)})
    >>> Task(A, goal="min").fit(examples).value < 1e-4
    True
    """

    stages: Sequence[Stage]
    opening: Sequence[Stage] = ()
    finishing: Sequence[Stage] = ()
    hint: Stage | None = None
    effort: int = 20_000
    direct_effort: int = 0
    exact: Stage | None = None
    unscored: np.ndarray | bool = False

    @abstractmethod
    def start(self, rng: np.random.Generator) -> np.ndarray:
        """Random parameters."""

    def moves(self, rng: np.random.Generator) -> Iterable[Move]:
        """One sweep of jumps that no descent would make. Each takes the parameters and returns new ones."""
        return ()

    def confine(self, parameters: np.ndarray) -> np.ndarray:
        """The nearest parameters that are allowed."""
        return parameters

    @abstractmethod
    def enough(self, parameters: np.ndarray) -> bool:
        """Whether these explain the examples as well as the noise allows, so that the search may end."""

    @abstractmethod
    def filling(self, parameters: np.ndarray) -> Filling:
        """The function of each hole."""

    def settled(self, parameters: np.ndarray, enough: bool, total: float) -> bool:
        """Whether a better total than that of these parameters would mean nothing. It is negated if the goal is max."""
        return enough

    def plainest(self, parameters: np.ndarray) -> np.ndarray:
        """Among the points that fit as these do, the one to return. It goes through the finishing stages again."""
        return parameters

    def notes(self, parameters: np.ndarray) -> JsonObject:
        """Facts on the answer for the user, of the kinds that JSON holds."""
        return {}

    def snapshot(self, parameters: np.ndarray) -> JsonObject:
        """What the result's history keeps of a point on the way."""
        return {"parameters": parameters.tolist()}
