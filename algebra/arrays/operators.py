"""A symbol's function, with what the engine may know about it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import Any

import numpy as np

from algebra.arrays.columns import as_column, item
from algebra.arrays.tracing import Trace, trace
from algebra.errors import AlgebraError, OperatorError, brief
from algebra.runtime.watchdog import Overdue, calls_operators
from algebra.syntax.terms import Symbol


@dataclass(frozen=True, eq=False)
class Operator:
    """A function bound to a symbol. Calling it on single values names the symbol and the values if it fails.

    A function with a method `batched(*columns)` is evaluated through that method, a whole column at a time.
    """

    symbol: Symbol
    function: Callable[..., Any]

    @cached_property
    def trace(self) -> Trace | None:
        return None if self.batched else trace(self.function, self.symbol.arity)

    @property
    def batched(self) -> Callable[..., Any] | None:
        return getattr(self.function, "batched", None)

    @calls_operators
    def __call__(self, *args: Any) -> Any:
        try:
            result = self.function(*args)
        except AlgebraError:
            raise
        except Overdue:
            raise OperatorError(f"{self._show(args)} had not returned when the time ran out") from None
        except Exception as error:
            raise self.failure(self._show(args), error) from error
        result = result.item() if isinstance(result, np.generic) else result
        if result not in self.symbol.result:
            raise OperatorError(f"{self._show(args)} is {brief(result)}, not a value of sort {self.symbol.result}")
        return result

    def failure(self, call: str, error: Exception) -> OperatorError:
        text = str(error).partition("\n")[0]
        about_torch = "tensor" in text.lower() or "'numpy.ndarray' object has no attribute" in text
        hint = "; write a function of tensors as vectorized(function, tensors=True)" * about_torch
        return OperatorError(f"{call} raised {type(error).__name__}: {text}{hint}")

    def forget(self) -> None:
        """Trace again at the next use, since what the function closes over may have changed."""
        self.__dict__.pop("trace", None)

    def _show(self, args: tuple[Any, ...]) -> str:
        return f"{self.symbol.name}({', '.join(map(brief, args))})"


class vectorized:
    """Marks a function that takes whole columns, with one row for each use, and returns such a column.

    `A.define("ink", [Image], N, vectorized(lambda images: images.sum(axis=(1, 2))))`

    It gets numpy arrays; or tensors, if any column is one, as a network's output is in training. With `tensors` it
    always gets tensors.
    """

    def __init__(self, function: Callable[..., Any], *, tensors: bool = False) -> None:
        @wraps(function)
        def on_tensors(*columns: Any) -> Any:
            from algebra.arrays.tensors import all_tensors

            return function(*all_tensors(columns))

        self.batched = on_tensors if tensors else function

    def __call__(self, *args: Any) -> Any:
        return item(self.batched(*(as_column([arg]) for arg in args)), 0)
