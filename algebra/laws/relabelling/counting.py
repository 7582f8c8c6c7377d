"""The relabellings of a task."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from algebra.arrays.codes import distinct
from algebra.arrays.columns import boxed, items, take
from algebra.errors import InputError, OperatorError, brief
from algebra.laws.coded import Coder
from algebra.laws.domains import domain_of
from algebra.laws.relabelling.constraints import Constraint
from algebra.laws.relabelling.search import Search
from algebra.laws.relabelling.shapes import Group, Shape, grounded, groups
from algebra.semantics.algebra import Algebra
from algebra.semantics.examples import Data
from algebra.semantics.objective import Objective
from algebra.syntax.sorts import Sort
from algebra.syntax.terms import Apply, Term, Var, among, equal


class Relabellings:
    """`count` maps on `sort`. Iterating gives each as a dict, the identity first, and finds them only as needed."""

    def __init__(self, sort: Sort, search: Search) -> None:
        self.sort, self._search = sort, search
        self.count = search.count()

    def __len__(self) -> int:
        return self.count

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[dict[Any, Any]]:
        carrier = self.sort.carrier
        for h in self._search.maps():
            yield {label: carrier[image] for label, image in zip(carrier, h.tolist(), strict=True)}

    def __repr__(self) -> str:
        moved = [{a: b for a, b in h.items() if a != b} for h in itertools.islice(self, 1, min(self.count, 4))]
        shown = ", ".join(["the identity", *map(str, moved), *["..."] * (self.count > 4)])
        return f"{self.count:,} relabelling{'s' * (self.count != 1)} of {self.sort}: {shown}"


def relabellings(
    task: Objective | Algebra,
    examples: Term | str | Data,
    *,
    searched: Iterable[Var] = (),
    seen: Any = None,
    sort: Sort | None = None,
    values: Mapping[Var, Any] | None = None,
) -> Relabellings:
    """The maps h on a finite sort such that applying h to every prediction changes no example's value.

    The predictions are those of the holes with results in `sort`; in a term without such a hole, its variables of that
    sort. Give examples, or just their term: its variables are then pinned, except that those in `searched` are
    grounded among as many objects.

    Every tuple of labels counts, unless `seen` limits them: to what a result or an instance predicts for the examples,
    or to a list of tuples in the order of the term. Except with an instance, an observed variable such as the `s` of
    `equal(..., s)` takes every value that it can be compared with; `values` gives a list for any other variable.
    """
    task = Objective(task) if isinstance(task, Algebra) else task
    if not isinstance(task, Objective):
        raise InputError(f"relabellings are those of a Task or an Algebra, not {brief(task)}")
    instance = task.algebra if seen is True else getattr(seen, "algebra", seen)
    predicts = isinstance(instance, Algebra)
    algebra = (instance if predicts else task.algebra).fill()
    grouped = _groups(task.algebra, examples, searched)
    terms = [grounded(task, group, algebra) for group in grouped]
    sort, latent = _latent(task.algebra, terms, sort)
    constraints = []
    for group, term in zip(grouped, terms, strict=True):
        shape = Shape(algebra, term, latent, sort)
        if shape.slots and predicts:
            constraints.append(_predicted(shape, group, sort))
        elif shape.slots:
            if _observed(term) is not None and not {*(values or ())} & {*term.args}:
                shape = Shape(algebra, next(arg for arg in term.args if arg is not _observed(term)), latent, sort)
            ranges = {variable: _range(shape, variable, group, values or {}) for variable in shape.context}
            labels = None if seen is None or seen is False else _listed(seen, len(shape.slots), sort)
            constraints.append(Constraint.across(shape, ranges, labels))
    return Relabellings(sort, Search(constraints, len(sort.carrier)))


def _groups(algebra: Algebra, examples: Any, searched: Iterable[Var]) -> list[Group]:
    term, searched = algebra.parse(examples) if isinstance(examples, str) else examples, list(searched)
    if isinstance(term, Term):
        free = {key: variable for variable in term.variables for key in (variable, variable.name)}
        for variable in searched:
            if variable not in free:
                raise InputError(f"{brief(variable)} is listed as searched, but is no variable of {term!r}")
        chosen = {free[variable] for variable in searched}
        counts = Counter(variable.sort for variable in chosen)
        if any(getattr(t, "variable", None) and t.variable.sort not in counts for t in term.subterms()):  # type: ignore[attr-defined]
            raise InputError("a quantifier ranges over an example's objects, so give examples and not only their term")
        found = [Group(term, frozenset(term.variables) - chosen, counts, {})]
    elif searched:
        raise InputError("examples show which variables are searched; give `searched` only with a term")
    else:
        found = list(groups(examples))
    for group in found:
        algebra.check(group.term)
    return found


def _observed(term: Term) -> Var | None:
    """The `s` of `equal(body, s)` or `among(body, s)`, if the body does not depend on it."""
    if isinstance(term, Apply) and term.symbol in (equal, among):
        for body, s in [term.args, term.args[::-1]][: 1 + (term.symbol == equal)]:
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
    found = Coder(shape.coder.algebra, 0).run(shape.slots, group.columns)
    columns = []
    for slot in shape.slots:
        if found[slot].failed.any():
            raise OperatorError(f"the instance gives {slot!r} no value of sort {sort} in some of the examples")
        labels, codes = distinct(np.asarray(found[slot].gather((length,))))
        columns.append(np.array([sort.position(label) for label in labels.tolist()])[codes])
    return Constraint.seen(shape, np.stack(columns, axis=1), {v: group.columns[v] for v in shape.context})


def _listed(seen: Any, slots: int, sort: Sort) -> np.ndarray:
    if isinstance(seen, str) or not isinstance(seen, Iterable):
        raise InputError(f"`seen` is a result, an instance or a list of tuples of labels, not {brief(seen)}")
    rows = seen.tolist() if hasattr(seen, "tolist") else list(seen)
    for number, row in enumerate(rows):
        if not hasattr(row, "__len__") or len(row) != slots:
            raise InputError(f"row {number} of `seen` is {brief(row)}, but the term has {slots} labels")
    if not rows:
        raise InputError("`seen` lists no tuple")
    return np.array([[sort.position(label) for label in row] for row in rows])


def _range(shape: Shape, variable: Var, group: Group, values: Mapping[Var, Any]) -> Any:
    """The values that a variable which is not a label may take."""
    users = [node for node in shape.nodes if variable in node.args and node not in shape.slots]
    bodies = [arg for user in users for arg in user.args if arg is not variable]
    compared = all(_observed(user) is variable for user in users) and len({user.symbol for user in users}) == 1  # type: ignore[attr-defined]
    if variable not in values and compared and not any(set(body.variables) & {*shape.context} for body in bodies):
        reached = [shape.pairs(body, np.arange(len(shape.labels)), {}) for body in bodies]
        listed = [value for coded in reached for value in items(coded.gather(coded.codes.shape, ~coded.failed))]
        listed = distinct(boxed(listed))[0].tolist()
        said: Any = [(value,) for value in listed] if users[0].symbol == among else listed  # type: ignore[attr-defined]
        return domain_of(Sort(variable.sort.name), said).listed
    column = domain_of(variable.sort, values.get(variable)).listed
    if column is None and variable not in values and variable in group.columns:
        coded = group.columns[variable]
        return take(coded.values, coded.codes[np.unique(coded.classes({}), return_index=True)[1]])
    if column is None:
        raise InputError(f"list the values of {variable}, as in values={{{variable}: [...]}}, or give examples")
    return column
