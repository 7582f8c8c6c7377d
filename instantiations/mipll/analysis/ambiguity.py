"""The two conditions of Wang, Tsamoura and Roth under which bag labels determine the labels of instances."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from algebra import Apply, LimitError, OperatorError, Preimages
from algebra.typing import Value
from instantiations.mipll.layer import over_labels
from instantiations.mipll.operators import Operator, is_folded

_PAIRS = 1 << 23  # of states, followed through one position
_PROBED = 4  # labels that fill the rest of a bag in the quick search


class Sigma:
    """An operator on bags of `size` labels in 0..classes-1. `step` takes two values if it is folded, or else a bag."""

    def __init__(self, operator: Operator, size: int, classes: int) -> None:
        self.size, self.classes, self.folded = size, classes, is_folded(operator, size)
        algebra, term = over_labels(operator, 2 if self.folded else size, classes)
        assert isinstance(term, Apply)
        self.step = algebra.operator(term)

    def __call__(self, labels: Sequence[int]) -> Value:
        return functools.reduce(self.step, labels) if self.folded else self.step(*labels)


@dataclass(frozen=True)
class Collision:
    """Two tuples of labels with one bag label."""

    first: tuple[int, ...]
    second: tuple[int, ...]
    value: Value

    def __str__(self) -> str:
        return f"{_shown(self.first)} and {_shown(self.second)} both give {self.value!r}"


def _shown(labels: tuple[int, ...]) -> str:
    return str(labels) if len(labels) <= 8 else f"({', '.join(map(str, labels[:6]))}, ...)"


def diagonal_collision(sigma: Sigma) -> Collision | None:
    """Two bags of one label each that the operator does not tell apart. None if it is M-unambiguous."""
    bags = [(label,) * sigma.size for label in range(sigma.classes)]
    same = _repeat(map(sigma, bags))
    return same and Collision(bags[same[0]], bags[same[1]], sigma(bags[same[0]]))


def position_collisions(sigma: Sigma, graph: Preimages | LimitError) -> int | list[Collision]:
    """A position at which every change of label changes the bag label. If none does, a collision at each position.

    Without the graph, only collisions can be found; its error is raised if that leaves the question open.
    """
    found = []
    probed = _probe(sigma) if sigma.folded else {}
    for position in reversed(range(sigma.size)):
        meeting = probed.get(position)
        if meeting is None:
            if isinstance(graph, LimitError):
                raise graph
            meeting = _search(graph, position)
        if meeting is None:
            return position
        found.append(meeting)
    collisions = []
    for before, a, b, after in reversed(found):
        rest = (*after, *[0] * (sigma.size - len(before) - 1 - len(after)))
        collisions.append(Collision((*before, a, *rest), (*before, b, *rest), sigma((*before, a, *rest))))
    return collisions


Meeting = tuple[Sequence[int], int, int, Sequence[int]]  # labels before, two rivals, and those after which they agree


def _probe(sigma: Sigma) -> dict[int, Meeting]:
    """Collisions among equal neighbours. An absorbing label gives them at once, however many values there are."""
    found: dict[int, Meeting] = {}
    labels = range(sigma.classes)
    for filler in sorted({*labels[: _PROBED // 2], *labels[-_PROBED // 2 :]}):
        reached: list[Value] = list(labels)
        for position in range(sigma.size):
            if len(found) == sigma.size:
                return found
            after = [filler] * (position + 1 < sigma.size)
            if position not in found and (same := _repeat(sigma([value, *after]) for value in reached)):
                found[position] = ([filler] * position, *same, after)
            if after:
                reached = [sigma.step(reached[filler], label) for label in labels]
    return found


def _search(graph: Preimages, position: int) -> Meeting | None:
    """Follow every pair of states that two labels at this position lead to, until a pair meets."""
    step = graph.steps[position]
    size, classes = len(graph.steps), step.shape[1]
    ordered = np.sort(step, axis=1)
    if len(merging := np.flatnonzero((ordered[:, 1:] == ordered[:, :-1]).any(axis=1))):
        state = int(merging[0])
        a, b = np.argwhere(np.triu(step[state, :, None] == step[state], 1))[0].tolist()
        return graph.path_to(position, state), a, b, []
    if position + 1 == size:
        return None
    low, high = np.triu_indices(classes, 1)
    _check_pairs(len(step) * len(low))
    left, right, sources = step[:, low].ravel(), step[:, high].ravel(), []
    for later in range(position + 1, size):
        step = graph.steps[later]
        sources.append(
            np.unique(
                np.minimum(left, right).astype(np.int64) * len(step) + np.maximum(left, right), return_index=True
            )[1]
        )
        _check_pairs(len(sources[-1]) * classes)
        left, right = step[left[sources[-1]]].ravel(), step[right[sources[-1]]].ravel()
        if (left == right).any():
            pair = int((left == right).argmax())
            after: list[int] = []
            for source in reversed(sources):
                after.insert(0, pair % classes)
                pair = int(source[pair // classes])
            state, rivals = divmod(pair, len(low))
            return graph.path_to(position, state), int(low[rivals]), int(high[rivals]), after
    return None


def _check_pairs(count: int) -> None:
    if count > _PAIRS:
        raise LimitError(f"{count:,} pairs of partial results would have to be compared, and the limit is {_PAIRS:,}")


def _repeat(values: Iterable[Value]) -> tuple[int, int] | None:
    """The places of the first two equal values."""
    seen: dict[Value, int] = {}
    for place, value in enumerate(values):
        if not isinstance(value, Hashable):
            raise OperatorError(f"the operator gives a {type(value).__name__}, but a bag label must be hashable")
        if seen.setdefault(value, place) != place:
            return seen[value], place
    return None
