"""Beliefs about rows whose rules read classifiers. Their draws show only once the rules are grounded."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from algebra.arrays.codes import distinct_rows
from algebra.arrays.columns import Column, as_column, take, to_numpy
from algebra.engine.batches import Batch
from algebra.engine.beliefs import Beliefs
from algebra.engine.corpus import Shape, groups
from algebra.engine.frame import Frame
from algebra.engine.probability.inference import Inference, Known, Query
from algebra.engine.probability.nodes import Observed
from algebra.engine.probability.rules import ground_cases, inference_of
from algebra.engine.question_methods import Methods
from algebra.engine.rule_expectation import leaf_logits, no_reach
from algebra.engine.rules.compilation import roots_in_worlds
from algebra.engine.rules.formulas import Graph
from algebra.engine.rules.grounding import Goals
from algebra.engine.rules.leaves import Form, forms_of
from algebra.engine.rules.structures import Structures
from algebra.engine.ties import Conditioning
from algebra.syntax.connectives import equal
from algebra.syntax.rules import predicate_of, symbols_behind
from algebra.syntax.sequences import all_of, elements_of
from algebra.syntax.sorts import Bool
from algebra.syntax.symbols import BuiltIn
from algebra.syntax.terms import Const, Term, Var
from algebra.typing import Value

_TRUE = Const(True, Bool)


def parts_of(batch: Batch, methods: Methods) -> Iterator[Beliefs]:
    """The batch in parts whose rows share their plans."""
    for shape, places in batch.corpus.by_shape(batch.rows):
        is_derived = any(_is_derived_at_random(batch, term) for term in shape.scopes)
        yield from (RuleBeliefs if is_derived else Beliefs).of(batch.select(places), shape, methods)


@dataclass(eq=False)
class _Grounded:
    """One grounding, the leaves that the question depends on, their numbers in it, and where their logits begin."""

    goals: Goals
    leaves: list[Term]
    numbers: list[int]
    forms: dict[Hashable, Form]
    starts: np.ndarray

    @classmethod
    def of(cls, parts: Sequence[Term], goals: Goals, values: list[Value]) -> _Grounded:
        numbers = sorted({number for part in parts for number in ground_cases(goals, goals.value(part, {}))[2]})
        met = list(goals.store.leaves)
        leaves = [met[number] for number in numbers]
        return cls(
            goals, leaves, numbers, forms_of(leaves), np.cumsum([0, *(len(leaf.sort.values or "?") for leaf in leaves)])
        )


class RuleBeliefs(Beliefs):
    """Rows with one grounding and the same ties. Leaf n of the grounding is the draw `draw_of[n]`."""

    def __init__(
        self,
        batch: Batch,
        shape: Shape,
        methods: Methods,
        grounded: _Grounded,
        leaders: np.ndarray,
        logits: torch.Tensor,
    ) -> None:
        self.rows, self._methods, self._algebra, self._grounded = batch.rows, methods, batch.algebra, grounded
        self.term, self.given = shape.term.args
        self._same = {}  # its terms are grounded over the merged draws
        firsts, self.draw_of = np.unique(np.where(leaders < 0, np.arange(len(leaders)), leaders), return_inverse=True)
        self.draws = [grounded.leaves[first] for first in firsts]
        self._widths = np.diff(grounded.starts)[firsts].tolist()
        is_kept = np.isin(np.arange(len(leaders)), firsts).repeat(np.diff(grounded.starts))
        self.logits = logits[:, torch.as_tensor(is_kept, device=logits.device)]
        self._check_logits()

    @classmethod
    def of(cls, batch: Batch, shape: Shape, methods: Methods) -> Iterator[Beliefs]:
        if shape not in methods.structures:
            parts = [part for side in shape.term.args for part in _flat(side)]
            whole = all_of([equal(part, part) for part in parts])  # it reads all that they read
            methods.structures[shape] = Structures(batch.algebra, whole, functools.partial(_Grounded.of, parts))
        frame = Frame(batch, shape)
        request = frame.request(frame.cells(()), np.arange(len(batch.rows)))
        found = methods.structures[shape].of(request)
        logits, places, hashes = leaf_logits(batch.algebra, request, found)
        for (grounded, at), columns, keys in zip(found, places, hashes, strict=True):
            leaders = Conditioning(np.diff(grounded.starts)).leaders_among(keys)
            leaders = np.full(keys.shape, -1) if leaders is None else leaders
            for _, alike in groups(distinct_rows(list(leaders.T + 1), len(leaders))[1]):
                of_rows = take(logits, columns[alike].ravel()).view(len(alike), -1)
                yield cls(batch.select(at[alike, 0]), shape, methods, grounded, leaders[alike[0]], of_rows)

    def inference(self, term: Term, *, outcomes: bool = False, extra: Known | None = None) -> tuple[Inference, Known]:
        graph, values, numbers = self._ground(term)

        def make() -> Inference:
            draws = [Var(f"result {number}", draw.sort) for number, draw in enumerate(self.draws)]
            query = Query(self._algebra, _TRUE, draws, no_reach, outcomes)
            seen = None if outcomes else Observed((), _TRUE, candidates=False)
            return inference_of(query, graph, values, [query.inputs[n] for n in numbers], seen, self._methods.method)

        inference = self._methods.made((self._grounded, term, outcomes, self.draw_of.tobytes()), make)
        return inference, {known: np.ones(len(self.rows), bool) for known in inference.known}

    def values_of(self, term: Term, positions: np.ndarray, places: np.ndarray) -> Column:
        if (elements := elements_of(term)) is not None:
            columns = [to_numpy(self.values_of(element, positions, places)).tolist() for element in elements]
            return np.array([[column[row] for column in columns] for row in range(len(places))])
        graph, values, numbers = self._ground(term)
        return as_column(values)[roots_in_worlds(graph, list(positions.T[numbers]), len(places))]

    def _log_prob_of_values(self, term: Term, values: Column) -> list[np.ndarray]:
        return [self.log_prob(self.given & equal(term, value)) for value in to_numpy(values).tolist()]

    def _is_random(self, term: Term) -> bool:
        return bool(self._ground(term)[2])

    def _ground(self, term: Term) -> tuple[Graph, list[Value], list[int]]:
        """As `ground_cases`, but over the draws, so that tied leaves are one."""
        goals = self._grounded.goals
        graph, values, leaves = ground_cases(goals, goals.value(term, {}))
        numbers, merged = np.unique(self.draw_of[np.searchsorted(self._grounded.numbers, leaves)], return_inverse=True)
        nodes = (n._replace(data=(int(merged[n.data[0]]), n.data[1])) if n.kind == "leaf" else n for n in graph.nodes)
        return Graph(tuple(nodes), graph.roots), values, numbers.tolist()


def _flat(term: Term) -> Sequence[Term]:
    elements = elements_of(term)
    return [term] if elements is None else [part for element in elements for part in _flat(element)]


def _is_derived_at_random(batch: Batch, term: Term) -> bool:
    algebra = batch.algebra
    symbols = symbols_behind(algebra.program, term) if predicate_of(term) else ()
    operators = (algebra.operators.get(symbol.name) for symbol in symbols if not isinstance(symbol, BuiltIn))
    return any(operator and operator.random for operator in operators)
