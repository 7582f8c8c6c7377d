"""The top-k loss and pseudolabels (Tsamoura, Wang and Roth), as a callback on the one template.

Both give each instance of a minibatch a distribution over its labels, and descend the cross-entropy against that. So
the bags of each step are replaced by instances with labels that are drawn from it.
"""

from __future__ import annotations

import numpy as np
import torch

from algebra import Callback, InputError, Trainer
from instantiations.mipll.analysis.imbalance import label_ratio
from instantiations.mipll.analysis.pseudolabelling import pseudolabels
from instantiations.mipll.analysis.top_k import top_k_log_prob
from instantiations.mipll.data.bags import Bags
from instantiations.mipll.examples import labelled_examples
from instantiations.mipll.template import Template

TOP_K = 3
_SLACK = 0.05  # the shares of the classes in a minibatch stray from those in all bags


class Relabelling(Callback):
    """Trains one start of `template` on `bags` by the loss "top-k" or "pseudolabels"."""

    def __init__(self, loss: str, template: Template, bags: Bags) -> None:
        if len(bags.anchor_y):
            raise InputError(f"the loss {loss!r} takes no anchors")
        self.template, self.bags, self.rows = template, bags, bags.in_order_of_size
        (self.operator,) = template.operators.values()
        classes = len(template.Label.carrier)
        self.ratio = label_ratio(bags, self.operator, classes) if loss == "pseudolabels" else None

    def before_step(self, trainer: Trainer) -> None:
        batch, hole, loss = (
            self.bags.select(self.rows[np.asarray(trainer.batch)]),
            self.template.classifiers[0],
            trainer.loss,
        )
        instances = batch.instances(*np.nonzero(batch.filled))
        logits = torch.zeros(*batch.filled.shape, len(hole.result.carrier))
        with torch.no_grad():  # the first rows are those of the first living start
            logits[torch.from_numpy(batch.filled)] = (
                loss.networks[0].outputs(hole, [instances])[hole.name][: len(instances)].cpu().float()
            )
        targets = np.zeros(logits.shape)
        for size, rows in batch.by_size():
            targets[rows, :size] = self._targets(logits[rows, :size], batch.s[rows])
        chances = targets[batch.filled].clip(0).cumsum(axis=1)
        drawn = np.random.default_rng([trainer.problem.seed, trainer.step]).random((len(chances), 1)) * chances[:, -1:]
        labels = (chances < drawn).sum(axis=1)
        trainer.batch = labelled_examples(self.template, instances, labels, np.zeros(len(labels), int))

    def _targets(self, logits: torch.Tensor, candidates: np.ndarray) -> np.ndarray:
        probabilities = logits.softmax(dim=2).numpy()
        if self.ratio is not None:
            return pseudolabels(probabilities, candidates, self.operator, self.ratio, slack=_SLACK)
        log_probs = top_k_log_prob(logits.requires_grad_(), candidates, self.operator, TOP_K)
        return probabilities + torch.autograd.grad(log_probs.sum(), logits)[0].numpy()  # the posterior over k tuples
