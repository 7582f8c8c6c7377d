"""Descriptions of scenes, checked once."""

from __future__ import annotations

import functools
import numbers
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from algebra import AlgebraError, InputError, Term
from algebra.typing import Value
from instantiations.common.arrays import Frame, as_array, finite_rows
from instantiations.common.files import VERDICTS, fields
from instantiations.common.text import listing
from instantiations.scenes.template import Template
from instantiations.scenes.vocabulary import arities_of, checked_groups

T = TypeVar("T")


class Description(NamedTuple):
    """A `formula`, the rows of the `objects` that make up its scene, and whether it `holds` there.

    >>> Description("red[x] & left[x, y]", [0, 1, 2]).holds
    True
    """

    formula: str
    objects: Sequence[int]
    holds: bool = True


class Descriptions:
    """What is said of some scenes.

    Args:
        objects: Vectors `[N, D]`, which may be a data frame, or crops `[N, H, W, 3]` with the object in the middle.
        examples: Each is a `Description`, or a tuple or dict of its fields. A data frame has a column for each field.
        groups: Lists of predicates, of which exactly one holds of an object.
        positions: `[N, P]`. Relations see them beside the objects.
        predicates: If it is given, any other name outside the groups is an error.
        reflexive: For some relations by name, whether they hold of an object and itself. Of the others, one that seems
            asymmetric is false there, unless descriptions teach those values by `r[x, x]` or under a quantifier.

    >>> Descriptions(np.eye(3), [("red[x] & left[x, y]", [0, 1]), ("red[x]", [2], False)]).arities
    {'red': 1, 'left': 2}
    """

    def __init__(
        self,
        objects: ArrayLike,
        examples: Iterable[Value] | Frame,
        groups: Mapping[str, Sequence[str]] | None = None,
        positions: ArrayLike | None = None,
        predicates: Sequence[str] | None = None,
        reflexive: Mapping[str, bool] | None = None,
    ) -> None:
        arrays: dict[str, object] = {"objects": objects, "positions": positions}
        self.columns = {name: _columns_of(name, given) for name, given in arrays.items() if isinstance(given, Frame)}
        self.objects = checked_rows("objects", objects)
        self.positions = checked_positions(positions, len(self.objects))
        self.groups = checked_groups(groups)
        if hasattr(examples, "to_dict"):
            examples = examples.to_dict("records")
        if isinstance(examples, str | Mapping) or not isinstance(examples, Iterable):
            raise InputError("examples must be a list of descriptions")
        self.examples = _each(lambda example: _description(example, len(self.objects)), examples)
        if not self.examples:
            raise InputError("there are no examples")
        self.arities = arities_of([example.formula for example in self.examples], self.groups, predicates)
        self.reflexive = _checked_reflexive(reflexive, self.arities)
        template = Template(self.arities)
        parse = functools.cache(template.parse)

        def term_of(example: Description) -> Term:
            check_room(template, example.formula, parse(example.formula), len(example.objects))
            return parse(example.formula)

        self.terms = _each(term_of, self.examples)

    def __len__(self) -> int:
        return len(self.examples)

    def __repr__(self) -> str:
        return f"Descriptions({len(self):,} of {len(self.objects):,} objects, with {len(self.arities)} predicates)"


def _columns_of(name: str, frame: Frame) -> list[str]:
    index = np.asarray(getattr(frame, "index", ()))
    if index.dtype.kind in "iu" and (index != np.arange(len(index))).any():
        raise InputError(
            f"the numbers in the examples may count the rows of {name} or follow its index, which differ; "
            f"give `{name}.reset_index(drop=True)` for the first, or `{name}.sort_index()` for the second"
        )
    return list(map(str, frame.columns))


def _checked_reflexive(given: object, arities: Mapping[str, int]) -> dict[str, bool]:
    given = {} if given is None else given
    if not isinstance(given, Mapping) or not all(isinstance(value, bool) for value in given.values()):
        raise InputError('reflexive has the form {"left": false, "as_large": true}')
    if strangers := [name for name in given if arities.get(name) != 2]:
        raise InputError(f"reflexive: {strangers[0]!r} is no relation of two objects in these descriptions")
    return dict(given)


def _each(read: Callable[[Value], T], examples: Iterable[Value]) -> list[T]:
    found: list[T] = []
    try:
        for example in examples:
            found.append(read(example))
    except AlgebraError as error:
        hint = '; if it is meant, list it under "predicates"' if str(error).startswith("unknown predicate") else ""
        raise type(error)(f"example {len(found)}: {error}{hint}") from None
    return found


def check_room(template: Template, formula: str, term: Term, objects: int) -> None:
    """Refuse a parsed description that a scene of so many objects cannot ground."""
    if len(term.variables) <= objects:
        return
    try:  # told only of the variables that find an object, the parser says where the next one stands
        template.algebra.parse(formula, term.variables[:objects], term.sort)
    except InputError as error:
        place = "".join(re.findall(r" \(at (?:line \d+, )?column .*", str(error)))
        names = listing([variable.name for variable in term.variables], 20, str)
        raise InputError(
            f"the description has more variables ({names}) than its scene has objects ({objects}); "
            f"none is left for {term.variables[objects].name}{place}"
        ) from None


def checked_scene(scene: object, rows: int) -> tuple[int, ...]:
    """Distinct row numbers."""
    scene = scene.tolist() if hasattr(scene, "tolist") else scene
    if not isinstance(scene, list | tuple | range):
        raise InputError("its objects must be a list of row numbers")
    for row in scene:
        whole = type(row) is int or (isinstance(row, numbers.Real) and not isinstance(row, bool) and row % 1 == 0)
        if not whole or not 0 <= row < rows:
            index = f"a number from 0 to {rows - 1}{', without quotes' if isinstance(row, str) else ''}"
            raise InputError(f"there is no object {row!r:.40}; the index of an object is {index}")
    if len(set(scene)) < len(scene):
        raise InputError(f"it lists object {Counter(scene).most_common(1)[0][0]} twice")
    return tuple(map(int, scene))


def checked_rows(name: str, values: object) -> np.ndarray:
    """Finite numbers with a row for each object."""
    array = as_array(name, values)
    if array.ndim < 2 or 0 in array.shape[1:]:
        raise InputError(f"{name} must be numbers with a row for each object, such as [N, D], not {list(array.shape)}")
    if not (finite := finite_rows(array)).all():
        raise InputError(f"{name}, row {finite.argmin()}: it holds NaN or an infinity")
    return array


def checked_positions(positions: Value, objects: int) -> np.ndarray:
    """`[objects, P]`, where P is 0 if none are given."""
    if positions is None:
        return np.zeros((objects, 0), np.float32)
    array = checked_rows("positions", positions[:, None] if getattr(positions, "ndim", 2) == 1 else positions)
    if array.ndim != 2 or len(array) != objects:
        raise InputError(f"positions must be [{objects}, P], with a row for each object, not {list(array.shape)}")
    return array


def _description(example: object, rows: int) -> Description:
    if isinstance(example, Mapping):
        example = Description(**fields(example, ("formula", "objects"), ("holds",), VERDICTS))
    if not isinstance(example, tuple | list) or len(example) not in (2, 3) or not isinstance(example[0], str):
        raise InputError("a description has a formula as text, a list of objects, and perhaps whether it holds")
    formula, scene, holds = Description(*example)
    if not isinstance(holds, numbers.Real | np.bool_) or holds not in (0, 1):
        raise InputError(f"holds must be true or false, not {holds!r:.40}")
    return Description(formula, checked_scene(scene, rows), bool(holds))
