"""Refusing a term before its tables are made, where making them would take long. Both tests are lower bounds."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from algebra.engine.distributions.linear import POLYNOMIAL, form_of_trace
from algebra.engine.distributions.nodes import Computed, Input, Node, Required
from algebra.engine.distributions.ordering import users_of
from algebra.engine.distributions.tables import MAX_ENTRIES, check_size
from algebra.semantics.operators import Operator
from algebra.semantics.tracing import PRIMITIVES

_PRIME = 2_038_074_743  # its square fits in int64, and it is far from any round number
_MAX_AXES = 32
_LARGEST_SUM = 1 << 10  # tuples; a sum needs no table, so a larger one is not followed


def check_polynomials(nodes: Sequence[Node]) -> None:
    """A polynomial has at least as many values as residues, and those fit in arrays however long the numbers grow."""
    users, is_sum = users_of(nodes), functools.cache(lambda operator: form_of_trace(operator) is not None)
    residues: dict[Node, np.ndarray] = {}
    made: dict[Any, np.ndarray] = {}
    entries = 0
    for node in nodes:
        if len(users[node]) > 1:  # what is computed from it is not independent
            continue
        if isinstance(node, Input) and not node.args and node.values.dtype.kind in "ib":
            residues[node] = _distinct(node.values.astype(np.int64) % _PRIME)
        arguments = [residues.pop(arg) for arg in node.args if arg in residues]
        if not isinstance(node, Computed) or len(arguments) < len(node.args) or len(arguments) > _MAX_AXES:
            continue
        size = math.prod(map(len, arguments))
        if not _is_polynomial(node.operator) or (is_sum(node.operator) and size > _LARGEST_SUM):
            continue
        key = (node.operator, *(argument.tobytes() for argument in arguments))
        if key not in made:
            entries += 0 if is_sum(node.operator) else size
            check_size(size, f"the table of {node.operator.symbol.name}")
            check_size(entries, "tabulating this term", MAX_ENTRIES)
            assert node.operator.trace
            made[key] = _distinct(node.operator.trace.run(np.ix_(*(a.astype(np.int64) for a in arguments)), _modular))
        residues[node] = made[key]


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


def _is_polynomial(operator: Operator) -> bool:
    trace = None if operator.symbol.result.finite else operator.trace
    if trace is None or not trace.primitives or not trace.primitives <= POLYNOMIAL:
        return False
    return all(isinstance(step[1], int) for step in trace.steps)  # no constant is a float


def _modular(name: str, *operands: Any) -> Any:
    result = PRIMITIVES[name](*(operand % _PRIME if isinstance(operand, int) else operand for operand in operands))
    result -= result // _PRIME * _PRIME  # several times as fast as %
    return result


def _distinct(residues: Any) -> np.ndarray:
    ordered = np.asarray(residues, np.int32).ravel()
    ordered.sort()
    return ordered[np.append(True, ordered[1:] != ordered[:-1])]
