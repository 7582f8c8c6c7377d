"""What tells one fit from another, so that a checkpoint is resumed only by the fit that wrote it."""

from __future__ import annotations

import dataclasses
import enum
import functools
import hashlib
import json
import numbers
import re
import types
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Any

import numpy as np

from algebra.engine.corpus import Corpus
from algebra.laws import Law
from algebra.learning.neural import Neural
from algebra.learning.training import Training
from algebra.semantics.columns import Column, is_tensor, items, take, to_numpy
from algebra.semantics.families import Choice
from algebra.semantics.objective import Objective
from algebra.semantics.operators import vectorized
from algebra.syntax.terms import Apply

_SAMPLED_BYTES = 1 << 26  # of each column
_SAMPLED_OBJECTS = 4096
_NOT_COMPARED = (
    "checkpoint",
    "checkpoint_seconds",
    "keep_checkpoint",
    "resume",
    "device",
    "watch",
    "loss",
    "together",
    "verdict",
)


def identity(
    task: Objective, corpus: Corpus, laws: Sequence[Law], seed: int, ties: bool, training: Training
) -> dict[str, Any]:
    """Beside a network, operators are seen only by name, and large columns in a sample.

    Any other search may end in a proof, which holds only for the very same problem. So it compares all that it can.
    """
    algebra = task.algebra
    strict = not any(isinstance(family, Neural) for family in algebra.holes.values())
    digest = hashlib.sha256(corpus.shape_of.tobytes())
    for shape in corpus.shapes:
        digest.update(repr((shape.term, shape.searched)).encode())
    columns = [pinned.data for pinned in corpus.pins.values()]
    for objects in corpus.objects.values():
        columns += [objects.pool, objects.index, objects.start, objects.count]
    for column in filter(len, columns):
        for piece in _pieces(column, strict):
            digest.update(piece)
    names = [field.name for field in dataclasses.fields(training) if field.name not in _NOT_COMPARED]
    used = {term.symbol.name for shape in corpus.shapes for term in shape.scopes if isinstance(term, Apply)}
    seen = _digest if strict else _name
    return {
        "holes": list(algebra.holes),
        "examples": digest.hexdigest(),
        "operators": {name: seen(own.function) for name, own in algebra.operators.items() if strict or name in used},
        "families": [_family(task, name, strict) for name in algebra.holes],
        "task": [seen(own) for own in (task.opt, task.combine, task.goal, task.grounding)],
        "laws": [str(law) for law in laws],
        "seed": seed,
        "ties": bool(ties),
        **{name: repr(getattr(training, name)) for name in names},
    }


def fingerprint(total: Any) -> int | None:
    """Of the best total so far. If a resumed search gets another for the same winner, something unseen has changed."""
    total = float(f"{total:.6g}") if isinstance(total, float) else total
    return hash(total) if isinstance(total, numbers.Real) else None


def _name(function: Any) -> str:
    return function if isinstance(function, str) else getattr(function, "__name__", "")


def _family(task: Objective, name: str, strict: bool) -> list[str]:
    from algebra.learning.synthesis.family import Grammar
    from algebra.learning.tables.family import Table

    family, hole = task.algebra.holes[name], task.algebra.symbols[name]
    details: list[Any] = [[sort.values for sort in (*hole.arguments, hole.result)]]
    if isinstance(family, Table):
        details.append(family.given(hole))
    elif isinstance(family, Grammar):
        details.append(family.arguments)
    elif isinstance(family, Choice) and strict:
        details.append(family.options)
    return [re.sub(r" at 0x\w+", "", repr(family)), _digest(details)]


def _pieces(column: Column, whole: bool) -> Iterator[bytes]:
    if not hasattr(column, "strides") and not hasattr(column, "stride"):  # a stream may give other values each time
        yield repr(column.shape).encode()
        return
    first = to_numpy(take(column, np.arange(1)))
    count = _SAMPLED_OBJECTS if first.dtype == object else max(1, _SAMPLED_BYTES // max(first.nbytes, 1))
    if whole:
        for block in (to_numpy(column[start : start + count]) for start in range(0, len(column), count)):
            yield _digest(block).encode()
        return
    rows = to_numpy(take(column, np.linspace(0, len(column) - 1, min(count, len(column))).astype(int)))
    plain = (value for value in items(rows) if isinstance(value, int | float | str)) if first.dtype == object else None
    yield rows.tobytes() if plain is None else _digest(list(plain)).encode()


def _digest(value: Any) -> str:
    """The same in every process, which a repr is not: it may hold an address, or a set in any order."""
    try:
        text = json.dumps(value, default=_as_json)
    except (TypeError, ValueError, RecursionError):  # a key that is not text, a vast number, or a cycle
        try:
            text = json.dumps(_without_keys(value))
        except RecursionError:
            text = type(value).__name__
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _without_keys(value: Any) -> Any:
    if isinstance(value, Mapping | list | tuple):
        return [_without_keys(part) for part in (value.items() if isinstance(value, Mapping) else value)]
    if isinstance(value, int):
        return hex(value)
    return value if value is None or isinstance(value, float | str) else _without_keys(_as_json(value))


def _as_json(value: Any) -> Any:
    """Of a function its code, but not what it closes over, which running it may change. Of other objects the type."""
    if is_tensor(value) or isinstance(value, np.ndarray | np.generic):
        array = np.asarray(to_numpy(value))
        return array.tolist() if array.dtype == object else [array.shape, hashlib.sha256(array.tobytes()).hexdigest()]
    if isinstance(value, Set):
        return sorted(map(_digest, value))
    if isinstance(value, numbers.Rational):
        return [value.numerator, value.denominator]
    if isinstance(value, numbers.Number | bytes | range | enum.Enum):
        return repr(value)
    if isinstance(value, vectorized):
        return [getattr(value.batched, "__wrapped__", value.batched)]
    if isinstance(value, functools.partial):
        return [value.func, _scalars([*value.args, *value.keywords.values()])]
    if isinstance(value, types.FunctionType | types.MethodType) and hasattr(value, "__code__"):
        return [value.__name__, value.__code__, _scalars(getattr(value, "__defaults__", None) or ())]
    if isinstance(value, types.CodeType):
        return [value.co_code.hex(), value.co_consts, value.co_names]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):  # no deeper, as parts may be heavily shared
        parts = [getattr(value, field.name) for field in dataclasses.fields(value) if field.compare]
        return [type(value).__name__, _scalars(parts), [part for part in parts if isinstance(part, np.ndarray)]]
    return [type(value).__name__, str(_name(value))]


def _scalars(values: Sequence[Any]) -> list[Any]:
    return [value for value in values if isinstance(value, numbers.Number | str)]
