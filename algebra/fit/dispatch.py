"""Choosing the method of a fit from the protocols that its families offer."""

from collections.abc import Mapping

from algebra.engine.corpus import Corpus
from algebra.errors import InputError
from algebra.fit.mixtures import solve_discrete
from algebra.fit.options import GENERAL
from algebra.fit.problem import Problem, Solution
from algebra.fit.protocols import Differentiable, Solver
from algebra.semantics.algebra import Algebra
from algebra.semantics.families import Listable


def solve(problem: Problem, validation: Corpus | None) -> Solution:
    """Fill all holes: by gradients if some family allows nothing else, and otherwise by discrete search."""
    if not needs_gradients(problem.algebra):
        return solve_discrete(problem)
    from algebra.fit.training.unlisted import find_and_descend  # it loads torch

    return find_and_descend(problem, validation)


def needs_gradients(algebra: Algebra) -> bool:
    """Whether some hole's family can neither list its candidates nor solve."""
    needed = False
    for name, family in algebra.holes.items():
        if not isinstance(family, Listable | Solver | Differentiable):
            raise InputError(f"the family of {name} defines neither `candidates` nor `solve`, nor `relax` and `harden`")
        needed |= not isinstance(family, Listable | Solver)
    return needed


def check_applicable(algebra: Algebra, options: Mapping[str, object]) -> None:
    """Refuse an option that this fit would ignore. One that is None counts as not given."""
    given = [name for name, value in options.items() if value is not None]
    if needs_gradients(algebra):
        if "ties" in given:
            raise InputError("the option ties does not apply: gradient descent cannot list every optimum")
        return
    read = GENERAL.union({"ties"}, *(family.fit_options for family in algebra.holes.values()))
    unread = [name for name in given if name not in read]
    if unread:
        kinds = ", ".join(dict.fromkeys(type(family).__name__ for family in algebra.holes.values())) or "no hole"
        raise InputError(f"the option {unread[0]} does not apply to a task with {kinds}; leave it out")
