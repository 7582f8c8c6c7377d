"""Doubts about the labels that a trained classifier gives, where the examples are met and yet do not settle them."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import torch

from algebra.arrays.columns import to_numpy
from algebra.doubts import Doubt
from algebra.errors import brief
from algebra.fit.open_labels import open_labels
from algebra.fit.training.callback import Callback
from algebra.fit.training.calling import Outputs, labels_of
from algebra.fit.training.modules import float_like
from algebra.fit.training.symmetries import (
    is_short,
    labelled_directly,
    one_to_one,
    simple_permutations,
)
from algebra.fit.training.trainer import Trainer
from algebra.semantics.families import Listable
from algebra.syntax.sorts import Sort
from algebra.syntax.symbols import Symbol

_SAMPLES = (256, 4096)  # examples; a suspicion that the first raise is tested on the second
_ENOUGH = 5  # instances for each label; with fewer, one may be missing by chance
_BY_HEART = 8  # examples; a network can meet so few whatever it means by its labels
_NOTICED = 0.1  # a change in an example's log-probability by which it tells two readings apart
_LEAST_LISTING_SECONDS, _LISTING_SECONDS = 0.5, 2.0
_ROWS_AT_ONCE = 1024

Map = dict[Symbol, np.ndarray]  # for each hole, the output that each label reads


class Diagnosis(Callback):
    """Adds the doubts "one class", "unused labels", "relabelling" and "few examples" to a finished fit."""

    def finish(self, trainer: Trainer) -> None:
        self.loss, self.problem = trainer.loss, trainer.problem
        self.owners = {
            hole: network
            for network, family in zip(self.loss.networks, self.loss.families, strict=True)
            for hole in network.holes
            if labels_of(hole) and not isinstance(family, Listable)
        }
        if not self.owners or not trainer.notes["finished"]:
            return
        self.start, self.direct = trainer.leader, labelled_directly(self.problem)
        self.order = np.random.default_rng(self.problem.seed).permutation(len(self.direct))
        self.on_examples = self.loss.on_corpus(self.problem.corpus, "example")  # the default loss, whatever was trained
        with self.loss.evaluating([self.start]):
            for size in _SAMPLES:
                chances = self._predictions(self.order[:size])
                doubts = [doubt for hole in chances for doubt in self._about_counts(hole, chances[hole])]
                if not doubts or size >= len(self.order) or self.problem.budget.spent:
                    break
        trainer.doubts += doubts
        self.open_labels = None
        if is_short(self.problem) and not self.direct.all():
            instance = self.problem.algebra.fill(self.loss.candidates[self.loss.candidate_of(self.start)])
            budget = self.problem.budget.at_least(_LEAST_LISTING_SECONDS).at_most(_LISTING_SECONDS)
            self.open_labels = open_labels(self.problem.task, instance, self.problem.corpus, budget)
        if self.open_labels:
            trainer.notes["open_labels"] = self.open_labels
        if chances and not self.direct.all():
            # A network that has hardly learned is hardly changed by any map, so smaller changes must count.
            self.sureness = min(float((found.max(1) - found.mean(1)).mean()) for found in chances.values())
            trainer.doubts += self._about_relabellings(
                {hole: np.unique(found.argmax(1)) for hole, found in chances.items()}
            )

    def _predictions(self, rows: np.ndarray) -> dict[Symbol, np.ndarray]:
        """For each hole, the probabilities `[instances, labels]` that it gives in these examples."""
        seen = defaultdict(list)

        def note(outputs: Outputs) -> None:
            for hole in self.owners:
                if hole.name in outputs:
                    seen[hole].append(to_numpy(outputs[hole.name].softmax(-1).flatten(0, -2)))

        with self.loss.intercepting(note):
            for piece in self.on_examples.evaluators[0].pieces(rows):
                self.on_examples(piece, self.loss.living_candidates())
        return {hole: np.concatenate(parts) for hole, parts in seen.items()}

    def _about_counts(self, hole: Symbol, chances: np.ndarray) -> Iterator[Doubt]:
        labels, is_weak = _labels(hole).carrier, not self.direct.all()
        missing = np.bincount(chances.argmax(1), minlength=len(labels)) == 0
        if not is_weak:  # a class that no example shows is rightly missing, and then has no probability either
            missing &= chances.sum(0) >= _ENOUGH
        if len(chances) < _ENOUGH * len(labels):
            return
        if missing.any() and len(np.unique(chances.argmax(1))) == 1:
            finding = f"{hole.name} gives {brief(labels[chances[0].argmax()])} for every instance"
            yield Doubt("one class", finding, "add examples that this answer does not meet, or train for longer")
        elif missing.any():
            finding = f"{hole.name} never gives {_listed(labels, np.flatnonzero(missing))}, so classes may be merged"
            yield Doubt(
                "unused labels", finding, "label an instance of each class, or leave out of the sort what never occurs"
            )

    def _about_relabellings(self, used: dict[Symbol, np.ndarray]) -> list[Doubt]:
        maps = [found for found in self._candidates(list(used)) if _permutes(found, used)]
        objections = self._objections(maps)
        if not len(maps) or objections.min() > _BY_HEART:
            return []
        fewest = maps[objections.argmin()]
        hole = next(hole for hole, order in fewest.items() if (order != np.arange(len(order))).any())
        labels = _labels(hole).carrier
        moved = {labels[old]: labels[new] for new, old in enumerate(fewest[hole].tolist()) if old != new}
        settling = _settling([found for found, count in zip(maps, objections, strict=True) if count <= _BY_HEART])
        wanted = "; ".join(f"{_listed(_labels(at).carrier, found)} for {at.name}" for at, found in settling.items())
        remedy = f"label one instance of each of these: {wanted}"
        renaming = f"if {hole.name} renames its labels as in {brief(moved)}"
        if objections.min() == 0:
            return [Doubt("relabelling", f"the examples are met just as well {renaming}", remedy)]
        finding = f"all but {objections.min():.0f} of the examples are met just as well {renaming}"
        return [Doubt("few examples", f"{finding}, and so few can be learned by heart", f"give more, or {remedy}")]

    def _objections(self, maps: Sequence[Map]) -> np.ndarray:
        """For each map, about how many examples it changes. It is infinite for many, or for a labelled instance."""
        counts, seen = np.zeros(len(maps)), 0
        weak, direct = self.order[~self.direct[self.order]], self.order[self.direct[self.order]][: _SAMPLES[1]]
        while seen < min(len(weak), _SAMPLES[1]) and len(left := np.flatnonzero(np.isfinite(counts))):
            rows = weak[seen : seen + min(max(seen, 16), self.problem.training.batch_size)]
            counts[left] += self._changed([maps[number] for number in left.tolist()], rows)
            seen += len(rows)
            is_many = (counts > _BY_HEART) | ((counts > 1) & (counts * len(weak) / seen > 8 * _BY_HEART))
            counts[is_many] = np.inf
        for first in range(0, len(direct), self.problem.training.batch_size):
            left, rows = np.flatnonzero(np.isfinite(counts)), direct[first : first + self.problem.training.batch_size]
            counts[left[self._changed([maps[number] for number in left.tolist()], rows) > 0]] = np.inf
        return counts * len(weak) / max(seen, 1)

    def _candidates(self, holes: Sequence[Symbol]) -> Iterator[Map]:
        """Every relabelling of short terms, and for any term the exchanges, rotations and reversal of each sort."""
        identity = {hole: np.arange(len(_labels(hole).carrier)) for hole in holes}
        if self.open_labels and self.open_labels["maps"]:
            listed = [self.problem.algebra.symbols[name] for name in self.open_labels["holes"]]
            ends = np.cumsum([len(hole.result.carrier) for hole in listed])
            for joint in one_to_one(np.array(self.open_labels["maps"])):
                parts = zip(listed, np.split(joint, ends[:-1]), strict=True)
                yield {**identity, **{hole: part - part.min() for hole, part in parts if hole in identity}}
        for sort in dict.fromkeys(map(_labels, holes)):
            for order in simple_permutations(len(sort.carrier)):
                yield {**identity, **{hole: order for hole in holes if _labels(hole) == sort}}

    def _changed(self, maps: Sequence[Map], rows: np.ndarray) -> np.ndarray:
        """How many of these examples each map changes. Once time is up, nothing is held against the fit."""
        counts, at_once = np.full(len(maps), np.inf), max(1, _ROWS_AT_ONCE // len(rows))
        for first in range(0, len(maps), at_once):
            if self.problem.budget.spent:
                break
            some, orders = maps[first : first + at_once], {}
            for hole in some[0]:
                stacked = np.stack([np.arange(len(some[0][hole])), *(found[hole] for found in some)])
                orders[hole] = torch.as_tensor(stacked, device=float_like(self.owners[hole]).device)
            each = to_numpy(self.loss.losses_under(self.start, orders, rows, self.on_examples).each)
            noticed = _NOTICED * self.sureness * (1 if self.on_examples.is_likelihood.all() else np.abs(each).mean())
            counts[first : first + at_once] = (~np.isclose(each[1:], each[0], rtol=0, atol=noticed)).sum(1)
        return counts


def _labels(hole: Symbol) -> Sort:
    sort = labels_of(hole)
    assert sort is not None
    return sort


def _permutes(found: Map, used: dict[Symbol, np.ndarray]) -> bool:
    """Whether a map moves some labels that are predicted, and moves those only among themselves."""
    images = [(found[hole][labels], labels) for hole, labels in used.items()]
    return any((a != b).any() for a, b in images) and all(np.array_equal(np.sort(a), b) for a, b in images)


def _settling(maps: Sequence[Map]) -> dict[Symbol, list[int]]:
    """Few labels, by hole, such that each map moves one of them."""
    places = [(hole, label) for hole, order in maps[0].items() for label in range(len(order))]
    moves, chosen = np.array([[found[hole][label] != label for hole, label in places] for found in maps]), []
    while len(moves):
        chosen.append(int(moves.sum(0).argmax()))
        moves = moves[~moves[:, chosen[-1]]]
    by_hole = itertools.groupby((places[place] for place in sorted(chosen)), key=lambda place: place[0])
    return {hole: [label for _, label in found] for hole, found in by_hole}


def _listed(labels: Sequence[object], positions: Sequence[int] | np.ndarray) -> str:
    shown = ", ".join(brief(labels[position]) for position in positions[:12])
    return shown if len(positions) <= 12 else f"{shown} and {len(positions) - 12} more"
