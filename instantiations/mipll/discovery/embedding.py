"""Coordinates in which instances that look alike lie close: the slowest eigenvectors of their neighbour graph."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from algebra import Standardise, grid_of
from instantiations.mipll.classifiers import as_inputs, as_planes

_NEIGHBOURS = 8
_CELLS, _DIRECTIONS = 7, 12
_RADIUS = 3.0
_SIDE, _SKETCH = 32, 2048  # an instance with more numbers than a colour image of this side is shrunk
_SOFTENING = 0.01  # keeps the slowest eigenvectors from drowning the others


def shrunk(sample: np.ndarray, blocks: Iterable[np.ndarray]) -> np.ndarray:
    """All instances, in bounded memory. Images are averaged down; features are added up with random signs."""
    shape = sample.shape[1:]
    if math.prod(shape) <= 3 * _SIDE**2:
        return np.concatenate(list(blocks))
    standardise, parts = _scaler(sample), []
    signs = torch.from_numpy(np.random.default_rng(0).choice([-1, 1], math.prod(shape))).float()
    for inputs in (standardise(as_inputs(block)) for block in blocks if len(block)):
        if grid_of(shape):
            planes = as_planes(inputs)
            smaller = functional.adaptive_avg_pool2d(planes, (min(planes.shape[2], _SIDE), min(planes.shape[3], _SIDE)))
        else:
            padded = functional.pad(inputs.flatten(1) * signs, (0, -len(signs) % _SKETCH))
            smaller = padded.unflatten(1, (-1, _SKETCH)).sum(dim=1)
        parts.append(smaller.clamp(-1e4, 1e4).half())
    return torch.cat(parts).numpy()


def coordinates(instances: np.ndarray, count: int) -> np.ndarray:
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
    nearest = [
        (squares - 2 * block @ features.T).topk(_NEIGHBOURS + 1, largest=False)[1] for block in features.split(512)
    ]
    edges = (np.arange(length).repeat(_NEIGHBOURS), torch.cat(nearest)[:, 1:].numpy().ravel())
    graph = sparse.csr_array((np.tile(np.arange(1, _NEIGHBOURS + 1) ** -0.5, length), edges), (length, length))
    return graph + graph.T


def _features(instances: np.ndarray) -> torch.Tensor:
    shape = instances.shape[1:]
    standardise = _scaler(instances[:: math.ceil(len(instances) / 500)])
    blocks = np.array_split(instances, math.ceil(instances.size / 2**18))
    inputs = (standardise(as_inputs(block)) for block in blocks if len(block))
    if not grid_of(shape):
        return torch.cat([block.flatten(1) for block in inputs])
    features = torch.cat([_edge_histograms(as_planes(block)) for block in inputs])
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


def _scaler(sample: np.ndarray) -> Standardise:
    return Standardise(() if grid_of(sample.shape[1:]) else sample.shape[1:]).measure(sample, reach=5)
