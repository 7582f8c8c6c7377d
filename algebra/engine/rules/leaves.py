"""Running the networks on the leaves of many groundings, with one call for all leaves of one form."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from algebra.arrays.columns import Column, as_column, join
from algebra.engine.corpus import Corpus
from algebra.engine.pins import Indexed, Nested, descend
from algebra.engine.rules.store import Literal
from algebra.engine.rules.structures import Request, origin_of
from algebra.syntax.terms import Apply, Const, Term, Var


@dataclass
class Slot:
    """The data at one place of the leaves of one form. They are all literals, or all in one column."""

    terms: Sequence[Term]
    literals: Column | None = None
    paths: np.ndarray | None = None

    def at(self, corpus: Corpus, rows: np.ndarray) -> Indexed:
        """The value for each example and leaf."""
        first = self.terms[0]
        if isinstance(first, Literal | Const):
            if self.literals is None:
                self.literals = as_column([term.value for term in self.terms])  # type: ignore[attr-defined]
            return Indexed(self.literals, np.tile(np.arange(len(self.terms)), len(rows)))
        assert isinstance(first, Var)
        pinned = corpus.pinned(first)
        if not isinstance(pinned, Nested):
            return pinned.at(rows.repeat(len(self.terms)))
        if self.paths is None:
            self.paths = np.array([corpus.pinned(term).path for term in self.terms]).T  # type: ignore[arg-type,union-attr]
        return Indexed(pinned.data, descend(pinned.levels, self.paths, rows[:, None]).ravel())


class Form(NamedTuple):
    """Leaves that differ only in their data: one of them, the number of each, and the data from left to right."""

    sample: Term
    numbers: np.ndarray
    slots: list[Slot]


def forms_of(leaves: Sequence[Term]) -> dict[Hashable, Form]:
    alike: dict[Hashable, list[int]] = defaultdict(list)
    for number, leaf in enumerate(leaves):
        alike[_form(leaf)].append(number)
    return {
        key: Form(
            leaves[numbers[0]],
            np.array(numbers),
            list(map(Slot, zip(*(_data(leaves[n]) for n in numbers), strict=True))),
        )
        for key, numbers in alike.items()
    }


class Outputs(NamedTuple):
    """The networks' results for one form.

    Attributes:
        sample: One leaf of the form.
        column: A row for each leaf in each example.
        inputs: The data of each row.
        shares: For each grounding that has such leaves, its number and theirs. Its rows come example by example.
    """

    sample: Term
    column: Column
    inputs: list[Indexed]
    shares: list[tuple[int, np.ndarray]]


def run_networks(request: Request, groundings: Sequence[tuple[dict[Hashable, Form], np.ndarray]]) -> Iterator[Outputs]:
    """`groundings` has the forms of each, and the places in the batch of its examples."""
    users: dict[Hashable, list[tuple[int, Form, np.ndarray]]] = defaultdict(list)
    for number, (forms, places) in enumerate(groundings):
        for key, form in forms.items():
            users[key].append((number, form, places))
    for found in users.values():
        sample = found[0][1].sample
        owner = np.concatenate([places.repeat(len(form.numbers)) for _, form, places in found])
        values = [[slot.at(request.corpus, request.rows[places]) for slot in form.slots] for _, form, places in found]
        inputs = [_end_to_end(parts) for parts in zip(*values, strict=True)]
        column = _evaluated(sample, iter(inputs), request.call, owner).gather()
        yield Outputs(sample, column, inputs, [(number, form.numbers) for number, form, _ in found])


def _form(term: Term) -> Hashable:
    if isinstance(term, Apply):
        return term.symbol, *map(_form, term.args)
    return "literal" if isinstance(term, Literal | Const) else origin_of(term)  # type: ignore[arg-type]


def _data(term: Term) -> list[Term]:
    return [datum for arg in term.args for datum in _data(arg)] if isinstance(term, Apply) else [term]


def _evaluated(term: Term, inputs: Iterator[Indexed], call: Callable[..., Indexed], owner: np.ndarray) -> Indexed:
    if not isinstance(term, Apply):
        return next(inputs)
    return call(term, [_evaluated(arg, inputs, call, owner) for arg in term.args], owner)


def _end_to_end(values: Sequence[Indexed]) -> Indexed:
    if all(value.data is values[0].data for value in values):
        return Indexed(values[0].data, np.concatenate([value.places() for value in values]))
    offsets = np.cumsum([0, *(len(value.data) for value in values)])
    places = [value.places() + offset for value, offset in zip(values, offsets, strict=False)]
    return Indexed(join([value.data for value in values]), np.concatenate(places))
