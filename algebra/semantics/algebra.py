"""Algebras, with or without holes."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from algebra.arrays.operators import Operator
from algebra.errors import InputError, SortError, brief, unknown
from algebra.semantics.display import algebra_html, algebra_text
from algebra.semantics.families import Family
from algebra.semantics.logic import BOOLEAN, LOGICS
from algebra.syntax.parser import parse
from algebra.syntax.sorts import ANY, Bool, Sort
from algebra.syntax.terms import BUILT_IN, Apply, Symbol, Term, Var

_BUILT_IN_OPERATORS = {
    logic: {name: Operator(BUILT_IN[name], function) for name, function in functions.items()}
    for logic, functions in {**LOGICS, "boolean": BOOLEAN}.items()
}


class Algebra:
    """Symbols with their functions. It is a template while it has holes, and an instance once all are filled.

    `logic` gives the meaning of `&`, `|`, `~` and `implies` on truth values: "godel", "product" or "lukasiewicz".
    """

    def __init__(self, *, logic: str = "godel") -> None:
        if logic not in LOGICS:
            raise InputError(unknown("logic", logic, LOGICS))
        self.logic = logic
        self.symbols: dict[str, Symbol] = {}
        self.operators: dict[str, Operator] = {}
        self.holes: dict[str, Family] = {}

    def define(self, name: str, arguments: Sequence[Sort], result: Sort, function: Callable[..., Any]) -> Symbol:
        """Add a known operator. `function` is pure, and defined on every value that can reach it."""
        symbol = self._new_symbol(name, arguments, result)
        self.operators[name] = _operator(symbol, function)
        self.symbols[name] = symbol
        return symbol

    def hole(self, name: str, arguments: Sequence[Sort], result: Sort, family: Family) -> Symbol:
        """Add an operator to be learned from the candidates of `family`."""
        symbol = self._new_symbol(name, arguments, result)
        if not isinstance(family, Family):
            raise InputError(f"hole {name} needs a family such as Choice({{...}}) or Neural(...), not {brief(family)}")
        family.check(symbol)
        self.holes[name] = family
        self.symbols[name] = symbol
        return symbol

    def fill(self, functions: Mapping[str, Callable[..., Any]] | None = None, /, **more: Callable[..., Any]) -> Algebra:
        """A copy in which the named holes are known operators."""
        filled = copy.copy(self)
        filled.symbols, filled.operators, filled.holes = dict(self.symbols), dict(self.operators), dict(self.holes)
        for name, function in {**(functions or {}), **more}.items():
            if filled.holes.pop(name, None) is None:
                raise InputError(unknown("hole", name, self.holes))
            filled.operators[name] = _operator(self.symbols[name], function)
        return filled

    def forget(self) -> None:
        """Read the operators afresh at their next use, since what they close over may have changed."""
        for operator in self.operators.values():
            operator.forget()

    def families(self) -> list[tuple[Family, list[Symbol]]]:
        """Each family with the holes that it fills."""
        groups: dict[int, tuple[Family, list[Symbol]]] = {}
        for name, family in self.holes.items():
            groups.setdefault(id(family), (family, []))[1].append(self.symbols[name])
        return list(groups.values())

    def parse(self, text: str, variables: Iterable[Var] | None = None, sort: Sort = ANY) -> Term:
        """Read a term. Without `variables`, each new name is a variable of the sort that its place needs."""
        return parse(text, self.symbols, variables, sort)

    def check(self, term: Term) -> None:
        """Raise unless every symbol of `term` is this algebra's."""
        for subterm in term.subterms():
            if isinstance(subterm, Apply) and not _built_in(subterm.symbol):
                symbol, own = subterm.symbol, self.symbols.get(subterm.symbol.name)
                if own is None:
                    raise InputError(unknown("symbol", symbol.name, self.symbols))
                if own != symbol:
                    raise SortError(f"the term uses {symbol}, but this algebra has {own}")

    def family(self, term: Term) -> Family | None:
        """The family of the hole at the head of `term`, if it has one there."""
        return self.holes.get(term.symbol.name) if isinstance(term, Apply) and not _built_in(term.symbol) else None

    def operator(self, term: Apply) -> Operator:
        """What interprets the head of `term`."""
        if _built_in(term.symbol):
            return _BUILT_IN_OPERATORS["boolean" if term.sort == Bool else self.logic][term.symbol.name]
        return self._known(term.symbol.name)

    def __getitem__(self, symbol: str | Symbol) -> Callable[..., Any]:
        """The function of a known operator, or of a connective in this algebra's logic."""
        name = symbol if isinstance(symbol, str) else symbol.name
        if name in BUILT_IN and (name not in self.symbols or _built_in(symbol)):
            return LOGICS[self.logic].get(name) or BOOLEAN[name]
        return self._known(name).function

    def _known(self, name: str) -> Operator:
        if name in self.holes:
            raise InputError(f"{name} is a hole; fill it with `fill`, or use the algebra of a result")
        if name not in self.operators:
            raise InputError(unknown("symbol", name, self.symbols))
        return self.operators[name]

    def _new_symbol(self, name: str, arguments: Sequence[Sort], result: Sort) -> Symbol:
        symbol = Symbol(name, arguments, result)  # type: ignore[arg-type]
        if name in self.symbols:
            raise InputError(f"the algebra already has a symbol named {name}")
        return symbol

    def __repr__(self) -> str:
        return algebra_text(self)

    def _repr_html_(self) -> str:
        return algebra_html(self)


def _built_in(symbol: object) -> bool:
    return isinstance(symbol, Symbol) and type(symbol) is not Symbol


def _operator(symbol: Symbol, function: Callable[..., Any]) -> Operator:
    if not callable(function):
        raise InputError(f"{symbol.name} needs a function, not {brief(function)}")
    return Operator(symbol, function)
