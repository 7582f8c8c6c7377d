"""Grounding search as a differentiable function of truth tables, for use in any training loop."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from algebra.arrays.columns import Column, as_column, is_tensor, reshaped, take, to_numpy
from algebra.arrays.snapshots import Snapshot
from algebra.arrays.vectorized import OnColumns
from algebra.engine.corpus import Corpus, Shape
from algebra.engine.evaluator import Evaluator
from algebra.engine.grounding.layout import Layout
from algebra.engine.grounding.search import Found, Search
from algebra.engine.grounding.skeleton import Atom, Formula, Skeleton
from algebra.errors import InputError, brief
from algebra.runtime.budget import Budget
from algebra.semantics.algebra import Algebra
from algebra.semantics.examples import Examples
from algebra.semantics.objective import Objective
from algebra.syntax.functions import quantified_variables
from algebra.syntax.scopes import bound_apart
from algebra.syntax.terms import Apply, Term, Var
from algebra.typing import ColumnLike

_ROUNDING = 1e-3
_SWEPT = 256  # groundings; up to here trying all is faster than bounds


class _Plan(NamedTuple):
    search: Search
    layout: Layout
    scenes: np.ndarray  # their numbers


class Grounder:
    """Finds the best grounding of a term in each of a batch of scenes, given the values of its holes on all objects.

    All variables have one sort and are searched, and holes are applied to variables only.

    Args:
        algebra: A template, whose holes are the predicates.
        term: The formula.
        opt: Whether the best grounding has the "max" or the "min" value.
        grounding: "injective", "any" or "covering".

    Attributes:
        exact: Whether the last call proved its groundings best.

    >>> from algebra import Family, Sort, Truth
    >>> A, Thing = Algebra(), Sort("Thing")
    >>> red, x = A.hole("red", [Thing], Truth, Family()), Var("x", Thing)
    >>> values, positions = Grounder(A, red(x))({"red": np.array([[0.2, 0.9, 0.4]])})
    >>> values, positions[x]
    (array([0.9]), array([1]))
    """

    def __init__(self, algebra: Algebra, term: Term, *, opt: str = "max", grounding: str = "injective") -> None:
        algebra.check(term)
        self.objective, self.term = Objective(algebra, opt, grounding=grounding), term
        uses = [t for t in term.subterms() if isinstance(t, Apply) and algebra.family(t)]
        sorts = {variable.sort for variable in (*term.variables, *quantified_variables(term))}
        if len(sorts) != 1 or not uses or not all(isinstance(arg, Var) for use in uses for arg in use.args):
            raise InputError(f"{term!r} must apply its holes to variables only, and those must all have one sort")
        (self.sort,) = sorts
        self.arities = {use.symbol.name: use.symbol.arity for use in uses}
        self.exact = True
        self._shape = Shape(bound_apart(term), term.variables)
        self._searches: dict[bool, tuple[Search, list[int]] | None] = {}
        self._last_plan: tuple[tuple[int, int, bool], _Plan | None] | None = None  # the next batch is likely alike
        names = {t.symbol.name for t in term.subterms() if isinstance(t, Apply)}
        self._operators = [operator for name, operator in algebra.operators.items() if name in names]
        self._snapshot: Snapshot | None = None

    def __call__(
        self,
        tables: Mapping[str, Column],
        counts: ColumnLike | None = None,
        *,
        smooth: float | None = None,
        seconds: float | None = None,
        truths: bool = False,
    ) -> tuple[Column, dict[Var, Column]]:
        """The values `[B]`, and each variable's positions `[B]`.

        Args:
            tables: For each hole of k arguments, a tensor or array `[B, n, ..., n]` with k axes of objects.
            counts: `[B]`. Scene b has its first `counts[b]` objects. By default it has all n.
            smooth: A temperature. The value is then the soft maximum over all groundings.
            seconds: After so long the search gives its best so far, and `self.exact` is false.
            truths: Whether to refuse a table with a value outside [0, 1].
        """
        if smooth is not None and not smooth > 0:
            raise InputError(f"smooth is a positive temperature, not {brief(smooth)}")
        budget = Budget.of(seconds)
        tables, scenes, n = self._checked(tables)
        if counts is None:
            counts, fewest = np.full(scenes, n), n
        else:
            counts = to_numpy(as_column(counts))
            if counts.shape != (scenes,) or counts.dtype.kind not in "iu" or ((counts < 0) | (counts > n)).any():
                raise InputError(f"counts must be {scenes} whole numbers from 0 to {n}")
            counts, fewest = counts.astype(np.int64), counts.min(initial=n)
        self._notice_changes()
        found, in_range = None, False
        has_objects = scenes and fewest >= max(len(self.term.variables), 1)
        if smooth is None and has_objects and (plan := self._plan(scenes, n, timed=seconds is not None)):
            search = plan.search
            found = search.on_tables(list(tables.values()), plan.layout, counts[:, None], plan.scenes, budget)
            in_range = search.range[0] >= 0 and search.range[1] <= 1
        if truths and not in_range:
            _check_truths(tables, counts)
        if found is None:
            found = self._evaluate(tables, counts, n, smooth, budget)
        self.exact = found.exact
        positions = list(found.positions.T)
        if is_tensor(found.values):
            import torch

            positions = [torch.from_numpy(column) for column in positions]
            positions = positions if found.values.is_cpu else [column.to(found.values.device) for column in positions]
        return found.values, dict(zip(self.term.variables, positions, strict=True))

    def _checked(self, tables: Mapping[str, Column]) -> tuple[dict[str, Column], int, int]:
        found = {}
        for name in self.arities:
            if name not in tables or getattr(tables[name], "ndim", 0) < 1:
                raise InputError(f"{name} needs a tensor or an array among the tables, not {brief(tables.get(name))}")
            found[name] = tables[name]
        widest = max(found.values(), key=lambda table: table.ndim)
        scenes, n = len(widest), widest.shape[-1]
        for name, table in found.items():
            wanted = [scenes] + [n] * self.arities[name]
            if list(table.shape) != wanted:
                raise InputError(f"the table of {name} must have the shape {wanted}, not {list(table.shape)}")
        return found, scenes, n

    def _notice_changes(self) -> None:
        """Drop what was derived from the operators, if anything that they close over has changed."""
        if self._snapshot is None or self._snapshot.changed():
            for operator in self._operators:
                operator.forget()
            self._searches, self._last_plan = {}, None
            self._snapshot = Snapshot(self._operators)

    def _plan(self, scenes: int, n: int, timed: bool) -> _Plan | None:
        """The compiled search for tables of this size, if there is one."""
        if self._last_plan is None or self._last_plan[0] != (scenes, n, timed):
            sweeps = not timed and Formula.suits(self._shape, {self.sort: n}, _SWEPT)
            if sweeps not in self._searches:
                self._searches[sweeps] = self._search(sweeps)
            plan = None
            if found := self._searches[sweeps]:
                search, holes = found
                numbers, sizes = np.arange(scenes), np.array([n**arity for arity in self.arities.values()])
                bases = ((sizes.cumsum() - sizes) * scenes + numbers[:, None] * sizes)[:, holes].ravel()
                layout = Layout(search.programs, np.zeros(scenes, np.int64), np.full((scenes, 1), n), bases)
                plan = _Plan(search, layout, numbers)
            self._last_plan = (scenes, n, timed), plan
        return self._last_plan[1]

    def _search(self, sweeps: bool) -> tuple[Search, list[int]] | None:
        """A search whose atoms are the caller's tables, and the number of each atom's table."""
        algebra, opt, grounding = self.objective.algebra, self.objective.opt, self.objective.grounding
        if grounding == "covering" or not (sweeps or self.term.variables):
            return None
        skeleton: Skeleton
        if sweeps:
            skeleton = Formula(algebra.logic, self._shape, opt)
        else:
            filled = algebra.fill(
                dict.fromkeys(self.arities, OnColumns(lambda *columns: columns[0]))
            )  # never called: only its form is read
            skeleton = Skeleton(filled, self._shape, opt, {self.sort: 1}, grounding)
        if not all(algebra.family(atom.kind.term) for atom in skeleton.atoms):
            return self._search(False) if sweeps else None
        holes = [list(self.arities).index(atom.kind.term.symbol.name) for atom in skeleton.atoms]  # type: ignore[attr-defined]
        skeleton.atoms = [_by_argument(atom) for atom in skeleton.atoms]
        return Search([skeleton], [self.sort], grounding), holes

    def _evaluate(
        self, tables: dict[str, Column], counts: np.ndarray, n: int, smooth: float | None, budget: Budget
    ) -> Found:
        """Through the general engine, with objects that are their own numbers."""

        def reader(table: Column) -> OnColumns:
            def read(first: np.ndarray, *others: np.ndarray) -> Column:
                for other in others:
                    first = first * n + other % n
                return take(reshaped(table, -1), first)

            return OnColumns(read)

        objects = [range(scene * n, scene * n + count) for scene, count in enumerate(counts.tolist())]
        corpus = Corpus(self.objective, Examples(self.term, objects={self.sort: objects}))
        algebra = self.objective.algebra.fill({name: reader(table) for name, table in tables.items()})
        return Evaluator(self.objective, algebra, corpus).run(budget=budget, smooth=smooth)


def _check_truths(tables: Mapping[str, Column], counts: np.ndarray) -> None:
    """Refuse a table with a value that is no degree of truth. Padding may hold anything."""
    for name, table in tables.items():
        array = to_numpy(table)
        places = np.argwhere(~((array >= -_ROUNDING) & (array <= 1 + _ROUNDING)))
        wrong = places[places[:, 1:].max(axis=1, initial=-1) < counts[places[:, 0]]]
        if len(wrong):
            place = wrong[0]
            raise InputError(
                f"{name}{place.tolist()} is {array[tuple(place)]:.4g}, but a truth value lies in [0, 1] "
                "and is never NaN; pass logits through a sigmoid"
            )


def _by_argument(atom: Atom) -> Atom:
    """The atom with one axis for each argument of its hole, as the caller's table has."""
    variable_of = dict(zip(atom.kind.searched, atom.variables, strict=True))
    return Atom(atom.kind, tuple(variable_of[arg] for arg in atom.kind.term.args))  # type: ignore[index]
