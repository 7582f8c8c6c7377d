"""Telling when two arguments of a hole are the same instance, by their content."""

from __future__ import annotations

import math
from collections.abc import Hashable
from weakref import WeakKeyDictionary

import numpy as np

from algebra.arrays.columns import Column, is_tensor, items, to_numpy, widened
from algebra.arrays.keys import value_key
from algebra.arrays.records import Records
from algebra.arrays.streams import is_on_disk
from algebra.engine.corpus import Corpus
from algebra.engine.pins import Indexed

_HASHED_AT_ONCE = 1 << 18  # numbers


def mixed(hashes: np.ndarray, more: np.ndarray | int) -> np.ndarray:
    """The hash of a pair, by the finaliser of SplitMix64."""
    bits = hashes * np.uint64(0x9E3779B97F4A7C15) + np.asarray(more).astype(np.uint64) + np.uint64(1)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)


class Instances:
    """A 64-bit hash for each value. The columns of a corpus are hashed once, when they are first needed."""

    def __init__(self, corpus: Corpus) -> None:
        columns = [pinned.data for pinned in corpus.pins.values()] + [part.pool for part in corpus.objects.values()]
        self._hashes: dict[int, np.ndarray | None] = dict.fromkeys(map(id, columns))
        self._numbers: dict[Hashable, int] = {}

    def of(self, value: Indexed) -> np.ndarray:
        key = id(value.data)
        if key not in self._hashes:
            return self._hashed(value.gather())
        if (hashes := self._hashes[key]) is None:
            hashes = self._hashes[key] = self._hashed(value.data)
        return hashes[value.places()]

    def _hashed(self, column: Column) -> np.ndarray:
        zeros = np.zeros(len(column), np.uint64)
        if isinstance(column, Records):
            for part in column.fields.values():
                zeros = mixed(zeros, self._hashed(part))
            return zeros
        if is_on_disk(column):  # reading all of it would cost an epoch, so a row is the same only as itself
            return mixed(mixed(zeros, self.number(("column", id(column)))), np.arange(len(column)))
        if not is_tensor(column) and column.dtype.kind not in "biuf":
            return mixed(zeros, np.array([self.number(value_key(value)) for value in items(column)]))
        rows = max(1, _HASHED_AT_ONCE // max(1, math.prod(column.shape[1:])))
        factors = None
        for first in range(0, len(column), rows):
            block = to_numpy(column[first : first + rows])
            block = np.ascontiguousarray(widened(block) if block.ndim == 1 else block).reshape(len(block), -1)
            words = block.view(f"u{min(block.itemsize, 4)}")
            factors = mixed(np.arange(words.shape[1], dtype=np.uint64), 0) if factors is None else factors
            zeros[first : first + rows] = words.astype(np.uint64) @ factors
        return zeros

    def number(self, key: Hashable) -> int:
        """A whole number that no other key gets."""
        return self._numbers.setdefault(key, len(self._numbers))


_made: WeakKeyDictionary[Corpus, Instances] = WeakKeyDictionary()


def instances_of(corpus: Corpus) -> Instances:
    if corpus not in _made:
        _made[corpus] = Instances(corpus)
    return _made[corpus]
