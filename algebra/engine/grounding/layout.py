"""Skeletons and the places of their tables as plain arrays, which the compiled kernels read.

All that can be worked out in numpy is worked out here, since each line of a kernel adds to its first compilation.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from algebra.arrays.codes import spread
from algebra.engine.grounding.skeleton import Skeleton
from algebra.syntax.sorts import Sort

FIRST_STEP, END_STEP, FIRST_ATOM, END_ATOM, FIRST_PART, END_PART, LEVELS, SEARCHED, METHOD = range(9)


class Programs:
    """Many skeletons end to end. A level is a variable's number in the order of the search; padding is -1.

    Attributes:
        headers: `[program, field]`, with the fields named above.
        steps: `[step, 4]`: an operation and its operands, numbered within the program.
        constants: `[step]`.
        step_levels: `[step]`: as `Skeleton.step_levels`.
        parts: `[part, 2]`: as `Skeleton.conjuncts`.
        axes: `[atom, axis]`: the level of each axis of the atom's table.
        scopes: `[atom, place]`: the distinct levels among those, in rising order. Each row ends in padding.
        sorts: `[program, level]`: the number of the level's sort.
        level_of: `[program, searched variable]`.
    """

    def __init__(self, skeletons: Sequence[Skeleton], sorts: Sequence[Sort]) -> None:
        sizes = np.array([(len(s.steps), len(s.atoms), len(s.conjuncts)) for s in skeletons], np.int64)
        ends = sizes.cumsum(axis=0)
        ranges = np.stack([ends - sizes, ends], axis=2).reshape(len(skeletons), -1)
        self.headers = np.hstack([ranges, [(len(s.levels), len(s.shape.searched), s.method) for s in skeletons]])
        self.steps = np.array([step for s in skeletons for step in s.steps], np.int64).reshape(-1, 4)
        self.constants = np.array([constant for s in skeletons for constant in s.constants], float)
        self.step_levels = np.array([level for s in skeletons for level in s.step_levels()], np.int64)
        self.parts = np.array([part for s in skeletons for part in s.conjuncts], np.int64).reshape(-1, 2)
        axes, levels = list[list[int]](), list[list[int]]()
        for skeleton in skeletons:
            level_of = {variable: level for level, variable in enumerate(skeleton.levels)}
            axes += [[level_of[variable] for variable in atom.variables] for atom in skeleton.atoms]
            levels.append([level_of[variable] for variable in skeleton.shape.searched])
        self.axes = _padded(axes, spare=1)
        self.scopes = _padded([sorted(set(row)) for row in axes], spare=1)
        self.sorts = _padded([[sorts.index(variable.sort) for variable in s.levels] for s in skeletons], spare=1)
        self.level_of = _padded(levels, spare=0)


def _padded(rows: list[list[int]], spare: int) -> np.ndarray:
    width = max(map(len, rows), default=0) + spare
    return np.array([row + [-1] * (width - len(row)) for row in rows], np.int64).reshape(len(rows), width)


class Layout:
    """Where the tables of a batch lie. It serves any number of batches whose tables have the same sizes.

    Args:
        programs: The skeletons.
        program_of: `[example]`.
        extents: `[example, sort]`: how many objects an axis of a table holds.
        bases: For each atom of each example, where its table begins among all tables, flattened and laid end to end.

    Attributes:
        arrays: What every kernel takes first: `headers` and `sorts` for each example; `steps` and `constants`; and
            `scopes`, `strides` and `bases` for each atom of each example. An atom's value is in the cell
            `base + sum(stride * the object at that level)`.
        bounds_start: For each atom of each example, where its tables of bounds begin among those of its example.
    """

    def __init__(self, programs: Programs, program_of: np.ndarray, extents: np.ndarray, bases: np.ndarray) -> None:
        self.programs, self.program_of, self.extents, self.bases = programs, program_of, extents, bases
        self.headers = headers = programs.headers[program_of]
        self.atom_counts = headers[:, END_ATOM] - headers[:, FIRST_ATOM]
        example, place = spread(self.atom_counts)
        atoms = headers[example, FIRST_ATOM] + place
        headers[:, END_ATOM] = self.atom_counts.cumsum()
        headers[:, FIRST_ATOM] = headers[:, END_ATOM] - self.atom_counts
        sorts = programs.sorts[program_of]
        level_extents = np.where(sorts < 0, 1, np.take_along_axis(extents, sorts, axis=1))
        axes, scopes = programs.axes[atoms], programs.scopes[atoms]
        lengths = level_extents[example[:, None], axes]
        strides, stride = np.zeros_like(scopes), np.ones(len(atoms), np.int64)
        for axis in reversed(range(axes.shape[1] - 1)):
            strides += ((scopes == axes[:, axis, None]) & (scopes >= 0)) * stride[:, None]
            stride *= lengths[:, axis]
        self.arrays = headers, sorts, programs.steps, programs.constants, scopes, strides, bases

        sizes = 1 + (level_extents[example[:, None], scopes] * (scopes >= 0)).cumprod(axis=1).sum(axis=1)
        starts = sizes.cumsum() - sizes
        self.bounds_start = starts - starts[headers[example, FIRST_ATOM]]
        self.bounds_size = int((self.bounds_start + sizes).max(initial=0))
        self.most_steps = int((headers[:, END_STEP] - headers[:, FIRST_STEP]).max(initial=0))
        self.most_objects = int(extents.max(initial=1))
        self.levels = sorts.shape[1]  # with one of padding, which is where `level_of` points for no variable
        self.position_cells = (
            np.arange(len(headers))[:, None] * self.levels + programs.level_of[program_of] % self.levels
        )
