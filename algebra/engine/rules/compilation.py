"""Ground formulas as a decision diagram.

A recursion in which no body uses two of its facts is a system of linear equations, with `or` for the sum and `and` for
the product. It is solved by Gaussian elimination, which never builds the diagrams of paths of a bounded length. Any
other recursion is iterated.
"""

from __future__ import annotations

import functools
import operator
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from algebra.engine.decisions import Decisions, decisions
from algebra.engine.rules.formulas import Graph

if TYPE_CHECKING:
    from algebra.engine.decisions import Diagram

    Equation = dict[int | None, Diagram]  # the factor of each unknown fact, and under None the constant


class Compiled(NamedTuple):
    """An automaton that reads the value of each leaf once.

    Attributes:
        order: The leaves, in the order in which they are read.
        transitions: For each of them, `[state, position of its value]` -> next state.
        roots: For each last state, the number of the root that holds there.
    """

    order: list[int]
    transitions: list[np.ndarray]
    roots: list[int]


def compiled(graph: Graph, widths: Sequence[int]) -> Compiled:
    """The diagram of a graph of whose roots exactly one holds. `widths` has the number of values of each leaf."""
    nodes = (graph.nodes[number] for component in graph.components for number in component)
    order = list({node.data[0]: None for node in nodes if node.kind == "leaf"})
    with decisions([*(widths[leaf] for leaf in order), len(graph.roots)], "the rules") as diagrams:
        found = _Compiler(graph, diagrams, {leaf: variable for variable, leaf in enumerate(order)}).roots()
        # One more variable, which is tested last, names the root. So all roots share one diagram.
        named = [diagram & diagrams.literal(len(order), [number]) for number, diagram in enumerate(found)]
        transitions, rests = diagrams.automaton(functools.reduce(operator.or_, named), len(order))
        return Compiled(order, transitions, [diagrams.cases(rest, len(order)).index(diagrams.true) for rest in rests])


def roots_in_worlds(graph: Graph, positions: Sequence[np.ndarray], worlds: int) -> np.ndarray:
    """For each world, the number of the root that holds. `positions` has each leaf's value in each world."""
    events: Any = _Worlds(positions)
    found: list[Any] = _Iterating(graph, events, {leaf: leaf for leaf in range(len(positions))}).roots()
    packed = b"".join((bits & (1 << worlds) - 1).to_bytes(worlds // 8 + 1, "little") for bits in found)
    table = np.frombuffer(packed, np.uint8).reshape(len(found), -1)
    return np.unpackbits(table, axis=1, count=worlds, bitorder="little").argmax(axis=0)


class _Worlds(NamedTuple):
    """Stands in for `Decisions`. An event is an integer with a bit for each world."""

    positions: Sequence[np.ndarray]
    true: int = -1
    false: int = 0

    def literal(self, variable: int, positions: Sequence[int]) -> int:
        (position,) = positions
        return int.from_bytes(np.packbits(self.positions[variable] == position, bitorder="little").tobytes(), "little")

    def check_growth(self) -> None:
        """These events do not grow."""


class _Compiler:
    def __init__(self, graph: Graph, diagrams: Decisions, variables: dict[int, int]) -> None:
        self.graph, self.diagrams, self.variables = graph, diagrams, variables
        self.found: dict[int, Diagram] = {}
        component_of = graph.component_of
        edges = ((number, child) for number, node in enumerate(graph.nodes) for child in node.children)
        self.exported = {*graph.roots, *(child for node, child in edges if component_of[node] != component_of[child])}

    def roots(self) -> list[Diagram]:
        for component in self.graph.components:
            if not self.graph.is_cyclic(component):
                self.found[component[0]] = self._diagram(component[0])
            elif (equations := self._equations(component)) is not None:
                self._eliminate(component, equations)
            else:
                self._iterate(component)
        return [self.found[root] for root in self.graph.roots]

    def _diagram(self, number: int) -> Diagram:
        kind, children, data = self.graph.nodes[number]
        if kind == "constant":
            return self.diagrams.true if data else self.diagrams.false
        if kind == "leaf":
            return self.diagrams.literal(self.variables[data[0]], [data[1]])
        parts = [self.found[child] for child in children]
        if kind == "not":
            return ~parts[0]
        join = operator.and_ if kind in ("and", "min") else operator.or_
        while len(parts) > 1:  # in pairs, so that no large result is rebuilt for each small part
            self.diagrams.check_growth()
            parts = [*map(join, parts[::2], parts[1::2]), *parts[len(parts) // 2 * 2 :]]
        return parts[0]

    def _iterate(self, component: Sequence[int]) -> None:
        self.found.update(dict.fromkeys(component, self.diagrams.false))
        changed = set(component)
        while changed:
            stale, changed = changed, set()
            for number in reversed(component):
                if any(child in stale or child in changed for child in self.graph.nodes[number].children):
                    before, self.found[number] = self.found[number], self._diagram(number)
                    if self.found[number] != before:
                        changed.add(number)

    def _equations(self, component: Sequence[int]) -> dict[int, Equation] | None:
        """The equation of each fact of a component, or None if one is not linear."""
        nodes, true = self.graph.nodes, self.diagrams.true
        facts = [number for number in component if nodes[number].kind == "fact"]
        forms: dict[int, Equation] = {fact: {fact: true} for fact in facts}
        equations: dict[int, Equation] = {}
        for number in [*self.graph.inner_order(component), *facts]:
            kind, children, _ = nodes[number]
            inside = [forms[child] for child in children if child in forms]
            outside = [self.found[child] for child in children if child not in forms]
            form: Equation = {}
            if kind in ("and", "min"):
                if len(inside) > 1:
                    return None
                self._add(form, inside[0], functools.reduce(operator.and_, outside, true))
            else:
                for part in [*inside, *({None: diagram} for diagram in outside)]:
                    self._add(form, part, true)  # type: ignore[arg-type]
            (equations if kind == "fact" else forms)[number] = form
        return equations

    def _eliminate(self, component: Sequence[int], equations: dict[int, Equation]) -> None:
        """Solve for the facts that are read from outside. Those that lie farthest from them are eliminated first."""
        nodes, inner = self.graph.nodes, self.graph.inner_order(component)
        wanted = self.exported.intersection(component)
        for number in reversed(inner):
            if number in wanted:
                wanted.update(nodes[number].children)
        users: dict[int | None, set[int]] = defaultdict(set)
        for fact, equation in equations.items():
            for unknown in equation:
                users[unknown].add(fact)
        farthest_first, kept = list(equations)[::-1], []
        for fact in sorted(farthest_first, key=wanted.__contains__):
            equation = equations.pop(fact)
            equation.pop(fact, None)  # in a least fixed point, a fact does not support itself
            for user in users.pop(fact, set()).intersection(equations):
                self._add(equations[user], equation, equations[user].pop(fact))
                for unknown in equation:
                    users[unknown].add(user)
            if fact in wanted:
                kept.append((fact, equation))
        for fact, equation in reversed(kept):
            terms = (
                factor if unknown is None else factor & self.found[unknown] for unknown, factor in equation.items()
            )
            self.found[fact] = functools.reduce(operator.or_, terms, self.diagrams.false)
        for number in inner:
            if number in wanted:
                self.found[number] = self._diagram(number)

    def _add(self, total: Equation, part: Equation, factor: Diagram) -> None:
        for unknown, diagram in part.items():
            self.diagrams.check_growth()
            product = diagram & factor
            total[unknown] = total[unknown] | product if unknown in total else product


class _Iterating(_Compiler):
    """In single worlds few rounds reach the fixed point, and elimination would cost more."""

    def _equations(self, component: Sequence[int]) -> None:
        return None
