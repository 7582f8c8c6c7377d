"""The learning methods, from examples to an automaton that agrees with all of them."""

from __future__ import annotations

import contextlib
import math
import time
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from algebra import Checkpoints, LimitError, Problem, out_of_time
from instantiations.regular.automata.dfa import DFA
from instantiations.regular.completion import clashes
from instantiations.regular.completion.facts import APART, SAME, Facts
from instantiations.regular.completion.prefix_tree import Completion
from instantiations.regular.completion.separation import Separation
from instantiations.regular.completion.sketch import Sketch
from instantiations.regular.merging import greedy
from instantiations.regular.merging.exact import Quotients
from instantiations.regular.merging.jobs import SearchWorkers
from instantiations.regular.merging.search import Search, convincing

DEFAULT_SECONDS = 60.0  # for `search` and `exact`
MAX_DEAD_ENDS = 200_000  # in making `not equiv` true
_FEW_DEAD_ENDS = 2_000  # about as much work as lies between two pauses of the exact search
_SHORT = 6 * _FEW_DEAD_ENDS  # a short exact attempt, in work and not time so that it ends alike on any machine
_PROVABLE = 40  # a short attempt has no hope if the target has more states


class _Spent(Exception):
    pass


@dataclass
class _Budget:
    work: float
    deadline: float = math.inf

    def spend(self, work: int = 1) -> None:
        self.work -= work
        if self.work < 0 or out_of_time(self.deadline):
            raise _Spent


class Learner:
    """One run. Each method returns an automaton, and leaves what else it knows in `notes`."""

    def __init__(self, facts: Facts, problem: Problem, workers: int | None, ray: bool | str) -> None:
        self.facts, self.seed, self.deadline = facts, problem.seed, problem.deadline
        self.problem, self.workers, self.ray = problem, workers, ray
        self.notes: dict[str, Any] = {}
        self._completion = Completion.of(facts)
        clashes.check(self._completion)

    def run(self, method: str | None) -> DFA:
        if method is None and (self.facts.kind >= SAME).any():
            method = "completion"
        in_rounds = method == "search" and self.problem.training.starts
        if method in ("search", "exact") and self.deadline == math.inf and not in_rounds:
            self.deadline = time.monotonic() + DEFAULT_SECONDS
        self.notes["method"] = method or "edsm+exact"
        dfa: DFA = getattr(self, method or "edsm_then_exact")()
        if method != "exact" and (self.facts.kind == APART).any():  # words added as witnesses can share their states
            dfa = dfa.minimize()
        self.notes["states"] = dfa.states
        return dfa

    def completion(self) -> DFA:
        dfa = self._completion.automaton().minimize()
        self.notes["extended"] = bool(len(self.facts.false_in(dfa)))
        return self._separated(self._sketch).dfa().minimize() if self.notes["extended"] else dfa

    def rpni(self) -> DFA:
        return self._greedy(by_evidence=False)[1].dfa()

    def edsm(self) -> DFA:
        return self._greedy()[1].dfa()

    def edsm_then_exact(self) -> DFA:
        return self._briefly_exact(self._greedy()[1]).dfa()

    def search(self) -> DFA:
        base, best = self._greedy()
        if not len(base.apart):
            best = self._briefly_exact(best)
        search = self._search(base, best, self.deadline)
        checkpoints, rounds = self._checkpoints("search"), self.problem.training.starts or math.inf
        self.notes["converged"] = self.notes.get("minimal") or search.run(rounds, checkpoints)
        if self.notes["converged"] or not out_of_time(self.deadline):
            Checkpoints(self.problem).finish()
        return search.best.dfa()

    def exact(self) -> DFA:
        base, merged = self._greedy()
        best = _complete(merged)
        found = self._smallest(best.states, _SHORT)
        if not self.notes["minimal"]:  # a better automaton to fall back on, which may also save the last limit
            now = time.monotonic()
            search = self._search(base, merged, now + (self.deadline - now) / 4)
            search.run(3, self._checkpoints("fallback"))
            best = min(best, _complete(search.best), key=lambda dfa: dfa.states)
            found = self._smallest(best.states, math.inf, self._checkpoints("exact"))
        if self.notes["minimal"]:
            Checkpoints(self.problem).finish()
        return found.looped().dfa() if found else best

    @cached_property
    def _sketch(self) -> Sketch:
        return self._completion.sketch()

    def _checkpoints(self, name: str) -> Checkpoints:
        """The core has compared the examples, but the family's name does not tell it the method."""
        own, state = Checkpoints(self.problem), {"method": self.notes["method"]}
        if (stored := own.read()) and stored[0] != state:
            raise own.mismatch("method")
        own.write(state, {})
        return Checkpoints(self.problem.within(name))

    def _search(self, base: Sketch, best: Sketch, deadline: float) -> Search:
        return Search(SearchWorkers(base, deadline, self.workers, self.ray), best, _quickly_separated, self.seed)

    def _greedy(self, by_evidence: bool = True) -> tuple[Sketch, Sketch]:
        """The sketch to merge, and the result. Where merging leaves two words inseparable, they get a witness first."""
        base = self._sketch
        while True:
            merged, finished = (greedy.edsm if by_evidence else greedy.rpni)(base, self.deadline)
            if not finished:
                self.notes["cut_short"] = True
            if separated := _quickly_separated(merged):
                return base, separated
            base = self._separated(base, merged.collisions())

    def _briefly_exact(self, best: Sketch) -> Sketch:
        self.notes["minimal"] = False
        if best.states > _PROVABLE and convincing(best, self._sketch):
            return best
        return self._smallest(best.states, _SHORT) or best

    def _smallest(self, states: int, work: float, checkpoints: Checkpoints | None = None) -> Sketch | None:
        """A smallest automaton, if one has fewer than `states` and the budget finds it. It raises the lower bound."""
        distinct = int(self.facts.count[self.facts.kind == APART].max(initial=1))
        first, position = (checkpoints and checkpoints.read()) or (self.notes.get("lower_bound", distinct), None)
        budget, quotients = _Budget(work, self.deadline), Quotients(self._sketch, first, states - 1, position)
        found = None
        try:
            for found in quotients:
                if checkpoints and checkpoints.due:
                    checkpoints.write(quotients.limit, quotients.position())
                if found and len(found.apart):
                    found = Separation(found, budget.spend, quotients.limit).run()
                elif not found:
                    budget.spend(_FEW_DEAD_ENDS)
                if found:
                    break
                budget.spend()
            self.notes["minimal"] = True
        except _Spent:
            found, self.notes["minimal"] = None, False
        self.notes["lower_bound"] = min(quotients.limit, states)
        if checkpoints:
            checkpoints.write(quotients.limit, quotients.position())
        return found

    def _separated(self, sketch: Sketch, wanted: list[tuple[int, int]] | None = None) -> Sketch:
        separation = Separation(sketch, _Budget(MAX_DEAD_ENDS).spend)
        try:
            if found := separation.run(wanted):
                return found
        except _Spent:
            raise LimitError(
                f"no way to make every `not equiv` true was found in {MAX_DEAD_ENDS:,} tries; "
                "add `accept` and `not accept` examples that tell those words apart"
            ) from None
        raise clashes.inseparable(self.facts, separation.stuck)


def _quickly_separated(sketch: Sketch) -> Sketch | None:
    with contextlib.suppress(_Spent):
        return Separation(sketch, _Budget(_FEW_DEAD_ENDS).spend).run()
    return None


def _complete(sketch: Sketch) -> DFA:
    looped = sketch.looped()
    if not len(sketch.apart):
        return looped.dfa()
    fitting = [sketch] if looped.collisions() else [looped, sketch]
    return min((each.dfa().minimize().complete() for each in fitting), key=lambda dfa: dfa.states)
