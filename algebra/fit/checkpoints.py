"""The state of a long fit on disk, so that a fit that was killed can go on."""

from __future__ import annotations

import contextlib
import functools
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from algebra.errors import AlgebraError, InputError
from algebra.fit.options import Training
from algebra.runtime.model_files import ModelFile, PathLike, decode, encode, remove_partial_files
from algebra.semantics.families import Stored

if TYPE_CHECKING:
    from algebra.fit.problem import Problem

_TIME_FOR_WRITING = 0.05  # of a fit, at most


class Checkpoints:
    """A solver calls `read` once, `write` whenever it is `due` and when it stops, and `finish` if it has ended.

    Without the option `checkpoint` they do nothing. Each `problem.within(name)` has a state of its own.
    """

    def __init__(self, problem: Problem) -> None:
        assert problem.checkpoint_file
        self._file, self._part, self.path = problem.checkpoint_file, problem.part, problem.checkpoint_file.path

    def read(self) -> Stored | None:
        """The state to go on from, if there is one and `resume` asks for it."""
        stored = self._file.states.get(self._part)
        return stored and (decode(stored[0]), {name: own.copy() for name, own in stored[1].items()})

    @property
    def due(self) -> bool:
        return self.path is not None and time.monotonic() >= self._file.next_write

    def write(self, state: Any, arrays: dict[str, np.ndarray]) -> None:
        """It reaches the disk now if it is due, and otherwise with the next write or when the solver returns."""
        if self.path is not None:
            self._file.states[self._part] = encode(state), {name: np.array(own) for name, own in arrays.items()}
            self._file.unfinished.add(self._part)
            self._file.changed = True
            if self.due:
                self._file.flush()

    def finish(self) -> None:
        """More time would change nothing, here or in any part. The file goes once that holds of the whole fit."""
        ended = self._file.unfinished.intersection(self._parts())
        self._file.unfinished -= ended
        self._file.changed |= bool(ended)

    def forget(self) -> None:
        """Drop the states of this part, which will not be solved again."""
        self.finish()
        for part in self._parts():
            del self._file.states[part]

    @staticmethod
    def discard(*paths: PathLike) -> None:
        """Remove files that `keep_checkpoint` has kept, if all their fits have ended. Do so once the model is saved."""
        with contextlib.suppress(AlgebraError, OSError):
            if all(ModelFile.read(path).description.get("unfinished") == [] for path in paths):
                for path in paths:
                    Path(path).unlink()

    def mismatch(self, what: str) -> InputError:
        """The error for a state that was read, but cannot be of this problem."""
        return self._file.mismatch(what)

    @property
    def identity(self) -> dict[str, Any]:
        return self._file.identity()

    def _parts(self) -> list[str]:
        return [part for part in self._file.states if part.startswith(self._part)] if self._file.opened else []


class CheckpointFile:
    """One for each fit. It holds the states of all solvers at work, by the name of their part."""

    def __init__(self, training: Training, identity: Callable[[], dict[str, Any]]) -> None:
        self.training, self.identity = training, functools.cache(identity)
        self.path = None if training.checkpoint is None else Path(training.checkpoint)
        self.next_write = time.monotonic() + training.checkpoint_seconds
        self.unfinished: set[str] = set()
        self.opened = self.changed = False

    @functools.cached_property
    def states(self) -> dict[str, Stored]:
        states = self._read(self.path) if self.path is not None and self.path.exists() else {}
        if self.path is not None:
            remove_partial_files(self.path)
        self.opened = True
        return states

    @property
    def needed(self) -> bool:
        return bool(self.unfinished) or self.training.keep_checkpoint

    def flush(self) -> None:
        if self.path is None or not self.changed or not self.states:
            return
        began, self.changed = time.monotonic(), False
        states = [[part, state] for part, (state, _) in self.states.items()]
        arrays = {f"{n}/{name}": a for n, (_, own) in enumerate(self.states.values()) for name, a in own.items()}
        description = {"checkpoint": self.identity(), "states": states, "unfinished": sorted(self.unfinished)}
        ModelFile(self.path, {**description, "notes": encode({})}, arrays).write()
        pause = self.training.checkpoint_seconds
        self.next_write = began + (pause and max(pause, (time.monotonic() - began) / _TIME_FOR_WRITING))

    def flush_at_end(self) -> None:
        """The result is worth more than its checkpoint, so a failure only warns."""
        try:
            self.flush()
        except AlgebraError as error:
            warnings.warn(f"{error}; a resumed fit would repeat the work since the last checkpoint", stacklevel=3)

    def remove(self) -> None:
        if self.path is not None and self.opened and self.states:  # or else the file is not known to be ours
            self.path.unlink(missing_ok=True)

    def mismatch(self, what: str) -> InputError:
        return InputError(f"cannot resume from {self.path}: that fit differs from this one in its {what}")

    def _read(self, path: Path) -> dict[str, Stored]:
        try:
            file = ModelFile.read(path)
        except InputError as error:
            raise InputError(f"cannot use the checkpoint: {error}; remove that file to start afresh") from None
        if "checkpoint" not in file.description:
            raise InputError(f"{path} is a model, not a checkpoint; name another file")
        if not self.training.resume:
            path.replace(path.with_name(path.name + ".earlier"))  # in case `resume` was forgotten
            return {}
        if "unfinished" not in file.description:
            raise self.mismatch("release of the library; finish it with the release that began it")
        for what, own in self.identity().items():
            if file.description["checkpoint"].get(what) != own:
                raise self.mismatch(what)
        states: list[tuple[str, Stored]] = [(part, (state, {})) for part, state in file.description["states"]]
        for name, array in file.arrays.items():
            number, _, own = name.partition("/")
            states[int(number)][1][1][own] = array
        self.unfinished = set(file.description["unfinished"])
        return dict(states)
