"""Which discrete family solves, and which are listed beside it."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from algebra.errors import InputError
from algebra.fit.incumbent import Families, combinations
from algebra.fit.problem import Problem, Solution
from algebra.fit.protocols import Solver
from algebra.semantics.algebra import Algebra
from algebra.semantics.families import Listable
from algebra.syntax.symbols import Symbol

FEW = 256  # combinations; without a budget, so many are all evaluated however long that takes


@runtime_checkable
class JointSolver(Protocol):
    """A solver that fills the holes of some other family objects along with its own."""

    def solves_with(self, other: Solver) -> bool:
        """Whether `solve` should be given the holes of `other` too."""


@runtime_checkable
class KnowsItsList(Protocol):
    """A family that can say if its list is whole. Otherwise a list counts as whole unless the family also solves."""

    def lists_all(self, algebra: Algebra, holes: Sequence[Symbol]) -> bool:
        """Whether `candidates` gives every member, so that trying them all is a proof."""


@runtime_checkable
class ReviewsMixtures(Protocol):
    """A family with something to add to the solution of a mixture, which its own solver never sees whole."""

    def review(self, solution: Solution, holes: Sequence[Symbol]) -> Solution:
        """The solution with this family's functions, notes and doubts brought up to date."""


def assign_roles(problem: Problem) -> tuple[Solver | None, Families]:
    """The family that solves, if there is one, and those that are listed."""
    families = problem.algebra.families()
    groups = _solver_groups(families)
    if not groups:
        return None, families
    unlisted = [group for group in groups if not isinstance(group[0][0], Listable)]
    if len(unlisted) > 1:
        first, second = (group[0][1][0].name for group in unlisted[:2])
        raise InputError(
            f"the families of {first} and {second} both define only `solve`, so neither can be tried against the "
            "other; give one of them `candidates`, or give both holes one family object"
        )

    def gain(group: Families) -> tuple[int, bool]:
        """The longest list gains most from a solver. Of two long ones, a joint solver may take on more holes."""
        count = sum(1 for _ in itertools.islice(combinations(problem.algebra, group), FEW + 1))
        return count, isinstance(group[0][0], JointSolver)

    groups = unlisted or groups
    solving = groups[0] if len(groups) == 1 else max(reversed(groups), key=gain)
    solved = {id(family) for family, _ in solving}
    return solving[0][0], [entry for entry in families if id(entry[0]) not in solved]


def lists_all(algebra: Algebra, families: Families) -> bool:
    """Whether the combinations of these families' candidates are all the fillings that there are."""
    return all(
        family.lists_all(algebra, holes) if isinstance(family, KnowsItsList) else not isinstance(family, Solver)
        for family, holes in families
    )


def _solver_groups(families: Families) -> list[Families]:
    """The families that solve, grouped so that the first of each group solves for all of it."""
    groups: list[Families] = []
    for family, holes in families:
        if not isinstance(family, Solver):
            continue
        for number, group in enumerate(groups):
            if isinstance(first := group[0][0], JointSolver) and first.solves_with(family):
                groups[number] = [*group, (family, holes)]
                break
        else:
            groups.append([(family, holes)])
    return groups
