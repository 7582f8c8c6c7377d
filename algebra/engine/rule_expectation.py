"""Terms with predicates over classifiers, on a batch: the probability of the worlds in which the facts are derived."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple, Protocol, cast

import numpy as np
import torch

from algebra.arrays.columns import to_numpy
from algebra.arrays.keys import value_key
from algebra.engine.batches import Cells
from algebra.engine.corpus import Corpus, Shape
from algebra.engine.draws import is_draw
from algebra.engine.frame import Frame
from algebra.engine.instances import instances_of, mixed
from algebra.engine.probability.estimates.estimate import Estimate
from algebra.engine.probability.inference import Inference, Query
from algebra.engine.probability.nodes import Observed
from algebra.engine.probability.plan import Plan
from algebra.engine.probability.rules import ground_cases, inference_of
from algebra.engine.rules.grounding import Goals
from algebra.engine.rules.leaves import Form, Outputs, forms_of, run_networks
from algebra.engine.rules.structures import Request, Structures
from algebra.engine.rules.values import positions_of
from algebra.engine.shape_inference import ShapeInference
from algebra.engine.ties import Conditioning
from algebra.errors import InputError, LimitError
from algebra.semantics.algebra import Algebra
from algebra.syntax.connectives import equal
from algebra.syntax.rules import predicates_in
from algebra.syntax.sorts import Bool, Sort
from algebra.syntax.terms import Apply, Const, Term, Var
from algebra.typing import Value

_SEEN = Var("observed value", Bool)


class _Goal(NamedTuple):
    """The term in one cell: its plan, the leaves that this reads, and the places of their logits among all leaves'."""

    plan: Inference
    leaves: np.ndarray
    columns: np.ndarray


class Leaves(Protocol):
    """The uses of networks that some ground rules read, and where the logits of each begin."""

    @property
    def forms(self) -> dict[Hashable, Form]: ...

    @property
    def starts(self) -> np.ndarray: ...


class _Structure(NamedTuple):
    goals: list[_Goal]
    forms: dict[Hashable, Form]
    starts: np.ndarray  # of each leaf's logits, and then their number


class RuleExpectation(ShapeInference):
    """What `Expectation` gives, for a term with predicates.

    Attributes:
        plans: One for each ground program that has been met.
    """

    def __init__(self, algebra: Algebra, shape: Shape, goal: str, method: str = "auto") -> None:
        super().__init__(shape)
        self.method = method
        self.algebra, self.negated = algebra, goal == "min"
        self.plans: dict[Hashable, Inference] = {}
        term, self.label = _without_label(algebra, shape.term)
        self._structures = Structures(algebra, term, self._finish)
        self._too_large = math.inf  # formulas; a diagram takes long to fail, so none of this size is tried again
        self._conditionings: dict[Inference, Conditioning] = {}

    @property
    def ignores_ties(self) -> bool:
        return any(conditioning.has_ignored for conditioning in self._conditionings.values())

    def inferences(self) -> list[Inference]:
        return list(self.plans.values())

    def __call__(self, frame: Frame, cells: Cells, kept: np.ndarray) -> torch.Tensor:
        request = frame.request(cells, kept)
        found = self._structures.of(request)
        logits, places, hashes = leaf_logits(self.algebra, request, found)
        users: dict[Inference, list[tuple[np.ndarray, ...]]] = defaultdict(list)
        for number, (structure, at) in enumerate(found):
            for cell, goal in enumerate(structure.goals):
                users[goal.plan].append((at[:, cell], places[number][:, goal.columns], hashes[number][:, goal.leaves]))
        merged = {plan: [np.concatenate(part) for part in zip(*parts, strict=True)] for plan, parts in users.items()}
        index = np.concatenate([index.ravel() for _, index, _ in merged.values()])
        pieces = logits[torch.as_tensor(index, device=logits.device)].split([i.size for _, i, _ in merged.values()])
        seen = (to_numpy(frame.at(self.label, cells).at(kept).gather()) != 0) != self.negated
        results = [
            self._answer(plan, piece.reshape(index.shape), seen[at], leaf_hashes)
            for (plan, (at, index, leaf_hashes)), piece in zip(merged.items(), pieces, strict=True)
        ]
        order = np.argsort(np.concatenate([at for at, _, _ in merged.values()]))
        return torch.cat(results)[torch.as_tensor(order, device=logits.device)]

    def _answer(self, plan: Inference, logits: torch.Tensor, seen: np.ndarray, hashes: np.ndarray) -> torch.Tensor:
        def run(rows_logits: torch.Tensor, rows: np.ndarray | slice) -> torch.Tensor:
            return plan.log_prob(rows_logits, {_SEEN: seen[rows]})

        conditioning = self._conditionings[plan]
        if not logits.shape[1]:  # no network has a say, and the plan has one draw with one value
            logits = logits.sum(dim=1, keepdim=True)
        leaders = conditioning.leaders_among(hashes)
        if isinstance(plan, Estimate):
            result = plan.log_prob(logits, conditioning.merged_by(plan, {_SEEN: seen}, leaders))
        elif isinstance(plan, Plan) and leaders is not None:
            result = conditioning.log_prob(logits, leaders, plan.products, run)
        else:
            result = run(logits, slice(None))
        if conditioning.has_ignored and self.method == "exact":
            raise LimitError("an example repeats too many instances for exact inference over its rules")
        if plan.outcomes is None:
            return result
        try:
            return result.exp() @ result.new_tensor(plan.outcomes.astype(float))
        except (TypeError, ValueError):
            raise InputError("the term is neither a truth value nor a number; compare it with `equal`") from None

    def _finish(self, goals: Goals, values: list[Value]) -> _Structure:
        grounded = [ground_cases(goals, value) for value in values]
        leaves = list(goals.store.leaves)
        used = {number: None for _, _, numbers in grounded for number in numbers}
        place_of = {number: place for place, number in enumerate(used)}
        widths = np.array([len(leaves[number].sort.values or "?") for number in used], np.int64)
        starts, found = np.concatenate([[0], widths.cumsum()]), []
        for graph, outcomes, numbers in grounded:
            places = np.array([place_of[number] for number in numbers], np.int64)
            sizes = widths[places].tolist() or [1]
            if (key := (graph, value_key(outcomes), *sizes)) not in self.plans:
                draws = [Var(f"result {n}", Sort(f"one of {size}", range(size))) for n, size in enumerate(sizes)]
                query = Query(self.algebra, Const(True, Bool), draws, no_reach, not self.is_likelihood, training=True)
                seen = Observed((), _SEEN, candidates=False) if self.is_likelihood else None
                method = "sampling" if len(graph.nodes) >= self._too_large else self.method
                plan = self.plans[key] = inference_of(query, graph, outcomes, query.inputs, seen, method)
                self._too_large = self._too_large if plan.exact else min(self._too_large, len(graph.nodes))
                self._conditionings[plan] = Conditioning(np.array(sizes))
            columns = [column for place in places for column in range(starts[place], starts[place + 1])]
            found.append(_Goal(self.plans[key], places, np.array(columns, np.int64)))
        return _Structure(found, forms_of([leaves[number] for number in used]), starts)


def leaf_logits(
    algebra: Algebra, request: Request, found: Sequence[tuple[Leaves, np.ndarray]]
) -> tuple[torch.Tensor, list[np.ndarray], list[np.ndarray]]:
    """The logits of all leaves, and their `_layout`."""
    outputs = list(run_networks(request, [(structure.forms, request.owner[at[:, 0]]) for structure, at in found]))
    return _logits(algebra, outputs), *_layout(request.corpus, found, outputs)


def _layout(
    corpus: Corpus, found: Sequence[tuple[Leaves, np.ndarray]], outputs: Sequence[Outputs]
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """For each structure and example, where its logits are among all, and a hash of each leaf's instance."""
    places = [np.empty((len(at), structure.starts[-1]), np.int64) for structure, at in found]
    hashes = [np.empty((len(at), len(structure.starts) - 1), np.uint64) for structure, at in found]
    instances, offset = instances_of(corpus), 0
    for output in outputs:
        width, row = len(output.sample.sort.carrier), 0
        keys = np.full(len(output.column), instances.number(_operators(output.sample)), np.uint64)
        for value in output.inputs:
            keys = mixed(keys, instances.of(value))
        for number, leaves in output.shares:
            examples, columns = len(places[number]), found[number][0].starts[leaves, None] + np.arange(width)
            places[number][:, columns.ravel()] = offset + np.arange(examples * columns.size).reshape(examples, -1)
            hashes[number][:, leaves] = keys[row : row + examples * len(leaves)].reshape(examples, -1)
            offset, row = offset + examples * columns.size, row + examples * len(leaves)
    return places, hashes


def _logits(algebra: Algebra, outputs: Sequence[Outputs]) -> torch.Tensor:
    """The logits of all leaves, end to end. A network that is not random is sure of its value."""
    like = cast(torch.Tensor, next((o.column for o in outputs if is_draw(algebra, o.sample)), torch.zeros(0)))
    parts = [like.new_zeros(0)]
    for output in outputs:
        if is_draw(algebra, output.sample):
            parts.append(cast(torch.Tensor, output.column).reshape(-1))
        else:
            is_chosen = positions_of(output)[:, None] == np.arange(len(output.sample.sort.carrier))
            parts.append(like.new_tensor(np.where(is_chosen, 0, -np.inf).ravel()))
    return torch.cat(parts)


def _without_label(algebra: Algebra, term: Term) -> tuple[Term, Term]:
    """`equal(formula, label)` as its two sides, so that both labels share a plan. Any other term has the label True."""
    if isinstance(term, Apply) and term.symbol == equal and all(arg.sort == Bool for arg in term.args):
        for formula, label in (term.args, term.args[::-1]):
            if not predicates_in(label) and not any(is_draw(algebra, part) for part in label.subterms()):
                return formula, label
    return term, Const(True, Bool)


def _operators(term: Term) -> Hashable:
    return (term.symbol, *map(_operators, term.args)) if isinstance(term, Apply) else None


def no_reach(term: Term) -> np.ndarray:
    raise AssertionError("the plan of ground rules has no known input")
