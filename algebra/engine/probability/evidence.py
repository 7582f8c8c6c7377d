"""Observed values as the whole-number keys that steps look up."""

import math
from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from algebra.arrays.codes import distinct, distinct_rows, spread
from algebra.arrays.columns import Column, as_column, boxed, items, to_numpy
from algebra.arrays.keys import hashable
from algebra.engine.probability.circuit import Channel
from algebra.errors import InputError, brief
from algebra.syntax.terms import Term
from algebra.typing import Value

MISSING = np.iinfo(np.int64).min  # a key that no step has
_ROOM = 1 << 61  # sums of two such numbers fit in int64


class Evidence:
    """Turns the columns of observed terms into keys `[examples, candidates, channels]`."""

    def __init__(self, channels: Sequence[Channel]) -> None:
        self.channels = channels
        self.terms = list(dict.fromkeys(node.seen for node, _ in channels))
        # The digits of one sum share their radices, and are cut from the observed number together.
        groups: dict[Hashable, list[int]] = {}
        for channel, (node, _) in enumerate(channels):
            groups.setdefault((node.seen, node.candidates, node.offset, node.radices), []).append(channel)
        self._groups = [(channels[group[0]][0], group) for group in groups.values()]
        # Most terms observe one whole number, which is its own key.
        self._is_plain = len(channels) == 1 and all(
            lookup is None and not node.candidates and not node.offset and node.radices in ((), (1,))
            for node, lookup in channels
        )

    def keys(self, seen: Mapping[Term, Column], length: int) -> np.ndarray:
        if self._is_plain and (column := to_numpy(seen[self.terms[0]])).dtype == np.int64 and column.ndim == 1:
            return column.reshape(length, 1, 1)
        blocks = []
        for node, group in self._groups:
            column = to_numpy(seen[node.seen])
            if column.ndim > 1 and not node.candidates and self.channels[group[0]][1] is None:
                raise InputError(
                    f"{node.seen!r} is compared with one number, so give a column [N], not {list(column.shape)}"
                )
            values, width, slots = _flatten(column, node.candidates)
            if node.radices:
                digits = _digits(values, node.offset, node.radices)
                found = [_look_up(digits[self.channels[c][0].place], self.channels[c][1]) for c in group]
            else:
                found = [_look_up(values, self.channels[channel][1]) for channel in group]
            block = found[0][:, None] if len(found) == 1 else np.stack(found, axis=1)
            if slots is not None:
                block, filled = np.full((length * width, len(group)), MISSING), block
                block[slots] = filled
            blocks.append(_without_repeats(block.reshape(length, width, len(group))))
        if len(blocks) == 1:
            return blocks[0]
        keys = np.empty((length, max((block.shape[1] for block in blocks), default=1), len(self.channels)), np.int64)
        for (_, group), block in zip(self._groups, blocks, strict=True):
            keys[:, :, group] = block
        return keys


def _flatten(column: np.ndarray, candidates: bool) -> tuple[np.ndarray, int, np.ndarray | None]:
    """All candidates in one column, the most that an example has, and their slots if some have fewer."""
    if not candidates:
        return (column if column.ndim == 1 else boxed(items(column))), 1, None
    if column.ndim == 2 and column.shape[1]:
        return column.ravel(), column.shape[1], None
    for row, values in enumerate(column):
        if isinstance(values, str) or not hasattr(values, "__len__"):
            raise InputError(f"row {row}: candidates are a collection of values, not {brief(values)}")
    example, position = spread(np.fromiter(map(len, column), np.int64, len(column)))
    width = int(position.max(initial=0)) + 1
    return to_numpy(as_column([value for values in column for value in values])), width, example * width + position


def _look_up(values: np.ndarray, lookup: dict[Hashable, int] | None) -> np.ndarray:
    if lookup is not None and values.dtype == bool:  # a multi-label example has hundreds of such columns
        return np.where(values, lookup.get(True, MISSING), lookup.get(False, MISSING))
    if lookup is not None:
        kinds, codes = distinct(values)
        return np.array([lookup.get(hashable(value), MISSING) for value in kinds.tolist()], np.int64)[codes]
    if values.dtype == np.int64:
        return values
    numbers, whole = _whole_numbers(values)
    return np.where(whole & (numbers > MISSING) & (numbers <= -(MISSING + 1)), numbers, MISSING).astype(np.int64)


def _whole_numbers(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values as int64, or as Python ints if any is large; and which of them were whole numbers."""
    if values.dtype.kind in "biuf" and (not len(values) or -_ROOM < values.min().item() <= values.max().item() < _ROOM):
        numbers = values.astype(np.int64)
        return numbers, numbers == values
    exact = [_whole_number(value) for value in values.tolist()]
    return boxed([number or 0 for number in exact]), np.array([number is not None for number in exact], bool)


def _whole_number(value: Value) -> int | None:
    try:
        return int(value) if int(value) == value else None
    except (TypeError, ValueError, OverflowError):
        return None


def _digits(values: np.ndarray, offset: int, radices: tuple[int, ...]) -> list[np.ndarray]:
    """The digits of `(value - offset) / radices[0]` in the other radices, lowest first; the last is unbounded."""
    if radices == (1,) and not offset:
        return [values]
    rest, whole = _whole_numbers(values)
    if max(abs(offset), radices[0]) >= _ROOM:
        rest = rest.astype(object)
    rest = rest - offset
    if radices[0] > 1:
        rest, whole = rest // radices[0], whole & (rest % radices[0] == 0)
    digits: list[np.ndarray] = []
    for block in _blocks(radices[1:]):
        # Python's long division runs once for a block of digits, and numpy cuts the block.
        size = math.prod(block)
        low, rest = (rest % size).astype(np.int64), rest // size
        sizes = np.array(block)[:, None]
        digits.extend(low // (sizes.cumprod(axis=0) // sizes) % sizes)
    return [*digits, rest if whole.all() else np.where(whole, rest.astype(object), np.nan)]


def _blocks(radices: Sequence[int]) -> list[list[int]]:
    blocks: list[list[int]] = []
    size = _ROOM
    for radix in radices:
        if size * radix >= _ROOM:
            blocks.append([])
            size = 1
        blocks[-1].append(radix)
        size *= radix
    return blocks


def _without_repeats(keys: np.ndarray) -> np.ndarray:
    """A candidate that is listed twice counts once."""
    length, width, channels = keys.shape
    if width == 1:
        return keys
    if channels == 1:
        keys = np.sort(keys, axis=1)
        keys[:, 1:][keys[:, 1:] == keys[:, :-1]] = MISSING
        return keys
    flat = keys.reshape(-1, channels)
    columns = [np.arange(length).repeat(width), *(distinct(column)[1] for column in flat.T)]
    sample = distinct_rows(columns, len(flat))[0]
    result = np.full_like(flat, MISSING)
    result[sample] = flat[sample]
    return result.reshape(keys.shape)
