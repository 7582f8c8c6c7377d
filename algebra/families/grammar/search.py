"""The search for one hole's term.

Two enumerations take turns. The thorough one skips a term only if another must behave the same in this problem, so its
end is a proof. The hasty one compares terms at a few points and follows only those that start well; it goes much
further in the same time, and proves nothing unless it meets the best total there can be.
"""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from algebra.engine.corpus import Corpus
from algebra.errors import InputError, OperatorError, brief
from algebra.families.grammar import points as where
from algebra.families.grammar.bank import Bank, Points
from algebra.families.grammar.function import TermFunction
from algebra.families.grammar.screen import Screen
from algebra.fit.checkpoints import Checkpoints
from algebra.fit.incumbent import Incumbent
from algebra.runtime.budget import Budget, out_of_time
from algebra.runtime.fingerprints import fingerprint
from algebra.semantics.algebra import Algebra
from algebra.semantics.families import Filling
from algebra.syntax.grammar.tree_grammar import TreeGrammar
from algebra.syntax.terms import Symbol, Term, Var

_HASTY_SHARE = 5  # times the work of the thorough enumeration
_FEW_CELLS = 256  # groundings in all; on so few, haste saves nothing
_SCOUTED = 2000
_ENTRY_WORK = 200_000
_WORK_ON_TIES = 100_000_000


@dataclass(frozen=True)
class Space:
    """The candidates for one hole."""

    algebra: Algebra
    hole: Symbol
    arguments: Sequence[Var]
    grammar: TreeGrammar
    max_size: int | None

    @property
    def bounded(self) -> bool:
        return self.max_size is not None or self.grammar.finite

    def bank(self, points: Points | None) -> Bank:
        return Bank(self.algebra, self.grammar, self.arguments, points)

    def function(self, term: Term) -> TermFunction:
        return TermFunction(self.algebra, self.hole, self.arguments, term)


class Search:
    """Enters the terms that may win in `incumbent`, until it is decided or the deadline comes."""

    def __init__(self, space: Space, incumbent: Incumbent) -> None:
        self.space, self.incumbent, self.problem = space, incumbent, incumbent.problem
        self.exhausted = False
        self.size = 0  # up to which every term is accounted for
        self.error: OperatorError | None = None
        self.checkpoints = Checkpoints(self.problem)
        self._entered: set[Term] = set()
        random = np.random.default_rng(self.problem.seed)
        self.screen = Screen(incumbent, space.hole, random)
        data, closed = self.screen.points()
        # Laws and ties speak of the whole function, and a nested hole's arguments depend on the candidate.
        enough = closed and not self.problem.ties and not self.problem.laws
        hasty = where.sampled(data, random)
        if not enough and (data.count or all(sort.finite for sort in space.hole.arguments)):
            hasty = where.extended(hasty, where.probes(space.hole, data, random))
        if enough and data.count <= where.MAX_POINTS:
            self.thorough = space.bank(data)
        elif domain := where.domain(space.hole):
            self.thorough = space.bank(where.extended(where.sampled(data, random), domain))
        else:
            self.thorough = space.bank(None)
        few = self.thorough.points and self.thorough.points.count <= 3 * where.SAMPLE
        alone = not hasty.count or (few and self.screen.cells.sum() <= _FEW_CELLS)
        alone = alone or (self.problem.ties and self.thorough.points)  # or one function could tie with itself
        self.hasty = None if alone else space.bank(hasty)
        self._banks = [bank for bank in (self.thorough, self.hasty) if bank]
        for bank in self._banks:
            bank.calculator.make_room_for(data.columns)
        self._growing: dict[Bank, Iterator[bool]] = {}

    def run(self, last_stop: float, advance: Callable[[str], None]) -> None:
        """If the deadline comes before any candidate, it goes on looking for one until the clock says `last_stop`."""
        if stored := self.checkpoints.read():
            self._enter_again(stored[0])
        self._scout(advance)
        self._growing = {bank: self._steps(bank) for bank in self._banks}
        if not stored or self._replay(stored[0]):
            self._take_turns(last_stop, advance)
        self._growing.clear()  # they refer back to this search, and would keep the banks alive

    def _take_turns(self, last_stop: float, advance: Callable[[str], None]) -> None:
        problem, incumbent = self.problem, self.incumbent
        mark, bank, tick = self._mark(), None, time.monotonic() + 1
        while self._growing and not self.exhausted and not incumbent.decided:
            if out_of_time(problem.deadline if incumbent.winners else last_stop):
                break
            bank = bank or min(self._growing, key=self._effort)
            turn_over = next(self._growing[bank], None)
            if incumbent.winners and not problem.seconds_left:  # the screen may have left terms untried
                break
            if bank is self.thorough and bank.complete:
                self.size, self.exhausted = bank.size - (turn_over is not None), turn_over is None
            if turn_over is None or self._past_ties(bank):
                del self._growing[bank]
            while time.monotonic() >= tick:
                tick += 1
                advance(f"size {max(self.thorough.size, bank.size)}, best {brief(incumbent.best)}")
            if turn_over or bank not in self._growing or incumbent.decided:
                mark, bank = self._mark() or mark, None
                if self.checkpoints.due:
                    self._write(mark)
        self._write(mark)

    def _effort(self, bank: Bank) -> float:
        return bank.calculator.work / (_HASTY_SHARE if bank is self.hasty else 1)

    def _mark(self) -> dict[str, Any] | None:
        """Between turns, every term that a bank has made has been judged. So the search can go on from here."""
        incumbent = self.incumbent
        if not self.checkpoints.path or not incumbent.exact:  # the deadline has cut a judgement short
            return None
        banks = [
            [bank.steps, bank.kept, bank.calculator.work, bank.calculator.refused] if bank in self._growing else None
            for bank in self._banks
        ]
        reached = [self.size, self.exhausted]
        return {"banks": banks, "reached": reached, "winners": incumbent.winners.copy(), "best": incumbent.best}

    def _write(self, mark: dict[str, Any] | None) -> None:
        if mark:
            texts = [self.space.function(self._term_of(filling)).text for filling in mark["winners"]]
            self.checkpoints.write({**mark, "winners": texts, "best": fingerprint(mark["best"])}, {})

    def _enter_again(self, mark: dict[str, Any]) -> None:
        space = self.space
        self.size, self.exhausted = mark["reached"]
        for text in mark["winners"]:
            self._enter(self.thorough, space.algebra.parse(text, space.arguments, space.hole.result))
        if self.incumbent.exact and fingerprint(self.incumbent.best) != mark["best"]:
            raise self.checkpoints.mismatch("operators")

    def _replay(self, mark: dict[str, Any]) -> bool:
        """Make the banks' terms again, without judging them. False if the time runs out, or there is no need."""
        if self.exhausted or self.incumbent.decided:
            return False
        for bank, own in zip(self._banks, mark["banks"], strict=True):
            if own is None:
                del self._growing[bank]
                continue
            bank.replayed, kept, work, refused = own
            while bank.steps < bank.replayed and next(self._growing[bank], None) is not None:
                if not self.problem.seconds_left:
                    return False
            if (bank.steps, bank.kept) != (bank.replayed, kept):
                raise self.checkpoints.mismatch("operators")
            bank.calculator.work, bank.calculator.refused = work, refused
        return True

    def _scout(self, advance: Callable[[str], None]) -> None:
        """With very many examples each entry is dear, so the first is the winner of a search on a sample of them."""
        problem, corpus = self.problem, self.problem.corpus
        if len(corpus) <= 4 * _SCOUTED or self.screen.whole or self.incumbent.decided:
            return
        rows = np.random.default_rng(problem.seed).choice(len(corpus), _SCOUTED, replace=False)
        sample = Corpus(problem.task, [corpus[row] for row in rows.tolist()])
        deadline = time.monotonic() + problem.seconds_left * 2 / 3
        incumbent = Incumbent(
            dataclasses.replace(problem.within("sample"), corpus=sample, budget=Budget(deadline), ties=False)
        )
        try:
            Search(self.space, incumbent).run(deadline, advance)
        except InputError:  # the search on all examples will meet it too, and give the example's true number
            return
        for filling in incumbent.winners:
            self._enter(self.thorough, self._term_of(filling))

    def _past_ties(self, bank: Bank) -> bool:
        """With no bound on size, ties may never end. They are then listed up to the size of the smallest optimum."""
        if not self.incumbent.unbeatable or self.space.bounded:
            return False
        may_end = bank is self.thorough and bank.points and bank.calculator.work < _WORK_ON_TIES
        return not may_end and bank.size > min(map(self.size_of, self.incumbent.winners))

    def size_of(self, filling: Filling) -> int:
        return self._term_of(filling).size

    def _term_of(self, filling: Filling) -> Term:
        function = filling[self.space.hole.name]
        assert isinstance(function, TermFunction)
        return function.term

    def _steps(self, bank: Bank) -> Iterator[bool]:
        """After each, whether the bank's turn is over."""
        for terms in bank.grow(self.space.max_size):
            for row in self.screen.survivors(bank, terms, bank is self.hasty) if len(terms) else ():
                self._enter(bank, bank.term(terms, row))
                yield False
            yield not bank.holding

    def _enter(self, bank: Bank, term: Term) -> None:
        bank.calculator.work += _ENTRY_WORK  # for a repeat too, since a resumed search does not know it as one
        if (function := self.space.function(term)).term in self._entered:
            return
        self._entered.add(function.term)
        try:
            self.incumbent.enter({self.space.hole.name: function})
        except OperatorError as error:
            self.error = error
