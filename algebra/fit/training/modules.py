"""Copying and watching torch modules."""

from __future__ import annotations

import contextlib
import copy
import functools
import types
from collections.abc import Callable, Iterable, Iterator, Mapping

import torch
from torch import nn

from algebra.errors import InputError


def duplicate(module: nn.Module) -> nn.Module:
    """A deep copy, also of lazy, scripted and weight-normalised modules, which `copy.deepcopy` alone mishandles."""
    memo: dict[int, object] = {}
    for part in module.modules():
        for value in (*vars(part).values(), *part.buffers(recurse=False)):
            if isinstance(value, nn.UninitializedBuffer):
                memo[id(value)] = nn.UninitializedBuffer(device=value.device, dtype=value.dtype)  # type: ignore[call-arg]
            elif isinstance(value, torch.Tensor) and not value.is_leaf:
                memo[id(value)] = value.detach().clone()
    try:
        with torch.no_grad():
            copied = copy.deepcopy(module, memo)
    except Exception as error:
        raise InputError(f"the module {type(module).__name__} cannot be copied: {error}") from error
    for parameter, original in zip(copied.parameters(), module.parameters(), strict=True):
        parameter.requires_grad = original.requires_grad
    twins = {id(original): twin for original, twin in zip(_contents(module), _contents(copied), strict=True)}
    for part in copied.modules():
        functions = {name: value for name, value in vars(part).items() if isinstance(value, types.FunctionType)}
        vars(part).update({name: _rebound(function, twins) for name, function in functions.items()})
    return copied


def _contents(module: nn.Module) -> list[object]:
    return [*module.modules(), *module.parameters(), *module.buffers()]


def _rebound(function: types.FunctionType, twins: Mapping[int, object]) -> types.FunctionType:
    """A lambda over `self` or over a layer, made to use the copy. A deep copy would leave it calling the original."""
    cells = list(function.__closure__ or ())
    for place, cell in enumerate(cells):
        with contextlib.suppress(ValueError, KeyError):  # the cell is empty, or holds something else
            cells[place] = types.CellType(twins[id(cell.cell_contents)])
    rebound = types.FunctionType(
        function.__code__, function.__globals__, function.__name__, function.__defaults__, tuple(cells)
    )
    rebound.__kwdefaults__ = function.__kwdefaults__
    vars(rebound).update(vars(function))
    return rebound


def reinitialised(module: nn.Module) -> nn.Module:
    """A copy whose trainable weights are drawn afresh. Frozen parts keep their weights and statistics."""
    module = duplicate(module)
    for part in module.modules():
        if hasattr(part, "reset_parameters") and {p.requires_grad for p in part.parameters()} == {True}:
            part.reset_parameters()  # type: ignore[operator]
            continue
        for parameter in trainable(part.parameters(recurse=False)):
            parameter.data += torch.randn_like(parameter) * (parameter.detach().square().mean().sqrt() + 0.1)
    return module


def part_of(module: nn.Module, name: str | None) -> nn.Module:
    """The submodule with this dotted name, or the module itself. A scripted module has no `get_submodule`."""
    return functools.reduce(getattr, name.split("."), module) if name else module


def trainable(parameters: Iterable[nn.Parameter]) -> list[nn.Parameter]:
    return [parameter for parameter in parameters if parameter.requires_grad]


def frozen_parts(module: nn.Module) -> list[str]:
    """The names of the parts that stay in evaluation mode: those with frozen weights, and those singled out for it."""
    return [
        name
        for name, part in module.named_modules()
        if {parameter.requires_grad for parameter in part.parameters()} == {False}
        or (module.training and not part.training and not any(isinstance(p, nn.RNNBase) for p in part.modules()))
    ]


def float_like(module: nn.Module) -> torch.Tensor:
    """A tensor with the module's device and type of floats."""
    tensors = (tensor for listed in (module.parameters(), module.buffers()) for tensor in listed)
    found = next((tensor for tensor in tensors if tensor.is_floating_point()), None)
    return torch.empty(0) if found is None else found


@contextlib.contextmanager
def hooked(layers: Iterable[nn.Module], hook: Callable[..., object]) -> Iterator[None]:
    """Within the block, each layer has this forward hook."""
    with contextlib.ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_hook(hook))
        yield


def are_close(found: torch.Tensor, wanted: torch.Tensor) -> bool:
    """Whether two outputs are equal up to the rounding of bfloat16."""
    return bool((found - wanted).abs().max() <= 0.01 * wanted.abs().max() + 1e-6)
