"""The bag likelihood, for a training loop of your own."""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np

from algebra import Algebra, Family, InputError, Lifted, Seq, Term, Var
from algebra.typing import Value
from instantiations.mipll.data.bags import Bags
from instantiations.mipll.operators import Operator, function_of, with_arity
from instantiations.mipll.template import Template

if TYPE_CHECKING:
    import torch

_KEPT = 256
_layers: dict[Hashable, tuple[Operator, Lifted]] = {}


def bag_log_prob(logits: torch.Tensor, s: Value, operator: Operator) -> torch.Tensor:
    """`[B]`: the log-probability that the operator of a bag's labels is `s[b]`, or is among the candidates `s[b, :]`.

    `logits` is `[B, M, C]`. The operator is a name, a function of two labels to fold, or a function of all M. It is
    planned at its first use, so pass the same function object each time. An impossible label gives minus infinity.

    >>> import torch
    >>> round(bag_log_prob(torch.zeros(1, 2, 10), [9], "sum").exp().item(), 2)
    0.1
    """
    if getattr(logits, "ndim", 0) != 3 or 0 in logits.shape[1:]:
        found = list(logits.shape) if hasattr(logits, "shape") else type(logits).__name__
        raise InputError(f"logits must be a tensor [bags, instances, classes], not {found}")
    layer = lifted(function_of(operator), *logits.shape[1:])
    axes = getattr(s, "ndim", 1)
    if axes > 2:
        raise InputError(f"s must be labels [B] or candidate sets [B, K], not {list(s.shape)}")
    listed = axes == 1 and hasattr(s, "__len__") and len(s) and not hasattr(s, "device") and _is_set(s[0])
    return layer.log_prob_among(logits, s) if axes == 2 or listed else layer.log_prob(logits, s)


def bag_log_probs(probabilities: np.ndarray, bags: Bags, operator: Operator) -> np.ndarray:
    """`bag_log_prob` for each of `bags`, from probabilities `[N, M, C]` of their instances."""
    import torch

    found = np.zeros(len(bags))
    for size, rows in bags.by_size():
        for block in np.array_split(rows, math.ceil(len(rows) * size * probabilities.shape[2] / 2**22)):
            logits = torch.from_numpy(probabilities[block, :size].clip(1e-30)).log()
            found[block] = bag_log_prob(logits, bags.s[block], operator).numpy()
    return found


def explains(probabilities: np.ndarray, bags: Bags, operator: Operator) -> np.ndarray:
    """For each bag, whether the operator of the likeliest labels is among its candidates."""
    found, labels = np.zeros(len(bags), bool), probabilities.argmax(axis=2)
    for size, rows in bags.by_size():
        function = with_arity(operator, size)
        pairs = zip(labels[rows, :size].tolist(), bags.s[rows].tolist(), strict=True)
        found[rows] = [function(*read) in candidates for read, candidates in pairs]
    return found


def _is_set(label: object) -> bool:
    return isinstance(label, list | tuple | set | frozenset) or getattr(label, "ndim", 0) == 1


def over_labels(operator: Operator, size: int, classes: int) -> tuple[Algebra, Term]:
    """σ(y1, ..., yM) over variables that stand for the labels, and its algebra."""
    template = Template({"known": operator}, classes, Family(), [size])
    return template.algebra, template.sigma([Var(f"y{position + 1}", template.Label) for position in range(size)], size)


def lifted(operator: Operator, size: int, classes: int) -> Lifted:
    """The layer of one operator. It is kept, with the operator, so that its plan is made once."""
    key = (operator if isinstance(operator, Hashable) else id(operator), size, classes)
    if key not in _layers:
        if len(_layers) >= _KEPT:
            del _layers[next(iter(_layers))]
        template = Template({"known": operator}, classes, Family(), [size])
        term = template.sigma(Var("labels", Seq(template.Label, size)), size)
        _layers[key] = operator, Lifted(template.algebra, term, method="exact")
    return _layers[key][1]
