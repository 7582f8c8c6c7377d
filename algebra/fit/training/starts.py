"""Several starts of one module, trained as one batch.

Where the module ends in a linear layer, the starts are heads on one shared trunk and cost almost nothing. Otherwise
each start is a whole copy.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

from algebra.arrays.columns import Column, item, take
from algebra.errors import InputError, OperatorError
from algebra.families.neural.networks import Trained, duplicate, hooked, run_module, shape_of
from algebra.fit.training.units import Units, in_units
from algebra.semantics.families import Filling
from algebra.syntax.terms import Symbol

_PROBE_ROWS = 3  # a single row would broadcast against anything


@dataclass(frozen=True)
class _InTraining:
    """Stands in for a hole's function. The engine reaches the module through `source`."""

    source: Starts
    random: bool

    def batched(self, *columns: Column) -> Column:
        raise NotImplementedError("a network in training is called through its source")

    __call__ = batched


class Starts:
    """Begins as one start. After a first batch has shown how the module is called, `multiply` makes more."""

    def __init__(self, module: nn.Module, holes: Sequence[Symbol], device: Any) -> None:
        self.holes = holes
        self.copies = nn.ModuleList([duplicate(module).to(device) if device else duplicate(module)])
        self._training: bool | None = None
        self._frozen = [  # parts that the user has both frozen and put into evaluation mode
            name
            for name, part in module.named_modules()
            if not part.training and {parameter.requires_grad for parameter in part.parameters()} == {False}
        ]
        self.heads = nn.ParameterList()  # the weights and biases of all heads
        self.units: Any = nn.ModuleList()  # in which the first and last layers train
        self.alive = [0]
        self.shapes: dict[str, list[list[int]]] = {}
        self._samples: dict[Symbol, Sequence[Column]] = {}
        self._last: str | None = None
        self.orders: dict[str, torch.Tensor] = {}  # by hole, `[starts, labels]`: the output that stands for each label
        self.on_trial: dict[str, torch.Tensor] = {}  # the same for the living starts, in place of their own
        self._reordered_at: dict[str, str] = {}  # by hole, the layer that can take an order for good

    def set_mode(self, train: bool) -> None:
        if train != self._training:
            self._training = train
            for module in self.copies.train(train):
                for name in self._frozen:
                    dict(module.named_modules())[name].eval()

    def filling(self) -> Filling:
        return {hole.name: _InTraining(self, hole.result.finite) for hole in self.holes}

    def parameters(self) -> Iterator[nn.Parameter]:
        return (parameter for parameter in (*self.copies.parameters(), *self.heads) if parameter.requires_grad)

    def outputs(self, symbol: Symbol, columns: Sequence[Column]) -> dict[str, torch.Tensor]:
        found = self._unordered(symbol, columns)
        for name in found.keys() & {*self.orders, *self.on_trial}:
            orders = self.on_trial[name] if name in self.on_trial else self.orders[name][self.alive]
            found[name] = found[name].unflatten(0, (len(orders), -1)).take_along_dim(orders[:, None], 2).flatten(0, 1)
        return found

    def _unordered(self, symbol: Symbol, columns: Sequence[Column]) -> dict[str, torch.Tensor]:
        if symbol.name not in self.shapes:
            self._samples[symbol] = [take(column, np.arange(_PROBE_ROWS) % len(column)) for column in columns]
            shapes = [shape_of(item(column, 0)) for column in columns]
            self.shapes.update({hole.name: shapes for hole in self.holes if hole.arguments == symbol.arguments})
        if self._last is None:
            parts = {n: self._run(self.copies[n], symbol, columns, [n]) for n in dict.fromkeys(self.alive)}
            return {name: torch.cat([parts[start][name] for start in self.alive]) for name in parts[self.alive[0]]}
        with self.copies[0].get_submodule(self._last).register_forward_hook(self._all_heads, prepend=True):
            return self._run(self.copies[0], symbol, columns, self.alive)

    def _run(
        self, module: nn.Module, symbol: Symbol, columns: Sequence[Column], starts: Sequence[int]
    ) -> dict[str, torch.Tensor]:
        with in_units(self.units, module, starts):
            return run_module(module, self.holes, symbol, columns, len(starts))

    def sample_outputs(self) -> list[dict[str, torch.Tensor]]:
        """On a few of the inputs that were seen first."""
        return [self.outputs(symbol, columns) for symbol, columns in self._samples.items()]

    def _all_heads(self, layer: nn.Module, inputs: tuple[torch.Tensor], output: torch.Tensor) -> torch.Tensor:
        run = range(self.alive[0], self.alive[-1] + 1)  # a slice is far cheaper than a list, above all backwards
        chosen = slice(run.start, run.stop) if self.alive == list(run) else self.alive
        weight, *bias = (part[chosen] for part in self.heads)
        result = inputs[0] @ weight.transpose(1, 2)
        return (result + bias[0][:, None] if bias else result).flatten(0, 1)

    def find_head(self) -> bool:
        """Whether the last layer can be multiplied alone. Call it in evaluation mode, after a first batch."""
        module, ran = self.copies[0], []
        names = {layer: name for name, layer in module.named_modules() if type(layer) is nn.Linear}
        with hooked(names, lambda layer, *_: ran.append(layer)):
            plain = self.sample_outputs()
        for hole in self.holes:
            for output in (found[hole.name] for found in plain if hole.result.finite and hole.name in found):
                if output.shape[1] > 1 and (output > 0).all() and (output.sum(1) - 1).abs().max() < 1e-6:
                    raise OperatorError(f"the module of {hole.name} returns probabilities; remove its softmax")
        if not ran or ran.count(last := ran[-1]) != len(plain) or not last.weight.requires_grad:
            return False
        if sum(weight is last.weight for _, weight in module.named_parameters(remove_duplicate=False)) > 1:
            return False
        self._last, self.alive = names[last], [0, 0]
        self.heads = nn.ParameterList(parameter.detach()[None].clone() for parameter in last.parameters())
        try:
            doubled = self.sample_outputs()
            works = all(
                torch.allclose(twice[name], torch.cat([once[name]] * 2), atol=1e-4)
                for once, twice in zip(plain, doubled, strict=True)
                for name in once
            )
        except OperatorError:  # what follows the layer does not treat rows one by one
            works = False
        self.alive = [0]
        if not works:
            self._last, self.heads = None, nn.ParameterList()
        return works

    def check_sized(self) -> None:
        for name, parameter in self.copies[0].named_parameters():
            if parameter.requires_grad and isinstance(parameter, nn.UninitializedParameter):
                raise InputError(
                    f"the module of {self.holes[0].name} has a lazy layer that the examples do not reach, so {name} "
                    "has no size; remove that layer, or give its sizes"
                )

    def multiply(self, count: int) -> None:
        """Start 0 keeps the user's weights, and the others are drawn afresh."""
        self.alive = list(range(count))
        if self._last is None:
            self.copies.extend(_fresh(self.copies[0]) for _ in range(count - 1))
            return
        last = self.copies[0].get_submodule(self._last)
        layers = [last, *(_fresh(last) for _ in range(count - 1))]
        stacks = zip(*(layer.parameters() for layer in layers), strict=True)
        self.heads = nn.ParameterList(torch.stack(stack).detach() for stack in stacks)

    @property
    def head_layer(self) -> nn.Module:
        return self.copies[0].get_submodule(self._last or "")

    @property
    def head_rows(self) -> int:
        """The outputs of one head, or 0 if the starts are whole copies."""
        return self.heads[0].shape[1] if self.heads else 0

    @torch.no_grad()
    def copy_start(self, source: int, target: int, rows: list[int] | None) -> None:
        """Make one start like another, with the `rows` of its head if they are given."""
        if self._last is None:
            self.copies[target].load_state_dict(self.copies[source].state_dict())
        for part in self.heads:
            part[target] = part[source][rows or slice(None)]
        for orders in self.orders.values():
            orders[target] = orders[source]

    def convert(self, units: Units, start: int) -> None:
        """Before `multiply`: make a layer compute in these units what it computes without them."""
        units.fold(self.copies[0], start, undo=True)
        for head, own in zip(self.heads, self.head_layer.parameters(), strict=False):
            head.data = own.detach()[None].clone()

    def trained(self, start: int) -> Trained:
        """A copy of one start, as it is now."""
        module = duplicate(self.copies[start if self._last is None else 0])
        if self._last is not None:
            for parameter, heads in zip(module.get_submodule(self._last).parameters(), self.heads, strict=True):
                parameter.data = heads[start].detach().clone()
        for name, orders in self.orders.items():
            _reorder(module.get_submodule(self._reordered_at[name]), orders[start])
        for units in self.units:
            units.fold(module, start)
        return Trained(module, self.holes, self.shapes)

    def can_reorder(self, hole: Symbol) -> bool:
        """Whether some layer has a row for each of the hole's labels, and moving the rows moves those alone."""
        columns = next(own for symbol, own in self._samples.items() if symbol.arguments == hole.arguments)
        trained, labels = self.trained(self.alive[-1]), len(hole.result.carrier)
        wanted, order = trained.raw(hole, columns), torch.arange(labels).roll(1)
        wanted[hole.name] = wanted[hole.name].log_softmax(1)[:, order]
        for name, layer in reversed(list(trained.module.named_modules())):
            rows = {own.shape[:1] for own in layer.parameters(recurse=False)}
            if rows == {(labels,)} or (rows == {(1,)} and labels == 2):
                _reorder(layer, order)
                found = trained.raw(hole, columns)
                found[hole.name] = found[hole.name].log_softmax(1)
                if all(torch.allclose(found[own], wanted[own], atol=1e-4) for own in wanted):
                    self._reordered_at[hole.name] = name
                    return True
                _reorder(layer, order.argsort())
        return False


def _reorder(layer: nn.Module, order: torch.Tensor) -> None:
    """A single logit stands for two labels, which its sign swaps."""
    for parameter in layer.parameters(recurse=False):
        parameter.data = parameter.data[order] if len(parameter) > 1 else parameter.data * (1 - 2 * int(order[0]))


def _fresh(module: nn.Module) -> nn.Module:
    module = duplicate(module)
    for part in module.modules():
        own = list(part.parameters(recurse=False))
        if hasattr(part, "reset_parameters") and all(parameter.requires_grad for parameter in part.parameters()):
            part.reset_parameters()  # type: ignore[operator]
            continue
        for parameter in (parameter for parameter in own if parameter.requires_grad):
            parameter.data += torch.randn_like(parameter) * (parameter.detach().square().mean().sqrt() + 0.1)
    return module
