"""The search for one hole's term. Up to three methods share the work.

- The complete enumeration skips a term only if another must behave the same in this problem, so its end is a proof.
- The sampled enumeration tests observational equivalence at a few points, and follows only terms that start well.
- Deduction works down from the results that the examples want.

The last two go much further in the same time, and prove nothing unless they meet the best total there can be.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator

import numpy as np

from algebra.arrays.operators import OverdueError
from algebra.engine.corpus import Corpus
from algebra.errors import InputError, OperatorError
from algebra.families.grammar import points as where
from algebra.families.grammar.bank import Bank
from algebra.families.grammar.deduction.rounds import Deduction
from algebra.families.grammar.deduction.targets import targets_of
from algebra.families.grammar.function import TermFunction
from algebra.families.grammar.screen import Screen
from algebra.families.grammar.space import Space
from algebra.fit.checkpoints import drive
from algebra.fit.incumbent import Incumbent
from algebra.fit.problem import Problem
from algebra.syntax.terms import Term
from algebra.typing import Filling, Stored

_SAMPLED_SHARE = 5  # times the work of the complete enumeration
_DEDUCTION_SHARE = 4  # times the work of both enumerations
_HEAD_START = 3_000_000  # work of the enumerations, which find the very smallest term, before deduction begins
_FEW_CELLS = 256  # groundings in all; on so few, sampling saves nothing
_SUBSET = 2000  # examples that are searched first if there are many more
_ENTRY_WORK = 200_000
_WORK_ON_TIES = 100_000_000
_GRACE_SECONDS = 0.1  # past the deadline, to find any candidate


class Search:
    """Enters the terms that may win in its incumbent, until that is decided or the budget is spent.

    A resumed search keeps its winners and `size`. It makes the smaller terms again, but only to build on them.

    Attributes:
        size: No term up to this size is better than the winners.
        exhausted: Whether that holds of every size.
        error: The latest error of a term that is undefined on the examples, or of an operator that did not return.
    """

    def __init__(self, space: Space, problem: Problem, show: Callable[[str], None]) -> None:
        self.space, self.problem, self.show, self.incumbent = space, problem, show, Incumbent(problem)
        self.size, self.exhausted = 0, False
        self.error: OperatorError | None = None
        self._entered: set[Term] = set()
        self._grace = problem.budget.at_least(_GRACE_SECONDS)
        self._rng = np.random.default_rng(problem.seed)
        self.screen = Screen(self.incumbent, space.hole, self._rng)
        self.complete, self.sampled = self._banks()
        self._deduction: Deduction | None = None
        self._deduction_level = 0

    def run(self) -> None:
        drive(self.problem, self, stop=self._out_of_time)
        self._enter_deduced()

    def steps(self) -> Iterator[None]:
        try:
            self._search_subset()
            yield from self._share_the_work()
        except OverdueError as error:
            self.error, self.incumbent.exact = error, False
        if not self.incumbent.exact and not self.incumbent.decided:
            yield  # the driver stops here, and keeps the state

    def state(self) -> Stored:
        terms = [*map(self.term_of, self.incumbent.winners), self._deduction.best if self._deduction else None]
        texts = [self.space.function(term).text for term in terms if term is not None]
        return [texts, self.size, self.exhausted, self._deduction_level], {}

    def restore(self, stored: Stored) -> None:
        texts, self.size, self.exhausted, self._deduction_level = stored[0]
        for text in texts:
            self._enter(self.space.parse(text))

    def term_of(self, filling: Filling) -> Term:
        function = filling[self.space.hole.name]
        assert isinstance(function, TermFunction)
        return function.term

    def signs_of_memorising(self, filling: Filling) -> str | None:
        """The signs that a deduced term memorises the examples. An enumerated one is the smallest that fits."""
        deduction = self._deduction
        return deduction.signs_of_memorising() if deduction and deduction.best is self.term_of(filling) else None

    def _out_of_time(self) -> bool:
        if self.incumbent.winners or isinstance(self.error, OverdueError):
            return self.problem.budget.spent
        return self._grace.spent and self.complete.size > 1

    def _banks(self) -> tuple[Bank, Bank | None]:
        """The banks of the complete enumeration and, if it is of use, of the sampled one."""
        space, problem = self.space, self.problem
        data, closed = self.screen.points()
        # Laws and ties speak of the whole function, and a nested hole's arguments depend on the candidate.
        data_suffice = closed and not problem.ties and not problem.laws
        sample = where.sampled(data, self._rng)
        if not data_suffice and (data.count or all(sort.finite for sort in space.hole.arguments)):
            sample = where.extended(sample, where.probes(space.hole, data, self._rng))
        if data_suffice and data.count <= where.MAX_POINTS:
            complete = space.bank(data)
        elif domain := where.domain(space.hole):
            complete = space.bank(where.extended(where.sampled(data, self._rng), domain))
        else:
            complete = space.bank(None)
        few = complete.points and complete.points.count <= 3 * where.SAMPLE and self.screen.cells.sum() <= _FEW_CELLS
        would_tie_with_itself = problem.ties and complete.points
        sampled = None if not sample.count or few or would_tie_with_itself else space.bank(sample)
        for bank in filter(None, (complete, sampled)):
            bank.calculator.make_room_for(data.columns)
        return complete, sampled

    def _share_the_work(self) -> Iterator[None]:
        banks = [bank for bank in (self.complete, self.sampled) if bank]
        growing = {bank: self._enumerate(bank, judged=self.size) for bank in banks}
        while growing and not self.exhausted and not self.incumbent.decided:
            yield
            best = f", best {self.incumbent.best:.6g}" if isinstance(self.incumbent.best, float) else ""
            self.show(f"size {max(bank.size for bank in banks)}{best}")
            if self._deduce(enumerated=sum(bank.calculator.work for bank in banks)):
                continue
            bank = min(growing, key=lambda bank: bank.calculator.work / (_SAMPLED_SHARE if bank is self.sampled else 1))
            going_on = next(growing[bank], False)
            judged_in_full = self.incumbent.exact and not (self.incumbent.winners and self.problem.budget.spent)
            if bank is self.complete and bank.complete and judged_in_full:
                self.size, self.exhausted = max(self.size, bank.size - going_on), not going_on
            if not going_on or self._past_ties(bank):
                del growing[bank]
        if not self.exhausted and not self.incumbent.decided:
            yield

    def _enumerate(self, bank: Bank, judged: int) -> Iterator[bool]:
        """Enter the terms that pass the screen, but for those up to the size that is `judged` already."""
        for terms in bank.grow(self.space.max_size):
            if len(terms) and bank.size > judged:
                for row in self.screen.survivors(bank, terms, heuristic=bank is self.sampled):
                    bank.calculator.work += _ENTRY_WORK
                    self._enter(bank.term(terms, row))
                    yield True
            yield True

    def _deduce(self, enumerated: int) -> bool:
        """Run a round of deduction if one is due. Ties are the enumerations' to list."""
        if enumerated < _HEAD_START or self.problem.ties:
            return False
        if self._deduction is None:
            self._deduction = Deduction(self.space, self.problem, targets_of(self.problem, self._rng))
            self._deduction.level = self._deduction_level
        deduction = self._deduction
        if deduction.ended or deduction.work > _DEDUCTION_SHARE * enumerated:
            return False
        deduction.round()
        self._deduction_level = deduction.level
        if deduction.proposal is not None:
            self._enter(deduction.proposal)
        if deduction.ended:
            self._enter_deduced()
        return True

    def _enter_deduced(self) -> None:
        if self._deduction and self._deduction.best is not None:
            self._enter(self._deduction.best)

    def _search_subset(self) -> None:
        """Search on some of very many examples, and enter the winner first. Each entry on all of them is costly."""
        problem, corpus = self.problem, self.problem.corpus
        if len(corpus) <= 4 * _SUBSET or self.screen.whole or self.incumbent.decided:
            return
        rows = np.random.default_rng(problem.seed).choice(len(corpus), _SUBSET, replace=False)
        subset = Corpus(problem.task, [corpus[row] for row in rows.tolist()])
        budget = problem.budget.at_most(problem.seconds_left * 2 / 3)
        smaller = dataclasses.replace(problem.within("subset"), corpus=subset, budget=budget, ties=False)
        try:
            search = Search(self.space, smaller, self.show)
            search.run()
        except InputError:  # the search on all examples will meet it too, and give the example's true number
            return
        for filling in search.incumbent.winners:
            self._enter(self.term_of(filling))

    def _past_ties(self, bank: Bank) -> bool:
        """Whether to stop listing ties. If they may never end, that is past the size of the smallest optimum."""
        if not self.incumbent.unbeatable or self.space.bounded:
            return False
        may_end = bank is self.complete and bank.points and bank.calculator.work < _WORK_ON_TIES
        return not may_end and bank.size > min(self.term_of(filling).size for filling in self.incumbent.winners)

    def _enter(self, term: Term) -> None:
        if (function := self.space.function(term)).term in self._entered:
            return
        self._entered.add(function.term)
        try:
            self.incumbent.enter({self.space.hole.name: function})
        except OperatorError as error:
            self.error = self.error if isinstance(self.error, OverdueError) else error
