"""What can be wrong with the data of examples."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from algebra.arrays.codes import distinct
from algebra.arrays.columns import Column, is_numeric, is_tensor, to_numpy
from algebra.arrays.records import Records
from algebra.arrays.streams import Stream
from algebra.errors import InputError, brief
from algebra.semantics.calling import unlisted
from algebra.semantics.examples import Example, Examples
from algebra.syntax.functions import quantified_variables
from algebra.syntax.rules import predicates_in
from algebra.syntax.sorts import Seq, Sort, outside_truth
from algebra.typing import Value

_CHECKED_AT_ONCE = 1 << 22  # numbers


def check_keys(part: Example | Examples, ranged: Sequence[Sort]) -> None:
    """Refuse a pin or objects under a sort that is only nearly the right one, which would be ignored otherwise."""
    for sort in ranged:
        if sort not in part.objects:
            raise unlisted(sort)
    variables = part.term.variables
    for unused in set(part.pin).difference(variables):
        for used in variables:
            if used.name == unused.name and used not in part.pin:
                raise InputError(
                    f"the term's {used} has sort {used.sort}, but the pinned {used} has sort {unused.sort}"
                )
    given = {variable for predicate in predicates_in(part.term) for variable in predicate.given}
    for variable in variables:
        if variable in given and variable not in part.pin and variable.sort not in part.objects:
            raise InputError(f"the rules are given {variable}, which has no value; pin it")
        if isinstance(variable.sort, Seq) and variable not in part.pin and variable.sort not in part.objects:
            raise InputError(f"the sequence {variable} has no value; pin it")
    for wanted in {variable.sort for variable in quantified_variables(part.term)}.difference(part.objects):
        for sort in part.objects:
            if sort.fits(wanted) or sort.name == wanted.name:
                raise InputError(f"a quantifier ranges over sort {wanted}, but the objects are listed under {sort}")


def unusable(column: Column, sort: Sort) -> np.ndarray:
    """A mask of the rows that are not values of the sort, or that hold NaN."""
    if sort.finite:
        values, codes = distinct(to_numpy(column))
        return np.array([value not in sort for value in values.tolist()], bool)[codes]
    if isinstance(sort, Seq):
        return np.array([value not in sort for value in column], bool)
    if sort.graded and not isinstance(column, Stream) and is_numeric(column):
        degrees = to_numpy(column)
        return outside_truth(degrees) | (degrees != degrees)
    if isinstance(column, Records):
        return np.logical_or.reduce([unusable(part, sort) for part in column.fields.values()])
    if not len(column) or isinstance(column, Stream) or (not is_tensor(column) and column.dtype.kind not in "fO"):
        return np.zeros(len(column), bool)  # NaN in a stream shows when its example is evaluated
    if not is_tensor(column) and column.dtype == object:
        if set(map(type, column)) <= {str, tuple, list, int}:  # none of these is an array or NaN
            return np.zeros(len(column), bool)
        is_bytes = np.fromiter(map(_is_bytes, column), bool, len(column))
        if is_bytes.any():  # pictures from 0 to 255 beside others are most likely on another scale
            return ~is_bytes
        return np.array([isinstance(value, float) and value != value for value in column], bool)
    rows = max(1, _CHECKED_AT_ONCE // max(1, math.prod(column.shape[1:])))
    blocks = (column[first : first + rows] for first in range(0, len(column), rows))
    return np.concatenate([to_numpy((block != block).reshape(len(block), -1).any(1)) for block in blocks])


def fault(value: Value, sort: Sort) -> str:
    """Why `unusable` marked this value, as the end of a sentence."""
    if sort.finite or isinstance(sort, Seq) or value not in sort:
        return f"is {brief(value)}, not a value of sort {sort}"
    has_nan = bool((value != value).any()) if hasattr(value, "any") else isinstance(value, dict) or value != value
    return "holds NaN" if has_nan else "is not a uint8 array, as others of its sort are; give all one type"


def _is_bytes(value: Value) -> bool:
    return getattr(value, "ndim", 0) > 0 and str(value.dtype).endswith("uint8")
