"""The top-k loss of Wang, Tsamoura and Roth: the bag likelihood from its k likeliest tuples alone."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from algebra import InputError, LimitError
from instantiations.mipll.operators import Operator
from instantiations.mipll.preimages import Preimages, candidate_sets, preimages, whole

_BEGINNINGS = 1 << 22  # of tuples, weighed for one bag; and for all bags that are searched together
_INDEPENDENT = 12  # tuples; all their subsets are summed


def top_k_log_prob(
    logits: torch.Tensor, s: Any, operator: Operator, k: int, *, independent: bool = False
) -> torch.Tensor:
    """`[B]`: the log-probability of the `k` likeliest tuples in the pre-image of `s[b]`. The loss is its negative.

    The other arguments are those of `bag_log_prob`, which this equals once k covers the pre-image. With `independent`,
    each "instance i has label y" is a Boolean of its own, as in the semantic loss.
    """
    if not torch.is_tensor(logits) or logits.ndim != 3 or 0 in logits.shape[1:] or not logits.is_floating_point():
        found = f"{logits.dtype} {list(logits.shape)}" if torch.is_tensor(logits) else type(logits).__name__
        raise InputError(f"logits must be a float tensor [bags, instances, classes], not {found}")
    graph, sets, k = preimages(operator, *logits.shape[1:]), candidate_sets(s, len(logits)), whole("k", k, 1)
    log_q = logits.log_softmax(dim=2)
    if not len(logits):
        return log_q.sum(dim=(1, 2))
    weighed = sum(min(len(layer) * k, graph.classes**i) for i, layer in enumerate(graph.layers[:-1])) * graph.classes
    if weighed > _BEGINNINGS:
        raise LimitError(f"k = {k:,} weighs {weighed:,} partial tuples for each bag, and the limit is {_BEGINNINGS:,}")
    scores, block = log_q.detach().cpu().double().numpy(), _BEGINNINGS // weighed
    parts = [_likeliest(graph, scores[i : i + block], sets[i : i + block], k) for i in range(0, len(sets), block)]
    tuples, real = (torch.from_numpy(np.concatenate(own)).to(logits.device) for own in zip(*parts, strict=True))
    width = max(1, int(real.sum(dim=1).max()))
    tuples, real = tuples[:, :, :width], real[:, :width]
    if independent:
        log_probs = _any_of(log_q, tuples, real)
    else:
        each = log_q.gather(2, tuples).sum(dim=1).masked_fill(~real, -torch.inf)
        log_probs = each.masked_fill(~real[:, :1], 0).logsumexp(dim=1)  # an impossible bag gets no gradient, not NaN
    return log_probs.masked_fill(~real[:, 0], -torch.inf).masked_fill(log_q.isnan().any(dim=2).any(dim=1), torch.nan)


def _likeliest(graph: Preimages, log_q: np.ndarray, sets: list[frozenset[Any]], k: int) -> tuple[Any, Any]:
    """Labels `[B, M, k]`, likeliest first, and `[B, k]` whether the pre-image has that many tuples.

    Keeping the k best ways to each state loses none of the k best tuples.
    """
    states, scores, kept = np.zeros(1, np.int64), np.zeros((len(log_q), 1)), []
    for position in range(graph.size):
        targets = graph.step(position)[states].ravel()
        scores = (scores[:, :, None] + log_q[:, position, None]).reshape(len(log_q), -1)
        if position + 1 < graph.size:
            ordered = np.sort(targets)
            best = np.arange(len(ordered)) - np.searchsorted(ordered, ordered) < k
            states, chosen = ordered[best], np.lexsort([-scores, np.broadcast_to(targets, scores.shape)])[:, best]
        else:
            wanted = np.zeros((len(log_q), len(graph.values)), bool)
            for row, candidates in enumerate(sets):
                wanted[row, graph.ends(candidates)] = True
            scores[~wanted[:, targets]] = -np.inf
            chosen = np.argsort(-scores, axis=1, kind="stable")[:, :k]
        kept.append(chosen)
        scores = np.take_along_axis(scores, chosen, axis=1)
    labels, places = [], np.broadcast_to(np.arange(scores.shape[1]), scores.shape)
    for chosen in reversed(kept):
        places, own = np.divmod(np.take_along_axis(chosen, places, axis=1), graph.classes)
        labels.append(own)
    return np.stack(labels[::-1], axis=1), scores > -np.inf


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
        (picked[:, :, None, own] * (earlier[:, :, None, own] & subsets == 0)).sum(dim=1) * members[:, own]
        for own in range(k)
    )
    assert isinstance(terms, torch.Tensor)
    terms = terms.masked_fill(subsets >= 1 << real.sum(dim=1, keepdim=True).clamp(min=1), -torch.inf)
    signs, top = members.sum(dim=1) % 2 * 2 - 1, terms[:, :1].detach()
    return (top[:, 0] + ((terms - top).exp() * signs).sum(dim=1).log()).to(log_q.dtype)
