"""The plan of a term: built once from its structure, then run on any number of batches."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from algebra.engine.probability.elimination import Elimination
from algebra.engine.probability.evidence import Evidence
from algebra.engine.probability.forecast import check_tables, check_width
from algebra.engine.probability.nodes import Input, Translation, graph
from algebra.engine.probability.ordering import best_schedule
from algebra.engine.probability.rewrite import Structure
from algebra.engine.probability.steps import Step
from algebra.engine.probability.tables import Tables
from algebra.semantics.algebra import Algebra
from algebra.syntax.terms import Term

if TYPE_CHECKING:
    import torch

    from algebra.engine.probability.kernel import Packed


class Plan:
    """How to compute the probability that a term is true or, with `outcomes`, that of each of its values.

    `draws` are the random subterms, and `reach` gives the values of a known subterm that feeds an operator.
    """

    def __init__(
        self,
        algebra: Algebra,
        term: Term,
        draws: Sequence[Term],
        reach: Callable[[Term], np.ndarray],
        *,
        outcomes: bool = False,
    ) -> None:
        translation = Translation(algebra, term, set(draws), reach)
        tables = Tables()
        roots = [translation.node(term)] if outcomes else translation.conditions()
        check_tables(graph(roots))
        structure = Structure(roots, tables)
        roots, schedule = best_schedule(structure)
        if structure.shares:
            check_width(schedule)
        scheduled = [node for node in schedule if isinstance(node, Input)]
        drawn = {node.term: node for node in scheduled if node.random}
        # A draw that cancels out, as in a - a, keeps its place among the logits.
        listed = [drawn.get(draw) or translation.node(draw) for draw in draws]
        self.inputs = [node for node in listed if isinstance(node, Input)] + [n for n in scheduled if not n.random]
        self.segments = [len(node.values) for node in self.inputs for _ in range(node.width // len(node.values))]
        done = Elimination(schedule, self.inputs, tables, roots[0] if outcomes else None)
        self.steps, self.sizes, self.output, self.outcomes = done.steps, done.sizes, done.output, done.outcomes
        self.evidence = Evidence(done.channels)
        self.term = term
        self._on_device: dict[Any, Any] = {}

    @cached_property
    def packed(self) -> Packed:
        from algebra.engine.probability.kernel import pack

        return pack(self.steps, self.sizes, self.segments, self.output)

    def run(self, logits: torch.Tensor, seen: Mapping[Term, Any], *, compiled: bool = True) -> torch.Tensor:
        """Log-probabilities `[B]`, or `[B, outcomes]`. `logits[b]` holds those of all inputs, in order."""
        from algebra.engine.probability import passes

        keys = self.evidence.keys(seen, len(logits))
        if compiled and logits.is_cpu and self.outcomes is None:
            return passes.compiled_log_prob(self, logits, keys)
        if logits.device not in self._on_device:
            self._on_device[logits.device] = passes.TensorPlan(self, logits.device)
        result = self._on_device[logits.device](logits, keys)
        return result[:, 0] if self.outcomes is None else result

    def products(self, step: Step) -> int:
        """The most multiplications that the step costs for one example."""
        wiring, left, right = step.wiring, self.sizes[step.left], self.sizes[step.right]
        if wiring.triples is None:
            return left * right if wiring.keys is None else min(left, right)
        return wiring.triples.shape[1] if wiring.starts is None else int(np.diff(wiring.starts).max(initial=0))

    def __repr__(self) -> str:
        depth = [0] * len(self.sizes)
        for step in self.steps:
            depth[step.out] = 1 + max(depth[step.left], depth[step.right])
        lines = [
            f"Plan of {self.term!r}",
            f"  inputs: {len(self.inputs)}, steps: {len(self.steps)}, depth: {depth[self.output]}, "
            f"products for each example: {sum(map(self.products, self.steps)):,}",
        ]
        ordered = sorted(self.steps, key=lambda step: depth[step.out])
        for line, alike in itertools.groupby(ordered, self._describe):
            lines.append(f"  {len(list(alike)):>4} × {line}")
        return "\n".join(lines)

    def _describe(self, step: Step) -> str:
        kind = "convolution" if step.wiring.triples is None else "table"
        left, right, out = (self.sizes[register] for register in (step.left, step.right, step.out))
        return f"{kind} {left} × {right} -> {out}  [{step.label}]"
