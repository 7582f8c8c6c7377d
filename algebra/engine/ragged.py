"""Examples of many shapes, such as bags of many lengths, as one torch operation.

Each length has its own plan. Gathering logits and entering autograd once for each would cost more than the plans do,
so the logits of all shapes are gathered into one padded tensor, and only the calls of the kernel are repeated.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np
import torch

from algebra.arrays.columns import Column, as_column, has_gradient, take, to_numpy
from algebra.engine.batches import Batch
from algebra.engine.draws import Group
from algebra.engine.expectation import Expectation
from algebra.engine.instances import instances_of, mixed
from algebra.engine.pins import Indexed, Member, Nested, descend
from algebra.engine.probability.gradients import differentiable
from algebra.engine.probability.plan import Plan
from algebra.engine.shape_inference import ShapeInference
from algebra.syntax.symbols import Symbol
from algebra.syntax.terms import Const, Term, Var
from algebra.syntax.unrolling import Element


class _Use(NamedTuple):
    """The calls of one network on one pinned variable, or on some of its elements."""

    symbol: Symbol
    variable: Var  # the first of them
    paths: list[np.ndarray]  # for each level of nesting, the position of each call's element


class Layout:
    """Where one shape's logits stand in its networks' outputs: `offsets[w]` into the result of call `calls[w]`."""

    def __init__(self, expectation: Expectation) -> None:
        self.expectation, draws = expectation, expectation.layout
        self.uses = [_use(group) for group in draws.groups]
        calls, outputs, first = np.zeros(len(draws.draws), np.int64), np.zeros(len(draws.draws), np.int64), 0
        for group in draws.groups:
            calls[group.numbers], outputs[group.numbers] = np.add(group.call_numbers, first), group.outputs
            first += len(group.calls)
        widths = np.array([draws.width(number) for number in range(len(calls))])
        self.calls = calls.repeat(widths)
        self.offsets = np.arange(widths.sum()) + (outputs * widths - (widths.cumsum() - widths)).repeat(widths)

    @classmethod
    def of(cls, expectation: ShapeInference) -> Layout | None:
        """The layout, if every draw is a network's result on one pinned variable. No variable may be searched."""
        if not isinstance(expectation, Expectation):
            return None
        algebra, draws = expectation.algebra, expectation.layout
        calls = [call for group in draws.groups for call in group.calls]
        direct = all(len(c.args) == 1 and _is_pinned(c.args[0]) and algebra.operator(c).source for c in calls)
        return cls(expectation) if direct and not draws.parents else None


@dataclass
class Block:
    """The examples of one shape in a batch."""

    places: np.ndarray
    plan: Plan
    layout: Layout
    known: list[Column]
    checks_ties: bool

    @classmethod
    def of(cls, batch: Batch, places: np.ndarray, layout: Layout) -> Block | None:
        """The block, if the shape has a plan that is ready for these examples and reads only pinned values."""
        expectation = layout.expectation
        plan, rows, known = expectation.inference, batch.rows[places], []
        if not isinstance(plan, Plan) or plan.outcomes is not None or not plan.query.compiled or plan.is_stale():
            return None
        for term in plan.known:
            if isinstance(term, Const):
                known.append(as_column([term.value]).repeat(len(rows)))
            elif (
                isinstance(term, Var)
                and _is_pinned(term)
                and not has_gradient((pinned := batch.corpus.pins[term]).data)
            ):
                known.append(to_numpy(pinned.at(rows).gather()))
            else:
                return None
        if not plan.covers(dict(zip(plan.known, known, strict=True))):
            return None
        return cls(places, plan, layout, known, expectation.ties.matter(plan.products))


def log_probs(batch: Batch, blocks: Sequence[Block]) -> tuple[np.ndarray, torch.Tensor, np.ndarray]:
    """The places of the blocks' examples, their log-probabilities, and a mask of those that are wrong due to ties."""
    places = np.concatenate([block.places for block in blocks])
    bounds = np.cumsum([0, *(len(block.places) for block in blocks)]).tolist()
    outputs, addresses, tied = _run_networks(batch, blocks)
    index = np.zeros((len(places), max(len(block.layout.calls) for block in blocks)), np.int64)
    for block, first, starts in zip(blocks, bounds, addresses, strict=False):
        layout, of_calls = block.layout, starts[0] if len(starts) == 1 else np.concatenate(starts, axis=1)
        index[first : first + len(of_calls), : len(layout.calls)] = of_calls[:, layout.calls] + layout.offsets

    def run(logits: np.ndarray, _: Sequence[Column], differentiate: bool) -> tuple[np.ndarray, np.ndarray, bool]:
        results, all_finite = np.empty(len(logits), logits.dtype), True
        gradients = np.zeros((len(logits), logits.shape[1] if differentiate else 0), logits.dtype)
        for copy in range(0, len(logits), len(places)):  # `torch.func.vmap` sends several copies of the batch
            for block, first, end in zip(blocks, bounds, bounds[1:], strict=False):
                rows, columns = slice(copy + first, copy + end), slice(len(block.layout.calls))
                found = block.plan.log_prob_and_gradient(logits[rows, columns].copy(), block.known, differentiate)
                results[rows], gradients[rows, columns], finite = found
                all_finite &= finite
        return results, gradients, all_finite

    return places, differentiable(run, take(outputs, index.ravel()).view(index.shape), []), tied[places]


def _run_networks(batch: Batch, blocks: Sequence[Block]) -> tuple[torch.Tensor, list[list[np.ndarray]], np.ndarray]:
    """All outputs as one vector, where each call's result starts in it, and which examples have an instance twice.

    The starts are an array `[examples, calls]` for each use of each block.
    """
    wanted: dict[tuple[Symbol, int], list[tuple[Column, np.ndarray, np.ndarray, np.ndarray]]] = defaultdict(list)
    addresses: list[list[np.ndarray]] = []
    checked = np.zeros(len(batch.rows), bool)
    for block in blocks:
        addresses.append([])
        rows, checked[block.places] = batch.rows[block.places, None], block.checks_ties
        for use in block.layout.uses:
            pinned = batch.corpus.pins[use.variable]
            index = descend(pinned.levels, use.paths, rows) if isinstance(pinned, Nested) else pinned.places()[rows]
            addresses[-1].append(np.empty(index.shape, np.int64))
            owners = block.places.repeat(index.shape[1])
            wanted[use.symbol, id(pinned.data)].append((pinned.data, index.ravel(), owners, addresses[-1][-1]))
    outputs, hashes, all_owners, size = [], [], [], 0
    for (symbol, _), requests in wanted.items():
        columns, indices, owned, targets = zip(*requests, strict=True)
        argument, owners = Indexed(columns[0], np.concatenate(indices)), np.concatenate(owned)
        source = batch.algebra.operators[symbol.name].source
        assert source
        result = batch.calls(source, symbol, [argument], batch.starts[owners])
        logits = cast(torch.Tensor, result.data)
        starts, first = size + result.places() * logits.shape[1:].numel(), 0
        for target in targets:
            target.ravel()[:] = starts[first : first + target.size]
            first += target.size
        outputs.append(logits.flatten())
        size += logits.numel()
        if checked.any():
            number = list(batch.algebra.operators).index(symbol.name)
            hashes.append(mixed(instances_of(batch.corpus).of(argument), owners + number * len(checked)))
            all_owners.append(owners)
    tied = np.zeros(len(checked), bool)
    if hashes:
        order = np.argsort(keys := np.concatenate(hashes))
        tied[np.concatenate(all_owners)[order[1:][np.diff(keys[order]) == 0]]] = True
    return outputs[0] if len(outputs) == 1 else torch.cat(outputs), addresses, tied & checked


def _is_pinned(term: Term) -> bool:
    return isinstance(term, Var) and not isinstance(term, Member)


def _use(group: Group) -> _Use:
    calls = list(group.calls)
    variables = [call.args[0] for call in calls if isinstance(call.args[0], Var)]
    paths = [variable.path if isinstance(variable, Element) else () for variable in variables]
    return _Use(calls[0].symbol, variables[0], list(np.array(paths, np.int64).T))
