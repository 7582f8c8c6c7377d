"""Refuting systems of polynomial inequalities in exact arithmetic, with each monomial as an unknown of its own."""

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import Any

Bound = tuple[Any, bool]  # a sympy ring element that is at least 0, and whether it is more than 0
_MAX_BOUNDS = 300


def satisfiable(bounds: Sequence[Bound]) -> bool:
    """False only if the bounds contradict each other."""
    if not _eliminate(bounds):
        return False
    wanted = {monomial for polynomial, _ in bounds for monomial in polynomial if sum(monomial) > 1}
    if not wanted:
        return True
    # A product of bounds is a bound, and an even power is never negative.
    ring = bounds[0][0].ring
    pairs = itertools.combinations_with_replacement([bound for bound in bounds if bound[0].is_linear], 2)
    products = [(p * q, strict and also) for (p, strict), (q, also) in pairs]
    useful = [bound for bound in products if all(sum(m) < 2 or m in wanted for m in bound[0])]
    squares = [(ring({m: 1}), False) for m in wanted if not any(power % 2 for power in m)]
    return _eliminate([*bounds, *useful, *squares])


def _eliminate(bounds: Sequence[Bound]) -> bool:
    """Fourier-Motzkin elimination, which unlike a linear program tells `>` from `>=`."""
    while True:
        if any(p.is_ground and (p.coeff(1) <= 0 if strict else p.coeff(1) < 0) for p, strict in bounds):
            return False
        bounds = list({(p.quo_ground(abs(p.LC)), strict): None for p, strict in bounds if not p.is_ground})
        if not bounds or len(bounds) > _MAX_BOUNDS:
            return True
        signs = Counter((m, c > 0) for p, _ in bounds for m, c in p.items() if any(m))
        monomial = min((m for m, _ in signs), key=lambda m: signs[m, True] * signs[m, False])
        rising = [bound for bound in bounds if bound[0].get(monomial, 0) > 0]
        falling = [bound for bound in bounds if bound[0].get(monomial, 0) < 0]
        bounds = [bound for bound in bounds if monomial not in bound[0]] + [
            (q.mul_ground(p[monomial]) - p.mul_ground(q[monomial]), strict or also)
            for (p, strict), (q, also) in itertools.product(rising, falling)
        ]
