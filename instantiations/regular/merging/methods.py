"""The methods that learn a DFA which agrees with every example."""

from __future__ import annotations

import contextlib
import dataclasses
import math

from algebra import Checkpoints, Doubt, LimitError, Problem, drive
from algebra.typing import JsonObject
from instantiations.regular.automata.dfa import DFA
from instantiations.regular.completion import clashes
from instantiations.regular.completion.facts import ACCEPT, APART, REJECT, SAME
from instantiations.regular.completion.prefix_tree import Completion
from instantiations.regular.completion.separation import Separation
from instantiations.regular.completion.sketch import Sketch
from instantiations.regular.merging import greedy
from instantiations.regular.merging.evidence import convincing
from instantiations.regular.merging.exact import DEAD_ENDS_IN_SLICE, Effort, EffortSpent, SmallestSearch
from instantiations.regular.merging.jobs import SearchWorkers
from instantiations.regular.merging.scores import Score, by_score
from instantiations.regular.merging.search import DEFAULT_SECONDS, Search

MAX_DEAD_ENDS = 200_000  # in making `not equiv` true
SHORT_ATTEMPT = 6  # slices of the exact search that every default fit may take
_PROVABLE = 40  # a short attempt has no hope if the target has more states

CUT_SHORT = Doubt(
    "unfinished", "merging was cut short, so the automaton fits but may be far too large", "give it more `seconds`"
)
UNSETTLED = Doubt(
    "unfinished", "the search was stopped before the size had settled", "give it more `seconds` or more rounds"
)
CHANCE_FIT = Doubt(
    "chance-fit",
    "the automaton is so large for so few labels that it may fit them by chance",
    "add examples, give `seconds` to look for wrong labels, or use the method `search`",
)


class Learner:
    """One run. Each method returns an automaton, and leaves what else it knows in `notes` and `doubts`."""

    def __init__(
        self,
        completion: Completion,
        problem: Problem,
        workers: int | None = None,
        ray: bool | str = False,
        score: Score | None = None,
        watch: greedy.Watch | None = None,
    ) -> None:
        clashes.check(completion)
        self.facts, self.problem, self._completion = completion.facts, problem, completion
        self._workers, self._ray, self._score, self._watch = workers, ray, score, watch
        self.notes: JsonObject = {}
        self.doubts: list[Doubt] = []

    def run(self, method: str | None) -> DFA:
        """The automaton of the named method. Without one, right completion is tried if any example has `equiv`."""
        in_rounds = method == "search" and self.problem.training.starts
        if method in ("search", "exact") and not in_rounds:
            self.problem = dataclasses.replace(self.problem, budget=self.problem.budget.or_default(DEFAULT_SECONDS))
        dfa = self._settled() if method is None and (self.facts.kind >= SAME).any() else None
        if dfa is None:
            self.notes["method"] = method or "edsm+exact"
            dfa = getattr(self, method or "edsm_then_exact")()
        if method != "exact" and (self.facts.kind == APART).any():  # words added as witnesses can share their states
            dfa = dfa.minimize()
        if self.notes["method"] != "completion" and len(set(self.facts.kind.tolist()) & {ACCEPT, REJECT, APART}) == 1:
            self._doubt_one_label()
        self.notes["states"] = dfa.states
        return dfa

    def completion(self) -> DFA:
        dfa = self._completion.automaton().minimize()
        self.notes["extended"] = bool(len(self.facts.false_in(dfa)))
        return self._separated(self.sketch).dfa().minimize() if self.notes["extended"] else dfa

    def rpni(self) -> DFA:
        return self._greedy(by_evidence=False)[1].dfa()

    def edsm(self) -> DFA:
        return self._greedy()[1].dfa()

    def edsm_then_exact(self) -> DFA:
        merged = self._briefly_exact(self._greedy()[1])
        if not (self.notes["minimal"] or self.doubts or convincing(merged, self.sketch)):
            self.doubts.append(CHANCE_FIT)
        return merged.dfa()

    def search(self) -> DFA:
        base, best = self._greedy()
        if not len(base.apart):
            best = self._briefly_exact(best)
        self.notes["converged"] = True
        if self.notes.get("minimal"):
            return best.dfa()
        search = self._search(base, best, self.problem.within("search"), self.problem.training.starts or math.inf)
        self.notes["converged"] = search.settled
        if not search.settled:
            self.doubts.append(UNSETTLED)
        return search.best.dfa()

    def exact(self) -> DFA:
        base, merged = self._greedy()
        best = _complete(merged)
        found = self._smallest(best.states)
        if not self.notes["minimal"]:  # a better automaton to fall back on, which may also save the last limit
            share = self.problem.budget.at_most(self.problem.budget.seconds_left / 4)
            search = self._search(base, merged, dataclasses.replace(self.problem.within("fallback"), budget=share), 3)
            best = min(best, _complete(search.best), key=lambda dfa: dfa.states)
            found = self._smallest(best.states, self.problem.within("exact"))
        if self.notes["minimal"]:
            Checkpoints(self.problem).finish()
        else:
            finding = f"the smallest automaton has between {self.notes['lower_bound']} and {best.states} states"
            self.doubts.append(Doubt("unfinished", finding, "give the proof more `seconds`"))
        return found.looped().dfa() if found else best

    @property
    def sketch(self) -> Sketch:
        """The examples, before any merge that they do not force."""
        return self._completion.sketch

    def _settled(self) -> DFA | None:
        """The right completion, unless it would only memorise the accepted words."""
        dfa = self._completion.automaton().minimize()
        if len(self.facts.false_in(dfa)) or not self._completion.settles(dfa):
            return None
        self.notes.update(method="completion", extended=False)
        return dfa

    def _doubt_one_label(self) -> None:
        if APART not in self.facts.kind:
            finding = "every word has the same label, so the smallest automaton gives that label to all words"
            remedy = "add words with the other label, or learn a probabilistic automaton"
            self.doubts.append(Doubt("one-class", finding, remedy))

    def _search(self, base: Sketch, best: Sketch, problem: Problem, rounds: float) -> Search:
        workers = SearchWorkers(base, problem.budget, self._workers, self._ray)
        search = Search(workers, best, problem.seed, rounds, _quickly_separated)
        drive(problem, search)
        return search

    def _greedy(self, by_evidence: bool = True) -> tuple[Sketch, Sketch]:
        """The sketch to merge, and the result. Where merging leaves two words inseparable, they get a witness first."""
        base, budget = self.sketch, self.problem.budget
        while True:
            if self._score:
                merged, finished = by_score(base, self._score, [None, True, False], budget)
            else:
                merged, finished = greedy.edsm(base, budget, self._watch) if by_evidence else greedy.rpni(base, budget)
            if not finished and not self.notes.get("cut_short"):
                self.notes["cut_short"] = True
                self.doubts.append(CUT_SHORT)
            if separated := _quickly_separated(merged):
                return base, separated
            base = self._separated(base, merged.collisions())

    def _briefly_exact(self, best: Sketch) -> Sketch:
        self.notes["minimal"] = False
        if best.states > _PROVABLE and convincing(best, self.sketch):
            return best
        return self._smallest(best.states) or best

    def _smallest(self, states: int, problem: Problem | None = None) -> Sketch | None:
        """A smallest automaton, if one with fewer than `states` is found. It raises the lower bound.

        The attempt is a short one, unless it has a problem of its own to keep its state in.
        """
        distinct = int(self.facts.count[self.facts.kind == APART].max(initial=1))
        effort = Effort(math.inf if problem else SHORT_ATTEMPT * DEAD_ENDS_IN_SLICE, self.problem.budget)
        search = SmallestSearch(self.sketch, self.notes.get("lower_bound", distinct), states - 1, effort)
        if problem:
            self.notes["minimal"] = drive(problem, search, stop=lambda: search.spent)
        else:
            self.notes["minimal"] = not any(search.spent for _ in search.steps())
        self.notes["lower_bound"] = min(search.quotients.limit, states)
        return search.found

    def _separated(self, sketch: Sketch, wanted: list[tuple[int, int]] | None = None) -> Sketch:
        separation = Separation(sketch, Effort(MAX_DEAD_ENDS).spend)
        try:
            if found := separation.run(wanted):
                return found
        except EffortSpent:
            raise LimitError(
                f"no way to make every `not equiv` true was found in {MAX_DEAD_ENDS:,} tries; "
                "add `accept` and `not accept` examples that tell those words apart"
            ) from None
        raise clashes.inseparable(self.facts, separation.stuck)


def _quickly_separated(sketch: Sketch) -> Sketch | None:
    with contextlib.suppress(EffortSpent):
        return Separation(sketch, Effort(DEAD_ENDS_IN_SLICE).spend).run()
    return None


def _complete(sketch: Sketch) -> DFA:
    looped = sketch.looped()
    if not len(sketch.apart):
        return looped.dfa()
    fitting = [sketch] if looped.collisions() else [looped, sketch]
    return min((each.dfa().minimize().complete() for each in fitting), key=lambda dfa: dfa.states)
