"""The smooth stand-in for a task's total that the gradient learner descends."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from algebra.arrays.columns import is_tensor, to_numpy
from algebra.engine.calls import Calls
from algebra.engine.corpus import Corpus
from algebra.engine.evaluator import Evaluator
from algebra.errors import InputError, brief
from algebra.semantics.algebra import Algebra
from algebra.semantics.objective import Objective

_IMPOSSIBLE = 20.0  # the loss of an example that one choice cannot explain, when another can


class Loss:
    """A corpus under each discrete choice.

    A Boolean term over networks with finite result sorts costs minus the log-probability that it meets the goal. Any
    other term costs its value, signed by the goal. `kind` names the examples in messages, or is None if they may be
    impossible without harm.
    """

    def __init__(
        self,
        task: Objective,
        algebras: Sequence[Algebra],
        corpus: Corpus,
        kind: str | None,
        deadline: float = math.inf,
        own: Callable[[Any, np.ndarray], Any] | None = None,
    ) -> None:
        self.task, self.corpus, self.kind, self.deadline, self.own = task, corpus, kind, deadline, own
        self.evaluators = [Evaluator(task, algebra, corpus) for algebra in algebras]
        random = self.evaluators[0].expectations
        self.is_likelihood = np.array([shape in random and random[shape].is_likelihood for shape in corpus.shapes])

    def probe(self, choice: int) -> None:
        """Evaluate one example of each shape, which makes the plans and shows how the modules are called."""
        self.evaluators[choice].run(np.unique(self.corpus.shape_of, return_index=True)[1], deadline=self.deadline)

    def __call__(self, rows: np.ndarray, choices: Sequence[int], smooth: float | None = None) -> torch.Tensor:
        """The mean loss of each head, where head h has `choices[h]`. All share one pass through each trunk."""
        try:
            return self._means(rows, choices, smooth)
        except InputError as error:
            if "NaN" in str(error):
                self._check_inputs(rows)
            raise

    def _means(self, rows: np.ndarray, choices: Sequence[int], smooth: float | None) -> torch.Tensor:
        calls, parts = Calls(self.evaluators[0].direct, rows), []
        for choice, heads in itertools.groupby(range(len(choices)), choices.__getitem__):
            evaluator = self.evaluators[choice]
            values = evaluator.on(
                evaluator.batch(rows, list(heads), calls), deadline=self.deadline, smooth=smooth
            ).values
            parts.append((values if is_tensor(values) else torch.from_numpy(values.astype(float))).view(-1, len(rows)))
        values = torch.cat(parts)
        if values.dtype == torch.bool:
            raise InputError(
                f"{self.corpus[int(rows[0])].term!r} tests a network's continuous output, which gives no gradient; "
                'write a distance and Task(..., goal="min"), or list the values of the hole\'s result sort'
            )
        likelihood = torch.from_numpy(self.is_likelihood[self.corpus.shape_of[rows]]).to(values.device)
        impossible = likelihood & (values == -torch.inf)
        if impossible.any():
            hopeless = impossible.all(0).cpu().numpy()
            if self.kind and len(parts) == len(self.evaluators) and hopeless.any():
                raise self._never_true(int(rows[hopeless].min()))
            values = values.masked_fill(impossible, -_IMPOSSIBLE)
        if self.own:
            return torch.stack([self._finite(self.own(row, rows), rows).mean() for row in values])
        if callable(self.task.combine) and not likelihood.any():
            return torch.stack([self.task.total(list(row)) for row in values]) * (1 if self.task.goal == "min" else -1)
        return self._finite(torch.where(likelihood | (self.task.goal == "max"), -values, values), rows).mean(dim=1)

    def _finite(self, losses: torch.Tensor, rows: np.ndarray) -> torch.Tensor:
        """On validation examples an infinite loss is just a bad score."""
        if self.kind and losses.shape[-1:] == rows.shape and not math.isfinite(losses.detach().sum().item()):
            faulty = ~losses.isfinite() if self.kind == "example" else losses.isnan()
            for row in np.sort(rows[faulty.reshape(-1, len(rows)).any(0).cpu().numpy()])[:1]:
                raise InputError(f"{self.kind} {row}: its loss is {'NaN' if losses.isnan().any() else 'infinite'}")
        return losses

    def _check_inputs(self, rows: np.ndarray) -> None:
        """A module that normalises over its batch spreads one example's NaN to all the others."""
        for row in np.sort(rows).tolist():
            example = self.corpus[row]
            objects = [(f"object {n}", own) for listed in example.objects.values() for n, own in enumerate(listed)]
            for name, value in [*example.pin.items(), *objects]:
                array = to_numpy(value) if is_tensor(value) else value
                if isinstance(array, np.ndarray) and array.dtype.kind == "f" and not np.isfinite(array).all():
                    raise InputError(f"{self.kind or 'example'} {row}: {name} holds NaN or an infinity") from None

    def _never_true(self, row: int) -> InputError:
        example = self.corpus[row]
        small = [f"{v} = {brief(value)}" for v, value in example.pin.items() if len(str(value)) < 40]
        return InputError(
            f"{self.kind} {row}: whatever the networks return, the operators of {example.term!r} "
            f"cannot give the result that it asks for ({', '.join(small[-3:])})"
        )
