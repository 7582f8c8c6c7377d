"""The inference for a term that has a draw under a quantifier."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

from algebra.arrays.codes import distinct_rows
from algebra.engine.batches import Batch
from algebra.engine.corpus import Shape, groups
from algebra.engine.pins import Member
from algebra.engine.shape_inference import ShapeInference
from algebra.syntax.expansion import without_quantifiers
from algebra.syntax.sorts import Sort
from algebra.syntax.terms import Quantified, Term
from algebra.typing import IntArray

Counts = tuple[tuple[Sort, int], ...]  # how many objects an example has of each sort that a quantifier ranges over


class Quantifying(ShapeInference):
    """It writes the term out without quantifiers for each number of objects, and `make`s an inference for that."""

    def __init__(self, shape: Shape, make: Callable[[Shape], ShapeInference]) -> None:
        super().__init__(shape)
        self._make = make
        self._by_counts: dict[Counts, tuple[Shape, ShapeInference]] = {}

    def cases(self, batch: Batch, shape: Shape) -> Iterator[tuple[IntArray, Shape, ShapeInference]]:
        for places, counts in by_counts(batch, shape):
            if counts not in self._by_counts:
                plain = written_out(shape, counts)
                self._by_counts[counts] = plain, self._make(plain)
            yield places, *self._by_counts[counts]

    @property
    def inner(self) -> Sequence[ShapeInference]:
        return [inference for _, inference in self._by_counts.values()]


def quantifies_over(shape: Shape, draws: Iterable[Term]) -> bool:
    """Whether one of the draws stands under a quantifier."""
    drawn = set(draws)
    return any(isinstance(term, Quantified) and not drawn.isdisjoint(term.subterms()) for term in shape.scopes)


def by_counts(batch: Batch, shape: Shape) -> Iterator[tuple[IntArray, Counts]]:
    """The places in the batch, grouped by the numbers of objects that the shape's quantifiers meet there."""
    sorts = list(dict.fromkeys(term.variable.sort for term in shape.scopes if isinstance(term, Quantified)))
    counts = [batch.corpus.objects[sort].count[batch.rows] for sort in sorts]
    for _, places in groups(distinct_rows(counts, len(batch.rows))[1]):
        yield places, tuple((sort, int(count[places[0]])) for sort, count in zip(sorts, counts, strict=True))


def written_out(shape: Shape, counts: Counts) -> Shape:
    """The shape with each quantifier written out over `Member` variables."""
    members = {sort: [Member(sort, position) for position in range(count)] for sort, count in counts}
    return Shape(without_quantifiers(shape.term, members), shape.searched)
