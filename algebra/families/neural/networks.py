"""A torch module as the function of one or more holes."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from algebra.arrays.codes import distinct
from algebra.arrays.columns import Column, as_column, is_tensor, item, items, take, to_numpy
from algebra.errors import AlgebraError, InputError, OperatorError, brief
from algebra.semantics.families import Filling
from algebra.syntax.sorts import Bool, Sort, Truth
from algebra.syntax.terms import Symbol

_ROWS_AT_ONCE = 256


def duplicate(module: nn.Module) -> nn.Module:
    """A deep copy, also of lazy, scripted and weight-normalised modules, which `copy.deepcopy` alone mishandles."""
    memo: dict[int, Any] = {}
    for part in module.modules():
        for value in (*vars(part).values(), *part.buffers(recurse=False)):
            if isinstance(value, nn.UninitializedBuffer):
                memo[id(value)] = nn.UninitializedBuffer(device=value.device, dtype=value.dtype)  # type: ignore[call-arg]
            elif is_tensor(value) and not value.is_leaf:
                memo[id(value)] = value.detach().clone()
    try:
        with torch.no_grad():
            copied = copy.deepcopy(module, memo)
    except Exception as error:
        raise InputError(f"the module {type(module).__name__} cannot be copied: {error}") from error
    for own, original in zip(copied.parameters(), module.parameters(), strict=True):
        own.requires_grad = original.requires_grad
    return copied


@contextlib.contextmanager
def hooked(layers: Iterable[nn.Module], hook: Callable[..., Any]) -> Iterator[None]:
    with contextlib.ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_hook(hook))
        yield


def run_module(
    module: nn.Module, holes: Sequence[Symbol], symbol: Symbol, columns: Sequence[Column], copies: int = 1
) -> dict[str, torch.Tensor]:
    """The module's checked output for `symbol`, and for each other hole with the same arguments."""
    inputs = [_as_input(module, column, sort) for column, sort in zip(columns, symbol.arguments, strict=True)]
    rows = copies * len(columns[0] if columns else "1")
    try:
        return _outputs(module, holes, symbol, inputs, rows)
    except OperatorError as error:
        numbers = [is_tensor(given) and given.ndim == 1 and given.is_floating_point() for given in inputs]
        if not any(numbers):
            raise
        try:  # `nn.Linear(1, n)` wants single numbers as a column
            upright = [given[:, None] if plain else given for given, plain in zip(inputs, numbers, strict=True)]
            return _outputs(module, holes, symbol, upright, rows)
        except OperatorError as second:
            told = second if error.__cause__ and not second.__cause__ else error
            raise told from told.__cause__


def _outputs(
    module: nn.Module, holes: Sequence[Symbol], symbol: Symbol, inputs: Sequence[Any], rows: int
) -> dict[str, torch.Tensor]:
    try:
        output = module(*inputs)
    except AlgebraError:
        raise
    except Exception as error:
        shapes = " and ".join(str(list(given.shape)) if is_tensor(given) else brief(given) for given in inputs)
        raise OperatorError(f"the module of {symbol.name} failed on a batch {shapes}: {error}") from error
    outputs = {}
    for hole in holes:
        if hole.arguments == symbol.arguments:
            own = output.get(hole.name) if isinstance(output, Mapping) else output
            if not isinstance(own, torch.Tensor):
                raise OperatorError(f"the module of {hole.name} must return a tensor, or a dict that has that name")
            outputs[hole.name] = _checked(hole, own if inputs else own[None], rows)
    return outputs


def _as_input(module: nn.Module, column: Column, sort: Sort) -> Any:
    like = next((tensor for tensor in module.parameters() if tensor.is_floating_point()), torch.empty(0))
    if sort.finite:
        values, codes = distinct(to_numpy(column))
        column = np.array([sort.position(value) for value in values.tolist()], np.int64)[codes]
        return torch.from_numpy(column).to(like.device)
    if not is_tensor(column):
        if column.dtype.kind not in "biuf":
            listed = items(column)
            with contextlib.suppress(TypeError, ValueError):
                column = np.array(listed)
            if column.dtype.kind not in "biuf":
                return listed  # text or ragged values: the module knows what to do with them
        native = np.dtype(float) if column.dtype.itemsize > 8 else column.dtype.newbyteorder("=")
        column = torch.from_numpy(np.require(column, native, ["C", "W"]))
    if column.is_floating_point():
        return column.to(like.device, like.dtype)  # in one step, since some devices have no float64
    column = column.to(like.device)
    if any(isinstance(part, nn.Embedding | nn.EmbeddingBag) for part in module.modules()):
        return column.long()
    return column.to(like.dtype) / 255 if column.dtype == torch.uint8 else column.to(like.dtype)


def _checked(hole: Symbol, output: torch.Tensor, rows: int) -> torch.Tensor:
    sort = hole.result
    if rows == 1 and output.shape[:1] != (1,):  # `squeeze` took the axis of the rows too
        output = output[None]
    if output.shape[1:] == (1,) and (sort == Bool or not sort.finite):
        output = output[:, 0]
    if sort == Bool and output.ndim == 1:
        output = torch.stack([torch.zeros_like(output), output], dim=1)
    if sort.finite and output.shape != (rows, len(sort.carrier)):
        raise OperatorError(
            f"the module of {hole.name} must return logits [{rows}, {len(sort.carrier)}], "
            f"one for each value of {sort}, but returned {list(output.shape)}"
        )
    if output.shape[:1] != (rows,):
        raise OperatorError(f"the module of {hole.name} returned {list(output.shape)} for {rows} rows of input")
    if not sort.finite and sort.fits(Truth) and ((output < 0) | (output > 1)).any():
        raise OperatorError(f"the module of {hole.name} must return truth values in [0, 1]; end it with a sigmoid")
    return output


def shape_of(value: Any, nesting: Any = list) -> list[int]:
    """The axes of an array, or of nested lists by their first entries."""
    shape = []
    while isinstance(value, nesting):
        shape.append(len(value))
        value = value[0] if value else None
    return [*shape, *getattr(value, "shape", ())]


class Trained:
    """A module that has been fitted. `shapes` gives, by hole, the shape of one value of each argument."""

    def __init__(self, module: nn.Module, holes: Sequence[Symbol], shapes: Mapping[str, list[list[int]]]) -> None:
        self.module, self.holes, self.shapes = module.eval(), holes, dict(shapes)

    def filling(self) -> Filling:
        return {hole.name: Network(self, hole) for hole in self.holes}

    def raw(self, symbol: Symbol, columns: Sequence[Column]) -> dict[str, torch.Tensor]:
        length = len(columns[0]) if columns else 1
        with torch.no_grad():  # `take` copies, so a module that works in place leaves the caller's array alone
            parts = [
                run_module(self.module, self.holes, symbol, [take(column, rows) for column in columns])
                for rows in np.split(np.arange(length), range(_ROWS_AT_ONCE, length, _ROWS_AT_ONCE))
            ]
        return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}

    def outputs(self, symbol: Symbol, columns: Sequence[Column]) -> dict[str, Column]:
        """Values of the result sorts: for a finite sort, the likeliest."""
        outputs, results = self.raw(symbol, columns), {}
        for hole in self.holes:
            if hole.name in outputs:
                output = to_numpy(outputs[hole.name])
                if hole.result.finite and np.isnan(output).any():
                    raise InputError(f"row {np.isnan(output).any(axis=1).argmax()}: {hole.name} gives NaN for it")
                results[hole.name] = as_column(hole.result.carrier)[output.argmax(1)] if hole.result.finite else output
        return results


class Network:
    """A learned operator. Call it on a batch of arguments for a batch of results, or on single ones for one."""

    def __init__(self, source: Trained, symbol: Symbol) -> None:
        self.source, self.symbol = source, symbol

    @property
    def module(self) -> nn.Module:
        return self.source.module

    def batched(self, *columns: Column) -> Column:
        return self.source.outputs(self.symbol, columns)[self.symbol.name]

    def __call__(self, *args: Any) -> Any:
        columns, single = self._columns(args)
        result = self.batched(*columns)
        if single:
            return item(result, 0)
        return torch.from_numpy(result).to(args[0].device) if is_tensor(args[0]) and result.dtype != object else result

    def probabilities(self, *args: Any) -> np.ndarray:
        """The probability of each value of a finite result sort, in the sort's order."""
        if not self.symbol.result.finite:
            raise InputError(f"{self.symbol.name} has no finite result sort, so it gives values, not probabilities")
        columns, single = self._columns(args)
        result = to_numpy(self.source.raw(self.symbol, columns)[self.symbol.name].softmax(dim=1))
        return result[0] if single else result

    def _columns(self, args: Sequence[Any]) -> tuple[list[Column], bool]:
        if len(args) != self.symbol.arity:
            raise InputError(f"{self.symbol.name} takes {self.symbol.arity} arguments, not {len(args)}")
        shapes = self.source.shapes.get(self.symbol.name)
        single = all(
            len(shape_of(arg, list | tuple if shape else list)) == len(shape)
            for arg, shape in zip(args, shapes or [[]] * len(args), strict=True)
        )
        return [as_column([arg] if single else arg) for arg in args], single

    def __repr__(self) -> str:
        return f"Network({self.symbol})"
