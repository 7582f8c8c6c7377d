"""The optimiser of a fit: the default one, parameter groups, and the learning rate over time."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch.optim.adamw import adamw
from torch.optim.lr_scheduler import LRScheduler

from algebra.errors import InputError, unknown
from algebra.fit.options import Training

_WARM_UP = 0.25  # of training


class AdamW(torch.optim.Optimizer):
    """The steps of `torch.optim.AdamW`, through torch's function for them.

    That class, and the methods that are overridden here, import torch's compiler, which takes longer than a small fit.
    """

    def __init__(self, groups: Iterable[dict[str, Any]], lr: float, weight_decay: float) -> None:
        super().__init__(groups, {"lr": lr, "weight_decay": weight_decay, "betas": (0.9, 0.999), "eps": 1e-8})

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        for name in param_group.keys() - {"params", *self.defaults}:
            raise InputError(unknown("setting of a parameter group", name, self.defaults))
        self.param_groups.append({**self.defaults, **param_group})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            used = [parameter for parameter in group["params"] if parameter.grad is not None]
            states = [self.state[parameter] or self._begin(parameter) for parameter in used]
            adamw(
                used,
                [parameter.grad.to_dense() for parameter in used],  # a sparse embedding has a sparse gradient
                [state["exp_avg"] for state in states],
                [state["exp_avg_sq"] for state in states],
                [],
                [state["step"] for state in states],
                fused=all(map(_fuses, used)),
                has_complex=any(parameter.is_complex() for parameter in used),
                amsgrad=False,
                beta1=group["betas"][0],
                beta2=group["betas"][1],
                lr=group["lr"],
                weight_decay=group["weight_decay"],
                eps=group["eps"],
                maximize=False,
            )

    def _begin(self, parameter: torch.Tensor) -> dict[str, torch.Tensor]:
        step = torch.zeros((), dtype=torch.float32, device=parameter.device if _fuses(parameter) else "cpu")
        self.state[parameter] = {
            "step": step,
            **{name: torch.zeros_like(parameter) for name in ("exp_avg", "exp_avg_sq")},
        }
        return self.state[parameter]

    def state_dict(self) -> dict[str, Any]:
        groups = self.param_groups
        return {
            "state": [[self.state[parameter] for parameter in group["params"]] for group in groups],
            "param_groups": [{name: value for name, value in group.items() if name != "params"} for group in groups],
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        for group, states, settings in zip(
            self.param_groups, state_dict["state"], state_dict["param_groups"], strict=True
        ):
            group.update(settings)
            for parameter, state in zip(group["params"], states, strict=True):
                for name, tensor in self._begin(parameter).items() if state else ():
                    tensor.copy_(state[name])


def _fuses(parameter: torch.Tensor) -> bool:
    return parameter.is_floating_point() and parameter.device.type in ("cpu", "cuda")


class OneCycle:
    """The default schedule: each group's learning rate rises in a line to its own value, and falls along a cosine."""

    def __init__(self, optimizer: torch.optim.Optimizer, steps: int) -> None:
        self.optimizer, self.steps = optimizer, steps
        self.peaks = [group["lr"] for group in optimizer.param_groups]
        self.load_state_dict({"taken": 0})

    def step(self) -> None:
        self.load_state_dict({"taken": self.taken + 1})

    def state_dict(self) -> dict[str, int]:
        return {"taken": self.taken}

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        self.taken = state["taken"]
        done = self.taken / self.steps
        if done < _WARM_UP:
            factor = 0.1 + 0.9 * done / _WARM_UP
        else:
            factor = (1 + math.cos(math.pi * (done - _WARM_UP) / (1 - _WARM_UP))) / 2
        for group, peak in zip(self.optimizer.param_groups, self.peaks, strict=True):
            group["lr"] = peak * factor


def make_optimizer(options: Training, named: Iterable[tuple[str, torch.Tensor]]) -> torch.optim.Optimizer:
    """A parameter joins the group with the longest name that begins its own."""
    settings = dict(options.parameter_groups or {})
    members: dict[str | None, list[torch.Tensor]] = {name: [] for name in (None, *settings)}
    names = []
    for name, parameter in named:
        prefixes = [prefix for prefix in settings if f"{name}.".startswith(f"{prefix}.")]
        members[max(prefixes, key=len, default=None)].append(parameter)
        names += [name, name.rpartition(".")[0]]
    for prefix in settings:
        if not members[prefix]:
            raise InputError(f"parameter_groups: {unknown('trainable part', prefix, dict.fromkeys(names))}")
    groups = [{"params": found, **(settings[name] if name else {})} for name, found in members.items() if found]
    if options.optimizer is None:
        return AdamW(groups, options.learning_rate, options.weight_decay)
    return options.optimizer(groups)


def make_scheduler(options: Training, optimizer: torch.optim.Optimizer, steps: int) -> LRScheduler | OneCycle | None:
    """The user's scheduler or the default one, or None for a constant learning rate."""
    if options.scheduler is not None:
        return options.scheduler(optimizer, steps)
    return OneCycle(optimizer, steps) if options.one_cycle else None
