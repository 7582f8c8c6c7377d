"""The nodes of a plain Python function of many random values: small automata where it has them, or else one table."""

import copy
import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import TypeAlias
from weakref import WeakKeyDictionary

import numpy as np

from algebra.arrays.columns import as_column, items
from algebra.arrays.keys import value_key
from algebra.arrays.operators import Operator
from algebra.arrays.snapshots import Snapshot
from algebra.engine.lists.automata import Automaton
from algebra.engine.lists.decomposition import Decomposition, decompose, describe
from algebra.engine.lists.expressions import Graph, Obstacle
from algebra.engine.probability.diagrams import as_node
from algebra.engine.probability.limits import Limits
from algebra.engine.probability.linear import weighted_sum
from algebra.engine.probability.nodes import Computed, Input, Letter, Node, Observed, Required, graph
from algebra.engine.probability.tables import Tables
from algebra.errors import AlgebraError, OperatorError, brief
from algebra.runtime.watchdog import Overdue
from algebra.syntax.sequences import elements_of
from algebra.syntax.sorts import ANY
from algebra.syntax.symbols import Symbol
from algebra.syntax.terms import Term
from algebra.typing import Value

_EFFORT = 0.05  # the share of the limits on tables that finding the values of the arguments may use

Argument: TypeAlias = "Node | list[Argument] | Value"  # a node, a constant, or a list of such

# By operator and form of call. A search can take seconds to fail, and each question on a result would repeat it.
_obstacles: WeakKeyDictionary[Operator, dict[Hashable, tuple[str, Snapshot]]] = WeakKeyDictionary()


class PythonFunctions:
    """Makes the nodes of calls, and adds a line to `notes` on what was found. Calls that are alike share the work."""

    def __init__(self, notes: list[str]) -> None:
        self.notes = notes
        self._found: dict[Hashable, Decomposition | None] = {}

    def node(self, operator: Operator, args: list[Argument]) -> Node:
        """The node of a call."""
        nodes = list(dict.fromkeys(_nodes_in(args)))
        return _call_node(self._decomposition(operator, args, nodes, None), operator, args, nodes)

    def observed(self, operator: Operator, args: list[Argument], seen: Term) -> Observed | Required:
        """The condition that a call gives the value of a known term. A long sequence is compared letter by letter."""
        nodes, elements = list(dict.fromkeys(_nodes_in(args))), elements_of(seen)
        found = self._decomposition(operator, args, nodes, math.inf if elements is None else len(elements))
        if found is None or found.spelling is None:
            return Observed((_call_node(found, operator, args, nodes),), seen, candidates=False)
        spelling, inputs = found.spelling, dict(enumerate(nodes))
        for place in range(spelling.length):
            letter = Letter((), seen, np.arange(len(spelling.alphabet)), random=False, spelling=spelling, place=place)
            inputs[found.first_letter + place] = letter
        return Required((_automaton_node(found.parts[0][0], inputs),))

    def _decomposition(
        self, operator: Operator, args: list[Argument], nodes: Sequence[Node], observed_length: float | None
    ) -> Decomposition | None:
        name, expressions, form = operator.symbol.name, Graph(), None
        try:
            variables = {
                node: expressions.variable(items(values), is_known=isinstance(node, Input) and not node.random)
                for node, values in _values_of(nodes).items()
            }
            described = {node: (Node, v.number, v.values, v.is_known) for node, v in variables.items()}
            form = value_key([observed_length, _replaced(args, described.__getitem__)])
            if (earlier := _obstacles.get(operator, {}).get(form)) and not earlier[1].changed():
                self._note(earlier[0])
                return None
            if (key := (operator, form)) not in self._found:
                self._found[key] = None
                given = _replaced(args, variables.__getitem__)
                self._found[key] = decompose(operator.function, expressions, given, observed_length)
                self._note(f"{name} is {self._found[key]}")
            return self._found[key]
        except Obstacle as obstacle:
            self._note(note := f"{name} has no small state: {describe(obstacle, 'it')}")
            if form is not None:
                _obstacles.setdefault(operator, {})[form] = note, Snapshot([operator.function])
            return None
        except Overdue:
            raise operator.overdue(name) from None

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)


def _nodes_in(arg: Argument) -> Iterator[Node]:
    if type(arg) is list:
        for item in arg:
            yield from _nodes_in(item)
    elif isinstance(arg, Node):
        yield arg


def _replaced(arg: Argument, replacement: Callable[[Node], Value]) -> Value:
    if type(arg) is list:
        return [_replaced(item, replacement) for item in arg]
    return replacement(arg) if isinstance(arg, Node) else arg


def _values_of(nodes: Sequence[Node]) -> dict[Node, np.ndarray]:
    """The values that each node may have, found as if the arguments of every step were independent."""
    tables = Tables(Limits(_EFFORT))
    values: dict[Node, np.ndarray] = {}
    for node in graph(nodes):
        if isinstance(node, Input):
            values[node] = node.values
            continue
        assert isinstance(node, Computed)
        try:
            values[node] = tables.of(node.operator, list(enumerate(values[arg] for arg in node.args))).values
        except AlgebraError:
            raise Obstacle(f"gets a result of {node.operator.symbol.name}, whose values cannot be listed") from None
    return {node: values[node] for node in nodes}


def _call_node(found: Decomposition | None, operator: Operator, args: list[Argument], nodes: Sequence[Node]) -> Node:
    if found is None:
        return _as_table(operator, args, nodes)
    parts = [(_automaton_node(automaton, dict(enumerate(nodes))), weight) for automaton, weight in found.parts]
    result = parts[0][0] if found.constant is None else weighted_sum(parts, found.constant, chain=False)
    return _within_sort(operator, result) if operator.symbol.result.finite else result


def _automaton_node(automaton: Automaton, nodes: Mapping[int, Node]) -> Node:
    """`nodes` has that of each variable, by its number."""
    read = [copy.copy(nodes[v.number]) if v.is_copy else nodes[v.number] for v in automaton.variables]
    positions = [_position(node, variable.values) for node, variable in zip(read, automaton.variables, strict=True)]
    if len(positions) == 1:
        (variable,), results = automaton.variables, [automaton.outputs[state] for state in automaton.transitions[0][0]]
        if value_key(results) == value_key(list(variable.values)):
            return nodes[variable.number]
    return as_node(automaton.transitions, positions, as_column(list(automaton.outputs)))


def _position(node: Node, values: Sequence[Value]) -> Node:
    """The node of a value's position among the values."""
    if isinstance(node, Letter) or all(type(v) in (int, bool) and v == place for place, v in enumerate(values)):
        return node
    places = {value_key(value): place for place, value in enumerate(values)}
    return Computed((node,), Operator(Symbol("position", (ANY,), ANY), lambda value: places[value_key(value)]))


def _within_sort(operator: Operator, result: Node) -> Node:
    name, sort = operator.symbol.name, operator.symbol.result

    def checked(value: Value) -> Value:
        if value not in sort:
            raise OperatorError(f"{name} can return {brief(value)}, which is not a value of sort {sort}")
        return value

    return Computed((result,), Operator(Symbol(name, (ANY,), sort), checked))


def _as_table(operator: Operator, args: Sequence[Argument], nodes: Sequence[Node]) -> Node:
    """One operator with an argument for each node, so that no list is ever a value of the plan."""
    if len(args) == len(nodes) and all(arg is node for arg, node in zip(args, nodes, strict=True)):
        return Computed(tuple(nodes), operator)

    def spread(*values: Value) -> Value:
        return operator(*_replaced(list(args), dict(zip(nodes, values, strict=True)).__getitem__))

    symbol = Symbol(operator.symbol.name, (ANY,) * len(nodes), operator.symbol.result)
    return Computed(tuple(nodes), Operator(symbol, spread))
