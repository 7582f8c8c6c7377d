"""The time that a call may take. Every search asks a budget, and none reads a clock of its own."""

from __future__ import annotations

import math
import numbers
import time
from dataclasses import dataclass

from algebra.errors import InputError, brief
from algebra.runtime.interrupts import interrupted


@dataclass(frozen=True)
class Budget:
    """The time until a deadline. Within a fit, Ctrl-C spends every budget.

    Args:
        deadline: A moment on the clock of `time.monotonic`. Without one the budget is unlimited.

    >>> budget = Budget.of(60)
    >>> budget.spent, budget.at_most(0).spent
    (False, True)
    """

    deadline: float = math.inf

    @classmethod
    def of(cls, seconds: float | None) -> Budget:
        """So many seconds from now. None gives an unlimited budget."""
        if seconds is None:
            return cls()
        if not isinstance(seconds, numbers.Real) or not float(seconds) >= 0:
            raise InputError(f"seconds must be a number that is not negative, not {brief(seconds)}")
        return cls(time.monotonic() + float(seconds))

    @property
    def limited(self) -> bool:
        """Whether there is a deadline."""
        return self.deadline < math.inf

    @property
    def seconds_left(self) -> float:
        """The time until the deadline, and 0 after it or after Ctrl-C."""
        return 0.0 if interrupted() else max(self.deadline - time.monotonic(), 0.0)

    @property
    def spent(self) -> bool:
        """Whether a search should stop and return its best."""
        return not self.seconds_left

    @property
    def expired(self) -> bool:
        """Whether the deadline has passed. Ctrl-C does not count, so this suits work that every result needs."""
        return time.monotonic() >= self.deadline

    def at_most(self, seconds: float) -> Budget:
        """A share of this budget, which ends within so many seconds from now."""
        return Budget(min(self.deadline, time.monotonic() + seconds))

    def at_least(self, seconds: float) -> Budget:
        """This budget, extended if need be, for a short step without which there would be no result."""
        return Budget(max(self.deadline, time.monotonic() + seconds))

    def or_default(self, seconds: float) -> Budget:
        """This budget if it is limited, and otherwise so many seconds from now."""
        return self if self.limited else Budget.of(seconds)


UNLIMITED = Budget()


class Stopwatch:
    """The time since it was made, on the clock of budgets. It tells how large a share to set aside for a step.

    >>> stopwatch = Stopwatch()
    >>> stopwatch.seconds >= 0
    True
    """

    def __init__(self) -> None:
        self._began = time.monotonic()

    @property
    def seconds(self) -> float:
        """How long it has run."""
        return time.monotonic() - self._began


def out_of_time(deadline: float, *, together: bool = False) -> bool:
    """Whether a solver should return its best, because the deadline has passed or the user has pressed Ctrl-C.

    Args:
        deadline: A moment on the clock of `time.monotonic`, such as `problem.deadline`.
        together: Whether to ask all processes that torchrun started. Each must then ask, and all get one answer.

    >>> out_of_time(Budget.of(60).deadline)
    False
    """
    spent = Budget(deadline).spent
    if not together:
        return spent
    from algebra.runtime.distributed import Processes

    return Processes(wanted=True).any(spent)
