"""Minibatches: their order within an epoch, and the forms in which a user may give one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from algebra.arrays.columns import to_numpy
from algebra.errors import InputError, brief
from algebra.fit.problem import Problem
from algebra.semantics.examples import Example, Examples
from algebra.typing import ColumnLike

Batch = np.ndarray | Sequence[Example | Examples]  # example numbers, or examples that are not in the corpus


def epoch(problem: Problem, rows: np.ndarray, steps: int, rng: np.random.Generator, bucketed: bool) -> Iterator[Batch]:
    """One pass over the examples at `rows` in random order, or over the user's loader."""
    options = problem.training
    if options.loader is not None:
        return (as_batch(batch, problem) for batch in options.loader)
    if options.together is None and bucketed and len(rows) >= 2 * steps:
        return (rows[places] for places in bucketed_minibatches(problem.corpus.shape_of[rows], steps, rng))
    if options.together is None:
        return iter(np.array_split(rng.permutation(rows), steps))
    return iter(grouped_minibatches(np.unique(options.together, return_inverse=True)[1], steps, rng))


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
