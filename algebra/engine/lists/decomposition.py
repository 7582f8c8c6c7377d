"""A function of many random values as a weighted sum of small automata over separate variables."""

from __future__ import annotations

import itertools
import linecache
import math
import operator
import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from algebra.arrays.keys import hashable, value_key
from algebra.engine.lists.automata import Automaton
from algebra.engine.lists.concatenations import Mark, Spelling, concatenation_of, spells
from algebra.engine.lists.expressions import (
    Expression,
    Graph,
    Held,
    Obstacle,
    Variable,
    choose,
    steps_of,
    support_of,
    undefined,
)
from algebra.engine.lists.functions import closure_of, unwrapped
from algebra.engine.lists.interpreter import Interpreter
from algebra.engine.lists.memory import Entry, Items
from algebra.engine.lists.objects import Objects, attempt
from algebra.engine.lists.sweep import Sweeper
from algebra.runtime.watchdog import calls_operators
from algebra.typing import Function

_FEW_RESULTS = 1 << 10  # so many are cheaper to list than to compare letter by letter
_TRIALS = 32  # inputs on which the result is compared with the function itself


@dataclass(frozen=True)
class Decomposition:
    """`constant + sum(weight * automaton)`. If `constant` is None, it is the result of the one automaton as it is.

    With a `spelling`, that result is whether the function gives the observed value, whose letters are the variables
    from `first_letter` on.
    """

    parts: Sequence[tuple[Automaton, int]]
    constant: int | None
    spelling: Spelling | None = None
    first_letter: int = 0

    def __call__(self, positions: Sequence[int]) -> Held:
        """The result when each variable has the value at its position."""
        if self.constant is None:
            return self.parts[0][0](positions)
        return self.constant + sum(weight * automaton(positions) for automaton, weight in self.parts)

    def __str__(self) -> str:
        states = max(automaton.states for automaton, _ in self.parts)
        if len(self.parts) == 1:
            return f"an automaton of at most {states:,} states over {len(self.parts[0][0].variables)} values"
        return f"a sum of {len(self.parts)} separate parts" + (f" of at most {states:,} states" if states > 1 else "")


def decompose(
    function: Function, graph: Graph, args: Sequence[Held], observed_length: float | None = None
) -> Decomposition:
    """Find the structure of a call, or raise the `Obstacle` that stands in the way.

    Args:
        function: Plain Python, whose result depends on its arguments alone.
        graph: Where the variables were made. It needs at least one.
        args: Each is a constant, a variable, or a list of such at any depth.
        observed_length: If the result is only compared with an observed value, the most letters that this can have.
    """
    result, objects = interpreted(function, graph, args)
    found = None if observed_length is None else _as_comparison(result, objects, observed_length)
    found = found or _as_sum(result, objects.sweeper)
    found = found or Decomposition([(objects.sweeper.automaton([result]).minimal(), 1)], None)
    _check_all_steps(objects)
    _check_trials(found, function, graph, args)
    return found


def interpreted(function: Function, graph: Graph, args: Sequence[Held]) -> tuple[Expression, Objects]:
    """The expression of a call's result, and the objects that hold its steps. The arguments are as for `decompose`."""
    objects = Objects(graph)

    def allocated(arg: Held) -> Held:
        return objects.new(Items.of(map(allocated, arg))) if type(arg) is list else arg

    interpreter = Interpreter(objects)
    called, given, keywords = unwrapped(function, [allocated(arg) for arg in args], {})
    try:
        if hasattr(called, "__code__"):
            result = objects.value(interpreter.interpret(closure_of(called), given, keywords))
        else:
            result = objects.value(interpreter.functions.call(called, given, keywords))
    except RecursionError:
        raise Obstacle("nests its calls or its data too deeply", graph.line) from None
    if not isinstance(result, Expression):
        result = graph.step(choose, graph.variables[0], result, result)
    return result, objects


def describe(obstacle: Obstacle, name: str) -> str:
    """The obstacle as a sentence that quotes its line."""
    if obstacle.line is None:
        return f"{name} {obstacle.reason}"
    file, number, function = obstacle.line
    source = linecache.getline(file, number).strip()
    quoted = f" (`{source}`)" if source else ""
    return f"line {number} of {Path(file).name}, in {function}{quoted}, {obstacle.reason}"


def _as_comparison(result: Expression, objects: Objects, length: float) -> Decomposition | None:
    """For a sequence with many values, whose letters come out while the variables are read."""
    graph, sweeper = objects.graph, objects.sweeper
    if (found := concatenation_of(result, objects)) is None:
        return None
    letters = [Entry(present, graph.step(hashable, value)) for present, value in found.letters]
    shown = [graph.choose(present, value, Mark.END) for present, value in letters]
    if next((letter.support for letter in shown if isinstance(letter, Expression)), 0) == result.support:
        return None
    values = [sweeper.values(letter) if isinstance(letter, Expression) else [letter] for letter in shown]
    if math.prod(map(len, values)) <= _FEW_RESULTS:
        return None
    alphabet = attempt(dict.fromkeys, itertools.chain(Mark, *values))
    wanted = [graph.variable(list(alphabet), is_known=True) for _ in range(int(min(length, len(letters))) + 1)]
    spelling = Spelling(found.kind is str, {letter: place for place, letter in enumerate(alphabet)}, len(wanted))
    automaton = sweeper.automaton([spells(letters, wanted, objects)]).minimal()
    return Decomposition([(automaton, 1)], None, spelling, wanted[0].number)


def _as_sum(result: Expression, sweeper: Sweeper) -> Decomposition | None:
    """The parts of a sum that share no variable stay apart, so that the planner can add them as it likes."""
    arithmetic, graph = sweeper.arithmetic, sweeper.graph
    form = arithmetic.linear_form(result)
    if form is None:
        return None
    groups: dict[int, dict[Expression, int]] = {}  # by the variables that their parts depend on
    for part, weight in form[0].items():
        support = part.support
        group: dict[Expression, int] = {}
        for other in [other for other in groups if other & part.support]:
            support, group = support | other, group | groups.pop(other)
        groups[support] = group | {part: weight}
    if len(groups) < 2:
        return None
    parts = []
    for group in groups.values():
        unit, total = math.gcd(*group.values()), None
        for part, weight in group.items():
            scaled = arithmetic.scaled(part, weight // unit)
            total = scaled if total is None else graph.step(operator.add, total, scaled)
        assert total
        parts.append((sweeper.automaton([total]).minimal(), unit))
    return Decomposition(parts, form[1])


def check_apart(objects: Objects, result: Expression) -> None:
    """For a result whose parts were swept one by one: raise an `Obstacle` if they miss an error or a change."""
    used = set(steps_of([result]))
    for _, step in reversed(objects.steps):
        if step not in used and step not in objects.sweeper.evaluated:
            objects.sweeper.automaton([step])
    _check_effects(objects)


def _check_all_steps(objects: Objects) -> None:
    """A step whose value is never used may still raise, or change something."""
    sweeper = objects.sweeper
    unseen = [step for _, step in objects.steps if step not in sweeper.evaluated]
    if unseen := [step for step in unseen if not sweeper.arithmetic.cannot_raise(step)]:
        sweeper.automaton(unseen)
    _check_effects(objects)


def _check_effects(objects: Objects) -> None:
    """A step may raise only in a branch that is not taken, and may leave no change behind."""
    sweeper, graph = objects.sweeper, objects.graph
    sweeper.purity.check()
    for conditions, mapping, key, line in {id(read): read for read in objects.memory.missed}.values():
        if objects.is_possible([*conditions, graph.negation(graph.step(operator.contains, mapping, key))]):
            raise Obstacle("adds a key to a defaultdict by reading it, and later uses all its keys", line)
    for conditions, step in dict.fromkeys(objects.steps):
        error = sweeper.errors.get(step, "reads an unset variable" if step in objects.memory.perhaps_unbound else None)
        if not error:
            continue
        near = [test for test in conditions if not support_of([test]) & ~step.support]  # cheap to try first
        if all(objects.is_possible([*tests, graph.step(undefined, step)]) for tests in (near, conditions)):
            raise Obstacle(error, step.line)


def _check_trials(found: Decomposition, function: Function, graph: Graph, args: Sequence[Held]) -> None:
    """Catches a function that keeps a state of its own, or draws at random, in code that was not followed."""
    rng = random.Random(0)

    def filled(arg: Held, positions: Sequence[int]) -> Held:
        if isinstance(arg, Variable):
            return arg.values[positions[arg.number]]
        return [filled(item, positions) for item in arg] if type(arg) is list else arg

    @calls_operators
    def call(values: list[Held]) -> Held:
        return function(*values)

    for _ in range(_TRIALS):
        positions = [rng.randrange(len(variable.values)) for variable in graph.variables]
        try:
            result = call([filled(arg, positions) for arg in args])
            if found.spelling:
                positions[found.first_letter : found.first_letter + found.spelling.length] = found.spelling(result)
                result = len(result) < found.spelling.length
            agrees = value_key(result) == value_key(found(positions))
        except Exception:
            agrees = False
        if not agrees:
            raise Obstacle("does not always give the same result for the same arguments")
