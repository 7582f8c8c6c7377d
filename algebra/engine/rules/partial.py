"""Partial evaluation: all of a term that no network has a say in is computed, and the rest becomes formulas."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from algebra.arrays.keys import value_key
from algebra.engine.rules.formulas import FALSE, TRUE
from algebra.engine.rules.store import Store
from algebra.errors import InputError, LimitError
from algebra.semantics.calling import UNDEFINED, is_undefined
from algebra.syntax.arithmetic import ADD
from algebra.syntax.connectives import AND, NOT, OR, Connective
from algebra.syntax.functions import HigherOrder, symbols_of
from algebra.syntax.interpreter import Domain, Known
from algebra.syntax.rules import Predicate
from algebra.syntax.sequences import CONCATENATE, ITEM, Slice, all_of, any_of, count, index, length_of, sum_of
from algebra.syntax.sorts import ANY, NUMBER, Bool, Seq, Truth
from algebra.syntax.symbols import ListOf
from algebra.syntax.terms import Apply, Const, Quantified, Term, Var
from algebra.typing import Value

MAX_CASES = 1 << 20
_SUM = ADD(Var("a", NUMBER), Var("b", NUMBER))

Reduced: TypeAlias = Value
"""What is known of a term before the networks run: its value, a term that waits, a `Formula` or an `Uncertain`."""
Case = tuple[Value, int]  # a value, and the formula under which a term has it


@dataclass(frozen=True)
class Formula:
    """A truth value that depends on networks. It is `crisp` if it can only be 0 or 1."""

    node: int
    crisp: bool


@dataclass(frozen=True)
class Uncertain:
    """Any other value that depends on networks with finite results. Its cases exclude each other."""

    cases: tuple[Case, ...]


class Partial(Domain[Reduced]):
    """A value here is a Python value, a term for a datum not yet read, a `Formula`, an `Uncertain`, or a list.

    Args:
        store: The example.
        facts: Gives the formula of a predicate's term, from one value for each of its arguments.
        in_rule: Whether what is undefined is false, and quantifiers range as the variables of a rule do.
    """

    def __init__(self, store: Store, facts: Callable[[Apply, Sequence[Reduced]], int], in_rule: bool) -> None:
        self.store, self.formulas, self.facts, self.in_rule = store, store.formulas, facts, in_rule
        self._for_networks: set[Term] = set()  # subterms whose values a network gets
        self._prepared: set[Term] = set()
        self._resolved: dict[Term, Reduced] = {}

    def value(self, term: Term, known: Known[Reduced]) -> Reduced:
        if term not in self._prepared:
            self._prepared.add(term)
            for subterm in reversed(term.subterms() if symbols_of(term) else []):
                if subterm in self._for_networks or (isinstance(subterm, Apply) and self.store.is_network(subterm)):
                    self._for_networks.update(subterm.args)
        return super().value(term, known)

    def constant(self, term: Const) -> Reduced:
        return term.value

    def variable(self, term: Var) -> Reduced:
        return self.resolved(term) if term in self.store.awaited else term

    def objects(self, variable: Var, known: Known[Reduced]) -> Sequence[Reduced]:
        return self.store.range_of(variable.sort) if self.in_rule else self.store.data.members(variable.sort)

    def extreme(self, term: Quantified, cases: list[Reduced], known: Known[Reduced]) -> Reduced:
        kind = "max" if term.quantifier == "exists" else "min"
        return self._truth(term, self.formulas.extreme(kind, map(self.formula, cases)))  # type: ignore[arg-type]

    def apply(self, term: Apply, args: list[Reduced]) -> Reduced:
        symbol = term.symbol
        if isinstance(symbol, Connective):
            return self._truth(term, self._connected(term, [self.formula(arg) for arg in args]))
        if isinstance(symbol, ListOf):
            return UNDEFINED if any(arg is UNDEFINED for arg in args) else list(args)
        if isinstance(symbol, HigherOrder):  # its other arguments are passed on as they are
            is_sequence = [n < len(symbol.parameters) and isinstance(a.sort, Seq) for n, a in enumerate(term.args)]
            options = [self.cases(a) if split else [(a, TRUE)] for a, split in zip(args, is_sequence, strict=True)]
        elif isinstance(symbol, Predicate):
            options = [self.cases(arg) if n < symbol.places else [(arg, TRUE)] for n, arg in enumerate(args)]
        else:
            options = [self.cases(arg, deep=not _keeps_elements(term)) for arg in args]
        outcomes = [
            (UNDEFINED if any(value is UNDEFINED for value in values) else self._applied(term, values), node)
            for values, node in self._combinations(options)
        ]
        return self._merged(term, outcomes)

    def formula(self, value: Reduced) -> int:
        """The node of a truth value."""
        if isinstance(value, Formula):
            return value.node
        if isinstance(value, Uncertain):
            return self._any(value.cases)
        if isinstance(value, Term) and value in self.store.awaited:
            return self.store.leaf(value, None)
        return FALSE if value is UNDEFINED else self.formulas.constant(self.store.forced(value))

    def cases(self, value: Reduced, deep: bool = False) -> Sequence[Case]:
        """What a value may be. With `deep`, the elements of a list are made certain too."""
        if isinstance(value, Uncertain):
            return value.cases
        if isinstance(value, Formula):
            if not value.crisp:
                raise InputError("in a rule, a degree of truth that depends on a predicate can only meet connectives")
            return [(False, self.formulas.negation(value.node)), (True, value.node)]
        if deep and type(value) is list:
            return [(list(values), node) for values, node in self._combinations([self.cases(v, deep) for v in value])]
        return [(value, TRUE)]

    def resolved(self, term: Term) -> Reduced:
        """The value of a term that waits for a network."""
        if term not in self._resolved:
            self.store.awaited.add(term)
            found: Reduced = term
            if isinstance(term.sort, Seq) and term.sort.length is not None:
                found = [self.resolved(index(term, position)) for position in range(term.sort.length)]
            elif term.sort == Bool:
                found = Formula(self.store.leaf(term, 1), True)
            elif term.sort.finite:
                found = Uncertain(tuple((v, self.store.leaf(term, n)) for n, v in enumerate(term.sort.carrier)))
            self._resolved[term] = found
        return self._resolved[term]

    def _connected(self, term: Apply, nodes: list[int]) -> int:
        formulas = self.formulas
        if term.symbol == NOT:
            return formulas.negation(nodes[0])
        if term.symbol == AND:
            return formulas.both(*nodes)
        return formulas.either(nodes[0] if term.symbol == OR else formulas.negation(nodes[0]), nodes[1])

    def _applied(self, term: Apply, args: Sequence[Reduced]) -> Reduced:
        """The value of `term` where none of its arguments is uncertain at the top."""
        store, symbol = self.store, term.symbol
        if isinstance(symbol, Predicate):
            return self._truth(term, self.facts(term, args))
        if isinstance(symbol, HigherOrder) or _keeps_elements(term):
            return self._on_lists(term, args)
        is_awaited = store.is_network(term) or any(part in store.awaited for part in _terms_in(args))
        if is_awaited or (term in self._for_networks and not term.sort.finite and any(True for _ in _terms_in(args))):
            sorts = [
                a.sort if ANY in (s, getattr(s, "element", s)) else s
                for s, a in zip(symbol.arguments, term.args, strict=True)
            ]
            ground = term.with_args([store.quoted(arg, sort) for arg, sort in zip(args, sorts, strict=True)])
            return self.resolved(ground) if is_awaited else ground
        values = store.forced(list(args))
        return UNDEFINED if self.in_rule and is_undefined(term, values) else store.call(term, values)

    def _on_lists(self, term: Apply, args: Sequence[Reduced]) -> Reduced:
        """A built-in function of lists, which need not know their elements."""
        symbol, store = term.symbol, self.store
        is_read = [isinstance(arg.sort, Seq) or symbol == ITEM for arg in term.args]
        args = [store.forced(a) if read and isinstance(a, Term) else a for a, read in zip(args, is_read, strict=True)]
        if isinstance(symbol, HigherOrder):
            return symbol.run(lambda known: self.value(symbol.body, known), args)
        if symbol in (all_of, any_of):
            join, empty = (self.formulas.both, TRUE) if symbol == all_of else (self.formulas.either, FALSE)
            return self._truth(term, functools.reduce(join, map(self.formula, args[0]), empty))
        if symbol in (sum_of, count):
            return functools.reduce(lambda total, element: self.apply(_SUM, [total, element]), args[0], 0)
        if self.in_rule and is_undefined(term, args):
            return UNDEFINED
        return store.algebra.operator(term)(*args)

    def _combinations(self, options: Sequence[Sequence[Case]]) -> Iterable[tuple[Sequence[Reduced], int]]:
        size = math.prod(map(len, options))
        if size > MAX_CASES:
            raise LimitError(
                f"beside rules, an operator may get {MAX_CASES:,} combinations of uncertain values, and one gets "
                f"{size:,}; write it as a fold, or as rules"
            )
        for cases in itertools.product(*options):
            node = functools.reduce(self.formulas.both, [node for _, node in cases], TRUE)
            yield [value for value, _ in cases], node

    def _merged(self, term: Term, outcomes: Sequence[Case]) -> Reduced:
        is_truth = term.sort.fits(Truth)
        if len(outcomes) == 1 and outcomes[0][1] == TRUE:
            return False if is_truth and outcomes[0][0] is UNDEFINED else outcomes[0][0]
        if is_truth:
            return self._truth(term, self._any(outcomes))
        merged: dict[Hashable, tuple[Value, list[int]]] = {}
        for outcome, condition in outcomes:
            for value, node in self.cases(outcome) if outcome is not UNDEFINED else ():
                merged.setdefault(value_key(value), (value, []))[1].append(self.formulas.both(condition, node))
        return Uncertain(tuple((value, self.formulas.extreme("max", nodes)) for value, nodes in merged.values()))

    def _any(self, cases: Iterable[Case]) -> int:
        return self.formulas.extreme("max", [self.formulas.both(node, self.formula(value)) for value, node in cases])

    def _truth(self, term: Term, node: int) -> Reduced:
        if node <= TRUE:
            return bool(node) if term.sort == Bool else node
        return Formula(node, term.sort == Bool or not self.formulas.graded)


def _keeps_elements(term: Apply) -> bool:
    return isinstance(term.symbol, Slice) or term.symbol in (
        ITEM,
        CONCATENATE,
        length_of,
        all_of,
        any_of,
        sum_of,
        count,
    )


def _terms_in(values: Iterable[Reduced]) -> Iterable[Term]:
    for value in values:
        if isinstance(value, Term):
            yield value
        elif type(value) is list:
            yield from _terms_in(value)
