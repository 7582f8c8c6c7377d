"""The assignments that give a term each of its values, held as the paths of a layered graph."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from algebra.arrays.coded import Coded, tabulate
from algebra.arrays.codes import distinct_rows
from algebra.arrays.columns import as_column, boxed, items, to_numpy
from algebra.arrays.keys import hashable
from algebra.engine.probability.answers import merge_equal
from algebra.engine.probability.limits import Limits
from algebra.engine.probability.tables import Tables
from algebra.errors import InputError, LimitError
from algebra.semantics.algebra import Algebra
from algebra.syntax.terms import Apply, Const, Term, Var
from algebra.typing import Value

_COUNTED = 1 << 23  # edges along which whole numbers of any size are added


class Preimages:
    """Reading the variables one by one leads from state 0 to a state that stands for the term's value.

    A state holds the values of the subterms that are known so far and still needed. Along a fold that is the value so
    far, so a long term needs far fewer states than it has assignments. `Lifted.preimages` makes one, without torch.

    Attributes:
        steps: For each variable, `[states, values]`: the state of the next layer to which each of its values leads.
        values: The term's value in each state of the last layer.

    >>> from algebra import Lifted, Seq, Sort, sum_of
    >>> graph = Lifted(Algebra(), sum_of(Var("bits", Seq(Sort("Bit", [0, 1]), 3)))).preimages()
    >>> graph.sizes, graph.widths
    ({0: 1, 1: 3, 2: 3, 3: 1}, [1, 2, 3, 4])
    """

    def __init__(self, algebra: Algebra, term: Term, variables: Sequence[Var]) -> None:
        self.steps, last = _layers(algebra, term, variables)
        self.values, merged = merge_equal(boxed(items(last)))
        self.steps[-1] = merged[self.steps[-1]]
        self._places = {hashable(value): place for place, value in enumerate(self.values)}

    @property
    def widths(self) -> list[int]:
        """The number of states in each layer, from the one before any variable is read."""
        return [*map(len, self.steps), len(self.values)]

    @functools.cached_property
    def sizes(self) -> dict[Value, int]:
        """For each value of the term, exactly how many assignments give it."""
        if (edges := sum(step.size for step in self.steps)) > _COUNTED:
            raise LimitError(f"counting the assignments takes {edges:,} additions, and the limit is {_COUNTED:,}")
        counts = np.ones(1, object)
        for step, width in zip(self.steps, self.widths[1:], strict=True):
            before, counts = counts, np.zeros(width, object)
            np.add.at(counts, step, before[:, None])
        return dict(zip(self._places, counts.tolist(), strict=True))

    def leading_to(self, values: Iterable[Value]) -> list[np.ndarray]:
        """For each variable, the edges (state, position of its value, next state) on the paths to these values."""
        alive, found = np.zeros(len(self.values), bool), []
        alive[[self._places[key] for key in map(hashable, values) if key in self._places]] = True
        for step in reversed(self.steps):
            useful = alive[step]
            found.append(np.column_stack([*useful.nonzero(), step[useful]]))
            alive = useful.any(axis=1)
        return found[::-1]

    def path_to(self, layer: int, state: int) -> list[int]:
        """The positions of some values of the first variables that lead to this state of that layer."""
        positions = []
        for step in reversed(self.steps[:layer]):
            state, position = divmod(int((step == state).argmax()), step.shape[1])
            positions.append(position)
        return positions[::-1]


def _layers(algebra: Algebra, term: Term, variables: Sequence[Var]) -> tuple[list[np.ndarray], np.ndarray]:
    """The steps, and the term's value in each last state. Within a layer, codes are `[states, values]`."""
    due, needed_until = _schedule(term, variables)
    limits = Limits()
    tables, steps, has_tuples, edges = Tables(limits), [], [], 0
    constants: dict[Term, Coded] = {}
    for part in due[-1]:
        constants[part] = _computed(algebra, part, [constants[arg] for arg in part.args], tables)
    live: dict[Term, Coded] = {}
    states = 1
    for layer, variable in enumerate(variables):
        shape = (states, len(variable.sort.carrier))
        edges += shape[0] * shape[1]
        limits.check_table(shape[0] * shape[1], f"the graph of pre-images at its variable {layer + 1}")
        limits.check_total(edges, "the graph of pre-images")
        has_tuples.append(len(live) > 1)
        live[variable] = Coded.along(variable.sort.carrier, 1, 2)
        for part in due[layer]:
            live[part] = _computed(algebra, part, [live.get(arg) or constants[arg] for arg in part.args], tables)
        codes = {p: np.broadcast_to(live[p].codes, shape).ravel() for p in live if needed_until.get(p, -1) > layer}
        sample, successors = distinct_rows(list(codes.values()), shape[0] * shape[1])
        live = {part: Coded(live[part].values, column[sample, None]) for part, column in codes.items()}
        steps.append(successors.reshape(shape).astype(np.int32))
        states = len(sample)
    for layer in reversed(np.flatnonzero(has_tuples)):  # beginnings that no ending tells apart share a state
        steps[layer], merged = np.unique(steps[layer], axis=0, return_inverse=True)
        steps[layer - 1] = merged.ravel()[steps[layer - 1]]
    return steps, to_numpy((live.get(term) or constants[term]).gather((states, 1)))


def _schedule(term: Term, variables: Sequence[Var]) -> tuple[dict[int, list[Term]], dict[Term, int]]:
    """The subterms that each variable completes, with the constant ones under -1; and where each is last used."""
    known_at: dict[Term, int] = {variable: layer for layer, variable in enumerate(variables)}
    due, needed_until = defaultdict(list), {term: len(variables)}
    for part in term.subterms():
        if part not in known_at:
            known_at[part] = max((known_at[arg] for arg in part.args), default=-1)
            due[known_at[part]].append(part)
        for arg in part.args:
            needed_until[arg] = max(needed_until.get(arg, -1), known_at[part])
    return due, needed_until


def _computed(algebra: Algebra, term: Term, args: Sequence[Coded], tables: Tables) -> Coded:
    if isinstance(term, Const):
        return Coded(as_column([term.value]), np.zeros((1, 1), int))
    if not isinstance(term, Apply):
        raise InputError(f"pre-images are those of a term without quantifiers, unlike {term!r}")
    shapes = [arg.codes.shape for arg in args]
    axes = [int(columns > 1) for _, columns in shapes]
    if set(axes) == {0, 1} and all(min(shape) == 1 < max(shape) for shape in shapes):  # rows come back along a fold
        columns = [to_numpy(arg.values)[arg.codes.ravel()] for arg in args]
        return Coded(*tables.of(algebra.operator(term), list(zip(axes, columns, strict=True))))
    found = tabulate(algebra.operator(term), args)
    return Coded(found.values, np.atleast_2d(found.codes))
