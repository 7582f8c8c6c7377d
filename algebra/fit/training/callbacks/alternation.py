"""A family that only solves, beside a network: the two take turns."""

from __future__ import annotations

from typing import Any

from algebra.fit.training.trainer import Callback, Trainer


class Alternation(Callback):
    """At each milestone the discrete holes are solved again, given the leading start's predictions."""

    def prepare(self, trainer: Trainer) -> None:
        self.loss = trainer.loss

    def after_epoch(self, trainer: Trainer) -> None:
        if self.loss.solves and trainer.at_milestone and not trainer.out_of_time:
            self.loss.use(self.loss.solved(trainer.leader))

    def _families(self) -> list[Any]:
        solved = self.loss.candidates[0] if self.loss.solves else {}
        return [(family, holes) for family, holes in self.loss.problem.algebra.families() if holes[0].name in solved]

    def state_dict(self) -> dict[str, Any]:
        solved = self.loss.candidates[0]
        return {
            holes[0].name: family.store({hole.name: solved[hole.name] for hole in holes})
            for family, holes in self._families()
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        algebra = self.loss.problem.algebra
        parts = [family.restore(algebra, holes, state[holes[0].name]) for family, holes in self._families()]
        self.loss.use({name: function for part in parts for name, function in part.items()})
