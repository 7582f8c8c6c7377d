"""Linear constraints on columns from 0 to 1, of which some are choices with costs. HiGHS solves them."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from algebra.typing import BoolArray, FloatArray

_SECONDS = 30.0  # for one call of the solver
_ALTERNATIVES = (0, 4, 16, 64)  # how many choices that cost something are allowed in the first attempts
_INFEASIBLE = 2  # scipy's status

Sum = Mapping[int, int]  # a coefficient for each of some columns


class IntegerProgram:
    """Column 0 is the number 1, the next `choices` are whole numbers, and any further ones follow from those.

    >>> program = IntegerProgram(3)
    >>> program.require({1: 1, 2: 1, 3: 1}, 2, 2)
    >>> chosen, is_proved = program.cheapest(np.array([0.0, 5.0, 1.0]))
    >>> chosen.tolist(), is_proved
    ([True, False, True], True)
    """

    def __init__(self, choices: int) -> None:
        self.columns, self._choices = 1 + choices, slice(1, 1 + choices)
        self._constraints: list[tuple[Sum, float, float]] = []

    def require(self, total: Sum, least: float, most: float) -> None:
        self._constraints.append((total, least, most))

    def cheapest(self, costs: FloatArray) -> tuple[BoolArray | None, bool]:
        """The choices of a solution or None, and whether that is proved. No cost is negative; an infinite one forbids.

        The dear choices are left out at first, which lets presolving do most of the work. A solution that costs no more
        than any of those is the cheapest of all.
        """
        dear = np.sort(costs[(costs > 0) & (costs < np.inf)])
        chosen, is_proved, limit = None, True, np.inf
        for limit in (*(dear[count] for count in _ALTERNATIVES if count < len(dear)), np.inf):
            chosen, is_proved = self._solve(costs, costs < limit)
            if chosen is not None or not is_proved:
                break
        if chosen is None or (total := costs[chosen].sum()) <= limit or not is_proved:
            return chosen, is_proved
        better, is_proved = self._solve(costs, costs <= total)
        return better if better is not None and costs[better].sum() < total else chosen, is_proved

    def _solve(self, costs: FloatArray, allowed: BoolArray) -> tuple[BoolArray | None, bool]:
        from scipy.optimize import Bounds, LinearConstraint, milp
        from scipy.sparse import csr_matrix

        sums, least, most = zip(*self._constraints, strict=True)
        entries = [coefficient for part in sums for coefficient in part.values()]
        columns, ends = [column for part in sums for column in part], np.cumsum([0, *map(len, sums)])
        matrix = csr_matrix((entries, columns, ends), (len(sums), self.columns), dtype=float)
        objective, integral, lower, upper = *np.zeros((3, self.columns)), np.ones(self.columns)
        objective[self._choices], upper[self._choices] = np.where(allowed, costs, 0), allowed
        lower[0] = integral[self._choices] = 1
        solved = milp(
            objective,
            integrality=integral,
            bounds=Bounds(lower, upper),
            constraints=LinearConstraint(matrix, least, most),
            options={"mip_rel_gap": 0, "time_limit": _SECONDS},
        )
        if solved.x is None:
            return None, solved.status == _INFEASIBLE
        return solved.x[self._choices] > 0.5, solved.success
