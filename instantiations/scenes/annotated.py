"""Scenes whose facts are known: a source of descriptions, and the truth to score a model against."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from instantiations.scenes.vocabulary import Groups


@dataclass(frozen=True, eq=False)
class Scene:
    objects: np.ndarray  # [n, ...]
    positions: np.ndarray  # [n, P]
    facts: dict[str, np.ndarray]  # Booleans: [n] for a predicate, [n, n] for a relation
    picture: Callable[[], Any] | None = None  # gives the image
    circles: np.ndarray | None = None  # [n, 3]: x, y and radius of each object in the picture

    def __len__(self) -> int:
        return len(self.objects)


@dataclass(frozen=True, eq=False, repr=False)
class Annotated(Sequence[Scene]):
    """A list of scenes. Exactly one word of each of the `groups` holds of an object."""

    scenes: Sequence[Scene]
    groups: Groups
    relations: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self.scenes)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return dataclasses.replace(self, scenes=self.scenes[index])
        return self.scenes[index]

    def __repr__(self) -> str:
        return f"Annotated({len(self):,} scenes, with {sum(map(len, self.scenes)):,} objects)"
