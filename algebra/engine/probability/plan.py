"""A circuit as an exact method of inference: built once from a term's structure, then run on any number of batches."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from algebra.arrays.columns import Column, items, to_numpy
from algebra.engine.probability.circuit import Circuit, Step
from algebra.engine.probability.evidence import Evidence
from algebra.engine.probability.inference import Inference, Known, Query, Readings
from algebra.engine.probability.nodes import Letter
from algebra.engine.probability.tables import positions_in

if TYPE_CHECKING:
    import torch

    from algebra.engine.probability.passes import Passes
    from algebra.engine.probability.tensor_plan import TensorPlan

# Costs in the time that the CPU's kernel takes for one entry of a table, forward and back: about two nanoseconds.
_LAYER_COST = 250_000  # on an accelerator, some fifty launches of about ten microseconds
_LOGIT_COST = 5  # its exponential, and its way to the CPU and back
_LONG_CONVOLUTION = 10_000  # products; as tensors, each of them is held in memory for each example


class Plan(Inference):
    """Answers every question exactly, by passes over a circuit. Print it to see the algorithm.

    Args:
        query: What the circuit answers.
        circuit: The steps. The plan takes it over.
        output: The register whose one cell is the weight of the condition, or that has a cell for each outcome.
        outcomes: The value of each cell of `output`, if the query asks for the whole distribution.
        method: The name of the method that built the circuit.
        notes: Lines for the printed plan, on what was found in the term or what stood in the way.
    """

    exact = True

    def __init__(
        self,
        query: Query,
        circuit: Circuit,
        output: int,
        *,
        outcomes: np.ndarray | None = None,
        method: str = "elimination",
        notes: Sequence[str] = (),
    ) -> None:
        super().__init__(query)
        self.circuit, self.outcomes, self.method, self.notes = circuit, outcomes, method, list(notes)
        self.output = circuit.over_all_inputs(output)
        self._evidence = Evidence(circuit.channels)
        self._given = [node for node in circuit.inputs if not node.random]
        # A known value may have gone into the plan and left no input, as a factor that was the same in every example.
        self._assumed = {node.term: node.values for node in query.translation.given if node.term.variables}
        self._assumed |= {node.term: node.values for node in self._given if not isinstance(node, Letter)}
        self.known = list(dict.fromkeys([*self._evidence.terms, *self._assumed, *(node.term for node in self._given)]))
        self._tensor_plans: dict[torch.device, TensorPlan] = {}

    @cached_property
    def products(self) -> int:
        """The most multiplications that one example costs."""
        return sum(map(self.circuit.products, self.circuit.steps))

    def covers(self, known: Known) -> bool:
        return all((positions_in(values, to_numpy(known[term])) >= 0).all() for term, values in self._assumed.items())

    def log_prob(self, logits: torch.Tensor, known: Known) -> torch.Tensor:
        from algebra.engine.probability.gradients import differentiable, from_columns

        columns = [known[term] for term in self.known]
        if self._suits_kernel(logits):
            return differentiable(self.log_prob_and_gradient, logits, columns)
        from algebra.engine.probability.tensor_plan import TensorPlan

        if logits.device not in self._tensor_plans:
            self._tensor_plans[logits.device] = TensorPlan(self.circuit, self.output, logits.device)
        keys = from_columns(self._keys, len(logits), columns)
        result = self._tensor_plans[logits.device](logits, self._certain(known), keys)
        return result[:, 0] if self.outcomes is None else result

    def marginals(self, logits: torch.Tensor, known: Known) -> np.ndarray:
        flat = to_numpy(logits.flatten(1))
        return self._passes.marginals(*self._arrays(flat, known))[:, : flat.shape[1]]

    def most_probable(self, logits: torch.Tensor, known: Known, k: int) -> Readings:
        places, log_probs = self._passes.most_probable(*self._arrays(to_numpy(logits.flatten(1)), known), k)
        return Readings(self._positions(places), log_probs, np.ones(len(logits), bool))

    def sample(self, logits: torch.Tensor, known: Known, count: int, seed: int) -> np.ndarray:
        return self._positions(self._passes.sample(*self._arrays(to_numpy(logits.flatten(1)), known), count, seed))

    def count(self, logits: torch.Tensor, known: Known) -> list[int]:
        return self._passes.count(*self._arrays(to_numpy(logits.flatten(1)), known))

    def count_all(self, known: Known, rows: int) -> list[int]:
        return self._passes.count(*self._arrays(self._equal_logits(rows), known))

    def assignments(self, known: Known) -> Iterator[list[int]]:
        logits, keys = self._arrays(self._equal_logits(1), known)
        return (self._positions(places).tolist() for places in self._passes.ranked(logits[0], keys[0]))

    def _equal_logits(self, rows: int) -> np.ndarray:
        return np.zeros((rows, sum(node.width for node in self.circuit.inputs if node.random)))

    @cached_property
    def _passes(self) -> Passes:
        from algebra.engine.probability.passes import Passes

        return Passes(self.circuit, self.output)

    @cached_property
    def _smallest_device_batch(self) -> float:
        """From this many examples on, an accelerator saves more than its launches cost.

        Convolutions are left out, since the kernel vectorises them and tensor operations in log space gain little.
        """
        circuit = self.circuit
        entries = sum(circuit.products(step) for step in circuit.steps if step.wiring.triples is not None)
        logits = sum(node.width for node in circuit.inputs)
        if any(step.wiring.triples is None and circuit.products(step) > _LONG_CONVOLUTION for step in circuit.steps):
            return math.inf
        return _LAYER_COST * (len(circuit.layers()) + 1) / (entries + _LOGIT_COST * logits)

    def _suits_kernel(self, logits: torch.Tensor) -> bool:
        """Logits on an accelerator come to the CPU too, unless the batch is enough work to pay for the launches."""
        if not self.query.compiled or self.outcomes is not None:
            return False
        return logits.is_cpu or (not logits.is_meta and len(logits) < self._smallest_device_batch)

    def log_prob_and_gradient(
        self, logits: np.ndarray, columns: Sequence[Column], differentiate: bool
    ) -> tuple[np.ndarray, np.ndarray, bool]:
        """`log_prob` on arrays, as a `Rowwise` function. `columns` are those of `self.known`."""
        known = dict(zip(self.known, columns, strict=True))
        result, gradient, finite = self._passes.log_prob(*self._arrays(logits, known), differentiate)
        return result, gradient[:, : logits.shape[1]], finite

    def _keys(self, columns: Sequence[Column], rows: int) -> np.ndarray:
        return self._evidence.keys(dict(zip(self.known, columns, strict=True)), rows)

    def _arrays(self, logits: np.ndarray, known: Known) -> tuple[np.ndarray, np.ndarray]:
        """The logits of all inputs, and the observed keys."""
        if self._given:
            logits = np.concatenate([logits, *self._certain(known)], axis=1, dtype=logits.dtype)
        return logits, np.ascontiguousarray(self._evidence.keys(known, len(logits)))

    def _certain(self, known: Known) -> list[np.ndarray]:
        """For each input that is not random, logits that put all weight on each example's value."""
        parts, spelled = [], {}
        for node in self._given:
            if isinstance(node, Letter):
                if (key := (node.term, id(node.spelling))) not in spelled:
                    spelled[key] = np.array(list(map(node.spelling, items(known[node.term]))))
                positions = spelled[key][:, node.place]
            else:
                positions = positions_in(node.values, to_numpy(known[node.term]))
            parts.append(np.where(positions[:, None] == np.arange(node.width), np.float32(0), np.float32(-np.inf)))
        return parts

    def _positions(self, places: np.ndarray) -> np.ndarray:
        """From places among the logits to positions in the sorts of the draws."""
        sizes = [len(node.values) for node in self.circuit.inputs if node.random]
        places = places[..., : len(sizes)]
        return np.where(places < 0, -1, (places - self._passes.bounds[: len(sizes)]) % sizes)

    def __repr__(self) -> str:
        circuit, depth = self.circuit, self.circuit.depths()
        lines = [
            f"Plan of {self.query.term!r}",
            f"  inputs: {len(circuit.inputs)}, steps: {len(circuit.steps)}, depth: {depth[self.output]}, "
            f"products for each example: {self.products:,}",
            *(f"  {note}" for note in dict.fromkeys(self.notes)),
        ]
        ordered = sorted(circuit.steps, key=lambda step: depth[step.out])
        for line, alike in itertools.groupby(ordered, self._describe):
            lines.append(f"  {len(list(alike)):>4} × {line}")
        return "\n".join(lines)

    def _describe(self, step: Step) -> str:
        kind = "convolution" if step.wiring.triples is None else "table"
        left, right, out = (self.circuit.sizes[register] for register in (step.left, step.right, step.out))
        return f"{kind} {left} × {right} -> {out}  [{step.label}]"
