"""Algebras, with or without holes."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

from algebra.arrays.operators import Operator
from algebra.arrays.vectorized import vectorized
from algebra.errors import InputError, SortError, brief, unknown
from algebra.semantics.built_ins import built_in_function, built_in_operator
from algebra.semantics.calling import Calling
from algebra.semantics.families import Family
from algebra.semantics.logic import LOGICS
from algebra.syntax.functions import HigherOrder, symbols_of
from algebra.syntax.notation import MEANINGS
from algebra.syntax.parser import parse
from algebra.syntax.rule_text import read_program
from algebra.syntax.rules import Predicate, Rule, check_stratified, predicates_in, reachable
from algebra.syntax.sorts import ANY, Bool, Sort, Truth
from algebra.syntax.symbols import BUILT_IN, BuiltIn, Symbol
from algebra.syntax.terms import Apply, Term, Var
from algebra.typing import Function


class Algebra:
    """Symbols with their functions. It is a template while it has holes, and an instance once all are filled.

    In Gödel's logic `a & b` is min(a, b) and `a | b` is max(a, b). In the product logic they are a·b and a + b − a·b,
    and in Łukasiewicz's max(a + b − 1, 0) and min(a + b, 1). All three agree on `Bool`.

    Args:
        logic: The meaning of `&`, `|`, `~` and `implies` on degrees of truth: "godel", "product" or "lukasiewicz".

    Attributes:
        program: The rules of each predicate.
        derived: What the engine has worked out from the operators and the rules. `forget` empties it.

    >>> N, A = Sort("N"), Algebra()
    >>> double = A.define("double", [N], N, lambda n: 2 * n)
    >>> A["double"](4), double(Var("x", N))
    (8, double[x])
    """

    def __init__(self, *, logic: str = "godel") -> None:
        if logic not in LOGICS:
            raise InputError(unknown("logic", logic, LOGICS))
        self.logic = logic
        self.symbols: dict[str, Symbol] = {}
        self.operators: dict[str, Operator] = {}
        self.holes: dict[str, Family] = {}
        self.program: dict[Predicate, tuple[Rule, ...]] = {}
        self.derived: dict[Hashable, Any] = {}

    def define(self, name: str, arguments: Sequence[Sort], result: Sort, function: Function) -> Symbol:
        """Add a known operator. `function` is pure, and defined on every value that can reach it.

        Calls with equal arguments may be merged into one, but what the function closes over may change between two fits
        or evaluations. If it raises, the `OperatorError` names the arguments and the example.

        Args:
            name: The operator's name in terms and messages.
            arguments: The sort of each argument. Without any it is a constant.
            result: The sort of its result.
            function: It takes single values, or whole columns if it is `vectorized`.
        """
        symbol = self._new_symbol(name, arguments, result)
        self.operators[name] = _operator(symbol, function)
        self.symbols[name] = symbol
        return symbol

    def hole(self, name: str, arguments: Sequence[Sort], result: Sort, family: Family) -> Symbol:
        """Add an operator to be learned from the candidates of `family`.

        Args:
            name, arguments, result: As for `define`.
            family: Such as `Choice`, `Table`, `Grammar` or `Neural`. Give one object to several holes to fill them
                together.
        """
        symbol = self._new_symbol(name, arguments, result)
        if not isinstance(family, Family):
            raise InputError(f"hole {name} needs a family such as Choice({{...}}) or Neural(...), not {brief(family)}")
        family.check(symbol)
        self.holes[name] = family
        self.symbols[name] = symbol
        return symbol

    def predicate(
        self, name: str, arguments: Sequence[Sort], result: Sort = Bool, *, given: Sequence[Var] = ()
    ) -> Predicate:
        """Add a relation that `rule` or `rules` will define, as the least fixed point of its rules.

        Args:
            name: The name of the predicate.
            arguments: The sorts of its arguments. Rules range over a finite sort's values, and otherwise over objects.
            result: `Bool`, or `Truth` for degrees of truth in the algebra's logic.
            given: Variables that its rules may read and that each example pins, such as a sequence of images.

        >>> Number, A = Sort("Number", range(10)), Algebra()
        >>> even, n = A.predicate("even", [Number]), Var("n", Number)
        >>> A.rule(even(0))
        >>> A.rule(even(n + 2), even(n))
        >>> A["even"](6), A["even"](7)
        (True, False)
        """
        plain = self._new_symbol(name, arguments, result)
        if result not in (Bool, Truth):
            raise SortError(f"the result of the predicate {name} is Bool or Truth, not {result}")
        if not isinstance(given, list | tuple) or not all(isinstance(variable, Var) for variable in given):
            raise InputError(f"`given` is a list of variables, not {brief(given)}")
        symbol = Predicate(name, (*plain.arguments, *(variable.sort for variable in given)), result, tuple(given))
        self.symbols[name], self.program[symbol] = symbol, ()
        return symbol

    def rule(self, head: Term, *body: Term) -> None:
        """Add the rule that `head` holds wherever all terms of `body` do. Without a body it is a fact.

        The conditions are terms of sort `Bool` or `Truth`. A predicate may depend on itself through `&`, `|`,
        quantifiers, `all_of` and `any_of`. Where variables range over an example's objects, equal objects are one. A
        known fact binds `i`, `i + 1` and `i - 1`.

        A head with a position outside its sequence, or with a number outside its sort, is not derived. Only a literal
        position counts from the end. A variable whose sort is too short for the sequence that it indexes is an error.
        """
        self._add_rule(Rule.of(head, *body))

    def rules(self, text: str, variables: Iterable[Var] = ()) -> None:
        """Add rules such as `path[a, c] :- path[a, b], link[b, c].` If one is wrong, none is added.

        Args:
            text: Rules, each of which ends with a full stop. `#` starts a comment.
            variables: Those whose sorts no use shows. Any other new name is a variable of the sort of its place.
        """
        before = dict(self.program)
        try:
            read_program(text, self.symbols, variables, self._add_rule)
        except BaseException:
            self.program = before
            raise

    def _add_rule(self, rule: Rule) -> None:
        for term in (rule.head, *rule.conditions):
            self._check_symbols(term)
        program = {**self.program, rule.predicate: (*self.program[rule.predicate], rule)}
        check_stratified(program, rule)
        self.program, self.derived = program, {}

    def fill(self, functions: Mapping[str, Function] | None = None, /, **more: Function) -> Algebra:
        """A copy in which the named holes are known operators."""
        filled = copy.copy(self)
        filled.symbols, filled.operators, filled.holes = dict(self.symbols), dict(self.operators), dict(self.holes)
        filled.program, filled.derived = dict(self.program), {}
        for name, function in {**(functions or {}), **more}.items():
            if filled.holes.pop(name, None) is None:
                raise InputError(unknown("hole", name, self.holes))
            filled.operators[name] = _operator(self.symbols[name], function)
        return filled

    def forget(self) -> None:
        """Read the operators afresh at their next use, since what they close over may have changed."""
        self.derived = {}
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
        """Raise unless every symbol of `term` is this algebra's, and every predicate that it needs has a rule."""
        self._check_symbols(term)
        if self.program:
            for predicate in reachable(self.program, predicates_in(term)):
                if not self.program[predicate]:
                    raise InputError(f"the predicate {predicate.name} has no rules; add them with `rule` or `rules`")

    def _check_symbols(self, term: Term) -> None:
        for symbol in symbols_of(term):
            if not isinstance(symbol, BuiltIn):
                declared = self.symbols.get(symbol.name)
                if declared is None:
                    raise InputError(unknown("symbol", symbol.name, self.symbols))
                if declared != symbol:
                    raise SortError(f"the term uses {symbol}, but this algebra has {declared}")

    def is_hole(self, symbol: Symbol) -> bool:
        """Whether the symbol is one of the holes that are still open."""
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

    def __getitem__(self, symbol: str | Symbol) -> Function:
        """The function of a known operator, or of a built-in symbol in this algebra's logic."""
        name = symbol if isinstance(symbol, str) else symbol.name
        if name in BUILT_IN and (name not in self.symbols or isinstance(symbol, BuiltIn)):
            return built_in_function(BUILT_IN[name], self.logic)
        return self._known(name).function

    def _known(self, name: str) -> Operator:
        if name in self.holes:
            raise InputError(f"{name} is a hole; fill it with `fill`, or use the algebra of a result")
        if isinstance(predicate := self.symbols.get(name), Predicate):
            return Operator(predicate, lambda *args: Calling(self).holds(predicate, args))
        if name not in self.operators:
            raise InputError(unknown("symbol", name, self.symbols))
        return self.operators[name]

    def _new_symbol(self, name: str, arguments: Sequence[Sort], result: Sort) -> Symbol:
        symbol = Symbol(name, arguments, result)  # type: ignore[arg-type]
        if name in self.symbols:
            raise InputError(f"the algebra already has a symbol named {name}")
        return symbol

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "derived": {}}

    def __repr__(self) -> str:
        return MEANINGS["algebra as text"](self)

    def _repr_html_(self) -> str:
        return MEANINGS["algebra as HTML"](self)


def _operator(symbol: Symbol, function: Function) -> Operator:
    if not callable(function):
        raise InputError(f"{symbol.name} needs a function, not {brief(function)}")
    if isinstance(function, vectorized):
        function = function.for_sorts(symbol.arguments, symbol.result)
    return Operator(symbol, function)
