"""The entries that have another code in some optimum."""

from __future__ import annotations

import numpy as np

from algebra.families.table.branching import EXHAUSTED, FOUND, PAUSED
from algebra.families.table.search import PartSearch


def open_entries(search: PartSearch) -> tuple[np.ndarray, bool]:
    """A mask of the part's open entries, and whether all its others are proved not to be.

    Each entry in turn is denied its best code. If an optimum remains, every entry at which that differs is open.
    """
    network, allowance, part, best = search.network, search.allowance, search.part, search.codes
    varies = np.zeros(len(part.entries), bool)
    if best is None or not search.done:
        return varies, False
    limit, work = search.tying(search.cost), search.short_run
    with network.scope(part):
        network.restrict(part, limit)
        while unsure := _unsure(search, varies):
            for place in unsure:
                node = part.entries[place : place + 1]
                if varies[place] or network.left(node)[0] == 1:
                    continue
                if allowance.over():
                    return varies, False
                with network.scope(part):
                    possible = network.restrict(part, limit, node, [best[place]], keep=False)
                    status = allowance.advance(part, limit, network.work + work) if possible else EXHAUSTED
                    if status == FOUND:
                        varies |= network.read(part.entries) != best
                if status == EXHAUSTED:
                    network.restrict(part, limit, node, [best[place]])
                elif status == PAUSED:
                    work += work // 4
    return varies, True


def _unsure(search: PartSearch, varies: np.ndarray) -> list[int]:
    """Places among the part's entries that may yet be open. Those in the most conflicts come first."""
    entries, network = search.part.entries, search.network
    unsure = np.flatnonzero(~varies & (network.left(entries) > 1))
    return unsure[np.argsort(-network.weights[entries[unsure]])].tolist()
