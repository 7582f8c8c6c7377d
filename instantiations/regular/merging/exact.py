"""Every way to merge down to a given number of states, after Lang's Exbar."""

from collections.abc import Iterator

import numpy as np

from instantiations.regular.compiled import kernel, signed
from instantiations.regular.merging.fold import (
    DEPTH,
    FAILED,
    PROMOTE,
    REDS,
    WORK,
    Fold,
    decide,
    finish,
    heaviest,
    list_blues,
    retract,
    score,
    start,
)
from instantiations.regular.sketch import Sketch

SLICE = 5_000_000  # pairs visited between two pauses
_EXHAUSTED, _PAUSED, _FOUND = range(3)
_SLOT, _LEFT, _OPTIONS = range(
    3
)  # a row of `branches`: a blue state, how many choices are left, and those, worst first


def quotients(sketch: Sketch, first: int, last: int) -> Iterator[tuple[int, Sketch | None]]:
    """For each limit in turn, every consistent quotient with at most so many states; and None at each pause."""
    fold, pause = start(sketch), SLICE
    for limit in range(first, last + 1):
        depth = min(limit * len(sketch.alphabet), len(sketch.source)) + 1
        branches, evidence = np.empty((depth, _OPTIONS + limit + 1), np.int32), np.empty((2, limit), np.int64)
        status = _EXHAUSTED
        while (status := _search(fold, branches, evidence, status == _FOUND, pause)) != _EXHAUSTED:
            if status == _PAUSED:
                pause = fold.counters[WORK] + SLICE
            yield limit, finish(fold, sketch) if status == _FOUND else None


@kernel
def _search(fold: Fold, branches: np.ndarray, evidence: np.ndarray, backtrack: bool, pause: int) -> int:
    """Depth first. It resumes at the fold's last decision, or at the next alternative if told to backtrack."""
    while True:
        depth = fold.counters[DEPTH]
        if backtrack:
            depth, backtrack = depth - 1, False
        elif fold.counters[WORK] > pause:
            return _PAUSED
        elif not _branch(fold, branches[depth], evidence):
            return _FOUND
        while depth >= 0 and not branches[depth, _LEFT]:
            depth -= 1
        retract(fold, max(depth, 0))
        if depth < 0:
            return _EXHAUSTED
        branches[depth, _LEFT] -= 1
        decide(fold, signed(branches[depth, _SLOT]), signed(branches[depth, _OPTIONS + branches[depth, _LEFT]]))


@kernel
def _branch(fold: Fold, branch: np.ndarray, evidence: np.ndarray) -> bool:
    """List the choices for the blue state that fits the fewest red ones. False if no state is blue."""
    count, reds, limit = list_blues(fold), fold.counters[REDS], evidence.shape[1]
    if not count:
        return False
    fewest = reds + 1
    for place in range(count):
        heavy = heaviest(fold, place, count)  # heavy states fit the fewest, and cut the others' counting short
        slot, fits = signed(fold.blues[0, heavy]), 0
        fold.blues[0, heavy] = fold.blues[0, place]
        for red in range(reds):
            evidence[0, red] = score(fold, slot, red)
            fits += evidence[0, red] != FAILED
            if fits == fewest:
                break
        if fits < fewest:
            fewest, branch[_SLOT] = fits, slot
            for red in range(reds):
                evidence[1, red] = evidence[0, red]
        if fewest <= (reds == limit):
            break
    branch[_OPTIONS] = PROMOTE
    first = past = _OPTIONS + (reds < limit)
    for red in range(reds):
        if evidence[1, red] != FAILED:
            place, past = past, past + 1
            while place > first and evidence[1, branch[place - 1]] >= evidence[1, red]:
                branch[place] = branch[place - 1]
                place -= 1
            branch[place] = red
    branch[_LEFT] = past - _OPTIONS
    return True
