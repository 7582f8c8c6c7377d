"""Examples and laws as values of a circuit."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from algebra.arrays.codes import distinct, distinct_rows, spread
from algebra.arrays.columns import Column, items, take, to_numpy
from algebra.arrays.operators import OverdueError
from algebra.arrays.plain import as_value
from algebra.engine.batches import Batch
from algebra.engine.calls import Calls, DirectUses
from algebra.engine.corpus import Shape
from algebra.engine.frame import Frame
from algebra.errors import OperatorError
from algebra.families.table.circuit import Circuit, Open, OutOfTime, TooLarge
from algebra.fit.problem import Problem
from algebra.laws import Law
from algebra.laws.comparing import agree
from algebra.semantics import reference
from algebra.semantics.algebra import Algebra
from algebra.syntax.connectives import equal
from algebra.syntax.interpreter import Domain, Known
from algebra.syntax.sorts import Sort
from algebra.syntax.terms import Apply, Const, Quantified, Term, Var
from algebra.syntax.traversal import postorder
from algebra.typing import Function, Value

_FEW_ROWS = 32  # below this, arrays cost more than they save
_FEW_OBJECTS = 16  # examples with more are hardly ever alike
_CHUNK = 1 << 18


@dataclass(frozen=True)
class Group:
    """The examples of one shape. Example `rows[i]` cannot be told from `sample[alike[i]]` by any table.

    `known` has a column over `sample` for each greatest subterm that needs neither a hole nor an object.
    """

    shape: Shape
    rows: np.ndarray
    sample: np.ndarray
    alike: np.ndarray
    known: dict[Term, Column]

    def select(self, chosen: np.ndarray) -> Group:
        """The group of the examples that a mask over `rows` marks."""
        places, alike = distinct(self.alike[chosen])
        known = {term: take(column, places) for term, column in self.known.items()}
        return Group(self.shape, self.rows[chosen], self.sample[places], alike, known)


def groups_of(problem: Problem) -> list[Group]:
    corpus, direct = problem.corpus, DirectUses(problem.algebra, problem.corpus)
    return [
        _merged(problem, direct, shape, rows)
        if len(rows) >= _FEW_ROWS
        else Group(shape, rows, rows, np.arange(len(rows)), {})
        for shape, rows in corpus.by_shape(np.arange(len(corpus)))
    ]


def _merged(problem: Problem, direct: DirectUses, shape: Shape, rows: np.ndarray) -> Group:
    varies: dict[Term, bool] = {}
    for term, scope in shape.scopes.items():
        open = scope or isinstance(term, Quantified) or problem.algebra.family(term)
        varies[term] = bool(open or any(varies[arg] for arg in term.args))
    leaves = [term for term in postorder([shape.term], lambda t: t.args if varies[t] else ()) if not varies[term]]
    batch = Batch(problem.algebra, problem.corpus, problem.task.grounding, Calls(direct, rows), rows, 0 * rows)
    frame = Frame(batch, shape)
    known = {term: frame.at(term, frame.cells(())).gather() for term in leaves}
    codes = [_codes(column) for term, column in known.items() if not isinstance(term, Const)]
    for sort in shape.sorts:
        objects = problem.corpus.objects[sort]
        count = objects.count[rows]
        if count.max() > _FEW_OBJECTS:
            codes.append(np.arange(len(rows)))
            continue
        owner, position = spread(count)
        members = np.zeros((len(rows), count.max()), np.int64)
        members[owner, position] = 1 + _codes(objects.pool)[objects.index[objects.start[rows][owner] + position]]
        codes.extend(np.sort(members).T)
    sample, alike = distinct_rows(codes, len(rows))
    return Group(shape, rows, rows[sample], alike, {term: take(column, sample) for term, column in known.items()})


def _codes(column: Column) -> np.ndarray:
    try:
        return distinct(to_numpy(column))[1] if column.ndim == 1 else np.arange(len(column))
    except TypeError:  # values without a hash
        return np.arange(len(column))


class Grounding(Domain[Value]):
    """The domain in which terms are evaluated in a circuit. A value is plain, or `Open` if it depends on the tables."""

    def __init__(self, circuit: Circuit, algebra: Algebra) -> None:
        self.circuit, self.algebra = circuit, algebra
        self._objects: Mapping[Sort, Sequence[Value]] = {}  # of the example or the law at hand
        self._methods: dict[Term, tuple[Function, object]] = {}

    def examples(self, problem: Problem, group: Group) -> list[Value]:
        """The value of each example of the group's sample."""
        shape, opt = group.shape, min if problem.task.opt == "min" else max
        if shape.sorts:
            self.circuit.afford(_steps(problem, group))
        values = []
        for row, known in zip(group.sample.tolist(), _rows(group), strict=True):
            try:
                if known and not shape.sorts:
                    values.append(self.value(shape.term, known))
                    continue
                example = problem.corpus[row]
                self._objects = example.objects
                cases = [
                    self.value(shape.term, {**reference.assignment_of(example, chosen), **known})
                    for chosen in reference.groundings(example, problem.task.grounding)
                ]
                values.append(cases[0] if len(cases) == 1 else self.circuit.fold(opt, cases))
            except OperatorError as error:
                raise type(error)(f"example {row}: {error}") from error.__cause__
        return values

    def law(self, law: Law, cases: Sequence[Known[Value]] | None = None) -> None:
        """Require the law for `cases`, or else for all values of its variables."""
        variables = law.variables
        self._objects = {t.variable.sort: t.variable.sort.carrier for t in law.subterms if isinstance(t, Quantified)}
        everywhere = (
            dict(zip(variables, values, strict=True))
            for values in (itertools.product(*(v.sort.carrier for v in variables)) if cases is None else ())
        )
        for case in everywhere if cases is None else cases:
            self._instance(law, case)

    def constant(self, term: Const) -> Value:
        return term.value

    def apply(self, term: Apply, args: list[Value]) -> Value:
        self.circuit.spend(1)
        method, head = self._methods.get(term) or self._methods.setdefault(term, self._method(term))
        return method(head, args)

    def objects(self, variable: Var, known: Known[Value]) -> list[Value]:
        return [as_value(member, variable.sort) for member in self._objects.get(variable.sort, ())]

    def extreme(self, term: Quantified, cases: list[Value], known: Known[Value]) -> Value:
        return self.circuit.fold(term.pick, cases)

    def _instance(self, law: Law, case: Known[Value]) -> None:
        circuit, guarded_from = self.circuit, None
        premises: list[Open] = []
        try:
            for premise in law.premises:
                value = self.value(premise, case)
                if type(value) is Open:
                    premises.append(value)
                    guarded_from = len(circuit.undefined) if guarded_from is None else guarded_from
                elif not value:
                    holds = True
                    break
            else:
                sides = [self.value(law.lhs, case), self.value(law.rhs, case)]
                holds = self._related(law.relation, sides)
        except OperatorError as error:
            if isinstance(error, OverdueError):
                raise OutOfTime from error
            holds = False
        if guarded_from is not None and len(circuit.undefined) > guarded_from:
            raise TooLarge  # a failing operator rules its tables out, even where a premise should have spared them
        if holds is False and len(premises) == 1:
            circuit.require(premises[0], operator.not_)
        elif holds is not True:
            for met in premises:
                holds = circuit.apply(_unless, [holds, met])
            circuit.require(holds)

    def _related(self, relation: str, sides: list[Value]) -> Value:
        left, right = sides
        if relation != "=":
            return self.circuit.apply(_at_most, sides)
        return left == right if type(left) is type(right) is int else self.circuit.equal(agree, sides)

    def _method(self, term: Apply) -> tuple[Function, object]:
        if self.algebra.family(term):
            return self.circuit.lookup, term.symbol
        return self.circuit.equal if term.symbol is equal else self.circuit.apply, self.algebra.operator(term)


def _rows(group: Group) -> Iterator[dict[Term, Value]]:
    if not group.known:
        yield from itertools.repeat({}, len(group.sample))
        return
    for first in range(0, len(group.sample), _CHUNK):
        for row in zip(*(items(column[first : first + _CHUNK]) for column in group.known.values()), strict=True):
            yield dict(zip(group.known, row, strict=True))


def _steps(problem: Problem, group: Group) -> float:
    """A lower bound on the subterms that the group's examples need grounded."""
    objects, shape = problem.corpus.objects, group.shape
    ranges = {frozenset(shape.searched) | scope for scope in shape.scopes.values()}
    with np.errstate(over="ignore"):
        counts = [math.prod(objects[v.sort].count[group.sample].astype(float) for v in scope) for scope in ranges]
        return max(float(np.sum(count)) for count in counts) * 2


def _at_most(a: Value, b: Value) -> bool:
    return agree(a, b, "<=")


def _unless(holds: bool, premise: bool) -> bool:
    return bool(holds or not premise)
