"""What any method of inference is asked, and what it answers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from algebra.arrays.columns import Column
from algebra.arrays.operators import Operator
from algebra.arrays.snapshots import Snapshot
from algebra.engine.probability.nodes import Input
from algebra.engine.probability.translation import Translation
from algebra.errors import LimitError
from algebra.semantics.algebra import Algebra
from algebra.syntax.rules import Predicate, predicates_in
from algebra.syntax.symbols import BuiltIn
from algebra.syntax.terms import Apply, Term

if TYPE_CHECKING:
    import torch

Known = Mapping[Term, Column]  # for each known subterm that a method reads, its value in each example


@dataclass(frozen=True, eq=False)
class Query:
    """A term in which some subterms are drawn at random.

    Attributes:
        algebra: It interprets every operator other than the draws.
        term: The condition whose probability is wanted, such as `equal(sum, observed)`. With `outcomes`, any term.
        draws: The random subterms, each of a finite sort, in the order of their logits.
        reach: Gives the distinct values that a known subterm has in the data.
        outcomes: Whether the distribution over all values of the term is wanted.
        compiled: Whether compiled kernels may be used. They give no second derivatives.
        training: Whether the answers only steer a fit, so that an estimate should be quick even without a gradient.
    """

    algebra: Algebra
    term: Term
    draws: Sequence[Term]
    reach: Callable[[Term], np.ndarray]
    outcomes: bool = False
    compiled: bool = True
    training: bool = False

    @cached_property
    def translation(self) -> Translation:
        """The term as a graph of random variables. Every method that is tried shares it."""
        return Translation(self.algebra, self.term, set(self.draws), self.reach)

    @cached_property
    def inputs(self) -> list[Input]:
        """The node of each draw. The logits of an example are `width` numbers for each of these, end to end."""
        return [self.translation.input(draw) for draw in self.draws]

    @cached_property
    def operators(self) -> list[Operator]:
        """The user's operators whose results a method may keep: those over draws, and those over constants."""
        translation = self.translation
        terms = (translation.random | translation.constant).difference(self.draws)
        heads = {t.symbol: t for t in terms if isinstance(t, Apply) and not isinstance(t.symbol, BuiltIn)}
        found = [self.algebra.operator(term) for term in heads.values() if not isinstance(term.symbol, Predicate)]
        if predicates_in(self.term):  # their rules may call any operator
            found += self.algebra.operators.values()
        return found


class Readings(NamedTuple):
    """The most probable assignments of the draws that satisfy a condition, best first."""

    positions: np.ndarray  # [B, k, draws], in each draw's sort; -1 where fewer than k assignments are possible
    log_probs: np.ndarray  # [B, k], of each assignment itself, not given the condition
    proved: np.ndarray  # [B], whether no other assignment can be better


class Uncertainty(NamedTuple):
    """How far the probabilities of an estimate may be from the true ones."""

    kind: Literal["bound", "standard error"]
    amount: np.ndarray  # [B], on the scale of probabilities


class Inference(ABC):
    """One way to answer a `Query` for batches of examples.

    Every question takes `logits [B, W]`, laid out as `query.inputs` says and not yet normalised, and `known`, which has
    a column for each term in `self.known`. A method must give `log_prob`. It may leave out the other questions.

    Attributes:
        method: The name that users see.
        exact: Whether the answers are exact up to rounding.
        known: The subterms without a draw whose values the method reads.
        outcomes: If the query asks for them, the values that the term can have.
    """

    method: str
    exact: bool
    known: Sequence[Term] = ()
    outcomes: np.ndarray | None = None

    def __init__(self, query: Query) -> None:
        self.query = query
        self._snapshot = Snapshot(())
        self._program = query.algebra.program  # adding a rule replaces it

    def is_stale(self) -> bool:
        """Whether anything that the operators close over has changed since `watch` was called."""
        return self._snapshot.changed() or self._program is not self.query.algebra.program

    def watch(self) -> None:
        """Take the present state of the operators as the one that the method has read."""
        self._snapshot = Snapshot(self.query.operators)

    def answer(self, logits: torch.Tensor, known: Known) -> torch.Tensor:
        """`log_prob`, as its callers use it. An estimate calls the operators, which may fill caches of their own."""
        result = self.log_prob(logits, known)
        if not self.exact:
            self.watch()
        return result

    def covers(self, known: Known) -> bool:
        """Whether the method was prepared for these values. If it was not, the caller chooses a method again."""
        return True

    @abstractmethod
    def log_prob(self, logits: torch.Tensor, known: Known) -> torch.Tensor:
        """Differentiable log-probabilities: `[B]` of the condition, or `[B, outcomes]`. Log 0 is minus infinity."""

    def uncertainty(self, logits: torch.Tensor, known: Known) -> Uncertainty | None:
        """The error of `log_prob`, or None if it is exact or the error is not known."""
        return None

    def marginals(self, logits: torch.Tensor, known: Known) -> np.ndarray:
        """`[B, W]`: the probability of each logit's outcome given the condition, or NaN if that is impossible."""
        raise self._unanswered("marginals")

    def most_probable(self, logits: torch.Tensor, known: Known, k: int) -> Readings:
        """The `k` most probable assignments that satisfy the condition."""
        raise self._unanswered("most probable assignments")

    def sample(self, logits: torch.Tensor, known: Known, count: int, seed: int) -> np.ndarray:
        """`[count, B, draws]`: positions drawn given the condition, or -1 if that is impossible."""
        raise self._unanswered("samples")

    def count(self, logits: torch.Tensor, known: Known) -> list[int]:
        """For each example, how many assignments satisfy the condition and use no logit of minus infinity."""
        raise self._unanswered("counts")

    def count_all(self, known: Known, rows: int) -> list[int]:
        """`count` with no logit of minus infinity. It needs no torch."""
        raise self._unanswered("counts")

    def assignments(self, known: Known) -> Iterator[list[int]]:
        """For a single example, the positions of the draws in each assignment that satisfies the condition."""
        raise self._unanswered("list of assignments")

    def _unanswered(self, question: str) -> LimitError:
        return LimitError(f"{self.query.term!r} is answered by {self.method}, which gives no {question}")
