"""A first guess from very little evidence.

Instances that look alike mostly share a label. The teacher is a linear classifier on a spectral embedding of them. It
has a few hundred weights, so it cannot learn wrong labels by heart, and many starts cost little.
"""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np
from torch import nn

from algebra import InputError, LimitError, Sort
from instantiations.common.models import seeded
from instantiations.mipll.data.bags import Bags
from instantiations.mipll.discovery.embedding import coordinates, shrunk
from instantiations.mipll.runs import Fitted, Runs
from instantiations.mipll.template import OperatorSpace, Value

MAX_TABLE = 1000  # tuples of labels
MAX_RESULTS = 256
TABLE_STARTS = 8
_INSTANCES = 6000  # in the graph, from the training bags; a third as many from the held-out ones
_STEPS, _INSTANCES_A_STEP = 240, 512
_PACE = {"learning_rate": 0.15, "weight_decay": 0.05, "one_cycle": True}
_FOR_THE_USERS_NETWORK = ("watch", "callbacks", "optimizer", "scheduler", "parameter_groups", "loss")


class SpectralTeacher:
    """Embeds some of the bags. `seen` and `held_out` are those that it has room for.

    Args:
        features: A mask of the features to compare instances by.
    """

    def __init__(self, runs: Runs, bags: Bags, held_out: Bags, features: np.ndarray | None = None) -> None:
        self.runs, self.seen, self.held_out = runs, _thinned(bags, _INSTANCES), _thinned(held_out, _INSTANCES // 3)
        blocks = (block for part in (self.seen, self.held_out) for *_, block in part.blocks(part.filled))
        parts = itertools.chain([runs.sample], blocks, [bags.anchor_x[:_INSTANCES]])
        shown = (part if features is None else part.reshape(len(part), len(features))[:, features] for part in parts)
        places = coordinates(shrunk(next(shown), shown), 2 * runs.classes * len(runs.modules))
        seen, held, anchors = np.split(places, np.cumsum([self.seen.lengths.sum(), self.held_out.lengths.sum()]))
        known = {"anchor_y": bags.anchor_y[:_INSTANCES], "anchor_position": bags.anchor_position[:_INSTANCES]}
        self._seen, self._held_out = _placed(self.seen, seen, anchor_x=anchors, **known), _placed(self.held_out, held)

    def train(self, operators: OperatorSpace, starts: int, anchored: bool = True, **options: Any) -> Fitted:
        """A linear classifier on the embedding. The other methods read its labels."""
        runs, bags = self.runs, self._seen.select(np.arange(len(self._seen)), anchors=anchored)
        with seeded(runs.seed):
            modules = [nn.Linear(bags.x.shape[2], runs.classes) for _ in runs.modules]
        batch = max(8, _INSTANCES_A_STEP // round(bags.lengths.mean()))
        options.update(dict.fromkeys(_FOR_THE_USERS_NETWORK), **_PACE)
        options.update(epochs=math.ceil(_STEPS / math.ceil(len(bags) / batch)), batch_size=batch, starts=starts)
        return runs.train(runs.template(operators, modules), bags, **options)

    def labels(self, fitted: Fitted) -> np.ndarray:
        """`[N, M]`, for the bags in `seen`."""
        return fitted.probabilities(self._seen).argmax(axis=2)

    def explains_held_out(self, fitted: Fitted) -> np.ndarray:
        return fitted.explains(self._held_out)


def table_results(runs: Runs, bags: Bags, held_out: Bags) -> Sort:
    """The sort of the results of a free table for these bags, if they allow one."""
    if len(runs.sizes) > 1 or len(runs.modules) > 1:
        raise InputError("a table or a grammar needs bags of one size, and one classifier for all positions")
    if (tuples := runs.classes ** runs.sizes[0]) > MAX_TABLE:
        raise LimitError(f"a free table would have {tuples:,} entries, past the limit of {MAX_TABLE:,}")
    labels = dict.fromkeys([*bags.s.ravel().tolist(), *held_out.s.ravel().tolist()])
    if len(labels) > MAX_RESULTS:
        raise LimitError(f"the bags have {len(labels):,} labels, past the limit of {MAX_RESULTS} for a free table")
    return Sort("Result", labels, within=Value)


def _thinned(bags: Bags, instances: int) -> Bags:
    count = min(len(bags), math.ceil(instances / bags.lengths.mean()))
    return bags.select(np.linspace(0, len(bags) - 1, count, dtype=int))


def _placed(bags: Bags, places: np.ndarray, **anchors: Any) -> Bags:
    x = np.zeros((*bags.x.shape[:2], places.shape[1]), np.float32)
    x[bags.filled] = places
    return Bags(x, bags.s, bags.lengths, **anchors).weighted(bags.weights)
