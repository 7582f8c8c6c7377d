"""Descriptions of scenes, checked once."""

from __future__ import annotations

import functools
import numbers
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from algebra import AlgebraError, InputError, Term
from instantiations.common.arrays import as_array, finite_rows
from instantiations.common.files import VERDICTS, fields
from instantiations.scenes.template import Template
from instantiations.scenes.vocabulary import arities_of, checked_groups

T = TypeVar("T")


class Description(NamedTuple):
    formula: str
    objects: Sequence[int]  # the scene: rows of the array of objects
    holds: bool = True


class Descriptions:
    """What is said of some scenes.

    `objects` is `[N, D]`, or `[N, H, W, 3]` for crops. Each of `examples` is a `Description`, or a tuple or dict of its
    fields. Exactly one predicate of each of the `groups` holds of an object. Relations see `positions [N, P]` beside
    the objects. If `predicates` lists names, any other outside the groups is an error.
    """

    def __init__(
        self,
        objects: Any,
        examples: Iterable[Any],
        groups: Mapping[str, Sequence[str]] | None = None,
        positions: Any = None,
        predicates: Sequence[str] | None = None,
    ) -> None:
        self.objects = checked_rows("objects", objects)
        self.positions = checked_positions(positions, len(self.objects))
        self.groups = checked_groups(groups)
        if isinstance(examples, str | Mapping) or not isinstance(examples, Iterable):
            raise InputError("examples must be a list of descriptions")
        self.examples = _each(lambda example: _description(example, len(self.objects)), examples)
        if not self.examples:
            raise InputError("there are no examples")
        self.arities = arities_of([example.formula for example in self.examples], self.groups, predicates)
        template = Template(self.arities)
        parse = functools.cache(template.parse)

        def term_of(example: Description) -> Term:
            template.check_room(example.formula, parse(example.formula), len(example.objects))
            return parse(example.formula)

        self.terms = _each(term_of, self.examples)

    def __len__(self) -> int:
        return len(self.examples)

    def __repr__(self) -> str:
        return f"Descriptions({len(self):,} of {len(self.objects):,} objects, with {len(self.arities)} predicates)"


def _each(read: Callable[[Any], T], examples: Iterable[Any]) -> list[T]:
    found: list[T] = []
    try:
        for example in examples:
            found.append(read(example))
    except AlgebraError as error:
        hint = '; if it is meant, list it under "predicates"' * str(error).startswith("unknown predicate")
        raise type(error)(f"example {len(found)}: {error}{hint}") from None
    return found


def checked_scene(scene: Any, rows: int) -> tuple[int, ...]:
    """Distinct row numbers."""
    scene = scene.tolist() if hasattr(scene, "tolist") else scene
    if not isinstance(scene, list | tuple | range):
        raise InputError("its objects must be a list of row numbers")
    for row in scene:
        whole = type(row) is int or (isinstance(row, numbers.Real) and not isinstance(row, bool) and row % 1 == 0)
        if not whole or not 0 <= row < rows:
            index = f"a number from 0 to {rows - 1}" + ", without quotes" * isinstance(row, str)
            raise InputError(f"there is no object {row!r:.40}; the index of an object is {index}")
    if len(set(scene)) < len(scene):
        raise InputError(f"it lists object {Counter(scene).most_common(1)[0][0]} twice")
    return tuple(map(int, scene))


def checked_rows(name: str, values: Any) -> np.ndarray:
    """Finite numbers with a row for each object."""
    array = as_array(name, values)
    if array.ndim < 2 or 0 in array.shape[1:]:
        raise InputError(f"{name} must be numbers with a row for each object, such as [N, D], not {list(array.shape)}")
    for row in np.flatnonzero(~finite_rows(array))[:1]:
        raise InputError(f"{name}, row {row}: it holds NaN or an infinity")
    return array


def checked_positions(positions: Any, objects: int) -> np.ndarray:
    """`[objects, P]`, where P is 0 if none are given."""
    if positions is None:
        return np.zeros((objects, 0), np.float32)
    array = checked_rows("positions", positions[:, None] if getattr(positions, "ndim", 2) == 1 else positions)
    if array.ndim != 2 or len(array) != objects:
        raise InputError(f"positions must be [{objects}, P], with a row for each object, not {list(array.shape)}")
    return array


def _description(example: Any, rows: int) -> Description:
    if isinstance(example, Mapping):
        example = Description(**fields(example, ("formula", "objects"), ("holds",), VERDICTS))
    if not isinstance(example, tuple | list) or len(example) not in (2, 3) or not isinstance(example[0], str):
        raise InputError("a description has a formula as text, a list of objects, and perhaps whether it holds")
    formula, scene, holds = Description(*example)
    if not isinstance(holds, numbers.Real | np.bool_) or holds not in (0, 1):
        raise InputError(f"holds must be true or false, not {holds!r:.40}")
    return Description(formula, checked_scene(scene, rows), bool(holds))
