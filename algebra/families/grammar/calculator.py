"""Operators on matrices of candidates. Where an operator raises, the candidate is undefined and the others go on."""

from __future__ import annotations

import itertools
import numbers
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from algebra.arrays.apply import apply_partial
from algebra.arrays.arithmetic import compute
from algebra.arrays.codes import distinct, distinct_rows
from algebra.arrays.columns import as_column, boxed
from algebra.arrays.operators import Operator
from algebra.arrays.tracing import PRIMITIVES
from algebra.engine.corpus import groups
from algebra.families.grammar.matrix import Block, Matrix, Piece, flat
from algebra.typing import IntArray, ObjectArray, Value

MAX_BITS = 4096  # of a number on the way to a result; a tower of powers would not finish
MAX_LENGTH = 4096  # of a string or a list, beyond what the length of the arguments explains
SEQUENCES = (str, bytes, list, tuple)
_CALL_WORK = 60  # a Python call, in array entries
_STEP_WORK = 10_000  # setting up arrays


class _Undefined:
    pass


_UNDEFINED = _Undefined()
_KINDS = {_Undefined: 0, bool: 1, int: 2, float: 3}
_OBJECT = 4  # the kind of any other value
_DTYPES = {0: np.int64, 1 << 1: bool, 1 << 2: np.int64, 1 << 3: float}


class Calculator:
    """Applies operators to matrices. It counts its `work`, and notes whether it has `refused` a value as too long."""

    def __init__(self) -> None:
        self.work = 0
        self.refused = False
        self._max_length = MAX_LENGTH

    def make_room_for(self, columns: Sequence[np.ndarray]) -> None:
        """Allow sequences a few times as long as the longest in these columns."""
        values = (value for column in columns if column.dtype == object for value in column)
        self._max_length = MAX_LENGTH + 8 * max((len(v) for v in values if isinstance(v, SEQUENCES)), default=0)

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
        values, defined = self.on_columns(operator, [])
        ((_, block),) = _by_type(boxed(values.tolist() if defined[0] else [_UNDEFINED]), np.zeros((1, width), np.int64))
        return Matrix([block], np.zeros(count, np.int64), np.zeros(count, np.int64))

    def on_columns(self, operator: Operator, columns: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """The operator's results on the rows where it is defined, and a mask of those rows."""
        defined = np.ones(len(columns[0]) if columns else 1, bool)
        self.work += 1000 + _CALL_WORK * len(defined)
        if operator.trace and "pow" in operator.trace.primitives and columns:
            rows = zip(*(column.tolist() for column in columns), strict=True)
            defined = np.array([not _explodes(operator, row) for row in rows], bool)
            self.refused |= not defined.all()
            columns = [column[defined] for column in columns]
        if not defined.any():
            return boxed([]), defined
        if operator.batched:
            columns = [as_column(column.tolist()) for column in columns]
        with np.errstate(all="ignore"):
            results, failed = apply_partial(operator, columns, int(defined.sum()), repeats=False)
        values = flat(results)
        if failed is not None:
            defined[defined] = ~failed
        if (too_long := self._too_long(values)) is not None:
            self.refused = True
            defined[defined], values = ~too_long, values[~too_long]
        return values, defined

    def _on_blocks(self, operator: Operator, blocks: list[Block]) -> list[Piece]:
        arrays, masks = [block.values for block in blocks], [b.defined for b in blocks if b.defined is not None]
        defined = np.logical_and.reduce(masks) if masks else np.ones(arrays[0].shape, bool)
        self.work += _STEP_WORK + defined.size
        values, unsure = _traced(operator, arrays)
        if values is None:
            return _by_type(*self._by_calls(operator, arrays, defined))
        pieces, rows = [], np.arange(len(values))
        if unsure is not None and (unsure := unsure & defined).any():
            results, index = self._by_calls(operator, arrays, unsure)
            kinds, machine = _kinds(results), _KINDS[type(values.item(0))]
            cells = np.flatnonzero(unsure)
            index = index.ravel()[cells]
            defined.ravel()[cells[kinds[index] == 0]] = False
            same = kinds[index] == machine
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

    def _by_calls(
        self, operator: Operator, arrays: list[np.ndarray], wanted: np.ndarray
    ) -> tuple[ObjectArray, IntArray]:
        """Results, and the place among them of each cell. Cells that are not wanted are undefined."""
        cells = np.flatnonzero(wanted)
        columns, inverse = [array.ravel()[cells] for array in arrays], np.arange(len(cells))
        if len(cells) and all(column.dtype.kind in "bi" for column in columns):
            sample, inverse = distinct_rows([distinct(c.astype(np.int64))[1] for c in columns], len(cells))
            columns = [column[sample] for column in columns]
        self.work += 5 * len(cells)
        values, defined = self.on_columns(operator, columns)
        index = np.full(wanted.shape, len(values))
        index.ravel()[cells] = np.where(defined, defined.cumsum() - 1, len(values))[inverse]
        return np.append(values.astype(object), boxed([_UNDEFINED])), index

    def _too_long(self, values: np.ndarray) -> np.ndarray | None:
        """A mask of the values that are refused, or None if there are none."""
        listed = values.tolist() if values.dtype == object else []
        if set(map(type, listed)).issubset(SEQUENCES) and max(map(len, listed), default=0) <= self._max_length:
            return None
        too_long = np.array(list(map(self._is_too_long, listed)))
        return too_long if too_long.any() else None

    def _is_too_long(self, value: Value) -> bool:
        """Squaring or doubling again and again would soon take all the time and memory."""
        if type(value) is int:
            return value.bit_length() > MAX_BITS
        if type(value) is Fraction:
            return max(value.numerator.bit_length(), value.denominator.bit_length()) > MAX_BITS
        return isinstance(value, SEQUENCES) and len(value) > self._max_length


def _explodes(operator: Operator, args: Sequence[Value]) -> bool:
    """Whether a power in the operator would be too long to work out."""

    def primitive(name: str, *operands: Value) -> Value:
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
    numeric = all(array.dtype != object for array in arrays)
    computed = compute(operator.trace, arrays) if numeric and operator.trace else None
    if computed is None:
        return None, None
    values, unsure = np.ascontiguousarray(computed.values), computed.unsure
    if (sort := operator.symbol.result).finite:
        seen, codes = distinct(values.ravel())
        if (outside := np.array([value not in sort for value in seen.tolist()])).any():
            unsure = outside[codes].reshape(values.shape) | (False if unsure is None else unsure)
    return values, unsure


def _kinds(results: np.ndarray) -> np.ndarray:
    listed = results.tolist()
    kinds = np.fromiter(map(_KINDS.get, map(type, listed), itertools.repeat(_OBJECT)), np.int8, len(listed))
    whole = np.flatnonzero(kinds == _KINDS[int])
    numbers = results[whole].tolist()
    if numbers and max(max(numbers), -min(numbers)).bit_length() > 63:
        kinds[whole[[number.bit_length() > 63 for number in numbers]]] = _OBJECT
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
