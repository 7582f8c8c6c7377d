"""One module for all predicates: a shared encoder, and a head for each number of arguments."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from algebra import InputError
from instantiations.scenes.encoders import CropEncoder, Whiten, default_encoder
from instantiations.scenes.vocabulary import Groups

_HIDDEN = 64
_CODE = 16  # numbers by which a relation knows an object
_MARGIN = 1e-6  # in training no truth is quite 0 or 1, which keeps logarithms and their slopes finite
_FALL = 10  # times as fast as it rises may a bias fall, since many words are rare and few are nearly universal
_SLOPE = 0.1  # left to a saturated sigmoid


class Thing:
    """A value of the sort Object. It equals only itself, however alike another looks."""

    __slots__ = ("look", "position")

    def __init__(self, look: np.ndarray, position: np.ndarray) -> None:
        self.look, self.position = look, position

    @classmethod
    def column(cls, objects: np.ndarray, positions: np.ndarray) -> np.ndarray:
        return np.fromiter(map(cls, objects, positions), object, len(objects))


class Predicates(nn.Module):
    """`objects` and `positions` are a sample, which sets shapes and scales. With `pixels`, bytes become 0..1."""

    def __init__(
        self,
        arities: Mapping[str, int],
        groups: Groups,
        objects: np.ndarray,
        positions: np.ndarray,
        pixels: bool,
        encoder: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.pixels = pixels
        self.whiten = Whiten(torch.from_numpy(positions.astype(np.float64)))
        sample = self._tensor(objects)
        self.encoder = default_encoder(sample) if encoder is None else encoder
        features = self._count_features(sample[[0, 0]])
        self.heads = nn.ModuleDict()
        for arity in sorted(set(arities.values())):
            own = [names for names in groups.values() if arities[names[0]] == arity]
            grouped = {name for names in own for name in names}
            free = [name for name in arities if arities[name] == arity and name not in grouped]
            self.heads[str(arity)] = _Head(arity, own, free, features, positions.shape[1])
        self._encoded: dict[str, Any] = {}

    def unguard(self) -> None:
        """Drop the centring that slows a collapse, for a faithful trial of an objective."""
        for part in self.modules():
            if isinstance(part, _Centre):
                part.active = False

    def encode(self, objects: np.ndarray, careful: bool = False) -> torch.Tensor:
        """With `careful`, the default encoder of crops looks five times."""
        encoder = self.encoder.averaged if careful and isinstance(self.encoder, CropEncoder) else self.encoder
        return encoder(self._tensor(objects)).flatten(1).to(self.whiten.gain.dtype)

    def truths(self, codes: torch.Tensor, positions: np.ndarray, arguments: Sequence[Any]) -> dict[str, torch.Tensor]:
        """Each predicate of so many arguments, on tuples of objects. An argument is a column of row numbers."""
        return self.heads[str(len(arguments))](codes, self.whiten(self._tensor(positions, False)), arguments)

    def forward(self, *arguments: Sequence[Thing]) -> dict[str, torch.Tensor]:
        rows, codes = self._codes(dict.fromkeys(thing for column in arguments for thing in column))
        columns = [torch.tensor([rows[thing] for thing in column], device=codes.device) for column in arguments]
        return self.truths(codes, np.stack([thing.position for thing in rows]), columns)

    def _codes(self, things: Mapping[Thing, None]) -> tuple[dict[Thing, int], torch.Tensor]:
        """In a step of training, relations reuse what was encoded for the predicates. The backward pass ends that."""
        kept = self._encoded
        if kept and torch.is_grad_enabled() and things.keys() <= kept["rows"].keys():
            return kept["rows"], kept["codes"]
        rows = {thing: row for row, thing in enumerate(things)}
        codes = self.encode(np.stack([thing.look for thing in things]))
        if codes.requires_grad and self.training and len(self.heads) > 1:
            kept.update(rows=rows, codes=codes)
            codes.register_hook(lambda _: kept.clear())
        return rows, codes

    def _tensor(self, array: np.ndarray, looks: bool = True) -> torch.Tensor:
        tensor = torch.from_numpy(array.astype(np.float32)).to(self.whiten.gain)
        return tensor.div_(255) if looks and self.pixels and array.dtype == np.uint8 else tensor

    def _count_features(self, sample: torch.Tensor) -> int:
        modes = [(part, part.training) for part in self.encoder.modules()]
        try:
            with torch.no_grad():
                like = next(self.encoder.parameters(), sample)
                codes = self.encoder.eval()(sample.to(like))
                self.whiten.to(like)
            return codes.reshape(len(sample), -1).shape[1]
        except Exception as error:
            raise InputError(
                f"the encoder must turn a batch of objects {list(sample.shape)} into features [2, F]: {error}"
            ) from error
        finally:
            for part, training in modes:
                part.training = training


class _Head(nn.Module):
    """The predicates of one arity: a softmax for each group, and a sigmoid for each that is free."""

    def __init__(self, arity: int, groups: list[list[str]], free: list[str], features: int, places: int) -> None:
        super().__init__()
        self.names = [*(name for names in groups for name in names), *free]
        self.sizes = [*map(len, groups), len(free)]
        self.relate = _Relate(arity, features, places) if arity > 1 else None
        inputs = features if arity == 1 else _HIDDEN
        self.logits = nn.Sequential(_Centre(inputs), nn.Linear(inputs, len(self.names), bias=False))
        self.bias = nn.Parameter(torch.zeros(len(self.names), 1))

    def forward(self, codes: torch.Tensor, positions: torch.Tensor, arguments: Sequence[Any]) -> dict[str, Any]:
        logits = self.logits(self.relate(codes, positions, arguments) if self.relate else codes[arguments[0]]).T
        logits = logits + torch.where(self.bias > 0, self.bias, _FALL * self.bias)
        if self.training and not self.relate:  # noise lets objects other than the best so far win a variable at times
            logits = logits + torch.randn_like(logits)
        *grouped, free = logits.split(self.sizes)
        truths = torch.cat([*(part.softmax(0) for part in grouped), free.sigmoid() if self.relate else _sigmoid(free)])
        return dict(zip(self.names, _MARGIN + (1 - 2 * _MARGIN) * truths if self.training else truths, strict=True))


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

    def forward(self, codes: torch.Tensor, positions: torch.Tensor, arguments: Sequence[Any]) -> torch.Tensor:
        known = torch.cat([positions, self.code(codes)], dim=1)
        first, *others = parts = [known[rows] for rows in arguments]
        for other in others:
            gap = other - first
            parts += [gap.abs(), 4 * gap[:, : positions.shape[1]]]
        return self.layers(torch.cat(parts, dim=1))
