"""An exact search for a shallow decision tree over the very smallest terms. Sets of targets are bit masks.

Splitting greedily fails where no one condition helps, as with the median of three numbers.
"""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Iterable, Sequence

from algebra.families.grammar.deduction.components import Components, Effort
from algebra.families.grammar.deduction.goals import Rule
from algebra.syntax.grammar.automaton import assemble
from algebra.syntax.terms import Term
from algebra.typing import Value

_MAX_DEPTH = 4
_MAX_TERMS = 64  # conditions, and leaves, that differ on the targets


def shallow_tree(
    rule: Rule, leaves: Components, conditions: Components, wanted: Sequence[Value], effort: Effort
) -> Term | None:
    """A tree of least depth that has the wanted values, if both branches of the conditional may be such trees again."""
    assert rule.branches
    places, everywhere = rule.branches, (1 << len(wanted)) - 1
    effort.spend((len(leaves.sizes) + len(conditions.sizes)) * len(wanted))
    meeting = _by_mask(leaves, (map(operator.eq, row, wanted) for row in zip(*leaves.columns, strict=True)))
    holding = _by_mask(conditions, zip(*conditions.columns, strict=True))
    if functools.reduce(operator.or_, meeting, 0) != everywhere:
        return None

    @functools.cache
    def tree(points: int, depth: int) -> Term | None:
        effort.spend(10 + len(meeting))
        if not depth:
            return next((term for met, term in meeting.items() if not points & ~met), None)
        if (shallower := tree(points, depth - 1)) is not None:
            return shallower
        if max((points & met).bit_count() for met in meeting) << depth < points.bit_count():
            return None
        effort.spend(2 * len(holding))
        for holds, condition in holding.items():
            sides = points & holds, points & ~holds
            # The larger side is the likelier to fail.
            if all(sides) and all(tree(side, depth - 1) is not None for side in sorted(sides, key=int.bit_count)[::-1]):
                args = dict(zip(places, [condition, *(tree(side, depth - 1) for side in sides)], strict=True))
                return assemble(rule.production.shape, [arg for _, arg in sorted(args.items()) if arg is not None])
        return None

    return tree(everywhere, _MAX_DEPTH)


def _by_mask(components: Components, rows: Iterable[Iterable[Value]]) -> dict[int, Term]:
    """The smallest term for each set of targets at which its row is true."""
    numbers: dict[int, int] = {}
    for number, row in enumerate(rows):
        numbers.setdefault(sum(1 << place for place, value in enumerate(row) if value), number)
    numbers.pop(0, None)
    return {mask: components.term(number) for mask, number in itertools.islice(numbers.items(), _MAX_TERMS)}
