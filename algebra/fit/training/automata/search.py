"""Rounds of many starts for an automaton and a linear classifier. Later rounds build on the best of the earlier."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from algebra.fit.training.automata.merging import Machine, best_machine, merged
from algebra.fit.training.automata.soft import Models, log_likelihoods, normalised, trained
from algebra.fit.training.automata.words import Words
from algebra.runtime.budget import Budget

_MODELS, _PARENTS = 32, 4
_COMPONENTS = 32
_BIAS = 0.3  # the constant feature; the others have a total variance of 1
_SHORTNESS = (3.0, 3.0, 0.0)  # round after round; short words mostly help, but some automata show only in long ones
_CLUSTER_SHARPNESS, _LLOYD_STEPS = 8.0, 8
_RATES, _SPREADS = (0.03, 0.4), (1.0, 4.0)  # each model draws its learning rate, and the spread of its first logits
_DRAWN_ANEW = (1.0, 0.6, 0.3, 0.1)  # each parent has a child with each of these shares of random tables
_SOFTENING = 0.5  # of a child's logits, so that its classifier can still change


class Candidate(NamedTuple):
    """An automaton, with the weights `[symbols, features]` of its classifier."""

    machine: Machine
    classifier: Tensor


def principal_components(embeddings: Tensor) -> Tensor:
    """`[instances, features]`: the coordinates along the axes of most variance, and a constant."""
    centred = embeddings - embeddings.mean(0)
    centred = centred / centred.abs().max().clamp(min=1e-30)
    left, values, _ = torch.svd_lowrank(centred, min(_COMPONENTS, *centred.shape))
    features = left * values
    features = features / features.square().sum(1).mean().sqrt().clamp(min=1e-30)
    return torch.cat([features, features.new_full((len(features), 1), _BIAS)], dim=1)


def rounds(words: Words, features: Tensor, rng: np.random.Generator, budget: Budget) -> Iterator[Candidate]:
    """The best candidate so far, after each round and without end. The words are in the order of `longest_first`."""
    parents: list[Candidate] = []
    for shortness in itertools.cycle(_SHORTNESS):
        models = _fresh(words, features, rng)
        for number, share in enumerate(np.repeat(_DRAWN_ANEW, len(parents))):
            _inherit(models, number, parents[number % len(parents)], share, words, rng)
        models = trained(models, words, features, _log_uniform(_RATES, rng), shortness, rng, budget)
        likeliest = log_likelihoods(models, words, features).topk(_PARENTS).indices
        found = [_hardened(models, int(number), words, features) for number in likeliest]
        parents = sorted([*parents[:1], *found], key=lambda candidate: candidate.machine.cost)[:_PARENTS]
        yield parents[0]


def _fresh(words: Words, features: Tensor, rng: np.random.Generator) -> Models:
    """Random tables. Half of the classifiers are random too, and half tell clusters apart."""
    spreads = _log_uniform(_SPREADS, rng)

    def table(allowed: np.ndarray) -> Tensor:
        logits = torch.einsum("m,m...->m...", spreads, _normal((_MODELS, *allowed.shape), rng))
        return logits.masked_fill(torch.from_numpy(~allowed), -torch.inf).softmax(-1)

    symbols = words.allowed_steps.shape[1]
    classifiers = 2 * _normal((_MODELS, symbols, features.shape[1]), rng)
    classifiers[..., -1] = 0
    classifiers[::2] = _clusterings(features[:, :-1], _MODELS // 2, symbols, rng)
    return Models(table(words.allowed_steps), table(words.allowed_outputs), classifiers)


def _clusterings(points: Tensor, count: int, clusters: int, rng: np.random.Generator) -> Tensor:
    """The weights of classifiers by the nearest centre, after k-means from random points."""
    points = points[rng.permutation(len(points))[: 100 * clusters]]
    centres = points[rng.integers(len(points), size=(count, clusters))]
    for _ in range(_LLOYD_STEPS):
        members = one_hot(torch.cdist(points[None], centres).argmin(2), clusters).to(points)
        centres = members.mT @ points / members.sum(1)[..., None].clamp(min=1)
    return _CLUSTER_SHARPNESS * torch.cat([centres, -centres.square().sum(2, keepdim=True) / 2 / _BIAS], dim=2)


def _inherit(
    models: Models, number: int, parent: Candidate, share: float, words: Words, rng: np.random.Generator
) -> None:
    """Give a fresh model the parent's classifier, and its tables but for this share of each row.

    Each state that the parent does not need becomes a copy of one that it does, so that EM can split that one.
    """
    machine, states = parent.machine, np.arange(len(parent.machine.steps))
    originals = np.where(machine.reached, states, rng.choice(states[machine.reached], len(states)))
    steps = (machine.steps[originals, :, None] == originals) & words.allowed_steps
    outputs = (machine.outputs[originals, None] == np.arange(words.wanted.shape[1])) & words.allowed_outputs
    for table, inherited in ((models.steps[number], steps), (models.outputs[number], outputs)):
        kept = normalised(table.sqrt() * torch.from_numpy(inherited) + 1e-9 * table)
        table.lerp_(kept, 1 - share)
    models.classifiers[number] = parent.classifier * _SOFTENING


def _hardened(models: Models, number: int, words: Words, features: Tensor) -> Candidate:
    symbols = (features @ models.classifiers[number].T).argmax(1).numpy()
    machine = best_machine(models.steps[number].argmax(-1).numpy()[None], words, symbols)
    return Candidate(merged(machine, words, symbols), models.classifiers[number])


def _normal(shape: tuple[int, ...], rng: np.random.Generator) -> Tensor:
    return torch.from_numpy(rng.standard_normal(shape, np.float32))


def _log_uniform(bounds: tuple[float, float], rng: np.random.Generator) -> Tensor:
    low, high = np.log(bounds)
    return torch.from_numpy(np.exp(rng.uniform(low, high, _MODELS)).astype(np.float32))
