"""A symbol's function, with what the engine may know about it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from algebra.errors import AlgebraError, OperatorError, brief
from algebra.semantics.tracing import Trace, trace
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

    def __call__(self, *args: Any) -> Any:
        try:
            result = self.function(*args)
        except AlgebraError:
            raise
        except Exception as error:
            raise OperatorError(f"{self._show(args)} raised {type(error).__name__}: {error}") from error
        result = result.item() if isinstance(result, np.generic) else result
        if result not in self.symbol.result:
            raise OperatorError(f"{self._show(args)} is {brief(result)}, not a value of sort {self.symbol.result}")
        return result

    def _show(self, args: tuple[Any, ...]) -> str:
        return f"{self.symbol.name}({', '.join(map(brief, args))})"


@dataclass(frozen=True)
class vectorized:
    """Marks a function that takes whole columns, with one row for each use, and returns such a column.

    `A.define("ink", [Image], N, vectorized(lambda images: images.sum(axis=(1, 2))))`
    """

    batched: Callable[..., Any]

    def __call__(self, *args: Any) -> Any:
        from algebra.semantics.columns import as_column, item

        return item(self.batched(*(as_column([arg]) for arg in args)), 0)
