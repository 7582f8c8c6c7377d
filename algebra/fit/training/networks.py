"""A trained torch module as the function of one or more holes."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import nn

from algebra.arrays.columns import Column, as_column, is_tensor, item, take, to_numpy
from algebra.arrays.records import Records
from algebra.errors import InputError
from algebra.fit.training.calling import Conversion, Outputs, check_truths, is_bytes, labels_of
from algebra.fit.training.modules import duplicate, float_like
from algebra.fit.training.scaling import Rescaled, Standardise
from algebra.syntax.sorts import Seq
from algebra.syntax.symbols import Symbol
from algebra.typing import Filling, JsonObject, Stored, Value

_ROWS_AT_ONCE = 256


def shape_of(value: Value, nesting: tuple[type[Sequence[Value]], ...] = (list,)) -> list[int]:
    """The axes of an array, of nested lists by their first entries, or of a dict by its first field."""
    shape = []
    if isinstance(value, Mapping) and value:
        value = next(iter(value.values()))
    while isinstance(value, nesting):
        shape.append(len(value))
        value = value[0] if value else None
    return [*shape, *getattr(value, "shape", ())]


@dataclass(eq=False, repr=False)
class TrainedModule:
    """A module after training, with the way in which it was called. `Differentiable.harden` gets one.

    Attributes:
        module: The trained module, in evaluation mode.
        holes: Those that it fills.
        shapes: By hole, the shape of one value of each argument.
        conversions: By hole, how columns become the module's arguments.
        wrapped: Whether training has put the family's module into a `Rescaled`.
        divides_bytes: Whether uint8 columns are divided by 255, as they are for model files of format 1.

    >>> from algebra import Sort, Symbol
    >>> double = Symbol("double", [Sort("Number")], Sort("Number"))
    >>> TrainedModule(nn.ReLU(), [double]).filling()["double"]([-1.0, 2.0]).tolist()
    [0.0, 2.0]
    """

    module: nn.Module
    holes: Sequence[Symbol]
    shapes: Mapping[str, list[list[int]]] = field(default_factory=dict)
    conversions: Mapping[str, Conversion] = field(default_factory=dict)
    wrapped: bool = False
    divides_bytes: bool = False

    def __post_init__(self) -> None:
        self.module.eval()

    @staticmethod
    def of(filling: Filling) -> TrainedModule:
        """The one behind the functions that `filling` gave."""
        network = next(iter(filling.values()))
        assert isinstance(network, Network)
        return network.source

    def filling(self) -> Filling:
        """For each hole, a function that runs the module."""
        return {hole.name: Network(self, hole) for hole in self.holes}

    def store(self) -> Stored:
        """The weights and the conversions, for `Family.store`."""
        content: JsonObject = {"shapes": dict(self.shapes)}
        if not self.divides_bytes:
            content["conversions"] = {name: dataclasses.asdict(found) for name, found in self.conversions.items()}
        if self.wrapped and isinstance(self.module, Rescaled):
            content["scalers"] = {
                key: list(scaler.get_buffer("mean").shape) for key, scaler in self.module.scalers.items()
            }
        return content, {name: to_numpy(tensor) for name, tensor in self.module.state_dict().items()}

    @classmethod
    def restore(cls, module: nn.Module, holes: Sequence[Symbol], stored: Stored) -> TrainedModule:
        """What `store` wrote, in a copy of a module like the one that was trained."""
        (content, arrays), module = stored, duplicate(module)
        if "scalers" in content:
            like = float_like(module)
            module = Rescaled(module, {key: Standardise(shape).to(like) for key, shape in content["scalers"].items()})
        try:
            module.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
        except RuntimeError as error:
            reason = " ".join(str(error).split())[:300]
            raise InputError(f"the stored weights of {holes[0].name} do not fit its module: {reason}") from None
        conversions = {name: Conversion(**fields) for name, fields in content.get("conversions", {}).items()}
        return cls(module, holes, content["shapes"], conversions, "scalers" in content, "conversions" not in content)

    def raw(self, symbol: Symbol, columns: Sequence[Column]) -> Outputs:
        """Logits for a finite result sort, and values for any other."""
        length, parts = len(columns[0]) if columns else 1, []
        conversion = self.conversions.get(symbol.name) or Conversion.find(self.module, self.holes, symbol, columns)
        for rows in np.split(np.arange(length), range(_ROWS_AT_ONCE, length, _ROWS_AT_ONCE)):
            piece = [take(column, rows) for column in columns]  # a copy, since a module may work in place
            if self.divides_bytes and not conversion.whole:
                piece = [
                    to_numpy(column) / np.float32(255) if is_bytes(column) and not sort.finite else column
                    for column, sort in zip(piece, symbol.arguments, strict=True)
                ]
            with torch.no_grad():
                parts.append(conversion.call(self.module, self.holes, symbol, piece))
        return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}

    def outputs(self, symbol: Symbol, columns: Sequence[Column]) -> dict[str, Column]:
        """Values of the result sorts: for a finite sort, the likeliest."""
        raw = self.raw(symbol, columns)
        return {hole.name: _values(hole, raw[hole.name].cpu()) for hole in self.holes if hole.name in raw}


def _values(hole: Symbol, output: torch.Tensor) -> Column:
    check_truths(hole, output)
    values = to_numpy(output)
    if not (labels := labels_of(hole)):
        return values
    if np.isnan(values).any():
        raise InputError(f"row {np.argwhere(np.isnan(values))[0, 0]}: {hole.name} gives NaN for it")
    return as_column(labels.carrier)[values.argmax(-1)]


def _as_column(argument: Value, single: bool) -> Column:
    if isinstance(argument, Mapping):
        return as_column([argument]) if single else Records(argument)
    return as_column([argument] if single else argument)


class Network:
    """A learned operator. Call it on a batch of arguments for a batch of results, or on single ones for one."""

    def __init__(self, source: TrainedModule, symbol: Symbol) -> None:
        self.source, self.symbol = source, symbol

    @property
    def module(self) -> nn.Module:
        """The trained module. It takes the same numbers as this operator does."""
        return self.source.module

    def batched(self, *columns: Column) -> Column:
        return self.source.outputs(self.symbol, columns)[self.symbol.name]

    def __call__(self, *args: Value) -> Value:
        columns, single = self._columns(args)
        result = self.batched(*columns)
        if single:
            return result[0].tolist() if isinstance(self.symbol.result, Seq) else item(result, 0)
        is_number = result.dtype.kind in "biuf"
        return torch.from_numpy(result).to(args[0].device) if is_tensor(args[0]) and is_number else result

    def logits(self, *columns: Column) -> torch.Tensor:
        """`[rows, values]` on the CPU for whole columns, or `[rows, length, values]` if the result is a sequence."""
        return self.source.raw(self.symbol, columns)[self.symbol.name].cpu()

    def probabilities(self, *args: Value) -> np.ndarray:
        """The probability of each value of a finite result sort, in the sort's order."""
        if not labels_of(self.symbol):
            raise InputError(f"{self.symbol.name} has no finite result sort, so it gives values, not probabilities")
        columns, single = self._columns(args)
        result = to_numpy(self.logits(*columns).softmax(dim=-1))
        return result[0] if single else result

    def _columns(self, args: Sequence[Value]) -> tuple[list[Column], bool]:
        self.symbol.check_call(args)
        shapes = self.source.shapes.get(self.symbol.name)
        single = all(
            len(shape_of(arg, (list, tuple) if shape else (list,))) == len(shape)
            for arg, shape in zip(args, shapes or [[]] * len(args), strict=True)
        )
        return [_as_column(arg, single) for arg in args], single

    def __repr__(self) -> str:
        return f"Network({self.symbol})"
