"""What each family does in a gradient fit: it is trained, its candidates are listed, or it solves."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Protocol, runtime_checkable

from torch import nn

from algebra.errors import InputError, LimitError, OperatorError, brief
from algebra.fit.incumbent import Families, combinations
from algebra.fit.problem import Problem
from algebra.fit.protocols import Differentiable
from algebra.fit.training.losses import CorpusLoss
from algebra.semantics.families import Family, Listable
from algebra.syntax.symbols import Symbol
from algebra.syntax.terms import Apply
from algebra.typing import Filling

MAX_CANDIDATES = 256
_FEW = 16  # a family that can be listed or trained is listed if it has no more candidates


@runtime_checkable
class SuitsFolds(Protocol):
    """A family's module that is told, before training, if the examples apply such a module to its own result."""

    def suit_fold(self) -> None: ...


class Relaxation(NamedTuple):
    """A module of a differentiable family, and the holes that it fills."""

    family: Family
    holes: Sequence[Symbol]
    module: nn.Module


def relax(problem: Problem, trained: Collection[Symbol] = ()) -> tuple[list[Relaxation], Families]:
    """The modules to train, and the families that stay discrete. The holes in `trained` are never listed."""
    algebra, relaxations, discrete = problem.algebra, [], []
    for family, holes in algebra.families():
        few = (
            isinstance(family, Listable)
            and not any(hole in trained for hole in holes)
            and len(list(itertools.islice(family.candidates(algebra, holes), _FEW + 1))) <= _FEW
        )
        if few or not isinstance(family, Differentiable):
            discrete.append((family, holes))
            continue
        relaxed = family.relax(algebra, holes)
        if isinstance(relaxed, nn.Module):
            relaxations.append(Relaxation(family, holes, relaxed))
        elif isinstance(relaxed, Mapping):
            relaxations += [Relaxation(family, [hole], relaxed[hole.name]) for hole in holes]
        else:
            raise InputError(
                f"`relax` of {family!r} must return a torch module or a dict of them, not {brief(relaxed)}"
            )
    if not relaxations:
        raise InputError("no hole of this task is trained by gradients, so it has no loss; use `fit`")
    adaptable = {hole: module for _, holes, module in relaxations if isinstance(module, SuitsFolds) for hole in holes}
    if adaptable and _is_folded(problem, adaptable):
        for module in dict.fromkeys(adaptable.values()):
            module.suit_fold()
    return relaxations, discrete


def _is_folded(problem: Problem, holes: Collection[Symbol]) -> bool:
    """Whether one of these holes is applied to its own result."""
    uses = (term for shape in problem.corpus.shapes for term in shape.scopes if isinstance(term, Apply))
    nested = (use.symbol for use in uses for arg in use.args if isinstance(arg, Apply) and arg.symbol == use.symbol)
    return any(symbol in holes for symbol in nested)


def list_candidates(problem: Problem, families: Families, in_training: Filling) -> list[Filling]:
    """Each lawful combination of the families' candidates."""
    holes = [hole for _, listed in families for hole in listed]
    candidates = list(itertools.islice(combinations(problem.algebra, families, problem.admits), MAX_CANDIDATES + 1))
    if len(candidates) > MAX_CANDIDATES:
        names = ", ".join(hole.name for hole in holes)
        raise LimitError(f"beside a network, {names} may have at most {MAX_CANDIDATES} candidates in all")
    if any(family.partial for family, _ in families):
        candidates = [filling for filling in candidates if _is_defined(problem, {**filling, **in_training})]
    if not candidates:
        raise problem.no_candidate(holes)
    return candidates


def _is_defined(problem: Problem, filling: Filling) -> bool:
    try:
        CorpusLoss(
            problem.task,
            [problem.algebra.fill(filling)],
            problem.corpus,
            problem.budget,
            method=problem.training.method,
        ).probe()
    except OperatorError as error:
        if not isinstance(error.__cause__, ArithmeticError | LookupError | ValueError):
            raise  # the module's fault, not the candidate's
        return False
    return True
