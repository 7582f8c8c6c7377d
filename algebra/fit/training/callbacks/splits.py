"""A way out for a classifier that has merged two classes and left a label unused.

Under a comparison, the classes between that label and the merged pair each sit one label off, which costs nothing. So
no gradient leads back. Here they are shifted until the free label is next to some class, which then gets both labels.
Each such layout becomes a start, and training shows whether it is the better one.
"""

from __future__ import annotations

import contextlib
import heapq
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch

from algebra.arrays.columns import to_numpy
from algebra.fit.training.batches import sample_rows
from algebra.fit.training.callback import Callback
from algebra.fit.training.callbacks.selection import SELECT_AT
from algebra.fit.training.modules import hooked
from algebra.fit.training.starts import Starts
from algebra.fit.training.symmetries import labelled_directly
from algebra.fit.training.trainer import Trainer

_TRIAL = 0.1  # of training, for which a start's splits go on beside it
_TRIALS, _FAILURES = 4, 2  # at most
_SHORTEST_TRIAL = 10  # steps
_COUNTED_BATCHES = 4
_UNUSED = 0.3  # of an even share of the predictions
_MOST_LABELS = 40  # the search for layouts grows with their square
_FACTOR, _SLACK = 0.25, 0.03  # a shift is free if the loss grows by no more than this share and this amount
_BALANCE, _SHARPNESS = 0.02, 3.0  # of the penalty that holds a split open
_GAIN = 0.02  # the share of the loss that a split must save


class ClassSplits(Callback):
    """It acts on the classifiers of the families whose `split` is true, and counts its wins in `notes["splits"]`.

    In a trial the first living start is the one to beat. Each other has, in `pairs`, the two labels that share a class
    in the classifiers of `groups[group]`.
    """

    def __init__(self) -> None:
        self.pairs: list[list[int]] = []
        self.group = self.trials = self.failures = 0
        self.over = False
        self._hooks, self._shares = contextlib.ExitStack(), list[torch.Tensor]()

    def prepare(self, trainer: Trainer) -> None:
        self.trainer, self.loss, by_sort = trainer, trainer.loss, defaultdict(list)
        for network, family in zip(self.loss.networks, self.loss.families, strict=True):
            hole, *others = network.holes
            if family.split and hole.result.finite and not others and not network.orders and network.heads:
                labels = len(hole.result.carrier)
                if 2 < labels <= _MOST_LABELS and network.heads[0].shape[1] == labels:
                    by_sort[hole.result].append(network)
        self.groups: list[list[Starts]] = list(by_sort.values())  # those of one sort can only shift together
        too_short = trainer.total_steps * _TRIAL < _SHORTEST_TRIAL
        self.over = too_short or self.loss.starts_each == 1 or bool(labelled_directly(trainer.problem).all())

    def before_step(self, trainer: Trainer) -> None:
        if not self.over and trainer.done >= SELECT_AT + self.trials * _TRIAL:
            rows = np.concatenate(sample_rows(trainer.problem, _COUNTED_BATCHES))
            if self.pairs:
                self._end_trial(rows)
            self.over = self.trials == _TRIALS or self.failures == _FAILURES or not self._begin_trial(rows)
        if self.pairs:
            self._shares = []
            self._hooks.enter_context(hooked(self._head_layers(self.group), self._note_shares))

    def _note_shares(self, layer: torch.nn.Module, inputs: object, logits: torch.Tensor) -> None:
        if not torch.is_grad_enabled():  # another callback is measuring, perhaps with other starts
            return
        by_start = logits.view(len(self.pairs) + 1, -1, logits.shape[-1])[1:]
        shares = (_SHARPNESS * by_start).softmax(2).sum(1)
        self._shares.append(shares.gather(1, torch.tensor(self.pairs, device=logits.device)))

    def penalty(self, trainer: Trainer) -> torch.Tensor | None:
        """For uneven splits, which would close before their halves part: minus the logarithm of each half's share."""
        if self.pairs:
            self._hooks.close()
        if not self.pairs or not self._shares:
            return None
        halves = torch.stack(self._shares).sum(0) + 0.01
        uneven = (2 * halves.sum(1).log() - halves.log().sum(1)).sum()
        return _BALANCE * uneven / (len(self.pairs) + 1) / trainer.processes.size

    def finish(self, trainer: Trainer) -> None:
        if self.pairs:  # a trial that was cut short proves nothing
            self.loss.keep(self.loss.alive[:1])

    def state_dict(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in ("pairs", "group", "trials", "failures", "over")}

    def _begin_trial(self, rows: np.ndarray) -> bool:
        """If the one living start leaves a label unused, bring the others of its candidate back as its splits."""
        loss, (start,) = self.loss, self.loss.alive
        first = start - start % loss.starts_each
        spare = [other for other in range(first, first + loss.starts_each) if other != start]
        for number, group in enumerate(self.groups):
            self.group = number
            counts = self._counts(rows)[0]
            if counts.min() >= _UNUSED * counts.mean():
                continue
            layouts = self._layouts(group, rows, int(counts.argmin()))
            largest = sorted(layouts, key=lambda label: -counts[label])[: len(spare)]
            if not largest:
                continue
            for other, label in zip(spare, largest, strict=False):
                self.trainer.recent[other] = self.trainer.recent[start]
                for network in loss.networks:
                    network.copy_start(start, other, layouts[label] if network in group else None)
            for head in (head for network in group for head in network.heads):
                self._forget_moments(head)
            loss.keep([start, *spare[: len(largest)]])
            self.pairs = [np.flatnonzero(np.equal(layouts[label], label)).tolist() for label in largest]
            self.trials += 1
            return True
        return False

    def _forget_moments(self, head: torch.Tensor) -> None:
        """The large gradients of early training would go on damping the steps of a head."""
        for moment in self.trainer.optimizer.state[head].values():
            if isinstance(moment, torch.Tensor) and moment.shape == head.shape:
                moment.zero_()

    def _end_trial(self, rows: np.ndarray) -> None:
        """A split that has closed again has only moved the labels, and cannot win."""
        losses = [self.trainer.recent[start][0] for start in self.loss.alive]
        halves = np.take_along_axis(self._counts(rows)[1:], np.array(self.pairs), 1)
        is_open = halves.min(1) > _UNUSED * halves.mean(1)
        place = int(np.argmin([losses[0] - _GAIN * abs(losses[0]), *np.where(is_open, losses[1:], np.inf)]))
        self.loss.keep([self.loss.alive[place]])
        self.pairs = []
        if place:
            self.trainer.notes["splits"] = self.trainer.notes.get("splits", 0) + 1
        else:
            self.failures += 1

    def _head_layers(self, group: int) -> list[torch.nn.Module]:
        return [network.head_layer(network.copy_of[self.loss.alive[0]]) for network in self.groups[group]]

    def _counts(self, rows: np.ndarray) -> np.ndarray:
        """`[living starts, labels]`: how often each label is the likeliest."""
        counts = np.zeros((len(self.loss.alive), self.groups[self.group][0].heads[0].shape[1]))

        def note(layer: torch.nn.Module, inputs: object, logits: torch.Tensor) -> None:
            labels = to_numpy(logits.argmax(-1).view(len(counts), -1))
            np.add.at(counts, (np.arange(len(counts))[:, None], labels), 1)

        self.trainer.processes.follow_first(self.loss.buffers())
        with self.loss.evaluating(), hooked(self._head_layers(self.group), note):
            self.loss.losses(rows)
        return self.trainer.processes.added(counts)

    def _layouts(self, group: Sequence[Starts], rows: np.ndarray, unused: int) -> dict[int, list[int]]:
        """For each class that the free label can reach at no cost, the output that each label then reads.

        The label moves by the cheapest exchange each time, so the order that the operator sees need not be the sort's.
        """
        processes = self.trainer.processes

        def losses(orders: list[list[int]]) -> list[float]:
            tried = {network.holes[0]: torch.tensor(orders, device=network.heads[0].device) for network in group}
            means = to_numpy(self.loss.losses_under(self.loss.alive[0], tried, rows).mean)
            return (processes.added(means) / processes.size).tolist()

        labels = list(range(group[0].heads[0].shape[1]))
        (now,) = losses([labels])
        limit = now + _FACTOR * abs(now) + _SLACK
        queue, layouts = [(now, unused, labels)], dict[int, list[int]]()
        while queue:
            _, free, order = heapq.heappop(queue)
            if free in layouts:
                continue
            layouts[free] = [free if output == unused else output for output in order]
            others = [label for label in labels if label not in layouts]
            moved = [[{unused: other, other: unused}.get(output, output) for output in order] for other in others]
            for other, exchanged, loss in zip(others, moved, losses(moved) if others else (), strict=True):
                if loss <= limit:
                    heapq.heappush(queue, (loss, other, exchanged))
        del layouts[unused]
        return layouts
