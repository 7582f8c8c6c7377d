"""The relabellings of a task."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from algebra.arrays.codes import distinct
from algebra.arrays.columns import Column, boxed, items, take
from algebra.errors import InputError, OperatorError, brief
from algebra.laws.coder import Coder, classes_of
from algebra.laws.relabelling.constraints import Constraint
from algebra.laws.relabelling.search import Search, check_time
from algebra.laws.relabelling.shapes import Group, Shape, grounded, groups
from algebra.laws.values.domains import domain_of
from algebra.runtime.budget import Budget
from algebra.runtime.watchdog import watchdog
from algebra.semantics.algebra import Algebra
from algebra.semantics.examples import Data
from algebra.semantics.objective import Objective
from algebra.syntax.connectives import among, equal
from algebra.syntax.sorts import Sort
from algebra.syntax.terms import Apply, Quantified, Term, Var
from algebra.typing import Value


class Relabellings:
    """`count` maps on `sort`. Iterating gives each as a dict, the identity first, and finds them only as needed.

    >>> from algebra import Algebra, Sort
    >>> bit, algebra = Sort("Bit", [0, 1]), Algebra()
    >>> xor = algebra.define("xor", [bit, bit], bit, lambda a, b: a ^ b)
    >>> found = relabellings(algebra, "xor[x, y]")
    >>> list(found), found.settling()
    ([{0: 0, 1: 1}, {0: 1, 1: 0}], [0])
    """

    def __init__(self, sort: Sort, search: Search) -> None:
        self.sort, self._search = sort, search
        self.count = search.count()

    def settling(self, seconds: float | None = None) -> list[Value]:
        """Labels such that an instance known to have each rules out all maps but the identity. None can be spared.

        Args:
            seconds: After this time a `LimitError` ends the search.
        """
        return [self.sort.carrier[label] for label in self._search.settling(Budget.of(seconds))]

    def __len__(self) -> int:
        return self.count

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[dict[Value, Value]]:
        carrier = self.sort.carrier
        for h in self._search.maps():
            yield {label: carrier[image] for label, image in zip(carrier, h.tolist(), strict=True)}

    def __repr__(self) -> str:
        moved = [{a: b for a, b in h.items() if a != b} for h in itertools.islice(self, 1, min(self.count, 4))]
        shown = ", ".join(["the identity", *map(str, moved), *(["..."] if self.count > 4 else [])])
        noun = "relabelling" if self.count == 1 else "relabellings"
        return f"{self.count:,} {noun} of {self.sort}: {shown}"


def relabellings(
    task: Objective | Algebra,
    examples: Term | str | Data,
    *,
    searched: Iterable[Var] = (),
    seen: object = None,
    sort: Sort | None = None,
    values: Mapping[Var, object] | None = None,
    seconds: float | None = None,
) -> Relabellings:
    """The maps h on a finite sort such that applying h to every prediction changes no example's value.

    The predictions are those of the holes with results in `sort`; in a term without such a hole, its variables of that
    sort. Except with an instance, an observed variable such as the `s` of `equal(..., s)` takes every value that it can
    be compared with.

    Args:
        task: A task, or just its algebra.
        examples: Examples, or just their term, whose variables then count as pinned.
        searched: With a term: the variables that are instead grounded among as many objects.
        seen: The tuples of labels that count, by default all: those that a result or an instance predicts for the
            examples, or a list of tuples in the order of the term.
        sort: The sort of the labels, if there are several.
        values: A list for each variable that is neither a label nor observed.
        seconds: After this time a `LimitError` ends the count.

    >>> from algebra import Algebra, Sort
    >>> number, algebra = Sort("N"), Algebra()
    >>> gap = algebra.define("gap", [Sort("Digit", range(10))] * 2, number, lambda a, b: abs(a - b))
    >>> relabellings(algebra, "gap[x, y]").count
    2
    """
    task = Objective(task) if isinstance(task, Algebra) else task
    if not isinstance(task, Objective):
        raise InputError(f"relabellings are those of a Task or an Algebra, not {brief(task)}")
    budget = Budget.of(seconds)
    with watchdog(budget):
        return _relabellings(task, examples, searched, seen, sort, values, budget)


def _relabellings(
    task: Objective,
    examples: Term | str | Data,
    searched: Iterable[Var],
    seen: object,
    sort: Sort | None,
    values: Mapping[Var, object] | None,
    budget: Budget,
) -> Relabellings:
    instance = task.algebra if seen is True else getattr(seen, "algebra", seen)
    predicts = isinstance(instance, Algebra)
    algebra = (instance if isinstance(instance, Algebra) else task.algebra).fill()
    grouped = _groups(task.algebra, examples, searched)
    terms = []
    for group in grouped:
        check_time(budget)
        terms.append(grounded(task, group, algebra))
    sort, latent = _latent(task.algebra, terms, sort)
    constraints = []
    for group, term in zip(grouped, terms, strict=True):
        check_time(budget)
        shape = Shape(algebra, term, latent, sort)
        if shape.slots and predicts:
            constraints.append(_predicted(shape, group, sort))
        elif shape.slots:
            if _observed(term) is not None and not {*(values or ())} & {*term.args}:
                shape = Shape(algebra, next(arg for arg in term.args if arg is not _observed(term)), latent, sort)
            ranges = {variable: _range(shape, variable, group, values or {}) for variable in shape.context}
            labels = None if seen is None or seen is False else _listed(seen, len(shape.slots), sort)
            constraints.append(Constraint.across(shape, ranges, labels))
    return Relabellings(sort, Search(constraints, len(sort.carrier), budget))


def _groups(algebra: Algebra, examples: Term | str | Data, searched: Iterable[Var]) -> list[Group]:
    term, searched = algebra.parse(examples) if isinstance(examples, str) else examples, list(searched)
    if isinstance(term, Term):
        free = {key: variable for variable in term.variables for key in (variable, variable.name)}
        for variable in searched:
            if variable not in free:
                raise InputError(f"{brief(variable)} is listed as searched, but is no variable of {term!r}")
        chosen = {free[variable] for variable in searched}
        counts = Counter(variable.sort for variable in chosen)
        if any(isinstance(t, Quantified) and t.variable.sort not in counts for t in term.subterms()):
            raise InputError("a quantifier ranges over an example's objects, so give examples and not only their term")
        found = [Group(term, frozenset(term.variables) - chosen, counts, {})]
    elif searched:
        raise InputError("examples show which variables are searched; give `searched` only with a term")
    else:
        found = list(groups(term))
    for group in found:
        algebra.check(group.term)
    return found


def _observed(term: Term) -> Var | None:
    """The `s` of `equal(body, s)` or `among(body, s)`, if the body does not depend on it."""
    if isinstance(term, Apply) and term.symbol in (equal, among):
        orders = [term.args, term.args[::-1]] if term.symbol == equal else [term.args]
        for body, s in orders:
            if isinstance(s, Var) and body.args and s not in body.variables:
                return s
    return None


def _latent(algebra: Algebra, terms: Sequence[Term], sort: Sort | None) -> tuple[Sort, set[Term]]:
    """The sort of the hidden labels, and the subterms that stand for them."""
    if sort is not None and not isinstance(sort, Sort):
        raise InputError(f"`sort` is a Sort, not {brief(sort)}")
    subterms = [t for term in terms for t in term.subterms() if t.sort.finite and sort in (None, t.sort)]
    holes = {t for t in subterms if algebra.family(t)}
    innermost = {t for t in holes if not holes.intersection(t.subterms()[:-1])}
    observed = {*map(_observed, subterms), *map(_observed, terms)}
    found: set[Term] = innermost or {t for t in subterms if isinstance(t, Var) and t not in observed}
    sorts = sorted({t.sort for t in found}, key=str)
    if not sorts:
        raise InputError(
            f"no hole or variable of these examples has {f'the finite sort {sort}' if sort else 'a finite sort'}"
        )
    if len(sorts) > 1:
        raise InputError(f"the labels may be of sort {' or '.join(map(str, sorts))}; say which with `sort`")
    return sorts[0], found


def _predicted(shape: Shape, group: Group, sort: Sort) -> Constraint:
    if not group.columns:
        raise InputError("to predict the labels seen, an instance needs examples and not only their term")
    (length,) = {len(coded.codes) for coded in group.columns.values()}
    found = Coder(shape.coder.algebra, 0).values(shape.slots, group.columns)
    columns = []
    for slot in shape.slots:
        if found[slot].failed.any():
            raise OperatorError(f"the instance gives {slot!r} no value of sort {sort} in some of the examples")
        labels, codes = distinct(np.asarray(found[slot].gather((length,))))
        columns.append(np.array([sort.position(label) for label in labels.tolist()])[codes])
    return Constraint.seen(shape, np.stack(columns, axis=1), {v: group.columns[v] for v in shape.context})


def _listed(seen: object, slots: int, sort: Sort) -> np.ndarray:
    if isinstance(seen, str) or not isinstance(seen, Iterable):
        raise InputError(f"`seen` is a result, an instance or a list of tuples of labels, not {brief(seen)}")
    rows = seen.tolist() if hasattr(seen, "tolist") else list(seen)
    for number, row in enumerate(rows):
        if not hasattr(row, "__len__") or len(row) != slots:
            raise InputError(f"row {number} of `seen` is {brief(row)}, but the term has {slots} labels")
    if not rows:
        raise InputError("`seen` lists no tuple")
    return np.array([[sort.position(label) for label in row] for row in rows])


def _range(shape: Shape, variable: Var, group: Group, values: Mapping[Var, object]) -> Column:
    """The values that a variable which is not a label may take."""
    users = [t for t in shape.nodes if isinstance(t, Apply) and variable in t.args and t not in shape.slots]
    bodies = [arg for user in users for arg in user.args if arg is not variable]
    compared = all(_observed(user) is variable for user in users) and len({user.symbol for user in users}) == 1
    if variable not in values and compared and not any(set(body.variables) & {*shape.context} for body in bodies):
        reached = [shape.pairs(body, np.arange(len(shape.labels)), {}) for body in bodies]
        listed = [value for coded in reached for value in items(coded.gather(coded.codes.shape, ~coded.failed))]
        listed = distinct(boxed(listed))[0].tolist()
        said = [(value,) for value in listed] if users[0].symbol == among else listed
        return domain_of(Sort(variable.sort.name), said).column
    column = (
        domain_of(variable.sort, values.get(variable)).listed if variable.sort.finite or variable in values else None
    )
    if column is None and variable not in values and variable in group.columns:
        coded = group.columns[variable]
        return take(coded.values, coded.codes[np.unique(classes_of(coded, {}), return_index=True)[1]])
    if column is None:
        raise InputError(f"list the values of {variable}, as in values={{{variable}: [...]}}, or give examples")
    return column
