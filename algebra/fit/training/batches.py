"""Minibatches: their order within an epoch, and the forms in which a user may give one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch

from algebra.arrays.columns import to_numpy
from algebra.errors import InputError, brief
from algebra.fit.problem import Problem
from algebra.runtime.devices import seed_torch
from algebra.runtime.distributed import Processes
from algebra.semantics.examples import Example, Examples
from algebra.typing import ColumnLike

Batch = np.ndarray | Sequence[Example | Examples]  # example numbers, or examples that are not in the corpus


class EpochOrder(NamedTuple):
    """One pass, in so many steps, over the examples at `rows` in random order, or over the user's loader."""

    problem: Problem
    rows: np.ndarray
    steps: int
    bucketed: bool

    def seeded(self, epoch: int, processes: Processes, device: torch.device) -> Iterator[Batch]:
        """The minibatches of an epoch. Before each, torch is seeded by the number of its step."""
        seed, first = self.problem.seed, epoch * self.steps
        seed_torch([seed, epoch, 1], device)
        drawn = self._drawn(np.random.default_rng([seed, epoch]))
        for step in range(first, first + self.steps):
            seed_torch([seed, step, 2], device)  # a loader must draw the same in all processes, and dropout must not
            if (batch := next(drawn, None)) is None:
                raise InputError(f"the loader gave {step - first} minibatches, but its length is {self.steps}")
            if processes.size > 1:
                seed_torch([seed, step, 3 + processes.rank], device)
            yield batch

    def _drawn(self, rng: np.random.Generator) -> Iterator[Batch]:
        problem, rows, steps, options = self.problem, self.rows, self.steps, self.problem.training
        if options.loader is not None:
            return (as_batch(batch, problem) for batch in options.loader)
        if options.together is not None:
            return iter(grouped_minibatches(np.unique(options.together, return_inverse=True)[1], steps, rng))
        if self.bucketed and len(rows) >= 2 * steps:
            return (rows[places] for places in bucketed_minibatches(problem.corpus.shape_of[rows], steps, rng))
        return iter(np.array_split(rng.permutation(rows), steps))


def grouped_minibatches(groups: np.ndarray, steps: int, rng: np.random.Generator) -> list[np.ndarray]:
    """One epoch of whole groups in random order. `groups` numbers them from 0, and has `steps` or more."""
    rank = rng.permutation(groups.max() + 1)[groups]
    ends = np.bincount(rank).cumsum()
    return np.split(np.argsort(rank, kind="stable"), ends[np.arange(1, steps) * len(ends) // steps - 1])


def bucketed_minibatches(shapes: np.ndarray, steps: int, rng: np.random.Generator) -> list[np.ndarray]:
    """One epoch of places in `shapes`. Each half of a minibatch has one shape, where there are enough examples."""
    places = rng.permutation(len(shapes))
    halves = np.array_split(places[np.argsort(shapes[places], kind="stable")], 2 * steps)
    return [np.concatenate([halves[a], halves[b]]) for a, b in rng.permutation(2 * steps).reshape(steps, 2)]


def sample_rows(problem: Problem, batches: int) -> list[np.ndarray]:
    """A few minibatches of example numbers on which to measure something. They are the same in every run."""
    options, count, rng = problem.training, len(problem.corpus), np.random.default_rng(problem.seed)
    groups = np.arange(count) if options.together is None else np.unique(options.together, return_inverse=True)[1]
    return grouped_minibatches(groups, min(-(-count // options.batch_size), groups.max() + 1), rng)[:batches]


def as_batch(batch: object, problem: Problem) -> Batch:
    """From example numbers, examples, or columns for the pinned variables: a tuple in their order, or a dict."""
    count = len(problem.corpus)
    if batch is None:
        return np.arange(count)
    if isinstance(batch, Example | Examples):
        return [batch]
    if isinstance(batch, list | tuple) and batch and all(isinstance(part, Example | Examples) for part in batch):
        return batch
    if isinstance(batch, Mapping) or (isinstance(batch, list | tuple) and batch and hasattr(batch[0], "__len__")):
        return [_from_columns(batch, problem.examples)]
    rows = np.asarray(to_numpy(batch))
    if rows.ndim != 1 or rows.dtype.kind not in "iu" or not len(rows) or rows.min() < 0 or rows.max() >= count:
        raise InputError(
            f"a minibatch is an Examples, a tuple of columns, or some example numbers below {count}, not {brief(batch)}"
        )
    return rows


def _from_columns(
    columns: Mapping[object, ColumnLike] | Sequence[ColumnLike], parts: Sequence[Example | Examples]
) -> Examples:
    if len(parts) > 1 or parts[0].objects:
        raise InputError(
            "a minibatch of columns needs the examples as one Examples without objects; "
            "otherwise give example numbers, or a `collate_fn` that returns Examples"
        )
    variables = list(parts[0].pin)
    if isinstance(columns, Mapping):
        found = {v: columns[key] for v in variables for key in (v, v.name) if key in columns}
    else:
        found = dict(zip(variables, columns, strict=True)) if len(columns) == len(variables) else {}
    if len(found) != len(variables):
        raise InputError(f"a minibatch needs one column for each of {', '.join(v.name for v in variables)}")
    return Examples(parts[0].term, found)


def example_weights(weights: Sequence[object] | None, parts: Sequence[Example | Examples]) -> np.ndarray | None:
    """A weight for each example, from a number or a column for each item of the list of examples."""
    if weights is None:
        return None
    sizes = [1 if isinstance(part, Example) else len(part) for part in parts]
    try:
        if len(parts) == 1 and len(weights) == sizes[0]:
            weights = [weights]
        spread = [np.broadcast_to(np.asarray(to_numpy(w), float), size) for w, size in zip(weights, sizes, strict=True)]
    except (TypeError, ValueError):
        raise InputError(
            f"`weights` needs a number or a column for each of the {len(parts)} groups of examples"
        ) from None
    joined = np.concatenate(spread)
    if not np.isfinite(joined).all() or joined.min() < 0 or not joined.any():
        raise InputError("`weights` must be finite and not negative, and some must be positive")
    return joined
