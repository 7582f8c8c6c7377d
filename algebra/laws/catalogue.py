"""The customary equations by name. Those of orders and equivalences are in `relations.py`.

A law with a left and a right form is a list of both, unless `side` picks one.
An operator is a symbol or a plain function. An element is a constant symbol, a term or a plain value.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence

from algebra.errors import InputError, unknown
from algebra.laws.law import Law, equation, implication, variables_of
from algebra.laws.operands import (
    UNNAMED,
    argument_sorts,
    as_element,
    as_function,
    carrier_of,
    finite_carrier_of,
    is_unnamed,
    positions_of,
    with_defined,
)
from algebra.laws.plain import ANY_ARITY, BINARY, UNARY, takes_functions
from algebra.syntax.connectives import equal, exists, forall
from algebra.syntax.sorts import Sort
from algebra.syntax.symbols import Symbol
from algebra.syntax.terms import Term, Var
from algebra.typing import Function, Value

_Binary = Callable[[Term, Term], Term]


@takes_functions(op=BINARY)
def associative(op: Symbol) -> Law:
    """`op[op[x, y], z] = op[x, op[y, z]]`

    Args:
        op: The binary operator.

    >>> print(associative(max))
    max[max[x, y], z] = max[x, max[y, z]]
    """
    x, y, z = variables_of([carrier_of(op)] * 3)
    return equation(op(op(x, y), z), op(x, op(y, z)), name=f"{op.name} is associative")


@takes_functions(op=BINARY)
def commutative(op: Symbol) -> Law:
    """`op[x, y] = op[y, x]`

    Args:
        op: The binary operator.

    >>> print(commutative(max))
    max[x, y] = max[y, x]
    """
    x, y = variables_of(argument_sorts(op, 2))
    return equation(op(x, y), op(y, x), name=f"{op.name} is commutative")


@takes_functions(op=ANY_ARITY)
def idempotent(op: Symbol) -> Law:
    """`op[x, x] = x`, or `op[op[x]] = op[x]` for one argument.

    Args:
        op: A unary or a binary operator.

    >>> print(idempotent(abs))
    abs[abs[x]] = abs[x]
    """
    x = Var("x", argument_sorts(op, 1, 2)[0])
    sides = (op(op(x)), op(x)) if op.arity == 1 else (op(x, x), x)
    return equation(*sides, name=f"{op.name} is idempotent")


@takes_functions(op=UNARY)
def involution(op: Symbol) -> Law:
    """`op[op[x]] = x`

    Args:
        op: The unary operator.

    >>> print(involution(lambda a: -a))
    op[op[x]] = x
    """
    x = Var("x", argument_sorts(op, 1)[0])
    return equation(op(op(x)), x, name=f"{op.name} is an involution")


@takes_functions(op=BINARY)
def identity(op: Symbol, element: Value = UNNAMED, *, side: str = "both") -> list[Law]:
    """`op[e, x] = x` and `op[x, e] = x`. Without an element: some value of a finite carrier is such an e.

    Args:
        op: The binary operator.
        element: The identity, which may be None.
        side: "left", "right" or "both".

    >>> print(identity(max, 0)[0])
    max[0, x] = x
    """
    found = []
    if is_unnamed(element, argument_sorts(op, 2)[0]):
        x, e = Var("x", finite_carrier_of(op, "its identity")), Var("e", carrier_of(op))
        first, *second = (equal(apply(e, x), x) for _, apply, _ in _sides(op, side))
        formula = exists(e, forall(x, first & second[0] if second else first))
        return [implication((), formula, name=f"{op.name} has an identity")]
    for word, apply, (near, far) in _sides(op, side):
        (unit, defined), x = as_element(element, near), Var("x", far)
        found.append(
            with_defined(equation(apply(unit, x), x, name=f"{unit} is a {word} identity of {op.name}"), defined)
        )
    return found


@takes_functions(op=BINARY)
def absorbing(op: Symbol, element: Value, *, side: str = "both") -> list[Law]:
    """`op[z, x] = z` and `op[x, z] = z`

    Args:
        op: The binary operator.
        element: The absorbing element.
        side: "left", "right" or "both".

    >>> print(absorbing(min, 0)[0])
    min[0, x] = 0
    """
    found = []
    for word, apply, (near, far) in _sides(op, side):
        zero, defined = as_element(element, near)
        law = equation(apply(zero, Var("x", far)), zero, name=f"{zero} is {word} absorbing for {op.name}")
        found.append(with_defined(law, defined))
    return found


@takes_functions(op=BINARY, inverse=UNARY)
def inverse(op: Symbol, identity: Value, inverse: Symbol | Function, *, side: str = "both") -> list[Law]:
    """`op[inverse[x], x] = identity` and `op[x, inverse[x]] = identity`.

    With `...` as the identity, these products act as one: `op[op[inverse[x], x], y] = y`, and its mirror image.

    Args:
        op: The binary operator.
        identity: Its identity.
        inverse: The unary operator that gives the inverse.
        side: "left", "right" or "both".

    >>> print(inverse(lambda a, b: a + b, 0, lambda a: -a)[0])
    op[inverse[x], x] = 0
    """
    if isinstance(identity, Symbol) and identity.arity == 1:  # the arities tell the two apart in either order
        identity, inverse = inverse, identity
    x, y = variables_of(argument_sorts(op, 2))
    unit, defined = (None, ()) if is_unnamed(identity, op.result) else as_element(identity, op.result)
    inv, more = as_function(inverse, "inverse'", x.sort, x.sort)
    found = []
    for word, apply, _ in _sides(op, side):
        sides = (apply(apply(inv(x), x), y), y) if unit is None else (apply(inv(x), x), unit)
        found.append(
            with_defined(equation(*sides, name=f"{inv.name} is a {word} inverse for {op.name}"), defined + more)
        )
    return found


@takes_functions(op=BINARY)
def cancellative(op: Symbol, *, side: str = "both") -> list[Law]:
    """`op[x, y] = op[x, z] -> y = z`, and its mirror image.

    Args:
        op: The binary operator.
        side: "left", "right" or "both".

    >>> print(cancellative(max)[0])
    max[x, y] = max[x, z] -> y = z
    """
    found = []
    for word, apply, (near, far) in _sides(op, side):
        x, y, z = variables_of([near, far, far])
        found.append(equation(y, z, given=equal(apply(x, y), apply(x, z)), name=f"{op.name} is {word} cancellative"))
    return found


@takes_functions(times=BINARY, plus=BINARY)
def distributive(times: Symbol, plus: Symbol, *, side: str = "both") -> list[Law]:
    """`times[x, plus[y, z]] = plus[times[x, y], times[x, z]]`, and its mirror image.

    Args:
        times: The operator that distributes.
        plus: The one over which it does.
        side: "left", "right" or "both".

    >>> print(distributive(min, max)[0])
    min[x, max[y, z]] = max[min[x, y], min[x, z]]
    """
    found = []
    for word, apply, (near, _) in _sides(times, side):
        x, y, z = variables_of([near, *argument_sorts(plus, 2)])
        name = f"{times.name} {word}-distributes over {plus.name}"
        found.append(equation(apply(x, plus(y, z)), plus(apply(x, y), apply(x, z)), name=name))
    return found


@takes_functions(meet=BINARY, join=BINARY)
def absorption(meet: Symbol, join: Symbol) -> list[Law]:
    """`meet[x, join[x, y]] = x`, and its dual.

    Args:
        meet: A binary operator.
        join: Its dual.

    >>> print(absorption(min, max)[0])
    min[x, max[x, y]] = x
    """
    x, y = variables_of([carrier_of(meet), carrier_of(join)])
    return [equation(f(x, g(x, y)), x, name=f"{f.name} absorbs {g.name}") for f, g in ((meet, join), (join, meet))]


@takes_functions(negation=UNARY, meet=BINARY, join=BINARY)
def de_morgan(negation: Symbol, meet: Symbol, join: Symbol) -> list[Law]:
    """`negation[meet[x, y]] = join[negation[x], negation[y]]`, and its dual.

    Args:
        negation: The unary operator.
        meet: A binary operator.
        join: Its dual.

    >>> print(de_morgan(lambda a: -a, min, max)[0].name)
    negation turns min into max
    """
    if isinstance(join, Symbol) and join.arity == 1:
        negation, meet, join = join, negation, meet
    argument_sorts(negation, 1)
    x, y = variables_of([carrier_of(meet), carrier_of(join)])
    return [
        equation(negation(f(x, y)), g(negation(x), negation(y)), name=f"{negation.name} turns {f.name} into {g.name}")
        for f, g in dict.fromkeys([(meet, join), (join, meet)])
    ]


@takes_functions(op=ANY_ARITY)
def symmetric(op: Symbol, positions: Iterable[int] | None = None) -> list[Law]:
    """The order of the arguments at these positions, counted from 0, does not matter. By default of all.

    Args:
        op: An operator of any arity.
        positions: Which arguments, counted from 0. By default all.

    >>> print(symmetric(lambda a, b, c: a * c - b, [0, 2])[0])
    op[x, y, z] = op[z, y, x]
    """
    chosen, args = positions_of(op, positions), variables_of(op.arguments)
    if len(chosen) < 2:
        raise InputError(f"{op.name} can only be symmetric in two or more arguments")
    found = []
    for i, j in itertools.pairwise(chosen):  # swaps of neighbours generate every order
        swapped = [args[{i: j, j: i}.get(n, n)] for n in range(op.arity)]
        found.append(equation(op(*args), op(*swapped), name=f"{op.name} is symmetric in arguments {i + 1}, {j + 1}"))
    return found


def _sides(op: Symbol, side: str) -> list[tuple[str, _Binary, Sequence[Sort]]]:
    """For each side: its name, `op` with the argument of that side first, and the sorts in that order."""
    sorts = argument_sorts(op, 2)
    if side not in ("left", "right", "both"):
        raise InputError(unknown("side", side, ["left", "right", "both"]))
    both: list[tuple[str, _Binary, Sequence[Sort]]] = [
        ("left", op, sorts),
        ("right", lambda a, b: op(b, a), sorts[::-1]),
    ]
    return [entry for entry in both if side in (entry[0], "both")]
