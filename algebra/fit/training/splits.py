"""A way out for a classifier that has merged two classes and left a label unused.

Under a comparison, the classes between that label and the merged pair each sit one label off, which costs nothing. So
no gradient leads back. Here they are shifted until the free label is next to some class, which then gets both labels.
Each such layout becomes a head, and training shows whether it is the better one.
"""

from __future__ import annotations

import contextlib
import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from algebra.families.neural.networks import hooked
from algebra.fit.training.lineup import Lineup
from algebra.fit.training.starts import Starts
from algebra.runtime.distributed import Team

_UNUSED = 0.3  # of an even share of the predictions
_MOST_LABELS = 40  # the search for layouts grows with their square
_FACTOR, _SLACK = 0.25, 0.03  # a shift is free if the loss grows by no more than this share and this amount
_BALANCE, _SHARPNESS = 0.02, 3.0  # of the penalty that holds a split open
_GAIN = 0.02  # the share of the loss that a split must save

Pair = Sequence[int]  # a group of classifiers, and the two labels that share a class


class Splits:
    """In a trial, the first living head is the one to beat, and each other has a `Pair`."""

    def __init__(self, lineup: Lineup, team: Team) -> None:
        self.lineup, self.team, by_sort = lineup, team, defaultdict(list)
        for network in lineup.networks:
            hole, *others = network.holes
            labels = len(hole.result.carrier) if hole.result.finite and not others and not network.orders else 0
            wanted = getattr(lineup.problem.algebra.holes[hole.name], "split", False)
            if wanted and 2 < labels <= _MOST_LABELS and network.head_rows == labels:
                by_sort[hole.result].append(network)
        self.groups: list[list[Starts]] = list(by_sort.values())  # those of one sort can only shift together

    def begin(self, rows: np.ndarray) -> list[Pair]:
        """If the one living head leaves a label unused, bring the other starts of its choice back as its splits."""
        lineup, head = self.lineup, self.lineup.alive[0]
        first = head - head % lineup.starts
        spare = [other for other in range(first, first + lineup.starts) if other != head]
        for number, group in enumerate(self.groups if spare else ()):
            counts = self._counts(group, rows)[0]
            if counts.min() >= _UNUSED * counts.mean():
                continue
            layouts = self._layouts(group, rows, int(counts.argmin()))
            if largest := sorted(layouts, key=lambda label: -counts[label])[: len(spare)]:
                for other, label in zip(spare, largest, strict=False):
                    for network in lineup.networks:
                        network.copy_start(head, other, layouts[label] if network in group else None)
                lineup.keep([head, *spare[: len(largest)]])
                return [[number, *np.flatnonzero(np.equal(layouts[own], own)).tolist()] for own in largest]
        return []

    @contextlib.contextmanager
    def held_open(self, pairs: Sequence[Pair]) -> Iterator[list[torch.Tensor]]:
        """Around a step. Then the list has a penalty for uneven splits, which would close before their halves part."""
        sums, penalties = [], list[torch.Tensor]()

        def note(layer: Any, inputs: Any, logits: torch.Tensor) -> None:
            shares = (_SHARPNESS * logits.unflatten(0, (len(pairs) + 1, -1))[1:]).softmax(2).sum(1)
            sums.append(shares.gather(1, torch.tensor([pair[1:] for pair in pairs], device=logits.device)))

        with hooked([own.head_layer for own in self.groups[pairs[0][0]]] if pairs else [], note):
            yield penalties
        if pairs:  # minus the logarithm of each half's share, by its slope at the sums of all processes
            own = torch.stack(sums).sum(0) if sums else torch.zeros(len(pairs), 2)
            halves = self.team.added(own.detach().cpu().double().numpy()) + 0.01
            slopes = 2 / halves.sum(1, keepdims=True) - 1 / halves
            penalties.append(_BALANCE * (own * own.new_tensor(slopes)).sum() / (len(pairs) + 1))

    def winner(self, pairs: Sequence[Pair], losses: Sequence[float], rows: np.ndarray) -> int:
        """Its place among the living. A split that has closed again has only moved the labels, and cannot win."""
        counts = self._counts(self.groups[pairs[0][0]], rows)
        halves = np.take_along_axis(counts[1:], np.array(pairs)[:, 1:], 1)
        is_open = halves.min(1) > _UNUSED * halves.mean(1)
        return int(np.argmin([losses[0] - _GAIN * abs(losses[0]), *np.where(is_open, losses[1:], np.inf)]))

    def _counts(self, group: Sequence[Starts], rows: np.ndarray) -> np.ndarray:
        """`[living heads, labels]`: how often each label is the likeliest."""
        lineup = self.lineup
        counts = np.zeros((len(lineup.alive), group[0].head_rows))

        def note(layer: Any, inputs: Any, logits: torch.Tensor) -> None:
            labels = logits.argmax(1).view(len(counts), -1).cpu().numpy()
            np.add.at(counts, (np.arange(len(counts))[:, None], labels), 1)

        lineup.set_mode(train=False)
        self.team.follow_first(lineup.weights.buffers())
        with torch.no_grad(), hooked([own.head_layer for own in group], note):
            lineup.loss(rows, lineup.living_choices())
        return self.team.added(counts)

    def _layouts(self, group: Sequence[Starts], rows: np.ndarray, unused: int) -> dict[int, list[int]]:
        """For each class that the free label can reach at no cost, the output that each label then reads.

        The label moves by the cheapest exchange each time, so the order that the operator sees need not be the sort's.
        """

        def losses(orders: list[list[int]]) -> list[float]:
            on_trial = {own.holes[0]: torch.tensor(orders, device=own.heads[0].device) for own in group}
            own = self.lineup.losses_under(self.lineup.alive[0], on_trial, rows)
            return (self.team.added(own) / self.team.size).tolist()

        labels = list(range(group[0].head_rows))
        limit = (now := losses([labels])[0]) + _FACTOR * abs(now) + _SLACK
        queue, layouts = [(now, unused, labels)], dict[int, list[int]]()
        while queue:
            _, free, order = heapq.heappop(queue)
            if free in layouts:
                continue
            layouts[free] = [free if output == unused else output for output in order]
            others = [label for label in labels if label not in layouts]
            moved = [[{unused: other, other: unused}.get(output, output) for output in order] for other in others]
            for other, own, loss in zip(others, moved, losses(moved) if others else (), strict=True):
                if loss <= limit:
                    heapq.heappush(queue, (loss, other, own))
        del layouts[unused]
        return layouts
