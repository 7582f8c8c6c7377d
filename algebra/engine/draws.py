"""The random subterms of a term, and their logits on a batch."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, cast

import numpy as np

from algebra.arrays.columns import Column, as_column, take
from algebra.engine.batches import Cells
from algebra.engine.frame import Frame
from algebra.engine.pins import Indexed, Member
from algebra.engine.sequences import flattened
from algebra.errors import InputError
from algebra.semantics.algebra import Algebra
from algebra.syntax.sequences import item_of
from algebra.syntax.sorts import Seq
from algebra.syntax.terms import Apply, Term, Var
from algebra.syntax.unrolling import Element

if TYPE_CHECKING:
    import torch


def call_of(term: Term) -> tuple[Term, tuple[int, ...]]:
    """A term such as `h(x)[2][0]` as the call `h(x)` and the positions. Any other term is its own call."""
    positions: tuple[int, ...] = ()
    while found := item_of(term):
        term, positions = found[0], (found[1], *positions)
    return term, positions


def is_draw(algebra: Algebra, term: Term) -> bool:
    """Whether a term is the result of a random operator, or one element of such a result."""
    call = call_of(term)[0]
    return isinstance(call, Apply) and not isinstance(term.sort, Seq) and algebra.operator(call).random


@dataclass
class Group:
    """Draws that one call of a hole gives. Draw `numbers[n]` is output `outputs[n]` of `calls[call_numbers[n]]`."""

    axes: int  # how deeply the hole's result is nested in sequences
    calls: dict[Apply, int] = field(default_factory=dict)
    numbers: list[int] = field(default_factory=list)
    call_numbers: list[int] = field(default_factory=list)
    outputs: list[int] = field(default_factory=list)

    def arguments(self, frame: Frame, cells: Cells, kept: np.ndarray) -> list[Indexed]:
        """For each argument of the hole, its value in each kept cell and call."""
        return [frame.interleaved(args, cells, kept) for args in zip(*(call.args for call in self.calls), strict=True)]


class Draws:
    """Gathers the logits of some draws, end to end in their order.

    A draw whose argument is another draw has logits for each tuple of values of its random arguments.
    """

    def __init__(self, draws: Sequence[Term]) -> None:
        self.draws = list(draws)
        self.parents: dict[int, list[Term]] = {}
        random, groups = set(draws), dict[Hashable, Group]()
        for number, draw in enumerate(draws):
            call, positions = call_of(draw)
            assert isinstance(call, Apply)
            parents = [arg for arg in call.args if not random.isdisjoint(arg.subterms() if arg.args else [arg])]
            if parents and positions:
                raise InputError(f"{call!r} gives a sequence, so its arguments cannot depend on a classifier")
            if parents:
                self.parents[number] = parents
                continue
            group = groups.setdefault((call.symbol, *map(_origin, call.args)), Group(len(positions)))
            group.numbers.append(number)
            group.call_numbers.append(group.calls.setdefault(call, len(group.calls)))
            group.outputs.append(_flat_position(call, positions))
        self.groups: list[Group] = list(groups.values())
        self._orders: dict[tuple[int, ...], np.ndarray | None] = {}

    def width(self, number: int) -> int:
        """How many logits a draw has."""
        return math.prod(len(term.sort.carrier) for term in (self.draws[number], *self.parents.get(number, ())))

    def logits(self, frame: Frame, cells: Cells, kept: np.ndarray) -> torch.Tensor:
        """`[kept cells, width of all draws]`."""
        import torch

        # Draws from one network call are gathered together, so that their gradients are scattered once.
        sharing: dict[int, list[tuple[Column, np.ndarray, list[int]]]] = defaultdict(list)
        for group in self.groups:
            owner = cells.owner[kept].repeat(len(group.calls))
            value = frame.call(next(iter(group.calls)), group.arguments(frame, cells, kept), owner)
            data, index = value.data, value.places().reshape(len(kept), -1)
            if group.axes:
                index = index[:, group.call_numbers] * math.prod(data.shape[1 : 1 + group.axes]) + group.outputs
                data = flattened(data, 1 + group.axes)
            sharing[id(value.data)].append((data, index, group.numbers))
        alike: dict[Hashable, Indexed] = {}  # along a fold, each step has the same logits
        for number, parents in self.parents.items():
            draw = self.draws[number]
            assert isinstance(draw, Apply)
            key = draw.symbol, *(arg.sort if arg in parents else arg for arg in draw.args)
            if key not in alike:
                alike[key] = _for_each_tuple(frame, draw, parents, cells, kept)
            value = alike[key]
            sharing[id(value.data)].append((value.data, value.places().reshape(len(kept), -1), [number]))
        parts = [
            take(
                cast("torch.Tensor", found[0][0]), np.concatenate([index for _, index, _ in found], axis=1).ravel()
            ).reshape(len(kept), -1)
            for found in sharing.values()
        ]
        logits = parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)
        order = self._order(tuple(n for found in sharing.values() for _, _, numbers in found for n in numbers))
        return logits if order is None else logits.index_select(1, torch.as_tensor(order, device=logits.device))

    def _order(self, numbers: tuple[int, ...]) -> np.ndarray | None:
        """The columns that bring logits of the draws `numbers` into order, or None if they are in order."""
        if numbers not in self._orders:
            owners = np.repeat(numbers, [self.width(number) for number in numbers])
            self._orders[numbers] = None if list(numbers) == sorted(numbers) else np.argsort(owners, kind="stable")
        return self._orders[numbers]


def _origin(arg: Term) -> Hashable:
    """Arguments of equal origin are rows of one column, or are computed alike."""
    if isinstance(arg, Element):
        return arg.root
    if isinstance(arg, Var) and not isinstance(arg, Member):
        return arg
    return isinstance(arg, Member), arg.sort


def _flat_position(call: Apply, positions: Sequence[int]) -> int:
    sort, flat = call.sort, 0
    for position in positions:
        if not isinstance(sort, Seq) or sort.length is None:
            raise InputError(f"{call.symbol.name} is a classifier, so its result needs a fixed length, not {call.sort}")
        sort, flat = sort.element, flat * sort.length + position
    return flat


def _for_each_tuple(frame: Frame, draw: Apply, parents: Sequence[Term], cells: Cells, kept: np.ndarray) -> Indexed:
    carriers = [parent.sort.carrier for parent in parents]
    tuples = np.indices([len(carrier) for carrier in carriers]).reshape(len(carriers), -1)
    repeated = kept.repeat(tuples.shape[1])
    random = (Indexed(as_column(c), np.tile(t, len(kept))) for c, t in zip(carriers, tuples, strict=True))
    args = [next(random) if arg in parents else frame.at(arg, cells).at(repeated) for arg in draw.args]
    return frame.call(draw, args, cells.owner[repeated])
