"""The probabilistic automata, as the family that fills `log_probability`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from algebra import Algebra, Apply, Doubt, Family, Found, InputError, Problem, Solution, Symbol, drive
from algebra.typing import Filling, Stored
from instantiations.regular.automata.probabilistic import ProbabilisticAutomaton
from instantiations.regular.automata.words import Word, Words, as_list, symbol_name
from instantiations.regular.merging.family import automaton_in, check_method
from instantiations.regular.traces.ensemble import Ensemble
from instantiations.regular.traces.observations import column_of

METHODS = ("merging", "gibbs")


@dataclass(frozen=True)
class LogProbability:
    """The natural logarithm of the probability that an automaton gives to a trace."""

    automaton: ProbabilisticAutomaton

    def __call__(self, trace: Word) -> float:
        return float(self.batched([trace])[0])

    def batched(self, traces: Iterable[Word]) -> np.ndarray:
        return self.automaton.log_probabilities(traces)


class ProbabilisticAutomata(Family):
    """The probabilistic automata. The one that is learned is meant to give new traces the most likelihood.

    `seconds` buys more and longer chains of sampling. So does `starts`, their number, in a way that can be repeated.

    Without either, one short chain runs, and the same seed gives the same model.

    Args:
        method: "merging" for a deterministic automaton, or "gibbs" for a mixture of non-deterministic ones. Without
            one, both are tried, and mixed by the likelihood of held-out traces.
        alphabet: Further symbols, which are possible though the traces lack them.

    >>> ProbabilisticAutomata("merging", alphabet=["open", "close"]).alphabet
    ('close', 'open')
    """

    fit_options = frozenset({"starts"})

    def __init__(self, method: str | None = None, *, alphabet: Iterable[str] = ()) -> None:
        check_method(method, METHODS)
        symbols = alphabet if isinstance(alphabet, str) else as_list(alphabet, "symbols of the alphabet")
        self.method, self.alphabet = method, tuple(sorted(set(map(symbol_name, symbols))))

    def check(self, hole: Symbol) -> None:
        if hole.arity != 1 or hole.result.finite:
            raise InputError(f"a probabilistic automaton fills a hole from a trace to a number, not {hole}")

    def solve(self, problem: Problem) -> Solution:
        if problem.task.goal != "max" or problem.task.combine not in ("mean", "sum"):
            raise InputError('a probabilistic automaton is learned with goal="max" and combine="mean" or "sum"')
        if problem.training.starts and self.method == "merging":
            raise InputError("the option starts counts chains of sampling, which the method merging does not have")
        traces = []
        for part in problem.examples:
            if not isinstance(part.term, Apply) or part.term.symbol != problem.holes[0]:
                raise InputError(f"the term is {problem.holes[0].name}[x], not {part.term!r}")
            traces += column_of(part, part.term.args[0])
        words = Words.of(traces).over(self.alphabet)
        ensemble = Ensemble(words, self.method, problem.training.starts, problem.budget, problem.seed)
        ended, weights = drive(problem, ensemble), ensemble.weights()
        automaton = ensemble.automaton(weights)
        notes = {
            "method": self.method or "merging+gibbs",
            "states": automaton.states,
            "components": int(np.count_nonzero(weights)),
            "deterministic": self.method != "gibbs" and bool(weights[0] == 1),
        }
        doubts = [] if ended else [Doubt("unfinished", "not every component was learned", "give it more `seconds`")]
        found = Found(automaton.log_probabilities(words), np.zeros((len(words), 0), int))
        return Solution({problem.holes[0].name: LogProbability(automaton)}, notes=notes, doubts=doubts, found=found)

    def store(self, filling: Filling) -> Stored:
        return automaton_in(filling).stored()

    def restore(self, algebra: Algebra, holes: Sequence[Symbol], stored: Stored) -> Filling:
        return {holes[0].name: LogProbability(ProbabilisticAutomaton.restored(stored))}

    def describe(self, filling: Filling) -> str:
        return repr(automaton_in(filling))
