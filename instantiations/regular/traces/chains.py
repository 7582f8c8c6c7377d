"""The schedule of one Gibbs chain: its burn-in, and the averaging of its samples."""

import math

import numpy as np

from algebra import Budget
from instantiations.regular.automata.words import Words
from instantiations.regular.traces.gibbs import Chain
from instantiations.regular.traces.mixtures import Counted

MAX_CELLS = 1 << 26  # symbols times states squared

_EVENTS = 12_000_000  # drawn by a chain that has no time of its own
_MOST_SWEEPS, _MOST_TIMED_SWEEPS = 400, 4000
_FIRST_EVENTS = 20_000
_PRIOR_SHARE = 0.02  # the prior's weight beside that of the events; with ten times more, no structure forms
_MAX_PRIOR, _LAST_PRIOR = 0.1, 0.03
_COOLING = 0.75  # After this part of the burn-in, the prior falls to its last value.
_RARE = 0.02  # A transition with a lower mean count is left out.


class ChainRun:
    """A chain of at most so many states. It runs for `seconds`, or if those are infinite for a fixed work."""

    def __init__(self, words: Words, states: int, seconds: float, budget: Budget, random: np.random.Generator) -> None:
        self._events = words.offsets[1:] + np.arange(1, len(words) + 1)  # up to each word, with the endings
        total = int(self._events[-1])
        room = min(math.isqrt(MAX_CELLS // max(len(words.alphabet), 1)), 8 * math.ceil(math.sqrt(total) / 16))
        self._chain, self._drawn = Chain(words, max(min(states, room), 1), random), 0
        self._length = _MOST_TIMED_SWEEPS * total if seconds < math.inf else min(_EVENTS, _MOST_SWEEPS * total)
        self._seconds, self._budget = seconds, budget.at_most(seconds)

    @property
    def progress(self) -> float:
        """The part of the chain's length that is over."""
        if self._budget.spent:
            return 1.0
        timed = 1 - self._budget.seconds_left / self._seconds if self._seconds < math.inf else 0
        return max(self._drawn / self._length, timed)

    def burn_in(self, traces: int, until: float) -> None:
        """Begin with few of the first so many traces and a flat prior, under which the chain moves freely."""
        growth = max(self._events[traces - 1] / _FIRST_EVENTS, 1)
        while (part := self.progress / until) < 1:
            count = min(max(int(np.searchsorted(self._events, _FIRST_EVENTS * growth**part)), 1), traces)
            flat = min(_PRIOR_SHARE * self._events[count - 1] / max(self._chain.moves().size, 1), _MAX_PRIOR)
            self._sweep(count, flat * (_LAST_PRIOR / flat) ** max((part - _COOLING) / (1 - _COOLING), 0))

    def averaged(self, traces: int, until: float) -> Counted:
        """The mean counts of one or more sweeps over the first so many traces."""
        chain, sweeps = self._chain, 0
        moves, (stops, singles) = np.zeros(chain.moves().shape), np.zeros((2, chain.states))
        while not sweeps or self.progress < until:
            self._sweep(traces, _LAST_PRIOR)
            moves += chain.moves()
            stops += chain.counts.stops
            singles += (chain.moves() == 1).sum(axis=(0, 2)) + (chain.counts.stops == 1)
            sweeps += 1
        symbol, source, target = np.nonzero(moves >= _RARE * sweeps)
        return Counted(stops / sweeps, singles / sweeps, source, symbol, target, moves[symbol, source, target] / sweeps)

    def _sweep(self, traces: int, prior: float) -> None:
        self._chain.sweep(traces, prior)
        self._drawn += int(self._events[traces - 1]) + self._chain.moves().size // 1000  # Large tables take time too.
