"""What is known of the best tables, put together from independent pieces."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from algebra.doubts import Doubt
from algebra.engine.grounding.search import Found
from algebra.families.table.entries import Entries
from algebra.fit.problem import MAX_TIES, Solution, unfinished
from algebra.typing import JsonObject

_MAX_TIE_ENTRIES = 1 << 26  # of all listed tables together


def doubts_on_open(counts: Mapping[str, int]) -> list[Doubt]:
    """The doubt on these numbers of open entries, by hole, if there is any."""
    tables = ", ".join(f"{count:,} of {name}" for name, count in counts.items() if count)
    finding = f"other results would do as well at some entries ({tables})"
    remedy = "add examples or laws that cover the table's `open_entries`"
    return [Doubt("open entries", finding, remedy)] if tables else []


class Outcome:
    """What a search has found out about the best tables.

    It starts as if no example read any entry: all are open, and any result will do.
    """

    def __init__(self, entries: Entries, ties: bool) -> None:
        self.entries, self.positions, self.open = entries, entries.lowest(), entries.free.copy()
        self.most_ties = max(2, min(MAX_TIES, _MAX_TIE_ENTRIES // len(self.open))) if ties else 1
        self.optimal = self.ties_complete = self.open_complete = True
        self.notes: JsonObject = {}
        self.found: Found | None = None
        self._unread = entries.free.copy()
        self._choices: list[
            tuple[np.ndarray | int, Iterable[np.ndarray | int]]
        ] = []  # some entries, and the ways to fill them

    def settle(self, entries: np.ndarray, optima: Sequence[np.ndarray], open: np.ndarray | bool) -> None:
        """Record that these entries can be filled in these ways, whatever the others hold."""
        self.positions[entries], self.open[entries], self._unread[entries] = optima[0], open, False
        if len(optima) > 1:
            self._choices.append((entries, optima))

    def settle_each(self, entries: np.ndarray, best: np.ndarray) -> None:
        """Each of these entries can have any result that its row of `best` marks."""
        several = best.sum(axis=1) > 1
        self.settle(entries, [best.argmax(axis=1)], several)
        self._choices += [(entries[row], np.flatnonzero(best[row])) for row in np.flatnonzero(several)[: self._enough]]

    def give_up(self) -> None:
        self.optimal = self.ties_complete = self.open_complete = False

    def solution(self) -> Solution:
        unread = [(entry, range(self.entries.results[entry])) for entry in np.flatnonzero(self._unread)[: self._enough]]
        choices, tables = (self._choices + unread)[: self._enough], []
        for chosen in itertools.islice(itertools.product(*(ways for _, ways in choices)), self.most_ties + 1):
            tables.append(self.positions.copy())
            for (entries, _), way in zip(choices, chosen, strict=True):
                tables[-1][entries] = way
        counts = {hole.name: int(self.entries.of(hole, self.open).sum()) for hole in self.entries.holes}
        notes = {"open": counts, "open_complete": self.open_complete, **self.notes}
        if self.most_ties > 1:
            notes["ties_complete"] = self.ties_complete and len(tables) <= self.most_ties
        best, *others = (self.entries.filling(table, self.open) for table in tables[: self.most_ties])
        doubts = doubts_on_open(counts)
        if not self.optimal:
            doubts.append(unfinished(f"the search for {', '.join(counts)}"))
        return Solution(best, self.optimal, others, notes, found=self.found, doubts=doubts)

    @property
    def _enough(self) -> int:
        """A number of choices that makes more tables than are listed."""
        return self.most_ties.bit_length()
