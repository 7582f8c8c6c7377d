"""From counted automata to one probabilistic automaton: smoothing, and mixing by held-out likelihood."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from instantiations.regular.automata.probabilistic import ProbabilisticAutomaton

_UNSEEN = 0.25  # events that each state is expected to have missed, besides one for each that it saw only once
_WAYS_BACK = 8  # the most states that an escape leads to, for each symbol
_STAY = 0.1  # the probability that an escape is followed by another
_NEGLIGIBLE = 0.01  # A component with less weight is dropped.


class Counted(NamedTuple):
    """An automaton with how often each transition was taken, and each state ended a trace. It starts in state 0."""

    stops: np.ndarray
    singles: np.ndarray  # for each state, how many of its transitions and its ending were seen just once
    source: np.ndarray
    symbol: np.ndarray
    target: np.ndarray
    counts: np.ndarray


def mixture(alphabet: Sequence[str], components: Sequence[Counted], weights: Sequence[float]) -> ProbabilisticAutomaton:
    """The components side by side, with a last state that can emit anything and leads back into them.

    How often a state escapes to it is the Good-Turing estimate of what that state has not seen.
    """
    firsts = np.cumsum([0, *(len(part.stops) for part in components)])
    last, share = int(firsts[-1]), np.repeat(weights, np.diff(firsts))
    stops, symbol, counts = (
        np.concatenate([getattr(p, name) for p in components]) for name in ("stops", "symbol", "counts")
    )
    source = np.concatenate([part.source + first for part, first in zip(components, firsts, strict=False)])
    target = np.concatenate([part.target + first for part, first in zip(components, firsts, strict=False)])
    unseen = _UNSEEN + np.concatenate([part.singles for part in components])
    totals = stops + np.bincount(source, counts, last) + unseen

    flow = counts * share[source]
    frequency = np.append(np.bincount(symbol, flow, len(alphabet)), stops @ share) + 1
    frequency /= frequency.sum()
    back_symbol, back_target, back_share = _ways_back(symbol, target, flow, last)
    staying = 1 - (1 - _STAY) * np.bincount(back_symbol, back_share, len(alphabet))
    initial = np.zeros(last + 1)
    initial[firsts[:-1]] = weights
    return ProbabilisticAutomaton.from_arrays(
        alphabet,
        initial,
        np.append(stops / totals, frequency[-1]),
        np.append(unseen / totals, 0),
        np.concatenate([source, np.full(len(back_symbol) + len(alphabet), last)]),
        np.concatenate([symbol, back_symbol, np.arange(len(alphabet))]),
        np.concatenate([target, back_target, np.full(len(alphabet), last)]),
        np.concatenate(
            [counts / totals[source], (1 - _STAY) * back_share * frequency[back_symbol], staying * frequency[:-1]]
        ),
    )


def stacked(scores: np.ndarray) -> np.ndarray:
    """The weights under which a mixture gives held-out traces the most likelihood. `scores` is `[component, trace]`."""
    odds, weights = np.exp(scores - scores.max(axis=0)), np.full(len(scores), 1 / len(scores))
    for _ in range(200):  # expectation maximisation
        weights *= (odds / (weights @ odds)).mean(axis=1)
    weights[weights < min(_NEGLIGIBLE, weights.max())] = 0
    return weights / weights.sum()


def _ways_back(symbol: np.ndarray, target: np.ndarray, flow: np.ndarray, states: int) -> tuple[np.ndarray, ...]:
    """For each symbol, the states that it most often leads to, with their shares."""
    keys, index = np.unique(symbol.astype(np.int64) * states + target, return_inverse=True)
    symbol, target, flow = keys // states, keys % states, np.bincount(index, flow)
    order = np.lexsort((-flow, symbol))
    kept = order[np.arange(len(order)) - np.searchsorted(symbol, symbol[order]) < _WAYS_BACK]
    return symbol[kept], target[kept], flow[kept] / np.bincount(symbol[kept], flow[kept])[symbol[kept]]
