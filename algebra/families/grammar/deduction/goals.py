"""Best-first search through goals. A goal says which values a term may have at each of some points."""

from __future__ import annotations

import enum
import functools
import heapq
import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from algebra.arrays.operators import Operator
from algebra.families.grammar.bank import Bank
from algebra.families.grammar.calculator import SEQUENCES
from algebra.families.grammar.deduction.components import Components, Effort, frozen
from algebra.families.grammar.deduction.preimages import Inverse, Preimages
from algebra.syntax.grammar.automaton import Production, assemble
from algebra.syntax.terms import Term
from algebra.typing import Value

_GREED = 3  # how much more the estimated size of a goal counts than the size that is spent on reaching it
_MAX_PREIMAGE = 4000  # tuples of arguments that are read for one goal at one point
_Trie: TypeAlias = "dict[Value, _Trie]"


class Goal(NamedTuple):
    """A term of `state` is wanted whose value at `points[i]` is in `wanted[i]`."""

    state: Term
    points: tuple[int, ...]
    wanted: tuple[frozenset[Value], ...]

    def at(self, places: Sequence[int]) -> Goal:
        """The same goal at some of its points only."""
        return Goal(self.state, tuple(self.points[n] for n in places), tuple(self.wanted[n] for n in places))


@dataclass(frozen=True, eq=False)
class Rule:
    """A production with an operator, and what is known of how that behaves."""

    production: Production
    operator: Operator
    concatenates: bool = False
    branches: tuple[int, ...] | None = None  # of a conditional: the positions of its condition and of both branches


class Piece(NamedTuple):
    """A term that is not built until it is needed, with its values at a goal's points."""

    size: int
    values: Sequence[Value]
    build: Callable[[], Term]


class Context(NamedTuple):
    """A term with one gap: a rule with all but one of its arguments, in the gap of an outer context."""

    size: int = 0
    rule: Rule | None = None
    place: int = 0
    others: Sequence[Piece] = ()
    outer: Context | None = None

    def around(self, rule: Rule, place: int, others: Sequence[Piece]) -> Context:
        return Context(self.size + 1 + sum(piece.size for piece in others), rule, place, others, self)

    def filled(self, term: Term) -> Term:
        if self.rule is None or self.outer is None:
            return term
        args = [piece.build() for piece in self.others]
        args.insert(self.place, term)
        return self.outer.filled(assemble(self.rule.production.shape, args))


class Way(enum.Flag):
    """How a goal is reduced."""

    EXACT = enum.auto()  # by a declared inverse, or by cutting off a part that the bank has
    DEDUCED_PARTS = enum.auto()  # by cutting off a part that takes one more operator
    TABLES = enum.auto()  # by the table of an operator


@dataclass
class _Queue:
    ways: Way
    waiting: list[tuple[float, int, Goal, Context]]  # a heap
    work: int = 0


class GoalSearch:
    """Reduces a goal to goals for one argument, by taking an operator's other arguments from the bank.

    Args:
        bank: The small terms.
        rules: For each state, its productions that have arguments.
        inverses: Those that the user has declared, by the operator's name.
        effort: It raises `Spent` to end the search.
        rows: The size of an operator's table at one point.
        fan: How many choices of the other arguments are followed for one argument of one rule.
    """

    def __init__(
        self,
        bank: Bank,
        rules: Mapping[Term, Sequence[Rule]],
        inverses: Mapping[str, Sequence[Inverse | None]],
        effort: Effort,
        rows: int,
        fan: int,
    ) -> None:
        self.bank, self.rules, self.inverses, self.effort, self.fan = bank, rules, inverses, effort, fan
        self.components = functools.cache(functools.partial(Components, bank))
        self._preimages = Preimages(bank.calculator, self.components, inverses, effort, rows)
        self._tries: dict[Hashable, _Trie] = {}

    def solutions(
        self, goal: Goal, work: float, visit: Callable[[Goal, Context], None] | None = None
    ) -> Iterator[Term]:
        """Terms that meet the goal, each smaller than the last. `visit` is told of each goal that is expanded.

        The ways to reduce a goal differ much in cost, so each has a queue, and all queues get the same work. Goals from
        tables are many and speculative. They have a queue of their own, lest they crowd out those from exact inverses.
        """
        if matches := self._matching(goal):
            yield self.components(goal.state).term(matches[0])
            return
        best, seen, order = math.inf, {goal: 0}, itertools.count(1)
        reliable = [_Queue(ways, [(0, 0, goal, Context())]) for ways in Way]
        speculative = _Queue(Way.EXACT | Way.TABLES, [])
        queues = [*reliable, speculative]
        while sum(queue.work for queue in queues) < work and any(queue.waiting for queue in queues):
            queue = min((queue for queue in queues if queue.waiting), key=lambda queue: queue.work)
            _, _, goal, context = heapq.heappop(queue.waiting)
            if context.size + self.bank.size >= best:
                continue
            if visit and Way.TABLES in queue.ways:
                visit(goal, context)
            before = self.effort.work
            for rule, place, others, subgoal in self._reductions(goal, queue.ways):
                inner = context.around(rule, place, others)
                if inner.size + 1 >= best or seen.get(subgoal, best) <= inner.size:
                    continue
                seen[subgoal], components = inner.size, self.components(subgoal.state)
                if not (matches := self._matching(subgoal)):
                    entry = inner.size + _GREED * self._estimate(subgoal), next(order), subgoal, inner
                    for later in [speculative] if Way.TABLES in queue.ways else reliable:
                        heapq.heappush(later.waiting, entry)
                elif inner.size + components.sizes[matches[0]] < best:
                    best = inner.size + components.sizes[matches[0]]
                    yield inner.filled(components.term(matches[0]))
            queue.work += self.effort.work - before

    def _matching(self, goal: Goal) -> list[int]:
        return self.components(goal.state).matching(goal.points, goal.wanted, self.effort)

    def _estimate(self, goal: Goal) -> float:
        """The mean size of a term for one point alone. For a value that the bank lacks, its length stands in."""
        components, total = self.components(goal.state), 0
        for point, wanted in zip(goal.points, goal.wanted, strict=True):
            index = components.index[point]
            known = [index[value][0] for value in wanted if value in index]
            if known:
                total += components.sizes[min(known)]
            else:
                total += self.bank.size + 1 + min(len(v) if isinstance(v, SEQUENCES) else 0 for v in wanted)
        self.effort.spend(40 + sum(10 + len(wanted) for wanted in goal.wanted))
        return total / len(goal.points)

    def _reductions(self, goal: Goal, ways: Way) -> Iterator[tuple[Rule, int, list[Piece], Goal]]:
        """Each is a rule, the place of one argument, the other arguments, and the goal for that one."""
        for rule in self.rules[goal.state]:
            exact = rule.concatenates or rule.operator.symbol.name in self.inverses
            deduced = rule.concatenates and Way.DEDUCED_PARTS in ways
            if rule.branches or not (deduced or (Way.EXACT if exact else Way.TABLES) in ways):
                continue
            states = rule.production.args
            for place in reversed(range(len(states))):
                tries = []
                for point, wanted in zip(goal.points, goal.wanted, strict=True):
                    if not (trie := self._trie(rule, place, point, wanted)):
                        break
                    tries.append(trie)
                else:
                    others = states[:place] + states[place + 1 :]
                    fan = 4 * self.fan if rule.concatenates else self.fan
                    for pieces, leaves in self._choices(others, goal.points, tries, fan, deduced):
                        self.effort.spend(40 + sum(map(len, leaves)) // 4)
                        yield rule, place, pieces, Goal(states[place], goal.points, tuple(map(frozenset, leaves)))

    def _trie(self, rule: Rule, place: int, point: int, wanted: frozenset[Value]) -> _Trie:
        """Dicts by the value of each other argument in turn, which end in the values left for the one at `place`."""
        key = (rule.operator, rule.production.args, place, point, wanted)
        if key not in self._tries:
            trie: _Trie = {}
            rows = list(itertools.islice(self._preimage(rule, place, point, wanted), _MAX_PREIMAGE))
            path = [*(other for other in range(len(rule.production.args)) if other != place), place]
            for args in rows:
                node = trie
                for position in path:
                    node = node.setdefault(args[position], {})
            self.effort.spend(20 + len(wanted) + 2 * len(path) * len(rows))
            self._tries[key] = trie
        return self._tries[key]

    def _preimage(self, rule: Rule, place: int, point: int, wanted: frozenset[Value]) -> Iterator[tuple[Value, ...]]:
        for result in sorted(wanted, key=repr):  # the order of a set of strings differs from one process to the next
            if not rule.concatenates:
                yield from self._preimages.of(rule.operator, rule.production, place, point, result)
            elif isinstance(result, SEQUENCES):
                yield from (tuple(frozen([result[:cut], result[cut:]])) for cut in range(len(result) + 1))

    def _choices(
        self, states: Sequence[Term], points: tuple[int, ...], tries: Sequence[_Trie], fan: int, deduced: bool = False
    ) -> Iterator[tuple[list[Piece], Sequence[_Trie]]]:
        """Terms of these states whose values lead down the trie of each point, and where they lead.

        A part of a sequence may be `deduced` itself, since a long sequence may have several parts that the bank lacks.
        """
        if not states:
            yield [], tries
            return
        pieces: Iterable[Piece]
        if deduced:
            parts = tuple(frozenset(part for part in trie if len(part)) for trie in tries)
            pieces = self._deduced_pieces(Goal(states[0], points, parts))
        else:
            components = self.components(states[0])
            matches = components.matching(points, tries, self.effort)[:fan]
            pieces = (self._piece(components, number, points) for number in matches)
        for rank, piece in enumerate(pieces, start=1):
            below = [trie[value] for trie, value in zip(tries, piece.values, strict=True)]
            for others, leaves in self._choices(states[1:], points, below, max(fan // rank, 1)):
                yield [piece, *others], leaves

    def _piece(self, components: Components, number: int, points: tuple[int, ...]) -> Piece:
        self.effort.spend(25 + len(points))
        values = [components.columns[point][number] for point in points]
        return Piece(components.sizes[number], values, functools.partial(components.term, number))

    def _deduced_pieces(self, goal: Goal) -> list[Piece]:
        """The smallest term for each way to meet a goal with one operator over terms of the bank."""
        found: dict[tuple[Value, ...], Piece] = {}
        for rule, place, others, subgoal in self._reductions(goal, Way.TABLES):
            components, context = self.components(subgoal.state), Context().around(rule, place, others)
            for number in self._matching(subgoal)[: self.fan]:
                if (size := context.size + components.sizes[number]) <= self.bank.size:
                    continue
                last = self._piece(components, number, goal.points)
                self.effort.spend(10 * len(goal.points))
                columns = [piece.values for piece in (*others[:place], last, *others[place:])]
                values = tuple(frozen(list(map(rule.operator, *columns))))
                meets = all(map(frozenset.__contains__, goal.wanted, values))
                if meets and (values not in found or size < found[values].size):
                    found[values] = Piece(size, values, functools.partial(_built, context, last))
        return list(found.values())


def _built(context: Context, piece: Piece) -> Term:
    return context.filled(piece.build())
