"""Refusing a term before its tables are made, where making them would take long. Each test is a lower bound."""

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from algebra.arrays.columns import as_column
from algebra.arrays.operators import Operator
from algebra.engine.probability.growth import Growth, Lost, sorted_set
from algebra.engine.probability.linear import form_of_trace, is_run
from algebra.engine.probability.nodes import Computed, Input, Node, Required
from algebra.engine.probability.ordering import users_of
from algebra.engine.probability.residues import Residues, residues_of, residues_of_results
from algebra.engine.probability.tables import MAX_ENTRIES, MAX_TABLE, check_convolution, check_size, check_table
from algebra.semantics.algebra import Algebra
from algebra.syntax.terms import Apply, Term, among, equal

_MAX_AXES = 32
_LARGEST_SUM = 1 << 10  # tuples; a sum needs no table, so a larger one is not followed
_LONG = 1 << 10  # nodes; planning refuses a shorter one soon enough
_FOLLOWED = 1 << 13  # steps of a fold; tables that grow at every one of them are past the limit by then

Users = dict[Node, dict[Node, None]]


def check_long(algebra: Algebra, term: Term, is_draw: Callable[[Term], bool]) -> None:
    """A long sum or fold of distinct draws, in one quick pass. `is_draw` is asked once for a run of like subterms."""
    if term.size < _LONG or not isinstance(term, Apply):
        return
    if term.symbol in (equal, among):
        term, seen = sorted(term.args, key=lambda side: -side.depth)
        if seen.args or is_draw(seen):
            return
    symbol: Any = getattr(term, "symbol", None)
    operator = symbol and algebra.operators.get(symbol.name)
    if not operator or operator.symbol != symbol or symbol.arity != 2:
        return
    sizes: dict[Term, int] = {}
    stack, head, sort, size, kinds, is_fold = [term], None, None, 0, 0, True
    while stack:
        part = stack.pop()
        if (own := getattr(part, "symbol", type(part))) is symbol or (own is not head and own == symbol):
            symbol, is_fold = own, is_fold and not stack
            stack += part.args
            continue
        if own is not head or part.sort is not sort:
            if not is_draw(part) or not part.sort.finite or not is_run(as_column(part.sort.carrier)):
                return
            head, sort, size, kinds = own, part.sort, len(part.sort.carrier), kinds + (part.sort != sort)
        if part.depth > 1 or part in sizes:
            return
        sizes[part] = size
    if _is_plain_sum(operator):
        listed, half = list(sizes.values()), len(sizes) // 2  # from right to left
        check_convolution(*(sum(side) - len(side) + 1 for side in (listed[:half], listed[half:])))
    elif is_fold and kinds == 1:
        check_fold(operator, part, len(sizes))


def check_fold(operator: Operator, first: Term, count: int) -> None:
    """The fold of `count` independent draws like `first`."""
    values = as_column(first.sort.carrier)
    if _is_plain_sum(operator) and is_run(values):
        check_convolution(*(half * (len(values) - 1) + 1 for half in (count // 2, count - count // 2)))
        return
    nodes: list[Node] = [Input((), first, values)]
    for _ in range(min(count, _FOLLOWED) - 1):
        nodes += [draw := Input((), first, values), Computed((nodes[-1], draw), operator)]
    check_tables(nodes)


def check_tables(nodes: Sequence[Node]) -> None:
    """The tables of the operators whose arguments are independent. `nodes` lists arguments first."""
    users = users_of(nodes)
    independent = _independent(nodes, users)
    if not _may_be_large(independent):
        return
    operators = {node.operator for node in independent if isinstance(node, Computed)}
    sums = set(filter(form_of_trace, operators))
    if operators - sums and not _check_residues(independent, users, sums):
        growth = Growth()

        def of_result(node: Computed, arguments: list[np.ndarray]) -> np.ndarray:
            (user,) = users[node]
            partners = math.prod(len(arg.values) for arg in user.args if isinstance(arg, Input))
            is_table = isinstance(user, Computed) and user.operator not in sums
            return growth.of_result(node.operator, arguments, MAX_TABLE / partners if is_table else math.inf)

        with contextlib.suppress(Lost):
            _count(independent, users, sums, growth.of_input, of_result)


def _independent(nodes: Sequence[Node], users: Users) -> list[Node]:
    """The nodes that share nothing at or below them, so that their arguments occur in every combination."""
    found: dict[Node, None] = {}
    for node in nodes:
        if len(users[node]) > 1 or len(node.args) > _MAX_AXES or len(set(node.args)) < len(node.args):
            continue
        if all(arg in found for arg in node.args) and isinstance(node, Computed if node.args else Input):
            found[node] = None
    return list(found)


def _may_be_large(nodes: Sequence[Node]) -> bool:
    most: dict[Node, int] = {}
    entries = 0
    for node in nodes:
        if isinstance(node, Input):
            most[node] = len(node.values)
        elif isinstance(node, Computed):
            size, result = math.prod(most[arg] for arg in node.args), node.operator.symbol.result
            most[node], entries = min(size, len(result.carrier)) if result.finite else size, entries + size
            if size > MAX_TABLE or entries > MAX_ENTRIES:
                return True
    return False


def _check_residues(nodes: Sequence[Node], users: Users, sums: set[Operator]) -> bool:
    """Whether every operator was a polynomial in its computed arguments, so that no closer count is needed."""
    others: list[Node] = []

    def of_input(node: Input) -> np.ndarray | None:
        if node.values.dtype.kind in "ib":
            return sorted_set(residues_of(node.values))
        others.append(node)
        return None

    def of_result(node: Computed, arguments: list[np.ndarray]) -> np.ndarray | None:
        own = [arg.values if isinstance(arg, Input) else found for arg, found in zip(node.args, arguments, strict=True)]
        axes = zip(node.args, np.ix_(*(values.astype(np.int64) for values in own)), strict=True)
        found = residues_of_results(node.operator, [a if isinstance(arg, Input) else Residues(a) for arg, a in axes])
        if found is None:
            others.append(node)
        return None if found is None else sorted_set(found)

    _count(nodes, users, sums, of_input, of_result)
    return not others


def _count(
    nodes: Sequence[Node],
    users: Users,
    sums: set[Operator],
    of_input: Callable[[Input], np.ndarray | None],
    of_result: Callable[[Computed, list[np.ndarray]], np.ndarray | None],
) -> None:
    """Add up the distinct tables, from sets that have no more members than the nodes have values."""
    sets: dict[Node, bytes] = {}  # which keep their hash
    made: dict[Any, bytes | None] = {}
    listed, entries = set(nodes), 0
    for node in nodes:
        if not all(arg in sets for arg in node.args):
            continue
        key: Any = (node.operator, *map(sets.pop, node.args)) if isinstance(node, Computed) else id(node.values)  # type: ignore[attr-defined]
        if key not in made and isinstance(node, Input):
            made[key] = None if (found := of_input(node)) is None else found.tobytes()
        elif key not in made and isinstance(node, Computed):
            arguments = [np.frombuffer(argument, np.int32) for argument in key[1:]]
            size = math.prod(map(len, arguments))
            if node.operator not in sums:
                check_table(node.operator, size, entries := entries + size)
            wanted = not listed.isdisjoint(users[node]) and (node.operator not in sums or size <= _LARGEST_SUM)
            made[key] = None if not wanted or (found := of_result(node, arguments)) is None else found.tobytes()
        if (result := made[key]) is not None:
            sets[node] = result


def check_width(schedule: Sequence[Node]) -> None:
    """Inputs that are alive in one joint distribution occur there in every combination, unless a condition cut some."""
    waiting = users_of(schedule)
    together: dict[Node, set[Node]] = {}
    uncut: dict[Node, int] = {}
    for node in schedule:
        joint = {node}.union(*(together[arg] for arg in node.args))
        for arg in set(node.args):
            del waiting[arg][node]
        if isinstance(node, Input):
            uncut[node] = len(node.values)
        for member in joint:
            together.pop(member, None)
            if isinstance(node, Required):
                uncut.pop(member, None)
        joint = {member for member in joint if waiting[member]}
        together.update(dict.fromkeys(joint, joint))
        if len(sizes := [uncut[member] for member in joint if member in uncut]) > 1:
            check_size(math.prod(sizes), f"the joint distribution of {len(sizes)} shared subterms")


def _is_plain_sum(operator: Operator) -> bool:
    form = None if operator.symbol.result.finite else form_of_trace(operator)
    return form is not None and set(form.weights) <= {1, -1} and len(form.weights) == 2
