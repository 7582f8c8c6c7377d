"""Many different terms with nothing to search, evaluated together from the leaves up.

Where each example has a term of its own, a column for each subterm would hold one value. Here all the subterms of one
depth and one operator share a column, whichever term they are in.
"""

from __future__ import annotations

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from algebra.arrays.apply import apply
from algebra.arrays.codes import spread
from algebra.arrays.columns import Column, as_column, boxed
from algebra.engine.corpus import Corpus, Shape, groups
from algebra.engine.frame import Batch, nans
from algebra.errors import AlgebraError
from algebra.syntax.terms import Apply, Const, Term, Var

_MANY_SHAPES = 32
_FEW_ROWS = 32  # a shape with more has columns that are long enough


class Levels:
    """The subterms of some shapes, end to end. Shape s has `sizes[s]` of them, or none if it is left out."""

    def __init__(self, corpus: Corpus, numbers: list[int]) -> None:
        self.sizes = np.zeros(len(corpus.shapes), np.int64)
        self.samples: list[Term] = []  # one subterm of each kind
        known: dict[Any, int] = {}
        kinds, constants, arguments = [], [], []
        for number in numbers:
            places = {term: place for place, term in enumerate(corpus.shapes[number].term.subterms())}
            self.sizes[number] = len(places)
            for term, place in places.items():
                key = (
                    (term.depth, term.symbol, term.sort) if isinstance(term, Apply) else isinstance(term, Var) and term
                )
                if key not in known:
                    known[key] = len(known)
                    self.samples.append(term)
                kinds.append(known[key])
                constants.append(term.value if isinstance(term, Const) else None)
                arguments += [place - places[arg] for arg in term.args]
        order = np.argsort([term.depth for term in self.samples], kind="stable")
        self.samples = [self.samples[kind] for kind in order]
        self.kinds, self.constants = np.argsort(order)[kinds], boxed(constants)
        arities = np.array([len(term.args) for term in self.samples])[self.kinds]
        self.first_subterm, self.first_argument = self.sizes.cumsum() - self.sizes, arities.cumsum() - arities
        self.arguments = np.array(arguments, np.int64)  # how far before its subterm each one stands

    def values(self, batch: Batch) -> Column | None:
        """None on a fault, or on values that are not plain. Evaluating term by term then has the last word."""
        shapes = batch.corpus.shape_of[batch.rows]
        owner, place = spread(self.sizes[shapes])
        subterm, values = self.first_subterm[shapes][owner] + place, np.empty(len(owner), object)
        for kind, cells in groups(self.kinds[subterm]):
            term = self.samples[kind]
            if isinstance(term, Apply):
                firsts = self.first_argument[subterm[cells]]
                args = [as_column(values[cells - self.arguments[firsts + n]].tolist()) for n in range(len(term.args))]
                try:
                    operator = batch.algebra.operator(term)
                    if operator.batched and any(arg.dtype == object for arg in args):
                        return None  # each term alone may have a numeric column, on which numpy acts otherwise
                    column = apply(operator, args, len(cells))
                except AlgebraError:
                    return None
            elif isinstance(term, Var):
                column = batch.corpus.pins[term].at(batch.rows[owner[cells]]).gather()
            else:
                column = self.constants[subterm[cells]]
            if not _is_plain(column) or nans(column).any():
                return None
            values[cells] = column
        results = as_column(values[self.sizes[shapes].cumsum() - 1].tolist())
        return results if _is_plain(results) else None


_made: WeakKeyDictionary[Corpus, Levels | None] = WeakKeyDictionary()


def levels_of(corpus: Corpus) -> Levels | None:
    """None unless the corpus has many shapes that gain by it. No operator has a say in that, so evaluators share it."""

    def suits(shape: Shape) -> bool:
        return not shape.sorts and all(_is_plain(corpus.pins[variable].data) for variable in shape.pinned)

    if len(corpus.shapes) < _MANY_SHAPES:
        return None
    if corpus not in _made:
        rare = np.flatnonzero(np.bincount(corpus.shape_of) <= _FEW_ROWS).tolist()
        numbers = [number for number in rare if suits(corpus.shapes[number])]
        _made[corpus] = Levels(corpus, numbers) if len(numbers) >= _MANY_SHAPES else None
    return _made[corpus]


def _is_plain(column: Column) -> bool:
    """Whether its values come back from Python objects just as they were."""
    return isinstance(column, np.ndarray) and column.ndim == 1 and column.dtype in (bool, np.int64, float, object)
