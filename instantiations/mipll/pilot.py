"""A first guess from very little evidence.

Instances that look alike mostly share a label. The pilot is a linear classifier on the slowest eigenvectors of their
neighbour graph. It has a few hundred weights, so it cannot learn wrong labels by heart, and many starts cost little.
"""

from __future__ import annotations

import itertools
import math
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from instantiations.common.models import seeded
from instantiations.mipll.bags import Bags
from instantiations.mipll.classifiers import AsPlanes, Standardise, as_inputs, is_image
from instantiations.mipll.fitted import Fitted
from instantiations.mipll.template import Operators
from instantiations.mipll.trainer import Trainer

_INSTANCES = 6000  # in the graph, from the training bags; a third as many from the held-out ones
_NEIGHBOURS = 8
_CELLS, _DIRECTIONS = 7, 12
_STEPS, _INSTANCES_A_STEP = 240, 512
_PACE = {"learning_rate": 0.15, "weight_decay": 0.05, "one_cycle": True, "watch": None}
_RADIUS = 3.0
_SIDE, _SKETCH = 32, 2048  # an instance with more numbers than a colour image of this side is shrunk
_SOFTENING = 0.01  # keeps the slowest eigenvectors from drowning the others


class Pilot:
    """`seen` and `held_out` are the bags that it has room for, and `probabilities` are for their instances."""

    def __init__(self, trainer: Trainer, bags: Bags, held_out: Bags, features: np.ndarray | None = None) -> None:
        """`features` is a mask of those to compare instances by."""
        self.trainer = trainer
        self.seen, self.held_out = (
            own.select(np.linspace(0, len(own) - 1, min(len(own), math.ceil(room / own.lengths.mean())), dtype=int))
            for own, room in ((bags, _INSTANCES), (held_out, _INSTANCES // 3))
        )
        blocks = (block for own in (self.seen, self.held_out) for *_, block in own.blocks(own.filled))
        parts = itertools.chain([trainer.sample], blocks, [bags.anchor_x[:_INSTANCES]])
        shown = (own if features is None else own.reshape(len(own), len(features))[:, features] for own in parts)
        instances = _shrunk(next(shown), shown)
        places = _coordinates(instances, 2 * trainer.classes * len(trainer.modules))
        seen, held, anchors = np.split(places, np.cumsum([self.seen.lengths.sum(), self.held_out.lengths.sum()]))
        known = {"anchor_y": bags.anchor_y[:_INSTANCES], "anchor_position": bags.anchor_position[:_INSTANCES]}
        self._seen, self._held_out = _placed(self.seen, seen, anchor_x=anchors, **known), _placed(self.held_out, held)

    def train(
        self, operators: Operators, starts: int, loss: Callable[..., Any] | None = None, anchored: bool = True
    ) -> Fitted:
        trainer, bags = self.trainer, self._seen.select(np.arange(len(self._seen)), anchors=anchored)
        with seeded(trainer.seed):
            modules = [nn.Linear(bags.x.shape[2], trainer.classes) for _ in trainer.modules]
        batch = max(8, _INSTANCES_A_STEP // round(bags.lengths.mean()))
        pace = {"epochs": math.ceil(_STEPS / math.ceil(len(bags) / batch)), "batch_size": batch, **_PACE}
        return trainer.train(trainer.template(operators, modules), bags, None, starts=starts, loss=loss, **pace)

    def probabilities(self, fitted: Fitted) -> tuple[np.ndarray, np.ndarray]:
        return fitted.probabilities(self._seen), fitted.probabilities(self._held_out)

    def anchor_probabilities(self, fitted: Fitted) -> np.ndarray:
        return fitted.reader.of_instances(self._seen.anchor_x)


def _placed(bags: Bags, places: np.ndarray, **anchors: np.ndarray) -> Bags:
    x = np.zeros((*bags.x.shape[:2], places.shape[1]), np.float32)
    x[bags.filled] = places
    return Bags(x, bags.s, bags.lengths, **anchors)  # type: ignore[arg-type]


def _shrunk(sample: np.ndarray, blocks: Iterable[np.ndarray]) -> np.ndarray:
    """All instances, in bounded memory. Images are averaged down; features are added up with random signs."""
    shape = sample.shape[1:]
    if math.prod(shape) <= 3 * _SIDE**2:
        return np.concatenate(list(blocks))
    standardise, parts = Standardise(shape), []
    standardise.measure(sample)
    signs = torch.from_numpy(np.random.default_rng(0).choice([-1, 1], math.prod(shape))).float()
    for inputs in (standardise(as_inputs(block)) for block in blocks if len(block)):
        if is_image(shape):
            planes = AsPlanes()(inputs)
            shrunk = functional.adaptive_avg_pool2d(planes, (min(planes.shape[2], _SIDE), min(planes.shape[3], _SIDE)))
        else:
            padded = functional.pad(inputs.flatten(1) * signs, (0, -len(signs) % _SKETCH))
            shrunk = padded.unflatten(1, (-1, _SKETCH)).sum(dim=1)
        parts.append(shrunk.clamp(-1e4, 1e4).half())
    return torch.cat(parts).numpy()


def _coordinates(instances: np.ndarray, count: int) -> np.ndarray:
    """A point on a sphere for each instance, near those that a short walk among neighbours leads to."""
    from scipy import sparse
    from scipy.sparse.linalg import lobpcg

    rows = np.ascontiguousarray(instances).reshape(len(instances), -1)
    _, firsts, copies = np.unique(rows.view(f"V{rows[0].nbytes}")[:, 0], return_index=True, return_inverse=True)
    if len(firsts) <= 5 * count:  # too few for a graph
        return _RADIUS * np.eye(len(firsts), dtype=np.float32)[copies]
    graph = _neighbour_graph(_features(instances[firsts]))
    degrees = graph.sum(axis=1)
    scale, constant = sparse.diags_array(degrees**-0.5), np.sqrt(degrees)[:, None]
    start = np.random.default_rng(0).standard_normal((len(firsts), count))
    with warnings.catch_warnings(action="ignore"):  # that it has not converged to the last digit
        values, vectors = lobpcg(scale @ graph @ scale, start, Y=constant, tol=1e-3, maxiter=60)
    points = scale @ vectors / np.sqrt(_SOFTENING + 1 - values)
    return (_RADIUS * points / (np.linalg.norm(points, axis=1, keepdims=True) + 1e-12)).astype(np.float32)[copies]


def _neighbour_graph(features: torch.Tensor) -> Any:
    from scipy import sparse

    length, squares = len(features), features.square().sum(dim=1)
    nearest = [(squares - 2 * own @ features.T).topk(_NEIGHBOURS + 1, largest=False)[1] for own in features.split(512)]
    edges = (np.arange(length).repeat(_NEIGHBOURS), torch.cat(nearest)[:, 1:].numpy().ravel())
    graph = sparse.csr_array((np.tile(np.arange(1, _NEIGHBOURS + 1) ** -0.5, length), edges), (length, length))
    return graph + graph.T


def _features(instances: np.ndarray) -> torch.Tensor:
    shape = instances.shape[1:]
    standardise = Standardise(shape)
    standardise.measure(instances[:: math.ceil(len(instances) / 500)])
    blocks = np.array_split(instances, math.ceil(instances.size / 2**18))
    inputs = (standardise(as_inputs(block)) for block in blocks if len(block))
    if not is_image(shape):
        return torch.cat([block.flatten(1) for block in inputs])
    features = torch.cat([_edge_histograms(AsPlanes()(block)) for block in inputs])
    return functional.normalize(features - features.mean(dim=0))


def _edge_histograms(images: torch.Tensor) -> torch.Tensor:
    """How much edge of each direction lies near each point of a coarse grid, in each channel."""
    padded = functional.pad(images, (1, 1, 1, 1), mode="replicate")
    across, down = padded[..., 2:] - padded[..., :-2], padded[..., 2:, :] - padded[..., :-2, :]
    across = across[..., :-2, :] + 2 * across[..., 1:-1, :] + across[..., 2:, :]
    down = down[..., :-2] + 2 * down[..., 1:-1] + down[..., 2:]
    strength = (across.square() + down.square()).sqrt()[:, :, None] + 1e-6
    angles = torch.arange(_DIRECTIONS)[:, None, None] * 2 * math.pi / _DIRECTIONS
    along = (across[:, :, None] * angles.cos() + down[:, :, None] * angles.sin()) / strength
    edges = strength * along.clamp_(min=0.1).square_().square_().square_()
    rows, columns = (
        torch.exp(-2 * ((torch.arange(side) + 0.5) * _CELLS / side - torch.arange(_CELLS)[:, None] - 0.5).square())
        for side in images.shape[2:]
    )
    return (rows @ edges @ columns.T).flatten(1).sqrt()
