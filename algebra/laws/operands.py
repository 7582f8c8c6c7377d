"""The operators and elements that a law is stated about, checked and turned into terms."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable

from algebra.errors import InputError, SortError, brief
from algebra.laws.law import Constant, Definition, Law
from algebra.laws.values.showing import show
from algebra.syntax.sorts import Sort
from algebra.syntax.symbols import Symbol
from algebra.syntax.terms import LITERAL_TYPES, Const, Term
from algebra.typing import Function, Value

UNNAMED = ...  # in place of an element that is left out, since None may be one


def is_unnamed(element: Value, sort: Sort) -> bool:
    """Whether an element was left out. None says so too, on a finite sort that lacks it."""
    return element is UNNAMED or (element is None and None not in sort)


def carrier_of(op: Symbol) -> Sort:
    """The sort of a binary operator whose results can be its arguments."""
    left, right = argument_sorts(op, 2)
    if left != right or not op.result.fits(left):
        raise SortError(f"this law needs an operator from a sort to itself, but {op} is not")
    return left


def finite_carrier_of(op: Symbol, missing: str) -> Sort:
    sort = carrier_of(op)
    if not sort.finite:
        raise InputError(f"sort {sort} is not finite, so for {op.name} you must name {missing}")
    return sort


def argument_sorts(op: Symbol, *arities: int) -> tuple[Sort, ...]:
    if not isinstance(op, Symbol):
        raise InputError(f"a law is about a function, or a symbol as `define` and `hole` return, not {brief(op)}")
    if arities and op.arity not in arities:
        raise SortError(f"this law needs an operator of arity {' or '.join(map(str, arities))}, not {op}")
    return op.arguments


def as_element(element: Value, sort: Sort) -> tuple[Term, tuple[Definition, ...]]:
    """A term for an element. A value that is no literal gets a constant symbol, whose definition comes too."""
    if isinstance(element, Term | Symbol):
        return element() if isinstance(element, Symbol) else element, ()
    if type(element) in LITERAL_TYPES or getattr(element, "shape", None) == () or element not in sort:
        return Const(element, sort), ()
    symbol = Symbol(show(element), (), sort)
    return symbol(), ((symbol, Constant(element)),)


def as_function(
    function: Symbol | Function, name: str, argument: Sort, result: Sort
) -> tuple[Symbol, tuple[Definition, ...]]:
    if isinstance(function, Symbol):
        argument_sorts(function, 1)
        return function, ()
    if not callable(function):
        raise InputError(f"the {name} is a symbol or a function, not {brief(function)}")
    symbol = Symbol(name, (argument,), result)
    return symbol, ((symbol, function),)


def with_defined(law: Law, definitions: tuple[Definition, ...]) -> Law:
    return dataclasses.replace(law, definitions=tuple(dict(definitions).items()))


def positions_of(op: Symbol, positions: int | Iterable[int] | None) -> list[int]:
    """Some argument positions, checked and in order. None gives all."""
    every = range(len(argument_sorts(op)))
    chosen = list(every if positions is None else positions if isinstance(positions, Iterable) else [positions])
    if not chosen or not all(isinstance(position, int) and position in every for position in chosen):
        raise InputError(f"{op.name} has the positions {list(every)}, not {brief(positions)}")
    return sorted(set(chosen))
