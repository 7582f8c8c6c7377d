"""Examples and laws as values of a circuit."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from algebra.arrays.codes import distinct, distinct_rows, spread
from algebra.arrays.columns import Column, items, take, to_numpy
from algebra.arrays.operators import OverdueError
from algebra.engine.calls import Calls, DirectUses
from algebra.engine.corpus import Shape
from algebra.engine.frame import Batch, Frame
from algebra.errors import OperatorError
from algebra.families.table.circuit import Circuit, Open, OutOfTime, TooLarge
from algebra.fit.problem import Problem
from algebra.laws import Law
from algebra.laws.comparing import agree
from algebra.semantics import reference
from algebra.semantics.algebra import Algebra
from algebra.syntax.sorts import Bool, Sort
from algebra.syntax.terms import Apply, Const, Quantified, Term, equal, postorder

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
        """Only the examples that a mask over `rows` marks."""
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


class Grounding:
    """Evaluates terms in a circuit."""

    def __init__(self, circuit: Circuit, algebra: Algebra) -> None:
        self.circuit, self.algebra = circuit, algebra
        self._plans: dict[tuple[Any, ...], list[tuple[Term, Any, Any]]] = {}

    def examples(self, problem: Problem, group: Group) -> list[Any]:
        """The value of each example of the group's sample."""
        shape, opt = group.shape, min if problem.task.opt == "min" else max
        if shape.sorts:
            self.circuit.afford(_steps(problem, group))
        values = []
        for row, known in zip(group.sample.tolist(), _rows(group), strict=True):
            try:
                if known and not shape.sorts:
                    values.append(self.value(shape.term, known, {}))
                    continue
                example = problem.corpus[row]
                cases = [
                    self.value(shape.term, {**reference.assignment_of(example, chosen), **known}, example.objects)
                    for chosen in reference.groundings(example, problem.task.grounding)
                ]
                values.append(cases[0] if len(cases) == 1 else self.circuit.fold(opt, cases))
            except OperatorError as error:
                raise type(error)(f"example {row}: {error}") from error.__cause__
        return values

    def law(self, law: Law, cases: Sequence[Mapping[Any, Any]] | None = None) -> None:
        """Require the law for `cases`, or else for all values of its variables."""
        variables = law.variables
        objects = {t.variable.sort: t.variable.sort.carrier for t in law.subterms if isinstance(t, Quantified)}
        everywhere = (
            dict(zip(variables, values, strict=True))
            for values in (itertools.product(*(v.sort.carrier for v in variables)) if cases is None else ())
        )
        for case in everywhere if cases is None else cases:
            self._instance(law, case, objects)

    def value(self, term: Term, assignment: Mapping[Any, Any], objects: Mapping[Sort, Any]) -> Any:
        values, plan = dict(assignment), self._plan(term, assignment)
        self.circuit.spend(len(plan) + 1)
        for subterm, method, head in plan:
            if method:
                values[subterm] = method(head, [values[arg] for arg in subterm.args])
            elif isinstance(subterm, Quantified):
                values[subterm] = self._quantify(subterm, assignment, objects)
            else:
                values[subterm] = head
        return values[term]

    def _instance(self, law: Law, case: Mapping[Any, Any], objects: Mapping[Sort, Any]) -> None:
        circuit, guarded_from = self.circuit, None
        premises: list[Open] = []
        try:
            for premise in law.premises:
                value = self.value(premise, case, objects)
                if type(value) is Open:
                    premises.append(value)
                    guarded_from = len(circuit.undefined) if guarded_from is None else guarded_from
                elif not value:
                    holds = True
                    break
            else:
                sides = [self.value(law.lhs, case, objects), self.value(law.rhs, case, objects)]
                holds = circuit.equal(agree, sides) if law.relation == "=" else circuit.apply(_at_most, sides)
        except OperatorError as error:
            if isinstance(error, OverdueError):
                raise OutOfTime from error
            holds = False
        if guarded_from is not None and len(circuit.undefined) > guarded_from:
            raise TooLarge  # a failing operator rules its tables out, even where a premise should have spared them
        if holds is not True:
            for met in premises:
                holds = circuit.apply(_unless, [holds, met])
            circuit.require(holds)

    def _quantify(self, term: Quantified, assignment: Mapping[Any, Any], objects: Mapping[Sort, Any]) -> Any:
        members = [o.item() if getattr(o, "shape", None) == () else o for o in objects.get(term.variable.sort, ())]
        cases = [self.value(term.args[0], {**assignment, term.variable: member}, objects) for member in members]
        if not cases:
            return (bool if term.sort == Bool else int)(term.quantifier == "forall")
        return self.circuit.fold(max if term.quantifier == "exists" else min, cases)

    def _plan(self, term: Term, assignment: Mapping[Any, Any]) -> list[tuple[Term, Any, Any]]:
        key = (term, *assignment)
        if key not in self._plans:
            due = postorder([term], lambda t: () if isinstance(t, Quantified) or t in assignment else t.args)
            self._plans[key] = [(t, *self._step(t)) for t in due if t not in assignment]
        return self._plans[key]

    def _step(self, term: Term) -> tuple[Callable[..., Any] | None, Any]:
        if not isinstance(term, Apply):
            return None, term.value if isinstance(term, Const) else None
        if self.algebra.family(term):
            return self.circuit.lookup, term.symbol
        return self.circuit.equal if term.symbol is equal else self.circuit.apply, self.algebra.operator(term)


def _rows(group: Group) -> Iterator[dict[Term, Any]]:
    if not group.known:
        yield from itertools.repeat({}, len(group.sample))
        return
    for first in range(0, len(group.sample), _CHUNK):
        for row in zip(*(items(column[first : first + _CHUNK]) for column in group.known.values()), strict=True):
            yield dict(zip(group.known, row, strict=True))


def _steps(problem: Problem, group: Group) -> float:
    """At least how many subterms the group's examples need grounded."""
    objects, shape = problem.corpus.objects, group.shape
    ranges = {frozenset(shape.searched) | scope for scope in shape.scopes.values()}
    with np.errstate(over="ignore"):
        counts = [math.prod(objects[v.sort].count[group.sample].astype(float) for v in scope) for scope in ranges]
        return max(float(np.sum(count)) for count in counts) * 2


def _at_most(a: Any, b: Any) -> bool:
    return agree(a, b, "<=")


def _unless(holds: bool, premise: bool) -> bool:
    return bool(holds or not premise)
