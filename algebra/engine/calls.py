"""Expensive functions, networks above all, run once on each distinct input of a batch."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from algebra.arrays.codes import distinct, distinct_rows, spread
from algebra.arrays.columns import Column, is_numeric, join, stacking_key, take
from algebra.arrays.keys import value_key
from algebra.arrays.protocols import Source
from algebra.engine.corpus import Corpus
from algebra.engine.pins import Indexed
from algebra.semantics.algebra import Algebra
from algebra.syntax.sorts import Sort
from algebra.syntax.symbols import Symbol
from algebra.syntax.terms import Apply, Term, Var
from algebra.typing import BoolArray

_NEARBY = 256  # examples
_KEPT_CALLS = 4
_Use = tuple[Source, tuple[Sort, ...]]  # a source, and the sort of its one argument


def source_of(algebra: Algebra, term: Apply) -> Source | None:
    return algebra.operator(term).source


def scenes_of(corpus: Corpus, rows: np.ndarray) -> np.ndarray:
    """A number for each example. Those that share it have the same objects, as after `Objects.select`."""
    places = [part[rows] for objects in corpus.objects.values() for part in (objects.start, objects.count)]
    return distinct_rows(places, len(rows))[1]


def _sorted_set(places: np.ndarray) -> np.ndarray:
    """As `np.unique`, which costs several times as much on a minibatch."""
    places.sort()
    return np.concatenate([places[:1], places[1:][places[1:] != places[:-1]]])


class DirectUses:
    """The uses of a source straight on a variable. All such inputs of a batch go through it in one call."""

    def __init__(self, algebra: Algebra, corpus: Corpus) -> None:
        self.corpus = corpus
        # For each use, and each pinned variable or sort of objects: a mask of the shapes that apply it to that.
        self.uses: dict[_Use, dict[Var | Sort, BoolArray]] = defaultdict(dict)
        self.symbols: dict[_Use, Symbol] = {}
        if all(operator.source is None for operator in algebra.operators.values()):
            return
        users: dict[tuple[Term, bool], list[int]] = defaultdict(list)
        for number, shape in enumerate(corpus.shapes):
            for term, scope in shape.scopes.items():
                if term.depth == len(term.args) == 1:
                    users[term, bool(scope)].append(number)
        for (use, ranges), numbers in users.items():
            if isinstance(use, Apply) and isinstance(use.args[0], Var) and (source := source_of(algebra, use)):
                key, pool = (source, use.symbol.arguments), use.args[0].sort if ranges else use.args[0]
                self.symbols[key] = use.symbol
                self.uses[key].setdefault(pool, np.zeros(len(corpus.shapes), bool))[numbers] = True

    def numbers(self, rows: np.ndarray) -> np.ndarray:
        """How many numbers each example hands to the sources."""
        found, shapes = np.zeros(len(rows)), self.corpus.shape_of[rows]
        for pool, used in (use for pools in self.uses.values() for use in pools.items()):
            if isinstance(pool, Var):
                found += used[shapes] * math.prod(self.corpus.pins[pool].data.shape[1:])
            else:
                objects = self.corpus.objects[pool]
                found += used[shapes] * objects.count[rows] * math.prod(objects.pool.shape[1:])
        return found

    def repeated(self, rows: np.ndarray) -> np.ndarray:
        """Whether each example's inputs are all those of one shortly before it."""
        found = np.zeros(len(rows), bool)
        if not self.corpus.pins:
            scenes = scenes_of(self.corpus, rows)
            order = np.argsort(scenes, kind="stable")
            found[order[1:]] = (np.diff(scenes[order]) == 0) & (np.diff(order) <= _NEARBY)
        return found

    def needed(self, pool: Var | Sort, rows: np.ndarray) -> tuple[Column, np.ndarray]:
        """A pool's column, and the places in it that some examples use."""
        if isinstance(pool, Var):
            pinned = self.corpus.pins[pool].at(rows)
            return pinned.data, pinned.places()
        objects = self.corpus.objects[pool]
        owner, position = spread(objects.count[rows])
        return objects.pool, objects.index[objects.start[rows][owner] + position]


class Calls:
    """The calls of one batch of examples."""

    def __init__(self, direct: DirectUses, rows: np.ndarray) -> None:
        self._ready: dict[object, tuple[np.ndarray, int, int, Mapping[str, Column]]] = {}
        self._pools = {id(objects.pool) for objects in direct.corpus.objects.values()}
        self._made: dict[object, list[tuple[np.ndarray, Mapping[str, Column]]]] = defaultdict(list)
        self._on_labels: dict[object, Mapping[str, Column]] = {}
        rows = distinct(rows)[0] if direct.uses and self._pools else rows
        shapes = direct.corpus.shape_of[rows]
        for key, pools in direct.uses.items():
            wanted: dict[int, tuple[Column, list[np.ndarray]]] = {}  # one column may serve many variables
            for pool, used in pools.items():
                column, places = direct.needed(pool, rows[used[shapes]])
                wanted.setdefault(id(column), (column, []))[1].append(places)
            alike = defaultdict(list)
            for column, listed in wanted.values():
                if len(places := _sorted_set(np.concatenate(listed))):
                    alike[stacking_key(column)].append((column, places))
            for group in alike.values():
                inputs = join([take(column, places) for column, places in group])
                outputs, offset = key[0].outputs(direct.symbols[key], [inputs]), 0
                for column, places in group:
                    self._ready[(*key, id(column))] = places, offset, len(inputs), outputs
                    offset += len(places)

    def __call__(self, source: Source, symbol: Symbol, args: Sequence[Indexed], start: np.ndarray) -> Indexed:
        """The operator on each row of `args`, for the start of that row."""
        ready = self._ready.get((source, symbol.arguments, id(args[0].data))) if len(args) == 1 else None
        if ready and args[0].index is not None:
            places, offset, length, outputs = ready
            found = places[:-1].searchsorted(args[0].index)
            if (places[found] == args[0].index).all():  # an element that is picked by a term may not have been run
                return Indexed(outputs[symbol.name], start * length + offset + found)
        indices = [np.arange(len(start)) if arg.index is None else arg.index for arg in args]
        sample, position = distinct_rows(indices, len(start))
        made, keys, sizes = [], sample, [len(arg.data) for arg in args]
        if len(args) > 1 and all(id(arg.data) in self._pools for arg in args) and math.prod(sizes) < 1 << 62:
            # Tuples of objects: a source that fills several relations has perhaps been given these already.
            made = self._made[source, symbol.arguments, *(id(arg.data) for arg in args)]
            keys = np.ravel_multi_index([index[sample] for index in indices], sizes)  # in rising order
        for known, outputs in made:
            places = np.searchsorted(known[:-1], keys)
            if (known[places] == keys).all():
                return Indexed(outputs[symbol.name], start * len(known) + places[position])
        outputs = self._outputs(source, symbol, [arg.at(sample).gather() for arg in args])
        if len(outputs) > 1 and len(keys):
            made[:] = [(keys, outputs), *made[: _KEPT_CALLS - 1]]
        return Indexed(outputs[symbol.name], start * len(sample) + position)

    def _outputs(self, source: Source, symbol: Symbol, columns: Sequence[Column]) -> Mapping[str, Column]:
        """A table under a fold is asked for the same entries by the sequences of every length."""
        if not all(sort.finite and is_numeric(column) for sort, column in zip(symbol.arguments, columns, strict=True)):
            return source.outputs(symbol, columns)
        key = source, symbol, tuple(map(value_key, columns))
        if key not in self._on_labels:
            self._on_labels[key] = source.outputs(symbol, columns)
        return self._on_labels[key]
