"""The smooth stand-in for a task's total, on one corpus."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch

from algebra.arrays.columns import is_tensor, to_numpy
from algebra.engine.calls import Calls
from algebra.engine.corpus import Corpus
from algebra.engine.evaluator import Evaluator
from algebra.engine.probability.estimates.estimate import Estimate
from algebra.engine.ties import INDEPENDENT
from algebra.errors import InputError, brief
from algebra.runtime.budget import UNLIMITED, Budget
from algebra.semantics.algebra import Algebra
from algebra.semantics.objective import Objective
from algebra.syntax.terms import Const
from algebra.typing import JsonObject

_NAMES = {sum: "sum", math.prod: "product", min: "min", all: "min", "and": "min", max: "max", any: "max", "or": "max"}


class Losses(NamedTuple):
    """Of each start on one minibatch.

    An example that has probability 0 under a start's discrete candidate has an infinite loss and no gradient. It is
    counted in `excluded`, and left out of `mean`.
    """

    mean: torch.Tensor  # [starts]
    each: torch.Tensor  # [starts, examples]
    excluded: torch.Tensor | None  # [starts], a share of the examples; None if there is none
    hopeless: torch.Tensor | None  # [examples], whether it has probability 0 under every start; likewise

    @property
    def has_hopeless(self) -> bool:
        return self.hopeless is not None and bool(self.hopeless.any())


class Mixture(NamedTuple):
    """For each shape, the logarithms of a and b such that an example of probability P has the likelihood a P + b."""

    factor: np.ndarray
    floor: np.ndarray


class CorpusLoss:
    """The loss of a corpus under each discrete candidate.

    A Boolean term over networks with finite result sorts costs minus the log-probability that it meets the goal. Any
    other term costs its value, signed by the goal.

    Args:
        algebras: One for each candidate, with the networks in training.
        kind: What messages call an example.
        custom: The option `loss` of `Task.fit`.
        weights: A factor for each example's loss.
        method: Of inference.
    """

    def __init__(
        self,
        task: Objective,
        algebras: Sequence[Algebra],
        corpus: Corpus,
        budget: Budget = UNLIMITED,
        kind: str = "example",
        custom: Callable[[torch.Tensor, np.ndarray], torch.Tensor] | None = None,
        weights: np.ndarray | None = None,
        method: str = "auto",
    ) -> None:
        self.task, self.corpus, self.budget = task, corpus, budget
        self.kind, self.custom, self.weights = kind, custom, weights
        self.combine = next((name for known, name in _NAMES.items() if known == task.combine), task.combine)
        self.evaluators = [Evaluator(task, algebra, corpus, method=method) for algebra in algebras]
        self.mixture: Mixture | None = None  # set where labels may be wrong
        random = self.evaluators[0].expectations
        self.is_likelihood = np.array([shape in random and random[shape].is_likelihood for shape in corpus.shapes])

    @torch.no_grad()
    def probe(self) -> None:
        """Evaluate one example of each shape, which makes the plans and shows how the modules are called."""
        self.evaluators[0].run(np.unique(self.corpus.shape_of, return_index=True)[1], budget=self.budget)

    def without_kernels(self) -> None:
        """Run plans by tensor operations, which are slower but need no time to load. Call it before `probe`."""
        for evaluator in self.evaluators:
            for expectation in evaluator.expectations.values():
                expectation.compiled = False

    def estimates(self) -> list[Estimate]:
        """The methods chosen so far that are not exact."""
        chosen = (inference for evaluator in self.evaluators for inference in evaluator.inferences())
        return [inference for inference in dict.fromkeys(chosen) if isinstance(inference, Estimate)]

    def estimate_notes(self) -> list[JsonObject]:
        """An entry for each term in which a repeated instance has counted as two, and then one for each estimate."""
        found = (pair for evaluator in self.evaluators for pair in evaluator.expectations.items())
        tied = [shape.term for shape, expectation in found if expectation.ignores_ties]
        entries: list[JsonObject] = [
            {"term": brief(term), "method": INDEPENDENT, "error_kind": None} for term in dict.fromkeys(tied)
        ]
        return entries + [estimate.note() for estimate in self.estimates()]

    def share_plans(self, other: CorpusLoss) -> None:
        """Use the plans that another corpus has made for the same terms, and leave it those that it lacks."""
        for evaluator, planner in zip(self.evaluators, other.evaluators, strict=True):
            for shape, expectation in evaluator.expectations.items():
                evaluator.expectations[shape] = planner.expectations.setdefault(shape, expectation)

    def __call__(
        self,
        rows: np.ndarray,
        candidates: Sequence[int],
        smooth: float | None = None,
        factors: np.ndarray | None = None,
    ) -> Losses:
        """The living start at place p has `candidates[p]`. All share one pass through each trunk.

        `factors` weigh the rows in this call, beside their `weights`.
        """
        torch.clear_autocast_cache()  # or else an enclosing autocast would go on using the weights of the first step
        try:
            values = self._values(rows, candidates, smooth)
        except InputError as error:
            if "NaN" in str(error):
                self._check_inputs(rows)
            raise
        likelihood = self.is_likelihood[self.corpus.shape_of[rows]]
        if self.mixture is not None:
            factor, floor = (values.new_tensor(part[self.corpus.shape_of[rows]]) for part in self.mixture)
            values = torch.logaddexp(values.masked_fill(values == -torch.inf, -torch.inf) + factor, floor)
        impossible = None
        if not values.is_cpu or not values.detach().min() > -math.inf:  # on another device, looking would mean waiting
            impossible = (values == -torch.inf) & torch.from_numpy(likelihood).to(values.device)
        each = self._each(values, rows, likelihood, impossible)
        combined = None if self.custom else self._combined(values, likelihood)
        hopeless = None if impossible is None else impossible.all(0)
        if each.shape != values.shape:  # a custom loss need not have a term for each example
            return Losses(each.mean(1), each, None, hopeless)
        kept, shares = each, None
        if impossible is not None:
            excluded = impossible & (each == torch.inf)
            shares = excluded.to(each.dtype).mean(1)
            kept = each.masked_fill(excluded, 0) / (1 - shares[:, None]).clamp(min=1 / len(rows))
        if self.weights is not None:
            kept = kept * kept.new_tensor(self.weights[rows])
        if factors is not None:
            kept = kept * kept.new_tensor(factors)
        return Losses(kept.mean(1) if combined is None else combined, each, shares, hopeless)

    def _each(
        self, values: torch.Tensor, rows: np.ndarray, likelihood: np.ndarray, impossible: torch.Tensor | None
    ) -> torch.Tensor:
        if self.custom:
            if impossible is not None:  # the same values, but no NaN gets back through them
                values = values.masked_fill(impossible, -torch.inf)
            return torch.stack([self.custom(row, rows).flatten() for row in values])
        if self.task.goal == "max" or likelihood.all():
            return -values
        return (
            torch.where(torch.from_numpy(likelihood).to(values.device), -values, values) if likelihood.any() else values
        )

    def _values(self, rows: np.ndarray, candidates: Sequence[int], smooth: float | None) -> torch.Tensor:
        calls, parts = Calls(self.evaluators[0].direct, rows), []
        for candidate, places in itertools.groupby(range(len(candidates)), candidates.__getitem__):
            evaluator = self.evaluators[candidate]
            batch = evaluator.batch(rows, list(places), calls)
            values = evaluator.on(batch, budget=self.budget, smooth=smooth).values
            parts.append(
                (values if is_tensor(values) else torch.from_numpy(to_numpy(values).astype(float))).view(-1, len(rows))
            )
        if parts[0].dtype == torch.bool:
            raise self.no_gradient(int(rows[0]))
        return parts[0] if len(parts) == 1 else torch.cat(parts)

    def _combined(self, values: torch.Tensor, likelihood: np.ndarray) -> torch.Tensor | None:
        """The loss that the task's `combine` calls for, or None if that is the mean of the examples' losses."""
        task, sign = self.task, 1 if self.task.goal == "min" else -1
        combine = self.combine
        if combine in ("mean", "sum"):
            return None
        if self.weights is not None:
            raise InputError('`weights` needs a task whose `combine` is "mean" or "sum"')
        if likelihood.all() and (combine == task.goal or (combine, task.goal) == ("product", "min")):
            some = values.masked_fill((values == -torch.inf).all(1, keepdim=True), 0)  # one example is enough
            return math.log(values.shape[1]) - some.logsumexp(1)
        if likelihood.any():  # the likelihood of the examples is the probability that all meet the goal
            return None
        if combine == "product":  # the logarithm has the product's direction, and does not underflow
            logs = values.masked_fill(values == 0, 1).abs().log().mean(1)
            signs = values.detach().masked_fill(values == 0, 1).sign().prod(1)
            return sign * (signs * logs + values.masked_fill(values != 0, 0).mean(1))
        if combine in ("min", "max"):
            return sign * (values.amin(1) if combine == "min" else values.amax(1))
        return sign * torch.stack([task.total(list(row)) for row in values])

    def fault(self, rows: np.ndarray, losses: Losses) -> InputError | None:
        """Names the first example whose loss is no number, or is infinite though the example is possible."""
        each = losses.each.detach().cpu()
        if each.shape[1] != len(rows):
            return None
        likelihood = torch.from_numpy(self.is_likelihood[self.corpus.shape_of[rows]])
        faulty = to_numpy((each.isnan() | (each.isinf() & ~likelihood)).any(0))
        if not faulty.any():
            return None
        self._check_inputs(rows)
        return InputError(
            f"{self.kind} {rows[faulty].min()}: its loss is {'NaN' if each.isnan().any() else 'infinite'}"
        )

    def _check_inputs(self, rows: np.ndarray) -> None:
        """A module that normalises over its batch spreads one example's NaN to all the others."""
        for row in np.sort(rows).tolist():
            example = self.corpus[row]
            objects = [(f"object {n}", value) for listed in example.objects.values() for n, value in enumerate(listed)]
            for name, value in [*example.pin.items(), *objects]:
                array = to_numpy(value) if is_tensor(value) else value
                if isinstance(array, np.ndarray) and array.dtype.kind == "f" and not np.isfinite(array).all():
                    raise InputError(f"{self.kind} {row}: {name} holds NaN or an infinity") from None

    def no_gradient(self, row: int) -> InputError:
        term = self.corpus[row].term
        if any(isinstance(part, Const) and type(part.value) is bool for part in term.args):
            return InputError(
                f"{term!r} gives no gradient; `==` on terms is Python's True or False, so write equal(a, b)"
            )
        return InputError(
            f"{term!r} gives no gradient; write a distance and "
            'Task(..., goal="min") in place of a test or a rounding, or list the values of the hole\'s result sort'
        )

    def never_true(self, rows: np.ndarray, losses: Losses) -> InputError:
        assert losses.hopeless is not None
        row = int(rows[to_numpy(losses.hopeless)].min())
        example = self.corpus[row]
        small = [f"{v} = {brief(value)}" for v, value in example.pin.items() if len(str(value)) < 40]
        has_floats = any(isinstance(value, float | np.floating) and value % 1 for value in example.pin.values())
        advice = "; floats are compared exactly, so allow for rounding, as in abs(a - b) < 1e-6" if has_floats else ""
        return InputError(
            f"{self.kind} {row}: whatever the networks return, the operators of {example.term!r} "
            f"cannot give the result that it asks for ({', '.join(small[-3:])}){advice}"
        )
