"""An example's value as a function of its hidden labels."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from algebra.arrays.coded import Coded
from algebra.arrays.codes import distinct_rows
from algebra.arrays.columns import Column
from algebra.errors import InputError, LimitError
from algebra.laws.coder import Coder, classes_of
from algebra.semantics.algebra import Algebra
from algebra.semantics.examples import Data, Example, Examples, parts
from algebra.semantics.objective import Objective
from algebra.semantics.reference import groundings
from algebra.syntax.expansion import without_quantifiers
from algebra.syntax.functions import quantified_variables
from algebra.syntax.sorts import Sort
from algebra.syntax.terms import Apply, Term, Var
from algebra.syntax.traversal import postorder

_MAX_GROUNDINGS = 5000
_MAX_PAIRS = 1 << 22


@dataclass(frozen=True)
class Group:
    """Examples of one term, with the same variables pinned and the same number of objects of each sort."""

    term: Term
    pinned: frozenset[Var]
    counts: Mapping[Sort, int]
    columns: Mapping[Var, Coded]  # of the pinned variables and the objects; empty if only a term was given


def groups(data: Data) -> Iterator[Group]:
    singles: dict[tuple[Term, frozenset[Var], frozenset[Sort]], list[Example]] = defaultdict(list)
    batches = []
    for part in parts(data):
        if isinstance(part, Example):
            singles[part.term, frozenset(part.pin), frozenset(part.objects)].append(part)
        else:
            batches.append(part)
    for (term, pinned, sorts), rows in singles.items():
        objects = {sort: [row.objects[sort] for row in rows] for sort in sorts}
        pin = {variable: [row.pin[variable] for row in rows] for variable in pinned}
        if pin or objects:
            batches.append(Examples(term, pin, objects))
        else:
            yield Group(term, pinned, {}, {})
    for batch in filter(len, batches):
        sample, kind = distinct_rows([objects.count for objects in batch.objects.values()], len(batch))
        for number, first in enumerate(sample):
            chosen = np.flatnonzero(kind == number)
            counts = {sort: int(objects.count[first]) for sort, objects in batch.objects.items()}
            columns = {variable: Coded(column, chosen, False) for variable, column in batch.pin.items()}
            for sort, members in batch.objects.items():
                for n in range(counts[sort]):
                    columns[_object(sort, n)] = Coded(members.pool, members.index[members.start[chosen] + n], False)
            yield Group(batch.term, frozenset(batch.pin), counts, columns)


def grounded(task: Objective, group: Group, algebra: Algebra) -> Term:
    """The example's value as one term without search or quantifiers. `algebra` gains the `min` and `max` for it."""

    def best(opt: str, terms: Sequence[Term]) -> Term:
        sort = terms[0].sort
        name = f"{opt} of {sort}"
        symbol = algebra.symbols.get(name) or algebra.define(name, [sort, sort], sort, min if opt == "min" else max)
        *_, last = itertools.accumulate(dict.fromkeys(terms), symbol)
        return last

    objects = {sort: range(count) for sort, count in group.counts.items()}
    example = Example(group.term, objects, dict.fromkeys(group.pinned))
    ranging = [*example.searched, *quantified_variables(group.term)]
    if math.prod(group.counts.get(variable.sort, 1) for variable in ranging) > _MAX_GROUNDINGS:
        raise LimitError(f"{group.term!r} has more than {_MAX_GROUNDINGS:,} ways to choose its objects")
    term = without_quantifiers(group.term, {sort: [_object(sort, n) for n in objects[sort]] for sort in objects})
    ways = groundings(example, task.grounding)
    cases = [term.substitute({variable: _object(variable.sort, n) for variable, n in way.items()}) for way in ways]
    if not cases:
        raise InputError(f"an example's objects allow no {task.grounding} grounding of {group.term!r}")
    return best(task.opt, cases)


def _object(sort: Sort, number: int) -> Var:
    return Var(f"{sort.name} {number}", sort)


class Shape:
    """A term over `slots`, the subterms that stand for hidden labels, and over the variables of its `context`."""

    def __init__(self, algebra: Algebra, term: Term, latent: set[Term], sort: Sort) -> None:
        self.term, self.coder = term, Coder(algebra, 1 << 16)
        self.nodes = postorder([term], lambda t: () if t in latent else t.args)
        self.slots = [t for t in self.nodes if t in latent]
        self.context = [t for t in self.nodes if isinstance(t, Var) and t not in latent]
        self.labels = self.coder.carrier(sort)
        self._numbers: dict[Hashable, int] = {}

    def outcome(self, labels: Sequence[np.ndarray], context: Mapping[Var, Coded]) -> np.ndarray:
        """Codes that are equal where the term's values are, given each slot's positions in the carrier."""
        known = {slot: Coded(self.labels, codes) for slot, codes in zip(self.slots, labels, strict=True)}
        return classes_of(self.coder.values([self.term], {**context, **known})[self.term], self._numbers)

    @property
    def is_tree(self) -> bool:
        """Whether each label and each variable is used once."""
        uses = [arg for node in self.nodes if node not in self.slots for arg in node.args if arg.variables]
        return len(uses) == len(set(uses))

    def pairs(self, term: Term, h: np.ndarray, ranges: Mapping[Var, Column]) -> Coded:
        """As codes `[2, n]`, each pair of a value of `term` and its value once `h` is applied to the labels.

        Arguments are taken to be independent, so for a term that is not a tree some pairs may never occur.
        """
        found: dict[Term, Coded] = {}
        for t in postorder([term], lambda t: () if t in self.slots else t.args):
            if t in self.slots:
                found[t] = Coded(self.labels, np.stack([np.arange(len(h)), h]))
            elif isinstance(t, Var):
                found[t] = Coded(ranges[t], np.tile(np.arange(len(ranges[t])), (2, 1)))
            else:
                sizes = [found[arg].codes.shape[1] for arg in t.args]
                if math.prod(sizes) > _MAX_PAIRS:
                    raise LimitError(f"{t!r} takes too many values to compare all tuples; count on those seen")
                grid = np.indices(sizes).reshape(len(sizes), math.prod(sizes))
                args = [
                    Coded(found[a].values, found[a].codes[:, rows], False) for a, rows in zip(t.args, grid, strict=True)
                ]
                whole = self.coder.call(self.coder.algebra.operator(t), args) if isinstance(t, Apply) and args else None
                whole = whole or self.coder.values([t], {})[t]
                shape = (2, grid.shape[1])
                sample = distinct_rows([*np.broadcast_to(classes_of(whole, {}) + 1, shape)], shape[1])[0]
                found[t] = Coded(whole.values, np.broadcast_to(whole.codes, shape)[:, sample])
        return found[term]
