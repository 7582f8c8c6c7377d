"""Examples of one shape, laid out once so that many candidates for a hole are tried on them together."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from algebra.engine.batches import Cells
from algebra.engine.frame import Frame
from algebra.families.grammar.bank import Bank, Points, Terms
from algebra.families.grammar.matrix import Block, Matrix, flat
from algebra.families.grammar.points import without_repeats
from algebra.syntax.interpreter import Domain, Known
from algebra.syntax.terms import Apply, Quantified, Term


class Layout:
    """Some examples of one shape, ready for many candidates.

    The engine evaluates what does not depend on the hole. The other subterms are `open`, and get a row for each
    candidate.
    """

    def __init__(self, frame: Frame) -> None:
        self.frame, self.algebra = frame, frame.batch.algebra
        self.open: dict[Term, None] = {}
        for term in frame.shape.scopes:
            if self.algebra.family(term) or any(arg in self.open for arg in term.args):
                self.open[term] = None
        self.uses = [term for term in self.open if self.algebra.family(term)]
        self.nested = [term for term in self.uses if any(arg in self.open for arg in term.args)]
        self._columns: dict[tuple[Term, Cells], np.ndarray] = {}

    @property
    def widest_use(self) -> int:
        """The most tuples of objects that the hole is applied to in one place of an example."""
        batch, scopes = self.frame.batch, self.frame.shape.scopes
        counts = {sort: int(objects.count[batch.rows].max()) for sort, objects in batch.corpus.objects.items()}
        return max((math.prod(counts[variable.sort] for variable in scopes[use]) for use in self.uses), default=0)

    @cached_property
    def points(self) -> dict[Term, tuple[Points, np.ndarray]]:
        """For each use of the hole that is not nested: its distinct arguments, and each cell's place among them."""
        found = {}
        for term in (term for term in self.uses if term not in self.nested):
            cells = self.frame.cells_of(term)
            if length := len(self.reached(cells)):
                columns, inverse = without_repeats([self.column(arg, cells) for arg in term.args], length)
                found[term] = Points(columns, count := int(inverse.max()) + 1, count), inverse
        return found

    def reached(self, cells: Cells) -> np.ndarray:
        """The cells that some grounding reaches."""
        allowed = self.frame.allowed(cells)
        return np.arange(len(cells)) if allowed is None else allowed

    def column(self, term: Term, cells: Cells) -> np.ndarray:
        """For each of `cells` that is reached: the value of `term`, or if it is open, the column that will have it."""
        if (term, cells) not in self._columns:
            reached, narrower = self.reached(cells), self.frame.cells_of(term)
            if term in self.open:
                self._columns[term, cells] = np.searchsorted(self.reached(narrower), narrower.find(cells)[reached])
            else:
                self._columns[term, cells] = flat(self.frame.at(term, cells).at(reached).gather())
        return self._columns[term, cells]

    def values(self, bank: Bank, terms: Terms, opt: str) -> Matrix:
        """Each example's value under each candidate."""
        shape, candidates = self.frame.shape, _Candidates(self, bank, terms)
        found = {shape.term: candidates.value(shape.term, {})} if self.open else {}
        cells = self.frame.cells(shape.searched)
        return _best(candidates.widened(shape.term, found, cells), np.bincount(cells.owner[self.reached(cells)]), opt)


class _Candidates(Domain[Matrix]):
    """The open subterms of a layout under many candidates, with a column for each cell that is reached."""

    def __init__(self, layout: Layout, bank: Bank, terms: Terms) -> None:
        self.layout, self.frame, self.bank, self.terms = layout, layout.frame, bank, terms

    def parts(self, term: Term) -> list[Term]:
        return [arg for arg in term.args if arg in self.layout.open]

    def widened(self, term: Term, found: Known[Matrix], cells: Cells) -> Matrix:
        """The value of any subterm in `cells`, which have all its variables. An open one must be among `found`."""
        if term not in found:
            return Matrix.repeated(self.layout.column(term, cells), len(self.terms))
        return (
            found[term] if self.frame.cells_of(term) is cells else found[term].columns(self.layout.column(term, cells))
        )

    def apply(self, term: Apply, args: list[Matrix]) -> Matrix:
        layout, bank, cells = self.layout, self.bank, self.frame.cells_of(term)
        if term in layout.points:
            points, inverse = layout.points[term]
            given = [Matrix.repeated(column, len(self.terms)) for column in points.columns]
            return bank.evaluate(self.terms, given, points.count, shared=True).columns(inverse)
        found = dict(zip(self.parts(term), args, strict=True))
        given = [self.widened(arg, found, cells) for arg in term.args]
        if term in layout.uses:
            return _strict(bank.evaluate(self.terms, given, len(layout.reached(cells)), shared=False), given)
        return bank.calculator(layout.algebra.operator(term), given)

    def quantified(self, term: Quantified, args: list[Matrix], known: Known[Matrix]) -> Matrix:
        (body,), cells = term.args, self.frame.cells_of(term)
        inner = self.frame.cells((*cells.variables, term.variable))
        counts = inner.counts[-1][cells.owner[self.layout.reached(cells)]]
        return _best(
            self.widened(body, {body: args[0]}, inner), counts, "max" if term.quantifier == "exists" else "min"
        )


def _strict(result: Matrix, args: list[Matrix]) -> Matrix:
    """A candidate that ignores an argument is still undefined where that argument is."""
    masks = [(places, block.defined) for arg in args for places, block in arg.pieces() if block.defined is not None]
    if not masks:
        return result
    defined = np.ones((len(result), masks[0][1].shape[1]), bool)
    for places, mask in masks:
        defined[places] &= mask
    return Matrix.of([(places, Block(b.values, b.mask & defined[places])) for places, b in result.pieces()])


def _best(matrix: Matrix, sizes: np.ndarray, opt: str) -> Matrix:
    """The least or greatest of each run of columns, none empty. A run with an undefined value is undefined."""
    if sizes.max() == 1:
        return matrix
    firsts, blocks = sizes.cumsum() - sizes, []
    for block in matrix.blocks:
        defined = None if block.defined is None else np.logical_and.reduceat(block.defined, firsts, axis=1)
        values = block.values if block.defined is None else np.where(block.defined, block.values, False)
        with np.errstate(invalid="ignore"):
            blocks.append(Block((np.minimum if opt == "min" else np.maximum).reduceat(values, firsts, axis=1), defined))
    return Matrix(blocks, matrix.block, matrix.row)
