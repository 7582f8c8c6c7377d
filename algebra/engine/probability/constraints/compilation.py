"""The plan of a Boolean term whose parts share their variables, through one decision diagram."""

from __future__ import annotations

import contextlib
import functools
import math
import operator
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from algebra.engine.decisions import Decisions, decisions
from algebra.engine.probability.circuit import ONE, Circuit
from algebra.engine.probability.constraints.blocks import accepted_weight
from algebra.engine.probability.constraints.ordering import variable_orders
from algebra.engine.probability.inference import Query
from algebra.engine.probability.limits import Limits
from algebra.engine.probability.nodes import Computed, Input, Node, Observed, graph
from algebra.engine.probability.plan import Plan
from algebra.engine.probability.tables import Tables
from algebra.errors import LimitError
from algebra.semantics.built_ins import built_in_operator
from algebra.syntax.connectives import AND, NOT, OR, implies
from algebra.syntax.sorts import Bool
from algebra.syntax.traversal import postorder

if TYPE_CHECKING:
    from algebra.engine.decisions import Diagram

MAX_VALUES = 64  # of one variable; a diagram spends a bit on each
MAX_CASES = 1 << 18  # tuples of values at all nodes together
MAX_WORK = 1 << 22  # nodes of diagrams that are made on the way
MAX_PAIRS = 1 << 28  # of the nodes of two diagrams that are joined, which bounds the time of that one step
_WORTH_ANOTHER_ORDER = range(1000, 30_000)  # sizes at which a smaller diagram would show, and is quickly tried
_CONNECTIVES = {built_in_operator(symbol, None) for symbol in (AND, OR, NOT, implies)}  # those on Booleans


class _Cases(NamedTuple):
    """The values of a node, each with the event that the node has it."""

    values: np.ndarray
    events: list[Diagram]


class _Layered(NamedTuple):
    """A diagram that reads every variable in order."""

    order: Sequence[Input]
    transitions: list[np.ndarray]
    ends: list[np.ndarray]  # for False and for True, which last state stands for it

    @property
    def size(self) -> int:
        return sum(map(len, self.transitions))


def compiled_plan(query: Query) -> Plan | None:
    """The plan, or None unless the query is a truth value in which some variable occurs more than once.

    Raises:
        LimitError: If the diagram is too large.
    """
    if query.outcomes:
        return None
    roots = query.translation.conditions()
    nodes, observed = graph(roots), [root for root in roots if isinstance(root, Observed)]
    uses = Counter(arg for node in nodes for arg in set(node.args))
    inputs = [node for node in query.inputs if node in uses] + [
        n for n in nodes if isinstance(n, Input) and not n.random
    ]
    is_truth_value = len(observed) <= 1 and all(_is_boolean(root.args[0]) for root in observed)
    is_simple = not any(node.args or len(node.values) > MAX_VALUES for node in [*query.inputs, *inputs])
    if not (is_truth_value and is_simple and max(uses.values()) > 1):
        return None
    likely, *others = (
        [inputs[n] for n in order] for order in variable_orders(len(inputs), _scopes(roots, nodes, inputs))
    )
    best = _diagram(roots, likely, uses, MAX_WORK)
    for order in others:
        if best.size in _WORTH_ANOTHER_ORDER:
            with contextlib.suppress(LimitError):
                best = min(best, _diagram(roots, order, uses, MAX_WORK // 16), key=lambda diagram: diagram.size)
    circuit = Circuit([*query.inputs, *(node for node in inputs if not node.random)])
    output = _weight(circuit, best, observed[0] if observed else None)
    notes = [*query.translation.notes, f"a decision diagram of {best.size:,} nodes"]
    return Plan(query, circuit, output, method="decision diagram", notes=notes)


def _diagram(roots: Sequence[Node], order: Sequence[Input], uses: Counter[Node], work: int) -> _Layered:
    with decisions([*(len(node.values) for node in order), 2], "this constraint") as space:
        compiler = _Compiler(space, order, uses, work)
        # One more variable, below all others, tells the two observed values apart from a failed requirement.
        false, true = (space.literal(len(order), [value]) for value in (0, 1))
        events = [compiler.truth(root.args[0]) for root in roots if not isinstance(root, Observed)]
        seen = next((compiler.truth(root.args[0]) for root in roots if isinstance(root, Observed)), space.true)
        transitions, rests = space.automaton(compiler.joined(AND, [*events, seen.ite(true, false)]), len(order))
    return _Layered(order, transitions, [np.array([rest == end for rest in rests]) for end in (false, true)])


def _weight(circuit: Circuit, diagram: _Layered, observed: Observed | None) -> int:
    """Each truth value gets steps of its own, and an example runs only those of the value that it observes."""
    channel = circuit.channel(observed, np.array([False, True]))[0] if observed else -1

    def add_step(value: int, left: int, right: int, triples: np.ndarray) -> int:
        keys = np.full(triples.shape[1], value) if observed else None
        return circuit.step("decide", left, right, triples, int(triples[2].max()) + 1, keys, channel)

    registers = [circuit.register(node) for node in diagram.order]
    weights = [
        accepted_weight(diagram.transitions, ends, registers, functools.partial(add_step, value))
        for value, ends in enumerate(diagram.ends)
        if ends.any()
    ]
    return circuit.total(circuit.join(weights)) if weights else circuit.total(ONE, np.zeros(0, np.int64))


class _Compiler:
    """Builds the events of nodes from the bottom up."""

    def __init__(self, space: Decisions, order: Sequence[Input], uses: Counter[Node], work: int) -> None:
        self.space, self.uses, self.tables = space, uses, Tables(Limits())
        self.cases: dict[Node, _Cases] = {
            node: _Cases(node.values, [space.literal(level, [place]) for place in range(len(node.values))])
            for level, node in enumerate(order)
        }
        self._tuples, self._most_nodes = 0, space.manager.approx_num_inner_nodes() + work

    def truth(self, root: Node) -> Diagram:
        for node in postorder([root], lambda node: () if node in self.cases else self._operands(node)):
            if node not in self.cases:
                assert isinstance(node, Computed)
                self.cases[node] = self._junction(node) if _is_junction(node) else self._applied(node)
        return self._true_where(root)

    def joined(self, symbol: object, events: Sequence[Diagram]) -> Diagram:
        """From the lowest top variable upwards, so that each step changes only the top of the diagram so far."""
        result = self.space.true if symbol == AND else self.space.false
        for event in sorted(events, key=lambda event: -(event.node_level() or 0)):
            size = event.node_count()
            if size > MAX_VALUES and size * result.node_count() > MAX_PAIRS:
                raise self._too_large()
            result = result & event if symbol == AND else result | event
            self._check_work()
        return result

    def _operands(self, node: Node) -> Sequence[Node]:
        """A chain of `and` or of `or` counts as one node with many operands."""
        if not _is_junction(node):
            return node.args

        def is_link(other: Node) -> bool:
            return other is node or (_same_junction(node, other) and self.uses[other] == 1)

        return [part for part in postorder([node], lambda n: n.args if is_link(n) else ()) if not is_link(part)]

    def _junction(self, node: Computed) -> _Cases:
        event = self.joined(node.operator.symbol, [self._true_where(part) for part in self._operands(node)])
        return _Cases(np.array([False, True]), [~event, event])

    def _applied(self, node: Computed) -> _Cases:
        """The operator is called only on tuples that can occur."""
        args = [self.cases[arg] for arg in node.args]
        self._tuples += math.prod(len(arg.values) for arg in args)
        if self._tuples > MAX_CASES:
            raise self._too_large()
        tuples: list[tuple[tuple[int, ...], Diagram]] = [((), self.space.true)]
        for arg in args:
            pairs = (((*places, n), event & more) for places, event in tuples for n, more in enumerate(arg.events))
            tuples = [(places, event) for places, event in pairs if event.satisfiable()]
        columns = np.array([places for places, _ in tuples]).T
        table = self.tables.of(
            node.operator, [(0, arg.values[column]) for arg, column in zip(args, columns, strict=True)]
        )
        events = [self.space.false] * len(table.values)
        for code, (_, event) in zip(table.codes.tolist(), tuples, strict=True):
            events[code] |= event
        self._check_work()
        return _Cases(table.values, events)

    def _true_where(self, node: Node) -> Diagram:
        values, events = self.cases[node]
        true = (event for value, event in zip(values.tolist(), events, strict=True) if value)
        return functools.reduce(operator.or_, true, self.space.false)

    def _check_work(self) -> None:
        if self.space.manager.approx_num_inner_nodes() > self._most_nodes:
            raise self._too_large()

    def _too_large(self) -> LimitError:
        return LimitError(f"the decision diagram of this constraint is past the limit of {MAX_WORK:,} nodes")


def _is_boolean(node: Node) -> bool:
    return _is_connective(node) or (isinstance(node, Computed) and node.operator.symbol.result.fits(Bool))


def _is_connective(node: Node) -> bool:
    return isinstance(node, Computed) and node.operator in _CONNECTIVES


def _is_junction(node: Node) -> bool:
    return isinstance(node, Computed) and node.operator.symbol in (AND, OR) and _is_connective(node)


def _same_junction(node: Node, other: Node) -> bool:
    return isinstance(node, Computed) and isinstance(other, Computed) and node.operator is other.operator


def _scopes(roots: Sequence[Node], nodes: Sequence[Node], inputs: Sequence[Input]) -> list[list[int]]:
    """The variables of each part of the formula, such as a clause."""
    bits: dict[Node, int] = {node: 1 << number for number, node in enumerate(inputs)}
    for node in nodes:
        bits[node] = functools.reduce(operator.or_, (bits[arg] for arg in node.args), bits.get(node, 0))
    parts: dict[Node, None] = {}
    pending: list[tuple[Node, Node]] = [(root.args[0], root) for root in roots]
    while pending:
        node, user = pending.pop()
        if node not in parts:
            spans_most = 2 * bits[node].bit_count() > len(inputs)
            if _is_connective(node) and (_same_junction(node, user) or spans_most):
                pending += [(arg, node) for arg in node.args]
                bits[node] = 0
            parts[node] = None
    return [_members(bits[part]) for part in parts if bits[part]]


def _members(bits: int) -> list[int]:
    return [place for place, digit in enumerate(reversed(f"{bits:b}")) if digit == "1"]
