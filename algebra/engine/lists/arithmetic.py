"""Sums of whole numbers among the expressions. Their parts may be added in any order, or apart from each other."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from algebra.engine.lists.expressions import Expression, Graph, Held, choose
from algebra.syntax.traversal import postorder

ADDITIONS = (operator.add, operator.iadd)
_SUBTRACTIONS = (operator.sub, operator.isub)
_MULTIPLICATIONS = (operator.mul, operator.imul)
_BITWISE = (operator.and_, operator.or_, operator.xor, operator.iand, operator.ior, operator.ixor)
# On whole numbers these never raise, and give whole numbers.
_CLOSED = (*ADDITIONS, *_SUBTRACTIONS, *_MULTIPLICATIONS, *_BITWISE, operator.neg)


@dataclass(frozen=True)
class SumModulo:
    """Addition that keeps only the remainder."""

    modulus: int

    def __call__(self, first: int, second: int) -> int:
        return (first + second) % self.modulus


class Arithmetic:
    """What is known of whole numbers. `values(expression)` lists the values of any expression, at some cost."""

    def __init__(self, graph: Graph, values: Callable[[Expression], Sequence[Held]]) -> None:
        self.graph, self.values = graph, values
        self._whole: dict[Expression, bool] = {}
        self._joined_digits: set[Expression] = set()

    def is_whole(self, value: Held) -> bool:
        """Whether it is an int or a bool wherever it is defined."""
        if not isinstance(value, Expression):
            return type(value) in (int, bool)
        for step in postorder([value], self._undecided_operands):
            if step not in self._whole:
                parts = _numbers_of(step)
                closed = bool(parts) and all(map(self._is_known_whole, parts))
                self._whole[step] = closed or all(map(self.is_whole, self.values(step)))
        return self._whole[value]

    def cannot_raise(self, step: Expression) -> bool:
        """Whether it is arithmetic on what has already proved whole, or joins digits."""
        closed = step.function in _CLOSED or isinstance(step.function, SumModulo)
        return step in self._joined_digits or (closed and all(map(self._is_known_whole, step.args)))

    def linear_form(self, root: Expression) -> tuple[dict[Expression, int], int] | None:
        """The root as `sum(weight * part) + constant`, or None if it is no sum of whole numbers."""
        if self._weighted(root) is None:
            return None
        order = postorder([root], lambda step: step.operands if self._weighted(step) else ())
        weights, constant = Counter({root: 1}), 0
        for step in reversed(order):
            if parts := self._weighted(step):
                outer = weights.pop(step, 0)
                for part, weight in parts:
                    if isinstance(part, Expression):
                        weights[part] += outer * weight
                    else:
                        constant += outer * weight * part
        return {part: weights[part] for part in order if weights[part]}, constant

    def remainder(self, value: Expression, modulus: int) -> Held:
        """`value % modulus`. A sum takes the remainder after each part, so that it never has many values."""
        form = self.linear_form(value)
        if form is None:
            return self.graph.step(operator.mod, value, modulus)
        result = form[1] % modulus
        for part, weight in form[0].items():
            result = self.graph.step(SumModulo(modulus), result, self.scaled(part, weight % modulus))
        return result

    def scaled(self, part: Expression, weight: int) -> Expression:
        return part if weight == 1 else self.graph.step(operator.mul, part, weight)

    def decimal_number(self, text: Expression) -> Held:
        """`int(text)` as a sum, if the text is joined from runs of digits of fixed lengths; and otherwise None."""
        if text.function not in ADDITIONS:
            return None
        number: Held = 0
        pieces, joins = [text], []
        while pieces:
            piece = pieces.pop()
            if isinstance(piece, Expression) and piece.function in ADDITIONS:
                joins.append(piece)
                pieces += reversed(piece.args)
            elif not (type(piece) is str and piece == ""):
                runs = self.values(piece) if isinstance(piece, Expression) else [piece]
                if not all(type(run) is str and run.isdecimal() for run in runs) or len(set(map(len, runs))) != 1:
                    return None
                shifted = self.graph.step(operator.mul, number, 10 ** len(runs[0]))
                number = self.graph.step(operator.add, shifted, self.graph.step(int, piece))
        self._joined_digits.update(joins)
        return number

    def _weighted(self, step: Expression) -> list[tuple[Held, int]] | None:
        """The parts that one step adds up, each with its weight."""
        if step.function in (*ADDITIONS, *_SUBTRACTIONS):
            parts = [(step.args[0], 1), (step.args[1], 1 if step.function in ADDITIONS else -1)]
        elif step.function is operator.neg:
            parts = [(step.args[0], -1)]
        elif step.function in _MULTIPLICATIONS and len(step.operands) == 1:
            parts = [step.args if step.args[0] is step.operands[0] else step.args[::-1]]
        else:
            return None
        return parts if all(map(self.is_whole, step.args)) else None

    def _is_known_whole(self, value: Held) -> bool:
        return self._whole.get(value, False) if isinstance(value, Expression) else self.is_whole(value)

    def _undecided_operands(self, step: Expression) -> list[Expression]:
        return [] if step in self._whole else [part for part in _numbers_of(step) if isinstance(part, Expression)]


def _numbers_of(step: Expression) -> tuple[Held, ...]:
    """The arguments that make the step whole if they all are."""
    if step.function is choose:
        return step.args[1:]
    return step.args if step.function in _CLOSED or isinstance(step.function, SumModulo) else ()
