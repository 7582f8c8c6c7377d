"""What a planted fault is, and each law as a plain Python test that owes nothing to the library."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, NamedTuple


class Bounds(NamedTuple):
    """The numbers from `low` to `high`, of the type of `low`."""

    low: Any
    high: Any


@dataclasses.dataclass(frozen=True)
class Planted:
    """`make(faulty)` gives the operator, or the pair of a round trip. The witness is shown to no checker."""

    name: str
    area: str
    law: str
    values: Any  # a type, or Bounds
    witness: tuple[Any, ...]
    make: Callable[[bool], Any]

    def obeys(self, operator: Any, *args: Any) -> bool:
        """Whether the law is true of these arguments. An operator that raises breaks it."""
        try:
            return close(*SIDES[self.law](operator, *args))
        except Exception:
            return False


SIDES: dict[str, Callable[..., tuple[Any, Any]]] = {
    "commutative": lambda f, x, y: (f(x, y), f(y, x)),
    "associative": lambda f, x, y, z: (f(f(x, y), z), f(x, f(y, z))),
    "idempotent": lambda f, x: (f(x, x), x),
    "normalising": lambda f, x: (f(f(x)), f(x)),
    "involution": lambda f, x: (f(f(x)), x),
    "round trip": lambda pair, x: (pair[1](pair[0](x)), x),
}
PLANTED: list[Planted] = []


def planted(law: str, values: Any, *witness: Any) -> Callable[[Callable[[bool], Any]], None]:
    def register(make: Callable[[bool], Any]) -> None:
        PLANTED.append(Planted(make.__name__, make.__module__.rpartition(".")[2], law, values, witness, make))

    return register


def close(left: Any, right: Any) -> bool:
    if isinstance(left, float) and isinstance(right, float):
        return math.isclose(left, right, rel_tol=1e-9, abs_tol=1e-9)
    if type(left) is tuple and type(right) is tuple:
        return len(left) == len(right) and all(map(close, left, right))
    return bool(left == right)
