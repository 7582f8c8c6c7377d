"""Whole-number sums: recognising them in any operator, and rebuilding them as trees or as chains of carries."""

import dataclasses
import functools
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from algebra.arrays.operators import Operator
from algebra.engine.probability.nodes import Computed, Node, Observed
from algebra.engine.probability.tables import Table
from algebra.syntax.sorts import ANY
from algebra.syntax.symbols import Symbol

POLYNOMIAL = frozenset({"add", "sub", "mul", "neg"})
_MAX_RADIX = 1 << 31
_SMALL = 1 << 20  # products of such numbers stay inside int64


class Form(NamedTuple):
    """`constant + sum(weight * argument)`."""

    weights: tuple[int, ...]
    constant: int


def _operator(name: str, arity: int, function: Callable[..., int]) -> Operator:
    return Operator(Symbol(name, (ANY,) * arity, ANY), function)


PLUS = _operator("+", 2, operator.add)
MINUS = _operator("-", 2, operator.sub)


@functools.lru_cache(maxsize=4096)
def _scaled(weight: int, constant: int = 0) -> Operator:
    return _operator("scale", 1, lambda a: weight * a + constant)


@functools.lru_cache(maxsize=256)
def _digit_and_carry(radix: int) -> tuple[Operator, Operator]:
    return _operator("digit", 1, lambda a: a % radix), _operator("carry", 1, lambda a: a // radix)


def form_of_trace(traced: Operator) -> Form | None:
    """The form that the operator has on all whole numbers, if its code shows one."""
    found = traced.trace
    if found is None or not found.primitives or not found.primitives <= POLYNOMIAL:
        return None
    arity = traced.symbol.arity

    def as_terms(value: object) -> dict[int, int]:
        if not isinstance(value, dict | int):
            raise TypeError
        return value if isinstance(value, dict) else {arity: value}  # the constant is kept after the weights

    def primitive(name: str, *operands: object) -> dict[int, int]:
        left, right = map(as_terms, (0, *operands) if name == "neg" else operands)
        if name != "mul":
            sign = 1 if name == "add" else -1
            return {**left, **{key: left.get(key, 0) + sign * weight for key, weight in right.items()}}
        factor, other = (left, right) if left.keys() == {arity} else (right, left)
        if factor.keys() != {arity}:
            raise TypeError
        return {key: factor[arity] * weight for key, weight in other.items()}

    try:
        terms = as_terms(found.run([{position: 1} for position in range(arity)], primitive))
    except TypeError:
        return None
    return Form(tuple(terms.get(position, 0) for position in range(arity)), terms.get(arity, 0))


def form_of_table(table: Table, arguments: Sequence[np.ndarray]) -> Form | None:
    """The form that gives every entry of a table over independent arguments, if one does."""
    if table.values.dtype.kind != "i" or any(a.dtype.kind not in "ib" for a in arguments):
        return None
    arguments = [argument.astype(np.int64) for argument in arguments]
    if max(max(int(a.max()), -int(a.min())) for a in (table.values, *arguments)) > _SMALL:
        return None
    rest = table.values[table.codes]
    weights = []
    for axis, values in enumerate(arguments):
        along = np.moveaxis(rest, axis, -1)
        line = along[(0,) * (rest.ndim - 1)]
        weights.append(int((line[1] - line[0]) // (values[1] - values[0])) if len(values) > 1 else 0)
        along -= weights[-1] * values
    return Form(tuple(weights), int(rest.flat[0])) if (rest == rest.flat[0]).all() else None


def is_run(values: np.ndarray) -> bool:
    """Whether these are consecutive whole numbers, small enough to add."""
    if values.dtype.kind not in "ib" or abs(first := int(values[0])) >= 1 << 61:
        return False
    return values.astype(np.int64, copy=False).tobytes() == np.arange(first, first + len(values)).tobytes()


def balanced(combine: Operator, operands: Sequence[Node]) -> Node:
    """The fold of an associative operator as a tree of least depth. The order of the operands is kept."""
    if len(operands) == 1:
        return operands[0]
    middle = (len(operands) + 1) // 2
    return Computed((balanced(combine, operands[:middle]), balanced(combine, operands[middle:])), combine)


def weighted_sum(parts: Sequence[tuple[Node, int]], constant: int, *, chain: bool) -> Node:
    """The node of `constant + sum(weight * node)`. A chain keeps fewer shared subterms alive than a tree does."""
    operands = [node if weight == 1 else Computed((node,), _scaled(weight)) for node, weight in parts]
    total = functools.reduce(lambda a, b: Computed((a, b), PLUS), operands) if chain else balanced(PLUS, operands)
    return Computed((total,), _scaled(1, constant)) if constant or len(parts) == 1 else total


def carry_chain(observed: Observed, parts: Sequence[tuple[Node, int]], constant: int, *, chain: bool) -> list[Node]:
    """The conditions under which a weighted sum has the observed value, from the lowest place upwards.

    Where all weights still to come are multiples of g, the sum so far must agree with the observed value modulo g,
    and only its quotient, the carry, matters later. Written addition is the case of weights 1, 1, 10, 10, 100, ...
    """
    parts = sorted(parts, key=lambda part: abs(part[1]))
    units = list(itertools.accumulate((abs(weight) for _, weight in reversed(parts)), math.gcd))[::-1]
    columns: list[list[tuple[Node, int]]] = []
    radices: list[int] = []  # the first one divides every weight, so its digit must be 0
    unit = 1
    for (node, weight), divisor in zip(parts, units, strict=True):
        if not columns or unit < divisor < unit * _MAX_RADIX:
            radices.append(max(divisor, 1) // unit)
            unit *= radices[-1]
            columns.append([])
        columns[-1].append((node, weight // unit))
    conditions: list[Node] = []
    carried: list[tuple[Node, int]] = []
    for place, column in enumerate(columns):
        shown = total = weighted_sum([*carried, *column], 0, chain=chain)
        if place + 1 < len(columns):
            digit, carry = _digit_and_carry(radices[place + 1])
            shown, carried = Computed((total,), digit), [(Computed((total,), carry), 1)]
        conditions.append(
            dataclasses.replace(observed, args=(shown,), place=place, offset=constant, radices=tuple(radices))
        )
    return conditions
