"""The exhaustive checker: a law on every case, a block of cases at a time."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from algebra.arrays.columns import item
from algebra.laws.coded import FAILED, LARGEST_TABLE, TRUE, Coded, Coder
from algebra.laws.copies import on_copies
from algebra.laws.domains import Domain
from algebra.laws.law import Law
from algebra.semantics.algebra import Algebra
from algebra.syntax.sorts import Bool
from algebra.syntax.terms import Term, Var, scopes

MAX_CASES = 1 << 30
_BLOCK = 1 << 19
_CALLED = 1 << 16


def count_cases(over: Mapping[Var, Domain]) -> float:
    return math.prod(math.inf if domain.listed is None else len(domain.listed) for domain in over.values())


def feasible(law: Law, over: Mapping[Var, Domain]) -> bool:
    """Whether the cases are few enough to index, and each operator's calls few enough to make."""
    if any(domain.listed is None for domain in over.values()) or count_cases(over) > MAX_CASES:
        return False
    return count_cases(over) <= LARGEST_TABLE or all(
        min(count_cases({v: over[v] for v in scope}), math.prod(map(_size, subterm.args))) <= LARGEST_TABLE
        for term in law.terms
        for subterm, scope in scopes(term, law.variables).items()
    )


def exhaust(algebra: Algebra, law: Law, over: Mapping[Var, Domain], tolerance: float) -> tuple[int, list[Any] | None]:
    """How many cases met the premises, and the values of the first case that breaks the law."""
    variables, cases = law.variables, int(count_cases(over))
    columns: dict[Var, Any] = {variable: domain.listed for variable, domain in over.items()}
    coder, met = Coder(on_copies(algebra, columns.values()), cases, columns, called=_CALLED), 0
    for variable in columns:  # variables and results share a carrier, and so a table
        if over[variable].whole:
            columns[variable] = coder.carrier(variable.sort)
    sizes = [len(columns[variable]) for variable in variables]
    for block in _blocks(sizes, max(1, _BLOCK * math.prod(sizes) // cases)):
        known = {v: Coded(columns[v], codes) for v, codes in zip(variables, np.ix_(*block), strict=True)}
        tested, broken, _ = outcomes(coder, law, known, tolerance)
        shape = tuple(map(len, block))
        met += int(np.count_nonzero(tested)) * (math.prod(shape) // tested.size)
        if broken.any():
            place = np.unravel_index(np.broadcast_to(broken, shape).argmax(), shape)
            return met, [item(columns[v], rows[n]) for v, rows, n in zip(variables, block, place, strict=True)]
    return met, None


def outcomes(
    coder: Coder, law: Law, known: Mapping[Var, Coded], tolerance: float
) -> tuple[np.ndarray, np.ndarray, dict[Term, Coded]]:
    """Where the law is put to the test, where it breaks, and the values of its subterms."""
    found = coder.run(law.terms, known)
    met, failed = np.array(True), np.array(False)
    for premise in law.premises:
        truth = found[premise].codes
        if found[premise].values is not coder.carrier(Bool):
            truth = np.array([*map(bool, found[premise].values.tolist()), FAILED], np.uint8)[truth]
        if (truth == FAILED).any():
            failed = failed | (met & (truth == FAILED))
        met = met & (truth == TRUE) if met.ndim or not met else np.asarray(truth == TRUE)
    wrong = ~coder.compare(found[law.lhs], found[law.rhs], law.relation, tolerance)
    broken = np.asarray(met & wrong if law.premises else wrong)
    return (
        (np.asarray(met | failed), np.asarray(failed | broken), found)
        if failed.any()
        else (np.asarray(met), broken, found)
    )


def _size(term: Term) -> float:
    return len(term.sort.carrier) if term.sort.finite else math.inf


def _blocks(sizes: Sequence[int], largest: int) -> Iterator[tuple[np.ndarray, ...]]:
    """Boxes that cover the grid in lexicographic order, each as the positions along every axis."""
    pieces = []
    for size in reversed(sizes):
        step = max(1, min(size, largest))
        pieces.append([np.arange(start, min(start + step, size)) for start in range(0, size, step)])
        largest //= size
    return itertools.product(*reversed(pieces))
