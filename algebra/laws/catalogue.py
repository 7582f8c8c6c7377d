"""The customary laws by name. A law with a left and a right form is a list of both, unless `side` picks one.

An operator is a symbol or a plain function. An element is a constant symbol, a term or a plain value.
"""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from algebra.errors import InputError, SortError, brief, unknown
from algebra.laws.law import Law, equation, implication, inequality, variables_of
from algebra.laws.operands import (
    UNNAMED,
    argument_sorts,
    as_element,
    as_function,
    carrier_of,
    finite_carrier_of,
    is_unnamed,
    with_defined,
)
from algebra.laws.plain import ANY_ARITY, BINARY, RELATION, UNARY, takes_functions
from algebra.syntax.connectives import at_most, equal, exists, forall
from algebra.syntax.sorts import Bool, Sort, Truth
from algebra.syntax.symbols import Symbol
from algebra.syntax.terms import Term, Var

_Binary = Callable[[Any, Any], Term]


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
def identity(op: Symbol, element: Any = UNNAMED, *, side: str = "both") -> list[Law]:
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
def absorbing(op: Symbol, element: Any, *, side: str = "both") -> list[Law]:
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
def inverse(op: Symbol, identity: Any, inverse: Symbol | Callable[[Any], Any], *, side: str = "both") -> list[Law]:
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
def monotone(op: Symbol, positions: int | Iterable[int] | None = None, *, decreasing: bool = False) -> list[Law]:
    """`x <= y -> op[..., x, ...] <= op[..., y, ...]` at each of the positions, counted from 0. By default at all.

    Args:
        op: An operator of any arity.
        positions: Which arguments, counted from 0. By default all.
        decreasing: Whether a greater argument should give no greater result.

    >>> print(monotone(abs)[0])
    x <= y -> abs[x] <= abs[y]
    """
    found = []
    for position in _positions(op, positions):
        low, high, before, after = _varied(op, position)
        name = f"{op.name} is {'antitone' if decreasing else 'monotone'} in argument {position + 1}"
        sides = (after, before) if decreasing else (before, after)
        found.append(inequality(*sides, given=at_most(low, high), name=name))
    return found


@takes_functions(op=ANY_ARITY)
def symmetric(op: Symbol, positions: Iterable[int] | None = None) -> list[Law]:
    """The order of the arguments at these positions, counted from 0, does not matter. By default of all.

    Args:
        op: An operator of any arity.
        positions: Which arguments, counted from 0. By default all.

    >>> print(symmetric(lambda a, b, c: a * c - b, [0, 2])[0])
    op[x, y, z] = op[z, y, x]
    """
    chosen, args = _positions(op, positions), variables_of(op.arguments)
    if len(chosen) < 2:
        raise InputError(f"{op.name} can only be symmetric in two or more arguments")
    found = []
    for i, j in itertools.pairwise(chosen):  # swaps of neighbours generate every order
        swapped = [args[{i: j, j: i}.get(n, n)] for n in range(op.arity)]
        found.append(equation(op(*args), op(*swapped), name=f"{op.name} is symmetric in arguments {i + 1}, {j + 1}"))
    return found


@takes_functions(relation=RELATION)
def equivalence(relation: Symbol) -> list[Law]:
    """Reflexive, symmetric and transitive. A graded relation is transitive if `r[x, y] & r[y, z] <= r[x, z]`.

    Args:
        relation: A binary operator with results in `Bool` or `Truth`.

    >>> print(equivalence(lambda a, b: a == b)[0].name)
    relation is reflexive
    """
    x, y, z = variables_of([_related(relation)] * 3)
    return [
        implication((), relation(x, x), name=f"{relation.name} is reflexive"),
        dataclasses.replace(commutative(relation), name=f"{relation.name} is symmetric"),
        _entails(relation(x, y) & relation(y, z), relation(x, z), f"{relation.name} is transitive"),
    ]


@takes_functions(relation=RELATION, op=ANY_ARITY)
def congruence(relation: Symbol, op: Symbol, positions: int | Iterable[int] | None = None) -> list[Law]:
    """Related arguments give related results, at each of the positions. By default at all of the relation's sort.

    A right congruence of concatenation is `congruence(equiv, concat, 0)`. State `equivalence` beside it.

    Args:
        relation: A binary operator with results in `Bool` or `Truth`.
        op: An operator of any arity.
        positions: Which arguments, counted from 0.

    >>> print(congruence(lambda a, b: a == b, abs)[0])
    relation[x, y] -> relation[abs[x], abs[y]]
    """
    sort = _related(relation)
    chosen = [n for n in _positions(op, positions) if positions is not None or op.arguments[n].fits(sort)]
    if not chosen:
        raise SortError(f"{op.name} has no argument of sort {sort}")
    found = []
    for position in chosen:
        x, y, before, after = _varied(op, position)
        results = relation(before, after) if op.result.fits(sort) else equal(before, after)
        found.append(
            _entails(relation(x, y), results, f"{op.name} respects {relation.name} in argument {position + 1}")
        )
    return found


def _sides(op: Symbol, side: str) -> list[tuple[str, _Binary, Sequence[Sort]]]:
    """For each side: its name, `op` with the argument of that side first, and the sorts in that order."""
    sorts = argument_sorts(op, 2)
    if side not in ("left", "right", "both"):
        raise InputError(unknown("side", side, ["left", "right", "both"]))
    both: list[Any] = [("left", op, sorts), ("right", lambda a, b: op(b, a), sorts[::-1])]
    return [entry for entry in both if side in (entry[0], "both")]


def _positions(op: Symbol, positions: int | Iterable[int] | None) -> list[int]:
    every = range(len(argument_sorts(op)))
    chosen = list(every if positions is None else positions if isinstance(positions, Iterable) else [positions])
    if not chosen or not all(isinstance(position, int) and position in every for position in chosen):
        raise InputError(f"{op.name} has the positions {list(every)}, not {brief(positions)}")
    return sorted(set(chosen))


def _varied(op: Symbol, position: int) -> tuple[Var, Var, Term, Term]:
    """Two variables, and `op` with either at `position` and the same other arguments."""
    before, (sort, *after) = op.arguments[:position], op.arguments[position:]
    x, y, *others = variables_of([sort, sort, *before, *after])
    return x, y, op(*others[:position], x, *others[position:]), op(*others[:position], y, *others[position:])


def _related(relation: Symbol) -> Sort:
    left, right = argument_sorts(relation, 2)
    if left != right or not (relation.result.fits(Truth)):
        raise SortError(f"a relation takes two values of one sort to Bool or Truth, but {relation} does not")
    return left


def _entails(premise: Term, conclusion: Term, name: str) -> Law:
    if premise.sort.fits(Bool):
        return implication(premise, conclusion, name=name)
    return inequality(premise, conclusion, name=name)
