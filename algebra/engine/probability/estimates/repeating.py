"""An estimate of a term, asked about examples that all repeat an instance at the same places."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from algebra.engine.probability.estimates.estimate import Estimate
from algebra.engine.probability.inference import Inference, Known, Readings, Uncertainty
from algebra.typing import FloatArray, IntArray

if TYPE_CHECKING:
    import torch


class Repeating(Inference):
    """It has one draw for each distinct instance, as the term with its repeats written out would.

    So the search for an exact plan, which takes seconds to fail, is not made again for each pattern of repeats.

    Args:
        estimate: Of the term with all its draws, none of which has a random argument.
        firsts: For each of those, the first draw of its instance.
    """

    exact = False

    def __init__(self, estimate: Estimate, firsts: IntArray) -> None:
        super().__init__(estimate.query)
        self.estimate, self.method, self.known = estimate, estimate.method, estimate.known
        self._firsts, sizes = firsts, estimate.variables.sizes
        self._draws, places = np.unique(firsts, return_inverse=True)
        columns = np.split(np.arange(sizes[self._draws].sum()), sizes[self._draws].cumsum()[:-1])
        self._source = np.concatenate([columns[place] for place in places])  # of each logit that the estimate takes
        self._is_kept = (firsts == np.arange(len(firsts))).repeat(sizes)

    def is_affordable(self) -> bool:
        """Whether the estimate can merge these repeats."""
        return self.estimate.honours_repeats(self.estimate.with_repeats({}, self._firsts[None]))

    def log_prob(self, logits: torch.Tensor, known: Known) -> torch.Tensor:
        result = self.estimate.log_prob(*self._arguments(logits, known))
        self.outcomes = self.estimate.outcomes
        return result

    def uncertainty(self, logits: torch.Tensor, known: Known) -> Uncertainty:
        return self.estimate.uncertainty(*self._arguments(logits, known))

    def marginals(self, logits: torch.Tensor, known: Known) -> FloatArray:
        return self.estimate.marginals(*self._arguments(logits, known))[:, self._is_kept]

    def most_probable(self, logits: torch.Tensor, known: Known, k: int) -> Readings:
        found = self.estimate.most_probable(*self._arguments(logits, known), k)
        return found._replace(positions=found.positions[:, :, self._draws])

    def sample(self, logits: torch.Tensor, known: Known, count: int, seed: int) -> IntArray:
        return self.estimate.sample(*self._arguments(logits, known), count, seed)[:, :, self._draws]

    def _arguments(self, logits: torch.Tensor, known: Known) -> tuple[torch.Tensor, Known]:
        return logits[:, self._source], self.estimate.with_repeats(known, np.tile(self._firsts, (len(logits), 1)))
