"""Any term, by calling its operators on samples of the draws."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from algebra.arrays.codes import distinct
from algebra.arrays.columns import as_column, join
from algebra.engine.probability.answers import random_seed
from algebra.engine.probability.estimates import pruning
from algebra.engine.probability.estimates.estimate import Estimate, Found, Rough
from algebra.engine.probability.estimates.importance import Effort, Samples, draw, explore, in_pieces
from algebra.engine.probability.estimates.posteriors import Listing, Posterior
from algebra.engine.probability.estimates.repeats import Repeats
from algebra.engine.probability.estimates.variables import frequencies
from algebra.engine.probability.inference import Known, Query
from algebra.typing import FloatArray, IntArray

if TYPE_CHECKING:
    import torch

_QUICK = Effort(size=32, rounds=2, hits=0)
_CAREFUL = Effort(size=1024, rounds=8, hits=256)
_LISTED = 1024  # of the likeliest assignments
_TIGHT = 0.01  # a bound of this share of the probability is better than a sample
_UNSEEN = 1e-12  # the probability of a value that some example has shown, in one that has not


class Sampled(Estimate):
    """Importance sampling for a condition, and plain sampling for a whole distribution.

    `outcomes` are those of the last batch.
    """

    method, error_kind = "sampling", "standard error"

    def __init__(self, query: Query) -> None:
        super().__init__(query)
        self.outcomes = as_column(query.term.sort.values or ()) if query.outcomes else None

    @classmethod
    def of(cls, query: Query) -> Sampled | None:
        return cls(query) if cls.can_call(query) else None

    def quick(self, log_priors: FloatArray, known: Known, seed: int | None) -> Rough:
        (result, error, is_met), gradient = np.empty((3, len(log_priors))), np.zeros(log_priors.shape)
        for samples in self._samples(log_priors, known, np.arange(len(log_priors)), _QUICK, seed):
            result[samples.rows], error[samples.rows] = samples.log_prob(), samples.standard_error()
            is_met[samples.rows] = samples.hits.any(axis=1)
            if seed is not None:
                gradient[samples.rows] = samples.gradient((len(samples.rows), *log_priors.shape[1:]))
        return Rough(result, error, is_met > 0, gradient)

    def careful(self, log_priors: FloatArray, known: Known) -> Found:
        result = Found(np.empty(len(log_priors)), np.empty(len(log_priors)), np.empty(log_priors.shape))
        for found in self._posteriors(log_priors, known, np.arange(len(log_priors)), _CAREFUL, None):
            result.log_prob[found.rows], result.error[found.rows] = found.log_prob, found.error
            shape = (len(found.rows), *log_priors.shape[1:])
            result.marginals[found.rows] = frequencies(found.assignments, found.chances, shape)
            result.marginals[found.rows[~found.chances.any(axis=1)]] = np.nan
        return result

    def drawn(self, log_priors: FloatArray, known: Known, row: int, count: int, seed: int) -> IntArray | None:
        effort = Effort(max(_CAREFUL.size, count), _CAREFUL.rounds, max(_CAREFUL.hits, 2 * count))
        (found,) = self._posteriors(log_priors, known, np.array([row]), effort, seed)
        if not found.chances.any():
            return None
        return np.random.default_rng([seed, 1]).choice(found.assignments[0], count, p=found.chances[0])

    def _posteriors(
        self, log_priors: FloatArray, known: Known, rows: IntArray, effort: Effort, seed: int | None
    ) -> Iterator[Posterior]:
        """Where the classifiers are confident, the likeliest assignments are listed, and only the rest is sampled."""
        is_confident = log_priors[rows].max(axis=2).sum(axis=1) > -np.log(pruning.CAREFUL) / 2
        for samples in self._samples(log_priors, known, rows[~is_confident], effort, seed):
            yield Posterior.sampled(samples)
        for piece in in_pieces(rows[is_confident], _LISTED * len(self.variables)):
            listing = Listing.of(self.condition, log_priors, known, piece, _LISTED)
            is_tight = listing.rest <= _TIGHT * np.exp(listing.log_prob)
            if is_tight.any():
                yield Posterior.listed(listing.at(is_tight))
            for samples in self._samples(log_priors, known, piece[~is_tight], effort, seed):
                yield Posterior.of_both(listing.at(piece.searchsorted(samples.rows)), samples, log_priors)

    def _samples(
        self, log_priors: FloatArray, known: Known, rows: IntArray, effort: Effort, seed: int | None
    ) -> Iterator[Samples]:
        """With no seed every example gets the same noise, so that its estimate does not depend on the batch."""
        gaps, random = functools.partial(self.condition.gaps, known=known), np.random.default_rng(seed)
        width = len(self.variables) + len(self.condition.conjunction.parts)
        for piece in in_pieces(rows, effort.size * effort.rounds * width):
            random = np.random.default_rng(0) if seed is None else random
            yield from explore(log_priors, piece, gaps, effort, random, common=seed is None)

    def log_prob(self, logits: torch.Tensor, known: Known) -> torch.Tensor:
        return self._distribution(logits, known) if self.query.outcomes else super().log_prob(logits, known)

    def _distribution(self, logits: torch.Tensor, known: Known) -> torch.Tensor:
        """The frequencies of the values. Weights that add up to 1 give the gradient its baseline."""
        import torch

        log_priors, differentiate = self._log_priors(logits, known), logits.requires_grad and torch.is_grad_enabled()
        size = _QUICK.size if differentiate or self.query.training else pruning.CAREFUL
        random = np.random.default_rng(random_seed(None) if differentiate else 0)
        assignments = draw(np.exp(log_priors), size, random, common=not differentiate)
        found = [
            self.condition.outcomes(assignments[rows].reshape(len(rows) * size, -1), rows.repeat(size), known)
            for rows in in_pieces(np.arange(len(logits)), size * len(self.variables))
        ]
        columns = [as_column(self.query.term.sort.values or ()), *(values[codes] for values, codes in found)]
        self.outcomes, codes = distinct(join([column for column in columns if len(column)] or columns))
        seen = torch.as_tensor(codes[len(columns[0]) :].reshape(len(logits), size), device=logits.device)
        flat = logits.flatten(1).to(torch.promote_types(logits.dtype, torch.float32))
        weights = flat.new_full(seen.shape, 1 / size)
        if differentiate:
            places = assignments + (self.variables.sizes.cumsum() - self.variables.sizes)
            scores = flat.gather(1, torch.as_tensor(places, device=flat.device).flatten(1)).view(places.shape)
            if (repeats := Repeats.of(known)).firsts is not None:
                scores = scores.masked_fill(torch.as_tensor(repeats.is_copy[:, None], device=flat.device), 0)
            scores = scores.sum(2)
            weights = (scores - scores.detach()).softmax(dim=1)
        return flat.new_full((len(logits), len(self.outcomes)), _UNSEEN).scatter_add(1, seen, weights).log()
