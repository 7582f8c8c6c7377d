"""Many stochastic automata, each with a linear classifier, trained side by side on minibatches of words."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from algebra.fit.training.automata.words import Words
from algebra.runtime.budget import Budget

STEPS, _BATCH, _LABELLED_IN_BATCH = 300, 32, 8
_ALL_LENGTHS_AT = 0.6  # of the steps
_NEW_COUNTS = 0.7  # the weight of a minibatch's expected counts against the earlier ones
_PRIOR_COUNT = 1e-5  # EM could never raise a probability of 0
_WRONG = 1e-3  # the probability that is left to a word which a model rules out


class Models(NamedTuple):
    """The first axis of each part runs over the models."""

    steps: Tensor  # [models, states, symbols, states], the probability of each next state
    outputs: Tensor  # [models, states, outputs], likewise
    classifiers: Tensor  # [models, symbols, features], the weights that give logits


def log_likelihoods(models: Models, words: Words, features: Tensor) -> Tensor:
    """`[models]`, summed over words that are in the order of `longest_first`, and over the labelled instances."""
    count, states = models.steps.shape[:2]

    def symbols_of(instances: np.ndarray) -> Tensor:
        return (models.classifiers @ features[instances].T).softmax(1)

    if words.begins_with_symbol:
        first = symbols_of(words.first)
    else:
        first = one_hot(torch.from_numpy(words.first), states).T.to(features).expand(count, -1, -1)
    present = words.letters.T >= 0
    steps, state = models.steps.flatten(1, 2).mT, first[..., :0]
    for symbol in symbols_of(words.letters.T[present]).split(present.sum(axis=1).tolist(), dim=2):
        if symbol.shape[2] > state.shape[2]:
            state = torch.cat([state, first[..., state.shape[2] : symbol.shape[2]]], dim=2)
        state = steps @ (state[:, :, None] * symbol[:, None]).flatten(1, 2)
    state = torch.cat([state, first[..., state.shape[2] :]], dim=2)
    chances = (models.outputs.mT @ state * torch.from_numpy(words.wanted.T)).sum(1)
    total = (chances + _WRONG).log().sum(1)
    if len(words.labelled):
        total = total + ((symbols_of(words.labelled) * torch.from_numpy(words.labels.T)).sum(1) + _WRONG).log().sum(1)
    return total


def trained(
    models: Models,
    words: Words,
    features: Tensor,
    rates: Tensor,
    shortness: float,
    rng: np.random.Generator,
    budget: Budget,
) -> Models:
    """The models after stepwise EM on their tables, and Adam on their classifiers.

    Args:
        features: `[instances, features]`.
        rates: `[models]`: the learning rate of each classifier.
        shortness: At first a word is drawn in proportion to this power of its inverse length. The power falls to 0.
    """
    allowed = torch.from_numpy(words.allowed_steps), torch.from_numpy(words.allowed_outputs)
    counts = [table / table[0, ..., 0].numel() for table in models[:2]]
    weights = models.classifiers.clone()
    mean, square = torch.zeros_like(weights), torch.zeros_like(weights)
    lengths = words.lengths - words.lengths.min() + 1.0
    for step in range(1, STEPS + 1):
        if budget.spent:
            break
        chances = lengths ** (-shortness * max(0, 1 - step / STEPS / _ALL_LENGTHS_AT))
        batch = words.longest_first(rng.choice(len(words), _BATCH, p=chances / chances.sum()))
        if len(words.labelled) > _LABELLED_IN_BATCH:
            batch = batch.with_labelled(rng.choice(len(words.labelled), _LABELLED_IN_BATCH))
        leaves = Models(*(part.detach().requires_grad_() for part in (*map(normalised, counts), weights)))
        *of_tables, gradient = torch.autograd.grad(
            log_likelihoods(leaves, batch, features).sum() / _BATCH, leaves, materialize_grads=True
        )
        for old, table, slope, mask in zip(counts, leaves, of_tables, allowed, strict=False):
            old.lerp_(table.detach() * slope + _PRIOR_COUNT * mask, _NEW_COUNTS)  # p * dL/dp is the expected count
        mean.lerp_(gradient, 0.1)
        square.lerp_(gradient.square(), 0.01)
        spread = (square / (1 - 0.99**step)).sqrt() + 1e-8
        weights = weights + rates[:, None, None] * mean / (1 - 0.9**step) / spread
    return Models(normalised(counts[0]), normalised(counts[1]), weights)


def normalised(counts: Tensor) -> Tensor:
    return counts / counts.sum(-1, keepdim=True)
