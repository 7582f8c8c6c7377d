"""The methods of inference that the parts of one question share."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

from algebra.arrays.columns import Column
from algebra.engine.corpus import Shape
from algebra.engine.probability.inference import Inference, Known, Query
from algebra.engine.probability.methods import check_method, choose
from algebra.engine.rules.structures import Structures
from algebra.syntax.terms import Term


class Methods:
    """The methods that one question has chosen, which all its parts share."""

    def __init__(self, method: str) -> None:
        check_method(method)
        self.method = method
        self.estimates: set[str] = set()
        self.structures: dict[Shape, Structures[Any]] = {}  # the groundings of rules, of a type from a higher module
        self._chosen: dict[Hashable, Inference] = {}

    def prepared(self, query: Query, column_of: Callable[[Term], Column]) -> tuple[Inference, Known]:
        key = (query.term, query.outcomes, *query.draws)
        inference = self._chosen.get(key)
        if inference is not None and not inference.covers({term: column_of(term) for term in inference.known}):
            del self._chosen[key]
        inference = self.made(key, lambda: choose(query, self.method))
        return inference, {term: column_of(term) for term in inference.known}

    def made(self, key: Hashable, make: Callable[[], Inference]) -> Inference:
        if key not in self._chosen:
            self._chosen[key] = make()
        if not self._chosen[key].exact:
            self.estimates.add(self._chosen[key].method)
        return self._chosen[key]
