"""Algebras, with or without holes."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from algebra.arrays.operators import Operator
from algebra.errors import InputError, SortError, brief, unknown
from algebra.semantics.built_ins import built_in_function, built_in_operator
from algebra.semantics.display import algebra_html, algebra_text
from algebra.semantics.families import Family
from algebra.semantics.logic import LOGICS
from algebra.syntax.functions import HigherOrder, symbols_of
from algebra.syntax.interpreter import Domain
from algebra.syntax.parser import parse
from algebra.syntax.sorts import ANY, Sort, Truth
from algebra.syntax.terms import BUILT_IN, Apply, BuiltIn, Const, Symbol, Term, Var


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
        for symbol in symbols_of(term):
            if not isinstance(symbol, BuiltIn):
                declared = self.symbols.get(symbol.name)
                if declared is None:
                    raise InputError(unknown("symbol", symbol.name, self.symbols))
                if declared != symbol:
                    raise SortError(f"the term uses {symbol}, but this algebra has {declared}")

    def is_hole(self, symbol: Symbol) -> bool:
        return not isinstance(symbol, BuiltIn) and symbol.name in self.holes

    def family(self, term: Term) -> Family | None:
        """The family of the hole at the head of `term`, if it has one there."""
        if isinstance(term, Apply) and not isinstance(term.symbol, BuiltIn):
            return self.holes.get(term.symbol.name)
        return None

    def operator(self, term: Apply) -> Operator:
        """What interprets the head of `term`."""
        symbol = term.symbol
        if not isinstance(symbol, BuiltIn):
            return self._known(symbol.name)
        if isinstance(symbol, HigherOrder):
            calls = Calling(self)
            return Operator(symbol, lambda *args: calls.apply(term, list(args)))
        return built_in_operator(symbol, self.logic if term.sort == Truth else None)

    def __getitem__(self, symbol: str | Symbol) -> Callable[..., Any]:
        """The function of a known operator, or of a built-in symbol in this algebra's logic."""
        name = symbol if isinstance(symbol, str) else symbol.name
        if name in BUILT_IN and (name not in self.symbols or isinstance(symbol, BuiltIn)):
            return built_in_function(BUILT_IN[name], self.logic)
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


class Calling(Domain[Any]):
    """The domain of Python values, in which a symbol means a call of its operator."""

    def __init__(self, algebra: Algebra) -> None:
        self.algebra = algebra

    def constant(self, term: Const) -> Any:
        return term.value

    def apply(self, term: Apply, args: list[Any]) -> Any:
        symbol = term.symbol
        if isinstance(symbol, HigherOrder):
            return symbol.run(lambda known: self.value(symbol.body, known), args)
        return self.algebra.operator(term)(*args)


def _operator(symbol: Symbol, function: Callable[..., Any]) -> Operator:
    if not callable(function):
        raise InputError(f"{symbol.name} needs a function, not {brief(function)}")
    return Operator(symbol, function)
