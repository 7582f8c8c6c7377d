"""A family that only solves, beside a network: the two take turns."""

from __future__ import annotations

import math

import numpy as np

from algebra.fit.incumbent import Families
from algebra.fit.training.callback import Callback
from algebra.fit.training.trainer import Trainer
from algebra.syntax.terms import Apply
from algebra.typing import Stored

_WARM_UP = 0.2  # of training


class Alternation(Callback):
    """At each milestone the discrete holes are solved again, given the leading start's predictions.

    An untrained network would mislead the solver. So if some examples have no discrete hole, training begins on those.
    """

    def prepare(self, trainer: Trainer) -> None:
        self.loss, corpus = trainer.loss, trainer.problem.corpus
        solved = {hole for _, holes in self._families() for hole in holes}
        apart = [not any(isinstance(t, Apply) and t.symbol in solved for t in shape.scopes) for shape in corpus.shapes]
        self.first_rows = np.flatnonzero(np.array(apart)[corpus.shape_of])
        self.first_steps = math.ceil(_WARM_UP * trainer.total_steps) if solved and len(self.first_rows) else 0

    def before_step(self, trainer: Trainer) -> None:
        if trainer.step < self.first_steps:
            rng = np.random.default_rng([trainer.problem.seed, trainer.step, 2])
            trainer.batch = rng.permutation(self.first_rows)[: trainer.options.batch_size]
        elif 0 < trainer.step == self.first_steps:
            self.loss.use(self.loss.solved(trainer.leader))

    def after_epoch(self, trainer: Trainer) -> None:
        if self.loss.solves and trainer.at_milestone and not trainer.out_of_time:
            self.loss.use(self.loss.solved(trainer.leader))

    def _families(self) -> Families:
        solved = self.loss.candidates[0] if self.loss.solves else {}
        return [(family, holes) for family, holes in self.loss.problem.algebra.families() if holes[0].name in solved]

    def state_dict(self) -> dict[str, Stored]:
        solved = self.loss.candidates[0]
        return {
            holes[0].name: family.store({hole.name: solved[hole.name] for hole in holes})
            for family, holes in self._families()
        }

    def load_state_dict(self, state: dict[str, Stored]) -> None:
        algebra = self.loss.problem.algebra
        parts = [family.restore(algebra, holes, state[holes[0].name]) for family, holes in self._families()]
        self.loss.use({name: function for part in parts for name, function in part.items()})
