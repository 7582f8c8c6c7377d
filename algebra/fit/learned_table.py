"""A table over classes that a classifier tells apart but cannot name, and the search for its formula."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from algebra.fit.comparisons import Comparison
from algebra.fit.labels import hole_of
from algebra.semantics.algebra import Algebra
from algebra.syntax.symbols import Symbol
from algebra.typing import Filling

_LEAST_AGREEMENT = 0.75  # of the table's entries, each weighted by how sure it is
_SLACK = 0.02  # agreements that differ by less are alike
_LEAST_SUPPORT = 0.6  # of the labelled instances, some of which the classifier may misread
_BEAM = 100  # meanings
_FEWEST_RIVALS, _MOST_RIVALS = 16, 3000  # candidates that are tried after the one that is found


class Match(NamedTuple):
    """A filling of the discrete holes, with the meaning of the classes under which it agrees best with the table."""

    filling: Filling
    meaning: np.ndarray  # for each class, the position of its label
    agreement: float
    support: float  # how many labelled instances agree with the meaning


class Search(NamedTuple):
    """What the search for a formula found."""

    matches: list[Match]  # the best, and then those that do as well and come soon after it
    tried: int
    contradicted: Filling | None  # the first that agrees with the table, but not with the labelled instances


class LearnedTable:
    """The outcome that each tuple of predicted classes mostly has. The classes of all classifiers are numbered as one.

    Args:
        comparison: The examples.
        predicted: `[examples, predictions]`: the position of each predicted class in its sort.

    Attributes:
        firsts: For each classifier, the number of its first class.
        explained: The share of the examples that the table explains.
        votes: `[classes, labels]`: how many labelled instances of each class have each label. The caller adds them.
    """

    def __init__(self, comparison: Comparison, predicted: np.ndarray) -> None:
        self.comparison, self._numbers = comparison, dict[Hashable, int]()
        outcomes = comparison.outcomes(self._numbers)
        sizes = {hole_of(term): size for term, size in zip(comparison.predictions, comparison.grid, strict=True)}
        self.firsts = dict(zip(sizes, itertools.accumulate([0, *sizes.values()]), strict=False))
        self.offsets = np.array([self.firsts[hole_of(term)] for term in comparison.predictions])
        self.sizes = np.repeat(list(sizes.values()), list(sizes.values()))
        self.votes = np.zeros((len(self.sizes), self.sizes.max()))
        tuples, entry = np.unique(predicted + self.offsets, axis=0, return_inverse=True)
        counts = np.zeros((len(tuples), outcomes.shape[1] + 1))
        np.add.at(counts[:, :-1], entry.ravel(), outcomes)
        second, first = np.sort(counts, axis=1)[:, -2:].T
        self.explained, sure = float(first.sum() / len(predicted)), first > second
        self._tuples, self._results = tuples[sure], counts.argmax(axis=1)[sure]
        self._shares = (first - second)[sure] / max((first - second).sum(), 1)
        self._met: set[int] = set()  # a hash of each table that has been tried
        self._histogram = np.bincount(self._results, minlength=len(self._numbers))

    def meaning_by_votes(self) -> np.ndarray:
        """The one-to-one naming of each classifier's classes with which the most labelled instances agree."""
        from scipy.optimize import linear_sum_assignment

        blocks = (self.votes[first:][: self.sizes[first], : self.sizes[first]] for first in self.firsts.values())
        return np.concatenate([linear_sum_assignment(block, maximize=True)[1] for block in blocks])

    def search(self, algebra: Algebra, candidates: Iterable[Filling]) -> Search:
        """The first candidate that no later one clearly beats, by its agreement or with the labelled instances.

        It ends soon after one that leaves nothing to gain.
        """
        most = sum(self.votes[first:][: self.sizes[first]].max(axis=0).sum() for first in self.firsts.values())
        matches: list[Match] = []
        contradicted, tried, last_rival = None, 0, 0
        for tried, filling in enumerate(candidates, 1):
            best = matches[0] if matches else None
            if best and tried > last_rival and best.agreement >= 1 - _SLACK and best.support > most - 0.5:
                break
            match = self._match(algebra, filling, max(_LEAST_AGREEMENT, best.agreement - _SLACK if best else 0))
            if match is None:
                continue
            if match.support < _LEAST_SUPPORT * most:
                contradicted = contradicted or filling
            elif best is None or match.agreement > best.agreement + _SLACK or match.support > best.support + 0.5:
                matches, last_rival = [match], tried + min(max(tried, _FEWEST_RIVALS), _MOST_RIVALS)
            elif tried <= last_rival and match.support > best.support - 0.5:
                matches.append(match)
        return Search(matches, tried, contradicted)

    def _match(self, algebra: Algebra, filling: Filling, least: float) -> Match | None:
        """By a beam search over meanings, which gives a label to one class after another."""
        results = self.comparison.table(algebra.fill(filling), dict(self._numbers))
        results = np.minimum(results, len(self._numbers))  # all outcomes that no example has are alike
        if results.min() < 0 or (key := hash(results.tobytes())) in self._met:
            return None
        self._met.add(key)
        histogram = np.bincount(results.ravel(), minlength=len(self._numbers))[: len(self._numbers)]
        if not len(self._results) or np.minimum(histogram, self._histogram).sum() < least * 0.8 * len(self._results):
            return None  # its outcomes are too unlike the table's, however the classes are named
        order = np.argsort(-self.votes.max(axis=1), kind="stable")
        due = np.argsort(order)[self._tuples].max(axis=1)  # the step at which all classes of an entry have a label
        meanings, missed, support = np.zeros((1, len(self.sizes)), int), np.zeros(1), np.zeros(1)
        for step, number in enumerate(order):
            size, entries = self.sizes[number], due == step
            meanings = meanings.repeat(size, axis=0)
            meanings[:, number] = np.arange(len(meanings)) % size
            given = results[tuple(meanings[:, axis] for axis in self._tuples[entries].T)]
            missed = missed.repeat(size) + (given != self._results[entries]) @ self._shares[entries]
            support = support.repeat(size) + self.votes[number, meanings[:, number]]
            kept = np.argsort(missed - support * _SLACK / (1 + self.votes.sum()), kind="stable")[:_BEAM]
            kept = kept[missed[kept] <= 1 - least]
            if not len(kept):
                return None
            meanings, missed, support = meanings[kept], missed[kept], support[kept]
        return Match(filling, meanings[0], 1 - float(missed[0]), float(support[0]))

    def relabelling(self, meaning: np.ndarray, other: np.ndarray, holes: Sequence[Symbol]) -> list[int]:
        """The map from the labels under one meaning to those under another, with the labels of `holes` end to end."""
        found: list[int] = []
        for hole in holes:
            images = np.arange(len(hole.result.carrier))
            if hole in self.firsts:
                classes = self.firsts[hole] + np.arange(len(images))
                images[meaning[classes]] = other[classes]
            found += (images + len(found)).tolist()
        return found
