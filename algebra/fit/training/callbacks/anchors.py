"""A few labelled instances beside many weak labels.

Such anchors join every minibatch, so that they get a say. But if a relabelling changes no other example, training is as
likely to find it as the true labels, and then learns the anchors by heart. So the anchors that alone rule out such a
map are withheld at first. The network's unbiased reading of them chooses the map, and its outputs take that order.
"""

from __future__ import annotations

import math

import numpy as np
import torch

from algebra.arrays.columns import to_numpy
from algebra.doubts import Doubt
from algebra.fit.open_labels import hidden_holes, weak_shapes
from algebra.fit.training.callback import Callback
from algebra.fit.training.callbacks.selection import Selection
from algebra.fit.training.calling import Outputs
from algebra.fit.training.modules import float_like
from algebra.fit.training.symmetries import (
    anchors_among,
    is_short,
    labelled_directly,
    permutations,
    simple_permutations,
)
from algebra.fit.training.trainer import Trainer

_PLACES = 8  # for anchors in a minibatch
_FEW = 4  # anchors against a relabelling; more are too many to learn by heart, and help training to start
_MOST_ANCHORS = 64
_WITHHELD_UNTIL = 0.75  # of training; the later the anchors are read, the fewer are misread
_MISREAD = 0.25  # what misreading the withheld anchors costs a start; it decides only among starts that are alike
_SURE = 0.9
_SAME = 1e-5  # losses that differ by less are equal but for rounding
_MOST_MOVES = 64
_LISTING_SECONDS = 10.0
_TRIED_EXAMPLES, _SHARPNESS = 16, 5.0  # for finding permutations that change nothing


class Anchors(Callback):
    """`withheld` numbers the anchors that choose a relabelling, and `notes["anchor_certainty"]` says how surely."""

    def __init__(self, selection: Selection) -> None:
        self.selection, self.released = selection, False

    def prepare(self, trainer: Trainer) -> None:
        problem, options, self.loss = trainer.problem, trainer.options, trainer.loss
        self.anchors = self.withheld = trainer.rows[:0]
        if options.together is None and options.loader is None and "constraint_examples" not in trainer.notes:
            self.anchors = anchors_among(labelled_directly(problem), trainer.epoch_steps)
            trainer.rows = np.setdiff1d(trainer.rows, self.anchors)
        if 0 < len(self.anchors) <= _MOST_ANCHORS and not problem.laws and not self.loss.solves:
            self._withhold(trainer)

    def _withhold(self, trainer: Trainer) -> None:
        loss, problem = self.loss, trainer.problem
        self.owners = {hole: network for network in loss.networks for hole in network.holes}
        hidden = (
            hidden_holes(problem.algebra, weak_shapes(problem.algebra, problem.corpus)) if is_short(problem) else []
        )
        self.holes = [hole for hole in hidden if hole in self.owners]
        budget = trainer.setup_budget.at_most(_LISTING_SECONDS)
        listed = [permutations(problem, filling, self.holes, budget) for filling in loss.candidates if self.holes]
        if not trainer.processes.any(not listed or any(maps is None for maps in listed)):
            self.maps = [self._by_hole(maps) for maps in listed if maps is not None]
        elif len({hole.result for hole in self.owners}) == 1 and next(iter(self.owners)).result.finite:
            self.holes = list(self.owners)
            self.maps = [self._generators(trainer, candidate) for candidate in range(len(loss.candidates))]
        else:
            return
        contested = self._contested()
        if contested.any() and all(self.owners[hole].can_reorder(hole) for hole in self.holes):
            self.withheld = self.anchors[contested]
            for hole, orders in zip(self.holes, self.maps[0], strict=True):
                self.owners[hole].add_orders(hole, orders[0])

    def before_step(self, trainer: Trainer) -> None:
        if not len(self.anchors):
            return
        if self.selection.is_due(trainer) or trainer.done >= _WITHHELD_UNTIL:
            self._rename(trainer)
        self.released = trainer.done >= _WITHHELD_UNTIL
        rng = np.random.default_rng([trainer.problem.seed, trainer.step, 1])
        drawn = np.resize(rng.permutation(self.anchors), min(_PLACES, max(len(self.anchors), len(trainer.batch) // 4)))
        joining = drawn if self.released else drawn[~np.isin(drawn, self.withheld)]
        trainer.batch = np.concatenate([np.asarray(trainer.batch), joining])

    def after_epoch(self, trainer: Trainer) -> None:
        if trainer.at_milestone:
            self._rename(trainer)

    def finish(self, trainer: Trainer) -> None:
        self._rename(trainer)
        if not len(self.withheld):
            return
        certainty, remedy = trainer.notes["anchor_certainty"], "label a few more instances"
        if certainty < _SURE:
            finding = f"the labelled instances choose among the relabellings with a probability of only {certainty:.2f}"
            trainer.doubts.append(Doubt("anchor", finding, remedy))
        elif len(self.withheld) == 1:
            finding = f"example {self.withheld[0]} alone decides what the labels mean, and the network may misread it"
            trainer.doubts.append(Doubt("anchor", finding, remedy))

    def state_dict(self) -> dict[str, bool]:
        return {"released": self.released}

    def _rename(self, trainer: Trainer) -> None:
        """While anchors are withheld: give each living start the order of labels that suits all anchors best."""
        if self.released or not len(self.withheld):
            return
        processes = trainer.processes
        processes.follow_first(self.loss.buffers())
        for start in self.loss.alive:
            for _ in range(_MOST_MOVES):  # the maps may only generate the relabellings, so one may follow another
                losses = processes.added(self._losses(start, self.anchors)) / processes.size
                if not losses.min() < losses[0] - _SAME:
                    break
                for hole, orders in zip(self.holes, self.maps[self.loss.candidate_of(start)], strict=True):
                    order = self.owners[hole].orders[hole.name][start]
                    order.copy_(order[orders[losses.argmin()]])
            self.selection.handicaps[start] = -_MISREAD * math.expm1(-max(losses.min(), 0))
            if start == trainer.leader:
                odds = np.exp((losses.min() - losses) * len(self.anchors))
                trainer.notes["anchor_certainty"] = float(1 / odds.sum())

    def _generators(self, trainer: Trainer, candidate: int) -> list[torch.Tensor]:
        """Where the relabellings cannot be listed: the simple permutations that change no loss on a few examples.

        A fresh network is so unsure that hardly any permutation would, so random and sure predictions stand in for it.
        """
        labels, rng = len(self.holes[0].result.carrier), np.random.default_rng(trainer.problem.seed)
        orders = torch.as_tensor(
            np.array([range(labels), *simple_permutations(labels)]), device=float_like(self.loss).device
        )

        def stand_in(outputs: Outputs) -> None:
            for name, logits in outputs.items():
                drawn = logits.new_tensor(rng.normal(0, _SHARPNESS, (len(logits) // len(orders), labels)))
                outputs[name] = drawn[:, orders].transpose(0, 1).flatten(0, 1)

        start = next(start for start in self.loss.alive if self.loss.candidate_of(start) == candidate)
        with self.loss.evaluating([start] * len(orders)), self.loss.intercepting(stand_in):
            each = to_numpy(self.loss.losses(rng.permutation(trainer.rows)[:_TRIED_EXAMPLES]).each)
        changes = trainer.processes.added(~np.isclose(each, each[0], rtol=1e-3, atol=1e-3).all(1))
        return [orders[torch.from_numpy(changes == 0)]] * len(self.holes)

    def _by_hole(self, maps: np.ndarray) -> list[torch.Tensor]:
        """For each hole, its part of each map."""
        ends = np.cumsum([len(hole.result.carrier) for hole in self.holes])
        parts = zip(np.split(maps, ends[:-1], axis=1), self.holes, strict=True)
        return [torch.as_tensor(part - part.min(), device=float_like(self.owners[hole]).device) for part, hole in parts]

    def _contested(self) -> np.ndarray:
        """For each anchor, whether it is one of the few that tell some two readings apart."""
        loss = self.loss
        # One candidate may be another with its labels renamed, as a - b is b - a.
        contested = np.full(len(self.anchors), len(loss.candidates) > 1 and len(self.anchors) <= _FEW)
        last_starts = {loss.candidate_of(start): start for start in loss.alive}
        for candidate, orders in enumerate(self.maps):
            if len(orders[0]) > 1 and not contested.all():
                losses = np.array([self._losses(last_starts[candidate], row) for row in self.anchors[:, None]])
                moved = np.abs(losses - losses[:, :1]) > _SAME
                contested |= moved[:, moved.sum(axis=0) <= _FEW].any(axis=1)
        return contested

    def _losses(self, start: int, rows: np.ndarray) -> np.ndarray:
        """Of one start on these examples, under each map."""
        maps = self.maps[self.loss.candidate_of(start)]
        return to_numpy(self.loss.losses_under(start, dict(zip(self.holes, maps, strict=True)), rows).mean).astype(
            float
        )
