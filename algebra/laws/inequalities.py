"""Refuting systems of polynomial inequalities in exact arithmetic, with each monomial as an unknown of its own."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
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


def point(bounds: Sequence[Bound]) -> dict[Any, Fraction]:
    """Small values for the monomials, whole where possible. If the bounds are linear, these are likely to meet them."""
    stages: list[tuple[Any, Sequence[Bound]]] = []
    _eliminate(bounds, stages)
    found: dict[Any, Fraction] = {}
    for monomial, own in reversed(stages):
        low, high = [], []
        for p, strict in own:
            terms = {m: Fraction(int(c.numerator), int(c.denominator)) for m, c in p.items()}
            slope = terms.pop(monomial)
            end = -sum((c * found.get(m, 0 if any(m) else 1) for m, c in terms.items()), Fraction(0)) / slope
            if slope > 0:
                low.append((end, math.floor(end) + 1 if strict else math.ceil(end)))
            else:
                high.append((end, math.ceil(end) - 1 if strict else math.floor(end)))
        whole = min([max([0, *(n for _, n in low)]), *(n for _, n in high)])
        fits = all(n <= whole for _, n in low)
        found[monomial] = Fraction(whole) if fits else (max(low)[0] + min(high)[0]) / 2
    return found


def _eliminate(bounds: Sequence[Bound], stages: list[tuple[Any, Sequence[Bound]]] | None = None) -> bool:
    """Fourier-Motzkin elimination, which unlike a linear program tells `>` from `>=`.

    `stages` gains each monomial with its bounds, as it is eliminated.
    """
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
        if stages is not None:
            stages.append((monomial, rising + falling))
        bounds = [bound for bound in bounds if monomial not in bound[0]] + [
            (q.mul_ground(p[monomial]) - p.mul_ground(q[monomial]), strict or also)
            for (p, strict), (q, also) in itertools.product(rising, falling)
        ]
