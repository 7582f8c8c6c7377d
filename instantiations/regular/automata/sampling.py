"""Uniform samples of a regular language."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from algebra import InputError, LimitError, whole_number

if TYPE_CHECKING:
    from instantiations.regular.automata.dfa import DFA

MAX_CELLS = 100_000_000  # the length times the states, or times the words


def sample(dfa: DFA, count: int, shortest: int, longest: int, seed: int) -> list[list[int]]:
    """Count the accepted continuations of each length from each state, then walk in proportion to the counts."""
    for name, number in {"count": count, "min_length": shortest, "max_length": longest, "seed": seed}.items():
        whole_number(name, number, 0)
    if longest * max(dfa.states, count) > MAX_CELLS:
        raise LimitError(f"the length times the number of states or of words is over {MAX_CELLS:,}")
    log_counts = np.full((longest + 1, dfa.states), -np.inf)
    log_counts[0, dfa.accepting] = 0
    for length in range(longest):
        np.logaddexp.at(log_counts[length + 1], dfa.source, log_counts[length, dfa.target])
    by_length = log_counts[shortest:, 0]
    if not np.isfinite(by_length).any():
        raise InputError(f"the automaton accepts no word of {shortest} to {longest} symbols")
    random, odds = np.random.default_rng(seed), np.exp(by_length - by_length.max())
    lengths = shortest + random.choice(len(odds), count, p=odds / odds.sum())
    states, codes = np.zeros(count, np.int32), np.zeros((count, longest), np.int32)
    for left in range(lengths.max(initial=0), 0, -1):
        walking, edges = np.flatnonzero(lengths >= left), np.flatnonzero(log_counts[left - 1, dfa.target] > -np.inf)
        source = dfa.source[edges]
        bounds = np.append(0, np.exp(log_counts[left - 1, dfa.target[edges]] - log_counts[left, source]).cumsum())
        first, past = (np.searchsorted(source, states[walking], side) for side in ("left", "right"))
        drawn = np.searchsorted(bounds, bounds[first] + random.random(len(walking)), "right") - 1
        taken = edges[np.minimum(drawn, past - 1)]  # rounding may overshoot a state's last transition
        states[walking], codes[walking, longest - left] = dfa.target[taken], dfa.symbol[taken]
    return [row[longest - length :].tolist() for row, length in zip(codes, lengths, strict=True)]
