"""Calling a module on columns: the conversion of its inputs, and the checking of its outputs."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from algebra.arrays.codes import distinct
from algebra.arrays.columns import Column, is_tensor, items, take, to_numpy
from algebra.arrays.records import Records
from algebra.errors import AlgebraError, OperatorError, brief
from algebra.fit.training.modules import duplicate, float_like
from algebra.syntax.sorts import Bool, Seq, Sort, Truth
from algebra.syntax.symbols import Symbol
from algebra.typing import Value

Outputs = dict[str, torch.Tensor]  # by hole name
_SAMPLE_ROWS = 3  # a single row would broadcast against anything
_MOST_TRIED = 4  # columns of whole numbers, for which every combination of types is tried


@dataclass(frozen=True)
class Conversion:
    """How columns become a module's arguments. It is found once, so that a value never depends on its dtype or batch.

    Attributes:
        whole: The inputs that arrive as int64, by position or as "position.field". Other numbers arrive as floats.
        upright: Whether single numbers arrive as `[rows, 1]`, as `nn.Linear(1, n)` needs, and not as `[rows]`.
        keywords: Whether the fields of a dict column arrive as keyword arguments.
    """

    whole: tuple[str, ...] = ()
    upright: bool = False
    keywords: bool = False

    @classmethod
    def find(cls, module: nn.Module, holes: Sequence[Symbol], symbol: Symbol, columns: Sequence[Column]) -> Conversion:
        """The first conversion under which the module works on a few of these rows."""
        is_lazy, errors = any(map(nn.parameter.is_lazy, module.parameters())), []
        for conversion in cls._candidates(module, symbol, sample_of(columns)):
            try:
                with torch.no_grad():  # a failed call could give a lazy layer the wrong size
                    conversion.call(duplicate(module) if is_lazy else module, holes, symbol, sample_of(columns))
                return conversion
            except OperatorError as error:
                errors.append(error)
        # A call that ran, but gave the wrong shape, tells the user more than one that raised.
        raise next((error for error in errors if error.__cause__ is None), errors[0])

    @classmethod
    def _candidates(cls, module: nn.Module, symbol: Symbol, columns: Sequence[Column]) -> Iterator[Conversion]:
        inputs = [_as_numbers(column) for column in columns]
        numbers = {
            key: value
            for position, sort in enumerate(symbol.arguments)
            for key, value in _fields(str(position), inputs[position])
            if is_tensor(value) and not element_of(sort)[0].finite
        }
        looks_up = any(isinstance(p, nn.Embedding | nn.EmbeddingBag | torch.jit.ScriptModule) for p in module.modules())
        integral = [key for key, value in numbers.items() if _is_integral(value)]
        likeliest = tuple(key for key in integral if not numbers[key].is_floating_point() and (looks_up or "." in key))
        sizes = range(len(integral) + 1) if len(integral) <= _MOST_TRIED else (0, len(integral))
        subsets = (subset for size in sizes for subset in itertools.combinations(integral, size))
        uprights = [False, True] if any(value.ndim == 1 for value in numbers.values()) else [False]
        keywords = [False, True] if len(inputs) == 1 and isinstance(inputs[0], dict) else [False]
        return itertools.starmap(cls, itertools.product(dict.fromkeys([likeliest, *subsets]), uprights, keywords))

    def arguments(self, module: nn.Module, symbol: Symbol, columns: Sequence[Column]) -> list[Value]:
        like, arguments = float_like(module), list[Value]()
        for position, (column, sort) in enumerate(zip(columns, symbol.arguments, strict=True)):
            if (element := element_of(sort)[0]).finite:
                arguments.append(_positions(column, sort, element).to(like.device))
            else:
                arguments.append(self._converted(str(position), _as_numbers(column), like))
        return arguments

    def _converted(self, key: str, value: Value, like: torch.Tensor) -> Value:
        if isinstance(value, dict):
            return {name: self._converted(f"{key}.{name}", field, like) for name, field in value.items()}
        if not is_tensor(value) or value.is_complex():
            return value
        if key in self.whole and _is_integral(value):
            return value.to(like.device, torch.int64)
        value = value.to(like.device, like.dtype)  # in one step, since some devices have no float64
        return value[:, None] if self.upright and value.ndim == 1 else value

    def call(
        self, module: nn.Module, holes: Sequence[Symbol], symbol: Symbol, columns: Sequence[Column], heads: int = 1
    ) -> Outputs:
        """The checked output for `symbol`, and for each other hole with the same arguments."""
        arguments = self.arguments(module, symbol, columns)
        try:
            output = module(**arguments[0]) if self.keywords else module(*arguments)
        except AlgebraError:
            raise
        except Exception as error:
            given = [value for argument in arguments for _, value in _fields("", argument)]
            shapes = " and ".join(str(list(value.shape)) if is_tensor(value) else brief(value) for value in given)
            raise OperatorError(f"the module of {symbol.name} failed on a batch {shapes}: {error}") from error
        rows = heads * (len(columns[0]) if columns else 1)
        outputs = {}
        for hole in holes:
            if hole.arguments == symbol.arguments:
                tensor = _output_for(hole, output, alone=len(holes) == 1)
                outputs[hole.name] = _checked(hole, tensor if columns else tensor[None], rows)
        return outputs


def sample_of(columns: Sequence[Column]) -> list[Column]:
    """A copy of a few rows."""
    sample = [take(column, np.arange(_SAMPLE_ROWS) % len(column)) for column in columns]
    return [column.detach() if is_tensor(column) else column for column in sample]


def element_of(sort: Sort) -> tuple[Sort, list[int | None]]:
    """The sort within any sequences, and their lengths from the outermost on."""
    lengths: list[int | None] = []
    while isinstance(sort, Seq):
        lengths.append(sort.length)
        sort = sort.element
    return sort, lengths


def labels_of(hole: Symbol) -> Sort | None:
    """The finite sort for which the hole's module gives logits, or None if it gives values."""
    element = element_of(hole.result)[0]
    return element if element.finite else None


def gives_truths(hole: Symbol) -> bool:
    return labels_of(hole) is None and element_of(hole.result)[0].fits(Truth)


def is_bytes(column: Column) -> bool:
    return str(getattr(column, "dtype", "")).endswith("uint8")


def check_truths(hole: Symbol, output: torch.Tensor) -> None:
    if gives_truths(hole) and ((output < 0) | (output > 1)).any():
        raise OperatorError(f"the module of {hole.name} must return truth values in [0, 1]; end it with a sigmoid")


def _fields(key: str, value: Value) -> list[tuple[str, Value]]:
    return [(f"{key}.{name}", field) for name, field in value.items()] if isinstance(value, dict) else [(key, value)]


def _is_integral(tensor: torch.Tensor) -> bool:
    return not tensor.is_complex() and (not tensor.is_floating_point() or bool((tensor == tensor.round()).all()))


def _positions(column: Column, sort: Sort, element: Sort) -> torch.Tensor:
    array = to_numpy(column)
    if isinstance(sort, Seq) and array.ndim == 1:  # a list in each row
        array = np.array(array.tolist(), object)
    values, codes = distinct(array.ravel() if isinstance(sort, Seq) else array)
    positions = np.array([element.position(value) for value in items(values)], np.int64)[codes]
    return torch.from_numpy(positions.reshape(array.shape) if isinstance(sort, Seq) else positions)


def _as_numbers(column: Column) -> Value:
    """A tensor in the column's type, a dict of such, or else a list: the module knows what to do with text."""
    if is_tensor(column):
        return column
    if isinstance(column, Records):
        return {name: _as_numbers(field) for name, field in column.fields.items()}
    if column.dtype.kind not in "biuf":
        listed = items(column)
        if listed and all(isinstance(row, Mapping) for row in listed):
            return {name: _as_numbers(np.fromiter((row[name] for row in listed), object)) for name in listed[0]}
        with contextlib.suppress(TypeError, ValueError):
            if not listed or np.asarray(to_numpy(listed[0])).dtype.kind in "biuf":  # else the others need no look
                column = np.array([to_numpy(row) for row in listed])
        if column.dtype.kind not in "biuf":
            return listed
    native = np.dtype(float) if column.dtype.itemsize > 8 else column.dtype.newbyteorder("=")
    return torch.from_numpy(np.require(column, native, ["C", "W"]))


def _output_for(hole: Symbol, output: object, alone: bool) -> torch.Tensor:
    """Beside auxiliary outputs, the one that has the hole's name or the name `logits`, or else a tuple's first."""
    for name in (hole.name, "logits") if alone else (hole.name,):
        if isinstance(output, Mapping):
            output = output.get(name, output)
        elif not is_tensor(output) and is_tensor(getattr(output, name, None)):
            output = getattr(output, name)
    if alone and isinstance(output, tuple) and output:
        output = output[0]
    if not isinstance(output, torch.Tensor):
        raise OperatorError(f"the module of {hole.name} must return a tensor, or a dict that has that name")
    return output


def _checked(hole: Symbol, output: torch.Tensor, rows: int) -> torch.Tensor:
    if output.is_floating_point() and output.itemsize < 4:  # sums of probabilities need more digits
        output = output.float()
    if rows == 1 and output.shape[:1] != (1,):  # `squeeze` took the axis of the rows too
        output = output[None]
    if labels := labels_of(hole):
        return _as_logits(hole, labels, output, rows)
    lengths = element_of(hole.result)[1]
    if output.shape[1 + len(lengths) :] == (1,):
        output = output[..., 0]
    if output.shape[:1] != (rows,):
        raise OperatorError(f"the module of {hole.name} returned {list(output.shape)} for {rows} rows of input")
    found = output.shape[1 : 1 + len(lengths)]
    if len(found) < len(lengths) or any(
        length not in (None, size) for length, size in zip(lengths, found, strict=True)
    ):
        raise OperatorError(
            f"the module of {hole.name} returned {list(output.shape)}, not a {hole.result} for each row"
        )
    if output.is_cpu:  # elsewhere the test would wait for the device, so it is left to the trained module
        check_truths(hole, output)
    return output


def _as_logits(hole: Symbol, labels: Sort, output: torch.Tensor, rows: int) -> torch.Tensor:
    """`[rows, *lengths, labels]`. A sequence may come flat, element after element, and a Boolean as one logit."""
    lengths = element_of(hole.result)[1]
    if None in lengths:
        raise OperatorError(f"{hole.name} is a classifier, so its result needs a fixed length, not {hole.result}")
    places, given = (rows, *filter(None, lengths)), tuple(output.shape)
    wanted, count = (*places, len(labels.carrier)), math.prod(places[1:])
    if given in (wanted, (rows, count * wanted[-1])):
        return output if given == wanted else output.reshape(wanted)
    if labels == Bool and given in (places, (*places, 1), (rows, count)):
        return torch.stack([output.new_zeros(places), output.reshape(places)], dim=-1)
    raise OperatorError(
        f"the module of {hole.name} must return logits {list(wanted)}, one for each value of {labels}, "
        f"but returned {list(given)}"
    )
