"""Operators on matrices of candidates. Where an operator raises, the candidate is undefined and the others go on."""

from __future__ import annotations

import itertools
import numbers
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from algebra.arrays.apply import apply
from algebra.arrays.codes import distinct, distinct_rows
from algebra.arrays.columns import EXACT_IN_FLOAT, as_column, boxed
from algebra.arrays.operators import Operator
from algebra.arrays.tracing import PRIMITIVES
from algebra.engine.corpus import groups
from algebra.families.grammar.matrix import Block, Matrix, Piece, flat

MAX_BITS = 4096  # of a number on the way to a result; a tower of powers would not finish
MAX_LENGTH = 4096  # of a string or a list, beyond what the length of the arguments explains
_SEQUENCES = (str, bytes, list, tuple)
_CALL_WORK = 60  # a Python call, in array entries
_STEP_WORK = 10_000  # setting up arrays
_DIVISIONS = ("truediv", "floordiv", "mod")
_UNDEFINED = object()
_KINDS = {bool: 1, int: 2, float: 3}  # 0 is undefined, and 4 any other object
_DTYPES = {0: np.int64, 1 << 1: bool, 1 << 2: np.int64, 1 << 3: float}


class Calculator:
    """Counts its `work`, and notes whether it has `refused` a value as too long."""

    def __init__(self) -> None:
        self.work = 0
        self.refused = False
        self._max_length = MAX_LENGTH

    def make_room_for(self, columns: Sequence[np.ndarray]) -> None:
        """Allow sequences a few times as long as the longest in these columns."""
        values = (value for column in columns if column.dtype == object for value in column)
        self._max_length = MAX_LENGTH + 8 * max((len(v) for v in values if isinstance(v, _SEQUENCES)), default=0)

    def __call__(self, operator: Operator, args: Sequence[Matrix]) -> Matrix:
        kinds = np.zeros(len(args[0]), np.int64)
        for arg in args:
            kinds = kinds * len(arg.blocks) + arg.block
        pieces = []
        for _, places in groups(kinds):
            found = self._on_blocks(operator, [arg.gather(places) for arg in args])
            pieces += [(places[rows], block) for rows, block in found]
        return Matrix.of(pieces)

    def constant(self, operator: Operator, count: int, width: int) -> Matrix:
        value = self._call(operator, ())
        ((_, block),) = _by_type(boxed([value]), np.zeros((1, width), np.int64))
        return Matrix([block], np.zeros(count, np.int64), np.zeros(count, np.int64))

    def _on_blocks(self, operator: Operator, blocks: list[Block]) -> list[Piece]:
        arrays, masks = [block.values for block in blocks], [b.defined for b in blocks if b.defined is not None]
        defined = np.logical_and.reduce(masks) if masks else np.ones(arrays[0].shape, bool)
        self.work += _STEP_WORK + defined.size
        values, doubtful = _traced(operator, arrays)
        if values is None:
            return _by_type(*self._by_calls(operator, arrays, defined))
        pieces, rows = [], np.arange(len(values))
        if doubtful is not None and (doubtful := doubtful & defined).any():
            results, index = self._by_calls(operator, arrays, doubtful)
            kinds, own = _kinds(results), _KINDS[type(values.item(0))]
            cells = np.flatnonzero(doubtful)
            index = index.ravel()[cells]
            defined.ravel()[cells[kinds[index] == 0]] = False
            same = kinds[index] == own
            values.ravel()[cells[same]] = results[index[same]]
            if (other := ~same & (kinds[index] != 0)).any():  # rows that leave machine numbers
                odd, place = np.unique(cells[other] // values.shape[1], return_inverse=True)
                objects = np.where(defined[odd], values[odd].astype(object), np.array(_UNDEFINED))
                objects[place, cells[other] % values.shape[1]] = results[index[other]]
                self.work += _CALL_WORK * objects.size
                found = _by_type(objects.ravel(), np.arange(objects.size).reshape(objects.shape))
                pieces, rows = [(odd[places], block) for places, block in found], np.delete(rows, odd)
                values, defined = values[rows], defined[rows]
        return [*pieces, (rows, _block(values, defined))]

    def _by_calls(self, operator: Operator, arrays: list[np.ndarray], wanted: np.ndarray) -> tuple[Any, np.ndarray]:
        """Results, and the place among them of each cell. Cells that are not wanted are undefined."""
        cells = np.flatnonzero(wanted)
        columns, inverse = [array.ravel()[cells] for array in arrays], np.arange(len(cells))
        if len(cells) and all(column.dtype.kind in "bi" for column in columns):
            sample, inverse = distinct_rows([distinct(c.astype(np.int64))[1] for c in columns], len(cells))
            columns = [column[sample] for column in columns]
        self.work += 5 * len(cells) + _CALL_WORK * len(columns[0])
        results = self._call_all(operator, [column.tolist() for column in columns])
        index = np.full(wanted.shape, len(results))
        index.ravel()[cells] = inverse
        return boxed([*results, _UNDEFINED]), index

    def _call_all(self, operator: Operator, columns: list[list[Any]]) -> list[Any]:
        if operator.batched and columns[0]:
            try:
                with np.errstate(all="ignore"):
                    return flat(apply(operator, [as_column(column) for column in columns], len(columns[0]))).tolist()
            except Exception:  # on some row
                pass
        return [self._call(operator, row) for row in zip(*columns, strict=True)]

    def _call(self, operator: Operator, args: Sequence[Any]) -> Any:
        try:
            if operator.trace and "pow" in operator.trace.primitives and _explodes(operator, args):
                self.refused = True
                return _UNDEFINED
            value = operator.function(*args)
        except Exception:
            return _UNDEFINED
        value = value.item() if isinstance(value, np.generic) else value
        if self._is_too_long(value):
            self.refused = True
            return _UNDEFINED
        return value if value in operator.symbol.result else _UNDEFINED

    def _is_too_long(self, value: Any) -> bool:
        """Squaring or doubling again and again would soon take all the time and memory."""
        if type(value) is int:
            return value.bit_length() > MAX_BITS
        if type(value) is Fraction:
            return max(value.numerator.bit_length(), value.denominator.bit_length()) > MAX_BITS
        return isinstance(value, _SEQUENCES) and len(value) > self._max_length


def _explodes(operator: Operator, args: Sequence[Any]) -> bool:
    """Whether a power in the operator would be too long to work out."""

    def primitive(name: str, *operands: Any) -> Any:
        if name == "pow" and all(isinstance(operand, numbers.Rational) for operand in operands):
            base, exponent = operands
            length = int(max(abs(base.numerator), base.denominator)).bit_length() - 1
            if length * abs(exponent) > MAX_BITS and (exponent > 0 or not isinstance(base, int)):
                raise _TooLong
        try:
            return PRIMITIVES[name](*operands)
        except (ArithmeticError, TypeError):  # perhaps in a branch that is not taken
            return None

    assert operator.trace
    try:
        operator.trace.run(args, primitive)
    except _TooLong:
        return True
    return False


class _TooLong(Exception):
    pass


def _traced(operator: Operator, arrays: list[np.ndarray]) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The operator in machine numbers, if it can be had, and the cells where Python's numbers might give another."""
    if operator.trace is None or not arrays[0].size or any(array.dtype == object for array in arrays):
        return None, None
    doubts: list[np.ndarray] = []
    try:
        with np.errstate(all="ignore"):
            values = np.asarray(operator.trace.run(arrays, lambda name, *operands: _step(name, operands, doubts)))
    except (TypeError, OverflowError):
        return None, None
    if values.dtype not in (bool, np.int64, float):
        return None, None
    values = np.ascontiguousarray(values) if values.ndim else np.full(arrays[0].shape, values)
    if (sort := operator.symbol.result).finite:
        seen, codes = distinct(values.ravel().astype(np.int64) if values.dtype == bool else values.ravel())
        if (outside := np.array([value not in sort for value in seen.tolist()])).any():
            doubts.append(outside[codes].reshape(values.shape))
    doubtful = np.zeros(values.shape, bool) if doubts else None
    for doubt in doubts:
        doubtful |= doubt
    return values, doubtful


def _step(name: str, operands: Sequence[Any], doubts: list[np.ndarray]) -> np.ndarray:
    arrays = [np.asarray(operand) for operand in operands]
    if any(array.dtype.kind not in "bif" for array in arrays):
        raise OverflowError
    if name in ("min", "max"):
        first, second = arrays
        name, arrays = "where", [_step("lt" if name == "min" else "gt", [second, first], doubts), second, first]
    if name == "where":
        chosen, (then, otherwise) = arrays[0].astype(bool), arrays[1:]
        if then.dtype != otherwise.dtype:  # Python keeps the type of the branch that it takes
            doubts.append(chosen if np.result_type(then, otherwise) == otherwise.dtype else ~chosen)
        return np.where(chosen, then, otherwise)
    if name not in ("and", "or", "xor"):
        arrays = [array.astype(np.int64) if array.dtype == bool else array for array in arrays]
    whole = name != "truediv" and all(array.dtype != float for array in arrays)
    limit = 1 << (31 if name == "mul" else 61) if whole else EXACT_IN_FLOAT
    large = [a for a in arrays if a.dtype == np.int64 and (a.max() >= limit or a.min() <= -limit)]
    if whole and (name == "pow" or (name == "mul" and large)):
        doubts.append(~(abs(PRIMITIVES[name](*(array.astype(float) for array in arrays))) < 2.0**62))
    else:
        doubts += [(array >= limit) | (array <= -limit) for array in large]
    if name in _DIVISIONS and not arrays[1].all():
        doubts.append(arrays[1] == 0)
        arrays[1] = arrays[1] + doubts[-1]
    if name == "pow" and whole:
        doubts.append(arrays[1] < 0)
        arrays[1] = np.maximum(arrays[1], 0)
    result = PRIMITIVES[name](*arrays)
    if name == "pow" and not whole:
        doubts.append(~np.isfinite(result))
    return result


def _kinds(results: np.ndarray) -> np.ndarray:
    listed = results.tolist()
    kinds = np.fromiter(map(_KINDS.get, map(type, listed), itertools.repeat(4)), np.int8, len(listed))
    kinds[[n for n, v in enumerate(listed) if type(v) is int and v.bit_length() > 63]] = 4
    kinds[[n for n, value in enumerate(listed) if value is _UNDEFINED]] = 0
    return kinds


def _by_type(results: np.ndarray, index: np.ndarray) -> list[Piece]:
    """`results[index]`, with each row in the narrowest type that holds it exactly."""
    kinds = _kinds(results)
    cells, pieces = kinds[index], []
    for present, rows in groups(np.bitwise_or.reduce(1 << cells, axis=1, initial=0) & ~1):
        if present in _DTYPES:
            source = np.where(1 << kinds == present, results, 0).astype(_DTYPES[present])
        else:
            source = np.where(kinds == 0, np.array(None), results)
        defined = cells[rows] != 0
        pieces.append((rows, Block(source[index[rows]], None if defined.all() else defined)))
    return pieces


def _block(values: np.ndarray, defined: np.ndarray) -> Block:
    return Block(values) if defined.all() else Block(np.where(defined, values, values.dtype.type(0)), defined)
