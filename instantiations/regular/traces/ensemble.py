"""Several probabilistic automata for the same traces, mixed by the likelihood of traces that they have not seen.

No one learner suits every source. State merging finds a deterministic one quickly and exactly; Gibbs sampling finds
hidden Markov models and other non-deterministic ones, but each chain finds a different approximation.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from algebra import Budget, Workers
from instantiations.regular.automata.base import Stored
from instantiations.regular.automata.probabilistic import ProbabilisticAutomaton
from instantiations.regular.automata.words import Words
from instantiations.regular.traces import frequencies
from instantiations.regular.traces.gibbs import Chain
from instantiations.regular.traces.mixtures import Counted, mixture, stacked

HELD_OUT = 0.1  # of the traces, until the components are weighed
MAX_CELLS = 1 << 26  # symbols times states squared, in a chain
MAX_THREADS = 8

_FEWEST_TRACES = 20  # With fewer, nothing can be held out.
_MERGING_WORK = 30_000_000  # pairs visited in the local search
_CHAIN_EVENTS = 6_000_000  # drawn by a chain that has no time of its own
_MOST_SWEEPS = 400, 3000  # of such a chain, and of one that has
_CHAINS = 6  # in a row, among which a budget is shared
_STATES = (64, 96, 32)  # of the chains in turn
_BURN_IN, _WEIGHING = 0.6, 0.75  # the parts of a chain's length at which averaging begins, and held-out traces join
_FIRST_EVENTS = 20_000
_PRIOR_SHARE = 0.06  # the weight of the first prior beside that of the events; with several times more, nothing forms
_MAX_PRIOR, _LAST_PRIOR, _COOLING = 0.3, 0.02, 0.75  # The prior falls to its last value after this part of the burn-in.
_RARE = 0.02  # A transition with a lower mean count is left out.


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
        elif chains is None:
            chains = _CHAINS * self._threads if budget.limited else 1
        self._wanted = chains + (method != "gibbs")

    def steps(self) -> Iterator[None]:
        if not self.components and self._method != "gibbs":
            self.components.append(self._merged())
            if self._wanted > 1:
                yield
        with Workers(self._sampled, in_process=True, at_most=self._threads) as workers:
            while (done := len(self.components)) < self._wanted:
                rounds = math.ceil((self._wanted - done) / workers.count)
                seconds, numbers = 0.95 * self._budget.seconds_left / rounds, range(done, self._wanted)[: workers.count]
                self.components += workers.map({"number": number, "seconds": seconds} for number in numbers)
                if rounds > 1:
                    yield

    def state(self) -> Stored:
        arrays = {}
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

    def _scores(self, counted: Counted) -> np.ndarray:
        return mixture(self.words.alphabet, [counted], [1.0]).log_probabilities(self._held_out)

    def _merged(self) -> Component:
        training, random = self.words.select(np.arange(self._training)), np.random.default_rng([self._seed, 0])
        work = _MERGING_WORK * (10 if self._budget.limited else 1)
        share = self._budget.at_most(self._budget.seconds_left / (1 if self._wanted == 1 else 2 * _CHAINS))
        skeleton = frequencies.merged(training, work, share, random)
        scores = self._scores(frequencies.counted(skeleton, training))
        if len(self._held_out):
            skeleton = frequencies.extended(skeleton, self.words, self._budget)
        return Component(frequencies.counted(skeleton, self.words), scores)

    def _sampled(self, number: int, seconds: float) -> Component:
        """One chain. It begins with few traces and a flat prior, under which it moves freely, and then settles."""
        words, random = self.words, np.random.default_rng([self._seed, number])
        events = words.offsets[1:] + np.arange(1, len(words) + 1)
        room = min(math.isqrt(MAX_CELLS // max(len(words.alphabet), 1)), 8 * math.ceil(math.sqrt(events[-1]) / 16))
        chain = Chain(words, max(min(_STATES[(number - 1) % len(_STATES)], room), 1), random)
        limit = _MOST_SWEEPS[1] * events[-1] if seconds < math.inf else min(_CHAIN_EVENTS, _MOST_SWEEPS[0] * events[-1])
        share, drawn = self._budget.at_most(seconds), 0

        def sweep(traces: int, prior: float) -> float:
            """Sweep once, and give the part of the chain's length that is over."""
            nonlocal drawn
            chain.sweep(traces, prior)
            drawn += events[traces - 1]
            timed = 1 - share.seconds_left / seconds if 0 < seconds < math.inf else float(share.spent)
            return max(drawn / limit, timed)

        def averaged(traces: int, until: float) -> Counted:
            moves, stops, sweeps = np.zeros_like(chain.moves()), np.zeros(chain.states), 0
            while True:
                progress = sweep(traces, _LAST_PRIOR)
                moves, stops, sweeps = moves + chain.moves(), stops + chain.counts.stops, sweeps + 1
                if progress >= until:
                    symbol, source, target = np.nonzero(moves >= _RARE * sweeps)
                    return Counted(
                        stops / sweeps, source, symbol, target, moves[symbol, source, target] / float(sweeps)
                    )

        progress = 0.0
        while (part := progress / _BURN_IN) < 1:
            wanted = _FIRST_EVENTS * max(events[self._training - 1] / _FIRST_EVENTS, 1) ** part
            traces = min(max(int(np.searchsorted(events, wanted)), 1), self._training)
            flat = min(_PRIOR_SHARE * events[traces - 1] / max(chain.moves().size, 1), _MAX_PRIOR)
            progress = sweep(traces, flat * (_LAST_PRIOR / flat) ** max((part - _COOLING) / (1 - _COOLING), 0))
        scores = self._scores(averaged(self._training, _WEIGHING))
        return Component(averaged(len(words), 1), scores)
