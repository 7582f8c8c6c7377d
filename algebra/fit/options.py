"""The options of `Task.fit`."""

from __future__ import annotations

import dataclasses
import math
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypedDict, cast

import numpy as np
from numpy.typing import ArrayLike

from algebra.errors import InputError, brief, unknown
from algebra.semantics.algebra import Algebra
from algebra.typing import Json, PathLike

if TYPE_CHECKING:
    from torch import Tensor
    from torch import device as Device
    from torch.optim import Optimizer
    from torch.optim.lr_scheduler import LRScheduler

    from algebra.fit.training.callback import Callback
    from algebra.fit.training.trainer import Trainer

_USUAL_STEPS = 1000

# The options that every fit reads, and those that a checkpoint may differ in.
GENERAL = frozenset({"checkpoint", "checkpoint_seconds", "keep_checkpoint", "resume", "inputs", "parallel", "verdict"})
NOT_COMPARED = (GENERAL - {"inputs"}) | {"device", "watch", "callbacks", "loader"}
_REPLACES = {  # an option, and those that it leaves without effect
    "optimizer": ("learning_rate", "weight_decay"),
    "scheduler": ("one_cycle",),
    "loader": ("batch_size", "together"),
}


class Usual(int):
    """A default that the fit may adapt to the task. The same number from a user stays as it is."""


class LossOptions(TypedDict, total=False):
    """The keywords of `Task.loss`."""

    starts: int | None
    loss: Callable[[Tensor, np.ndarray], Tensor] | None
    contrast: bool | float | None
    law_weight: float
    method: str
    weights: Sequence[ArrayLike] | None


class FitOptions(LossOptions, total=False):
    """The keywords of `Task.fit`, for editors and type checkers. `Training` has their meanings and defaults.

    >>> FitOptions(epochs=3)
    {'epochs': 3}
    """

    epochs: int | None
    batch_size: int
    learning_rate: float
    one_cycle: bool
    weight_decay: float
    smooth: float | None
    noise: float | Literal["auto"] | None
    device: str | Device | None
    together: ArrayLike | None
    watch: Callable[[Algebra], Mapping[str, Json]] | None
    verdict: Callable[[Algebra], ArrayLike] | None
    checkpoint: PathLike | None
    checkpoint_seconds: float
    keep_checkpoint: bool
    inputs: str | None
    resume: bool
    parallel: bool
    optimizer: Callable[[list[dict[str, Any]]], Optimizer] | None
    scheduler: Callable[[Optimizer, int], LRScheduler] | None
    parameter_groups: Mapping[str, Mapping[str, object]] | None
    clip_norm: float | None
    loader: Iterable[object] | None
    callbacks: Sequence[Callback | Callable[[Trainer], object]]


@dataclass(frozen=True)
class Training:
    """The options of a fit. Each is a keyword of `Task.fit`.

    **Starts.** After 40% of training only the start with the least loss goes on. A discrete candidate drops out if it
    makes clearly more examples impossible than the best one does.

    **Labelled instances.** If examples such as `equal(digit(x), 7)` are at most a tenth of all, some join every
    minibatch. A network could learn a very few by heart. So if those alone rule out a relabelling, they are withheld
    for most of training, and then choose the order of the last layer's rows. `notes["anchor_certainty"]` is the
    probability of that choice. This is not done with `laws`, `together` or `loader`.

    **Unlabelled examples.** Those of a constraint that a constant network can meet join after a fifth of the steps,
    with a tenth of the labelled examples' weight. Their likelihood is the constraint's probability divided by that
    under the minibatch's mean prediction. `notes["constraint_examples"]` counts them. With `weights`, `loss`,
    `together` or `loader`, the balance is left to you.

    **Contrast.** An example then costs `-log(its truth) + weight * log(its mean truth in a block of scenes)`, where a
    scene is one example's objects and the block includes its own. The default weight is 0.8, and less for holes in
    exclusive groups. Training uses the product logic. A denial is not contrasted, unless nearly all examples are
    denials.

    **Checkpoints.** A resumed fit has its `seconds` anew. Without `resume`, a checkpoint that is in the way is renamed
    to `FILE.earlier`. One that cannot be written stops the fit. Under torchrun, all processes must give the same
    examples and options, unless `parallel` is false.

    Args:
        epochs: By default as many as give about 1,000 steps, and at least 3.
        batch_size: Examples in a minibatch. By default 64, and down to 8 for a term that is estimated by many parts.
        learning_rate: Of the default optimiser, AdamW.
        one_cycle: Whether the rate rises for a quarter of the run and then falls along a cosine, or stays constant.
        weight_decay: Of the default optimiser.
        starts: For each discrete candidate. By default up to 8 where they share a trunk, and otherwise 1.
        smooth: The temperature of a soft optimum over groundings, in the first half of training.
        loss: From the examples' values and their numbers to a loss for each. A probability arrives as its logarithm.
        contrast: Whether a term is also to be less true of other examples' objects, or the weight of that, up to 1.
        noise: The share of examples with a wrong label that training allows for, or "auto" to estimate it on the way.
            With any value, 0 too, the result has the estimate `noise` and the `suspects`.
        law_weight: Of the penalty for breaking `laws`.
        method: Of inference: "auto" estimates where it cannot be exact, "exact" raises there, and a name picks one.
        device: By default, where the module is.
        together: A group number for each example. A minibatch then takes whole groups.
        watch: From the leading instance after an epoch to facts that join `history`.
        verdict: From the final instance to each example's value, to save a pass over the data if nothing is searched.
        checkpoint: A file for the state of the fit, which is removed at its end.
        checkpoint_seconds: The time between two writes.
        keep_checkpoint: Whether the file stays until `Checkpoints.discard`, so that resuming repeats no search.
        inputs: A digest of anything that the fit depends on but cannot look into.
        resume: Whether to go on from the checkpoint, if there is one.
        parallel: Whether the processes that torchrun started share each minibatch.
        optimizer: From a list of parameter groups to a torch optimiser.
        scheduler: From the optimiser and the number of steps to a torch scheduler, which is stepped after each step.
        parameter_groups: The optimiser's settings for a hole or a part of its module: `{"digit.trunk": {"lr": 1e-4}}`.
        clip_norm: The largest norm of a step's gradient.
        loader: A `DataLoader` that gives the minibatches of an epoch, in any form that `TaskLoss` takes.
        weights: For each item of the list of examples, a factor for its loss, or a column of them.
        callbacks: Instances of `Callback`, or functions that get the `Trainer` after each step.

    >>> Training(batch_size=100).schedule(5000)  # epochs, and steps in each
    (20, 50)
    """

    epochs: int | None = None
    batch_size: int = Usual(64)
    learning_rate: float = 3e-3
    one_cycle: bool = True
    weight_decay: float = 0.01
    starts: int | None = None
    smooth: float | None = None
    loss: Callable[[Tensor, np.ndarray], Tensor] | None = None
    law_weight: float = 1.0
    method: str = "auto"
    device: str | Device | None = None
    together: ArrayLike | None = None
    watch: Callable[[Algebra], Mapping[str, Json]] | None = None
    verdict: Callable[[Algebra], ArrayLike] | None = None
    checkpoint: PathLike | None = None
    checkpoint_seconds: float = 10.0
    keep_checkpoint: bool = False
    inputs: str | None = None
    resume: bool = False
    parallel: bool = True
    optimizer: Callable[[list[dict[str, Any]]], Optimizer] | None = None
    scheduler: Callable[[Optimizer, int], LRScheduler] | None = None
    parameter_groups: Mapping[str, Mapping[str, object]] | None = None
    clip_norm: float | None = None
    loader: Iterable[object] | None = None
    weights: Sequence[ArrayLike] | None = None
    callbacks: Sequence[Callback | Callable[[Trainer], object]] = ()
    contrast: bool | float | None = None
    noise: float | Literal["auto"] | None = None

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Training:
        """From the keywords that a user gave. It refuses one that is unknown, or that another makes idle."""
        names = [field.name for field in dataclasses.fields(cls)]
        if strange := [name for name in options if name not in names]:
            raise InputError(unknown("option of fit", strange[0], names))
        given = {name for name, value in options.items() if value is not None}
        for name in given & _REPLACES.keys():
            if idle := sorted(given.intersection(_REPLACES[name])):
                raise InputError(f"the option {idle[0]} does not apply beside `{name}`; set it in your {name}")
        return cls(**options)

    def __post_init__(self) -> None:
        for name in ("epochs", "batch_size", "starts"):
            self._check_number(name, numbers.Integral, "a positive whole number")
        for name in ("learning_rate", "smooth", "clip_norm"):
            self._check_number(name, numbers.Real, "a positive number")
        for name in ("weight_decay", "law_weight"):
            self._check_number(name, numbers.Real, "a positive number or 0", zero=True)
        for name, form in (("optimizer", "groups: SGD(groups, lr=0.1)"), ("scheduler", "optimizer, steps: ...")):
            if getattr(self, name) is not None and not callable(getattr(self, name)):
                raise InputError(f"`fit` trains a copy, so {name} is a function that makes one, as in lambda {form}")
        if self.method != "auto":  # a fit without networks need not load the methods
            from algebra.engine.probability.methods import check_method

            check_method(self.method)
        if self.contrast is not None and not (isinstance(self.contrast, numbers.Real) and 0 <= self.contrast <= 1):
            raise InputError(f"contrast is True, or a weight from 0 to 1, not {brief(self.contrast)}")
        if self.contrast and (self.loss or self.noise is not None):
            raise InputError("`contrast` replaces the default loss, so it does not go with `loss` or `noise`")
        if self.noise not in (None, "auto") and not (
            isinstance(self.noise, numbers.Real) and 0 <= float(self.noise) < 1
        ):
            raise InputError(f'noise is a share from 0 to less than 1, or "auto", not {brief(self.noise)}')
        if not isinstance(self.callbacks, Sequence):
            raise InputError(f"callbacks is a list, not {brief(self.callbacks)}")
        if self.resume and self.checkpoint is None:
            raise InputError("resume needs `checkpoint`, the file to go on from")

    def _check_number(self, name: str, kind: type, words: str, zero: bool = False) -> None:
        value = getattr(self, name)
        if value is None and getattr(Training, name) is None:
            return
        number = cast(float, value) if isinstance(value, kind) else math.nan
        if not (0 < number < math.inf or (zero and number == 0)):
            raise InputError(f"{name} must be {words}, not {brief(value)}")

    def schedule(self, examples: int) -> tuple[int, int]:
        """The number of epochs over so many examples, and of steps in each."""
        steps = math.ceil(examples / self.batch_size)
        if self.together is not None:
            if np.shape(self.together) != (examples,):
                raise InputError(f"`together` needs a group number for each of the {examples} examples")
            steps = min(steps, len(np.unique(self.together)))
        if self.loader is not None:
            try:
                steps = len(self.loader)  # type: ignore[arg-type]
            except TypeError:
                steps = 0
            if not steps:
                raise InputError("the loader needs a length, and at least one minibatch")
        return self.epochs or max(3, math.ceil(_USUAL_STEPS / steps)), steps
