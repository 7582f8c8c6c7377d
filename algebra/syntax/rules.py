"""Predicates that rules define, and the order in which they can be computed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from functools import cached_property

from algebra.errors import InputError, SortError, brief
from algebra.syntax.connectives import AND, OR, implies
from algebra.syntax.functions import Each, HigherOrder, quantified_variables, symbols_of
from algebra.syntax.sequences import all_of, any_of
from algebra.syntax.sorts import NUMBER, Bool, Seq, Sort, Truth
from algebra.syntax.symbols import ListOf, Symbol, as_term, refuse_python_bools
from algebra.syntax.terms import Apply, Quantified, Term, TermLike, Var
from algebra.syntax.traversal import postorder


@dataclass(frozen=True, repr=False)
class Predicate(Symbol):
    """A relation that rules define. Its last arguments are the data `given` to its rules, and may be left out."""

    given: tuple[Var, ...] = ()
    is_simple = False
    __hash__ = Symbol.__hash__

    @property
    def places(self) -> int:
        """How many arguments a fact has."""
        return self.arity - len(self.given)

    def check_call(self, args: Sized) -> None:
        if self.given and len(args) == self.places:
            names = ", ".join(map(str, self.given))
            raise InputError(f"the rules of {self.name} read {names}; give a value for each after the other arguments")
        super().check_call(args)

    def __call__(self, *args: TermLike) -> Apply:
        if len(args) not in (self.places, self.arity):
            raise SortError(f"{self.name} takes {self.places} arguments, not {len(args)}")
        return Apply(self, *args, *self.given[: self.arity - len(args)])


def predicate_of(term: Term) -> Predicate | None:
    """The predicate at the head of `term`, if it has one there."""
    return term.symbol if isinstance(term, Apply) and isinstance(term.symbol, Predicate) else None


def predicates_in(term: Term) -> list[Predicate]:
    return [] if term.is_simple else [symbol for symbol in symbols_of(term) if isinstance(symbol, Predicate)]


@dataclass(frozen=True)
class Rule:
    """The head holds for all values of the variables for which every condition holds."""

    head: Apply
    conditions: tuple[Term, ...]

    @classmethod
    def of(cls, head: Term | Predicate, *body: TermLike) -> Rule:
        """A checked rule. A conjunction in the body is taken apart into conditions."""
        head = head() if isinstance(head, Predicate) else head
        if not isinstance(head, Apply) or not predicate_of(head):
            raise SortError(f"the head of a rule is a predicate with its arguments, not {brief(head)}")
        conditions: list[Term] = []
        for part in body:
            refuse_python_bools("a condition", part)
            conditions += _conjuncts(as_term(part, Truth))
        rule = cls(head, tuple(conditions))
        rule._check()
        return rule

    @property
    def predicate(self) -> Predicate:
        assert isinstance(self.head.symbol, Predicate)
        return self.head.symbol

    @cached_property
    def variables(self) -> tuple[Var, ...]:
        """The variables that range over objects or a finite sort, in order of first occurrence."""
        found = {variable: None for term in (*self.conditions, self.head) for variable in term.variables}
        return tuple(variable for variable in found if variable not in self.predicate.given)

    @cached_property
    def sorts(self) -> list[Sort]:
        """The sorts that its variables, its quantifiers and its head range over."""
        bound = [variable for term in (*self.conditions, self.head) for variable in quantified_variables(term)]
        return [*(v.sort for v in (*self.variables, *bound)), *self.predicate.arguments[: self.predicate.places]]

    @cached_property
    def uses(self) -> dict[Predicate, bool]:
        """Each predicate that it reads, and whether more facts of that one can only make more heads true."""
        found: dict[Predicate, bool] = {}
        parts = [(term, True) for term in self.conditions] + [(arg, False) for arg in self.head.args]
        for term, monotone in postorder(parts, lambda part: list(_parts(*part))):
            if predicate := predicate_of(term):
                found[predicate] = found.get(predicate, True) and monotone
        return found

    def _check(self) -> None:
        predicate = self.predicate
        for condition in self.conditions:
            if not condition.sort.fits(Truth):
                raise SortError(f"a condition is a truth value, but {condition!r} has sort {condition.sort}")
            if predicate.result == Bool and not condition.sort.fits(Bool):
                raise SortError(
                    f"{condition!r} has degrees of truth, so declare {predicate.name} with the result Truth"
                )
        for atom in (term for part in (self.head, *self.conditions) for term in part.subterms()):
            if (used := predicate_of(atom)) and atom.args[used.places :] != used.given:
                raise InputError(f"in a rule, {used.name} gets its given data unchanged, but {atom!r} changes it")
        for used in self.uses:
            if missing := [variable for variable in used.given if variable not in predicate.given]:
                raise InputError(f"{used.name} is given {missing[0]}, so {predicate.name} must be given it too")
        for variable in self.variables:
            if isinstance(variable.sort, Seq):
                raise SortError(f"{variable} is a sequence; declare {predicate.name} with given=[{variable}]")
            if variable.sort is NUMBER:
                raise SortError(f"nothing shows the sort of {variable}; declare the variable")

    def __str__(self) -> str:
        return f"{self.head} :- {', '.join(map(str, self.conditions))}." if self.conditions else f"{self.head}."


Program = Mapping[Predicate, Sequence[Rule]]


def reachable(program: Program, predicates: Sequence[Predicate]) -> list[Predicate]:
    """The predicates, and all that their rules read."""
    found = dict.fromkeys(predicates)
    pending = list(found)
    for predicate in pending:
        for used in (used for rule in program.get(predicate, ()) for used in rule.uses if used not in found):
            found[used] = None
            pending.append(used)
    return pending


def strata(program: Program, predicate: Predicate) -> list[list[Predicate]]:
    """What `predicate` needs, in groups of mutually recursive predicates. No group reads a later one."""
    needs = {p: frozenset(reachable(program, [p])) for p in reachable(program, [predicate])}
    groups: dict[frozenset[Predicate], list[Predicate]] = {}
    for member in sorted(needs, key=lambda p: len(needs[p])):
        groups.setdefault(needs[member], []).append(member)
    return list(groups.values())


def check_stratified(program: Program, added: Rule) -> None:
    """Raise if the rule that was added last makes a predicate depend on its own negation."""
    if not added.uses:
        return
    for group in strata(program, added.predicate):
        for rule in (rule for predicate in group for rule in program.get(predicate, ())):
            if negated := [used for used, monotone in rule.uses.items() if used in group and not monotone]:
                raise InputError(
                    f"the rules are not stratified: {negated[0].name} stands under a negation or an operator in "
                    f"`{rule}`, and itself depends on {rule.predicate.name}"
                )


def object_sorts(program: Program, term: Term) -> list[Sort]:
    """The sorts that are not finite and that the rules behind `term` range over. An example lists their objects."""
    rules = (rule for predicate in reachable(program, predicates_in(term)) for rule in program.get(predicate, ()))
    return list({sort: None for rule in rules for sort in rule.sorts if not sort.finite})


def symbols_behind(program: Program, term: Term) -> list[Symbol]:
    """The symbols of `term` and of the rules that it depends on."""
    rules = [rule for predicate in reachable(program, predicates_in(term)) for rule in program.get(predicate, ())]
    terms = [term, *(part for rule in rules for part in (rule.head, *rule.conditions))]
    return list({symbol: None for part in terms for symbol in symbols_of(part)})


def _conjuncts(term: Term) -> list[Term]:
    def is_conjunction(part: Term) -> bool:
        return isinstance(part, Apply) and part.symbol == AND

    found, pending = [], [term]
    while pending:
        if is_conjunction(part := pending.pop()):
            pending += reversed(part.args)
        else:
            found.append(part)
    return found


def _parts(term: Term, monotone: bool) -> Iterator[tuple[Term, bool]]:
    """The parts of a term, each with whether the rule is monotone in it."""
    symbol = term.symbol if isinstance(term, Apply) else None
    keeps = isinstance(term, Quantified) or isinstance(symbol, ListOf) or symbol in (AND, OR, all_of, any_of)
    for position, arg in enumerate(term.args):
        yield arg, monotone and (keeps or (symbol == implies and position == 1))
    if isinstance(symbol, HigherOrder):
        yield symbol.body, monotone and isinstance(symbol, Each)
