"""The labels that classifiers give within terms, and the examples that state such a label outright."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from algebra.arrays.coded import Coded
from algebra.arrays.streams import Stream, is_on_disk
from algebra.engine.corpus import Corpus, Shape
from algebra.engine.draws import call_of
from algebra.fit.protocols import Solver
from algebra.laws.coder import FALSE, TRUE, Coder
from algebra.semantics.algebra import Algebra
from algebra.semantics.examples import Examples
from algebra.semantics.families import Listable
from algebra.semantics.objective import Objective
from algebra.syntax.sorts import Bool, Seq
from algebra.syntax.symbols import Symbol
from algebra.syntax.terms import Apply, Term, Var
from algebra.syntax.traversal import postorder
from algebra.typing import ColumnLike


def discrete_holes(algebra: Algebra) -> list[str]:
    """The names of the holes whose families need no gradient."""
    return [name for name, family in algebra.holes.items() if isinstance(family, Listable | Solver)]


def predictions_in(algebra: Algebra, term: Term) -> list[Term]:
    """The subterms that are one label from a classifier, such as `digit(x)` or `cells(board)[3]`."""
    discrete = discrete_holes(algebra)
    given = (part for part in term.subterms() if part.sort.finite and algebra.family(call_of(part)[0]))
    return [part for part in given if hole_of(part).name not in discrete]


def hole_of(prediction: Term) -> Symbol:
    """The classifier that makes a prediction."""
    call = call_of(prediction)[0]
    assert isinstance(call, Apply)
    return call.symbol


def variables_outside(term: Term, inner: Collection[Term]) -> list[Var]:
    """The variables that a term reads elsewhere than within the subterms `inner`."""
    parts = postorder([term], lambda part: () if part in inner else part.args)
    return [part for part in parts if isinstance(part, Var)]


def examples_at(corpus: Corpus, rows: np.ndarray, term: Term, unread: Collection[Var] = ()) -> Examples:
    """Another term on the columns and objects of some examples. The variables `unread` get a column of zeros."""
    pinned = [variable for variable in corpus.shapes[corpus.shape_of[rows[0]]].pinned if variable in term.variables]
    plain = {variable: Var(f"column {number}", variable.sort) for number, variable in enumerate(pinned)}
    columns: dict[Var, ColumnLike] = {}
    for variable in pinned:
        values = corpus.pins[variable].at(rows)
        if variable in unread:
            columns[plain[variable]] = np.zeros(len(rows))
        else:
            is_lazy = is_on_disk(values.data)
            columns[plain[variable]] = Stream.rows_of(values.data, values.places()) if is_lazy else values.gather()
    sorts = corpus.shapes[corpus.shape_of[rows[0]]].sorts
    return Examples(term.substitute(plain), columns, {sort: corpus.objects[sort].select(rows) for sort in sorts})


def direct_shapes(algebra: Algebra, corpus: Corpus) -> np.ndarray:
    """For each shape, whether it is about one use of one hole, with nothing to search.

    A sequence of results must also be compared with something given, or else the example is only a constraint.
    """
    direct = []
    for shape in corpus.shapes:
        uses = [term for term in shape.scopes if algebra.family(term) is not None]
        is_single = len(uses) == 1 and not shape.searched
        is_constraint = is_single and isinstance(uses[0].sort, Seq) and {*shape.term.variables} == {*uses[0].variables}
        direct.append(is_single and not is_constraint)
    return np.array(direct)


class Labelled(NamedTuple):
    """Examples of one shape, each of which says which labels one instance may have."""

    prediction: Apply
    rows: np.ndarray
    allowed: np.ndarray  # [rows, labels]


def labelled_instances(task: Objective, corpus: Corpus, holes: Collection[Symbol]) -> Iterator[Labelled]:
    """The Boolean examples that are about a single call of one of these holes."""
    coder = Coder(task.algebra, 0)
    for shape, rows in _direct(task.algebra, corpus):
        (call,) = (term for term in shape.scopes if task.algebra.family(term))
        if not isinstance(call, Apply) or call.symbol not in holes or shape.term.sort != Bool or shape.sorts:
            continue
        known: dict[Term, Coded] = {call: Coded.along(coder.carrier(call.sort), 1, 2)}
        for variable in variables_outside(shape.term, [call]):
            known[variable] = Coded(corpus.pins[variable].at(rows).gather(), np.arange(len(rows))[:, None], False)
        meets_goal = coder.value(shape.term, known).positions(Bool) == (TRUE if task.goal == "max" else FALSE)
        yield Labelled(call, rows, np.broadcast_to(meets_goal, (len(rows), len(call.sort.carrier))))


def _direct(algebra: Algebra, corpus: Corpus) -> Iterator[tuple[Shape, np.ndarray]]:
    rows = np.flatnonzero(direct_shapes(algebra, corpus)[corpus.shape_of])
    return ((shape, rows[places]) for shape, places in corpus.by_shape(rows))
