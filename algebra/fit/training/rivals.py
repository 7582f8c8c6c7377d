"""For each example, the scenes of other examples on which its term is tried too. A scene is an example's objects."""

from __future__ import annotations

import copy
import math

import numpy as np

from algebra.arrays.codes import distinct_rows, spread
from algebra.engine.calls import scenes_of
from algebra.engine.corpus import Corpus, groups
from algebra.engine.pins import Indexed

_MOST_OF_ONE_SCENE = 24  # examples in a block; a scene that has more stands in several blocks


class Rivals:
    """Examples in blocks of a few scenes, which are each other's rivals, so that few objects serve many examples.

    Args:
        corpus: The examples.
        grounding: The task's, which says whether a scene has enough objects for a term.
        size: Scenes in a block.
        contrasted: Whether each example is to have rivals.
        seed: For the blocks.

    Attributes:
        blocks: The number of each example's block.
        counts: On how many scenes each example is tried, its own among them.
        crossed: A corpus with a row for each example and each of its scenes. An example's own scene comes first.
    """

    def __init__(self, corpus: Corpus, grounding: str, size: int, contrasted: np.ndarray, seed: int) -> None:
        scenes = _scene_numbers(corpus)
        self.blocks = _blocks(scenes, size, np.random.default_rng(seed))
        # One example stands for each scene of a block. Every example is paired with each of those in its block.
        hosts = distinct_rows([self.blocks, scenes], len(corpus))[0]
        hosts = hosts[np.argsort(self.blocks[hosts], kind="stable")]
        sizes = np.bincount(self.blocks[hosts])
        example, place = spread(sizes[self.blocks])
        host = hosts[(sizes.cumsum() - sizes)[self.blocks[example]] + place]
        kept = contrasted[example] & (scenes[host] != scenes[example]) & _has_room(corpus, grounding, example, host)
        example, host = (np.r_[np.arange(len(corpus)), column[kept]] for column in (example, host))
        order = np.argsort(example, kind="stable")
        self.counts = np.bincount(example)
        self._firsts = self.counts.cumsum() - self.counts
        self.crossed = _crossed(corpus, example[order], host[order])

    def rows_for(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows of `crossed` for some examples, each with its example's place in `rows` and its rank there."""
        owner, rank = spread(self.counts[rows])
        return self._firsts[rows][owner] + rank, owner, rank


def _scene_numbers(corpus: Corpus) -> np.ndarray:
    """Examples share a number if they have the same rows of the pools, in any order."""
    _, firsts, listing = np.unique(scenes_of(corpus, np.arange(len(corpus))), return_index=True, return_inverse=True)
    numbers: dict[tuple[bytes, ...], int] = {}
    found = []
    for row in firsts.tolist():
        members = (part.index[part.start[row] :][: part.count[row]] for part in corpus.objects.values())
        found.append(numbers.setdefault(tuple(np.sort(rows).tobytes() for rows in members), len(numbers)))
    return np.array(found)[listing]


def _blocks(scenes: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    order, part_of, parts = rng.permutation(len(scenes)), np.empty_like(scenes), 0
    for _, places in groups(scenes[order]):
        count = math.ceil(len(places) / _MOST_OF_ONE_SCENE)
        part_of[order[places]] = parts + np.arange(len(places)) % count
        parts += count
    return (rng.permutation(parts) % math.ceil(parts / size))[part_of]


def _has_room(corpus: Corpus, grounding: str, example: np.ndarray, host: np.ndarray) -> np.ndarray:
    """Whether each example's term can be grounded among its host's objects."""
    fits, shapes = np.ones(len(example), bool), corpus.shape_of[example]
    for sort, objects in corpus.objects.items():
        variables = np.array([sum(v.sort == sort for v in shape.searched) for shape in corpus.shapes])[shapes]
        unused = np.array([sort not in shape.sorts for shape in corpus.shapes])[shapes]
        count = objects.count[host]
        fits &= unused | (count >= (np.maximum(variables, 1) if grounding == "injective" else 1))
        if grounding == "covering":
            fits &= (variables == 0) | (count <= variables)
    return fits


def _crossed(corpus: Corpus, example: np.ndarray, host: np.ndarray) -> Corpus:
    """Each example's term and pinned values, with its host's objects. It is for evaluation, and has no `parts`."""
    crossed = copy.copy(corpus)
    crossed.parts, crossed.shape_of = [], corpus.shape_of[example]
    crossed.objects = {sort: objects.select(host) for sort, objects in corpus.objects.items()}
    crossed.pins = {v: Indexed(pin.data, pin.index).at(example) for v, pin in corpus.pins.items()}
    return crossed
