"""What tells one fit from another, so that a checkpoint is resumed only by the fit that wrote it."""

from __future__ import annotations

import dataclasses
import hashlib
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from algebra.engine.corpus import Corpus
from algebra.laws import Law
from algebra.learning.training import Training
from algebra.semantics.columns import Column, items, take, to_numpy
from algebra.semantics.objective import Objective
from algebra.syntax.terms import Apply

_SAMPLED_BYTES = 1 << 26  # of each column
_SAMPLED_OBJECTS = 4096
_NOT_COMPARED = (
    "checkpoint",
    "checkpoint_seconds",
    "keep_checkpoint",
    "resume",
    "device",
    "watch",
    "loss",
    "together",
    "verdict",
)


def identity(
    task: Objective, corpus: Corpus, laws: Sequence[Law], seed: int, ties: bool, training: Training
) -> dict[str, Any]:
    """Operators are seen only by name, and large columns in a sample."""
    digest = hashlib.sha256(corpus.shape_of.tobytes())
    for shape in corpus.shapes:
        digest.update(repr(shape.term).encode())
    columns = [pinned.data for pinned in corpus.pins.values()]
    for objects in corpus.objects.values():
        columns += [objects.pool, objects.index, objects.count]
    for column in filter(len, columns):
        digest.update(_sample(column))
    names = [field.name for field in dataclasses.fields(training) if field.name not in _NOT_COMPARED]
    used = {term.symbol.name for shape in corpus.shapes for term in shape.scopes if isinstance(term, Apply)}
    return {
        "holes": list(task.algebra.holes),
        "examples": digest.hexdigest(),
        "operators": {name: _name(own.function) for name, own in task.algebra.operators.items() if name in used},
        "families": [re.sub(r" at 0x\w+", "", repr(family)) for family in task.algebra.holes.values()],
        "task": [_name(own) for own in (task.opt, task.combine, task.goal, task.grounding)],
        "laws": [law.name for law in laws],
        "seed": seed,
        "ties": bool(ties),
        **{name: repr(getattr(training, name)) for name in names},
    }


def _name(function: Any) -> str:
    return function if isinstance(function, str) else getattr(function, "__name__", "")


def _sample(column: Column) -> bytes:
    if not hasattr(column, "strides") and not hasattr(column, "stride"):  # a stream may give other values each time
        return repr(column.shape).encode()
    first = to_numpy(take(column, np.arange(1)))
    count = _SAMPLED_OBJECTS if first.dtype == object else max(1, _SAMPLED_BYTES // max(first.nbytes, 1))
    rows = to_numpy(take(column, np.linspace(0, len(column) - 1, min(count, len(column))).astype(int)))
    if rows.dtype != object:
        return rows.tobytes()
    return repr([value for value in items(rows) if isinstance(value, int | float | str)]).encode()
