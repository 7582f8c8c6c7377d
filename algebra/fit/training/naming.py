"""Which label each output of a network stands for, where only a few anchors can tell.

If a relabelling changes no other example, training is as likely to find it as the true labels, and then learns the
anchors by heart. So these are withheld at first. The network's unbiased reading of them chooses the relabelling, and
its outputs are put in that order.
"""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from algebra.errors import AlgebraError
from algebra.fit.problem import Problem
from algebra.fit.training.lineup import Lineup
from algebra.laws import relabellings
from algebra.semantics.examples import Example
from algebra.semantics.families import Family, Filling
from algebra.syntax.sorts import Sort
from algebra.syntax.terms import Apply, Symbol, Term

_FEW = 4  # anchors against a relabelling; more are too many to learn by heart, and help training to start
_MOST_ANCHORS = 64
_MOST_MAPS = 720
_MOST_SHAPES, _MOST_SUBTERMS, _MOST_LABELS = 64, 100, 128  # past these, listing the maps could outlast the training


class Naming:
    """`withheld` numbers the anchors that choose. With none, this does nothing."""

    def __init__(self, problem: Problem, lineup: Lineup, anchors: np.ndarray) -> None:
        self.lineup, self.anchors, self.withheld = lineup, anchors, anchors[:0]
        if not 0 < len(anchors) <= _MOST_ANCHORS or lineup.penalty or problem.training.together is not None:
            return
        firsts = np.cumsum([0, *(1 if isinstance(part, Example) else len(part) for part in problem.examples)])
        others = [part for part, first in zip(problem.examples, firsts, strict=False) if first not in anchors]
        self.owners = {hole: network for network in lineup.networks for hole in network.holes}
        self.holes = self._latent({part.term for part in others})
        if not self.holes:
            return
        self.maps = [self._orders(_permutations(problem, choice, self.holes, others)) for choice in lineup.choices]
        contested = self._contested()
        if contested.any() and all(self.owners[hole].can_reorder(hole) for hole in self.holes):
            self.withheld, orders = anchors[contested], nn.Module()
            for number, hole in enumerate(self.holes):
                self.owners[hole].orders[hole.name] = self.maps[0][number][0].repeat(len(lineup.alive), 1)
                orders.register_buffer(str(number), self.owners[hole].orders[hole.name])
            lineup.weights.append(orders)

    def settle(self) -> np.ndarray:
        """Give each living head the order that suits the anchors best.

        `[2, heads]`: its loss on them, and the probability of that order by its own reading of them.
        """
        found = []
        for head in self.lineup.alive:
            losses = self._losses(head, self.anchors)
            for hole, orders in zip(self.holes, self.maps[head // self.lineup.starts], strict=True):
                self.owners[hole].orders[hole.name][head] = orders[losses.argmin()]
            found.append([losses.min(), 1 / np.exp((losses.min() - losses) * len(self.anchors)).sum()])
        return np.array(found).T

    def _latent(self, terms: set[Term]) -> list[Symbol]:
        """The networks' holes in these terms, if all give labels for what the examples hold."""
        if len(terms) > _MOST_SHAPES or any(len(term.subterms()) > _MOST_SUBTERMS for term in terms):
            return []
        uses = {t for term in terms for t in term.subterms() if isinstance(t, Apply) and t.symbol in self.owners}
        holes = [hole for hole in self.owners if any(use.symbol == hole for use in uses)]
        if any(not use.sort.finite or uses.intersection(use.subterms()[:-1]) for use in uses):
            return []
        return holes if sum(len(hole.result.carrier) for hole in holes) <= _MOST_LABELS else []

    def _orders(self, maps: np.ndarray) -> list[torch.Tensor]:
        """For each hole, its own part of each map."""
        ends = np.cumsum([len(hole.result.carrier) for hole in self.holes])
        devices = (next(self.owners[hole].parameters(), torch.empty(0)).device for hole in self.holes)
        parts = zip(np.split(maps, ends[:-1], axis=1), devices, strict=True)
        return [torch.as_tensor(part - part.min(), device=device) for part, device in parts]

    def _contested(self) -> np.ndarray:
        """For each anchor, whether it is one of the few that tell some two readings apart."""
        lineup = self.lineup
        # One choice may be another with its labels renamed, as a - b is b - a.
        contested = np.full(len(self.anchors), len(lineup.choices) > 1 and len(self.anchors) <= _FEW)
        for choice, orders in enumerate(self.maps):
            if len(orders[0]) > 1 and not contested.all():
                head = (choice + 1) * lineup.starts - 1
                losses = np.array([self._losses(head, row) for row in self.anchors[:, None]])
                moved = np.abs(losses - losses[:, :1]) > 1e-5
                contested |= moved[:, moved.sum(axis=0) <= _FEW].any(axis=1)
        return contested

    def _losses(self, head: int, rows: np.ndarray) -> np.ndarray:
        """Of one head on these examples, under each map."""
        maps = self.maps[head // self.lineup.starts]
        return self.lineup.losses_under(head, dict(zip(self.holes, maps, strict=True)), rows)


def _permutations(problem: Problem, choice: Filling, holes: Sequence[Symbol], parts: Sequence[Any]) -> np.ndarray:
    """The one-to-one relabellings, the identity first; it alone if they cannot be listed.

    Each hole may have its own, so all their labels are numbered in one sort, and a hole fails on those of the others.
    """
    algebra, sizes = problem.algebra.fill(choice), [len(hole.result.carrier) for hole in holes]
    Numbered, through = Sort("numbered label", range(sum(sizes))), {}
    for hole, first in zip(holes, np.cumsum([0, *sizes]).tolist(), strict=False):
        number = algebra.hole(f"number of {hole.name}", hole.arguments, Numbered, Family())
        label = algebra.define(f"label of {hole.name}", [Numbered], hole.result, _labels_from(first, hole.result))
        through[hole] = number, label

    def numbered(term: Term, args: list[Term]) -> Term:
        if isinstance(term, Apply) and term.symbol in through:
            return through[term.symbol][1](through[term.symbol][0](*args))
        return term.with_args(args)

    terms = {term: term.fold(numbered) for term in {part.term for part in parts}}
    examples = [type(part)(terms[part.term], pin=part.pin, objects=part.objects) for part in parts]
    task, identity = dataclasses.replace(problem.task, algebra=algebra), np.arange(sum(sizes))
    try:
        found = relabellings(task, min(examples, key=lambda part: part.term.size), sort=Numbered)
        if found.count > 1 and len(terms) > 1:  # mostly the shortest term has left only the identity
            found = relabellings(task, examples, sort=Numbered)
    except AlgebraError:
        return identity[None]
    maps = np.array(
        [list(h.values()) for h in itertools.islice(found, found.count if found.count <= _MOST_MAPS else 1)]
    )
    owner = np.repeat(np.arange(len(sizes)), sizes)
    return maps[(np.sort(maps, axis=1) == identity).all(axis=1) & (owner[maps] == owner).all(axis=1)]


def _labels_from(first: int, sort: Sort) -> Callable[[int], Any]:
    labels = dict(enumerate(sort.carrier, first))
    return lambda number: labels[number]
