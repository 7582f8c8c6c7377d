"""The semirings that the kernel can run in. Each turns the one pass over a circuit into another question.

A semiring is a named tuple with the fields `zero` and `one` and the method `add_product`, in Python that numba can
compile. Its elements are float64. The kernel is compiled apart for each semiring, when that is first used, and
again after a change in this file.
"""

import math
from typing import NamedTuple, Protocol

_NEGLIGIBLE = 40.0  # exp(-40) is below the precision of a float64


class Semiring(Protocol):
    @property
    def zero(self) -> float: ...

    @property
    def one(self) -> float: ...

    def add_product(self, total: float, a: float, b: float) -> float:
        """`total + a * b`, with the semiring's own sum and product."""


class Probability(NamedTuple):
    """Ordinary sums and products. They are the fastest, but may underflow."""

    zero: float = 0.0
    one: float = 1.0

    def add_product(self, total: float, a: float, b: float) -> float:
        return total + a * b


class LogProbability(NamedTuple):
    """The logarithms of sums and products."""

    zero: float = -math.inf
    one: float = 0.0

    def add_product(self, total: float, a: float, b: float) -> float:
        high, low = (a + b, total) if total < a + b else (total, a + b)
        return high if low <= high - _NEGLIGIBLE else high + math.log1p(math.exp(low - high))


class Viterbi(NamedTuple):
    """The log-probability of the best single assignment."""

    zero: float = -math.inf
    one: float = 0.0

    def add_product(self, total: float, a: float, b: float) -> float:
        return a + b if total < a + b else total


class Residue(NamedTuple):
    """Whole numbers modulo a number of at most 2**26, so that their products are exact."""

    modulus: float
    zero: float = 0.0
    one: float = 1.0

    def add_product(self, total: float, a: float, b: float) -> float:
        return float(int(total + a * b) % int(self.modulus))
