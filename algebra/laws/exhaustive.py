"""The exhaustive checker: a law on every case, a block of cases at a time."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from algebra.arrays.coded import Coded
from algebra.arrays.columns import item, items
from algebra.laws.coder import FAILED, LARGEST_TABLE, TRUE, Coder
from algebra.laws.comparing import misses
from algebra.laws.judge import Judge, check_time
from algebra.laws.law import Law
from algebra.laws.values.domains import Domain
from algebra.syntax.interpreter import Known
from algebra.syntax.scopes import scopes
from algebra.syntax.sorts import Bool
from algebra.syntax.terms import Term, Var
from algebra.typing import Value

MAX_CASES = 1 << 30
_BLOCK = 1 << 19
_RECOMPUTED = 256  # of a block's cases that need the tolerance: those with the widest gaps are judged exactly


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


def exhaust(judge: Judge) -> tuple[int, int, list[Value] | None]:
    """How many cases met the premises, how many needed the tolerance, and the first case that breaks the law."""
    law, over, variables = judge.law, judge.over, judge.variables
    cases, met, rounded = int(count_cases(over)), 0, 0
    columns = {variable: domain.column for variable, domain in over.items()}
    coder = Coder(judge.protected, cases, columns)
    for variable in columns:  # variables and results share a carrier, and so a table
        if over[variable].whole:
            columns[variable] = coder.carrier(variable.sort)

    def case_at(block: Sequence[np.ndarray], cell: int | np.integer) -> list[Value]:
        place = np.unravel_index(cell, tuple(map(len, block)))
        return [item(columns[v], rows[n]) for v, rows, n in zip(variables, block, place, strict=True)]

    sizes = [len(columns[variable]) for variable in variables]
    for block in _blocks(sizes, max(1, _BLOCK * math.prod(sizes) // cases)):
        check_time(judge.budget)
        known = {v: Coded(columns[v], codes) for v, codes in zip(variables, np.ix_(*block), strict=True)}
        tested, inexact, found = outcomes(coder, law, known, 0)
        shape = tuple(map(len, block))
        met += int(np.count_nonzero(tested)) * (math.prod(shape) // tested.size)
        if not inexact.any():
            continue
        broken = outcomes(coder, law, found, judge.tolerance)[1]
        if broken.any():
            return met, rounded, case_at(block, np.broadcast_to(broken, shape).argmax())
        inexact = np.broadcast_to(inexact, shape)
        rounded += int(inexact.sum())
        left, right = (found[side].gather(shape, inexact) for side in (law.lhs, law.rhs))
        gaps = misses(left, right, law.relation)
        for cell in np.flatnonzero(inexact)[np.argsort(-gaps, kind="stable")[:_RECOMPUTED]]:
            if judge(case_at(block, cell)):
                return met, rounded, case_at(block, cell)
    if all(value is None for value in items(found[law.lhs].values[:2])):  # for the judge to notice
        judge(case_at(block, 0))
    return met, rounded, None


def outcomes(
    coder: Coder, law: Law, known: Known[Coded], tolerance: float
) -> tuple[np.ndarray, np.ndarray, dict[Term, Coded]]:
    """Where the law is put to the test, where it breaks, and the values of its subterms."""
    found = coder.values(law.terms, known)
    met, failed = np.array(True), np.array(False)
    for premise in law.premises:
        truth = found[premise].codes
        if found[premise].values is not coder.carrier(Bool):
            truth = np.array([*map(bool, items(found[premise].values)), FAILED], np.uint8)[truth]
        if (truth == FAILED).any():
            failed = failed | (met & (truth == FAILED))
        met = met & (truth == TRUE) if met.ndim or not met else np.asarray(truth == TRUE)
    wrong = ~coder.compare(found[law.lhs], found[law.rhs], law.relation, tolerance)
    broken = np.asarray(met & wrong if law.premises else wrong)
    if failed.any():
        return np.asarray(met | failed), np.asarray(failed | broken), found
    return np.asarray(met), broken, found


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
