"""Several probabilistic automata for the same traces, mixed by the likelihood of traces that they have not seen.

No one learner suits every source. State merging finds a deterministic one quickly and exactly; Gibbs sampling finds
hidden Markov models and other non-deterministic ones, but each chain finds a different approximation.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from algebra import Budget, Stopwatch, Workers
from algebra.typing import Stored
from instantiations.regular.automata.probabilistic import ProbabilisticAutomaton
from instantiations.regular.automata.words import Words
from instantiations.regular.traces import frequencies
from instantiations.regular.traces.chains import ChainRun
from instantiations.regular.traces.mixtures import Counted, mixture, stacked

HELD_OUT = 0.1  # of the traces, until the components are weighed
MAX_THREADS = 8

_FEWEST_TRACES = 20  # With fewer, nothing can be held out.
_MERGING_WORK = 30_000_000  # pairs visited in the local search
_CHAINS = 4  # in a row, among which a budget is shared
_SHORTEST_CHAIN = 10.0  # seconds
_STATES = (32, 64, 96)  # of the chains; fewer mix faster
_IN_USE = 0.001  # the share of the events from which a state counts as used
_BURN_IN, _WEIGHING = 0.6, 0.75  # the parts of a chain's length at which averaging begins, and held-out traces join


class Component(NamedTuple):
    counted: Counted  # on all traces
    scores: np.ndarray  # the log probabilities of the held-out traces, before it had seen them


class Ensemble:
    """A resumable search that adds components. The first is deterministic, unless the method is "gibbs"."""

    def __init__(self, words: Words, method: str | None, chains: int | None, budget: Budget, seed: int) -> None:
        self.words = words.select(np.random.default_rng(seed).permutation(len(words)))
        self.components: list[Component] = []
        self._method, self._budget, self._seed = method, budget, seed
        can_weigh = len(words) >= _FEWEST_TRACES
        self._training = (
            len(words) - math.ceil(HELD_OUT * len(words)) if can_weigh and method != "merging" else len(words)
        )
        self._held_out = self.words.select(np.arange(self._training, len(words)))
        self._threads = min(Workers.cores(), MAX_THREADS)
        if method == "merging" or (method is None and not can_weigh):
            chains = 0
        elif chains is None and budget.limited:
            chains = self._threads * int(min(max(budget.seconds_left / _SHORTEST_CHAIN, 1), _CHAINS))
        elif chains is None:
            chains = 1
        self._scoring_seconds = 0.0  # the longest that one component has taken on the held-out traces
        self._wanted = chains + (method != "gibbs")

    def steps(self) -> Iterator[None]:
        if not self.components and self._method != "gibbs":
            self.components.append(self._merged())
            if self._wanted > 1:
                yield
        with Workers(self._sampled, in_process=True, at_most=self._threads) as workers:
            while (done := len(self.components)) < self._wanted and not self._is_settled():
                rounds = math.ceil((self._wanted - done) / workers.count)
                seconds = self._seconds_for_chains() / rounds
                numbers = range(done, self._wanted)[: workers.count]
                jobs = [{"number": number, "states": self._states(number), "seconds": seconds} for number in numbers]
                self.components += workers.map(jobs)
                if rounds > 1:
                    yield

    def state(self) -> Stored:
        arrays: dict[str, np.ndarray] = {}
        for number, (counted, scores) in enumerate(self.components):
            arrays |= {f"{number}/{name}": array for name, array in {**counted._asdict(), "scores": scores}.items()}
        return len(self.components), arrays

    def restore(self, stored: Stored) -> None:
        count, arrays = stored
        for number in range(count):
            counted = Counted(*(arrays[f"{number}/{name}"] for name in Counted._fields))
            self.components.append(Component(counted, arrays[f"{number}/scores"]))

    def weights(self) -> np.ndarray:
        """Each component's weight. The deterministic one is easier to read, so it stands alone if it does as well."""
        scores = np.array([component.scores for component in self.components])
        if not scores.size:
            return np.full(len(scores), 1 / len(scores))
        weights = stacked(scores)
        used = weights > 0
        gains = np.logaddexp.reduce(scores[used] + np.log(weights[used])[:, None]) - scores[0]
        if self._method is None and gains.sum() <= math.sqrt(len(gains)) * gains.std():
            return (np.arange(len(scores)) == 0).astype(float)
        return weights

    def automaton(self, weights: np.ndarray) -> ProbabilisticAutomaton:
        """The mixture of the components that have any weight."""
        used = np.flatnonzero(weights)
        return mixture(self.words.alphabet, [self.components[n].counted for n in used], weights[used].tolist())

    def _seconds_for_chains(self) -> float:
        """What is left of the budget, less the time that the mixture will need to score all the traces."""
        left = self._budget.seconds_left
        if not self._scoring_seconds:
            return 0.8 * left
        return max(0.9 * left - self._scoring_seconds * self._wanted / HELD_OUT, left / 2)

    def _is_settled(self) -> bool:
        """Whether a budget need not be used up, since two chains have added nothing to the deterministic automaton."""
        return self._budget.limited and self._method is None and len(self.components) > 2 and self.weights()[0] == 1

    def _states(self, number: int) -> int:
        """The size of a chain: the first two in turn, and under a budget then the size that has done best.

        If that is not the least and had no state to spare, the next size gets every other chain.
        """
        first = int(self._method != "gibbs")
        chains = self.components[first:]
        if len(chains) < 2 or not self._budget.limited or not len(self._held_out):
            return _STATES[(number - first) % len(_STATES[:2])]
        best = max(chains, key=lambda chain: chain.scores.sum()).counted
        size, used = len(best.stops), np.bincount(best.source, best.counts) > _IN_USE * best.counts.sum()
        larger = [states for states in _STATES if states > size]
        return larger[0] if larger and size > _STATES[0] and used.sum() > 0.9 * size and number % 2 else size

    def _scores(self, counted: Counted) -> np.ndarray:
        automaton, stopwatch = mixture(self.words.alphabet, [counted], [1.0]), Stopwatch()
        scores = automaton.log_probabilities(self._held_out)
        if self.components:  # The first call also loads the compiled code.
            self._scoring_seconds = max(self._scoring_seconds, stopwatch.seconds)
        return scores

    def _merged(self) -> Component:
        training, random = self.words.select(np.arange(self._training)), np.random.default_rng([self._seed, 0])
        work = _MERGING_WORK * (10 if self._budget.limited else 1)
        share = self._budget.at_most(self._budget.seconds_left / (1 if self._wanted == 1 else 3 * _CHAINS))
        skeleton = frequencies.merged(training, work, share, random)
        scores = self._scores(frequencies.counted(skeleton, training))
        if len(self._held_out):
            skeleton = frequencies.extended(skeleton, self.words, self._budget)
        return Component(frequencies.counted(skeleton, self.words), scores)

    def _sampled(self, number: int, states: int, seconds: float) -> Component:
        run = ChainRun(self.words, states, seconds, self._budget, np.random.default_rng([self._seed, number]))
        run.burn_in(self._training, _BURN_IN)
        scores = self._scores(run.averaged(self._training, _WEIGHING))
        return Component(run.averaged(len(self.words), 1), scores)
