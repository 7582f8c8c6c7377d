"""A stand-in for a hole that ignores its arguments, to see what the rest of a term makes of one result."""

from dataclasses import dataclass

from algebra.typing import Value


@dataclass(frozen=True)
class Constant:
    """The function that always gives `result`."""

    result: Value

    def __call__(self, *arguments: Value) -> Value:
        return self.result
