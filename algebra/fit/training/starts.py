"""Several starts of one module, trained as one batch.

Where the module ends in a linear layer, the starts are heads on a shared trunk and cost almost nothing. Otherwise each
start is a whole copy.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import nn

from algebra.arrays.columns import Column, item
from algebra.errors import OperatorError
from algebra.fit.training.calling import Conversion, Outputs, gives_truths, labels_of, sample_of
from algebra.fit.training.label_orders import in_order, label_layer, reorder
from algebra.fit.training.modules import are_close, duplicate, frozen_parts, hooked, part_of, reinitialised
from algebra.fit.training.networks import TrainedModule, shape_of
from algebra.fit.training.refusals import check_module
from algebra.fit.training.scaling import Rescaled
from algebra.fit.training.units import Units
from algebra.syntax.symbols import Symbol
from algebra.typing import Filling, Value


@dataclass(frozen=True)
class _InTraining:
    """Stands in for a hole's function. The engine reaches the module through `source`."""

    source: Starts
    random: bool

    def batched(self, *columns: Column) -> Column:
        raise NotImplementedError("a network in training is called through its source")

    __call__ = batched


class Starts(nn.Module):
    """It begins as one start. After a first batch has shown how the module is called, `multiply` makes more.

    Attributes:
        copies: The trunks, or the whole copies. Start s runs `copies[copy_of[s]]`.
        head: The name of the last linear layer, if the starts share a trunk.
        heads: That layer's weight and bias, with a first axis for the starts.
        alive: The starts that run. `outputs` gives the rows of one after those of another.
        units: In which some layers train.
        scalers: For the arguments of the copies from `first_scaled` on, by position.
        orders: By hole, `[starts, labels]`: the output that stands for each label.
        trial_orders: The same for the living starts alone, applied after `orders`.
        on_arguments, on_outputs: If they are set, they see what the module gets and gives at each call.
        margin: How far truth values are kept from 0 and 1 in training.
        samples: A few inputs for each signature with which the module is called.
    """

    def __init__(self, module: nn.Module, holes: Sequence[Symbol]) -> None:
        super().__init__()
        self.holes, self._frozen = holes, frozen_parts(module)
        self.copies, self.copy_of, self.alive = nn.ModuleList([module]), [0], [0]
        self.head: str | None = None
        self.heads = nn.ParameterList()
        self.units, self.scalers, self.first_scaled = nn.ModuleList(), nn.ModuleDict(), 0
        self.orders: dict[str, torch.Tensor] = {}
        self.trial_orders: dict[str, torch.Tensor] = {}
        self.on_arguments: Callable[[Sequence[Value]], None] | None = None
        self.on_outputs: Callable[[Outputs], None] | None = None
        self.margin = 0.0
        self.samples: dict[Symbol, Sequence[Column]] = {}
        self._shapes: dict[str, list[list[int]]] = {}
        self._conversions: dict[str, Conversion] = {}
        self._label_layers: dict[str, str] = {}  # by hole, the layer that can take an order for good

    def train(self, mode: bool = True) -> Starts:
        super().train(mode)
        for module in self.copies if mode and self._frozen else ():
            for name, part in module.named_modules():
                if name in self._frozen:
                    part.eval()
        return self

    def filling(self) -> Filling:
        return {hole.name: _InTraining(self, labels_of(hole) is not None) for hole in self.holes}

    def trainable(self) -> Iterator[tuple[str, nn.Parameter]]:
        """The parameters that train, under their names in the family's module."""
        head = {} if self.head is None else dict(self.head_layer().named_parameters(self.head))
        for module in self.copies:
            yield from ((name, p) for name, p in module.named_parameters() if p.requires_grad and name not in head)
        yield from zip(head, self.heads, strict=True)

    def head_layer(self, copy: int = 0) -> nn.Module:
        return part_of(self.copies[copy], self.head)

    def outputs(self, symbol: Symbol, columns: Sequence[Column]) -> Outputs:
        if symbol.name not in self._conversions:
            self._meet(symbol, columns)
        if self.on_arguments:
            self.on_arguments(self._conversions[symbol.name].arguments(self.copies[0], symbol, columns))
        runs = itertools.groupby(self.alive, self.copy_of.__getitem__)
        parts = [self._run(copy, list(starts), symbol, columns) for copy, starts in runs]
        found = parts[0] if len(parts) == 1 else {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
        for name in found.keys() & self.orders.keys():
            found[name] = in_order(found[name], self.orders[name][self.alive])
        for name in found.keys() & self.trial_orders.keys():
            found[name] = in_order(found[name], self.trial_orders[name])
        if self.margin and self.training:
            for name in found.keys() & {hole.name for hole in self.holes if gives_truths(hole)}:
                found[name] = torch.add(self.margin, found[name], alpha=1 - 2 * self.margin)
        if self.on_outputs:
            self.on_outputs(found)
        return found

    def sample_outputs(self) -> list[Outputs]:
        """The outputs on a few of the inputs that were seen first."""
        return [self.outputs(symbol, sample_of(columns)) for symbol, columns in self.samples.items()]

    def _meet(self, symbol: Symbol, columns: Sequence[Column]) -> None:
        """Fix how the module is called for these sorts of arguments."""
        conversion = Conversion.find(self.copies[0], self.holes, symbol, columns)
        self.samples[symbol] = sample_of(columns)
        for hole in self.holes:
            if hole.arguments == symbol.arguments:
                self._conversions[hole.name] = conversion
                self._shapes[hole.name] = [shape_of(item(column, 0)) for column in columns]

    def _run(self, copy: int, starts: list[int], symbol: Symbol, columns: Sequence[Column]) -> Outputs:
        module, conversion = self.copies[copy], self._conversions[symbol.name]
        running = starts[:1] if self.head is None else starts  # a whole copy is one start, though perhaps repeated
        if self.head is None and not self.units and len(starts) == 1:
            return conversion.call(self._behind_scalers(module, copy), self.holes, symbol, columns)
        with contextlib.ExitStack() as hooks:
            if self.head is not None:
                all_heads = self.head_layer(copy).register_forward_hook(
                    lambda layer, inputs, output: self._all_heads(starts, inputs[0]), prepend=True
                )
                hooks.enter_context(all_heads)
            for units in self._units():
                for hook in units.hooks(module, running):
                    hooks.enter_context(hook)
            found = conversion.call(self._behind_scalers(module, copy), self.holes, symbol, columns, len(running))
        if len(running) == len(starts):
            return found
        return {name: torch.cat([output] * len(starts)) for name, output in found.items()}

    def _all_heads(self, starts: list[int], features: torch.Tensor) -> torch.Tensor:
        if len(starts) == 1:
            return nn.functional.linear(features, *(part[starts[0]] for part in self.heads.parameters()))
        run = range(starts[0], starts[-1] + 1)  # a slice is far cheaper than a list, above all backwards
        chosen = slice(run.start, run.stop) if starts == list(run) else starts
        weight, *bias = (part[chosen] for part in self.heads.parameters())
        result = nn.functional.linear(features, weight.flatten(0, 1), bias[0].flatten() if bias else None)
        return result.unflatten(-1, weight.shape[:2]).movedim(-2, 0).flatten(0, 1)

    def _units(self) -> list[Units]:
        return [units for units in self.units if isinstance(units, Units)]

    def _behind_scalers(self, module: nn.Module, copy: int) -> nn.Module:
        return Rescaled(module, dict(self.scalers.items())) if self.scalers and copy >= self.first_scaled else module

    def check(self) -> None:
        """Refuse a module that cannot learn. Call it after a first batch, and before `find_head`."""
        with torch.enable_grad():
            for outputs in self.sample_outputs():
                for hole in self.holes:
                    if hole.name in outputs:
                        check_module(hole, self.copies[0], outputs[hole.name])

    @torch.no_grad()
    def find_head(self) -> bool:
        """Whether the last layer can be multiplied alone. Call it in evaluation mode, after a first batch."""
        module, ran = self.copies[0], []
        names = {layer: name for name, layer in module.named_modules() if type(layer) is nn.Linear}
        with hooked(names, lambda layer, *_: ran.append(layer)):
            plain = self.sample_outputs()
        if not ran or ran.count(last := ran[-1]) != len(plain):
            return False
        uses = sum(weight is last.weight for _, weight in module.named_parameters(remove_duplicate=False))
        if uses != 1 or not all(parameter.requires_grad for parameter in last.parameters()):
            return False
        self.head, self.alive = names[last], [0, 0]
        self.heads = nn.ParameterList(parameter.detach()[None].clone() for parameter in last.parameters())
        try:
            works = all(
                are_close(twice[name], torch.cat([once[name]] * 2))
                for once, twice in zip(plain, self.sample_outputs(), strict=True)
                for name in once
            )
        except OperatorError:  # what follows the layer does not treat rows one by one
            works = False
        self.alive = [0]
        if not works:
            self.head, self.heads = None, nn.ParameterList()
        return works

    def multiply(self, candidates: int, starts: int) -> None:
        """Each candidate's first start is the module as given, and its others are drawn afresh."""
        if candidates * starts == 1:  # the module's own parameters will do
            self.head, self.heads = None, nn.ParameterList()
        given = self.head_layer()
        others = [
            reinitialised(given) if start % starts else duplicate(given) for start in range(1, candidates * starts)
        ]
        self.alive = list(range(candidates * starts))
        if self.head is None:
            self.copies.extend(others)
            self.copy_of = list(self.alive)
        else:
            stacks = zip(*(layer.parameters() for layer in (given, *others)), strict=True)
            self.heads = nn.ParameterList(torch.stack(stack).detach() for stack in stacks)
            self.copy_of = [0] * len(self.alive)

    def add_twins(self) -> None:
        """Add a twin of each start, with trunks of their own."""
        self.copy_of += [copy + len(self.copies) for copy in self.copy_of]
        self.copies.extend([duplicate(module) for module in self.copies])
        self.heads = nn.ParameterList(torch.cat([part, part]).detach() for part in self.heads)

    @torch.no_grad()
    def keep_function(self, starts: Sequence[int]) -> None:
        """Rewrite these starts' weights, so that they compute in `units` what they have computed without."""
        rewritten = set()
        for start in starts:
            copy = self.copy_of[start]
            self._put_head(self.copies[copy], start)
            for units in self._units():
                if units.layer == self.head or copy not in rewritten:
                    units.fold(self.copies[copy], start, undo=True)
            for part, parameter in zip(self.heads, self.head_layer(copy).parameters(), strict=False):
                part[start] = parameter
            rewritten.add(copy)

    @torch.no_grad()
    def copy_start(self, source: int, target: int, rows: list[int] | None) -> None:
        """Make one start like another on the same trunk, with the `rows` of its head if they are given."""
        if self.head is None:
            self.copies[target].load_state_dict(self.copies[source].state_dict())
        for part in self.heads:
            part[target] = part[source][rows or slice(None)]
        for orders in self.orders.values():
            orders[target] = orders[source]

    def _put_head(self, module: nn.Module, start: int) -> None:
        for part, parameter in zip(self.heads, part_of(module, self.head).parameters(), strict=False):
            parameter.data = part[start].detach().clone()

    def trained(self, start: int) -> TrainedModule:
        """A copy of one start as it is now, in the units of the data."""
        copy = self.copy_of[start]
        module = duplicate(self.copies[copy])
        self._put_head(module, start)
        for name, orders in self.orders.items():
            reorder(part_of(module, self._label_layers[name]), orders[start])
        for units in self._units():
            units.fold(module, start)
        whole = self._behind_scalers(module, copy)
        return TrainedModule(whole, self.holes, dict(self._shapes), dict(self._conversions), whole is not module)

    def add_orders(self, hole: Symbol, order: torch.Tensor) -> None:
        """Let each start have an order of the hole's labels, which is saved with the weights. See `can_reorder`."""
        self.orders[hole.name] = order.repeat(len(self.copy_of), 1)
        self.register_buffer(f"orders_{len(self.orders)}", self.orders[hole.name])

    def can_reorder(self, hole: Symbol) -> bool:
        """Whether some layer has a row for each of the hole's labels, and moving the rows moves those alone."""
        columns = next(sample for symbol, sample in self.samples.items() if symbol.arguments == hole.arguments)
        if (layer := label_layer(self.trained(self.alive[-1]), hole, columns)) is not None:
            self._label_layers[hole.name] = layer
        return layer is not None
