"""Non-deterministic probabilistic automata by collapsed Gibbs sampling.

The probabilities of each state have a Dirichlet prior and are integrated out. What is sampled is the state after each
event. A block of events is taken out of the counts, and its states are drawn again together, by filtering forwards and
sampling backwards under the counts of all the others. The counts are sparse, and a step costs only the rows in use.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32, uintp

from instantiations.regular.automata.compiled import inlined, numerical, signed
from instantiations.regular.automata.words import Words

BLOCK = 48  # the most events that are drawn together
UNASSIGNED = -1


class Counts(NamedTuple):
    """How often the sampled paths take each transition. Every path begins in state 0."""

    moves: np.ndarray  # [symbol, source, target], flat
    stops: np.ndarray  # [state]
    totals: np.ndarray  # [state]: its moves and stops
    emitted: np.ndarray  # [symbol, source]
    sources: np.ndarray  # [symbol, place]: the states that have emitted it
    used: np.ndarray  # [symbol]: how many those are


class Chain:
    """One Markov chain over the hidden states of some words. It has seen the first `seen` of them."""

    def __init__(self, words: Words, states: int, random: np.random.Generator) -> None:
        self.words, self.states, self.random, self.seen = words, states, random, 0
        symbols = len(words.alphabet)
        self.path = np.full(len(words.codes), UNASSIGNED, np.int16)
        self.counts = Counts(
            np.zeros(symbols * states * states, float32),
            np.zeros(states, np.int64),
            np.zeros(states, np.int64),
            np.zeros((symbols, states), np.int64),
            np.zeros((symbols, states), np.int64),
            np.zeros(symbols, np.int64),
        )
        self._scratch = np.zeros((BLOCK + 2) * states, float32), np.zeros(BLOCK + 1, float32), np.zeros(states, float32)

    def sweep(self, words: int, concentration: float) -> None:
        """Draw the paths of the first so many words, under a prior with this weight on each transition."""
        offsets = self.words.offsets[: words + 1]
        uniform, shift = self.random.random(offsets[-1], float32), int(self.random.integers(BLOCK))
        prior = float32(concentration)
        _sweep(self.counts, self.words.codes, offsets, self.seen, self.path, uniform, shift, prior, *self._scratch)
        self.seen = max(self.seen, words)

    def moves(self) -> np.ndarray:
        """The counts as `[symbol, source, target]`."""
        return self.counts.moves.reshape(-1, self.states, self.states)


@numerical
def _tally(
    counts: Counts, codes: np.ndarray, path: np.ndarray, first: int, past: int, state: int, ends: bool, change: int
) -> None:
    """Add a block's path to the counts, or with a `change` of -1 take it out."""
    states = len(counts.stops)
    for position in range(first, past):
        code, target = codes[position], signed(path[position])
        counts.moves[(code * states + state) * states + target] += change
        counts.totals[state] += change
        counts.emitted[code, state] += change
        if counts.emitted[code, state] == 0:
            place = 0
            while counts.sources[code, place] != state:
                place += 1
            counts.used[code] -= 1
            counts.sources[code, place] = counts.sources[code, counts.used[code]]
        elif counts.emitted[code, state] == change:
            counts.sources[code, counts.used[code]] = state
            counts.used[code] += 1
        state = target
    if ends:
        counts.stops[state] += change
        counts.totals[state] += change


@inlined
def _advance(counts: Counts, code: int, weights: np.ndarray, at: int, floor: float) -> None:
    """From the row of `weights` that begins `at`, make the next: the mass that reaches each state by this symbol."""
    states, moves, sources, used = len(counts.stops), counts.moves, counts.sources, counts.used[code]
    following, matrix = at + states, code * states * states
    for target in range(states):
        weights[uintp(following + target)] = floor
    for place in range(0, used, 4):  # Four rows at once save most of the loads and stores.
        a, b = sources[code, place], sources[code, min(place + 1, used - 1)]
        c, d = sources[code, min(place + 2, used - 1)], sources[code, min(place + 3, used - 1)]
        of_a, of_b = weights[uintp(at + a)], weights[uintp(at + b)] * float32(place + 1 < used)
        of_c, of_d = (
            weights[uintp(at + c)] * float32(place + 2 < used),
            weights[uintp(at + d)] * float32(place + 3 < used),
        )
        a, b, c, d = matrix + a * states, matrix + b * states, matrix + c * states, matrix + d * states
        for target in range(states):
            pair = of_a * moves[uintp(a + target)] + of_b * moves[uintp(b + target)]
            weights[uintp(following + target)] += (
                pair + of_c * moves[uintp(c + target)] + of_d * moves[uintp(d + target)]
            )


@inlined
def _drawn(weights: np.ndarray, at: int, states: int, point: float | np.floating) -> int:
    """The state in whose share of a row of weights a point falls."""
    state = 0
    while state < states - 1 and point >= weights[uintp(at + state)]:
        point -= weights[uintp(at + state)]
        state += 1
    return state


@inlined
def _predecessor(
    counts: Counts, code: int, target: int, weights: np.ndarray, at: int, total: float, prior: float32, uniform: float
) -> int:
    """Draw the state before `target`. Its row of weights begins `at`, and adds up to `total`."""
    states = len(counts.stops)
    column, mass = code * states * states + target, prior * total
    for place in range(counts.used[code]):
        source = counts.sources[code, place]
        mass += weights[uintp(at + source)] * counts.moves[uintp(column + source * states)]
    point = uniform * mass
    for place in range(counts.used[code]):
        source = counts.sources[code, place]
        point -= weights[uintp(at + source)] * counts.moves[uintp(column + source * states)]
        if point < 0:
            return source
    return _drawn(weights, at, states, point / prior)


@numerical
def _sweep(
    counts: Counts,
    codes: np.ndarray,
    offsets: np.ndarray,
    seen: int,
    path: np.ndarray,
    uniform: np.ndarray,
    shift: int,
    prior: float32,
    weights: np.ndarray,
    sums: np.ndarray,
    inverse: np.ndarray,
) -> None:
    """Row t of `weights` has the chance of each state after t events, over the state's total count."""
    states = len(counts.stops)
    stop_prior = prior * float32(states)
    state_prior = stop_prior * float32(len(counts.used) + 1)
    for word in range(len(offsets) - 1):
        first, end, state, ends = offsets[word], offsets[word + 1], signed(0), False
        while not ends:
            # A long word is cut at other places in each sweep, since the state at a cut stays as it is.
            past = end if end - first <= BLOCK else first + (shift + 1 if first == offsets[word] else BLOCK)
            ends, length = past == end, past - first
            if word < seen:
                _tally(counts, codes, path, first, past, state, ends, signed(-1))
            for other in range(states):
                inverse[other], weights[other] = float32(1) / (float32(counts.totals[other]) + state_prior), 0
            weights[state] = sums[0] = 1
            for step in range(length):
                at, total, scale = (step + 1) * states, float32(0), float32(1) / sums[step]
                _advance(counts, codes[first + step], weights, at - states, prior * sums[step])
                for other in range(states):
                    weight = weights[uintp(at + other)] * inverse[uintp(other)] * scale
                    weights[uintp(at + other)] = weight
                    total += weight
                sums[step + 1] = total
            if length and (ends or word >= seen):
                at, total = length * states, float32(0)
                for other in range(states):
                    ending = float32(counts.stops[other]) + stop_prior
                    weights[at + other] *= ending if ends else float32(1) / inverse[other]
                    total += weights[at + other]
                path[past - 1] = _drawn(weights, at, states, uniform[past - 1] * total)
            for step in range(length - 1, 0, -1):
                code, target, chance = codes[first + step], signed(path[first + step]), uniform[first + step - 1]
                path[first + step - 1] = _predecessor(
                    counts, code, target, weights, step * states, sums[step], prior, chance
                )
            _tally(counts, codes, path, first, past, state, ends, signed(1))
            if not ends:
                first, state = past, signed(path[past - 1])
