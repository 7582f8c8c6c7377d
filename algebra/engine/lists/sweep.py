"""Evaluating expressions for all inputs, one variable at a time. Inputs merge if they agree on what is needed later."""

from __future__ import annotations

import collections
import operator
from collections.abc import Hashable, Sequence

import numpy as np

from algebra.arrays.codes import distinct, distinct_rows
from algebra.arrays.keys import value_key
from algebra.engine.lists.arithmetic import Arithmetic
from algebra.engine.lists.automata import MAX_TRANSITIONS, Automaton
from algebra.engine.lists.expressions import (
    LOGIC,
    UNDEFINED,
    Condition,
    Expression,
    Graph,
    Line,
    Obstacle,
    Variable,
    both,
    check_plain,
    choose,
    either,
    fails,
    same,
    steps_of,
    undefined,
)
from algebra.engine.lists.purity import Purity
from algebra.engine.lists.schedule import Stage, schedule, width
from algebra.typing import Function, Value

MAX_CALLS = 1 << 20  # of Python functions in all; a call counts once more for each item of its arguments
MAX_WORK = 1 << 27  # values of steps, summed over all rows
_CONTAINERS = (list, tuple, set, frozenset, dict, collections.deque)
_NARROW = 10  # the width of a schedule that is not worth improving
_MAX_GUESSES = 128
_FALSE, _TRUE, _UNDEFINED = range(3)  # the first codes


class Sweeper:
    """Evaluates the expressions of one graph. A value is held as its code, a position in `_values`."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.purity = graph, Purity()
        self.arithmetic = Arithmetic(graph, self.values)
        self.errors: dict[Expression, str] = {}  # what went wrong in a step, perhaps in a branch not taken
        self._values: list[Value] = []
        self._codes: dict[Hashable, int] = {}
        self._reached: dict[Expression, np.ndarray] = {}
        self.evaluated: set[Expression] = set()  # the steps whose errors are known
        self._results: dict[Hashable, dict[tuple[int, ...], int | str]] = collections.defaultdict(dict)
        self._calls = self._work = 0
        for value in (False, True, UNDEFINED):
            self._code(value)

    def values(self, expression: Expression) -> list[Value]:
        """Every value that it has on some input."""
        if isinstance(expression, Variable):
            return list(expression.values)
        if expression not in self._reached:
            self.automaton([expression])
        return [self._values[code] for code in self._reached[expression].tolist() if code != _UNDEFINED]

    def is_possible(self, condition: Condition) -> bool:
        """Whether some input makes the condition true."""
        return (
            any(value is True for value in self.values(condition)) if isinstance(condition, Expression) else condition
        )

    def automaton(self, roots: Sequence[Expression]) -> Automaton:
        """The automaton of the first root. The errors of all roots, and of the steps below them, are found too."""
        stages = schedule(roots, self.arithmetic)
        guessed = self._with_guess(roots, width(stages)) if width(stages) > _NARROW else None
        automaton = guessed or self._sweep(stages)
        self.evaluated.update(steps_of(roots))
        self._reached[roots[0]] = np.array([self._code(output) for output in automaton.outputs])
        return automaton

    def _with_guess(self, roots: Sequence[Expression], to_beat: float) -> Automaton | None:
        """In `ds.count(max(ds))` every value waits for the maximum. It is narrower to guess that, and check it last."""
        graph, steps = self.graph, steps_of(roots)
        uses = collections.Counter(operand for step in steps for operand in step.operands)
        late = max(steps, key=lambda step: (uses[step] - 1) * (step.support.bit_count() - 1))
        if uses[late] < 2 or isinstance(late, Variable) or not 0 < len(values := self.values(late)) <= _MAX_GUESSES:
            return None
        guess = graph.variable(values, is_guess=True)
        copies: dict[Expression, Expression] = {late: guess}
        for step in steps:
            if step is not late and any(operand in copies for operand in step.operands):
                graph.line = step.line
                args = (copies.get(arg, arg) if isinstance(arg, Expression) else arg for arg in step.args)
                copies[step] = graph.step(step.function, *args)
        first, *others = (copies.get(root, root) for root in roots)
        checked = graph.step(choose, graph.step(same, guess, late), first, UNDEFINED)
        stages = schedule([checked, *others], self.arithmetic)
        if width(stages) >= to_beat or self.is_possible(graph.step(undefined, late)):
            return None
        automaton = self._sweep(stages).minimal().without_guess()
        self.errors.update({step: self.errors[copy] for step, copy in copies.items() if copy in self.errors})
        return automaton

    def _sweep(self, stages: Sequence[Stage]) -> Automaton:
        columns: dict[Expression, np.ndarray] = {}
        states, transitions = 1, []
        for stage in stages:
            inputs = np.array([self._code(value) for value in stage.variable.values])
            rows = states * len(inputs)
            self._work += rows * (len(columns) + len(stage.steps))
            if rows > MAX_TRANSITIONS or self._work > MAX_WORK:
                raise self._too_many(states, columns)
            columns = {expression: column.repeat(len(inputs)) for expression, column in columns.items()}
            columns[stage.variable] = np.tile(inputs, states)
            for target, step in stage.steps:
                columns[target] = self._column(target, step, columns, rows)
                self._reached[target] = distinct(columns[target])[0]
            kept, targets = distinct_rows([columns[expression] for expression in stage.remembered], rows)
            transitions.append(targets.reshape(states, -1))
            states, columns = len(kept), {expression: columns[expression][kept] for expression in stage.remembered}
        (results,) = columns.values()
        return Automaton([stage.variable for stage in stages], transitions, [self._values[code] for code in results])

    def _column(
        self, target: Expression, step: Expression, columns: dict[Expression, np.ndarray], rows: int
    ) -> np.ndarray:
        if step.function in LOGIC:
            args = [columns[arg] if isinstance(arg, Expression) else self._code(arg) for arg in step.args]
            return np.asarray(_logic(step.function, *args), np.int64)
        operands = [columns[operand] for operand in step.operands]
        kept, inverse = distinct_rows(operands, rows)
        constants = (Expression if isinstance(arg, Expression) else value_key(arg) for arg in step.args)
        known = self._results[value_key(step.function), *constants]
        tuples = list(zip(*(operand[kept].tolist() for operand in operands), strict=True))
        new = [codes for codes in tuples if codes not in known]
        sample = (self._values[code] for codes in new[-1:] for code in codes)
        self._calls += len(new) * (1 + sum(len(value) for value in sample if isinstance(value, _CONTAINERS)))
        if self._calls > MAX_CALLS:
            raise Obstacle(f"has too many cases: {len(tuples):,} at one step", step.line)
        known.update((codes, self._call(step, codes)) for codes in new)
        results = [known[codes] for codes in tuples]
        for place, result in enumerate(results):
            if isinstance(result, str):
                self.errors.setdefault(target, result)
                results[place] = _UNDEFINED
        return np.array(results)[inverse]

    def _call(self, step: Expression, codes: tuple[int, ...]) -> int | str:
        """The code of the result, or else what went wrong."""
        if _UNDEFINED in codes:
            return _UNDEFINED
        operands = (self._values[code] for code in codes)
        args = [next(operands) if isinstance(arg, Expression) else arg for arg in step.args]
        try:
            result = self.purity.call(step.function, args)
        except Obstacle as obstacle:
            raise Obstacle(obstacle.reason, step.line) from None
        except Exception as error:
            return f"raises {type(error).__name__} on some input"
        try:
            check_plain(result)
        except Obstacle as obstacle:
            return obstacle.reason
        return self._code(result)

    def _code(self, value: Value) -> int:
        code = self._codes.setdefault(value_key(value), len(self._values))
        if code == len(self._values):
            self._values.append(value)
        return code

    def _too_many(self, states: int, columns: dict[Expression, np.ndarray]) -> Obstacle:
        """Blames the line whose remembered values have the most combinations."""
        bits: dict[Line | None, float] = collections.defaultdict(float)
        for expression, column in columns.items():
            bits[expression.line] += np.log2(len(distinct(column)[0]))
        line = max(bits.items(), key=operator.itemgetter(1))[0] if bits else None
        return Obstacle(f"must remember one of more than {states:,} states", line)


def _logic(function: Function, first: np.ndarray | int, *others: np.ndarray | int) -> np.ndarray | bool:
    """The functions of `LOGIC`, on codes."""
    if function is choose:
        return np.where(first == _TRUE, *others)
    if function is both:
        return (first == _TRUE) & (others[0] == _TRUE)
    if function is either:
        return (first == _TRUE) | (others[0] == _TRUE)
    return first != _TRUE if function is fails else first == _UNDEFINED
