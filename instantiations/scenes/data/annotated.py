"""Scenes whose facts are known: a source of descriptions, and the truth to score a model against."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, overload

import numpy as np

from instantiations.scenes.vocabulary import Groups

if TYPE_CHECKING:
    from PIL.Image import Image


@dataclass(frozen=True, eq=False)
class Scene:
    """One scene with its facts.

    Attributes:
        objects: `[n, ...]`
        positions: `[n, P]`
        facts: Booleans by name: `[n]` for a predicate, and `[n, n]` for a relation.
        picture: A function that gives the scene's image.
        circles: `[n, 3]`: x, y and radius of each object in that image.

    >>> len(Scene(np.eye(2), np.zeros((2, 0)), {"red": np.array([True, False])}))
    2
    """

    objects: np.ndarray
    positions: np.ndarray
    facts: dict[str, np.ndarray]
    picture: Callable[[], Image] | None = None
    circles: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.objects)


@dataclass(frozen=True, eq=False, repr=False)
class Annotated(Sequence[Scene]):
    """A list of `scenes`, with the `groups` of which exactly one word holds of an object, and the `relations`.

    >>> scene = Scene(np.eye(2), np.zeros((2, 0)), {"red": np.array([True, False]), "blue": np.array([False, True])})
    >>> Annotated([scene], {"color": ["red", "blue"]})
    Annotated(1 scenes, with 2 objects)
    """

    scenes: Sequence[Scene]
    groups: Groups
    relations: Sequence[str] = ()

    @property
    def objects(self) -> np.ndarray:
        """Those of all scenes, one scene after another."""
        return np.concatenate([scene.objects for scene in self.scenes])

    def __len__(self) -> int:
        return len(self.scenes)

    @overload
    def __getitem__(self, index: int) -> Scene: ...

    @overload
    def __getitem__(self, index: slice) -> Annotated: ...

    def __getitem__(self, index: int | slice) -> Scene | Annotated:
        if isinstance(index, slice):
            return dataclasses.replace(self, scenes=self.scenes[index])
        return self.scenes[index]

    def __repr__(self) -> str:
        return f"Annotated({len(self):,} scenes, with {sum(map(len, self.scenes)):,} objects)"
