"""The mean of a term in which classifiers meet networks with continuous results.

The largest subterms that depend on classifiers alone get their joint distribution from the usual inference. The rest
of the term is then computed, with gradients, for each of their outcomes.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch

from algebra.arrays.columns import as_column
from algebra.arrays.tensors import as_tensor
from algebra.engine.batches import Cells
from algebra.engine.corpus import Shape
from algebra.engine.expectation import Expectation
from algebra.engine.frame import Frame
from algebra.engine.pins import Indexed
from algebra.engine.shape_inference import ShapeInference
from algebra.errors import InputError, LimitError
from algebra.semantics.algebra import Algebra
from algebra.syntax.arithmetic import ADD, SUBTRACT
from algebra.syntax.interpreter import Domain
from algebra.syntax.sorts import ANY
from algebra.syntax.symbols import BuiltIn
from algebra.syntax.terms import Apply, Const, Term
from algebra.syntax.traversal import postorder

MAX_OUTCOMES = 1 << 16


def dependencies(algebra: Algebra, term: Term, draws: Sequence[Term]) -> tuple[set[Term], set[Term]]:
    """The subterms that depend on a draw, and those that depend on a network's continuous result outside any draw."""
    drawn, random, continuous = set(draws), set(draws), set[Term]()
    for subterm in term.subterms():
        if not random.isdisjoint(subterm.args):
            random.add(subterm)
        if subterm not in drawn and (_is_regressor(algebra, subterm) or not continuous.isdisjoint(subterm.args)):
            continuous.add(subterm)
    return random, continuous


def _is_regressor(algebra: Algebra, term: Term) -> bool:
    if not isinstance(term, Apply):
        return False
    operator = algebra.operator(term)
    return operator.source is not None and not operator.random and not term.sort.innermost.finite


class MixedExpectation(ShapeInference):
    """What `Expectation` gives, for a term that has regressors too. A sum is taken apart, since means add."""

    def __init__(self, algebra: Algebra, shape: Shape, draws: Sequence[Term], goal: str, method: str = "auto") -> None:
        super().__init__(shape)
        random, continuous = dependencies(algebra, shape.term, draws)
        term = ~shape.term if self.is_likelihood and goal == "min" else shape.term
        both = {term, *(random & continuous)}
        self.summands: list[tuple[int, _Mean]] = []
        pending = [(1, term)]
        while pending:
            sign, part = pending.pop()
            if part in both and isinstance(part, Apply) and part.symbol in (ADD, SUBTRACT):
                pending += [(sign, part.args[0]), (sign if part.symbol == ADD else -sign, part.args[1])]
            else:
                self.summands.append((sign, _Mean(algebra, shape, part, draws, random, both, method)))

    @property
    def inner(self) -> Sequence[ShapeInference]:
        return [mean.joint for _, mean in self.summands if mean.joint]

    def __call__(self, frame: Frame, cells: Cells, kept: np.ndarray) -> torch.Tensor:
        if self.is_likelihood:
            log_probs, values = self.summands[0][1].outcomes(frame, cells, kept)
            return log_probs.masked_fill(values == 0, -torch.inf).logsumexp(dim=1)
        parts = [sign * mean(frame, cells, kept) for sign, mean in self.summands]
        return sum(parts[1:], parts[0])


class _Mean:
    def __init__(
        self,
        algebra: Algebra,
        shape: Shape,
        term: Term,
        draws: Sequence[Term],
        random: set[Term],
        both: set[Term],
        method: str,
    ) -> None:
        self.term = term
        leaves = [t for t in postorder([term], lambda t: t.args if t in both else ()) if t not in both]
        self.discrete = [leaf for leaf in leaves if leaf in random]
        self.known = [leaf for leaf in leaves if leaf not in random]
        self.joint = None
        if self.discrete:
            joint = BuiltIn("tuple", (ANY,) * len(self.discrete), ANY)(*self.discrete)
            inside = set(joint.subterms())
            used = [draw for draw in draws if draw in inside]
            self.joint = Expectation(algebra, Shape(joint, shape.searched), used, "max", method)

    def __call__(self, frame: Frame, cells: Cells, kept: np.ndarray) -> torch.Tensor:
        log_probs, values = self.outcomes(frame, cells, kept)
        return (log_probs.exp() * values).sum(dim=1)

    def outcomes(self, frame: Frame, cells: Cells, kept: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        """The log-probability of each outcome, and the term's value there. Both are `[kept cells, outcomes]`."""
        log_probs, outcomes = None, [()]
        if self.joint:
            log_probs = self.joint.log_prob(frame, cells, kept)
            assert self.joint.inference and self.joint.inference.outcomes is not None
            outcomes = self.joint.inference.outcomes.tolist()
        if len(outcomes) > MAX_OUTCOMES:
            raise LimitError(
                f"the classifiers in {self.term!r} meet its regressors in {len(outcomes):,} ways, past the limit of "
                f"{MAX_OUTCOMES:,}; combine the classifiers' results first, or write the term as a sum"
            )
        repeated, outcome = kept.repeat(len(outcomes)), np.tile(np.arange(len(outcomes)), len(kept))
        known = {term: frame.at(term, cells).at(repeated) for term in self.known}
        for term, labels in zip(self.discrete, zip(*outcomes, strict=True), strict=True):
            known[term] = Indexed(as_column(list(labels)), outcome)
        column = Rows(frame, cells.owner[repeated]).value(self.term, known).gather()
        if column.ndim > 1:
            raise InputError(f"the value of {self.term!r} is an array {list(column.shape[1:])}, not one number")
        like = log_probs if log_probs is not None else column if torch.is_tensor(column) else torch.zeros(0)
        values = as_tensor(column, like).reshape(len(kept), -1)
        return torch.zeros_like(values) if log_probs is None else log_probs, values


class Rows(Domain[Indexed]):
    """Terms on columns, whose row r belongs to the example at place `owner[r]` of the frame's batch."""

    def __init__(self, frame: Frame, owner: np.ndarray) -> None:
        self.frame, self.owner = frame, owner

    def constant(self, term: Const) -> Indexed:
        return Indexed(as_column([term.value]), np.zeros_like(self.owner))

    def apply(self, term: Apply, args: list[Indexed]) -> Indexed:
        return self.frame.call(term, args, self.owner)
