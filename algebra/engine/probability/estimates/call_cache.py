"""The results of calls on sampled labels, which repeat more and more as the classifiers grow confident."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence

import numpy as np

from algebra.arrays.columns import Column, as_column, items
from algebra.arrays.keys import value_key
from algebra.syntax.terms import Term
from algebra.typing import IntArray, Value

_MOST_BYTES = 1 << 26  # a full cache is emptied
_BYTES_OF_A_CALL = 200  # beside its key


class CallCache:
    """Serves one query, whose variables have at most `values` values each."""

    def __init__(self, values: int) -> None:
        self._dtype = np.min_scalar_type(values)
        self._results: dict[Term, dict[bytes, Value]] = {}
        self._known_numbers: dict[Hashable, int] = {}
        self._bytes = 0

    def results(
        self,
        term: Term,
        labels: IntArray,
        rows: IntArray,
        known: Sequence[np.ndarray],
        call: Callable[[IntArray], Column],
    ) -> Column:
        """The term's value on each of N assignments.

        Args:
            term: The call.
            labels: `[N, variables]`, of the variables that decide it.
            rows: `[N]`, the example of each assignment.
            known: The columns of the known subterms that decide it, with a row for each example.
            call: Computes it for the assignments at some places.
        """
        if self._bytes > _MOST_BYTES:
            self._results, self._known_numbers, self._bytes = {}, {}, 0
        keys, results = self._keys(labels, rows, known), self._results.setdefault(term, {})
        if new := {key: place for place, key in enumerate(keys) if key not in results}:
            results.update(zip(new, items(call(np.fromiter(new.values(), np.int64, len(new)))), strict=True))
            self._bytes += len(new) * (len(keys[0]) + _BYTES_OF_A_CALL)
        return as_column([results[key] for key in keys])

    def _keys(self, labels: IntArray, rows: IntArray, known: Sequence[np.ndarray]) -> list[bytes]:
        examples, places = np.unique(rows, return_inverse=True)
        columns, numbers = [items(column[examples]) for column in known], self._known_numbers
        found = [numbers.setdefault(value_key([c[n] for c in columns]), len(numbers)) for n in range(len(examples))]
        of_examples = np.array(found, np.int32)[places, None].view(self._dtype)
        keys = np.ascontiguousarray(np.hstack([labels.astype(self._dtype), of_examples]))
        return keys.view(f"V{keys.shape[1] * keys.itemsize}").ravel().tolist()
