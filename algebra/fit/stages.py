"""Several fits that make one model, and so share one budget and one checkpoint."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from algebra.errors import InputError, Unsatisfiable
from algebra.fit.checkpoint_file import Place, open_checkpoint
from algebra.runtime.budget import Budget
from algebra.typing import PathLike


class Stages:
    """Hands each fit of a model its part of the time and its place in the checkpoint. `in_stages` makes one.

    Attributes:
        budget: The time for all stages together.
    """

    def __init__(self, budget: Budget, place: Place) -> None:
        self.budget, self._place, self._count = budget, place, 0

    def next(self, share: float = 1.0) -> dict[str, Any]:
        """The keywords `seconds` and `checkpoint` for the next `Task.fit`, which gets this share of the time left."""
        self._count += 1
        seconds = share * self.budget.seconds_left if self.budget.limited else None
        if self._place.file.path is None or (self._count > 1 and self.budget.spent):
            return {"seconds": seconds}  # a resumed fit must not go on from what was built on an unfinished stage
        return {"seconds": seconds, "checkpoint": self._place.within(f"stage {self._count}")}


@contextlib.contextmanager
def in_stages(
    seconds: float | None = None,
    checkpoint: PathLike | None = None,
    *,
    resume: bool = False,
    keep_checkpoint: bool = False,
    checkpoint_seconds: float = 10.0,
    parallel: bool = True,
) -> Iterator[Stages]:
    """A block of fits with one budget and one checkpoint. The arguments mean what they do for `Task.fit`.

    A resumed block runs the same code again, and a stage that had ended returns at once. If the first stage differs
    from the stored one, that is an error. A later stage that differs begins afresh, as it builds on the earlier ones.

    >>> from algebra import Algebra, Choice, Example, Sort, Task, equal
    >>> A, N = Algebra(), Sort("N")
    >>> f = A.hole("f", [N], N, Choice({"abs": abs, "same": int}))
    >>> with in_stages(seconds=60) as stages:
    ...     first = Task(A).fit([Example(equal(f(-1), 1))], **stages.next(share=0.5))
    ...     second = Task(A).fit([Example(equal(f(-1), -1))], **stages.next())
    >>> first.chosen, second.chosen
    ({'f': 'abs'}, {'f': 'same'})
    """
    if resume and checkpoint is None:
        raise InputError("resume needs `checkpoint`, the file to go on from")
    budget = Budget.of(seconds)
    with open_checkpoint(checkpoint, checkpoint_seconds, resume, keep_checkpoint, parallel) as place:
        remaining = place.within("remaining stages").part
        place.file.unfinished.add(remaining)
        try:
            yield Stages(budget, place)
        except Unsatisfiable:
            place.file.finish(remaining)
            raise
        if not budget.spent:
            place.file.finish(remaining)
