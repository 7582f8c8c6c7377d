"""Whether the two sides of a law agree, and by how much they miss."""

import dataclasses
import math
import numbers
from collections.abc import Coroutine, Iterator

import numpy as np

from algebra.arrays.columns import Column, is_tensor, items, to_numpy
from algebra.errors import InputError, brief
from algebra.laws.values.copies import attributes, is_instance_of_class
from algebra.typing import Value

TOLERANCE = 1e-9


def checked_tolerance(tolerance: float | None) -> float:
    if tolerance is None:
        return TOLERANCE
    if not isinstance(tolerance, numbers.Real) or not 0 <= float(tolerance) < math.inf:
        raise InputError(f"tolerance must be a finite number that is not negative, not {brief(tolerance)}")
    return float(tolerance)


def agree(left: Value, right: Value, relation: str = "=", tolerance: float = TOLERANCE) -> bool:
    """Floats, in containers too, may miss by `tolerance` times the larger of 1 and their sizes. NaN always fails."""
    if type(left) is type(right) and type(left) in (int, str):
        return bool(left == right if relation == "=" else left <= right)
    if any(isinstance(side, np.ndarray) or is_tensor(side) for side in (left, right)):
        left, right = (np.asarray(to_numpy(side))[None] for side in (left, right))
        return bool(agree_rows(left, right, relation, tolerance)[0])
    if relation == "=" and isinstance(left, list | tuple | dict) and type(left) is type(right):
        if isinstance(left, dict) and isinstance(right, dict):
            return left.keys() == right.keys() and all(agree(left[k], right[k], "=", tolerance) for k in left)
        return len(left) == len(right) and all(agree(a, b, "=", tolerance) for a, b in zip(left, right, strict=True))
    if relation == "=" and _is_record(left) and type(left) is type(right):
        fields = [field.name for field in dataclasses.fields(left) if field.compare]
        return all(agree(getattr(left, name), getattr(right, name), "=", tolerance) for name in fields)
    try:
        if left == right if relation == "=" else left <= right:
            return True
        rounded = isinstance(left, float | complex) or isinstance(right, float | complex)
        return rounded and tolerance > 0 and abs(left - right) / max(1, abs(left), abs(right)) <= tolerance
    except (TypeError, OverflowError):  # values that have no order or no distance
        return False
    except (ValueError, RuntimeError) as error:
        raise InputError(f"values of type {type(left).__name__} cannot be compared: {error}") from None


def agree_rows(left: Column, right: Column, relation: str = "=", tolerance: float = TOLERANCE) -> np.ndarray:
    """`agree` on each row."""
    left, right = to_numpy(left), to_numpy(right)
    if not _numbers(left, right) or (not tolerance and left.ndim == 1 and left.dtype.kind != right.dtype.kind):
        pairs = zip(*(column.tolist() if column.ndim > 1 else items(column) for column in (left, right)), strict=True)
        return np.fromiter((agree(a, b, relation, tolerance) for a, b in pairs), bool, len(left))
    if left.shape != right.shape:
        return np.zeros(len(left), bool)
    met = left == right if relation == "=" else left <= right
    if {left.dtype.kind, right.dtype.kind} & set("fc"):
        with np.errstate(all="ignore"):
            allowed = tolerance * np.maximum(1, np.maximum(abs(left), abs(right)))
            met |= (abs(left - right) <= allowed) & np.isfinite(allowed)
    return np.asarray(met.all(axis=tuple(range(1, met.ndim))))


def misses(left: Column, right: Column, relation: str) -> np.ndarray:
    """For rows that do not agree: the largest gap between their numbers, or 1 where they hold no numbers."""
    left, right = to_numpy(left), to_numpy(right)
    if not _numbers(left, right) or left.shape != right.shape:
        real = numbers.Real
        pairs = zip(items(left), items(right), strict=True)
        gaps = np.array([float(abs(a - b)) if isinstance(a, real) and isinstance(b, real) else 1.0 for a, b in pairs])
    else:
        with np.errstate(all="ignore"):
            gaps = left * 1.0 - right * 1.0
        gaps = (abs(gaps) if relation == "=" else gaps).max(axis=tuple(range(1, left.ndim)))
    return np.where(np.isnan(gaps), math.inf, gaps)


def require_equality(left: Value, right: Value) -> None:
    """Refuse two sides that are unequal only because they are compared by identity. They show nothing about a law."""
    kind = type(left)
    if kind is not type(right) or kind.__eq__ is not object.__eq__:
        return
    if isinstance(left, Iterator | Coroutine):
        raise InputError(f"the law's sides are {kind.__name__} objects, which cannot be compared; return their values")
    if is_instance_of_class(left) and attributes(left) and agree(attributes(left), attributes(right)):
        raise InputError(f"{kind.__name__} has no __eq__, so no two of its objects are equal; write one")


def _is_record(value: Value) -> bool:
    """Whether this is a dataclass that is compared field by field, and not by an `__eq__` that its author wrote."""
    code = getattr(type(value).__eq__, "__code__", None)
    return dataclasses.is_dataclass(value) and code is not None and code.co_filename == "<string>"


def _numbers(*columns: np.ndarray) -> bool:
    return all(column.dtype.kind in "biufc" for column in columns)
