"""Expensive functions, networks above all, run once on each distinct input of a batch."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from algebra.engine.corpus import Corpus, Value
from algebra.semantics.algebra import Algebra
from algebra.semantics.codes import distinct, distinct_rows, spread
from algebra.semantics.columns import Column, join, stacking_key, take
from algebra.syntax.terms import Apply, Symbol, Var


class Source(Protocol):
    """What computes one or more operators together. A function names its own in the attribute `source`."""

    def outputs(self, symbol: Symbol, columns: Sequence[Column]) -> Mapping[str, Column]:
        """A column for `symbol` and for each operator that takes the same arguments.

        With several starts, the rows of start 0 come first, then those of start 1, and so on.
        """


def source_of(algebra: Algebra, term: Apply) -> Source | None:
    return getattr(algebra.operator(term).function, "source", None)


class DirectUses:
    """Where a source is applied straight to a variable. All such inputs of a batch go through it in one call."""

    def __init__(self, algebra: Algebra, corpus: Corpus) -> None:
        self.corpus = corpus
        # (source, sort of its argument) -> (a pinned variable or a sort of objects) -> whether each shape does so
        self.uses: dict[Any, dict[Any, np.ndarray]] = defaultdict(dict)
        self.symbols: dict[Any, Symbol] = {}
        if not any(hasattr(operator.function, "source") for operator in algebra.operators.values()):
            return
        for number, shape in enumerate(corpus.shapes):
            for term, scope in shape.scopes.items():
                direct = isinstance(term, Apply) and len(term.args) == 1 and isinstance(term.args[0], Var)
                if direct and isinstance(term, Apply) and (source := source_of(algebra, term)):
                    key, pool = (source, term.symbol.arguments), term.args[0].sort if scope else term.args[0]
                    self.symbols[key] = term.symbol
                    self.uses[key].setdefault(pool, np.zeros(len(corpus.shapes), bool))[number] = True

    def needed(self, pool: Any, rows: np.ndarray) -> tuple[Column, np.ndarray]:
        """A pool's column, and the distinct places in it that the examples use."""
        if isinstance(pool, Var):
            pinned = self.corpus.pins[pool].at(rows)
            assert pinned.index is not None
            return pinned.data, distinct(pinned.index)[0]
        objects = self.corpus.objects[pool]
        owner, position = spread(objects.count[rows])
        return objects.pool, distinct(objects.index[objects.start[rows][owner] + position])[0]


class Calls:
    """The calls of one batch of examples."""

    def __init__(self, direct: DirectUses, rows: np.ndarray) -> None:
        self._ready: dict[Any, tuple[np.ndarray, int, int, Mapping[str, Column]]] = {}
        shapes = direct.corpus.shape_of[rows]
        for key, pools in direct.uses.items():
            wanted: dict[int, tuple[Column, np.ndarray]] = {}
            for pool, used in pools.items():
                column, places = direct.needed(pool, rows[used[shapes]])
                if id(column) in wanted:  # one array serves two variables
                    places = np.union1d(places, wanted[id(column)][1])
                wanted[id(column)] = column, places
            alike = defaultdict(list)
            for column, places in wanted.values():
                if len(places):
                    alike[stacking_key(column)].append((column, places))
            for group in alike.values():
                inputs = join([take(column, places) for column, places in group])
                outputs, offset = key[0].outputs(direct.symbols[key], [inputs]), 0
                for column, places in group:
                    self._ready[(*key, id(column))] = places, offset, len(inputs), outputs
                    offset += len(places)

    def __call__(self, source: Source, symbol: Symbol, args: Sequence[Value], start: np.ndarray) -> Value:
        """The operator on each row of `args`, for the start of that row."""
        ready = self._ready.get((source, symbol.arguments, id(args[0].data))) if len(args) == 1 else None
        if ready and args[0].index is not None:
            places, offset, length, outputs = ready
            return Value(outputs[symbol.name], start * length + offset + np.searchsorted(places, args[0].index))
        indices = [np.arange(len(start)) if arg.index is None else arg.index for arg in args]
        sample, position = distinct_rows(indices, len(start))
        outputs = source.outputs(symbol, [arg.at(sample).gather() for arg in args])
        return Value(outputs[symbol.name], start * len(sample) + position)
