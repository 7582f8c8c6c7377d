"""How many pairs of states two automata reach, compiled: a product too large to build is seen in a moment."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from instantiations.regular.compiled import kernel

if TYPE_CHECKING:
    from instantiations.regular.automata.dfa import DFA


def reaches_more(left: DFA, right: DFA, limit: int, ends: np.ndarray) -> bool:
    """Whether a breadth-first walk meets over `limit` pairs before it takes one whose two verdicts are in `ends`."""
    place = {symbol: number for number, symbol in enumerate(sorted({*left.alphabet, *right.alphabet}))}

    def arrays(dfa: DFA) -> tuple[np.ndarray, ...]:
        """With a last state for words that have left it."""
        symbols = np.array([place[symbol] for symbol in dfa.alphabet], np.int64)[dfa.symbol]
        first = np.searchsorted(dfa.source, np.arange(dfa.states + 2))
        return first, symbols, dfa.target.astype(np.int64), np.append(dfa.accepting, 0).astype(np.int64)

    seen = np.zeros(1 << (2 * limit).bit_length(), np.int64)
    return bool(_walk(arrays(left), arrays(right), ends, np.zeros(limit, np.int64), seen))


@kernel
def _walk(left: tuple, right: tuple, ends: np.ndarray, queue: np.ndarray, seen: np.ndarray) -> bool:
    """`seen` is a hash table of pairs. The first pair is 0, like an empty slot, and is never stored."""
    (first, symbols, targets, accepting), (other_first, other_symbols, other_targets, other_accepting) = left, right
    gone, other_gone, taken, count = len(accepting) - 1, len(other_accepting) - 1, 0, 1
    while taken < count:
        state, other, taken = queue[taken] >> 32, queue[taken] & 0xFFFFFFFF, taken + 1
        if ends[accepting[state], other_accepting[other]]:
            return False
        i, end, j, other_end = first[state], first[state + 1], other_first[other], other_first[other + 1]
        while i < end or j < other_end:
            ours = j == other_end or (i < end and symbols[i] <= other_symbols[j])
            theirs = i == end or (j < other_end and other_symbols[j] <= symbols[i])
            pair = (targets[i] if ours else gone) << 32 | (other_targets[j] if theirs else other_gone)
            i, j, slot = i + ours, j + theirs, (pair * 0x2545F4914F6CDD1D >> 32) & (len(seen) - 1)
            while pair and seen[slot] and seen[slot] != pair:
                slot = (slot + 1) & (len(seen) - 1)
            if pair and not seen[slot]:
                if count == len(queue):
                    return True
                seen[slot], queue[count], count = pair, pair, count + 1
    return False
