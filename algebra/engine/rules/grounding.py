"""Grounding rules bottom up, by semi-naive evaluation: each new fact is joined with those that came before it."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Mapping, Sequence

from algebra.arrays.keys import value_key
from algebra.engine.rules.closures import with_linear_closures
from algebra.engine.rules.formulas import FALSE, TRUE
from algebra.engine.rules.partial import Case, Partial, Reduced
from algebra.engine.rules.store import Store
from algebra.errors import LimitError
from algebra.semantics.calling import UNDEFINED, outside
from algebra.syntax.arithmetic import ADD, SUBTRACT
from algebra.syntax.connectives import equal
from algebra.syntax.rules import Predicate, Program, Rule, predicate_of, strata
from algebra.syntax.sorts import Sort
from algebra.syntax.symbols import Cast
from algebra.syntax.terms import Apply, Const, Term, Var
from algebra.typing import Value

MAX_ASSIGNMENTS = 1 << 22  # of the variables that one condition leaves open
MAX_FACTS = 1 << 22
_OPEN = object()

Bindings = dict[Var, Value]
Arguments = tuple[Value, ...]


class Relation:
    """The facts of one predicate that may hold, with an index for each set of argument positions that is asked for."""

    def __init__(self) -> None:
        self.formulas: dict[Arguments, int] = {}  # TRUE for a fact that is certain
        self.derived: set[Arguments] = set()
        self.is_complete = False
        self._indices: dict[tuple[int, ...], dict[Arguments, list[Arguments]]] = {(): {(): []}}

    def publish(self, args: Arguments) -> None:
        """Let joins see a fact."""
        for positions, index in self._indices.items():
            index.setdefault(tuple([args[p] for p in positions]), []).append(args)

    def matching(self, positions: tuple[int, ...], values: Arguments) -> Sequence[Arguments]:
        if positions not in self._indices:
            index = self._indices[positions] = {}
            for args in self._indices[()][()]:
                index.setdefault(tuple([args[p] for p in positions]), []).append(args)
        return self._indices[positions].get(values, ())


class Grounding:
    """The facts that follow from the rules, for one example and one value of the given variables."""

    def __init__(self, store: Store, program: Program, given: Bindings) -> None:
        self.store, self.formulas, self.program, self.given = store, store.formulas, program, given
        self.partial = Partial(store, self._formula_of, in_rule=True)
        self.relations: dict[Predicate, Relation] = defaultdict(Relation)
        self._pending: deque[tuple[Predicate, Arguments]] = deque()
        self._tests: dict[Hashable, list[tuple[Bindings, int]]] = {}
        self._arguments: dict[Hashable, list[Case]] = {}
        self._joins: dict[Hashable, tuple[list[Var], tuple[int, ...], list[Pattern]]] = {}

    def complete(self, predicate: Predicate) -> Relation:
        """The relation of a predicate, with all its facts."""
        if not self.relations[predicate].is_complete:
            for group in strata(self.program, predicate):
                if not self.relations[group[0]].is_complete:
                    self._saturate(group)
        return self.relations[predicate]

    def _saturate(self, group: Sequence[Predicate]) -> None:
        triggers: dict[Predicate, list[tuple[Rule, list[Pattern]]]] = defaultdict(list)
        for rule in (rule for predicate in group for rule in self.program.get(predicate, ())):
            recursive = [(p, atom) for atom in rule.conditions if (p := predicate_of(atom)) and p in group]
            for predicate, atom in recursive:
                triggers[predicate].append((rule, self._patterns(atom, range(predicate.places))))
            if not recursive:
                self._solve(rule, 0, {}, TRUE)
        while self._pending:
            predicate, args = self._pending.popleft()
            self.relations[predicate].publish(args)
            for rule, patterns in triggers[predicate]:
                if (bound := self._unified(patterns, args, {})) is not None:
                    self._solve(rule, 0, bound, TRUE)
        for predicate in group:
            self.relations[predicate].is_complete = True

    def _solve(self, rule: Rule, number: int, bound: Bindings, body: int) -> None:
        """Go through the conditions from `number` on, in their order, so that each guards those after it."""
        if number == len(rule.conditions):
            self._conclude(rule, bound, body)
            return
        condition = rule.conditions[number]
        for bindings, node in self._join(condition, bound) if predicate_of(condition) else self._test(condition, bound):
            self._solve(rule, number + 1, {**bound, **bindings}, self.formulas.both(body, node))

    def _conclude(self, rule: Rule, bound: Bindings, body: int) -> None:
        predicate, formulas = rule.predicate, self.formulas
        relation, positions = self.relations[predicate], range(predicate.places)
        for bindings in self._assignments(rule.variables, bound) if len(bound) < len(rule.variables) else [{}]:
            for args, node in self._tuples(rule.head, positions, {**bound, **bindings}):
                node, fact = formulas.both(body, node), relation.formulas.get(args)
                if fact != TRUE:
                    if node != TRUE and fact is None:
                        fact = relation.formulas[args] = formulas.fact()
                    if fact is not None:
                        formulas.derive(fact, node)
                    if node == TRUE:
                        relation.formulas[args] = TRUE
                if args not in relation.derived:
                    relation.derived.add(args)
                    self._pending.append((predicate, args))
        if len(relation.derived) > MAX_FACTS:
            raise LimitError(f"{predicate.name} has more than {MAX_FACTS:,} facts; use smaller sorts")

    def _join(self, atom: Term, bound: Bindings) -> Iterator[tuple[Bindings, int]]:
        """The ways in which a published fact matches a condition."""
        predicate = predicate_of(atom)
        assert predicate
        if (key := (atom, *bound)) not in self._joins:
            args = atom.args[: predicate.places]
            tried = [
                v for arg in args if _pattern(arg, self.given) is None for v in arg.variables if v not in self.given
            ]
            tried = [variable for variable in dict.fromkeys(tried) if variable not in bound]
            known = {*bound, *tried, *self.given}
            closed = tuple(position for position, arg in enumerate(args) if known.issuperset(arg.variables))
            self._joins[key] = tried, closed, self._patterns(atom, [p for p in range(len(args)) if p not in closed])
        (tried, closed, patterns), relation = self._joins[key], self.relations[predicate]
        for bindings in self._assignments(tried, bound) if tried else [{}]:
            for values, node in self._tuples(atom, closed, {**bound, **bindings} if tried else bound):
                for fact in relation.matching(closed, values):
                    if (found := self._unified(patterns, fact, dict(bindings))) is not None:
                        yield found, self.formulas.both(node, relation.formulas[fact])

    def _test(self, condition: Term, bound: Bindings) -> list[tuple[Bindings, int]]:
        """The values of a condition's open variables under which it may hold."""
        key = (condition, *[bound.get(variable, _OPEN) for variable in condition.variables])
        if key not in self._tests:
            self._tests[key] = [(bindings, node) for bindings, node in self._tried(condition, bound) if node != FALSE]
        return self._tests[key]

    def _tried(self, condition: Term, bound: Bindings) -> Iterator[tuple[Bindings, int]]:
        known = {**self.given, **bound}
        if isinstance(condition, Apply) and condition.symbol == equal:
            for unknown, other in (condition.args, condition.args[::-1]):
                solves = isinstance(unknown, Var) and unknown not in known and unknown not in other.variables
                if solves and all(sort.finite for sort in (unknown.sort, other.sort)):
                    for bindings in self._assignments(other.variables, bound):
                        for value, node in self._argument(other, unknown.sort, {**bound, **bindings}):
                            yield {**bindings, unknown: value}, node  # type: ignore[dict-item]
                    return
        for bindings in self._assignments(condition.variables, bound):
            yield bindings, self.partial.formula(self.partial.value(condition, {**known, **bindings}))

    def _assignments(self, variables: Sequence[Var], bound: Bindings) -> Iterator[Bindings]:
        unbound = [variable for variable in variables if variable not in bound and variable not in self.given]
        ranges = [self.store.range_of(variable.sort) for variable in unbound]
        if math.prod(map(len, ranges)) > MAX_ASSIGNMENTS:
            raise LimitError(
                f"a rule leaves {', '.join(map(str, unbound))} open at once, which is more than {MAX_ASSIGNMENTS:,} "
                "assignments; put a predicate that binds some of them earlier in its body"
            )
        return (dict(zip(unbound, values, strict=True)) for values in itertools.product(*ranges))

    def _tuples(self, atom: Term, positions: Sequence[int], bound: Bindings) -> list[tuple[Arguments, int]]:
        """The values that some arguments of a predicate may have together."""
        assert isinstance(atom, Apply)
        found: list[tuple[Arguments, int]] = [((), TRUE)]
        for position in positions:
            arg, sort = atom.args[position], atom.symbol.arguments[position]
            if arg.sort is sort and arg in bound:
                found = [((*values, bound[arg]), node) for values, node in found]
            else:
                cases, both = self._argument(arg, sort, bound), self.formulas.both
                found = [((*values, value), both(node, more)) for values, node in found for value, more in cases]
        return found

    def _argument(self, term: Term, sort: Sort, bound: Bindings) -> list[Case]:
        key = (term, sort, *[bound.get(variable) for variable in term.variables])
        if key not in self._arguments:
            cases = self.partial.cases(self.partial.value(term, {**self.given, **bound}))
            inside = [(self.store.within(value, sort), node) for value, node in cases if value is not UNDEFINED]
            self._arguments[key] = [(value, node) for value, node in inside if value is not UNDEFINED and node != FALSE]
        return self._arguments[key]

    def _patterns(self, atom: Term, positions: Sequence[int]) -> list[Pattern]:
        assert isinstance(atom, Apply)
        found = [(position, _pattern(atom.args[position], self.given)) for position in positions]
        return [(p, *shift, not shift[1] and shift[0].sort == atom.symbol.arguments[p]) for p, shift in found if shift]

    def _unified(self, patterns: Sequence[Pattern], args: Arguments, bindings: Bindings) -> Bindings | None:
        for position, variable, offset, is_plain in patterns:
            value = args[position]
            if not is_plain:
                value = self.store.within(self.store.forced(value) - offset if offset else value, variable.sort)
            if value is UNDEFINED or bindings.setdefault(variable, value) != value:
                return None
        return bindings

    def _formula_of(self, atom: Apply, values: Sequence[Reduced]) -> int:
        """A predicate inside a condition. Its fact may be derived only later, and so gets its node now."""
        predicate = predicate_of(atom)
        assert predicate
        args = tuple(map(self.store.within, values[: predicate.places], predicate.arguments))
        relation = self.relations[predicate]
        if args not in relation.formulas:
            if relation.is_complete or any(arg is UNDEFINED for arg in args):
                return FALSE
            relation.formulas[args] = self.formulas.fact()
        return relation.formulas[args]


Pattern = tuple[int, Var, int, bool]  # at this position stands a variable plus an offset; whether it is just the value


def _pattern(term: Term, given: Mapping[Var, Value]) -> tuple[Var, int] | None:
    """An argument such as `i` or `i + 1` as its variable and its offset, so that a fact can bind the variable."""
    if isinstance(term, Apply) and isinstance(term.symbol, Cast):
        term = term.args[0]
    offset = 0
    if isinstance(term, Apply) and term.symbol in (ADD, SUBTRACT):
        (variable, step), sign = term.args, 1 if term.symbol == ADD else -1
        whole = variable.sort.finite and all(type(value) is int for value in variable.sort.carrier)
        if whole and isinstance(step, Const) and type(step.value) is int:
            term, offset = variable, sign * step.value
    return (term, offset) if isinstance(term, Var) and term not in given else None


class Goals(Partial):
    """Evaluates an example's own term. It grounds the rules when it meets a predicate."""

    def __init__(self, store: Store) -> None:
        super().__init__(store, self._formula_of, in_rule=False)
        self.program = with_linear_closures(store.algebra.program)
        self._groundings: dict[Hashable, Grounding] = {}

    def _formula_of(self, atom: Apply, values: Sequence[Reduced]) -> int:
        predicate = predicate_of(atom)
        assert predicate
        given = list(values[predicate.places :])
        if (key := (predicate.given, value_key(given))) not in self._groundings:
            self._groundings[key] = Grounding(self.store, self.program, dict(zip(predicate.given, given, strict=True)))
        args = tuple(map(self.store.within, values[: predicate.places], predicate.arguments))
        for arg, value, sort in zip(args, values, predicate.arguments, strict=False):
            if arg is UNDEFINED:
                raise outside(predicate, self.store.forced(value), sort)
        return self._groundings[key].complete(predicate).formulas.get(args, FALSE)
