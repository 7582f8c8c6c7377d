"""The Mealy machines and the Moore machines, as families that fill `respond`."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from algebra import Algebra, Budget, Doubt, Family, Found, InputError, Problem, Solution, Symbol, drive
from instantiations.regular.automata.base import Stored
from instantiations.regular.automata.machines import MACHINES, Machine, Outputs
from instantiations.regular.automata.words import Word
from instantiations.regular.completion.sketch import Sketch
from instantiations.regular.merging import greedy
from instantiations.regular.merging.evidence import convincing, information
from instantiations.regular.merging.family import Filling, automaton_in, check_method
from instantiations.regular.merging.jobs import SearchWorkers
from instantiations.regular.merging.methods import CHANCE_FIT, CUT_SHORT, UNSETTLED
from instantiations.regular.merging.posterior import Merger
from instantiations.regular.merging.scores import Score, by_score
from instantiations.regular.merging.search import DEFAULT_SECONDS, Search
from instantiations.regular.traces.observations import Observations

METHODS = ("rpni", "edsm", "search")


@dataclass(frozen=True)
class Respond:
    """A machine's outputs on a trace: the one before any input, and then the one after each."""

    automaton: Machine

    def __call__(self, inputs: Word) -> Outputs:
        return self.automaton.initial_output, *self.automaton(inputs)

    def batched(self, traces: Iterable[Word]) -> np.ndarray:
        initial, answers = self.automaton.initial_output, self.automaton.run(traces)
        return np.fromiter(((initial, *outputs) for outputs in answers), object, len(answers))


class Transducers(Family):
    """The Mealy or the Moore machines. The one that is learned gives every observed output.

    Args:
        kind: "mealy" or "moore".
        method: "rpni", "edsm" or "search". Without one, the heaviest state is decided first, by its evidence in bits.
        workers: The number of processes for `search`. By default it runs on threads.
        ray: True or an address, to run `search` on a Ray cluster.
        score: A function from a `Merge` to a number, which takes the place of EDSM's evidence.

    >>> Transducers("moore", "edsm").kind
    'moore'
    """

    fit_options = frozenset({"starts"})

    def __init__(
        self,
        kind: str = "mealy",
        method: str | None = None,
        workers: int | None = None,
        ray: bool | str = False,
        *,
        score: Score | None = None,
    ) -> None:
        if kind not in MACHINES:
            raise InputError(f"a machine's kind is mealy or moore, not {kind!r}")
        check_method(method, METHODS, workers, ray, score)
        self.kind, self.method, self.workers, self.ray, self.score = kind, method, workers, ray, score

    def fingerprint(self) -> object:
        return self.kind, self.method, self.score

    def check(self, hole: Symbol) -> None:
        if hole.arity != 1:
            raise InputError(f"a machine fills a hole from a trace to its outputs, not {hole}")

    def solve(self, problem: Problem) -> Solution:
        observed = Observations.of(problem.examples, self.kind)
        notes: dict[str, Any] = {"method": self.method or ("edsm" if self.score else "evidence")}
        merged, finished = self._merged(observed, problem)
        doubts: list[Doubt] = [] if finished else [CUT_SHORT]
        if self.method == "search":
            search = self._searched(observed.sketch, merged, problem)
            merged, notes["converged"] = search.best, search.settled
            doubts = [] if search.settled else [UNSETTLED]
        elif finished and merged.states > 1 and not convincing(merged, observed.sketch):
            doubts.append(CHANCE_FIT)
        machine = observed.machine(merged)
        notes["states"] = machine.states
        found = Found(np.ones(len(problem.corpus), bool), np.zeros((len(problem.corpus), 0), int))
        return Solution({problem.holes[0].name: Respond(machine)}, True, notes=notes, doubts=doubts, found=found)

    def store(self, filling: Filling) -> Stored:
        content, arrays = automaton_in(filling).stored()
        return [self.kind, content], arrays

    def restore(self, algebra: Algebra, holes: Sequence[Symbol], stored: Stored) -> Filling:
        (kind, content), arrays = stored
        return {holes[0].name: Respond(MACHINES[kind].restored((content, arrays)))}

    def describe(self, filling: Filling) -> str:
        return repr(automaton_in(filling))

    def _merged(self, observed: Observations, problem: Problem) -> tuple[Sketch, bool]:
        """The result of one greedy pass, and whether time allowed all of it."""
        if self.score:
            return by_score(observed.sketch, self.score, observed.label_names, problem.budget)
        if self.method in ("rpni", "edsm"):
            return getattr(greedy, self.method)(observed.sketch, problem.budget)
        return Merger(observed.sketch, information(observed.sketch), Budget()).greedy().automaton, True

    def _searched(self, sketch: Sketch, best: Sketch, problem: Problem) -> Search:
        rounds = problem.training.starts
        budget = problem.budget if rounds else problem.budget.or_default(DEFAULT_SECONDS)
        search = Search(SearchWorkers(sketch, budget, self.workers, self.ray), best, problem.seed, rounds or math.inf)
        drive(dataclasses.replace(problem, budget=budget), search)
        return search
