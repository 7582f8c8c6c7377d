"""The default objective: a description is true of its own scene, and as a rule less true of others."""

from __future__ import annotations

import math
from collections import defaultdict

import numpy as np
import torch

from algebra import Examples, Objects
from instantiations.scenes.descriptions import Descriptions
from instantiations.scenes.template import Object
from instantiations.scenes.vocabulary import uses

_BLOCK = 8  # scenes that are each other's rivals
_VISIT = 24  # descriptions of one scene in a block, at most
_RIVALRY = 0.8  # more leaves true words below 1, and less lets false ones drift up
_RIVALRY_IN_GROUPS = 0.3  # groups forbid constants, and a rival that happens to fit only misleads
_RIVALRY_FOR_RELATIONS = 0.4  # if only they are outside the groups; more makes them false of objects close together
_TINY = 1e-30


class Contrast:
    """Each description on its own scene and on the others of a block, so that few objects serve many examples.

    `blocks` numbers the block of each example. Without `rivals`, each description meets its own scene alone.
    """

    def __init__(self, descriptions: Descriptions, things: np.ndarray, seed: int, rivals: bool = True) -> None:
        rng = np.random.default_rng(seed)
        holds = np.array([example.holds for example in descriptions.examples])
        # A false description is evidence enough, unless almost nothing is called true.
        contrasted = rivals & (holds | (holds.mean() < 0.1))
        grouped = {name for names in descriptions.groups.values() for name in names}
        rivalry = np.array([_rivalry(example.formula, grouped) for example in descriptions.examples])
        guarded = (rivalry == _RIVALRY_IN_GROUPS).all()
        self.block_size = _BLOCK // 2 if guarded else _BLOCK  # small blocks make more kinds of minibatch
        self.examples: list[Examples] = []
        self.scenes = 0  # in the largest block
        said, blocks = [], []
        for block, visits in enumerate(_blocks(descriptions, self.block_size, rng)):
            scenes = list(dict.fromkeys(scene for scene, _ in visits))
            objects, self.scenes = Objects.of(things, scenes), max(self.scenes, len(scenes))
            for scene, numbers in visits:
                for number in numbers:
                    term = descriptions.terms[number]
                    others = [row for row, other in enumerate(scenes) if other != scene and contrasted[number]]
                    rows = [scenes.index(scene), *(row for row in others if len(scenes[row]) >= len(term.variables))]
                    self.examples.append(Examples(term, objects={Object: objects.select(np.array(rows))}))
                    said.append(number)
                    blocks.append(block)
        sizes = np.array([len(examples) for examples in self.examples])
        self.blocks, self.holds = np.repeat(blocks, sizes), np.repeat(holds[said], sizes)
        self._rivalry = np.repeat(rivalry[said], sizes)
        self._own = np.repeat(sizes.cumsum() - sizes, sizes)  # the example with the same description on its own scene

    def loss(self, values: torch.Tensor, rows: np.ndarray) -> torch.Tensor:
        """-log(fit to the own scene) + rivalry · log(mean fit to all scenes), for each description.

        With a rivalry of 1 that is the cross-entropy of picking the scene, which is blind to the scale of truth. What
        is short of 1 lifts the true to 1.
        """
        fits = self._fits(values, rows) + _TINY
        _, description, sizes = np.unique(self._own[rows], return_inverse=True, return_counts=True)
        shares = fits / values.new_tensor(sizes[description])
        means = values.new_zeros(len(sizes)).index_add(0, torch.from_numpy(description).to(values.device), shares)
        own = np.flatnonzero(self._own[rows] == rows)
        rivalry = values.new_tensor(self._rivalry[rows[own]] * (sizes[description[own]] > 1))
        return rivalry * means[description[own]].log() - fits[own].log()

    def literal_loss(self, values: torch.Tensor, rows: np.ndarray) -> torch.Tensor:
        """The paper's objective, the mean truth. A false description counts with its opposite."""
        return -self._fits(values, rows)

    def _fits(self, values: torch.Tensor, rows: np.ndarray) -> torch.Tensor:
        holds = torch.from_numpy(self.holds[rows]).to(values.device)
        return torch.where(holds, values, 1 - values)


def _rivalry(formula: str, grouped: set[str]) -> float:
    free = {arity for name, arity in uses(formula) if name not in grouped}
    return _RIVALRY if 1 in free else _RIVALRY_FOR_RELATIONS if free else _RIVALRY_IN_GROUPS


def _blocks(
    descriptions: Descriptions, size: int, rng: np.random.Generator
) -> list[list[tuple[tuple[int, ...], list[int]]]]:
    """Lists of visits, each a scene with some of its descriptions."""
    said_of = defaultdict(list)
    for number in rng.permutation(len(descriptions)).tolist():
        said_of[tuple(sorted(descriptions.examples[number].objects))].append(number)
    visits = []
    for scene, numbers in sorted(said_of.items()):
        parts = math.ceil(len(numbers) / _VISIT)
        visits += [(scene, numbers[part::parts]) for part in range(parts)]
    blocks = np.array_split(rng.permutation(len(visits)), math.ceil(len(visits) / size))
    return [[visits[visit] for visit in block] for block in blocks]
