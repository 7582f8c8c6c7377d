"""How often and how badly an operator, a learned one above all, breaks a law on data."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from algebra.arrays.coded import Coded
from algebra.arrays.columns import item
from algebra.errors import InputError
from algebra.laws.checking import stated
from algebra.laws.coder import Coder
from algebra.laws.comparing import checked_tolerance, misses
from algebra.laws.exhaustive import outcomes
from algebra.laws.judge import Judge
from algebra.laws.law import Law, Laws
from algebra.laws.values.domains import UnknownValues, domains
from algebra.laws.verdict import Counterexample
from algebra.runtime.arguments import whole_number
from algebra.semantics.algebra import Algebra
from algebra.syntax.terms import Var
from algebra.typing import ColumnLike

_ROWS_AT_ONCE = 1 << 14


@dataclass(frozen=True, eq=False, repr=False)
class Violations:
    """Counts over the cases that met the premises. For several laws they are pooled, and `parts` has each law's.

    The size of a violation is the gap between the sides: the largest entry for arrays, 1 for values that are not
    numbers, and infinite for NaN or an operator that raises.

    Attributes:
        name: The law's.
        cases: How many met the premises.
        count: How many of those break the law.
        mean: The mean size of the violations.
        largest: The largest size.
        worst: The case that has it.
        parts: The counts for each law.

    >>> violations(Algebra(logic="product"), "(x & x) = x", [0.0, 0.5])
    (x & x) = x: broken in 1 of 2 cases (50.00%), by 0.25 on average and 0.25 at most
    """

    name: str
    cases: int
    count: int
    mean: float
    largest: float
    worst: Counterexample | None
    parts: tuple[Violations, ...] = ()

    @property
    def rate(self) -> float:
        """The share of cases that break the law; NaN if no case met the premises."""
        return self.count / self.cases if self.cases else math.nan

    def __repr__(self) -> str:
        if len(self.parts) > 1:
            return "\n".join(map(repr, self.parts))
        if not self.cases:
            return f"{self.name}: no case met the premises"
        sizes = f", by {self.mean:.3g} on average and {self.largest:.3g} at most" if self.count else ""
        return f"{self.name}: broken in {self.count:,} of {self.cases:,} cases ({self.rate:.2%}){sizes}"


def violations(
    algebra: Algebra,
    laws: Laws,
    data: Mapping[Any, ColumnLike] | ColumnLike | None = None,
    *,
    tolerance: float = 1e-5,
    cases: int = 100_000,
    seed: int = 0,
) -> Violations:
    """How often laws fail on data, and by how much.

    Args:
        algebra: Has the operators, as `result.algebra` does.
        laws: A law, its text, a bundle or a list of them.
        data: A list, array or tensor for each sort or variable. The columns of variables are read row by row. The
            values of a sort, which for a finite sort default to its carrier, are combined in every way.
        tolerance: The gap that counts as none, relative to the larger of 1 and the sides. The default suits float32.
        cases: If there are more combinations, so many are chosen at random.
        seed: Fixes that choice.

    >>> violations(Algebra(logic="product"), "(x & x) = x", [0.0, 0.5, 1.0]).count
    1
    """
    cases, seed = whole_number("cases", cases, 1), whole_number("seed", seed, 0)
    tolerance = checked_tolerance(tolerance)
    parts = tuple(_measure(law.extend(algebra), law, data, tolerance, cases, seed) for law in stated(algebra, laws))
    count, worst = sum(part.count for part in parts), max(parts, key=lambda part: (part.largest, part.count))
    mean = sum(part.mean * part.count for part in parts) / max(count, 1)
    name = ", ".join(part.name for part in parts)
    return Violations(name, sum(part.cases for part in parts), count, mean, worst.largest, worst.worst, parts)


def _measure(algebra: Algebra, law: Law, data: object, tolerance: float, cases: int, seed: int) -> Violations:
    try:
        over = domains(algebra, law.subterms, data)
    except UnknownValues as error:
        given = data if isinstance(data, Mapping) else {}
        missing = next((v for v in law.variables if v.sort == error.sort and v not in given), "in question")
        raise InputError(f"the data has no column for the variable {missing} or for its sort {error.sort}") from None
    for variable, domain in over.items():
        if domain.listed is None:
            raise InputError(f"the data has no column for the variable {variable} or for its sort {variable.sort}")
    columns = {variable: domain.column for variable, domain in over.items()}
    aligned = [variable for variable in law.variables if isinstance(data, Mapping) and variable in data]
    rows, length = _rows({variable: len(columns[variable]) for variable in law.variables}, aligned, cases, seed)
    coder, tested, sizes = Coder(algebra, length, columns), 0, np.full(length, -1.0)  # -1 where nothing breaks
    for start in range(0, length, _ROWS_AT_ONCE):
        part = sizes[start : start + _ROWS_AT_ONCE]
        known = {v: Coded(columns[v], codes[start : start + len(part)]) for v, codes in rows.items()}
        met, broken, found = outcomes(coder, law, known, tolerance)
        tested += int(np.broadcast_to(met, part.shape).sum())
        broken = np.broadcast_to(broken, part.shape)
        valued = broken & ~np.any([np.broadcast_to(found[term].failed, part.shape) for term in law.terms], axis=0)
        part[broken] = math.inf
        if valued.any():
            left, right = (found[side].gather(part.shape, valued) for side in (law.lhs, law.rhs))
            part[valued] = misses(left, right, law.relation)
    gaps = sizes[sizes >= 0]
    if not len(gaps):
        return Violations(law.name, tested, 0, 0.0, 0.0, None)
    worst = Judge(algebra, law, over, tolerance).explain([item(columns[v], rows[v][sizes.argmax()]) for v in rows])
    return Violations(law.name, tested, len(gaps), float(gaps.mean()), float(gaps.max()), worst)


def _rows(lengths: Mapping[Var, int], aligned: list[Var], cases: int, seed: int) -> tuple[dict[Var, np.ndarray], int]:
    """For each case, the row of each variable; and the number of cases."""
    if len({lengths[variable] for variable in aligned}) > 1:
        raise InputError(f"the columns differ in length: {', '.join(f'{v} has {lengths[v]}' for v in aligned)}")
    axes = ([aligned] if aligned else []) + [[variable] for variable in lengths if variable not in aligned]
    shape = [lengths[axis[0]] for axis in axes]
    length = min(math.prod(shape), max(cases, shape[0] if aligned else 0))
    if length == math.prod(shape):
        codes = list(np.indices(shape).reshape(len(shape), length))
    else:
        rng = np.random.default_rng(seed)
        codes = [rng.permutation(np.resize(rng.permutation(size), length)) for size in shape]  # each row equally often
    placed = {variable: column for axis, column in zip(axes, codes, strict=True) for variable in axis}
    return {variable: placed[variable] for variable in lengths}, length
