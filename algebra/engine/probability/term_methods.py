"""The methods of inference that one lifted term has needed, by the question and the lengths of its sequences."""

from __future__ import annotations

from collections.abc import Iterator, Sequence, Sized
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from algebra.arrays.codes import distinct
from algebra.arrays.columns import Column, as_column, is_tensor, items, take
from algebra.engine.probability.inference import Inference, Known, Query
from algebra.engine.probability.layout import Arranged, Group, Slot
from algebra.engine.probability.limits import check_draws
from algebra.engine.probability.methods import choose
from algebra.errors import InputError, brief
from algebra.semantics.algebra import Algebra
from algebra.semantics.reference import evaluate
from algebra.syntax.connectives import AND, among, equal
from algebra.syntax.sorts import ANY, Bool
from algebra.syntax.symbols import Symbol
from algebra.syntax.terms import Term, Var
from algebra.syntax.unrolling import Element, listed_variable, unroll
from algebra.typing import Value

if TYPE_CHECKING:
    import torch

HOLDS = AND  # the test of a Boolean term with no observed value, whose plan can drop every outcome that fails
_TYPICAL_LENGTH = 8  # for the plan that is shown of an open sequence before any logits are given
_Key = tuple[Symbol | None, tuple[int, ...]]  # a test, or None for the whole distribution; and the open lengths
Observed: TypeAlias = "Sequence[Value] | np.ndarray | torch.Tensor | None"  # the term's value in each example


class Part(NamedTuple):
    """Some rows of a batch, with all that a question about them needs."""

    group: Group
    inference: Inference
    logits: torch.Tensor
    known: Known


class TermMethods:
    """Chooses each method at its first use, and keeps it.

    Attributes:
        open: The variables whose length is open.
        chosen: The methods so far.
        shown: The key of the one that answered the last question, at its greatest length.
    """

    def __init__(self, algebra: Algebra, term: Term, slots: Sequence[Slot], compiled: bool, method: str) -> None:
        self.algebra, self.term, self.slots, self.compiled, self._method = algebra, term, slots, compiled, method
        self.open = [slot.variable for slot in slots if slot.is_open]
        self.chosen: dict[_Key, Inference] = {}
        self.shown: _Key = equal, (_TYPICAL_LENGTH,) * len(self.open)

    def whole(self, test: Symbol, observed: Observed, rows: int) -> tuple[Inference, Known]:
        """The method for a batch in which no length is open, with the columns that it reads."""
        self.shown = HOLDS if observed is None and test is equal else test, ()
        column = self.observed(observed, rows)
        inference = self.inference(*self.shown)
        return inference, self.known(inference, column)

    def parts(self, test: Symbol | None, batch: Arranged, observed: Observed) -> Iterator[Part]:
        """The batch by the lengths of its sequences."""
        column, groups = self.observed(observed, len(batch.logits)), batch.groups()
        test = HOLDS if observed is None and test is equal else test
        self.shown = test, max((group.lengths for group in groups), key=sum)
        for group in groups:
            inference, logits = self.inference(test, group.lengths), batch.logits
            if len(groups) > 1 or len(group.columns) < logits.shape[1]:
                logits = take(logits.flatten(), (group.rows[:, None] * logits.shape[1] + group.columns).ravel())
                logits = logits.view(len(group.rows), len(group.columns))
            known = self.known(inference, column if len(groups) == 1 else take(column, group.rows))
            yield Part(group, inference, logits, known)

    def inference(self, test: Symbol | None, lengths: tuple[int, ...]) -> Inference:
        """The method for `test(term, observed)`, for the term itself, or for its whole distribution."""
        inference = self.chosen.get((test, lengths))
        if inference is None or inference.is_stale():
            self.algebra.forget()
            length_of = dict(zip(self.open, lengths, strict=True))
            check_draws(sum(slot.block * length_of.get(slot.variable, 1) for slot in self.slots))
            listed = [listed_variable(slot.variable, length_of.get(slot.variable)) for slot in self.slots]
            draws = [part for whole in listed for part in whole.subterms() if isinstance(part, Var)]
            term = unroll(self.term, length_of)
            if test in (equal, among):
                term = unroll(test(term, Var("observed value", term.sort if test == equal else ANY)))
            query = Query(self.algebra, term, draws, self._reach, outcomes=test is None, compiled=self.compiled)
            inference = self.chosen[test, lengths] = choose(query, self._method)
        return inference

    def _reach(self, term: Term) -> np.ndarray:
        """A known subterm is constant, or compares a constant with the observed value."""
        return np.array([False, True]) if term.variables else distinct(as_column([evaluate(self.algebra, term, {})]))[0]

    def observed(self, observed: Observed, rows: int) -> Column:
        """The observed values as a column, checked."""
        if observed is None and self.term.sort.fits(Bool):
            return np.ones(rows, bool)
        if getattr(observed, "shape", None) == (rows,) and is_tensor(observed):
            return observed
        if not isinstance(observed, Sized) or getattr(observed, "ndim", 1) == 0 or len(observed) != rows:
            raise InputError(f"the logits have {rows} rows, so as many values are needed, not {brief(observed)}")
        return as_column(observed)

    def known(self, inference: Inference, observed: Column) -> Known:
        """The columns that a method reads."""
        return {term: self._column(term, observed) for term in inference.known}

    def _column(self, term: Term, observed: Column) -> Column:
        """The value of a known subterm in each example."""
        if type(term) is Var:
            return observed
        if isinstance(term, Element):
            sequences = self._column(term.sequence, observed)
            for sequence in sequences[:1] if sequences.ndim > 1 else sequences:
                if not hasattr(sequence, "__len__") or getattr(sequence, "ndim", 1) == 0:
                    raise InputError(f"an observed value must be a sequence, not {brief(sequence)}")
                if len(sequence) != len(term.sequence):
                    raise InputError(f"an observed value has {len(sequence)} elements, not {len(term.sequence)}")
            if sequences.ndim > 1:
                return sequences[:, term.position]
            return as_column([sequence[term.position] for sequence in sequences])
        if not term.variables:
            return self._reach(term).repeat(len(observed))
        rows = zip(*(items(self._column(variable, observed)) for variable in term.variables), strict=True)
        return as_column([evaluate(self.algebra, term, dict(zip(term.variables, row, strict=True))) for row in rows])

    def __getstate__(self) -> dict[str, object]:
        """A copy plans again, since a plan holds functions that cannot be pickled."""
        return {**vars(self), "chosen": {}}
