"""The file that holds the states of a long fit's searches, so that a fit that was killed can go on."""

from __future__ import annotations

import contextlib
import os
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from algebra.errors import AlgebraError, InputError, Unsatisfiable
from algebra.runtime.budget import UNLIMITED, Stopwatch
from algebra.runtime.model_files import ModelFile, encode, remove_partial_files
from algebra.typing import PathLike, Stored

Digests = dict[str, str]  # of the parts of a fit, each under the name by which an error calls it
_LAYOUT = 2  # to be raised whenever the state of a built-in search changes its meaning
_TIME_FOR_WRITING = 0.05  # the greatest share of a fit


class CheckpointFile:
    """The states of all searches of one fit, by the name of their part. Without a path it stores nothing."""

    def __init__(self, path: PathLike | None = None, pause: float = 0.0, resume: bool = False) -> None:
        self.path = None if path is None else Path(path)
        self.pause, self.resume = pause, resume
        self.until_next_write = UNLIMITED.at_most(pause)
        self.read_only = False  # of processes that share a fit, only the first writes
        self.states: dict[str, Stored] = {}
        self.unfinished: set[str] = set()
        self.changed = False
        self._accepted: dict[str, dict[str, list[str]]] = {}  # for each fit, the digests under which it may resume

    @property
    def writes(self) -> bool:
        return self.path is not None and not self.read_only

    def load(self) -> None:
        """Read the file if the fit resumes, and otherwise move it out of the way."""
        if self.path is None or (self.read_only and not self.resume):
            return
        if self.writes:
            remove_partial_files(self.path)
        if not self.path.exists():
            return
        try:
            file = ModelFile.read(self.path)
        except InputError as error:
            raise InputError(f"cannot use the checkpoint: {error}; remove that file to start afresh") from None
        if "checkpoint" not in file.description:
            raise InputError(f"{self.path} is a model, not a checkpoint; name another file")
        if not self.resume:
            self.path.replace(f"{self.path}.earlier")  # in case `resume` was forgotten
            return
        if file.description.get("layout") != _LAYOUT:
            raise self.mismatch("release of the library; finish it with the release that began it")
        self._accepted, self.unfinished = file.description["checkpoint"], set(file.description["unfinished"])
        self.states = {part: (state, {}) for part, state in file.description["states"]}
        parts = list(self.states)
        for key, array in file.arrays.items():
            number, _, name = key.partition("/")
            self.states[parts[int(number)]][1][name] = array

    def claim(self, part: str, digests: Digests) -> None:
        """Make sure that the states under `part` are of the fit with these digests."""
        if self._accepted:
            accepted = self._accepted.get(part, {})
            different = [name for name, digest in digests.items() if digest not in accepted.get(name, ())]
            if different and (part == next(iter(self._accepted)) or not part or "" in self._accepted):
                raise self.mismatch(different[0] if accepted else "stages")
            if different:  # a later stage builds on the earlier ones, which may have got further since
                self.drop(part)
                self._accepted.pop(part, None)
        self.accept(part, digests)

    def accept(self, part: str, digests: Digests) -> None:
        """Let the fit under `part` be resumed by one with these digests, too."""
        accepted = self._accepted.setdefault(part, {})
        for name, digest in digests.items():
            if digest not in accepted.setdefault(name, []):
                accepted[name].append(digest)
                self.changed = True

    def finish(self, part: str) -> None:
        """Note that more time would change nothing under `part`."""
        ended = {name for name in self.unfinished if name.startswith(part)}
        self.unfinished -= ended
        self.changed |= bool(ended)

    def drop(self, part: str) -> None:
        """Forget the states under `part`."""
        self.finish(part)
        self.states = {name: state for name, state in self.states.items() if not name.startswith(part)}

    def flush(self) -> None:
        """Write the file, and put off the next write for long enough that writing stays cheap."""
        if self.path is None or self.read_only or not self.changed or not self.states:
            return
        stopwatch, self.changed = Stopwatch(), False
        description = {
            "layout": _LAYOUT,
            "checkpoint": self._accepted,
            "states": [[part, state] for part, (state, _) in self.states.items()],
            "unfinished": sorted(self.unfinished),
            "notes": encode({}),
        }
        arrays = {
            f"{number}/{name}": array
            for number, (_, named) in enumerate(self.states.values())
            for name, array in named.items()
        }
        ModelFile(self.path, description, arrays).write()
        if self.pause:
            took = stopwatch.seconds
            self.until_next_write = UNLIMITED.at_most(max(self.pause, took / _TIME_FOR_WRITING) - took)

    def close(self, keep: bool) -> None:
        """Bring the file up to date if it may still be needed, and otherwise remove it."""
        if self.path is None or self.read_only:
            return
        if not keep and not self.unfinished:
            self.path.unlink(missing_ok=True)
            return
        try:
            self.flush()
        except AlgebraError as error:  # the result is worth more than its checkpoint
            warnings.warn(f"{error}; a resumed fit would repeat the work since the last checkpoint", stacklevel=2)

    def mismatch(self, what: str) -> InputError:
        return InputError(f"cannot resume from {self.path}: that fit differs from this one in its {what}")


@dataclass(frozen=True)
class Place:
    """A part of a checkpoint file. A part's name ends in a slash, and begins with the name of the part round it."""

    file: CheckpointFile
    part: str = ""

    def within(self, name: str) -> Place:
        return Place(self.file, f"{self.part}{name}/")

    def __fspath__(self) -> str:
        return str(self.file.path)


@contextlib.contextmanager
def open_checkpoint(path: PathLike | None, pause: float, resume: bool, keep: bool, shared: bool) -> Iterator[Place]:
    """The place of a whole fit. If `path` is a place already, the fit is a stage and leaves the file to its caller.

    A fit that is `shared` by the processes of torchrun is written by the first of them.
    """
    if isinstance(path, Place):
        yield path
        return
    file = CheckpointFile(path, pause, resume)
    file.read_only = shared and "TORCHELASTIC_RUN_ID" in os.environ and os.environ.get("RANK", "0") != "0"
    file.load()
    try:
        yield Place(file)
    except Unsatisfiable:  # there will be no model to keep it for
        file.close(keep=False)
        raise
    except BaseException:
        with contextlib.suppress(AlgebraError):
            file.flush()
        raise
    file.close(keep)
