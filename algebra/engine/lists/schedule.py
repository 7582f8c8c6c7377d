"""The order in which to read the variables and take the steps, so that few values must be remembered."""

from __future__ import annotations

import math
import operator
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from algebra.engine.lists.arithmetic import ADDITIONS, Arithmetic, SumModulo
from algebra.engine.lists.expressions import Expression, Held, Variable, both, either, steps_of
from algebra.syntax.traversal import postorder
from algebra.typing import Function

# On whole numbers each of these gives the same result in any order. Those in one group do the same.
_COMMUTATIVE = (
    ADDITIONS,
    (operator.mul, operator.imul),
    (operator.and_, operator.iand),
    (operator.or_, operator.ior),
    (operator.xor, operator.ixor),
    (both,),
    (either,),
)


@dataclass
class Stage:
    """Read one variable, take the steps that it makes possible, and remember what later stages need."""

    variable: Variable
    steps: list[tuple[Expression, Expression]]  # an expression, and the step that computes it
    remembered: list[Expression]


def schedule(roots: Sequence[Expression], arithmetic: Arithmetic) -> list[Stage]:
    """The narrowest of three orders of the variables: as given, as the roots need them, and as the code used them.

    The last stage remembers the first root. The other roots are only computed.
    """
    met = postorder(roots, lambda step: sorted(step.operands, key=lambda operand: -operand.support.bit_count()))
    as_met = [step for step in met if isinstance(step, Variable) and not step.is_guess and not step.is_copy]
    guesses = [step for step in met if isinstance(step, Variable) and step.is_guess]
    as_given = sorted(as_met, key=lambda variable: variable.number)
    as_used = sorted(as_given, key=lambda variable: arithmetic.graph.first_use.get(variable, 0))
    orders = dict.fromkeys(map(tuple, (as_given, as_met, as_used)))
    return min((_stages(roots, _with_copies([*guesses, *order], met), arithmetic) for order in orders), key=width)


def _with_copies(order: Sequence[Variable], steps: Sequence[Expression]) -> list[Variable]:
    """Each copy is read just when all else that its step needs is known. `steps` come after their operands."""
    ready: dict[Expression, int] = {variable: place for place, variable in enumerate(order)}
    copies = []
    for step in steps:
        if step.operands:
            ready[step] = max(ready.get(operand, -1) for operand in step.operands)
            new = [operand for operand in step.operands if isinstance(operand, Variable) and operand not in ready]
            ready.update(dict.fromkeys(new, ready[step]))
            copies += new
    return sorted([*order, *copies], key=ready.__getitem__)


def width(stages: Sequence[Stage]) -> float:
    """The logarithm of the number of states, roughly, if each remembered expression had two values."""
    return math.log2(sum(1 << len(stage.remembered) for stage in stages))


def _stages(roots: Sequence[Expression], order: Sequence[Variable], arithmetic: Arithmetic) -> list[Stage]:
    stages = [Stage(variable, [], []) for variable in order]
    ready: dict[Expression, int] = {variable: place for place, variable in enumerate(order)}
    needed_until: dict[Expression, int] = {}

    def take(target: Expression, step: Expression) -> None:
        ready[target] = place = max(ready[operand] for operand in step.operands)
        stages[place].steps.append((target, step))
        for operand in step.operands:
            needed_until[operand] = max(needed_until.get(operand, 0), place)

    steps = [step for step in steps_of(roots) if not isinstance(step, Variable)]
    inner = _inside_folds(steps, roots, arithmetic)
    for step in steps:
        if step in inner:
            continue
        if inner.isdisjoint(step.operands):
            take(step, step)
            continue
        # A commutative fold takes each part as soon as it is known, whatever order the code has.
        parts = _parts_of_fold(step, inner)
        known = sorted((part for part in parts if isinstance(part, Expression)), key=ready.__getitem__)
        total, *rest = known + [part for part in parts if not isinstance(part, Expression)]
        for count, part in enumerate(rest, start=1):
            operands = (total, part) if isinstance(part, Expression) else (total,)
            partial = replace(step, args=(total, part), operands=operands)
            total = step if count == len(rest) else partial
            take(total, partial)
    needed_until[roots[0]] = len(stages)
    for expression, end in needed_until.items():
        for stage in stages[ready[expression] : end]:
            stage.remembered.append(expression)
    return stages


def _inside_folds(steps: Sequence[Expression], roots: Sequence[Expression], arithmetic: Arithmetic) -> set[Expression]:
    """The steps whose only use is as a part of a commutative fold of their own kind."""
    uses = Counter([*roots, *(operand for step in steps for operand in step.operands)])
    inner = set()
    for step in steps:
        kind = _fold_kind(step)
        for operand in step.operands if kind else ():
            if uses[operand] > 1 or _fold_kind(operand) != kind:
                continue
            if kind in (both, either) or all(map(arithmetic.is_whole, (*operand.args, *step.args))):
                inner.add(operand)
    return inner


def _fold_kind(step: Expression) -> Function | None:
    if isinstance(step.function, SumModulo):
        return step.function
    return next((group[0] for group in _COMMUTATIVE if step.function in group), None)


def _parts_of_fold(top: Expression, inner: set[Expression]) -> list[Held]:
    parts, pending = [], list(reversed(top.args))
    while pending:
        part = pending.pop()
        if isinstance(part, Expression) and part in inner:
            pending += reversed(part.args)
        else:
            parts.append(part)
    return parts
