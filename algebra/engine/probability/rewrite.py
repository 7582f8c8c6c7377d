"""Reading a better algorithm off the graph, without changing the distribution that it stands for."""

import dataclasses
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from algebra.arrays.codes import distinct
from algebra.arrays.columns import join
from algebra.arrays.operators import Operator, OverdueError
from algebra.engine.probability import linear
from algebra.engine.probability.nodes import Computed, Input, Node, Observed, Required, graph
from algebra.engine.probability.tables import Table, Tables
from algebra.errors import AlgebraError
from algebra.laws.tables import is_associative
from algebra.syntax.connectives import at_most, equal, less
from algebra.syntax.sorts import ANY
from algebra.syntax.terms import Const
from algebra.syntax.traversal import postorder

_LARGEST_PROBE = 1 << 17  # entries of a table that is made only to look for structure
_LARGEST_CLOSURE = 256

# The order in which to take the parts of a sum or a conjunction, as a rank for each node.
Ranks = dict[Node, int] | None


class Structure:
    """What is known of each node before planning: the values that it may take, and whether it is a linear form."""

    def __init__(self, roots: Sequence[Node], tables: Tables) -> None:
        self.tables = tables
        self.values: dict[Node, np.ndarray | None] = {}  # as if arguments were independent; None if too many
        self.forms: dict[Node, linear.Form] = {}
        self._traced: dict[Operator, linear.Form | None] = {}
        for node in graph(roots):
            self._examine(node)
        self.roots = [self._as_difference(root) for root in roots]
        self.order = graph(self.roots)
        self.users: dict[Node, list[Node]] = defaultdict(list)
        for node in self.order:
            for arg in dict.fromkeys(node.args):
                self.users[arg].append(node)
        self.has_dependent_draws = any(isinstance(node, Input) and node.args for node in self.order)
        self.shares = any(len(users) > 1 for users in self.users.values())

    def _examine(self, node: Node) -> None:
        if isinstance(node, Input):
            self.values[node] = node.values
        if not isinstance(node, Computed):
            return
        form = None
        if all(map(self._whole, node.args)) and not node.operator.symbol.result.finite:
            if node.operator not in self._traced:
                self._traced[node.operator] = linear.form_of_trace(node.operator)
            form = self._traced[node.operator]
        if form is None:
            arguments = [self.reach(arg) for arg in node.args]
            table = self._probe(node.operator, arguments)
            self.values[node] = table.values if table else None
            if table is None and node.operator.symbol in (equal, less, at_most):
                self.values[node] = np.array([False, True])
            form = linear.form_of_table(table, [a for a in arguments if a is not None]) if table else None
        if form is not None:
            self.forms[node] = form

    def _whole(self, node: Node) -> bool:
        values = self.values.get(node)
        return node in self.forms or (values is not None and values.dtype.kind in "ib")

    def reach(self, node: Node) -> np.ndarray | None:
        for n in postorder([node], lambda n: () if n in self.values else n.args):
            if n not in self.values:
                assert isinstance(n, Computed)
                table = self._probe(n.operator, [self.values[arg] for arg in n.args])
                self.values[n] = table.values if table else None
        return self.values[node]

    def _probe(self, operator: Operator, arguments: Sequence[np.ndarray | None]) -> Table | None:
        known = [values for values in arguments if values is not None]
        if len(known) < len(arguments) or math.prod(map(len, known)) > _LARGEST_PROBE:
            return None
        try:
            return self.tables.of(operator, list(enumerate(known)))
        except OverdueError:
            raise
        except AlgebraError:  # perhaps on a tuple that cannot occur; planning meets those that can
            return None

    def _as_difference(self, root: Node) -> Node:
        """`sum = sum` between two random sides, as an observation that their difference is 0."""
        test = root.args[0] if isinstance(root, Required) else None
        compares = isinstance(test, Computed) and test.operator.symbol == equal
        if test is None or not compares or not all(map(self._whole, test.args)):
            return root
        if self.forms.keys().isdisjoint(test.args):  # with no sum in it, it is planned as a comparison
            return root
        difference = Computed(test.args, linear.MINUS)
        self.forms[difference] = linear.Form((1, -1), 0)
        return Observed((difference,), Const(0, ANY), candidates=False)

    def associative(self, operator: Operator, operands: Sequence[Node]) -> bool:
        """Whether the operator is associative on a small closed set that holds all values of the operands."""
        reached = [values for operand in operands if (values := self.reach(operand)) is not None]
        if len(reached) < len(operands):
            return False
        closure = distinct(join(reached))[0]
        largest = min(2 * len(closure), _LARGEST_CLOSURE)  # past this a tree's tables cost more than a chain's
        while len(closure) <= largest and (table := self._probe(operator, [closure, closure])):
            wider, codes = distinct(join([closure, table.values]))
            if len(wider) == len(closure):
                position = np.argsort(codes[: len(closure)])
                return is_associative(position[codes[len(closure) :]][table.codes])
            closure = wider
        return False


def rewrite(structure: Structure, ranks: Ranks) -> list[Node]:
    """New roots in which sums and associative folds are rebuilt."""
    forms, users = structure.forms, structure.users
    new: dict[Node, Node] = {}

    def inside(node: Node, belongs: Callable[[Node], bool]) -> bool:
        return belongs(node) and len(users[node]) == 1 and belongs(users[node][0])

    in_sum = {node for node in forms if inside(node, forms.__contains__)}.__contains__

    def in_fold(node: Node) -> bool:
        operator = node.operator if isinstance(node, Computed) and len(node.args) == 2 else None
        same = inside(node, lambda n: isinstance(n, Computed) and n.operator is operator and n not in forms)
        return same and users[node][0].args.count(node) == 1

    def parts_of(top: Node) -> tuple[list[tuple[Node, int]], int]:
        nodes = postorder([top], lambda n: n.args if n is top or in_sum(n) else ())
        weights, constant = Counter({top: 1}), 0
        for node in reversed(nodes):
            if node is top or in_sum(node):
                constant += weights[node] * forms[node].constant
                for arg, weight in zip(node.args, forms[node].weights, strict=True):
                    weights[arg] += weights[node] * weight
        atoms = [node for node in nodes if node is not top and not in_sum(node)]
        if not structure.has_dependent_draws:  # such a draw must be paired with its arguments, even if it cancels
            atoms = [atom for atom in atoms if weights[atom]] or atoms[:1]
        if ranks:
            atoms.sort(key=ranks.__getitem__)
        return [(new[atom], weights[atom]) for atom in atoms], constant

    def fold(top: Computed) -> Node | None:
        operands, stack = [], list(reversed(top.args))
        while stack:
            node = stack.pop()
            if in_fold(node):
                stack.extend(reversed(node.args))
            else:
                operands.append(node)
        if len(operands) < 4 or not structure.associative(top.operator, operands):
            return None
        return linear.balanced(top.operator, [new[operand] for operand in operands])

    for node in structure.order:
        if in_sum(node):
            continue
        if node in forms:
            new[node] = linear.weighted_sum(*parts_of(node), chain=structure.shares)
            continue
        tree = None
        if isinstance(node, Computed) and len(node.args) == 2 and not structure.shares and not in_fold(node):
            tree = fold(node)
        new[node] = tree or (dataclasses.replace(node, args=tuple(new[a] for a in node.args)) if node.args else node)

    roots: list[Node] = []
    for root in sorted(structure.roots, key=ranks.__getitem__) if ranks else structure.roots:
        if isinstance(root, Observed) and root.args[0] in forms and len(users[root.args[0]]) == 1:
            roots += linear.carry_chain(root, *parts_of(root.args[0]), chain=structure.shares)
        else:
            roots.append(new[root])
    return roots
