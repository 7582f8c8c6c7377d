"""The customary laws of orders and equivalences, and of the operators that respect them.

An operator or a relation is a symbol or a plain function.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable

from algebra.errors import SortError
from algebra.laws.catalogue import commutative
from algebra.laws.law import Law, equation, implication, inequality, variables_of
from algebra.laws.operands import (
    argument_sorts,
    positions_of,
)
from algebra.laws.plain import ANY_ARITY, RELATION, takes_functions
from algebra.syntax.connectives import at_most, equal
from algebra.syntax.sorts import Bool, Sort, Truth
from algebra.syntax.symbols import Symbol
from algebra.syntax.terms import Term, Var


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
    for position in positions_of(op, positions):
        low, high, before, after = _varied(op, position)
        name = f"{op.name} is {'antitone' if decreasing else 'monotone'} in argument {position + 1}"
        sides = (after, before) if decreasing else (before, after)
        found.append(inequality(*sides, given=at_most(low, high), name=name))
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
    chosen = [n for n in positions_of(op, positions) if positions is not None or op.arguments[n].fits(sort)]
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


@takes_functions(relation=RELATION)
def partial_order(relation: Symbol) -> list[Law]:
    """Reflexive, antisymmetric and transitive.

    Args:
        relation: Whether its first argument is at most its second, as a `Bool`.

    >>> import operator
    >>> print(partial_order(operator.le)[1])
    le[x, y] & le[y, x] -> x = y
    """
    reflexive, _, transitive = equivalence(relation)
    x, y = variables_of(relation.arguments)
    antisymmetric = equation(x, y, given=[relation(x, y), relation(y, x)], name=f"{relation.name} is antisymmetric")
    return [reflexive, antisymmetric, transitive]


@takes_functions(relation=RELATION)
def total_order(relation: Symbol) -> list[Law]:
    """A partial order in which any two values are comparable.

    Args:
        relation: Whether its first argument is at most its second, as a `Bool`.

    >>> import operator
    >>> total_order(operator.le)[-1].name
    'le is total'
    """
    partial = partial_order(relation)
    x, y = variables_of(relation.arguments)
    return [*partial, implication((), relation(x, y) | relation(y, x), name=f"{relation.name} is total")]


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
