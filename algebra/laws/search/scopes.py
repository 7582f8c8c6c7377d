"""Small scopes: every case that can be built from a few atoms, which therefore share keys, times and substrings."""

import contextlib
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from algebra.laws.search.atoms import Atoms
from algebra.laws.values.kinds import Collection, Kind, Record, Refused, Union, parts_of
from algebra.typing import Value

_WIDTHS = sorted({round(1.25**n) for n in range(35)})


@dataclass(frozen=True)
class Scope:
    """The first `width` atoms of each leaf, in collections of up to `length` items."""

    atoms: Atoms
    width: int
    length: int

    def cases(self, kinds: Sequence[Kind]) -> Iterator[tuple[Value, ...]]:
        return itertools.product(*map(self.values, kinds))

    def values(self, kind: Kind) -> list[Value]:
        if isinstance(kind, Union):
            return [value for option in kind.options for value in self.values(option)]
        if not isinstance(kind, Record | Collection):
            return list(self.atoms.of(kind)[: self.width])
        built = []
        for parts in self.cases(kind.fields) if isinstance(kind, Record) else self._contents(kind):
            with contextlib.suppress(Refused):
                built.append(kind.build(parts))
        return built

    def count(self, kind: Kind) -> int:
        """How many values there are, if no constructor refuses any."""
        if isinstance(kind, Union):
            return sum(map(self.count, kind.options))
        if isinstance(kind, Record):
            return math.prod(map(self.count, kind.fields))
        if not isinstance(kind, Collection):
            return min(self.width, len(self.atoms.of(kind)))
        lengths = range(self.length + 1)
        if kind.is_mapping and isinstance(kind.item, Record):
            keys, entries = map(self.count, kind.item.fields)
            return sum(math.comb(keys, n) * entries**n for n in lengths)
        count = self.count(kind.item)
        return sum(math.comb(count, n) if kind.type in (set, frozenset) else count**n for n in lengths)

    def _contents(self, kind: Collection) -> Iterator[Sequence[Value]]:
        for n in range(self.length + 1):
            if kind.is_mapping and isinstance(kind.item, Record):
                keys, entries = map(self.values, kind.item.fields)
                for chosen in itertools.combinations(keys, n):
                    yield from (list(zip(chosen, row, strict=True)) for row in itertools.product(entries, repeat=n))
            elif kind.type in (set, frozenset):
                yield from itertools.combinations(self.values(kind.item), n)
            else:
                yield from itertools.product(self.values(kind.item), repeat=n)

    def describe(self, kinds: Sequence[Kind]) -> str:
        leaves = [
            part for kind in kinds for part in parts_of(kind) if not isinstance(part, Union | Record | Collection)
        ]
        width = max(map(self.count, leaves), default=1)
        words = f"the {width:,} simplest values of each part" if width > 1 else "the simplest value of each part"
        return f"{words}, in collections of up to {self.length}" if self.length else words


def largest_scopes(atoms: Atoms, kinds: Sequence[Kind], cases: int) -> Iterator[Scope]:
    """For each length of collections, the widest scope that has no more than so many cases."""
    has_collections = any(isinstance(part, Collection) for kind in kinds for part in parts_of(kind))
    for length in (1, 2, 3) if has_collections else (0,):
        scopes = (Scope(atoms, width, length) for width in _WIDTHS)
        fitting = list(itertools.takewhile(lambda scope: math.prod(map(scope.count, kinds)) <= cases, scopes))
        if fitting and (length <= 1 or fitting[-1].width > 1):
            yield fitting[-1]
