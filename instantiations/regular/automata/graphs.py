"""Loops over sparse transitions: running words, reachability, and the coarsest congruence."""

import numpy as np

from instantiations.regular.automata.compiled import inlined, kernel, signed, subroutine
from instantiations.regular.automata.words import offsets_of

_ELEMENTS, _PLACE, _SET, _FIRST, _PAST, _MARKED, _TOUCHED = range(7)  # the rows of a partition


@inlined
def first_transition(rows: np.ndarray, symbol: np.ndarray, state: int, code: int) -> int:
    """The first of a state's transitions whose symbol is not below `code`.

    State s has the transitions `rows[s] : rows[s + 1]`, in the order of their symbols.
    """
    low, high = rows[state], rows[state + 1]
    while low < high:
        middle = (low + high) >> 1
        if symbol[middle] < code:
            low = middle + 1
        else:
            high = middle
    return low


@inlined
def _transition(rows: np.ndarray, symbol: np.ndarray, state: int, code: int) -> int:
    """The one transition from a state on a symbol, or -1."""
    edge, past = rows[state] + code, rows[state + 1]
    if code >= 0 and edge < past and symbol[edge] == code:  # as in a complete automaton
        return edge
    edge = first_transition(rows, symbol, state, code)
    return edge if edge < past and symbol[edge] == code else -1


@kernel
def run(
    rows: np.ndarray, symbol: np.ndarray, target: np.ndarray, codes: np.ndarray, offsets: np.ndarray, ends: np.ndarray
) -> None:
    """Put into `ends` the state in which each word ends, or -1."""
    for word in range(len(ends)):
        state = 0
        for place in range(offsets[word], offsets[word + 1]):
            edge = _transition(rows, symbol, signed(state), codes[place])
            if edge < 0:
                state = -1
                break
            state = target[edge]
        ends[word] = state


@kernel
def walk(
    rows: np.ndarray, symbol: np.ndarray, target: np.ndarray, codes: np.ndarray, offsets: np.ndarray, taken: np.ndarray
) -> None:
    """Put into `taken` the transition that each step of each word takes, or -1."""
    for word in range(len(offsets) - 1):
        state = 0
        for place in range(offsets[word], offsets[word + 1]):
            taken[place] = -1 if state < 0 else _transition(rows, symbol, signed(state), codes[place])
            state = -1 if taken[place] < 0 else target[taken[place]]


def rows_of(source: np.ndarray, states: int) -> np.ndarray:
    """Where each state's transitions begin, if they are sorted by source."""
    return offsets_of(np.bincount(source, minlength=states))


def reach(source: np.ndarray, target: np.ndarray, states: int, seeds: np.ndarray) -> np.ndarray:
    """The states that the seeds lead to, breadth first."""
    queue, seen = np.empty(states, np.int32), np.zeros(states, bool)
    queue[: len(seeds)], seen[seeds] = seeds, True
    return queue[: _reach(rows_of(source, states), target[np.argsort(source, kind="stable")], queue, len(seeds), seen)]


@kernel
def _reach(rows: np.ndarray, target: np.ndarray, queue: np.ndarray, length: int, seen: np.ndarray) -> int:
    done = 0
    while done < length:
        for edge in range(rows[queue[done]], rows[queue[done] + 1]):
            if not seen[target[edge]]:
                seen[target[edge]] = True
                queue[length] = target[edge]
                length += 1
        done += 1
    return length


def language_classes(accepting: np.ndarray, source: np.ndarray, symbol: np.ndarray, target: np.ndarray) -> np.ndarray:
    """A number for each state, equal where the languages are, and -1 where nothing is accepted.

    This is Valmari and Lehtinen's refinement, in time m log n for m transitions whatever the alphabet.
    """
    live = np.zeros(len(accepting), bool)
    live[reach(target, source, len(live), np.flatnonzero(accepting))] = True
    useful = np.flatnonzero(live[target])
    useful = useful[np.argsort(target[useful], kind="stable")]
    blocks, cords = _partition(live.astype(np.int32) + accepting), _partition(symbol[useful])
    scratch = np.empty(max(len(live), len(useful)), np.int32)
    _refine(*blocks, *cords, source[useful], rows_of(target[useful], len(live)), scratch)
    return np.where(live, blocks[0][_SET, :-1], -1)


def _partition(keys: np.ndarray) -> tuple[np.ndarray, int]:
    """The elements in sets by their keys, and the number of sets."""
    size, counts = len(keys), np.bincount(keys)
    bounds = offsets_of(counts[counts > 0])
    sets, order = len(bounds) - 1, np.argsort(keys, kind="stable")
    partition = np.zeros((7, size + 1), np.int32)
    partition[_ELEMENTS, :size], partition[_PLACE, order] = order, np.arange(size)
    partition[_SET, :size] = ((counts > 0).cumsum() - 1)[keys]
    partition[_FIRST, :sets], partition[_PAST, :sets] = bounds[:-1], bounds[1:]
    return partition, sets


@kernel
def _refine(
    blocks: np.ndarray,
    block_count: int,
    cords: np.ndarray,
    cord_count: int,
    source: np.ndarray,
    incoming: np.ndarray,
    chosen: np.ndarray,
) -> None:
    """Blocks of states and cords of transitions split each other until neither can."""
    block, cord = 1, 0
    while cord < cord_count:
        first, past = cords[_FIRST, cord], cords[_PAST, cord]
        for place in range(first, past):
            chosen[place - first] = source[cords[_ELEMENTS, place]]
        block_count = _split(blocks, block_count, chosen, signed(past - first))
        cord += 1
        while block < block_count:
            count = 0
            for place in range(blocks[_FIRST, block], blocks[_PAST, block]):
                state = blocks[_ELEMENTS, place]
                for edge in range(incoming[state], incoming[state + 1]):
                    chosen[count] = edge
                    count += 1
            cord_count = _split(cords, cord_count, chosen, signed(count))
            block += 1


@subroutine
def _split(partition: np.ndarray, sets: int, chosen: np.ndarray, count: int) -> int:
    """Part the chosen elements from the rest of their sets. The smaller half becomes the new set."""
    touched = 0
    for number in range(count):
        element = chosen[number]
        part, place = partition[_SET, element], partition[_PLACE, element]
        front = partition[_FIRST, part] + partition[_MARKED, part]
        other = partition[_ELEMENTS, front]
        partition[_ELEMENTS, place], partition[_PLACE, other] = other, place
        partition[_ELEMENTS, front], partition[_PLACE, element] = element, front
        if partition[_MARKED, part] == 0:
            partition[_TOUCHED, touched] = part
            touched += 1
        partition[_MARKED, part] += 1
    for number in range(touched):
        part = partition[_TOUCHED, number]
        first, past = partition[_FIRST, part], partition[_PAST, part]
        middle = first + partition[_MARKED, part]
        partition[_MARKED, part] = 0
        if middle < past:
            if middle - first <= past - middle:
                partition[_FIRST, sets], partition[_PAST, sets], partition[_FIRST, part] = first, middle, middle
            else:
                partition[_FIRST, sets], partition[_PAST, sets], partition[_PAST, part] = middle, past, middle
            for place in range(partition[_FIRST, sets], partition[_PAST, sets]):
                partition[_SET, partition[_ELEMENTS, place]] = sets
            sets += 1
    return sets
