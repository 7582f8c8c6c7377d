"""Kinds: a Python type taken apart, so that its values can be listed, drawn and handed to a solver."""

from __future__ import annotations

import builtins
import math
import numbers
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from algebra.errors import InputError, brief
from algebra.typing import Value

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

MODEST_FLOAT = 1000.0  # beyond it, cancellation alone breaks arithmetic at the default tolerance
MODEST_DECIMAL = Decimal(10_000)  # with three places, a product of three still fits in Decimal's 28 digits
DECIMAL_PLACES = 3
_Bound = float | Fraction | Decimal | None
NUMBER_NAMES = {int: "integers", Fraction: "fractions", float: "floats", Decimal: "decimals"}


@dataclass(frozen=True, repr=False)
class Numbers:
    """The finite numbers of one type between two bounds, both included. None leaves an end open."""

    type: builtins.type[Any]
    low: Value = None
    high: Value = None

    def __contains__(self, number: Value) -> bool:
        if isinstance(number, float) and not math.isfinite(number):
            return number in (self.low, self.high)
        return (self.low is None or self.low <= number) and (self.high is None or number <= self.high)

    @property
    def drawn(self) -> Numbers:
        """The numbers that are drawn at random. Without bounds, a type that rounds is kept to a modest size."""
        modest: Value = {float: MODEST_FLOAT, Decimal: MODEST_DECIMAL}.get(self.type)
        if modest is None:
            return self
        low = min(self.high or 0, 0) - modest if self.low is None else self.low
        return Numbers(self.type, low, max(low, 0) + modest if self.high is None else self.high)

    def __repr__(self) -> str:
        ends = (("from", self.low), ("up to", self.high))
        return NUMBER_NAMES[self.type] + "".join(f" {word} {end}" for word, end in ends if end is not None)


@dataclass(frozen=True)
class Text:
    """All strings, or all bytes."""

    type: builtins.type[Any]


@dataclass(frozen=True, eq=False)
class Choices:
    """Listed values: the Booleans, None, the members of an Enum, or a user's list."""

    values: Sequence[Value]


@dataclass(frozen=True, eq=False)
class Union:
    """The values of any of the options."""

    options: tuple[Kind, ...]


class Refused(Exception):
    """A constructor did not accept the arguments that were made up for it."""


@dataclass(frozen=True, eq=False)
class Record:
    """A tuple or list of fixed length, or what a class makes of arguments with these names."""

    type: builtins.type[Any]
    fields: tuple[Kind, ...]
    names: tuple[str, ...] = ()

    def build(self, parts: Sequence[Value]) -> Value:
        if self.type in (tuple, list):
            return self.type(parts)
        try:
            return self.type(**dict(zip(self.names, parts, strict=True)))
        except Exception as error:
            raise Refused(f"{self.type.__name__} raised {type(error).__name__}: {error}") from error


@dataclass(frozen=True, eq=False)
class Collection:
    """A list, tuple, set or the like of any length. The items of a mapping are pairs."""

    type: builtins.type[Any]
    item: Kind

    @property
    def is_mapping(self) -> bool:
        return issubclass(self.type, dict)

    def build(self, items: Sequence[Value]) -> Value:
        try:
            return self.type(dict(items) if self.is_mapping else items)
        except TypeError as error:
            raise Refused(f"the items of a {self.type.__name__} need a hash ({error})") from error


@dataclass(frozen=True, eq=False)
class Drawn:
    """Whatever a Hypothesis strategy gives. It is made on demand, since loading Hypothesis takes time."""

    strategy: Callable[[], SearchStrategy[Value]]
    type: builtins.type | None = None  # set for dates and durations, whose edge values are known


Kind = Numbers | Text | Choices | Union | Record | Collection | Drawn


def parts_of(kind: Kind) -> Iterator[Kind]:
    """The kind and all kinds inside it."""
    yield kind
    match kind:
        case Union(options=inner) | Record(fields=inner):
            for part in inner:
                yield from parts_of(part)
        case Collection(item=item):
            yield from parts_of(item)


def between(low: _Bound = None, high: _Bound = None) -> Numbers:
    """The numbers from `low` to `high`, as an entry of `values` or inside `Annotated[int, ...]`.

    Args:
        low: The least number, or None for no bound.
        high: The greatest number, or None. They are floats, fractions or decimals if a bound is one, else integers.

    >>> between(0, 255), between(Decimal(0))
    (integers from 0 up to 255, decimals from 0)
    """
    bounds: list[Value] = [bound for bound in (low, high) if bound is not None]
    valid = all(isinstance(bound, numbers.Real | Decimal) and bound == bound for bound in bounds)
    if not valid or bounds != sorted(bounds):
        raise InputError(f"between takes a low and a high number, or None, not {brief(low)} and {brief(high)}")
    exact = (kind for kind in (Decimal, Fraction) if any(isinstance(bound, kind) for bound in bounds))
    rounds = any(not isinstance(bound, numbers.Rational | Decimal) for bound in bounds)
    kind: type = float if rounds else next(exact, int)
    if kind is float:  # an open end stops short of infinity
        low, high = -sys.float_info.max if low is None else low, sys.float_info.max if high is None else high
    return Numbers(kind, *(None if bound is None else kind(bound) for bound in (low, high)))
