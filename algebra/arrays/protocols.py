"""What a function may declare about itself. `Operator` is the only place that reads these declarations."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol, TypeVar

from algebra.arrays.columns import Column
from algebra.syntax.symbols import Symbol
from algebra.typing import Function

_Function = TypeVar("_Function", bound=Function)


class Batched(Protocol):
    """A function that is evaluated a whole column at a time. See `Operator.batched`."""

    def batched(self, *columns: Column) -> Column:
        """A result for each row of the columns, which hold one argument each."""


class Random(Protocol):
    """A function whose result is drawn from a distribution over its finite result sort. See `Operator.random`.

    If `random` is true, its columns hold the log-probability of each value, with shape [rows, values].
    """

    random: bool


class Classifier(Protocol):
    """A fitted function that returns its most probable label, and can be asked for more. See `Operator.logits`."""

    def logits(self, *columns: Column) -> Column:
        """A CPU tensor [rows, values], or [rows, length, values] for a sequence of labels."""


class Source(Protocol):
    """What computes one or more operators together, such as a network with several heads."""

    def outputs(self, symbol: Symbol, columns: Sequence[Column]) -> Mapping[str, Column]:
        """A column for `symbol` and for each operator that takes the same arguments.

        With several starts, the rows of start 0 come first, then those of start 1, and so on.
        """


class Sourced(Protocol):
    """A function that is costly, and so runs once on each distinct input of a batch. See `Operator.source`."""

    source: Source


class Composite(Protocol):
    """A function that may be traced although its code is not plain arithmetic."""

    def traced_parts(self) -> Iterable[Function]:
        """The functions that it calls. It promises that its own code is pure and treats all numbers alike."""


def traceable(function: _Function) -> _Function:
    """Declares a plain function to be a `Composite` with no parts."""
    function.traced_parts = tuple  # type: ignore[attr-defined]
    return function
