"""The entries that have another code in some optimum."""

from __future__ import annotations

import numpy as np

from algebra.families.table.branching import EXHAUSTED, FOUND, PAUSED
from algebra.families.table.search import Search
from algebra.fit.checkpoints import Checkpoints


class OpenEntries:
    """Goes through the parts of a network in order. One state serves them all, since it holds the whole network."""

    def __init__(self, checkpoints: Checkpoints | None) -> None:
        self.checkpoints, self._stored = checkpoints, checkpoints and checkpoints.read()
        self._varies: list[np.ndarray] = []  # for each part so far
        self._begun = 0  # the entries of those parts

    def add(self, varies: np.ndarray) -> None:
        """Pass over a part whose open entries are known."""
        self._varies.append(varies)
        self._begun += len(varies)

    def find(self, search: Search) -> tuple[np.ndarray, bool]:
        """The next part's open entries, and whether all its others are proved not to be."""
        varies, first = np.zeros(len(search.part.entries), bool), self._begun
        self.add(varies)
        if self._stored and len(self._varies) <= self._stored[0][0]:
            varies |= self._stored[1]["varies"][first : self._begun]
            if len(self._varies) < self._stored[0][0]:
                return varies, True
        if not search.at.done:
            return varies, False
        with search.network.scope(search.part):
            return varies, self._try_each(search, varies)

    def _try_each(self, search: Search, varies: np.ndarray) -> bool:
        network, clock, part, best = search.network, search.clock, search.part, search.codes
        assert best is not None
        limit, work = search.tying(search.at.cost), search.short
        waiting: list[int] = []  # places among the entries, the next one last
        network.restrict(part, limit)
        if self._stored and len(self._varies) == self._stored[0][0]:
            network.restore(self._stored[1])
            _, work, waiting = self._stored[0]
        while waiting or (waiting := _unsure(search, varies)):
            node = part.entries[(place := waiting[-1]) : place + 1]
            if not varies[place] and network.left(node)[0] > 1:
                over = clock.over
                if self.checkpoints and self.checkpoints.path and (over or self.checkpoints.due):
                    arrays = {**network.snapshot(), "varies": np.concatenate(self._varies)}
                    self.checkpoints.write([len(self._varies), work, waiting], arrays)
                if over:
                    self.checkpoints = None  # later parts have done nothing
                    return False
                with network.scope(part):
                    possible = network.restrict(part, limit, node, [best[place]], keep=False)
                    status = clock.advance(part, limit, network.work + work) if possible else EXHAUSTED
                    if status == FOUND:
                        varies |= network.read(part.entries) != best
                if status == EXHAUSTED:
                    network.restrict(part, limit, node, [best[place]])
                elif status == PAUSED:
                    work += work // 4
            waiting.pop()
        return True


def _unsure(search: Search, varies: np.ndarray) -> list[int]:
    """Those in the most conflicts come last."""
    entries, network = search.part.entries, search.network
    unsure = np.flatnonzero(~varies & (network.left(entries) > 1))
    return unsure[np.argsort(-network.weights[entries[unsure]])][::-1].tolist()
