"""Deduction in rounds of growing effort, at a few points that counterexamples add to."""

from __future__ import annotations

import contextlib
import gc
import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from algebra.arrays.columns import as_column, boxed
from algebra.arrays.operators import OverdueError
from algebra.errors import OperatorError
from algebra.families.grammar.bank import MAX_SIZE, Bank, Points
from algebra.families.grammar.deduction.arithmetic import NumberSearch, telling_points
from algebra.families.grammar.deduction.cases import CaseSplit, conditional_of
from algebra.families.grammar.deduction.components import Components, Effort, Spent, Unhashable, frozen
from algebra.families.grammar.deduction.goals import Context, Goal, GoalSearch, Rule
from algebra.families.grammar.deduction.preimages import branches, concatenates
from algebra.families.grammar.deduction.shallow_trees import shallow_tree
from algebra.families.grammar.deduction.targets import Target
from algebra.families.grammar.matrix import flat
from algebra.families.grammar.space import Space
from algebra.fit.problem import Problem
from algebra.semantics.algebra import Calling
from algebra.syntax.terms import Apply, Term
from algebra.typing import Value

_FIRST_EFFORT = 4_000_000  # in the unit of a calculator's work, which is about ten nanoseconds
_GROWTH = 3
_LAST_LEVEL = 5  # what a round keeps in memory grows with its effort
_FIRST_POINTS, _MAX_POINTS = 12, 400
_WORK_A_ROW = 400  # of the effort, for each row of an operator's table at one point
_MAX_ROWS = 1 << 20  # of an operator's tables at all points together
_OBSERVED_SIZE = 3  # behaviour is observed on terms up to this size, which holds no conditional yet
_NODES_AN_EXAMPLE = 4  # with more, a term can be made to fit almost any results
_SPLIT_GOALS = 3
_SEARCHES_A_SPLIT = 16  # that can fail before the round's effort is used up
_UNDEFINED = object()


class _Counterexamples(Exception):
    """A term met the goal at all points but not on all examples, so there are more points now."""


@contextlib.contextmanager
def _collecting_seldom() -> Iterator[None]:
    """A round makes millions of tuples that stay alive. At its usual pace the collector would add half to the time."""
    thresholds = gc.get_threshold()
    gc.set_threshold(thresholds[0] and max(thresholds[0], 200_000), *thresholds[1:])
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


class Deduction:
    """Looks for a small term that meets every target. It proves nothing, and whatever it finds is checked.

    Attributes:
        best: The smallest such term so far.
        proposal: The latest term that met some targets only. If others are wrong, it may still be the best there is.
        ended: Whether more rounds would be in vain, or are not needed.
        level: The number of the next round.
        work: Of all rounds so far.
    """

    def __init__(self, space: Space, problem: Problem, targets: Sequence[Target]) -> None:
        self.space, self.problem, self.targets = space, problem, targets
        self.best: Term | None = None
        self.proposal: Term | None = None
        self.ended = not targets
        self.level = self.work = 0
        self._counterexamples: list[int] = []
        self._points: list[Target] = []
        self._calling = Calling(space.algebra)
        self._rules: dict[Term, list[Rule]] = {}
        self._bank: Bank | None = None
        self._bank_rows: list[int] = []

    def round(self) -> None:
        """Grow the bank, deduce from the result, and split into cases, each within this round's effort.

        A term of several cases is kept for one more round, in which a smaller one may turn up.
        """
        had_answer = self.best is not None
        bank = self._bank_for(self._choose_rows())
        before, effort = bank.calculator.work, Effort(bank, self.problem.budget)
        try:
            with _collecting_seldom():
                found_whole = self._deduce(bank, effort, _FIRST_EFFORT * _GROWTH**self.level)
            self.ended = found_whole or had_answer or self.level >= _LAST_LEVEL
            self.level += not self.problem.budget.spent
        except _Counterexamples:
            self.ended = had_answer
        except Unhashable:
            self.ended = True
        gc.collect(1)  # the round's tables refer to each other
        self.work += max(bank.calculator.work - before, _FIRST_EFFORT * _GROWTH**self.level // 10)

    def signs_of_memorising(self) -> str | None:
        """A clause that says why the best term may hold for its examples only, if there is reason to think so."""
        assert self.best is not None
        if self.best.size > _NODES_AN_EXAMPLE * len(self.targets):
            return f"has {self.best.size} nodes for {len(self.targets)} examples"
        conditionals = {rule.operator.symbol: rule.branches for rules in self._rules.values() for rule in rules}
        reached = Counter[tuple[bool, ...]]()
        for target in self.targets:
            term, path = self.best, []
            while isinstance(term, Apply) and (places := conditionals.get(term.symbol)):
                path.append(bool(self._value(term.args[places[0]], target.args)))
                term = term.args[places[1 if path[-1] else 2]]
            reached[tuple(path)] += 1
        lone = any(count == 1 for path, count in reached.items() if path)
        return "has a case that only one example reaches" if lone else None

    def _choose_rows(self) -> list[int]:
        """The counterexamples so far, and others that change from round to round in case one of them is wrong."""
        if len(self.targets) <= 2 * _FIRST_POINTS:
            return list(range(len(self.targets)))
        if self._counterexamples:
            return self._counterexamples
        rows = np.random.default_rng([self.problem.seed, self.level]).permutation(len(self.targets)).tolist()
        rows.sort(key=lambda row: any(type(arg) in (int, float) and not arg for arg in self.targets[row].args))
        return rows[:_FIRST_POINTS]  # zeros come last, since a product with one says nothing of the other factor

    def _bank_for(self, rows: list[int]) -> Bank:
        if self._bank is None or rows != self._bank_rows:
            self._bank_rows, self._points, self._rules = rows, [self.targets[row] for row in rows], {}
            self._bank = self._new_bank(self._points)
        return self._bank

    def _new_bank(self, points: Sequence[Target]) -> Bank:
        columns = [flat(as_column(list(column))) for column in zip(*(p.args for p in points), strict=True)]
        bank = self.space.bank(Points(columns, len(points), len(points)))
        bank.calculator.make_room_for([*columns, boxed([point.result for point in points])])
        return bank

    def _deduce(self, bank: Bank, effort: Effort, work: int) -> bool:
        """Returns whether a term was found without splitting cases."""
        if not self._grow(bank, work):
            return False
        if self.level and self.best is None:
            effort.allow(work)
            if self._take(self._shallow_trees(bank.start, effort), effort):
                return False
        wanted = frozen([point.result for point in self._points])
        goal = Goal(bank.start, tuple(range(len(wanted))), tuple(frozenset([value]) for value in wanted))
        numbers, share = flat(as_column(wanted)), 2.0
        if numbers.dtype in (np.int64, float):
            if self._deduce_numbers(bank, effort, work, numbers):
                return True
            share = 2.0 if any(rule.operator.trace is None for rule in self._rules[bank.start]) else 0.25
        rows = min(work // _WORK_A_ROW, _MAX_ROWS) // len(wanted)
        search = GoalSearch(bank, self._rules, self.space.inverses, effort, rows, fan=8 << self.level)
        splittable: list[tuple[Goal, Context]] = []

        def visit(goal: Goal, context: Context) -> None:
            if len(splittable) < _SPLIT_GOALS and conditional_of(search, goal.state):
                splittable.append((goal, context))

        effort.allow(share * work)
        if self._take(search.solutions(goal, float("inf"), visit), effort):
            return True
        if conditional_of(search, goal.state):
            splittable = [(goal, Context())]
        if self.level:
            effort.allow(2 * work)
            self._take(self._split(search, splittable, work), effort)
        return False

    def _deduce_numbers(self, bank: Bank, effort: Effort, work: int, wanted: np.ndarray) -> bool:
        """Twice, at other points each time, since one point where a factor is zero hides the other factor."""
        order = np.random.default_rng([self.problem.seed, self.level]).permutation(len(wanted)).tolist()
        first, second = telling_points(wanted, order), telling_points(wanted, order[::-1])
        choices = [first] if len(first) == len(wanted) else [first, second]
        for points in choices:
            effort.allow(2 * work / len(choices))
            if self._take(NumberSearch(bank, self._rules, effort, points, wanted[points]).solutions(), effort):
                return True
        return False

    def _grow(self, bank: Bank, work: int) -> bool:
        """Add sizes until this work is done, or the next would take more. Returns false if the budget ran out."""
        largest = min(self.space.max_size or MAX_SIZE, MAX_SIZE)
        end = bank.calculator.work + work
        while not self._rules or (bank.size < largest and bank.may_grow and bank.calculator.work < end):
            if self._rules and bank.work_of_next_size() > work:
                break
            for _ in bank.next_size():
                if self.problem.budget.spent:
                    self._bank = None
                    return False
            if bank.size == _OBSERVED_SIZE:
                self._observe(bank)
        return True

    def _observe(self, bank: Bank) -> None:
        """See how each operator behaves. Conditionals are left out of the bank, since cases are split directly."""
        samples = {}
        for state in bank.layers:
            columns = Components(bank, state).columns
            samples[state] = list(dict.fromkeys(value for values in zip(*columns[:2], strict=True) for value in values))
        for state, productions in self.space.grammar.automaton.productions.items():
            self._rules[state] = []
            for production in (production for production in productions if production.args):
                assert isinstance(production.shape, Apply)
                operator = self.space.algebra.operator(production.shape)
                observed = bank.calculator, operator, [samples[arg] for arg in production.args]
                self._rules[state].append(
                    rule := Rule(production, operator, concatenates(*observed), branches(*observed))
                )
                if rule.branches:
                    bank.left_out.add(production)

    def _shallow_trees(self, state: Term, effort: Effort) -> Iterator[Term]:
        """So wide a search fits a few points by chance. It gets many, and a tree may not have more nodes than that."""
        points = self.targets[:_MAX_POINTS]
        for rule in self._rules[state] if len(points) > 2 * _FIRST_POINTS else ():
            states = [rule.production.args[place] for place in rule.branches or ()]
            if states[1:] == [state, state]:
                bank = self._new_bank(points)
                for _ in bank.grow(_OBSERVED_SIZE):
                    effort.spend(100)
                leaves, conditions = Components(bank, state), Components(bank, states[0])
                tree = shallow_tree(rule, leaves, conditions, frozen([point.result for point in points]), effort)
                if tree is not None and tree.size <= len(points):
                    yield tree

    def _split(self, search: GoalSearch, goals: Sequence[tuple[Goal, Context]], work: int) -> Iterator[Term]:
        for goal, context in goals:
            tree = CaseSplit(search, goal, self._value_at, work / _SEARCHES_A_SPLIT).tree()
            if tree is not None:
                yield context.filled(tree)

    def _take(self, terms: Iterator[Term], effort: Effort) -> bool:
        """Keep the smallest that meets all targets. After the first, as much work again goes to finding a smaller."""
        found, began = False, effort.work
        with contextlib.suppress(Spent):
            for term in terms:
                if (self.best is None or term.size < self.best.size) and self._meets_all(term, found):
                    if not found:
                        effort.limit = min(effort.limit, 2 * effort.work - began + _FIRST_EFFORT)
                    self.best, found = term, True
        return found

    def _meets_all(self, term: Term, found: bool) -> bool:
        if term.size > (self.space.max_size or math.inf) or not all(self._meets(term, point) for point in self._points):
            return False
        rows, missed = self._bank_rows, []
        for row, target in enumerate(self.targets):
            if not self._meets(term, target):
                missed.append(row)
                if len(missed) > len(rows) // 2:
                    break
        if missed and not found and len(rows) < _MAX_POINTS:
            self.proposal = term
            self._counterexamples = rows + missed
            raise _Counterexamples
        return not missed and self.problem.admits({self.space.hole.name: self.space.function(term)})

    def _value_at(self, term: Term, point: int) -> Value:
        return frozen([self._value(term, self._points[point].args)])[0]

    def _value(self, term: Term, args: Sequence[Value]) -> Value:
        try:
            return self._calling.value(term, dict(zip(self.space.arguments, args, strict=True)))
        except OverdueError:
            raise
        except OperatorError:
            return _UNDEFINED

    def _meets(self, term: Term, target: Target) -> bool:
        value = self._value(term, target.args)
        if isinstance(value, float) and isinstance(target.result, int | float):  # the engine will judge the difference
            return math.isclose(value, target.result, rel_tol=1e-9)
        return bool(value == target.result)
