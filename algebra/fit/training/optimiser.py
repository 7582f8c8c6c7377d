"""AdamW through torch's function for it. The class of that name loads torch's compiler, which takes seconds."""

from collections.abc import Mapping, Sequence

import torch
from torch.optim.adamw import adamw

_MOMENTS = ("mean", "square", "step")


class AdamW:
    def __init__(self, parameters: Sequence[torch.Tensor], weight_decay: float) -> None:
        self.parameters, self.weight_decay = parameters, weight_decay
        self.fused = all(p.is_floating_point() and p.device.type in ("cpu", "cuda") for p in parameters)
        self.moments: dict[str, torch.Tensor] = {}
        for number, p in enumerate(parameters):
            step = torch.zeros((), dtype=torch.float32, device=p.device if self.fused else "cpu")
            own = zip(_MOMENTS, (torch.zeros_like(p), torch.zeros_like(p), step), strict=True)
            self.moments.update({f"{number}/{name}": tensor for name, tensor in own})

    def zero_grad(self) -> None:
        for parameter in self.parameters:
            parameter.grad = None

    def step(self, rate: float) -> None:
        """A parameter without a gradient is left alone."""
        used = {number: p for number, p in enumerate(self.parameters) if p.grad is not None}
        if not used:
            return
        means, squares, steps = ([self.moments[f"{number}/{name}"] for number in used] for name in _MOMENTS)
        parameters = list(used.values())
        with torch.no_grad():
            adamw(
                parameters,
                [p.grad for p in parameters if p.grad is not None],
                means,
                squares,
                [],
                steps,
                fused=self.fused,
                has_complex=any(p.is_complex() for p in parameters),
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=rate,
                weight_decay=self.weight_decay,
                eps=1e-8,
                maximize=False,
            )

    def forget(self, parameters: Sequence[torch.Tensor]) -> None:
        """The large gradients of early training would go on damping the steps of these."""
        for number, p in enumerate(self.parameters):
            if any(p is own for own in parameters):
                self.moments[f"{number}/mean"].zero_()
                self.moments[f"{number}/square"].zero_()

    def restore(self, moments: Mapping[str, torch.Tensor]) -> None:
        for name, tensor in self.moments.items():
            tensor.copy_(moments[name])
