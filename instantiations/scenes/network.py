"""One module for all predicates: a shared encoder, and a head for each number of arguments."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import nn

from algebra import InputError
from algebra.typing import JsonObject, Value
from instantiations.common.arrays import white_of
from instantiations.scenes.encoders import CropEncoder, default_encoder, is_crop, scaler_for
from instantiations.scenes.template import Thing
from instantiations.scenes.vocabulary import Groups

_HIDDEN = 64
_CODE = 16  # numbers by which a relation knows an object
_FALL = 10  # times as fast as it rises may a bias fall, since many words are rare and few are nearly universal
_SLOPE = 0.1  # left to a saturated sigmoid

Rows = torch.Tensor | np.ndarray | slice


class Predicates(nn.Module):
    """It gives logits for the words in `groups`, which `Neural(exclusive=groups)` turns into truths, and else truths.

    Args:
        arities: Of the predicates.
        groups: The words that exclude each other.
        objects: A sample, which sets shapes and scales.
        positions: Those of the sample.
        encoder: In place of the default one.
        augment: Whether the default encoder may take its inputs as pictures.

    Attributes:
        white: 255 or 1 if the objects are crops on that scale. Whatever their dtype, the encoder gets them as 0..1.
    """

    def __init__(
        self,
        arities: Mapping[str, int],
        groups: Groups,
        objects: np.ndarray,
        positions: np.ndarray,
        encoder: nn.Module | None = None,
        augment: bool = False,
    ) -> None:
        super().__init__()
        self.augment, self.shape = augment, list(objects.shape[1:])
        self.white = white_of(objects) if is_crop(self.shape) else None
        self.standardise = scaler_for(positions)
        sample = self._looks(objects)
        self.encoder = default_encoder(sample, augment) if encoder is None else encoder
        features = self._count_features(sample[[0, 0]])
        self.heads = nn.ModuleDict()
        for arity in sorted(set(arities.values())):
            grouped = [name for names in groups.values() for name in names if arities[name] == arity]
            free = [name for name in arities if arities[name] == arity and name not in grouped]
            self.heads[str(arity)] = _Head(arity, grouped, free, features, positions.shape[1])
        self._encoded: list[tuple[dict[Thing, int], torch.Tensor]] = []  # at most one

    @property
    def reading(self) -> JsonObject:
        """How it reads its inputs, for the notes of a model."""
        return {
            "shape": self.shape,
            "positions": len(self.standardise.mean),
            "white": self.white,
            "augment": self.augment,
        }

    def stop_centring(self) -> None:
        """Drop the centring that slows a collapse, for a faithful trial of an objective."""
        for part in self.modules():
            if isinstance(part, _Centre):
                part.active = False

    def encode(self, objects: np.ndarray, averaged: bool = False) -> torch.Tensor:
        """Features `[N, F]`. If `averaged`, an encoder that was trained on shifted crops looks five times."""
        encoder = self.encoder
        run = encoder.averaged if averaged and self.augment and isinstance(encoder, CropEncoder) else encoder
        return run(self._looks(objects)).flatten(1).to(self.standardise.mean.dtype)

    def forward(
        self, *arguments: Value, encoded: tuple[torch.Tensor, np.ndarray] | None = None
    ) -> dict[str, torch.Tensor]:
        """Each predicate of so many arguments, on tuples of objects.

        An argument is a column of `Thing`s, or of row numbers into the features and positions that are `encoded`.
        """
        if encoded is None:
            rows, codes = self._codes(dict.fromkeys(itertools.chain(*arguments)))
            numbers = np.fromiter(map(rows.__getitem__, itertools.chain(*arguments)), np.int64)
            arguments = torch.from_numpy(numbers).to(codes.device).view(len(arguments), -1).unbind()
            encoded = codes, np.stack([thing.position for thing in rows])
        return self.heads[str(len(arguments))](encoded[0], self.standardise(self._tensor(encoded[1])), arguments)

    def _codes(self, things: Mapping[Thing, None]) -> tuple[dict[Thing, int], torch.Tensor]:
        """In a step of training, relations reuse what was encoded for the predicates. The backward pass ends that."""
        kept = self._encoded
        if kept and torch.is_grad_enabled() and things.keys() <= kept[0][0].keys():
            return kept[0]
        rows = {thing: row for row, thing in enumerate(things)}
        codes = self.encode(np.stack([thing.look for thing in things]))
        if codes.requires_grad and self.training and len(self.heads) > 1:
            kept[:] = [(rows, codes)]
            codes.register_hook(lambda _: kept.clear())
        return rows, codes

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array.astype(np.float32)).to(self.standardise.mean)

    def _looks(self, objects: np.ndarray) -> torch.Tensor:
        return self._tensor(objects).div_(self.white or 1)

    def _count_features(self, sample: torch.Tensor) -> int:
        modes = [(part, part.training) for part in self.encoder.modules()]
        try:
            with torch.no_grad():
                like = next(self.encoder.parameters(), sample)
                codes = self.encoder.eval()(sample.to(like))
                self.standardise.to(like)
            return codes.reshape(len(sample), -1).shape[1]
        except Exception as error:
            raise InputError(
                f"the encoder must turn a batch of objects {list(sample.shape)} into features [2, F]: {error}"
            ) from error
        finally:
            for part, training in modes:
                part.training = training


class _Head(nn.Module):
    """The predicates of one arity: a logit for each that is in a group, and a truth for each that is free."""

    def __init__(self, arity: int, grouped: list[str], free: list[str], features: int, places: int) -> None:
        super().__init__()
        self.names = [*grouped, *free]
        self.sizes = [len(grouped), len(free)]
        self.relate = _Relate(arity, features, places) if arity > 1 else None
        inputs = features if arity == 1 else _HIDDEN
        self.logits = nn.Sequential(_Centre(inputs), nn.Linear(inputs, len(self.names), bias=False))
        self.bias = nn.Parameter(torch.zeros(len(self.names), 1))

    def forward(
        self, codes: torch.Tensor, positions: torch.Tensor, arguments: Sequence[Rows]
    ) -> dict[str, torch.Tensor]:
        logits = self.logits(self.relate(codes, positions, arguments) if self.relate else codes[arguments[0]]).T
        logits = logits + torch.where(self.bias > 0, self.bias, _FALL * self.bias)
        if self.training and not self.relate:  # noise lets objects other than the best so far win a variable at times
            logits = logits + torch.randn_like(logits)
        grouped, free = logits.split(self.sizes)
        return dict(zip(self.names, [*grouped, *(free.sigmoid() if self.relate else _sigmoid(free))], strict=True))


def _sigmoid(logits: torch.Tensor) -> torch.Tensor:
    """A sigmoid whose gradient keeps a slope downwards, so that a word is never stuck at 1 for the wrong object."""
    truths = logits.sigmoid()
    if not logits.requires_grad:
        return truths
    zero = logits - logits.detach()
    zero.register_hook(lambda gradient: _SLOPE * gradient.clamp(min=0))
    return truths + truths.detach() * zero


class _Centre(nn.Module):
    """Features less their mean. Only a bias can then make a predicate true of everything, and a bias rises slowly."""

    mean: torch.Tensor
    active = True

    def __init__(self, features: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(features))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        if not (self.training and self.active) or len(features) < 2:
            return features - self.mean
        mean = features.mean(0)
        self.mean.lerp_(mean.detach(), 0.05)
        return features - mean


class _Relate(nn.Module):
    """Features of a tuple: where its objects are, how far apart, what they are, and in what they agree."""

    def __init__(self, arity: int, features: int, places: int) -> None:
        super().__init__()
        self.code = nn.Linear(features, _CODE)
        inputs = arity * (_CODE + places) + (arity - 1) * (_CODE + 2 * places)
        self.layers = nn.Sequential(nn.Linear(inputs, _HIDDEN), nn.GELU(), nn.Linear(_HIDDEN, _HIDDEN), nn.GELU())

    def forward(self, codes: torch.Tensor, positions: torch.Tensor, arguments: Sequence[Rows]) -> torch.Tensor:
        known = torch.cat([positions, self.code(codes)], dim=1)
        first, *others = parts = [known[rows] for rows in arguments]
        for other in others:
            gap = other - first
            parts += [gap.abs(), 4 * gap[:, : positions.shape[1]]]
        return self.layers(torch.cat(parts, dim=1))
