"""The driver that runs a search within its budget, and saves its state so that it can be resumed."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import Protocol

import numpy as np

from algebra.errors import AlgebraError, InputError
from algebra.fit.checkpoint_file import open_checkpoint
from algebra.fit.problem import Problem
from algebra.runtime.model_files import ModelFile, decode, encode
from algebra.typing import Json, PathLike, Stored


class Resumable(Protocol):
    """A search that `drive` can stop, save and resume. The example of `drive` has one.

    >>> [name for name in vars(Resumable) if not name.startswith("_")]
    ['steps', 'state', 'restore']
    """

    def steps(self) -> Iterator[object]:
        """Search on from the present state. Yield wherever it may be stopped, and end when more time would not help."""

    def state(self) -> Stored:
        """What the search needs to go on from its latest yield, or its end: what JSON can hold, and named arrays."""

    def restore(self, stored: Stored) -> None:
        """Take up what `state` gave in an earlier run. This comes before `steps`."""


def drive(problem: Problem, search: Resumable, *, stop: Callable[[], bool] | None = None) -> bool:
    """Run a search until it ends or the budget is spent, resuming and saving it as the fit's options ask.

    The search always gets as far as its first yield. One that has no answer yet can thus go on by not yielding.

    Args:
        problem: What the search solves. Each `problem.within(name)` has a state of its own in the checkpoint.
        search: An object with the methods `steps`, `state` and `restore`.
        stop: Asked at each yield, in place of `problem.budget.spent`.

    Returns:
        Whether the search came to its end.

    >>> from algebra import Algebra, Example, Family, Solution, Sort, Task, equal
    >>> class Count:
    ...     number = 0
    ...     def steps(self):
    ...         while self.number < 7:
    ...             self.number += 1
    ...             yield
    ...     def state(self):
    ...         return self.number, {}
    ...     def restore(self, stored):
    ...         self.number = stored[0]
    >>> class Counted(Family):
    ...     def solve(self, problem):
    ...         drive(problem, count := Count())
    ...         return Solution({"c": lambda: count.number})
    >>> A = Algebra()
    >>> c = A.hole("c", [], Sort("N"), Counted())
    >>> Task(A).fit([Example(equal(c(), 7))]).value
    1.0
    """
    checkpoints = Checkpoints(problem)
    if stored := checkpoints.read():
        search.restore(stored)
    ended, file = True, problem.place.file
    pause = file.until_next_write
    with contextlib.closing(_as_generator(search.steps())) as steps:
        for _ in steps:
            if stop() if stop else problem.budget.spent:
                ended = False
                break
            if (
                checkpoints.due or file.until_next_write is not pause
            ):  # a search within this one may have written the file
                checkpoints.write(*search.state())
                pause = file.until_next_write
        if file.writes:
            checkpoints.write(*search.state())
    if ended:
        checkpoints.finish()
    return ended


def _as_generator(steps: Iterator[object]) -> Generator[object, None, None]:
    """Closing this ends the `with` blocks that a stopped search is in, such as that of its progress bar."""
    yield from steps


@contextlib.contextmanager
def checkpointed(problem: Problem) -> Iterator[Problem]:
    """The block of a whole fit. It gives the problem its place in the checkpoint that the options name.

    The fit's code is digested again at the end. A function that has filled a cache meanwhile is the same function, so
    the fit may be resumed with the cache as it was before or as it is now.
    """
    options = problem.training
    if options.checkpoint is None:
        yield problem
        return
    settings = options.checkpoint_seconds, options.resume, options.keep_checkpoint, options.parallel
    with open_checkpoint(options.checkpoint, *settings) as place:
        place.file.claim(place.part, problem.digests())
        try:
            yield dataclasses.replace(problem, place=place)
        finally:
            place.file.accept(place.part, problem.code_digests())


class Checkpoints:
    """One problem's state in the fit's checkpoint, for a solver that does not fit `drive`.

    The solver calls `read` once, `write` whenever it is `due` and when it stops, and `finish` if it has ended. Without
    the option `checkpoint` these do nothing.

    Args:
        problem: The problem that the solver was given, or one `within` it.

    >>> Checkpoints.discard("no-such.checkpoint")
    """

    def __init__(self, problem: Problem) -> None:
        self._file, self._part = problem.place.file, problem.place.part
        self.path = self._file.path

    def read(self) -> Stored | None:
        """The state to go on from, if there is one."""
        if self._part not in self._file.states:
            return None
        state, arrays = self._file.states[self._part]
        return decode(state), {name: array.copy() for name, array in arrays.items()}

    @property
    def due(self) -> bool:
        """Whether it is time to write."""
        return self._file.writes and self._file.until_next_write.expired

    def write(self, state: Json, arrays: dict[str, np.ndarray]) -> None:
        """Keep a state. It reaches the disk now if it is due, and otherwise with a later one or at the fit's end."""
        if self._file.writes:
            self._file.states[self._part] = encode(state), {name: np.array(array) for name, array in arrays.items()}
            self._file.unfinished.add(self._part)
            self._file.changed = True
            if self.due:
                self._file.flush()

    def finish(self) -> None:
        """Note that more time would change nothing, here or within. The file goes once that holds of the whole fit."""
        self._file.finish(self._part)

    def forget(self) -> None:
        """Drop the states of this problem, which will not be solved again."""
        self._file.drop(self._part)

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
