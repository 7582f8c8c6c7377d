"""The ways to search a family other than by its list of candidates. It offers each one whose methods it has."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from algebra.fit.problem import Problem, Solution
from algebra.semantics.algebra import Algebra
from algebra.syntax.symbols import Symbol
from algebra.typing import Filling

if TYPE_CHECKING:
    import torch

    from algebra.fit.training.networks import TrainedModule


@runtime_checkable
class Solver(Protocol):
    """A family with its own method of finding the best candidate.

    Its answer is held to the laws even if it ignores them. If `Solution.ties` has every optimum, say so with
    `notes={"ties_complete": True}`.

    In a mixture, the family that cannot list its candidates solves, or else the one that has the most. Two that only
    solve are an error. A solver may define `solves_with(other)` to claim another family's holes, `review(solution,
    holes)` to amend the whole answer, and `lists_all(algebra, holes)` to say that its list of candidates is whole.

    >>> from algebra import Table
    >>> isinstance(Table(), Solver)
    True
    """

    def solve(self, problem: Problem) -> Solution:
        """Fill the problem's holes, which are this family's alone."""


@runtime_checkable
class Differentiable(Protocol):
    """A family that is searched by gradient descent on a torch module.

    A family that is also `Listable` is relaxed if it has more than 16 candidates. One whose members are the modules
    themselves is saved by `TrainedModule.store`.

    >>> from algebra import Table
    >>> isinstance(Table(), Differentiable)
    True
    """

    def relax(self, algebra: Algebra, holes: Sequence[Symbol]) -> torch.nn.Module | Mapping[str, torch.nn.Module]:
        """A new module whose parameters range over the family, or one for each hole by name. The trainer changes it.

        A module gets a tensor for each argument, in which a value of a finite sort is its position. It returns logits
        for a finite result sort and the value itself for any other, in a dict by hole name if it fills several holes.
        """

    def harden(self, algebra: Algebra, holes: Sequence[Symbol], trained: TrainedModule) -> Filling:
        """The member of the family that `trained.module` stands for. `trained.filling()` is that module itself."""


@runtime_checkable
class SelfDescribing(Protocol):
    """A learned function that says something about a single call, for `Result.explain`."""

    def describe_call(self, *args: object) -> str:
        """A few words on the result for these arguments."""
