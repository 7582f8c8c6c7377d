"""Products of the crowd's confusions with tables [source, label], at the pairs of a source and a class that occur."""

import numpy as np

_DENSE_PACE = 300  # multiplications in a product of whole matrices, in the time of one picked out by its indices
_OVERHEAD = 2000  # of picking for one class, in such multiplications


class Pooled:
    """`matrix [truth, label]` is the least of its row, except where the crowd gave that label for that truth.

    With many classes and few labels that leaves few entries, and the work follows them. Other rows are taken whole.
    """

    def __init__(self, matrix: np.ndarray, source: np.ndarray, truth: np.ndarray) -> None:
        self.matrix, self._source, self._sources = matrix, source, source.max() + 1
        floor, pairs = matrix.min(axis=1), np.bincount(truth, minlength=len(matrix))
        raised = matrix > floor[:, None]
        whole = (pairs * raised.sum(axis=1) + _OVERHEAD) * _DENSE_PACE > self._sources * matrix.shape[1]
        self._whole, self._floor = matrix[whole].astype(np.float32), np.where(whole, 0, floor)[truth]
        self._pairs = np.flatnonzero(whole[truth])
        self._places = (source * len(self._whole) + (whole.cumsum() - 1)[truth])[self._pairs]
        self._picked = []  # for each other row: its pairs, its labels above the floor, and their excess
        if not whole.all():
            by_truth = np.split(np.argsort(truth, kind="stable"), pairs.cumsum()[:-1])
            for row in np.flatnonzero(~whole):
                labels = np.flatnonzero(raised[row])
                self._picked.append((by_truth[row], labels, matrix[row, labels] - floor[row]))

    def over_labels(self, table: np.ndarray) -> np.ndarray:
        """For each pair, the sum of `table[source, label] * matrix[truth, label]`."""
        found = table.sum(axis=1)[self._source] * self._floor if self._picked else np.empty(len(self._source))
        found[self._pairs] = (table.astype(np.float32) @ self._whole.T).take(self._places)
        for pairs, labels, excess in self._picked:
            found[pairs] += table.take(self._cells(pairs, labels)) @ excess
        return found

    def over_truths(self, weights: np.ndarray) -> np.ndarray:
        """[source, label]: the sum of `weights * matrix[truth, label]` over the source's pairs."""
        spread = np.zeros((self._sources, len(self._whole)), np.float32)
        spread.ravel()[self._places] = weights[self._pairs]
        table = spread @ self._whole + np.bincount(self._source, weights * self._floor)[:, None]
        for pairs, labels, excess in self._picked:
            table.ravel()[self._cells(pairs, labels)] += weights[pairs, None] * excess
        return table

    def _cells(self, pairs: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return self._source[pairs, None] * self.matrix.shape[1] + labels
