"""Many different terms, evaluated together from the leaves up, on all their groundings.

Where each example has a term of its own, a column for each subterm would be too short to pay for the Python that makes
it. Here all subterms of one depth and one operator share a column, whichever term they are in. A subterm has a cell for
each tuple of objects that its own searched variables can take.
"""

from __future__ import annotations

import functools
import math
from collections import Counter
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from algebra.arrays.codes import distinct_rows, spread
from algebra.arrays.columns import Column, boxed, to_numpy
from algebra.arrays.mixed import MixedColumn
from algebra.arrays.operators import OverdueError
from algebra.engine.batches import Batch
from algebra.engine.corpus import Corpus, Shape, groups
from algebra.engine.grounding.search import Found
from algebra.engine.ordering import best_of, nans
from algebra.engine.sequences import apply_at
from algebra.errors import AlgebraError
from algebra.syntax.connectives import Connective
from algebra.syntax.sorts import Seq
from algebra.syntax.terms import Apply, Const, Term, Var
from algebra.typing import IntArray

_MAX_CELLS = 1 << 16  # of all examples of one shape; with more, it has long columns of its own or is worth a search
_MAX_ROWS = 32  # examples of one shape
_MAX_VARIABLES = 16


class _Layout(NamedTuple):
    """What fixes the groundings of an example. A scope is a bit mask over its searched variables."""

    grounding: str
    sorts: tuple[int, ...]  # for each searched variable, the number of its sort
    counts: tuple[int, ...]  # for each searched variable, the number of objects


class Stack:
    """The subterms of those shapes of a corpus that have few examples and few groundings, laid end to end.

    No operator has a say in it, so it serves every instance of a template.

    Attributes:
        cells: For each shape, a bound on the cells that one example needs, or 0 if the shape is left out.
    """

    def __init__(self, corpus: Corpus) -> None:
        self.cells = np.zeros(len(corpus.shapes), np.int64)
        self._sizes = np.zeros(len(corpus.shapes), np.int64)  # the number of subterms
        self._samples: list[Term] = []  # one subterm of each kind
        self._kind_numbers: dict[Hashable, int] = {}
        self._sorts = {sort: number for number, sort in enumerate(corpus.objects)}
        signatures: dict[tuple[int, ...], int] = {(): 0}
        self._signature_of = np.zeros(len(corpus.shapes), np.int64)
        most_objects = np.zeros((len(corpus.shapes), len(self._sorts)), np.int64)
        for sort, number in self._sorts.items():
            np.maximum.at(most_objects[:, number], corpus.shape_of, corpus.objects[sort].count)
        examples = np.bincount(corpus.shape_of, minlength=len(corpus.shapes)).tolist()
        terms: list[Term] = []
        kinds, scopes, arguments = list[int](), list[int](), list[int]()
        for number, (shape, counts) in enumerate(zip(corpus.shapes, most_objects.tolist(), strict=True)):
            if examples[number] > _MAX_ROWS or not _suits(shape, corpus):
                continue
            sorts = tuple(self._sorts[variable.sort] for variable in shape.searched)
            scope_of = _scopes(shape)
            cells = _count_cells(scope_of, [counts[sort] for sort in sorts])
            if cells * examples[number] > _MAX_CELLS:
                continue
            self.cells[number], self._sizes[number] = cells, len(scope_of)
            self._signature_of[number] = signatures.setdefault(sorts, len(signatures))
            places = {term: place for place, term in enumerate(scope_of)}
            terms += scope_of
            scopes += scope_of.values()
            kinds += map(self._kind_of, scope_of, scope_of.values())
            arguments += [place - places[arg] for term, place in places.items() for arg in term.args]
        self._signatures = list(signatures)
        order = np.argsort([term.depth for term in self._samples], kind="stable")
        self._samples = [self._samples[kind] for kind in order]
        self._kinds, self._scopes = np.argsort(order)[kinds], np.array(scopes, np.int64)
        self._constants = boxed([term.value if isinstance(term, Const) else None for term in terms])
        arities = np.array([len(term.args) for term in self._samples], np.int64)[self._kinds]
        self._first_subterm, self._first_argument = self._sizes.cumsum() - self._sizes, arities.cumsum() - arities
        self._arguments = np.array(arguments, np.int64)  # how far before its subterm each one stands

    def _kind_of(self, term: Term, scope: int) -> int:
        """Subterms of one kind are evaluated in one step."""
        if isinstance(term, Apply):
            # A list is handed over in another way than a vector.
            lists = [arg.sort if type(arg.sort) is Seq else None for arg in term.args]
            key: Hashable = term.depth, term.symbol, term.sort, *lists
        elif isinstance(term, Var):
            key = term.sort if scope else term
        else:
            key = None
        if (kind := self._kind_numbers.get(key)) is None:
            kind = self._kind_numbers[key] = len(self._samples)
            self._samples.append(term)
        return kind

    def evaluate(self, batch: Batch, opt: str) -> Found | None:
        """The batch's values. It is None on a fault or on values that are not arrays, which `Dense` then meets."""
        try:
            return self._evaluate(batch, opt)
        except OverdueError:
            raise
        except AlgebraError:
            return None

    def _evaluate(self, batch: Batch, opt: str) -> Found | None:
        shapes = batch.corpus.shape_of[batch.rows]
        layouts, layout_of = self._layouts(batch, shapes)
        example, place = spread(self._sizes[shapes])  # for each subterm of each example, which is called a node
        subterm = self._first_subterm[shapes][example] + place
        nodes = _Nodes(layouts, layout_of[example], self._scopes[subterm])
        values = MixedColumn(int(nodes.sizes.sum()))
        for kind, members in groups(self._kinds[subterm]):
            term, (owner, rank) = self._samples[kind], spread(nodes.sizes[members])
            cells = nodes.starts[members][owner] + rank
            if isinstance(term, Apply):
                firsts = self._first_argument[subterm[members]]
                children = (members - self._arguments[firsts + position] for position in range(len(term.args)))
                args = [nodes.cells_below(members, child, owner, rank) for child in children]
                for rows, column in _results(batch, term, values, args, len(cells)):
                    if not isinstance(column, np.ndarray) or (column.ndim == 1 and nans(column).any()):
                        return None
                    values.put(cells[rows], column)
            elif isinstance(term, Const):
                values.put(cells, self._constants[subterm[members]])
            elif nodes.scopes[members[0]]:
                objects = batch.corpus.objects[term.sort]
                starts = objects.start[batch.rows[example[members]]]
                values.put(cells, objects.pool[objects.index[starts[owner] + rank]])
            else:
                assert isinstance(term, Var)
                values.put(cells, to_numpy(batch.corpus.pinned(term).at(batch.rows[example[members]]).gather()))
        roots = self._sizes[shapes].cumsum() - 1
        owner, rank = spread(nodes.sizes[roots])
        cells = nodes.starts[roots][owner] + rank
        best = best_of(values.take(cells), nodes.sizes[roots], opt, batch.rows[owner])
        return Found(values.take(cells[best]), _positions(layouts, layout_of, rank[best]))

    def _layouts(self, batch: Batch, shapes: np.ndarray) -> tuple[list[_Layout], np.ndarray]:
        """The distinct layouts of a batch, and each example's place among them."""
        counts = [batch.corpus.objects[sort].count[batch.rows] for sort in self._sorts]
        sample, layout_of = distinct_rows([self._signature_of[shapes], *counts], len(shapes))
        layouts = []
        for row in sample.tolist():
            sorts = self._signatures[self._signature_of[shapes[row]]]
            layouts.append(_Layout(batch.grounding, sorts, tuple(int(counts[sort][row]) for sort in sorts)))
        return layouts, layout_of


class _Nodes:
    """Where the cells of each subterm of each example lie."""

    def __init__(self, layouts: list[_Layout], layout_of: np.ndarray, scopes: np.ndarray) -> None:
        self.scopes = scopes
        sample, self._domain_of = distinct_rows([layout_of, scopes], len(scopes))
        self._domains = [(layouts[layout_of[node]], int(scopes[node])) for node in sample.tolist()]
        self.sizes = np.array([_tuples(*domain).shape[1] for domain in self._domains])[self._domain_of]
        self.starts = self.sizes.cumsum() - self.sizes

    def cells_below(self, parents: np.ndarray, children: np.ndarray, owner: np.ndarray, rank: np.ndarray) -> np.ndarray:
        """For cell number `rank` of parent number `owner`: the cell of its child that has the same objects."""
        if len(owner) == len(parents):  # each has one cell
            return self.starts[children]
        domains, scopes = self._domain_of[parents], self.scopes[children]
        sample, pair_of = distinct_rows([domains, scopes], len(parents))
        pairs = zip(domains[sample].tolist(), scopes[sample].tolist(), strict=True)
        projections = [_projection(*self._domains[domain], scope) for domain, scope in pairs]
        offsets = np.cumsum([0, *map(len, projections)])
        return self.starts[children][owner] + np.concatenate(projections)[offsets[pair_of][owner] + rank]


def _results(
    batch: Batch, term: Apply, values: MixedColumn, args: list[np.ndarray], length: int
) -> Iterator[tuple[slice | IntArray, Column]]:
    """The operator on the values in these cells, in one piece for each combination of types."""
    operator = batch.algebra.operator(term)
    for rows in values.alike(args):
        columns = [values.take(cells[rows]) for cells in args]
        yield rows, apply_at(term, operator, columns, len(columns[0]) if columns else length)


def _suits(shape: Shape, corpus: Corpus) -> bool:
    """Quantifiers, and formulas over atoms that other formulas share, are left to the sweep."""
    columns = [corpus.pinned(variable).data for variable in shape.pinned]
    columns += [corpus.objects[sort].pool for sort in shape.sorts]
    if len(shape.searched) > _MAX_VARIABLES or not all(isinstance(column, np.ndarray) for column in columns):
        return False
    subterms = shape.scopes
    if shape.sorts and not all(isinstance(term, Apply | Var | Const) for term in subterms):
        return False
    is_formula = isinstance(shape.term, Apply) and isinstance(shape.term.symbol, Connective)
    if shape.searched and is_formula:
        return any(isinstance(t, Apply) and t.depth > 1 and not isinstance(t.symbol, Connective) for t in subterms)
    return True


def _scopes(shape: Shape) -> dict[Term, int]:
    """Each subterm, after its arguments, with its searched variables as a bit mask."""
    bits = {variable: 1 << place for place, variable in enumerate(shape.searched)}
    masks = {scope: sum(map(bits.__getitem__, scope)) for scope in set(shape.scopes.values())}
    return {term: masks[scope] for term, scope in shape.scopes.items()}


def _count_cells(scopes: dict[Term, int], counts: list[int]) -> int:
    if not counts:
        return len(scopes)
    return sum(
        subterms * math.prod([counts[variable] for variable in _variables_in(scope)])
        for scope, subterms in Counter(scopes.values()).items()
    )


@functools.cache
def _variables_in(scope: int) -> list[int]:
    return [variable for variable in range(scope.bit_length()) if scope >> variable & 1]


@functools.lru_cache(maxsize=1024)
def _tuples(layout: _Layout, scope: int) -> np.ndarray:
    """The positions `[variable of the scope, tuple]` that some grounding gives, in lexicographic order."""
    variables = _variables_in(scope)
    counts = [layout.counts[variable] for variable in variables]
    tuples = np.indices(counts, np.int32).reshape(len(counts), math.prod(counts))
    if layout.grounding != "any":
        for sort in {layout.sorts[variable] for variable in variables}:
            positions = np.sort(tuples[[layout.sorts[variable] == sort for variable in variables]], axis=0)
            repeats = (positions[1:] == positions[:-1]).sum(axis=0)
            surplus = layout.sorts.count(sort) - layout.counts[layout.sorts.index(sort)]  # of variables over objects
            tuples = tuples[:, repeats <= (surplus if layout.grounding == "covering" else 0)]
    return tuples


@functools.lru_cache(maxsize=1024)
def _projection(layout: _Layout, scope: int, part: int) -> np.ndarray:
    """For each tuple of a scope, the number of the tuple of a part of that scope that agrees with it."""
    wide, variables = _tuples(layout, scope), _variables_in(part)
    if not variables:
        return np.zeros(wide.shape[1], np.int32)
    counts = [layout.counts[variable] for variable in variables]
    kept = wide[[variable in variables for variable in _variables_in(scope)]]
    ranks = np.ravel_multi_index(tuple(_tuples(layout, part)), counts)
    return ranks.searchsorted(np.ravel_multi_index(tuple(kept), counts)).astype(np.int32)


def _positions(layouts: list[_Layout], layout_of: np.ndarray, winners: np.ndarray) -> np.ndarray:
    """The groundings with these numbers, as `Found.positions`."""
    positions = np.full((len(winners), max(len(layout.sorts) for layout in layouts)), -1)
    for number, rows in groups(layout_of):
        width = len(layouts[number].sorts)
        positions[rows, :width] = _tuples(layouts[number], (1 << width) - 1)[:, winners[rows]].T
    return positions
