"""Following every path through a function: each comparison of stand-ins is a branch, and z3 says which can be taken."""

from __future__ import annotations

import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NoReturn

import z3

from algebra.runtime.budget import Budget

_MAX_DECISIONS = 400  # on one path
_WORK_OF_A_QUERY = 400_000  # in z3's resource units, which do not depend on the machine or its load
_WORK_OF_A_DECISION = 150  # what building its formula costs, in the same units


class Unsupported(BaseException):
    """A path cannot be followed faithfully. It is no `Exception`, so that nothing takes it for an operator's error."""


class NeedsBits(BaseException):
    """The integers must be encoded as bit vectors."""


class Infeasible(BaseException):
    """No values take this path."""


def refuse(*args: object, **options: object) -> NoReturn:
    raise Unsupported


@dataclass(frozen=True)
class Encoding:
    """How numbers are put to the solver."""

    bits: bool = False  # integers as bit vectors that grow with each step, and so never overflow
    ieee: bool = False  # floats as they are, and not as real numbers


class Explorer:
    """The paths that are left to follow, and the work that is left to do it."""

    def __init__(self, encoding: Encoding, work: int, budget: Budget, seed: int) -> None:
        self.encoding, self.work, self.budget = encoding, work, budget
        self.context = z3.Context()  # a fresh one, so that earlier proofs have no bearing on this
        self.solver = z3.Solver(ctx=self.context)
        self.solver.set(rlimit=min(work, _WORK_OF_A_QUERY), ctrl_c=False)
        self.waiting: list[list[bool]] = [[]]
        self._random = random.Random(seed)
        self._counted = 0

    def paths(self) -> Iterator[Path]:
        """Each path, in random order, so that a search which runs out of work has looked everywhere a little."""
        while self.waiting and self.work > 0 and not self.budget.spent:
            self.solver.push()
            yield Path(self, self.waiting.pop(self._random.randrange(len(self.waiting))))
            self.solver.pop()

    def check(self, *conditions: z3.BoolRef) -> z3.CheckSatResult:
        if self.work <= 0 or self.budget.spent:
            return z3.unknown
        if self.budget.limited:
            self.solver.set(timeout=int(1000 * min(self.budget.seconds_left, 1e6)) + 1)
        result = self.solver.check(*conditions)
        counted = self.solver.statistics().get_key_value("rlimit count")
        self.work -= counted - self._counted
        self._counted = counted
        return result


class Path:
    """One run of the operators. It repeats the `planned` decisions, and leaves each later alternative waiting."""

    def __init__(self, explorer: Explorer, planned: list[bool]) -> None:
        self.explorer, self.context, self.encoding = explorer, explorer.context, explorer.encoding
        self.planned = planned
        self.taken: list[bool] = []
        self.partial = False  # the inputs stand for only some of the values
        self.approximate = False  # arithmetic on floats was done on real numbers
        self.unbounded = False  # some integer has an open end
        self.only_bitwise = True  # no step so far lets one bit of an integer depend on another
        self._names = 0

    def name(self) -> str:
        self._names += 1
        return f"v{self._names}"

    def assume(self, condition: z3.BoolRef) -> None:
        self.explorer.solver.add(condition)

    def decide(self, condition: z3.BoolRef) -> bool:
        """Whether the condition is true on this path, which splits if it can go either way."""
        if not self.encoding.bits:  # equal polynomials become the same term
            condition = z3.simplify(condition, som=True, som_blowup=1000, arith_lhs=True, sort_sums=True)
        outcome = self._planned()
        if outcome is None:
            outcome = self._can_be(condition)
            if outcome and self._can_be(z3.Not(condition)):
                self.explorer.waiting.append([*self.taken, False])
        self.taken.append(outcome)
        self.assume(condition if outcome else z3.Not(condition))
        return outcome

    def possible(self, condition: z3.BoolRef) -> bool:
        """Whether the condition may be true. The path does not split."""
        outcome = self._planned()
        self.taken.append(self._can_be(condition) if outcome is None else outcome)
        return self.taken[-1]

    def choose(self, options: int) -> int:
        """Each number below `options`, on a path of its own."""
        low, high = 0, options - 1
        while low < high:
            lower = self._planned()
            if lower is None:
                self.explorer.waiting.append([*self.taken, False])
            self.taken.append(lower is not False)
            middle = (low + high) // 2
            low, high = (low, middle) if self.taken[-1] else (middle + 1, high)
        return low

    def model(self) -> z3.ModelRef | None:
        """Values that take this path, or None if the solver gave up. Raises `Infeasible` if there are none."""
        result = self.explorer.check()
        if result == z3.unsat:
            raise Infeasible
        return self.explorer.solver.model() if result == z3.sat else None

    def _planned(self) -> bool | None:
        self.explorer.work -= _WORK_OF_A_DECISION
        if len(self.taken) >= _MAX_DECISIONS or self.explorer.work <= 0:
            raise Unsupported
        return self.planned[len(self.taken)] if len(self.taken) < len(self.planned) else None

    def _can_be(self, condition: z3.BoolRef) -> bool:
        """Whether the condition can hold. If the solver gives up it is yes, which never yields a false proof."""
        if z3.is_true(condition) or z3.is_false(condition):
            return bool(z3.is_true(condition))
        return bool(self.explorer.check(condition) != z3.unsat)
