"""The state of a long fit on disk, so that a fit that was killed can go on."""

from __future__ import annotations

import dataclasses
import hashlib
import time
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from algebra.errors import InputError
from algebra.learning.storage import ModelFile, decode, encode
from algebra.semantics.columns import Column, items, take, to_numpy
from algebra.semantics.families import Stored
from algebra.syntax.terms import Apply

if TYPE_CHECKING:
    from algebra.learning.problem import Problem

_SAMPLED_BYTES = 1 << 26  # of each column
_SAMPLED_OBJECTS = 4096
_NOT_COMPARED = ("checkpoint", "checkpoint_seconds", "keep_checkpoint", "resume", "device", "watch", "loss", "together")
_TIME_FOR_WRITING = 0.05  # of a fit, at most


class Checkpoints:
    """A learner calls `read` once, `write` whenever it is `due` and when it stops early, and `finish` at its end.

    Without the option `checkpoint` they do nothing.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem, self.training = problem, problem.training
        self.path = None if self.training.checkpoint is None else Path(self.training.checkpoint)
        self._next = time.monotonic() + self.training.checkpoint_seconds

    def read(self) -> Stored | None:
        """The state to go on from, if there is one and `resume` asks for it."""
        if self.path is None or not self.path.exists():
            return None
        file = ModelFile.read(self.path)
        if "checkpoint" not in file.description:
            raise InputError(f"{self.path} is a model, not a checkpoint; name another file")
        if not self.training.resume:
            self.path.replace(self.path.with_name(self.path.name + ".earlier"))  # in case `resume` was forgotten
            return None
        for part, own in self.identity.items():
            if file.description["checkpoint"].get(part) != own:
                raise InputError(f"cannot resume from {self.path}: that fit differs from this one in its {part}")
        return decode(file.description["state"]), file.arrays

    @property
    def due(self) -> bool:
        return self.path is not None and time.monotonic() >= self._next

    def write(self, state: Any, arrays: dict[str, np.ndarray]) -> None:
        if self.path is not None:
            began = time.monotonic()
            description = {"checkpoint": self.identity, "state": encode(state), "notes": encode({})}
            ModelFile(self.path, description, arrays).write()
            pause = self.training.checkpoint_seconds
            self._next = began + (pause and max(pause, (time.monotonic() - began) / _TIME_FOR_WRITING))

    def finish(self) -> None:
        if self.path is not None and not self.training.keep_checkpoint:
            self.path.unlink(missing_ok=True)

    @cached_property
    def identity(self) -> dict[str, Any]:
        """What tells this fit from another. Operators are seen only by name, and large columns in a sample."""
        problem, corpus = self.problem, self.problem.corpus
        digest = hashlib.sha256(corpus.shape_of.tobytes())
        for shape in corpus.shapes:
            digest.update(repr(shape.term).encode())
        columns = [pinned.data for pinned in corpus.pins.values()]
        for objects in corpus.objects.values():
            columns += [objects.pool, objects.index, objects.count]
        for column in filter(len, columns):
            digest.update(_sample(column))
        names = [field.name for field in dataclasses.fields(self.training) if field.name not in _NOT_COMPARED]
        known = problem.algebra.operators
        used = {term.symbol.name for shape in corpus.shapes for term in shape.scopes if isinstance(term, Apply)}
        return {
            "holes": list(problem.algebra.holes),
            "examples": digest.hexdigest(),
            "operators": {name: getattr(own.function, "__name__", "") for name, own in known.items() if name in used},
            "seed": problem.seed,
            **{name: repr(getattr(self.training, name)) for name in names},
        }


def _sample(column: Column) -> bytes:
    if not hasattr(column, "strides") and not hasattr(column, "stride"):  # a stream may give other values each time
        return repr(column.shape).encode()
    first = to_numpy(take(column, np.arange(1)))
    count = _SAMPLED_OBJECTS if first.dtype == object else max(1, _SAMPLED_BYTES // max(first.nbytes, 1))
    rows = to_numpy(take(column, np.linspace(0, len(column) - 1, min(count, len(column))).astype(int)))
    if rows.dtype != object:
        return rows.tobytes()
    return repr([value for value in items(rows) if isinstance(value, int | float | str)]).encode()
