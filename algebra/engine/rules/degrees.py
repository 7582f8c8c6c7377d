"""The least fixed point of ground formulas in one of the logics, for many examples at once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from algebra.arrays.columns import Array, is_tensor
from algebra.engine.rules.formulas import Graph, Kind
from algebra.semantics.calling import MAX_ROUNDS, TOLERANCE, unsettled


class Step(NamedTuple):
    """Nodes of one kind that can be computed together. `children` is `[nodes, children]`, padded by repeating."""

    kind: Kind
    nodes: np.ndarray
    children: np.ndarray


class Schedule:
    """The nodes of a graph in phases. A phase has steps that run once, and then steps that repeat until they rest."""

    def __init__(self, graph: Graph) -> None:
        self.roots, self.size = np.array(graph.roots), len(graph.nodes)
        constants = {number: node.data for number, node in enumerate(graph.nodes) if node.kind == "constant"}
        self.constants, self.degrees = np.array(list(constants), int), np.array(list(constants.values()), float)
        leaves = [(number, *node.data) for number, node in enumerate(graph.nodes) if node.kind == "leaf"]
        table = np.array([(node, leaf, -1 if position is None else position) for node, leaf, position in leaves], int)
        self.leaf_nodes, self.leaves, self.positions = table.reshape(-1, 3).T
        self.phases = [(_steps(graph, once), _steps(graph, repeated)) for once, repeated in _phases(graph)]

    def __call__(self, leaves: Array, logic: str) -> Array:
        """`[examples, roots]`, from the degree or the position of the value of each leaf, `[examples, leaves]`."""
        values: Any  # of the same kind as `leaves`
        array: Callable[[np.ndarray], Any]
        if is_tensor(leaves):
            values, array = leaves.new_zeros(self.size, len(leaves)), leaves.new_tensor
        else:
            values, array = np.zeros((self.size, len(leaves))), np.asarray
        values[self.constants] = array(self.degrees)[:, None]
        given, positions = leaves.T[self.leaves], array(self.positions)[:, None]
        values[self.leaf_nodes] = given * (positions < 0) + ((given == positions) & (positions >= 0))
        for once, repeated in self.phases:
            _run(once, values, logic)
            facts = [node for step in repeated if step.kind == "fact" for node in step.nodes.tolist()]
            for _ in range(MAX_ROUNDS + len(facts)):
                before = values[facts]
                _run(repeated, values, logic)
                if not (values[facts] > before * (1 + TOLERANCE)).any():
                    break
            else:
                raise unsettled("a predicate")
        return values[self.roots].T


def _phases(graph: Graph) -> list[tuple[dict[int, int], dict[int, int]]]:
    """For each phase, the depths of the nodes that are computed once, and of those that are on cycles."""
    phases: dict[int, tuple[dict[int, int], dict[int, int]]] = defaultdict(lambda: ({}, {}))
    ready = [0] * len(graph.nodes)  # the first phase that may read each node
    for component in graph.components:
        phase = max((ready[child] for node in component for child in graph.nodes[node].children), default=0)
        is_cyclic = graph.is_cyclic(component)
        depths = phases[phase][is_cyclic]
        facts = [node for node in component if graph.nodes[node].kind == "fact"]
        found: dict[int, int] = {}
        for node in [*graph.inner_order(component), *facts] if is_cyclic else component:
            if children := graph.nodes[node].children:
                earlier = found if is_cyclic else depths
                found[node] = 1 + max(
                    0 if is_cyclic and graph.nodes[c].kind == "fact" else earlier.get(c, 0) for c in children
                )
            ready[node] = phase + is_cyclic
        depths.update(found)
    return [phases[phase] for phase in sorted(phases)]


def _steps(graph: Graph, depths: dict[int, int]) -> list[Step]:
    alike: dict[tuple[int, Kind, int], list[int]] = defaultdict(list)
    for number, depth in depths.items():
        node = graph.nodes[number]
        alike[depth, node.kind, 1 << (len(node.children) - 1).bit_length()].append(number)
    steps = []
    for (_, kind, width), numbers in sorted(alike.items()):
        children = [(*graph.nodes[n].children, *graph.nodes[n].children)[:width] for n in numbers]
        steps.append(Step(kind, np.array(numbers), np.array(children)))
    return steps


def _run(steps: list[Step], values: Any, logic: str) -> None:
    for kind, nodes, children in steps:
        values[nodes] = _combined(kind, values[children], logic)


def _combined(kind: Kind, parts: Any, logic: str) -> Any:
    """`parts` is an array or a tensor `[nodes, children, examples]`."""
    if kind == "not":
        return 1 - parts[:, 0]
    if kind in ("and", "or") and logic != "godel":
        a, b = parts[:, 0], parts[:, 1]
        if logic == "product":
            return a * b if kind == "and" else 1 - (1 - a) * (1 - b)
        return (a + b - 1).clip(min=0) if kind == "and" else (a + b).clip(max=1)
    if is_tensor(parts):
        return parts.amin(1) if kind in ("and", "min") else parts.amax(1)
    return parts.min(1) if kind in ("and", "min") else parts.max(1)
