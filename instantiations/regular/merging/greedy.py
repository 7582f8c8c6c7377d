"""RPNI and EDSM: merge without ever going back."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from algebra import Budget
from instantiations.regular.automata.compiled import flag, kernel, signed, subroutine
from instantiations.regular.automata.graphs import reach
from instantiations.regular.completion.sketch import Sketch
from instantiations.regular.merging.fold import (
    APART,
    DEPTH,
    ENTRY,
    FAILED,
    PROMOTE,
    REDS,
    TOP,
    WEIGHT,
    WORK,
    Fold,
    decide,
    heir,
    list_blues,
    merge,
    score,
    undo,
)
from instantiations.regular.merging.folding import finish, start

MAX_SCORES = 1 << 28  # blue times red states; beyond it EDSM hands over to RPNI
_SLICE = 10_000_000  # pairs visited between two looks at the clock
_GRACE = 50_000_000  # and before a deadline counts, so that compiling does not use up a small budget
_WATCHES = 1 << 22
_WATCHED = 200  # the most pairs, for each bit of a symbol, in a trial whose score is kept across merges
_STALE, _UNBOUNDED = -2, 1 << 40
_DONE, _PAUSED, _FULL = range(3)
_BEST, _CHOICE, _SCORED, _SPARE = range(4)  # the columns of `Scores.rows`
_ROWS_USED, _ROWS_SPARE, _WATCHES_USED, _OVERRUN = range(4)  # the cells of `Scores.counters`

Watch = Callable[[int, int], None]  # It is told the work and the red states so far, and may raise to end the run.


class Scores(NamedTuple):
    """What EDSM remembers. A failure is for ever, and a score holds until a merge changes a node that it read."""

    table: np.ndarray  # [row of a blue state, red state]: the evidence, FAILED or _STALE
    rows: np.ndarray  # for each row: its best score and red state, how many reds are up to date; and the spare rows
    row_of: np.ndarray  # by node, counted from 1
    first_watch: np.ndarray  # by node
    watches: np.ndarray  # linked lists of the scores that read a node: the next watch, a row, a red state, the node
    counters: np.ndarray


def rpni(sketch: Sketch, budget: Budget) -> tuple[Sketch, bool]:
    """Fold the first blue state into the first red one that it fits. The second result is False if time ran out."""
    fold = start(sketch)
    finished = by_order(fold, sketch, budget)
    return finish(fold, sketch), finished


def edsm(sketch: Sketch, budget: Budget, watch: Watch | None = None) -> tuple[Sketch, bool]:
    """Promote a blue state that fits no red one, or else make the merge in which the most labels agree.

    If time runs out, RPNI's cheaper rule goes on for a moment, and the second result is False.
    """
    fold = start(sketch)
    if not (finished := _by_evidence(fold, budget, _GRACE, watch)):
        by_order(fold, sketch, budget)
    return finish(fold, sketch), finished


def tidied(fold: Fold, sketch: Sketch, budget: Budget) -> Sketch:
    """Finish by EDSM, and then merge the states that earlier decisions promoted without need."""
    if _by_evidence(fold, budget, 0):
        sketch = finish(fold, sketch)
        _by_evidence(fold := start(sketch), budget, 0)
    return finish(fold, sketch)


def by_order(fold: Fold, sketch: Sketch, budget: Budget) -> bool:
    """Finish by RPNI, and say whether time allowed it. States are ordered as the words that first reach them."""
    edges, grace = np.argsort(sketch.symbol, kind="stable"), fold.counters[WORK] + _GRACE
    rank = np.argsort(reach(sketch.source[edges], sketch.target[edges], sketch.states, np.zeros(1, int)))
    while _rpni(fold, rank, fold.counters[WORK] + _SLICE) != _DONE:
        if fold.counters[WORK] > grace and budget.spent:
            return False
    return True


def _by_evidence(fold: Fold, budget: Budget, grace: int, watch: Watch | None = None) -> bool:
    """Finish by EDSM. Earlier decisions can no longer be retracted."""
    fold.counters[TOP] = fold.counters[DEPTH] = 0
    row_of, first_watch = np.zeros((2, len(fold.nodes) // 4), np.int32)
    table, rows, watches = np.empty((0, 0), np.int32), np.empty((0, 4), np.int32), np.empty((_WATCHES, 4), np.int32)
    scores = Scores(table, rows, row_of, first_watch, watches, np.array([1, 0, 1, 0]))
    while (status := _edsm(fold, scores, fold.counters[WORK] + _SLICE)) != _DONE:
        if fold.counters[WORK] > grace and budget.spent:
            return False
        if watch:
            watch(int(fold.counters[WORK]), int(fold.counters[REDS]))
        if status == _FULL:
            needed = np.array([scores.counters[_ROWS_USED] + list_blues(fold), fold.counters[REDS]])
            more = np.where(needed > scores.table.shape, needed * 3 // 2 + 16 - scores.table.shape, 0)
            if np.prod(scores.table.shape + more) > MAX_SCORES:
                return False
            table = np.pad(scores.table, [(0, more[0]), (0, more[1])], constant_values=_STALE)
            scores = scores._replace(table=table, rows=np.pad(scores.rows, [(0, more[0]), (0, 0)]))
    return True


@kernel
def _rpni(fold: Fold, rank: np.ndarray, pause: int) -> int:
    while True:
        count = list_blues(fold)
        if not count:
            return _DONE
        if fold.counters[WORK] > pause:
            return _PAUSED
        fold.counters[WORK] += count
        slot, choice, least = signed(0), signed(PROMOTE), len(rank)
        for place in range(count):
            order = rank[(heir(fold.nodes, fold.nodes[fold.blues[0, place]]) >> 2) - 1]
            if order < least:
                slot, least = signed(fold.blues[0, place]), order
        for red in range(fold.counters[REDS]):
            if score(fold, slot, red) != FAILED:
                choice = red
                break
        decide(fold, slot, choice)
        fold.counters[TOP] = fold.counters[DEPTH] = 0


@kernel
def _edsm(fold: Fold, scores: Scores, pause: int) -> int:
    rows, counters = scores.rows, scores.counters
    while True:
        count = list_blues(fold)
        if not count:
            return _DONE
        if counters[_ROWS_USED] + count > len(rows) or fold.counters[REDS] > scores.table.shape[1]:
            return _FULL
        best, slot, chosen = signed(FAILED), signed(0), signed(0)
        for place in range(count):
            blue = signed(fold.blues[0, place])
            node = heir(fold.nodes, fold.nodes[blue]) >> 2
            if not scores.row_of[node]:
                scores.row_of[node] = _new_row(scores)
            row = signed(scores.row_of[node])
            # In a tree no score exceeds the weight. A state too light to win only has to fit some red one.
            weight = signed(fold.nodes[4 * node + WEIGHT])
            enough = _UNBOUNDED if not fold.tree else weight if weight > best else 0
            if not rows[row, _SCORED] or (rows[row, _SCORED] < fold.counters[REDS] and rows[row, _BEST] < enough):
                if fold.counters[WORK] > pause:
                    return _PAUSED
                _refresh(fold, scores, blue, row, enough)
            if rows[row, _BEST] > best or rows[row, _BEST] == FAILED:
                best, slot, chosen = rows[row, _BEST], blue, row
                if best == FAILED:
                    break
        fold.counters[WORK] += count
        decide(fold, slot, PROMOTE if best == FAILED else signed(rows[chosen, _CHOICE]))
        rows[counters[_ROWS_SPARE], _SPARE] = chosen
        counters[_ROWS_SPARE] += 1
        if best != FAILED:
            _expire(fold, scores)
        fold.counters[TOP] = fold.counters[DEPTH] = 0


@subroutine
def _new_row(scores: Scores) -> int:
    counters = scores.counters
    if counters[_ROWS_SPARE]:
        counters[_ROWS_SPARE] -= 1
        row = signed(scores.rows[counters[_ROWS_SPARE], _SPARE])
    else:
        row = counters[_ROWS_USED]
        counters[_ROWS_USED] += 1
    scores.rows[row, _SCORED] = 0
    for red in range(scores.table.shape[1]):
        scores.table[row, red] = _STALE
    return row


@subroutine
def _refresh(fold: Fold, scores: Scores, slot: int, row: int, enough: int) -> None:
    """Bring a blue state's scores up to date, as far as the first that is enough."""
    table, rows = scores.table, scores.rows
    if not rows[row, _SCORED]:
        rows[row, _BEST] = FAILED
    for red in range(rows[row, _SCORED], fold.counters[REDS]):
        if table[row, red] == _STALE:
            table[row, red] = merge(fold, slot, red, flag(True))
            if table[row, red] != FAILED:
                _watch(fold, scores, row, red)
            undo(fold, signed(0))
        if table[row, red] > rows[row, _BEST]:
            rows[row, _BEST], rows[row, _CHOICE] = table[row, red], red
        rows[row, _SCORED] = red + 1
        if rows[row, _BEST] >= enough:
            break


@subroutine
def _watch(fold: Fold, scores: Scores, row: int, red: int) -> None:
    """Tie a score to the nodes in the log. A long trial is tied to node 0 instead, which every merge changes."""
    log, watches, used = fold.log, scores.watches, scores.counters[_WATCHES_USED]
    kept = fold.counters[TOP] <= ENTRY * _WATCHED * fold.bits
    if used + 2 * _WATCHED * fold.bits > len(watches):
        scores.counters[_OVERRUN] = 1
        return
    for number in range(2, 2 * fold.counters[TOP] // ENTRY if kept else 3):
        top = (number >> 1) * ENTRY
        node = signed(log[top + (number & 1)]) >> 2 if kept else 0
        if node > len(fold.reds) and not number & 1 and log[top + 2] and log[top + 3]:
            continue  # a node within a symbol that has both children has no label, and cannot change
        watches[used, 0], watches[used, 3] = scores.first_watch[node], node
        watches[used, 1], watches[used, 2], scores.first_watch[node] = row, red, used
        used += 1
    scores.counters[_WATCHES_USED] = used


@subroutine
def _expire(fold: Fold, scores: Scores) -> None:
    """Forget the scores that read a node which the merge in the log has changed; or all, if watches ran out."""
    table, watches, log, nodes = scores.table, scores.watches, fold.log, fold.nodes
    if scores.counters[_OVERRUN]:
        for watch in range(1, scores.counters[_WATCHES_USED]):
            scores.first_watch[watches[watch, 3]] = 0
        for row in range(scores.counters[_ROWS_USED]):
            scores.rows[row, _SCORED] = 0
            for red in range(fold.counters[REDS]):
                if table[row, red] != FAILED:
                    table[row, red] = _STALE
        scores.counters[_WATCHES_USED], scores.counters[_OVERRUN] = 1, 0
        return
    for top in range(0, fold.counters[TOP], ENTRY):
        stays, changed = log[top], log[top + 5] & APART != 0
        for cell in range(3):
            changed |= nodes[stays + cell] != log[top + 2 + cell]
        for side in range(0 if changed and top else 1, 2):
            node = log[top + side] >> 2
            watch, scores.first_watch[node] = scores.first_watch[node], 0
            while watch:
                row, red = watches[watch, 1], watches[watch, 2]
                if table[row, red] >= 0:
                    table[row, red], scores.rows[row, _SCORED] = _STALE, 0
                watch = watches[watch, 0]
