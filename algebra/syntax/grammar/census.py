"""How many terms there are of each size under a depth bound, and from that the n-th term or a random one."""

from __future__ import annotations

import bisect
import itertools
import random
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal

from algebra.errors import LimitError
from algebra.syntax.grammar.automaton import assemble
from algebra.syntax.grammar.items import Item, Weight
from algebra.syntax.terms import Term
from algebra.syntax.traversal import postorder

MAX_WORK = 30_000_000  # products of small numbers; one of long numbers counts as several
MAX_NODES = 1_000_000
_SURE_AFTER = 20_000  # steps; a draw that goes on this long is judged by the mean size
_BITS_AS_SMALL = 1000
_KEPT = 4096  # subterms of a kind with no more members than this are built once
_TOO_MANY = "there are too many terms under this bound to count; lower the size or the depth"

_Cell = tuple[Item, int, int]  # an item, a size and a layer
_Way = tuple[_Cell, ...]  # the cells that one way of making a member draws on


class Census:
    """The total weight of each item's members, by size. Layer d has those of depth d at most.

    Without a `depth` there is one layer. Unless `sized`, every term has size 0 here.
    """

    def __init__(self, items: Sequence[Item], depth: int | None, sized: bool) -> None:
        self.items, self.depth, self.sized = items, depth, sized
        self._work = 0
        self._spend(len(items) * (depth or 0) * 20)
        self._layers: list[dict[Item, dict[int, Weight]]] = [defaultdict(dict) for _ in range((depth or 0) + 1)]
        self._next_size = int(sized)
        self._options: dict[_Cell, tuple[list[Weight], list[_Way]]] = {}
        self._built: dict[tuple[_Cell, int], Term] = {}

    def weight(self, size: int) -> Weight:
        """The total weight of the start's terms of this size."""
        while self._next_size <= size:
            if self._work * max(size, 1) > MAX_WORK * max(self._next_size, 1):  # no size is cheaper than a smaller one
                raise LimitError(_TOO_MANY)
            for layer, item in itertools.product(range(len(self._layers)), self.items):
                if weight := sum(self._weigh((item, self._next_size, layer))[0]):
                    self._layers[layer][item][self._next_size] = weight
            self._next_size += 1
        return self._layers[-1][self.items[-1]].get(size, 0)

    def weights(self, sizes: Sequence[int]) -> list[Weight]:
        return [self.weight(size) for size in reversed(sizes)][::-1]  # the largest first, to be refused early

    def _weigh(self, cell: _Cell) -> tuple[list[Weight], list[_Way]]:
        """The ways to make a member, each with its weight and the cells that it draws on."""
        item, size, layer = cell
        counts, below = self._layers[layer], layer - (self.depth is not None)
        self._spend(4 + len(item.parts) + len(item.steps))
        if item.shape is not None:
            return ([1], [()]) if size == self.sized else ([], [])
        parts = [(part, weight) for part, weight in item.parts if size in counts[part]]
        weights = [weight * counts[part][size] for part, weight in parts]
        ways: list[_Way] = [((part, size, layer),) for part, _ in parts]
        if below >= 0:
            for begun, arg in item.steps:
                left, right = counts[begun], self._layers[below][arg]
                shorter = left if len(left) <= len(right) else [size - n for n in right]
                splits = [n for n in shorter if n in left and size - n in right]
                self._spend(len(shorter))
                if splits:
                    middle = splits[len(splits) // 2]
                    self._spend(
                        len(splits) * (_length(left[middle]) * _length(right[size - middle]) // _BITS_AS_SMALL**2)
                    )
                weights += [left[n] * right[size - n] for n in splits]
                ways += [((begun, n, layer), (arg, size - n, below)) for n in splits]
        return weights, ways

    @property
    def spent(self) -> bool:
        return self._work > MAX_WORK

    def _spend(self, work: int) -> None:
        self._work += work
        if self.spent:
            raise LimitError(_TOO_MANY)

    def term(self, size: int, choice: int | random.Random) -> Term:
        """The term of this size with the rank `choice`, or one drawn by weight."""
        draw = choice if isinstance(choice, random.Random) else None
        terms: list[Term] = []
        start = (self.items[-1], size, len(self._layers) - 1)
        stack: list[tuple[_Cell, int, Term | None]] = [
            (start, 0 if isinstance(choice, random.Random) else choice, None)
        ]
        for step in range(2 * MAX_NODES):
            if step == _SURE_AFTER and not self.sized and self._mean_nodes(start, draw is None) > MAX_NODES:
                break
            if not stack:
                return terms[0]
            cell, rank, shape = stack.pop()
            if shape is not None:  # its arguments are built
                first = len(terms) - len(shape.args)
                terms[first:] = [assemble(shape, terms[first:])]
                if not draw and self._weight_of(cell) <= _KEPT:
                    self._built[cell, rank] = terms[-1]
            elif (cell, rank) in self._built:
                terms.append(self._built[cell, rank])
            else:
                found, args = self._split(cell, rank, draw)
                stack += [(cell, rank, found), *args]
        raise LimitError(f"terms under this bound have more than {MAX_NODES:,} nodes; bound their size")

    def _mean_nodes(self, start: _Cell, reused: bool) -> float:
        """How many nodes are built for a member, on average. If `reused`, those of small kinds do not count."""
        means: dict[_Cell, float] = {}
        for cell in postorder([start], lambda cell: [part for way in self._ways(cell)[1] for part in way]):
            bounds, ways = self._ways(cell)
            shares = (float((high - low) / bounds[-1]) for low, high in itertools.pairwise(bounds))
            mean = sum(
                share * (sum(map(means.__getitem__, way)) if way else 1)
                for share, way in zip(shares, ways, strict=True)
            )
            means[cell] = 0 if reused and bounds[-1] <= _KEPT else min(mean, 1e100)
        return means[start]

    def _ways(self, cell: _Cell) -> tuple[list[Weight], list[_Way]]:
        """The ways to make a member, and the running sums of their weights."""
        if cell not in self._options:
            spent, self._work = self._work, 0  # this was paid for when it was counted
            weights, ways = self._weigh(cell)
            self._work, self._options[cell] = spent, ([0, *itertools.accumulate(weights)], ways)
        return self._options[cell]

    def _split(self, cell: _Cell, rank: int, draw: random.Random | None) -> tuple[Term, list[tuple[_Cell, int, None]]]:
        """The head of a member, and which member of which cell each argument is, last first."""
        args = []
        while (shape := cell[0].shape) is None:
            bounds, ways = self._ways(cell)
            way = bisect.bisect(bounds, Decimal(draw.random()) * bounds[-1] if draw else rank, hi=len(ways)) - 1
            (cell, *arg), rank = ways[way], 0 if draw else rank - int(bounds[way])
            if arg:
                rank, share = (0, 0) if draw else divmod(rank, int(self._weight_of(arg[0])))
                args.append((arg[0], share, None))
        return shape, args

    def _weight_of(self, cell: _Cell) -> Weight:
        return self._layers[cell[2]][cell[0]][cell[1]]


def _length(weight: Weight) -> int:
    return weight.bit_length() if isinstance(weight, int) else 0
