"""Dice and cross-entropy losses against several targets. `Loss` evaluates the template's term with these operators."""

from __future__ import annotations

import functools
import math
import numbers
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn import functional

from algebra import Algebra, Examples, Family, InputError, Result, Sort, Task, Term, reference, vectorized
from algebra.typing import ColumnLike, Function
from instantiations.miatt import template
from instantiations.miatt.template import Input, Number, Prediction, Targets, Weights
from instantiations.miatt.training.aggregation import median_of_means, trimmed_mean, weighted_mean

_CHOICES = {
    "kind": ("cross_entropy", "dice", "pixel_dice"),
    "method": ("a", "b", "hybrid"),
    "aggregate": ("mean", "trimmed", "median_of_means"),
    "reduction": ("mean", "sum", "none"),
}
Spread = Sort("Spread")  # targets as [B, N, class, entry]; where one is missing, all classes have 0
Each = Sort("Each")  # a loss for each target: [B, N]


@dataclass(frozen=True)
class Loss:
    """A torch loss: `Loss("dice", "A")(prediction, targets, weights)`.

    Binary: a prediction `[B, ...]`, and targets `[B, N, ...]` in [0, 1]. Categorical: a prediction `[B, C, ...]`, and
    as targets class numbers `[B, N, ...]` or probabilities `[B, N, C, ...]`. A missing target or entry is -1 or NaN.
    Weights are `[N]` or `[B, N]`.

    For cross entropy, Method A equals B in value and gradient, also with weights, gaps and smoothing. Dice is concave
    in t below √3·p, where B's score is at least A's, and convex above. "pixel_dice" has no gradient where t = 0, so
    under Method A it learns the union of binary targets.

    Args:
        kind: "cross_entropy"; "dice", which is 1 - 2Σpt / (Σp² + Σt²) over the mask; or "pixel_dice", the paper's.
        method: "A" takes a loss for each target and then their mean, and "B" the loss at the mean target. "hybrid" is
            `blend` · A + (1 - `blend`) · B.
        categorical: Whether there are classes. Dice is then the mean over the classes that the target has.
        logits: Whether the prediction holds logits, or else probabilities.
        aggregate: Method A's weighted mean: "mean", "trimmed" or "median_of_means".
        trim: The share that "trimmed" drops at each end, rounded down to whole targets.
        groups: Of "median_of_means".
        smoothing: Of the labels.
        epsilon: It is added to both sides of Dice's fraction.
        reduction: "mean", "sum" or "none", over the items that have a target.

    >>> loss = Loss("pixel_dice", "A", logits=False)
    >>> round(loss(torch.tensor([0.6]), [[0.2, 0.8]]).item(), 2)
    0.22
    """

    kind: str = "cross_entropy"
    method: str = "A"
    _: KW_ONLY
    categorical: bool = False
    logits: bool = True
    blend: float = 0.5
    aggregate: str = "mean"
    trim: float = 1 / 3
    groups: int = 3
    smoothing: float = 0.0
    epsilon: float = 1e-10
    reduction: str = "mean"

    def __post_init__(self) -> None:
        for name, allowed in _CHOICES.items():
            value = str(getattr(self, name)).lower().replace("-", "_")
            if value not in allowed:
                shown = ", ".join(word.upper() if len(word) == 1 else word for word in allowed)
                raise InputError(f"a loss's {name} is one of {shown}, not {getattr(self, name)!r}")
            object.__setattr__(self, name, value)
        for name, (low, high) in {
            "blend": (0, 1),
            "smoothing": (0, 1),
            "trim": (0, 0.5),
            "epsilon": (1e-15, 1e9),
        }.items():
            if not isinstance(value := getattr(self, name), numbers.Real) or not low <= float(value) <= high:
                raise InputError(f"{name} is a number from {low:g} to {high:g}, not {value!r}")
        if not isinstance(self.groups, numbers.Integral) or self.groups < 1:
            raise InputError(f"groups is a whole number of at least 1, not {self.groups!r}")
        if self.method == "b" and self.aggregate != "mean":
            raise InputError(
                f"Method B has one loss, at the mean target; {self.aggregate} needs Method A or the hybrid"
            )

    def __call__(
        self, prediction: Tensor, targets: Tensor | ArrayLike, weights: Tensor | ArrayLike | None = None
    ) -> Tensor:
        if not isinstance(prediction, Tensor) or not prediction.is_floating_point():
            raise InputError("the prediction must be a tensor of floats")
        if isinstance(targets, list | tuple) and targets and isinstance(targets[0], Tensor):  # one for each source
            targets = torch.stack(list(targets), dim=1)
        targets = _tensor(targets, prediction)
        weights = self.checked(prediction.shape, targets, weights)
        if not self.logits and ((prediction < 0) | (prediction > 1)).any():
            raise InputError("with logits=False the prediction must lie in [0, 1]")
        algebra, term = _plain(self)
        losses = reference.evaluate(algebra, term, {template.x: prediction, template.t: targets, template.w: weights})
        if self.reduction != "mean":
            return losses.sum() if self.reduction == "sum" else losses
        labelled = (targets >= 0).reshape(*targets.shape[:2], -1).any(dim=2) & (weights > 0)
        return losses.sum() / labelled.any(dim=1).sum().clamp(min=1)

    def task(self, predictor: Family | Function) -> tuple[Task, Term]:
        """The task of learning `predict` under this loss. The term's variables are the template's x, t and w."""
        algebra = Algebra()
        add: Callable[..., object] = algebra.hole if isinstance(predictor, Family) else algebra.define
        add("predict", [Input], Prediction, predictor)
        # Two are named as the choices are, so that a checkpoint tells one loss from another.
        operators: list[tuple[str, list[Sort], Sort, Callable[..., Tensor]]] = [
            ("spread", [Targets, Prediction], Spread, self._spread),
            (self.kind, [Prediction, Spread], Each, self._each),
            ("merge", [Spread, Weights], Spread, _merge),
            (self.aggregate, [Each, Spread, Weights], Number, self._aggregate),
            ("hybrid", [Number, Number], Number, lambda a, b: torch.lerp(b, a, self.blend)),
        ]
        spread, each, merge, aggregate, hybrid = (
            algebra.define(name, sorts, result, _on_batches(function)) for name, sorts, result, function in operators
        )
        blend = {"a": 1, "b": 0}.get(self.method, self.blend)
        return Task(algebra, goal="min"), template.loss(spread, each, merge, aggregate, hybrid, blend)

    def fit(
        self, predictor: Family, inputs: ColumnLike, targets: np.ndarray, weights: np.ndarray, **options: Any
    ) -> Result:
        """`Task.fit` on one example for each row of `inputs`, `targets` and `weights [rows, N]`."""
        task, term = self.task(predictor)
        options["inputs"] = repr((self, options.get("inputs")))  # a checkpoint sees operators only by name
        return task.fit(Examples(term, {template.x: inputs, template.t: targets, template.w: weights}), **options)

    def checked(self, shape: tuple[int, ...], targets: Tensor, weights: Tensor | ArrayLike | None) -> Tensor:
        """The weights as `[B, N]`, if all fits a prediction of this shape."""
        numbered = self.categorical and targets.ndim == len(shape)
        if len(shape) <= self.categorical or targets.ndim < 2 or not targets.numel():
            raise InputError(
                f"the prediction {list(shape)} or the targets {list(targets.shape)} lack an axis, or a row"
            )
        if (len(targets), *targets.shape[2:]) != (shape[0], *shape[1 + numbered :]):
            wanted = ", ".join(map(str, [shape[0], "N", *shape[1 + self.categorical :]]))
            hint = "" if self.categorical else "; for classes, give categorical=True"
            raise InputError(f"a prediction {list(shape)} needs targets [{wanted}], not {list(targets.shape)}{hint}")
        top = shape[1] - 1 if numbered else 1
        wrong = (targets > top) | ((targets > 0) & (targets % 1 != 0)) if numbered else targets > 1 + 1e-6
        if wrong.any():
            row, target = wrong.nonzero()[0, :2].tolist()
            what = f"a class number from 0 to {top}" if numbered else "in [0, 1]"
            raise InputError(f"row {row}, target {target}: {targets[wrong][0].item():g} is not {what}")
        if not isinstance(weights, Tensor):
            weights = torch.ones(1) if weights is None else torch.as_tensor(weights, dtype=torch.float64)
        if weights.shape not in ((1,), targets.shape[1:2], targets.shape[:2]):
            raise InputError(f"{targets.shape[1]} targets need as many weights, not {list(weights.shape)}")
        if not (weights.isfinite() & (weights >= 0)).all() or not weights.any():
            raise InputError("weights are finite, not negative, and not all 0")
        return weights.to(targets.device, torch.float32 if targets.device.type == "mps" else None).expand(
            targets.shape[:2]
        )

    def _spread(self, targets: Tensor, prediction: Tensor) -> Tensor:
        dtype, (rows, count) = _wide_enough(prediction), targets.shape[:2]
        classes = prediction.shape[1] if self.categorical else 2
        values = targets.to(dtype).reshape(
            rows, count, classes if targets.ndim > prediction.ndim and self.categorical else 1, -1
        )
        present = (values >= 0).all(dim=2, keepdim=True)
        if not self.categorical:
            values = torch.cat([1 - values, values], dim=2)
        elif targets.ndim == prediction.ndim:
            values = (values == torch.arange(classes, device=values.device)[:, None]).to(dtype)
        return torch.where(present, values * (1 - self.smoothing) + self.smoothing / classes, 0)

    def _each(self, prediction: Tensor, targets: Tensor) -> Tensor:
        log_p = self._log_probabilities(prediction.to(_wide_enough(prediction)))[:, None]
        mass = targets.sum(dim=2, keepdim=True)  # how much of each entry is labelled
        total = mass.sum(dim=(2, 3)).clamp(min=1e-12)
        if self.kind == "cross_entropy":
            return -(targets * log_p.masked_fill(log_p == -math.inf, -100)).sum(dim=(2, 3)) / total
        first = int(not self.categorical)  # a binary mask's background does not count
        p, t = log_p[:, :, first:].exp(), targets[:, :, first:] / mass.clamp(min=1e-12)
        if self.kind == "pixel_dice":
            dice = self._dice((p * t).sum(dim=2), (p * p + t * t).sum(dim=2))
            return ((1 - dice) * mass[:, :, 0]).sum(dim=2) / total
        dice = self._dice((mass * p * t).sum(dim=3), (mass * (p * p + t * t)).sum(dim=3))
        return 1 - (weighted_mean(dice, (t.sum(dim=3) > 0).to(dice)) if self.categorical else dice[:, :, 0])

    def _dice(self, overlap: Tensor, squares: Tensor) -> Tensor:
        return (2 * overlap + self.epsilon) / (squares + self.epsilon)

    def _log_probabilities(self, prediction: Tensor) -> Tensor:
        """[B, class, entry]"""
        values = prediction.reshape(len(prediction), prediction.shape[1] if self.categorical else 1, -1)
        if self.logits and self.categorical:
            return values.log_softmax(dim=1)
        if self.logits:
            return functional.logsigmoid(torch.cat([-values, values], dim=1))
        return (values if self.categorical else torch.cat([1 - values, values], dim=1)).add(1e-30).log()

    def _aggregate(self, losses: Tensor, targets: Tensor, weights: Tensor | int) -> Tensor:
        weights = _shares(targets) * torch.as_tensor(weights).to(losses).reshape(-1, losses.shape[1])
        if self.aggregate == "trimmed":
            return trimmed_mean(losses, weights, self.trim)
        if self.aggregate == "median_of_means":
            return median_of_means(losses, weights, self.groups)
        return weighted_mean(losses, weights)


def _shares(targets: Tensor) -> Tensor:
    """How much of each target is there. A half-labelled mask has half a say, which keeps A = B for cross entropy."""
    return targets.sum(dim=2).mean(dim=2)


def _merge(targets: Tensor, weights: Tensor) -> Tensor:
    weights = weights.to(targets) * (_shares(targets) > 0)
    weights = weights / weights.sum(dim=1, keepdim=True).clamp(min=1e-30)
    return (targets * weights[:, :, None, None]).sum(dim=1, keepdim=True)


def _wide_enough(prediction: Tensor) -> torch.dtype:
    return torch.promote_types(prediction.dtype, torch.float32)  # sums over a mask overflow half precision


def _tensor(values: object, like: Tensor) -> Tensor:
    try:
        lacking = like.device.type == "mps" and str(getattr(values, "dtype", "")).endswith("float64")
        dtype = None if hasattr(values, "dtype") and not lacking else _wide_enough(like)
        tensor = torch.as_tensor(values, dtype=dtype, device=like.device)
    except (TypeError, ValueError, RuntimeError):
        raise InputError("the targets must be one array of numbers, with -1 or NaN where one is missing") from None
    return tensor.to(torch.uint8) if tensor.dtype == torch.bool else tensor


def _on_batches(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """An operator that takes a whole batch, whether as the engine's columns or as one value."""
    operator: Any = functools.partial(function)
    operator.batched = vectorized(function, tensors=True).batched
    return operator


@functools.lru_cache(maxsize=64)
def _plain(loss: Loss) -> tuple[Algebra, Term]:
    task, term = loss.task(lambda prediction: prediction)
    return task.algebra, term
