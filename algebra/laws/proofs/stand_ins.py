"""What all stand-ins share. There is none for a Boolean: a comparison splits the path, and is then True or False."""

import sys
from typing import ClassVar

import z3

from algebra.laws.proofs.paths import Path, refuse
from algebra.laws.proofs.vetting import is_about_to_raise


class StandIn:
    """A value of the type `stands_for`, of which only a formula is known. What it lacks raises, and ends the proof."""

    __slots__ = ("formula", "path")
    stands_for: ClassVar[type]

    def __init__(self, path: Path, formula: z3.ExprRef) -> None:
        self.path, self.formula = path, formula

    def __format__(self, *specification: str) -> str:
        """Text is fine in the message of an error, where it decides nothing."""
        return "?" if is_about_to_raise(sys._getframe(1)) else refuse()

    __str__ = __repr__ = __format__
    __iter__ = __int__ = __float__ = __bool__ = __hash__ = __eq__ = refuse

    def __copy__(self) -> "StandIn":
        return self

    def __deepcopy__(self, memo: object) -> "StandIn":
        return self.__copy__()


def real_type(value: object) -> type:
    """The type that the value would have in a real call."""
    return value.stands_for if isinstance(value, StandIn) else type(value)
