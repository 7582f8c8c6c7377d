"""The settings of the gradient learner, and the order and pace that they give."""

from __future__ import annotations

import dataclasses
import math
import numbers
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np

from algebra.engine.corpus import Corpus
from algebra.errors import InputError, brief, unknown
from algebra.runtime.model_files import PathLike
from algebra.semantics.algebra import Algebra

_USUAL_STEPS = 1000
_WARM_UP = 0.25
_ANCHORS = 8


# The options that every fit reads, and those that a checkpoint may differ in.
GENERAL = frozenset({"checkpoint", "checkpoint_seconds", "keep_checkpoint", "resume", "inputs", "parallel", "verdict"})
NOT_COMPARED = (GENERAL - {"inputs"}) | {"device", "watch"}


class FitOptions(TypedDict, total=False):
    """The keywords of `Task.fit`, for editors and type checkers. `Training` has their meanings and defaults."""

    epochs: int | None
    batch_size: int
    learning_rate: float
    one_cycle: bool
    weight_decay: float
    starts: int | None
    smooth: float | None
    loss: Callable[[Any, np.ndarray], Any] | None
    law_weight: float
    device: Any
    together: Any
    watch: Callable[[Algebra], Mapping[str, Any]] | None
    verdict: Callable[[Algebra], Any] | None
    checkpoint: PathLike | None
    checkpoint_seconds: float
    keep_checkpoint: bool
    inputs: str | None
    resume: bool
    parallel: bool


@dataclass(frozen=True)
class Training:
    """Each field is a keyword of `Task.fit`."""

    epochs: int | None = None  # by default as many as give about 1,000 steps, and at least 3
    batch_size: int = 64
    learning_rate: float = 3e-3  # the peak of one cycle
    one_cycle: bool = True  # or else the learning rate is constant
    weight_decay: float = 0.01
    starts: int | None = None  # for each discrete choice; by default up to 8 where they share a trunk, and otherwise 1
    smooth: float | None = None  # the temperature of a soft optimum over groundings in the first half of training
    loss: Callable[[Any, np.ndarray], Any] | None = None  # (values, example numbers) -> a loss for each
    law_weight: float = 1.0  # of the penalty for breaking `laws`
    device: Any = None  # by default, where the module is
    together: Any = None  # a group number for each example; a minibatch then takes whole groups
    watch: Callable[[Algebra], Mapping[str, Any]] | None = None  # the instance after an epoch -> facts for `history`
    verdict: Callable[[Algebra], Any] | None = (
        None  # the final instance -> each example's value, if nothing is searched
    )
    checkpoint: PathLike | None = None  # a file for the state of the fit, removed at its end
    checkpoint_seconds: float = 10.0  # between two writes
    keep_checkpoint: bool = False  # until `Checkpoints.discard`; resuming a finished fit then repeats no search
    inputs: str | None = None  # a digest of what a checkpoint cannot see: opaque objects, or what `loss` holds
    resume: bool = False  # whether to go on from the checkpoint, if there is one
    parallel: bool = True  # whether the processes that torchrun started share each minibatch

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Training:
        names = [field.name for field in dataclasses.fields(cls)]
        for name in options.keys() - set(names):
            raise InputError(unknown("option of fit", name, names))
        return cls(**options)

    def __post_init__(self) -> None:
        for name in ("epochs", "batch_size", "starts", "learning_rate", "smooth", "weight_decay", "law_weight"):
            value, counts = getattr(self, name), name in ("epochs", "batch_size", "starts")
            if value is None and name in ("epochs", "starts", "smooth"):
                continue
            usable = isinstance(value, numbers.Integral if counts else numbers.Real) and math.isfinite(value)
            if not usable or float(value) < 0 or (value == 0 and "weight" not in name):
                raise InputError(f"{name} must be a positive {'whole ' * counts}number, not {brief(value)}")
        if self.resume and self.checkpoint is None:
            raise InputError("resume needs `checkpoint`, the file to go on from")

    def schedule(self, examples: int) -> tuple[int, int]:
        """The number of epochs, and of steps in each."""
        steps = math.ceil(examples / self.batch_size)
        if self.together is not None:
            if np.shape(self.together) != (examples,):
                raise InputError(f"`together` needs a group number for each of the {examples} examples")
            steps = min(steps, len(np.unique(self.together)))
        return self.epochs or max(3, math.ceil(_USUAL_STEPS / steps)), steps

    def rate(self, done: float) -> float:
        """The learning rate when this share of training is done: up in a line, then down along a cosine."""
        if not self.one_cycle:
            return self.learning_rate
        if done < _WARM_UP:
            return self.learning_rate * (0.1 + 0.9 * done / _WARM_UP)
        return self.learning_rate * (1 + math.cos(math.pi * (done - _WARM_UP) / (1 - _WARM_UP))) / 2


def labelled_directly(algebra: Algebra, corpus: Corpus) -> np.ndarray:
    """For each example, whether it is about one use of one hole, with nothing to search."""
    uses = [sum(algebra.family(term) is not None for term in shape.scopes) for shape in corpus.shapes]
    return np.array([n == 1 and not shape.searched for n, shape in zip(uses, corpus.shapes, strict=True)])[
        corpus.shape_of
    ]


def anchors_among(direct: np.ndarray, steps: int) -> np.ndarray:
    """The numbers of the `direct` examples, if they are few."""
    few = direct.sum() <= min(_ANCHORS * steps, len(direct) / 10) and (~direct).sum() >= steps
    return np.flatnonzero(direct & few)


def minibatches(direct: np.ndarray, steps: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """One epoch in random order.

    Anchors join every minibatch, repeated if need be. That is how a single labelled instance gets a say beside
    thousands of weak labels.
    """
    anchors = anchors_among(direct, steps)
    for rows in np.array_split(rng.permutation(np.delete(np.arange(len(direct)), anchors)), steps):
        places = min(_ANCHORS, max(len(anchors), len(rows) // 4))
        yield np.concatenate([rows, np.resize(rng.permutation(anchors), places)]) if len(anchors) else rows


def grouped_minibatches(together: np.ndarray, steps: int, rng: np.random.Generator) -> list[np.ndarray]:
    """One epoch of whole groups in random order. `together` numbers the groups from 0, and has `steps` or more."""
    rank = rng.permutation(together.max() + 1)[together]
    ends = np.bincount(rank).cumsum()
    return np.split(np.argsort(rank, kind="stable"), ends[np.arange(1, steps) * len(ends) // steps - 1])
