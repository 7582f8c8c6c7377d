"""The tuples of labels that an operator maps to each bag label, held as the paths of a layered graph."""

from __future__ import annotations

import functools
import itertools
import numbers
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from algebra import Apply, InputError, LimitError, OperatorError
from instantiations.mipll.layer import over_labels
from instantiations.mipll.operators import Operator, function_of, is_folded

_CALLS = 1 << 20  # of the operator
_STATES = 1 << 23  # in all layers
_COUNTED = 1 << 23  # edges along which whole numbers of any size are added


class Sigma:
    """An operator on bags of `size` labels in 0..classes-1. `step` takes two values if it is folded, or else a bag."""

    def __init__(self, operator: Operator, size: int, classes: int) -> None:
        self.size, self.classes = whole("the bag size", size, 1), whole("classes", classes, 2)
        self.operator, self.folded = function_of(operator), is_folded(operator, size)
        algebra, term = over_labels(operator, 2 if self.folded else size, classes)
        assert isinstance(term, Apply)
        self.step: Callable[..., Any] = algebra.operator(term)

    def __call__(self, labels: Sequence[int]) -> Any:
        return functools.reduce(self.step, labels) if self.folded else self.step(*labels)


class Preimages:
    """Reading a bag's labels one by one leads from state 0 to a state that stands for its bag label.

    `layers[i]` holds the states after i labels, in order, and `values` the bag label of each state of the last layer.
    A state of a folded operator is the value so far, so a long bag needs far fewer states than it has tuples.
    """

    def __init__(self, sigma: Sigma) -> None:
        self.size, self.classes = sigma.size, sigma.classes
        self._successors, self.layers, self.values = (_folded if sigma.folded else _tabled)(sigma)
        self._places = {value: place for place, value in enumerate(self.values)}

    def step(self, position: int) -> np.ndarray:
        """`[states, classes]`: where each label leads, with states numbered within their layers."""
        return np.searchsorted(self.layers[position + 1], self._successors[self.layers[position]])

    @functools.cached_property
    def edges(self) -> int:
        return sum(map(len, self.layers[:-1])) * self.classes

    @functools.cached_property
    def sizes(self) -> dict[Any, int]:
        """The number of tuples for each bag label."""
        if self.edges > _COUNTED:
            raise LimitError(f"counting the tuples takes {self.edges:,} additions, and the limit is {_COUNTED:,}")
        counts = np.ones(1, object)
        for position in range(self.size):
            before, counts = counts, np.zeros(len(self.layers[position + 1]), object)
            np.add.at(counts, self.step(position), before[:, None])
        return dict(zip(self.values, counts.tolist(), strict=True))

    def ends(self, candidates: Iterable[Any]) -> list[int]:
        """The states of the last layer that stand for one of these bag labels."""
        return sorted({self._places[value] for value in candidates if value in self._places})

    def leading_to(self, candidates: Iterable[Any]) -> list[np.ndarray]:
        """For each position, the rows (state, label, next state) on the paths to one of these bag labels."""
        alive, found = np.zeros(len(self.values), bool), []
        alive[self.ends(candidates)] = True
        for position in reversed(range(self.size)):
            step = self.step(position)
            useful = alive[step]
            found.append(np.column_stack([*useful.nonzero(), step[useful]]))
            alive = useful.any(axis=1)
        return found[::-1]

    def tuples(self, candidates: Iterable[Any]) -> Iterator[tuple[int, ...]]:
        """The pre-image of these bag labels, in order, found only as needed."""
        edges = self.leading_to(candidates)
        begun: list[tuple[int, tuple[int, ...]]] = [(0, ())]
        while begun:
            state, labels = begun.pop()
            if len(labels) == self.size:
                yield labels
            else:
                layer = edges[len(labels)]
                begun += [(after, (*labels, label)) for _, label, after in layer[layer[:, 0] == state][::-1].tolist()]

    def prefix(self, position: int, state: int) -> list[int]:
        """Some labels that lead to this state of that layer."""
        labels = []
        for earlier in reversed(range(position)):
            state, label = divmod(int((self.step(earlier) == state).argmax()), self.classes)
            labels.append(label)
        return labels[::-1]


def preimages(operator: Operator, size: int, classes: int) -> Preimages:
    """Made at the first use of each function object."""
    return _cached(function_of(operator), whole("the bag size", size, 1), whole("classes", classes, 2))


@functools.lru_cache(maxsize=16)
def _cached(operator: Operator, size: int, classes: int) -> Preimages:
    return Preimages(Sigma(operator, size, classes))


def whole(name: str, value: Any, least: int) -> int:
    if not isinstance(value, numbers.Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def candidate_sets(s: Any, count: int | None = None) -> list[frozenset[Any]]:
    """A set for each of `count` bags, from labels `[N]`, candidates `[N, K]` or a list of collections."""
    rows = s.tolist() if hasattr(s, "tolist") else s
    if not isinstance(rows, Sequence) or isinstance(rows, str) or getattr(s, "ndim", 1) > 2:
        raise InputError("s must hold a label, or a set of candidates, for each bag")
    if count is not None and len(rows) != count:
        raise InputError(f"there are {count} bags, but s has {len(rows)} rows")
    found = []
    for number, row in enumerate(rows):
        given = row.tolist() if hasattr(row, "tolist") else row
        listed = given if isinstance(given, list | tuple | set | frozenset | range) else [given]
        if not all(isinstance(label, Hashable) and label == label for label in listed):
            raise InputError(f"row {number}: {given!r} is neither a label nor a set of candidates")
        found.append(frozenset(listed))
    return found


Graph = tuple[np.ndarray, list[np.ndarray], list[Any]]


def _folded(sigma: Sigma) -> Graph:
    labels = range(sigma.classes)
    values: list[Any] = [None, *labels]
    states = {label: label + 1 for label in labels}
    successors, layers = np.arange(1, sigma.classes + 1)[None], [np.zeros(1, np.int64)]
    total = 0
    for position in range(sigma.size):
        if position:
            if len(values) * sigma.classes > _CALLS + sigma.classes:
                raise LimitError(f"the first {position} labels already give {len(values) - 1:,} values, too many")
            if fresh := values[len(successors) :]:
                rows = _numbered([sigma.step(value, label) for value in fresh for label in labels], states, first=1)
                values += itertools.islice(states, len(values) - 1, None)
                successors = np.concatenate([successors, rows.reshape(-1, sigma.classes)])
        layers.append(np.flatnonzero(np.bincount(successors[layers[-1]].ravel())))
        if (total := total + len(layers[-1])) > _STATES:
            raise LimitError(f"the first {position + 1} labels already give over {_STATES:,} partial results")
    return successors, layers, [values[state] for state in layers[-1].tolist()]


def _tabled(sigma: Sigma) -> Graph:
    """From the whole table. Beginnings that no ending tells apart share a state."""
    if sigma.classes**sigma.size > _CALLS:
        raise LimitError(
            f"an operator that is not folded is called on all {sigma.classes}^{sigma.size} tuples, "
            f"and the limit is {_CALLS:,}"
        )
    places: dict[Any, int] = {}
    codes = _numbered(itertools.starmap(sigma.step, itertools.product(range(sigma.classes), repeat=sigma.size)), places)
    steps: list[np.ndarray] = []
    for _ in range(sigma.size):
        rows, codes = np.unique(codes.reshape(-1, sigma.classes), axis=0, return_inverse=True)
        steps.insert(0, rows)
    starts = np.cumsum([0, *map(len, steps), len(places)])
    successors = np.concatenate([rows + start for rows, start in zip(steps, starts[1:], strict=False)])
    return successors, [np.arange(*span) for span in itertools.pairwise(starts)], list(places)


def _numbered(results: Iterable[Any], known: dict[Any, int], first: int = 0) -> np.ndarray:
    return np.array([known.setdefault(hashable(result), len(known) + first) for result in results], np.int64)


def hashable(result: Any) -> Any:
    try:
        hash(result)
    except TypeError:
        raise OperatorError(f"the operator gives a {type(result).__name__}, but a bag label must be hashable") from None
    return result
