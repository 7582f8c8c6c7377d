"""Whether the columns that nobody has called sources behave like sources."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from algebra import Doubt, InputError
from instantiations.common.text import listing
from instantiations.miatt.columns.roles import RATERS
from instantiations.miatt.names import Names

_BY_CHANCE = 0.01  # that any of a table's true sources is refused for labels of its own
_LONG_RUN = 20  # labels, so many of which never rise or never fall by chance


class SupposedSources:
    """The labels of columns that are taken as sources. `item`, `source` and `label` are positions in `names`."""

    def __init__(self, names: Names, item: np.ndarray, source: np.ndarray, label: np.ndarray) -> None:
        self.names, self.item, self.source, self.label = names, item, source, label
        classes = len(names.classes)
        self.given = np.bincount(source * classes + label, minlength=len(names.sources) * classes).reshape(-1, classes)
        self.shared = np.count_nonzero(self.given, axis=0) > 1  # for each class, whether several columns give it

    def check(self, advice: str, named_freely: bool) -> None:
        """Refuse a column whose values are those of ids, remarks or times. Free names must pass further tests."""
        if len(self.names.sources) < 2:
            return
        used, shared = self.given > 0, np.count_nonzero(self.shared)
        alone = np.count_nonzero(used & ~self.shared, axis=1)
        odd = (alone > max(5, 2 * shared)) | ((alone == used.sum(axis=1)) & bool(shared))
        if named_freely:
            odd |= self._with_own_labels()
        if odd.any():
            column = int(odd.argmax())
            values = self._listed(used[column] & ~self.shared)
            raise InputError(f"unknown column {self._name(column)}: no other has values like {values}; {advice}")
        if named_freely:
            self._check_connected(advice)
            self._check_unordered(advice)

    def doubts(self) -> Iterator[Doubt]:
        """A column that gives the usual labels at random may be a poor source or none, and counts for little."""
        if odd := [self.names.sources[column] for column in np.flatnonzero(self._outsiders()).tolist()]:
            finding = f"the columns {listing(odd)} hardly agree with the others, and may be no sources"
            yield Doubt("column", finding, f"list the sources with {RATERS.option}")

    def _with_own_labels(self) -> np.ndarray:
        """The columns that give labels of their own too often for chance: as a rule, or beside labels at random."""
        cells, alone = self.given.sum(axis=1), self.given[:, ~self.shared].sum(axis=1)
        share, usual = alone / cells, (alone.sum() - alone + 0.5) / (cells.sum() - cells + 1)
        usual = np.minimum(usual, max(np.median(share), 0.5 / np.median(cells)))  # other odd columns hide nothing
        divergence = sum(p * np.log(p.clip(1e-300) / q) for p, q in ((share, usual), (1 - share, 1 - usual)))
        unlikely = (share > usual) & (cells * divergence > np.log(len(cells) / _BY_CHANCE))  # Chernoff's bound
        return unlikely & ((share >= 0.5) | self._outsiders()) if unlikely.any() else unlikely

    def _check_connected(self, advice: str) -> None:
        """Two columns of remarks or of dates may share their values, and yet share none with the sources."""
        if len(self.names.items) <= 4:
            return
        used = self.given > 0
        classes = used[0]
        while (wider := used[joined := used[:, classes].any(axis=1)].any(axis=0)).sum() > classes.sum():
            classes = wider
        if not joined.all():
            column = int(joined.argmin())
            raise InputError(
                f"the columns {self._name(0)} and {self._name(column)} have no value in common ("
                f"{self._listed(used[0])} against {self._listed(used[column])}), so one may be no source; {advice}"
            )

    def _check_unordered(self, advice: str) -> None:
        """A day or a batch goes with the order of the rows, and not with the other columns."""
        for column in np.flatnonzero(self._outsiders() & (self.given.sum(axis=1) >= _LONG_RUN)).tolist():
            steps = np.diff(self.label[self.source == column])
            runs, values = np.count_nonzero(steps) + 1, np.count_nonzero(self.given[column])
            if 1 < runs == values <= len(steps) / 4 and np.sort(self.given[column])[-2] >= 4:
                raise InputError(
                    f"unknown column {self._name(column)}: it follows the order of the rows, as a day or a batch "
                    f"does, and hardly agrees with the others; {advice}"
                )

    def _outsiders(self) -> np.ndarray:
        """The columns whose agreement with the others (Cohen's kappa) is far below the usual."""
        item, source, label = self.item, self.source, self.label
        if len(self.given) < 3:
            return np.zeros(len(self.given), bool)
        _, pair, alike = np.unique(item * len(self.shared) + label, return_inverse=True, return_counts=True)
        others, by_others = np.bincount(item)[item] - 1, self.given.sum(axis=0) - self.given
        chance = (by_others / by_others.sum(axis=1, keepdims=True))[source, label]
        gained = np.bincount(source, alike[pair] - 1 - chance * others)
        kappas = gained / np.bincount(source, (1 - chance) * others).clip(1e-9)
        usual = np.sort(kappas)[len(kappas) // 2]
        return (kappas < usual / 4) & (usual > 0.1)

    def _name(self, column: int) -> str:
        return repr(self.names.sources[column])

    def _listed(self, classes: np.ndarray) -> str:
        return listing([self.names.classes[number] for number in np.flatnonzero(classes).tolist()], 3)
