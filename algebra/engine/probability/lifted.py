"""A term as a differentiable function of distributions, for use in any training loop."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from algebra.arrays.columns import as_column, is_tensor
from algebra.engine.probability.inference import Inference, Query
from algebra.engine.probability.limits import check_draws
from algebra.engine.probability.methods import choose
from algebra.errors import InputError, brief
from algebra.semantics.algebra import Algebra
from algebra.semantics.reference import evaluate
from algebra.syntax.sorts import Sort
from algebra.syntax.terms import Symbol, Term, Var, among, equal

if TYPE_CHECKING:
    import torch

    Logits = torch.Tensor | Sequence[torch.Tensor] | Mapping[Var, torch.Tensor]


class Lifted:
    """A term whose variables are independent random variables over their finite sorts.

    Logits are one tensor `[B, variables, values]`, or a list or dict with a tensor `[B, values]` for each variable.
    They are normalised here, so log-probabilities do as well. `compiled=False` uses torch operations on the CPU too,
    which is slower but gives second derivatives.
    """

    def __init__(
        self, algebra: Algebra, term: Term, variables: Sequence[Var] | None = None, *, compiled: bool = True
    ) -> None:
        algebra.forget()
        algebra.check(term)
        self.algebra, self.term, self.compiled = algebra, term, compiled
        self.variables = term.variables if variables is None else tuple(variables)
        if not term.variables or len(set(self.variables)) < len(self.variables):
            raise InputError(f"lifting {term!r} needs at least one variable, and each listed once")
        if missing := set(term.variables).difference(self.variables):
            raise InputError(f"the term's variable {missing.pop()} is not among the listed ones")
        self._sizes = [len(variable.sort.carrier) for variable in self.variables]
        self._stacked = (len(self._sizes), self._sizes[0]) if len(set(self._sizes)) == 1 else None
        self._seen = Var("observed value", term.sort)
        self._plans: dict[Any, Inference] = {}

    @staticmethod
    def check_fold(algebra: Algebra, symbol: Symbol, sort: Sort, count: int) -> None:
        """Raise `LimitError` if a term over `count` variables is too large, before that term is built."""
        check_draws(count)

    @property
    def plan(self) -> Inference:
        """The plan of `log_prob`. Print it to see the algorithm."""
        return self._plan(equal)

    def log_prob(self, logits: Logits, values: Any) -> torch.Tensor:
        """`[B]`: the log-probability that the term has `values[b]`; minus infinity if it cannot."""
        return self._observe(equal, logits, values)

    def log_prob_among(self, logits: Logits, candidates: Any) -> torch.Tensor:
        """`[B]`: the log-probability that the term's value is in `candidates[b]`, a row or any collection."""
        return self._observe(among, logits, candidates)

    def distribution(self, logits: Logits) -> tuple[list[Any], torch.Tensor]:
        """Every value that the term can have, and their log-probabilities `[B, values]`."""
        plan = self._plan(None)
        assert plan.outcomes is not None
        return plan.outcomes.tolist(), plan.log_prob(self._joined(logits), {})

    def _observe(self, test: Any, logits: Logits, values: Any) -> torch.Tensor:
        joined = self._joined(logits)
        if not hasattr(values, "__len__") or getattr(values, "ndim", 1) == 0 or len(values) != len(joined):
            raise InputError(f"the logits have {len(joined)} rows, so as many values are needed, not {brief(values)}")
        inference, column = self._plan(test), as_column(values)
        known = {t: column if t is self._seen else self._constant(t).repeat(len(joined)) for t in inference.known}
        return inference.log_prob(joined, known)

    def _plan(self, test: Any) -> Inference:
        if test not in self._plans:
            term = test(self.term, self._seen) if test else self.term
            self._plans[test] = choose(
                Query(self.algebra, term, self.variables, self._constant, not test, self.compiled)
            )
        return self._plans[test]

    def _constant(self, term: Term) -> np.ndarray:
        return as_column([evaluate(self.algebra, term, {})])

    def _joined(self, logits: Any) -> torch.Tensor:
        if is_tensor(logits):
            if logits.shape[1:] != self._stacked or not logits.is_floating_point():
                wanted = f"a float tensor [B, {self._stacked[0]}, {self._stacked[1]}]" if self._stacked else "a list"
                raise InputError(f"the logits must be {wanted}, not {logits.dtype} {list(logits.shape)}")
            return logits
        import torch

        parts: list[Any] = [logits.get(v) for v in self.variables] if isinstance(logits, Mapping) else list(logits)
        if len(parts) != len(self.variables):
            raise InputError(f"there are {len(self.variables)} variables but {len(parts)} tensors of logits")
        for variable, size, part in zip(self.variables, self._sizes, parts, strict=True):
            if not is_tensor(part) or part.shape != (*parts[0].shape[:1], size) or not part.is_floating_point():
                found = f"{part.dtype} {list(part.shape)}" if is_tensor(part) else brief(part)
                raise InputError(f"the logits of {variable} must be a float tensor [B, {size}], not {found}")
        return torch.cat(parts, dim=1)

    def __repr__(self) -> str:
        return repr(self.plan)
