"""Weighing the exact fit against smaller automata with exceptions.

The exact fit stands unless an explanation with exceptions is decisively shorter and credible. Clean data should cost
little more than their exact fit, so the full search starts only once a short probe has seen signs of wrong labels.
"""

import dataclasses
import math

import numpy as np

from algebra import Doubt, Problem, drive
from algebra.typing import JsonObject
from instantiations.regular.automata.dfa import DFA
from instantiations.regular.completion.clashes import Contradiction
from instantiations.regular.completion.prefix_tree import Completion
from instantiations.regular.merging.methods import CHANCE_FIT, Learner
from instantiations.regular.merging.noise import DECISIVE, Labels, NoisySearch
from instantiations.regular.merging.search import DEFAULT_SECONDS

_RARE = 16  # No transition that so many words take is there for the sake of a wrong label.
_STRUCTURE = 0.04  # the share of the labels' bits that a probe must explain for the search to go on
_FAR_SHORTER = 0.8  # An explanation with this share of the bits is worth a word, even if it is not taken.
_LEAST_PROBE = 50_000  # pairs, which take under a millisecond
_PROBE_AFTER_PROOF = 10_000_000  # a probe's work where the exact fit has spent three times as much in vain
_PROBE_IN_EDSM = 0.05  # a probe's share of the work of a long exact fit,
_LONG_EDSM = 200_000_000  # which has visited so many pairs.
_PATIENCE, _PATIENCE_WITH_BUDGET = 2, 6  # rounds without a gain

Outcome = tuple[DFA, JsonObject, list[Doubt]]  # with its notes


class _Overtaken(Exception):
    """The exact fit is already longer than a credible explanation, before it is finished."""


class Outvoting:
    """One run on labelled words. `rate` is that of wrong labels, or None if it is to be estimated."""

    def __init__(self, completion: Completion, problem: Problem, rate: float | None) -> None:
        self._completion, self._problem, self._labels = completion, problem, Labels(completion, rate)
        self._search: NoisySearch | None = None
        self._next_probe: float = _LONG_EDSM

    def run(self) -> Outcome:
        try:
            learner = Learner(self._completion, self._problem, watch=self._watch)
            exact: Outcome = learner.run(None), learner.notes, learner.doubts
        except _Overtaken:
            return self._outcome(self._searched())
        except Contradiction:
            ended = self._searched()
            if self._labels.rate is None and not self._begun().best.credible:
                raise
            return self._outcome(ended)
        dfa = exact[0]
        exact_bits = self._labels.exact_bits(dfa.states, len(dfa.source))
        if self._labels.rate is not None:
            ended = self._searched()
            return self._outcome(ended) if self._begun().best.bits < exact_bits else exact
        ended = self._searched() if self._has_signs(learner, dfa, exact_bits) else True
        if self._search is None or self._search.best.bits > exact_bits - DECISIVE:
            return exact
        best = self._search.best
        if best.errors and best.credible and not self._labels.spares_repeats(best):
            return self._outcome(ended)
        size = f"an automaton of {best.automaton.states:,} states"
        if not best.errors and best.bits < _FAR_SHORTER * exact_bits:
            learner.doubts.append(Doubt("too-large", f"{size} fits every label too", "use the method `search`"))
        elif best.errors and best.bits < min(self._labels.unexplained_bits / 2, _FAR_SHORTER * exact_bits):
            finding = f"{size} fits all but {best.errors:,} labels, though its errors do not look like chance"
            learner.doubts.append(Doubt("wrong-labels", finding, "if labels may be wrong, give their rate as `noise`"))
        return exact

    def _has_signs(self, learner: Learner, exact: DFA, exact_bits: float) -> bool:
        """Whether a probe finds exceptions that shorten the explanation.

        An exact fit pays for each wrong label with transitions that few words take. The probe begins without those,
        and its work grows with their number.
        """
        labels = self._labels
        shortest = min(exact_bits - DECISIVE, (1 - _STRUCTURE) * labels.unexplained_bits - DECISIVE)
        if shortest < labels.exception_bits(1):
            return False
        uses = exact.uses(labels.words)
        if uses.min(initial=_RARE) >= _RARE:
            return False
        common = uses >= max(_RARE, np.median(uses) / 2)
        edges = exact.source[common], exact.symbol[common], exact.target[common]
        search = self._begun(DFA.from_arrays(exact.alphabet, exact.accepting, *edges))
        if "lower_bound" in learner.notes and not learner.notes["minimal"]:
            search.probe(_PROBE_AFTER_PROOF)
        elif search.best.errors:
            search.probe(max(int((uses < _RARE).sum()) * learner.sketch.states, _LEAST_PROBE))
        if not search.best.errors or labels.spares_repeats(search.best):
            return False
        return search.best.bits < shortest or (CHANCE_FIT in learner.doubts and self._problem.budget.limited)

    def _watch(self, work: int, reds: int) -> None:
        """Probe for wrong labels whenever the work has doubled, since with them an exact fit can take hours."""
        if work >= self._next_probe:
            self._begun().probe(_PROBE_IN_EDSM * work)
            self._next_probe = 2 * work if self._begun().best.errors else math.inf
        best = self._search and self._search.best
        if best and best.errors and best.credible and best.bits < self._labels.exact_bits(reds, 2 * reds) - DECISIVE:
            raise _Overtaken

    def _begun(self, guide: DFA | None = None) -> NoisySearch:
        if self._search is None:
            patience = _PATIENCE_WITH_BUDGET if self._problem.budget.limited else _PATIENCE
            self._noisy = dataclasses.replace(
                self._problem.within("noise"), budget=self._problem.budget.or_default(DEFAULT_SECONDS)
            )
            self._search = NoisySearch(self._labels, self._noisy.budget, self._problem.seed, patience, guide)
        return self._search

    def _searched(self) -> bool:
        """Run the full search, and say whether it came to its end."""
        search = self._begun()
        return drive(self._noisy, search)

    def _outcome(self, ended: bool) -> Outcome:
        best, count = self._begun().best, self._labels.count
        dfa, doubts = best.dfa().minimize(), []
        if best.errors:
            finding = f"{best.errors:,} of the {count:,} labels were outvoted, and are listed as `suspects`"
            doubts.append(Doubt("wrong-labels", finding, "check them, or set `noise` to 0 to agree with every label"))
        if not ended:
            doubts.append(Doubt("unfinished", "the search among wrong labels was stopped", "give it more `seconds`"))
        elif not best.credible:
            finding = "the automaton explains the labels poorly, so its errors may be its own and not theirs"
            doubts.append(Doubt("chance-fit", finding, "add examples"))
        notes = {"method": "outvoting", "states": dfa.states, "noise": best.errors / count, "converged": ended}
        return dfa, notes, doubts
