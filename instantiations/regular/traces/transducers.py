"""The Mealy machines and the Moore machines, as families that fill `respond`."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from algebra import Algebra, Doubt, Family, Found, InputError, Problem, Solution, Symbol, drive
from algebra.typing import Filling, JsonObject, Stored
from instantiations.regular.automata.machines import MACHINES, Machine, Outputs
from instantiations.regular.automata.words import Word
from instantiations.regular.completion.sketch import Sketch
from instantiations.regular.merging import greedy
from instantiations.regular.merging.evidence import structure_bits
from instantiations.regular.merging.family import automaton_in, check_method
from instantiations.regular.merging.methods import CUT_SHORT, UNSETTLED
from instantiations.regular.merging.scores import Score, by_score
from instantiations.regular.merging.search import DEFAULT_SECONDS
from instantiations.regular.traces.cautious import CautiousMerger, MachineSearch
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

    A transition that no trace took stays missing. A Moore trace may have one more output than inputs, of which the
    first is the start's.

    Args:
        kind: "mealy" or "moore".
        method: "rpni", "edsm" or "search". Without one, a few greedy passes merge by the evidence in bits, and the
            shortest result is kept. "search" goes on from there.
        score: A function from a `Merge` to a number, which takes the place of EDSM's evidence.

    >>> Transducers("moore", "edsm").kind
    'moore'
    """

    fit_options = frozenset({"starts"})

    def __init__(self, kind: str = "mealy", method: str | None = None, *, score: Score | None = None) -> None:
        if kind not in MACHINES:
            raise InputError(f"a machine's kind is mealy or moore, not {kind!r}")
        check_method(method, METHODS, score)
        self.kind, self.method, self.score = kind, method, score

    def check(self, hole: Symbol) -> None:
        if hole.arity != 1:
            raise InputError(f"a machine fills a hole from a trace to its outputs, not {hole}")

    def solve(self, problem: Problem) -> Solution:
        observed = Observations.of(problem.examples, self.kind)
        notes: JsonObject = {"method": self.method or ("edsm" if self.score else "evidence")}
        if self.method == "search":
            merged, notes["converged"] = _searched(observed.sketch, problem)
            doubts = [] if notes["converged"] else [UNSETTLED]
        else:
            merged, finished = self._merged(observed, problem)
            doubts = [] if finished else [CUT_SHORT]
        if not doubts and 2 * structure_bits(merged.states, len(merged.source)) > observed.sketch.weight[0]:
            finding = "the machine is so large for so few outputs that it may fit them by chance"
            doubts.append(Doubt("chance-fit", finding, "add traces, and check that the system is deterministic"))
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
        """The result of greedy merging, and whether time allowed all of it."""
        if self.score:
            return by_score(observed.sketch, self.score, observed.label_names, problem.budget)
        if self.method in ("rpni", "edsm"):
            return getattr(greedy, self.method)(observed.sketch, problem.budget)
        merger = CautiousMerger(observed.sketch, problem.budget)
        return merger.best_pass().automaton, not merger.cut_short


def _searched(sketch: Sketch, problem: Problem) -> tuple[Sketch, bool]:
    """The shortest machine that the search finds, and whether it has settled."""
    rounds = problem.training.starts
    budget = problem.budget if rounds else problem.budget.or_default(DEFAULT_SECONDS)
    merger = CautiousMerger(sketch, budget)
    search = MachineSearch(merger, merger.best_pass(), problem.seed, rounds or math.inf)
    drive(dataclasses.replace(problem, budget=budget), search)
    return search.best.automaton, search.settled
