"""A symbol's function, with what the engine may know about it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from algebra.arrays.columns import Column, python_value
from algebra.arrays.plain import as_sequence
from algebra.arrays.protocols import Source
from algebra.arrays.tracing import Trace, choices_by_order, trace
from algebra.errors import AlgebraError, OperatorError, brief
from algebra.runtime.watchdog import Overdue, calls_operators
from algebra.syntax.sorts import Sort
from algebra.syntax.symbols import Symbol
from algebra.typing import Function, Value


class OverdueError(OperatorError):
    """A call of an operator was ended because it was still running after the time had run out."""


@dataclass(frozen=True, eq=False)
class Operator:
    """A function bound to a symbol. Calling it on single values names the symbol and the values if it fails.

    Attributes:
        symbol: Its name and sorts.
        function: Any callable. It may follow the protocols in `algebra.arrays.protocols`.

    >>> from algebra import Sort
    >>> N = Sort("N")
    >>> Operator(Symbol("half", (N,), N), lambda a: a / 2)(3)
    1.5
    """

    symbol: Symbol
    function: Function

    @cached_property
    def trace(self) -> Trace | None:
        """The function as arithmetic, if that is sound. It is kept until `forget` is called."""
        try:
            return None if self.batched else trace(self.function, self.symbol.arity)
        except Overdue:
            raise self.overdue(self.symbol.name) from None

    @cached_property
    def choices_by_order(self) -> tuple[int | None, ...] | None:
        """See `tracing.choices_by_order`. It is kept as the trace is."""
        try:
            return None if self.batched or self.symbol.arity != 2 else choices_by_order(self.function)
        except Overdue:
            raise self.overdue(self.symbol.name) from None

    @property
    def batched(self) -> Callable[..., Column] | None:
        """The function on whole columns, if it is `Batched`."""
        return getattr(self.function, "batched", None)

    @property
    def random(self) -> bool:
        """Whether the function is `Random`, so that its columns hold distributions."""
        return getattr(self.function, "random", False) is True

    @property
    def logits(self) -> Callable[..., Column] | None:
        """The logits of its labels on whole columns, if the function is a `Classifier`."""
        return getattr(self.function, "logits", None) if self.symbol.result.innermost.finite else None

    @property
    def source(self) -> Source | None:
        """What computes the function, if it is `Sourced`."""
        source = getattr(self.function, "source", None)
        return source if hasattr(source, "outputs") else None

    @cached_property
    def sequences(self) -> dict[int, Sort]:
        """The sort of each argument that is a sequence, by its position. A plain function gets a list there."""
        return {position: sort for position, sort in enumerate(self.symbol.arguments) if sort.depth}

    def forget(self) -> None:
        """Trace again at the next use, since what the function closes over may have changed."""
        self.__dict__.pop("trace", None)
        self.__dict__.pop("choices_by_order", None)

    @calls_operators
    def __call__(self, *args: Value) -> Value:
        if sorts := self.sequences:
            args = tuple(as_sequence(arg, sorts[n]) if n in sorts else arg for n, arg in enumerate(args))
        try:
            result = python_value(self.function(*args))
        except AlgebraError:
            raise
        except Overdue:
            raise self.overdue(self.show_call(args)) from None
        except Exception as error:
            raise self.failure(self.show_call(args), error) from error
        if result not in self.symbol.result:
            raise self.wrong_sort(args, result)
        return result

    def show_call(self, args: Sequence[object]) -> str:
        """A call as it appears in messages."""
        return f"{self.symbol.name}({', '.join(map(brief, args))})"

    def failure(self, call: str, error: Exception) -> OperatorError:
        """The error for a call that raised."""
        text = str(error).partition("\n")[0]
        message = f"{call} raised {type(error).__name__}: {text}"
        if "tensor" in text.lower() or "'numpy.ndarray' object has no attribute" in text:
            message += "; write a function of tensors as vectorized(function, tensors=True)"
        return OperatorError(message)

    def wrong_sort(self, args: Sequence[object], result: object) -> OperatorError:
        """The error for a result outside the result sort."""
        return OperatorError(f"{self.show_call(args)} is {brief(result)}, not a value of sort {self.symbol.result}")

    @staticmethod
    def overdue(call: str) -> OverdueError:
        """The error for a call that the watchdog ended."""
        return OverdueError(f"{call} had not returned when the time ran out")
