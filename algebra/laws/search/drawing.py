"""Drawing with Hypothesis, on its own engine or on CrossHair's."""

from __future__ import annotations

import contextlib
import math
import os
import random
import warnings
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

from algebra.arrays.keys import value_key
from algebra.errors import InputError
from algebra.laws.values.kinds import (
    DECIMAL_PLACES,
    Choices,
    Collection,
    Drawn,
    Kind,
    Numbers,
    Record,
    Refused,
    Text,
    Union,
)
from algebra.laws.values.showing import show
from algebra.typing import Value

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

_POOL = 60  # values drawn once from a strategy, to be combined like atoms


def strategy_of(kind: Kind) -> SearchStrategy[Value]:
    """The Hypothesis strategy for a kind."""
    from hypothesis import strategies as st

    match kind:
        case Numbers():
            return _numbers(kind.drawn)
        case Text():
            return st.text() if kind.type is str else st.binary()
        case Choices(values):
            return st.integers(0, len(values) - 1).map(lambda place: values[place])
        case Union(options):
            return st.one_of(*map(strategy_of, options))
        case Record(fields=fields):
            return st.tuples(*map(strategy_of, fields)).map(_unless_refused(kind.build))
        case Collection(item=item):
            return st.lists(strategy_of(item)).map(_unless_refused(kind.build))
        case Drawn():
            return kind.strategy()


def examples_of(kind: Kind, seed: int) -> list[Value]:
    """Some values of a kind, roughly the simplest first."""
    drawn: list[Value] = []
    find(strategy_of(kind), drawn.append, _POOL, seed)
    if not drawn:
        raise InputError("Hypothesis could draw no value of this type; pass a list or a strategy as values=...")
    return sorted({value_key(value): value for value in drawn}.values(), key=lambda value: len(show(value)))


def find(
    strategy: SearchStrategy[Value], wanted: Callable[[Value], Value], examples: int, seed: int, **settings: Any
) -> list[Value]:
    """Call `wanted` on what the strategy gives, and once it is true, on ever simpler values. The last is returned."""
    import hypothesis
    from hypothesis import errors

    usual: dict[str, Any] = {
        "max_examples": examples,
        "database": None,
        "deadline": None,
        "derandomize": False,
        "backend": "hypothesis",
        "phases": [hypothesis.Phase.generate, hypothesis.Phase.shrink],
        "suppress_health_check": list(hypothesis.HealthCheck),
        "verbosity": hypothesis.Verbosity.quiet,
    }
    chosen = hypothesis.settings(**usual | settings)
    try:
        with _files_in_cache(), warnings.catch_warnings():
            warnings.simplefilter("ignore", errors.HypothesisWarning)
            return [hypothesis.find(strategy, wanted, settings=chosen, random=random.Random(seed))]
    except (errors.NoSuchExample, errors.Unsatisfiable, errors.Flaky, errors.DeadlineExceeded):
        return []
    except errors.InvalidArgument as error:
        raise InputError(
            f"Hypothesis cannot draw these values ({error}); pass a list or a strategy as values=..."
        ) from error


@contextlib.contextmanager
def _files_in_cache() -> Iterator[None]:
    """Hypothesis would keep its tables of characters and constants in the working folder."""
    from hypothesis import configuration

    before: Any = configuration.storage_directory(intent_to_write=False)
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    configuration.set_hypothesis_home_dir(cache / "template-algebra" / "hypothesis")
    try:
        yield
    finally:
        configuration.set_hypothesis_home_dir(getattr(before, "path", before))  # older releases give the path itself


def _numbers(kind: Numbers) -> SearchStrategy[Value]:
    from hypothesis import strategies as st

    if kind.type is float:
        return st.floats(kind.low, kind.high, allow_nan=False, allow_infinity=math.inf in (-kind.low, kind.high))
    if kind.type is Decimal:
        places = max(DECIMAL_PLACES, *(-end.as_tuple().exponent for end in (kind.low, kind.high)))
        return st.decimals(kind.low, kind.high, places=places)
    return (st.integers if kind.type is int else st.fractions)(kind.low, kind.high)


def _unless_refused(build: Callable[[Sequence[Value]], Value]) -> Callable[[Sequence[Value]], Value]:
    from hypothesis import reject

    def built(parts: Sequence[Value]) -> Value:
        try:
            return build(parts)
        except Refused:
            reject()

    return built
