"""Ground formulas as a graph of numbered nodes. Its cycles, which pass through facts, mean a least fixed point."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from algebra.errors import LimitError
from algebra.syntax.traversal import postorder

FALSE, TRUE = 0, 1
MAX_NODES = 1 << 22

Kind = Literal["constant", "leaf", "fact", "and", "or", "not", "max", "min"]


class Node(NamedTuple):
    """One formula.

    A constant has its degree of truth as `data`. A leaf has the number of a network's result and the position of a
    value that this result may have; without a position it is the result's own degree of truth. A fact is the greatest
    of its children, which are the bodies that derive it. "and" and "or" have two children, and follow the logic.
    """

    kind: Kind
    children: Sequence[int] = ()
    data: Any = None


class Formulas:
    """Builds nodes. Equal formulas get one number, and true and false are simplified away."""

    def __init__(self) -> None:
        self.nodes = [Node("constant", (), 0), Node("constant", (), 1)]
        self.graded = False  # whether any node can have a degree between 0 and 1
        self._numbers = {node: number for number, node in enumerate(self.nodes)}

    def constant(self, degree: float) -> int:
        self.graded |= degree not in (0, 1)
        return self._shared(Node("constant", (), degree))

    def leaf(self, number: int, position: int | None) -> int:
        self.graded |= position is None
        return self._shared(Node("leaf", (), (number, position)))

    def fact(self) -> int:
        """A new fact, which nothing derives yet."""
        return self._added(Node("fact", {}))  # type: ignore[arg-type]

    def derive(self, fact: int, body: int) -> None:
        self.nodes[fact].children[body] = None  # type: ignore[index]

    def both(self, left: int, right: int) -> int:
        if left <= TRUE or right <= TRUE:
            return max(left, right) if left and right else FALSE
        return self._shared(Node("and", (left, right)))

    def either(self, left: int, right: int) -> int:
        if left <= TRUE or right <= TRUE:
            return TRUE if TRUE in (left, right) else max(left, right)
        return self._shared(Node("or", (left, right)))

    def negation(self, node: int) -> int:
        return TRUE - node if node <= TRUE else self._shared(Node("not", (node,)))

    def extreme(self, kind: Literal["max", "min"], nodes: Iterable[int]) -> int:
        neutral, absorbing = (FALSE, TRUE) if kind == "max" else (TRUE, FALSE)
        children = tuple({node: None for node in nodes if node != neutral})
        if absorbing in children:
            return absorbing
        return self._shared(Node(kind, children)) if len(children) > 1 else children[0] if children else neutral

    def _shared(self, node: Node) -> int:
        number = self._numbers.get(node)
        if number is None:
            number = self._numbers[node] = self._added(node)
        return number

    def _added(self, node: Node) -> int:
        if len(self.nodes) >= MAX_NODES:
            raise LimitError(f"the ground rules are past the limit of {MAX_NODES:,} formulas; use smaller sorts")
        self.nodes.append(node)
        return len(self.nodes) - 1

    def graph(self, roots: Sequence[int]) -> tuple[Graph, list[int]]:
        """The part that the roots depend on, numbered afresh, and the old number of each of its networks' results."""
        numbers = {root: number for number, root in enumerate(dict.fromkeys(roots))}
        pending, nodes = list(numbers), []
        leaves: dict[int, int] = {}
        for old in pending:
            kind, children, data = self.nodes[old]
            if kind == "fact" and (TRUE in children or not children):
                kind, children, data = "constant", (), int(bool(children))
            if kind == "leaf":
                data = leaves.setdefault(data[0], len(leaves)), data[1]
            for child in children:
                if child not in numbers:
                    numbers[child] = len(numbers)
                    pending.append(child)
            nodes.append(Node(kind, tuple(map(numbers.__getitem__, children)), data))
        return Graph(tuple(nodes), tuple(numbers[root] for root in roots)), list(leaves)


@dataclass(frozen=True)
class Graph:
    """Finished formulas. Examples whose graphs are equal share what is compiled from them."""

    nodes: tuple[Node, ...]
    roots: tuple[int, ...]

    @cached_property
    def component_of(self) -> list[int]:
        """For each node, the number of its strongly connected component."""
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import connected_components

        targets = np.array([child for node in self.nodes for child in node.children], np.int32)
        starts = np.cumsum([0, *(len(node.children) for node in self.nodes)], dtype=np.int32)
        edges = csr_array((np.ones(len(targets)), targets, starts), shape=(len(self.nodes),) * 2)
        edges.sum_duplicates()
        return connected_components(edges, connection="strong")[1].tolist()

    @cached_property
    def components(self) -> list[list[int]]:
        """The strongly connected components, each after those that it reads, in the order of a depth-first search.

        Within one, the nodes are in the order of a breadth-first search from where the component is entered.
        """
        members: dict[int, list[int]] = {}

        def entered(entry: int) -> int:
            component = self.component_of[entry]
            if component not in members:
                members[component], seen = [entry], {entry}
                for node in members[component]:
                    inside = [c for c in self.nodes[node].children if self.component_of[c] == component]
                    members[component] += [child for child in dict.fromkeys(inside) if child not in seen]
                    seen.update(inside)
            return component

        def read_by(component: int) -> list[int]:
            children = (child for node in members[component] for child in self.nodes[node].children)
            return [entered(child) for child in children if self.component_of[child] != component]

        return [members[component] for component in postorder(map(entered, self.roots), read_by)]

    def is_cyclic(self, component: Sequence[int]) -> bool:
        return len(component) > 1 or component[0] in self.nodes[component[0]].children

    def inner_order(self, component: Sequence[int]) -> list[int]:
        """The nodes of a component other than its facts, each after its children."""
        inner = {node for node in component if self.nodes[node].kind != "fact"}
        starts = [node for node in component if node in inner]
        return postorder(starts, lambda node: [child for child in self.nodes[node].children if child in inner])
