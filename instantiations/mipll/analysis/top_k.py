"""The top-k loss of Wang, Tsamoura and Roth: the bag likelihood from its k likeliest tuples alone."""

from __future__ import annotations

import numpy as np
import torch

from algebra import InputError, LimitError
from algebra.typing import ColumnLike, Value
from instantiations.mipll.analysis.arguments import candidate_sets, whole
from instantiations.mipll.layer import lifted
from instantiations.mipll.operators import Operator, function_of

_INDEPENDENT = 12  # tuples; all their subsets are summed
_MOST_TUPLES = 1 << 16


def top_k_log_prob(
    logits: torch.Tensor, s: ColumnLike, operator: Operator, k: int, *, independent: bool = False
) -> torch.Tensor:
    """`[B]`: the log-probability of the `k` likeliest tuples in the pre-image of `s[b]`. The loss is its negative.

    Args:
        logits, s, operator: As for `bag_log_prob`, which this equals once k covers the pre-image.
        k: The number of tuples.
        independent: Whether each "instance i has label y" is a separate Boolean, as in the semantic loss.

    >>> logits = torch.tensor([[[0.5, 0.3, 0.2], [0.1, 0.6, 0.3]]]).log()
    >>> round(top_k_log_prob(logits, [2], "sum", 2).exp().item(), 2)
    0.33
    """
    if not torch.is_tensor(logits) or logits.ndim != 3 or 0 in logits.shape[1:] or not logits.is_floating_point():
        found = f"{logits.dtype} {list(logits.shape)}" if torch.is_tensor(logits) else type(logits).__name__
        raise InputError(f"logits must be a float tensor [bags, instances, classes], not {found}")
    sets, k, log_q = candidate_sets(s, len(logits)), whole("k", k, 1), logits.log_softmax(dim=2)
    if not len(logits):
        return log_q.sum(dim=(1, 2))
    positions = _likeliest(log_q.detach().cpu().double().nan_to_num(0, neginf=-torch.inf), sets, operator, k)
    real = torch.from_numpy(positions[:, :, 0] >= 0).to(logits.device)
    tuples = torch.from_numpy(positions.clip(0).swapaxes(1, 2)).to(logits.device)
    if independent:
        log_probs = _any_of(log_q, tuples, real)
    else:
        each = log_q.gather(2, tuples).sum(dim=1).masked_fill(~real, -torch.inf)
        log_probs = each.masked_fill(~real[:, :1], 0).logsumexp(dim=1)  # an impossible bag gets no gradient, not NaN
    return log_probs.masked_fill(~real[:, 0], -torch.inf).masked_fill(log_q.isnan().any(dim=2).any(dim=1), torch.nan)


def _likeliest(log_q: torch.Tensor, sets: list[frozenset[Value]], operator: Operator, k: int) -> np.ndarray:
    """Labels `[B, up to k, M]`, likeliest first, and -1 where the pre-image has fewer tuples."""
    layer = lifted(function_of(operator), *log_q.shape[1:])
    rows, labels = [row for row, found in enumerate(sets) for _ in found], [label for found in sets for label in found]
    if not rows:
        return np.full((len(sets), 1, log_q.shape[1]), -1)
    each = max(1, min(k, max(layer.count(list(dict.fromkeys(labels)))))) if k > _INDEPENDENT else k
    if each > _MOST_TUPLES:
        raise LimitError(f"k = {k:,} lists {each:,} tuples for a bag, and the limit is {_MOST_TUPLES:,}")
    readings, width = layer.readings(log_q[rows], labels, each), max(map(len, sets))
    slots = [slot for found in sets for slot in range(len(found))]
    scores, positions = (
        np.full((len(sets), width, each), -np.inf),
        np.full((len(sets), width, each, log_q.shape[1]), -1),
    )
    scores[rows, slots], positions[rows, slots] = readings.log_probs, readings.positions
    kept = max(1, min(k, int(np.isfinite(scores).sum(axis=(1, 2)).max())))
    best = np.argsort(-scores.reshape(len(sets), -1), axis=1, kind="stable")[:, :kept, None]
    return np.take_along_axis(positions.reshape(len(sets), -1, log_q.shape[1]), best, axis=1)


def _any_of(log_q: torch.Tensor, tuples: torch.Tensor, real: torch.Tensor) -> torch.Tensor:
    """The log-probability that all Booleans of some tuple are true, by inclusion and exclusion.

    No term exceeds the result, so cancellation costs at most k bits of a float64.
    """
    k = tuples.shape[2]
    if k > _INDEPENDENT:
        raise LimitError(f"independent Booleans take at most {_INDEPENDENT} tuples, not {k}; lower k")
    exact = torch.float32 if log_q.device.type == "mps" else torch.float64
    places = torch.arange(k, device=log_q.device)
    subsets = torch.arange(1, 1 << k, device=log_q.device)
    members = (subsets[:, None] >> places) & 1
    picked = log_q.gather(2, tuples).to(exact).masked_fill(~real[:, None], 0)
    # A Boolean counts once in a subset, with the first tuple there that has it.
    earlier = ((tuples[..., None] == tuples[..., None, :]) * (places[:, None] > places) << places).sum(dim=3)
    terms = sum(
        (picked[:, :, None, first] * (earlier[:, :, None, first] & subsets == 0)).sum(dim=1) * members[:, first]
        for first in range(k)
    )
    assert isinstance(terms, torch.Tensor)
    terms = terms.masked_fill(subsets >= 1 << real.sum(dim=1, keepdim=True).clamp(min=1), -torch.inf)
    signs, top = members.sum(dim=1) % 2 * 2 - 1, terms[:, :1].detach()
    return (top[:, 0] + ((terms - top).exp() * signs).sum(dim=1).log()).to(log_q.dtype)
