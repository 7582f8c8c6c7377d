"""The classes of items and the reliability of sources, from the labels alone.

This is expectation maximisation of the template's term, which is Dawid and Skene's likelihood, under a hierarchical
prior: a source with few labels confuses classes as the crowd does, scaled by its skill and its liking for each label.
Each label is judged by all the others, never by itself (collapsed variational inference), and the strengths of the
priors are those that best predict each label from the rest.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from algebra import Budget
from instantiations.miatt.labels import Labels
from instantiations.miatt.reliability.confusions import Confusions
from instantiations.miatt.reliability.pooled import Pooled

_ROUNDS = 20  # later ones mostly let the classes drift from their names
_SETTLED = 2e-3  # the mean change of an item's belief
_PAIRS = 1 << 22  # of a label and a class; with more, an item's class is sought among its most frequent labels
_SHORTLIST = 8
_EVEN = 0.25  # the weight of even errors in the crowd's confusions, beside 1 for the labels
_STRENGTHS, _HABIT_STRENGTHS = (2.0, 1000.0), (0.5, 100.0)  # in labels


class Candidates(NamedTuple):
    """Column i has the `classes` that item i may have, and their `votes`. One past the last stands for all others."""

    classes: np.ndarray
    votes: np.ndarray


class Inferred(NamedTuple):
    chances: np.ndarray  # of the candidates
    confusions: Confusions
    rounds: int
    finished: bool


def infer(labels: Labels, known: np.ndarray, candidates: Candidates, budget: Budget) -> Inferred:
    """`known` has each item's gold class, or -1."""
    state = _State(labels, known, candidates)
    for rounds in range(1, _ROUNDS + 1):
        finished = (state.update() < _SETTLED and rounds > 3) or rounds == _ROUNDS
        if finished or budget.spent:
            break
    return Inferred(state.chances, state.confusions(), rounds, finished)


class _State:
    """Arrays [candidate, label] have the labels in order of their items. Tables have a last row for "another class".

    A row is a source with a class that one of its items may have, and a cell is a row with a label.
    """

    def __init__(self, labels: Labels, known: np.ndarray, candidates: Candidates) -> None:
        item, source, label, classes = labels.item, labels.source, labels.label, len(labels.names.classes)
        order = np.argsort(item, kind="stable")
        self.source, self.label, self.classes = source[order], label[order], classes
        self.sizes, self.given = np.bincount(item), np.bincount(source)
        self.starts = self.sizes.cumsum() - self.sizes
        self.candidates, votes = candidates
        self.gold = np.flatnonzero(known >= 0)
        self.gold_chances = self.candidates[:, self.gold] == known[self.gold]
        truth = self.candidates.repeat(self.sizes, axis=1)
        if len(self.gold):
            votes = self._votes_weighed_by_gold(truth, known.repeat(self.sizes))
            votes[:, self.gold] = self.gold_chances
        self.chances = (votes / votes.sum(axis=0)).astype(np.float32)
        self.hits = np.flatnonzero(truth == self.label)
        self.hit_labels = self.hits % len(item)
        self.entry, size = truth * classes + self.label, len(self.given) * (classes + 1) * classes
        self.cell = self.source * (classes + 1) * classes + self.entry
        if size <= truth.size:
            self.cells = np.arange(size)
        else:
            self.cells, self.cell = np.unique(self.cell, return_inverse=True)
        rows, self.cell_entry = self.cells // classes, self.cells % ((classes + 1) * classes)
        begins = np.diff(rows, prepend=-1) > 0
        self.cell_row, (self.row_source, self.row_truth) = begins.cumsum() - 1, np.divmod(rows[begins], classes + 1)
        self.row = self.cell_row[self.cell]
        self.row_choice = self.row_source * classes + self.row_truth % classes  # with the label that is right
        self.choice = self.source * classes + self.label
        self.chosen = np.bincount(self.choice, minlength=len(self.given) * classes).reshape(-1, classes)
        self.habit = np.ones(self.chosen.shape)
        self.strength = self.skill_strength = 4.0  # low, or sources that always say the same would seem the best

    def _votes_weighed_by_gold(self, truth: np.ndarray, answer: np.ndarray) -> np.ndarray:
        """The first beliefs trust each source by its record on the gold items, so a majority that is wrong loses.

        No weight is negative: gold is often given for just those items that everyone got wrong.
        """
        tested, sources = answer >= 0, len(self.given)
        right = np.bincount(self.source, self.label == answer, sources)
        usual = (1 + 1 / self.classes) / 2  # halfway from chance to perfect, with the weight of two labels
        accuracy = (right + 2 * usual) / (np.bincount(self.source, tested, sources) + 2)
        weight = np.log(accuracy * (self.classes - 1) / (1 - accuracy))
        return np.add.reduceat((truth == self.label) * weight.clip(0.05)[self.source], self.starts, axis=1)

    def update(self) -> float:
        """One round. Returns the mean change of an item's belief."""
        belief = self.chances.repeat(self.sizes, axis=1)
        self.counts = np.bincount(self.cell.ravel(), belief.ravel(), len(self.cells))
        seen = np.bincount(self.cell_row, self.counts)
        expected = self._expected(belief, seen)
        alike, all_others = _others(self.counts, self.cell, belief), _others(seen, self.row, belief)
        chance = (alike + self.strength * expected) / (all_others + self.strength)
        self.strength = _fitter(self.strength, belief, alike / expected, all_others)
        scores, before = np.add.reduceat(np.log(chance, out=chance), self.starts, axis=1), self.chances
        evidence = np.exp(scores - scores.max(axis=0))
        evidence[:, self.gold] = self.gold_chances
        for _ in range(4):  # the shares settle first, or the confusions would explain away a rare class
            self.chances = evidence * self._shares()
            self.chances /= self.chances.sum(axis=0)
        change = np.abs(self.chances - before).sum(axis=0).mean()
        return float(change)

    def _expected(self, belief: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """The chance of each label under each candidate, before the source's own counts for that class."""
        right = np.zeros(len(self.source), np.float32)
        right[self.hit_labels] = belief.ravel()[self.hits]
        accuracy = float(right.sum(dtype=float) + 1) / (len(right) + 2)
        self._pool(accuracy)
        skill, habit = self._skill(right, accuracy), self._habit(seen)
        expected = _take(self.pooled.matrix, self.entry) * habit
        expected.ravel()[self.hits] *= skill[self.hit_labels]
        of_truth = self.habit.take(self.row_choice) * self.rightly
        expected /= _take(self.pooled.over_labels(self.habit), self.row) + _take(of_truth, self.row) * (skill - 1)
        return expected

    def _pool(self, accuracy: float) -> None:
        """The crowd's confusions, drawn towards even errors, which ties each class to its name."""
        classes = self.classes
        weight = _EVEN * len(self.source) / classes + 2 * classes
        given = np.bincount(self.cell_entry, self.counts, (classes + 1) * classes).reshape(-1, classes)
        counts = given + weight * (1 - accuracy) / (classes - 1)
        counts.ravel()[: classes**2 : classes + 1] += weight * (accuracy - (1 - accuracy) / (classes - 1))
        counts /= counts.sum(axis=1, keepdims=True)
        self.pooled = Pooled(counts, self.row_source, self.row_truth)
        self.rightly = np.append(counts.diagonal(), 0)[self.row_truth]

    def _skill(self, right: np.ndarray, accuracy: float) -> np.ndarray:
        """A source's odds of being right, over the crowd's. Returns that for each label, from the source's others."""
        totals, strength = np.bincount(self.source, right, len(self.given)), self.skill_strength
        others = _take(self.given - 1, self.source)
        hits = _others(totals, self.source, right) / accuracy
        misses = _others(self.given - totals, self.source, 1 - right) / (1 - accuracy)
        self.skill = (totals / accuracy + strength) / ((self.given - totals) / (1 - accuracy) + strength)
        self.skill_strength = _fitter(strength, np.stack([right, 1 - right]), np.stack([hits, misses]), others)
        return (hits + strength) / (misses + strength)

    def _habit(self, seen: np.ndarray) -> np.ndarray:
        """How much more often than is usual a source gives each label. Returns that for each label, without it."""
        bonus = self.rightly * (self.skill[self.row_source] - 1)
        seen = seen / (self.pooled.over_labels(self.habit) + self.habit.take(self.row_choice) * bonus)
        usual = self.pooled.over_truths(seen)
        np.add.at(usual.ravel(), self.row_choice, seen * bonus)
        usual *= (self.chosen.sum(axis=0) + 1) / (usual.sum(axis=0) + 1)  # what all sources do is no habit
        # The more the counts scatter beyond chance, the weaker the prior.
        excess = self.chosen - usual
        scatter = np.vdot(excess, np.divide(excess, np.add(usual, 1e-3, out=self.habit), out=self.habit))
        scatter -= len(usual) * (self.classes - 1)
        strength = np.clip(len(self.source) * (1 - 1 / self.classes) / max(scatter, 1e-9), *_HABIT_STRENGTHS)
        np.divide(np.add(self.chosen, strength, out=excess), np.add(usual, strength, out=self.habit), out=self.habit)
        usual *= (1 - 1 / self.given.clip(1))[:, None]
        usual += strength
        return _take(np.divide(np.subtract(excess, 1, out=excess), usual, out=usual), self.choice)

    def _shares(self) -> np.ndarray:
        """How common each candidate is among the other items."""
        if len(self.candidates) == self.classes:
            self.totals = self.chances.sum(axis=1, dtype=float) + 1
            return (self.totals.astype(np.float32)[:, None] - self.chances).clip(1e-30)
        self.totals = np.bincount(self.candidates.ravel(), self.chances.ravel(), self.classes + 1)[:-1] + 1
        shares = _take(np.append(self.totals, 0), self.candidates) - self.chances
        shares[-1] = 0
        shares[-1] = self.totals.sum() - 1 - shares.clip(0).sum(axis=0)
        return shares.clip(1e-30)

    def confusions(self) -> Confusions:
        classes = self.classes
        source, entry = np.divmod(self.cells, (classes + 1) * classes)
        kept = (entry < classes**2) & (self.counts > 1e-4)
        return Confusions(
            self.pooled.matrix[:classes],
            self.habit,
            self.skill,
            np.array([self.strength]),
            self.totals / self.totals.sum(),
            (source * classes**2 + entry)[kept],
            self.counts[kept],
        )


def candidates_of(labels: Labels, known: np.ndarray) -> Candidates:
    """Every class, or if that is too much work, each item's gold class or its most frequent labels."""
    item, label, items, classes = labels.item, labels.label, len(labels.names.items), len(labels.names.classes)
    if classes <= (room := max(_SHORTLIST, _PAIRS // len(item))):
        votes = np.bincount(label * items + item, minlength=classes * items).reshape(classes, items)
        return Candidates(np.arange(classes)[:, None].repeat(items, axis=1), votes)
    pairs, counts = np.unique(item * classes + label, return_counts=True)
    order = np.lexsort((-counts, pairs // classes))
    (owner, named), counts = np.divmod(pairs[order], classes), counts[order]
    rank = np.arange(len(owner)) - np.searchsorted(owner, owner)
    kept = rank < (width := min(room - 1, rank.max() + 1, classes - 2))
    candidates, votes = np.full((width + 1, items), classes), np.zeros((width + 1, items))
    candidates[rank[kept], owner[kept]], votes[rank[kept], owner[kept]] = named[kept], counts[kept]
    gold = known >= 0
    candidates[1:, gold], candidates[0, gold] = classes, known[gold]
    return Candidates(candidates, votes)


def _take(table: np.ndarray, places: np.ndarray) -> np.ndarray:
    return table.astype(np.float32).ravel().take(places, mode="wrap")  # this mode is the fastest


def _others(counts: np.ndarray, places: np.ndarray, part: np.ndarray) -> np.ndarray:
    """The count at each place, without the label's own part in it."""
    found = _take(counts, places)
    found -= part
    return np.abs(found, out=found)  # rounding may leave it just below 0


def _fitter(strength: float, weights: np.ndarray, alike: np.ndarray, others: np.ndarray) -> float:
    """One scoring step towards the strength s with the greatest weighted sum of log((alike + s) / (others + s))."""
    slopes, spare = alike + strength, others + strength
    np.divide(strength, slopes, out=slopes)
    slopes -= np.divide(strength, spare, out=spare)
    weighted = weights * slopes
    step = float(weighted.sum()) / (float(np.vdot(weighted, slopes)) + 1e-9)
    return min(max(strength * math.exp(min(max(step, -1), 1)), _STRENGTHS[0]), _STRENGTHS[1])
