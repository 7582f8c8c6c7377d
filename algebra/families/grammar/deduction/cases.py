"""Splitting a goal into cases: terms that each meet it at some points, under a decision tree of conditions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from algebra.families.grammar.deduction.goals import Goal, GoalSearch, Rule
from algebra.syntax.grammar.automaton import assemble
from algebra.syntax.terms import Term
from algebra.typing import Value

_FROM_BANK = 8  # terms that are kept for each point that no earlier term has met


def conditional_of(search: GoalSearch, state: Term) -> Rule | None:
    return next((rule for rule in search.rules[state] if rule.branches), None)


class CaseSplit:
    """Builds a decision tree for one goal. Sets of the goal's points are bit masks.

    Args:
        search: It finds the terms and the conditions.
        goal: Its state has a conditional.
        value: A term's value at a point, or an object that no goal wants if it has none.
        work: For each search for a term.
    """

    def __init__(self, search: GoalSearch, goal: Goal, value: Callable[[Term, int], Value], work: float) -> None:
        self.search, self.goal, self.value, self.work = search, goal, value, work
        self._everywhere = (1 << len(goal.points)) - 1
        self._terms: dict[Term, dict[int, Term]] = {}  # for each state, by the points at which they meet the goal
        self._conditions: dict[Term, dict[int, int]] = {}  # for each state, numbers in the bank by where they hold

    def tree(self) -> Term | None:
        """A term that meets the whole goal, if one is found."""
        return self._split(self.goal.state, self._everywhere)

    def _split(self, state: Term, points: int) -> Term | None:
        rule = conditional_of(self.search, state)
        if rule is None or rule.branches is None:
            return self._deduce(state, points)
        test, yes, no = rule.branches
        states = rule.production.args
        covers = [self._cover(states[place], points) for place in (yes, no)]
        if not any(covers) or (found := self._condition(states[test], points, *covers)) is None:
            return None
        condition, holds = found
        args = {test: condition}
        for place, side in ((yes, points & holds), (no, points & ~holds)):
            branch = self._leaf(states[place], side)
            if branch is None and (branch := self._split(states[place], side)) is None:
                return None
            args[place] = branch
        return assemble(rule.production.shape, [args[place] for place in range(3)])

    def _leaf(self, state: Term, points: int) -> Term | None:
        """The smallest known term that meets the goal at all these points."""
        terms = [term for met, term in self._terms.get(state, {}).items() if not points & ~met]
        terms += self.search.solutions(self._subgoal(state, points), work=0)
        return min(terms, key=lambda term: term.size, default=None)

    def _cover(self, state: Term, points: int) -> list[int]:
        """Find terms until each point is met by one. Returns where each meets the goal; nothing if a point is left."""
        terms = self._terms.setdefault(state, {})
        for place in self._places(points):
            if any(met >> place & 1 for met in terms):
                continue
            met = self._from_bank(state, place) or self._keep(state, self._deduce(state, 1 << place))
            if not met:
                return []
            for other in self._places(points):
                if not any(known >> other & 1 for known in terms):
                    met = self._keep(state, self._deduce(state, met | 1 << other)) or met
        return list(terms)

    def _from_bank(self, state: Term, place: int) -> int:
        """Keep the terms of the bank that meet the goal here and at most other points. Returns the best mask."""
        components, effort = self.search.components(state), self.search.effort
        at_each = [self.goal.at([other]) for other in range(len(self.goal.points))]
        matches = [components.matching(goal.points, goal.wanted, effort) for goal in at_each]
        counts = Counter(number for numbers in matches for number in numbers)
        best = sorted(matches[place], key=lambda number: -counts[number])[:_FROM_BANK]
        kept = [self._keep(state, components.term(number)) for number in best]
        return kept[0] if kept else 0

    def _keep(self, state: Term, term: Term | None) -> int:
        if term is None:
            return 0
        self.search.effort.spend(20 * term.size * len(self.goal.points))
        values = (self.value(term, point) for point in self.goal.points)
        met = sum(1 << place for place, value in enumerate(values) if value in self.goal.wanted[place])
        terms = self._terms[state]
        if met not in terms or term.size < terms[met].size:
            terms[met] = term
        return met

    def _condition(self, state: Term, points: int, yes: list[int], no: list[int]) -> tuple[Term, int] | None:
        """A condition, and where it holds. It parts the points so that one term on each side meets most of them."""

        def merit(holds: int) -> tuple[int, int]:
            sides = points & holds, points & ~holds
            met = [
                max(((side & m).bit_count() for m in known), default=0)
                for side, known in zip(sides, (yes, no), strict=True)
            ]
            settled = sum(count for count, side in zip(met, sides, strict=True) if count == side.bit_count())
            return settled, sum(met)

        conditions = self._bank_conditions(state)
        useful = [holds for holds in conditions if points & holds not in (0, points)]
        self.search.effort.spend(len(conditions) + 3 * len(useful) * (10 + len(yes) + len(no)))
        best = max(useful, key=merit, default=None)
        widest = max([*yes, *no], key=lambda met: (met & points).bit_count()) & points
        if widest not in (0, points) and (best is None or merit(best)[0] < widest.bit_count()):
            for holds in (widest, points & ~widest):
                places = self._places(points)
                wanted = tuple(frozenset([bool(holds >> place & 1)]) for place in places)
                if (term := self._smallest(Goal(state, self.goal.at(places).points, wanted))) is not None:
                    return term, holds
        return None if best is None else (self.search.components(state).term(conditions[best]), best)

    def _bank_conditions(self, state: Term) -> dict[int, int]:
        if state not in self._conditions:
            columns, found = self.search.components(state).columns, dict[int, int]()
            self.search.effort.spend(len(columns[0]) * (5 + len(self.goal.points)))
            for number, values in enumerate(zip(*(columns[point] for point in self.goal.points), strict=True)):
                found.setdefault(sum(1 << place for place, value in enumerate(values) if value), number)
            self._conditions[state] = found
        return self._conditions[state]

    def _deduce(self, state: Term, points: int) -> Term | None:
        return self._smallest(self._subgoal(state, points))

    def _smallest(self, goal: Goal) -> Term | None:
        return min(self.search.solutions(goal, self.work), key=lambda term: term.size, default=None)

    def _subgoal(self, state: Term, points: int) -> Goal:
        return self.goal.at(self._places(points))._replace(state=state)

    def _places(self, points: int) -> list[int]:
        return [place for place in range(len(self.goal.points)) if points >> place & 1]
