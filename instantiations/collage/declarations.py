"""Shapes and operators as users give them, checked."""

from __future__ import annotations

import contextlib
import numbers
from collections.abc import Iterator, Mapping
from typing import Any

from algebra import AlgebraError, InputError, LimitError
from instantiations.collage.distances import DISTANCES
from instantiations.collage.pictures import Maps, Picture, Polygon

MAX_ARITY = 10_000


@contextlib.contextmanager
def named(place: str) -> Iterator[None]:
    """Put the place before the message of any error."""
    try:
        yield
    except AlgebraError as error:
        raise type(error)(f"{place}: {error}") from None


def shape_from(given: Any) -> Picture:
    return given if isinstance(given, Picture) else Polygon(given)


def declared(shapes: Any, operators: Any, distance: str) -> tuple[dict[str, Picture], dict[str, int | Maps]]:
    if distance not in DISTANCES:
        raise InputError(f"unknown distance {distance!r}; choose from {', '.join(DISTANCES)}")
    for kind, given in (("shapes", shapes), ("operators", operators)):
        if not isinstance(given, Mapping) or not all(isinstance(name, str) and name for name in given):
            raise InputError(f"the {kind} are given by name, as in " + ('{"F": 4}', '{"tri": [...]}')[given is shapes])
    for name in sorted({*shapes} & {*operators} | {*shapes, *operators} & {*DISTANCES}):
        raise InputError(f"{name} names two things among the shapes, the operators and the distances")
    pictures, arities_or_maps = {}, {}
    for name, given in shapes.items():
        with named(f"shape {name}"):
            pictures[name] = shape_from(given)
    for name, given in operators.items():
        with named(f"operator {name}"):
            arities_or_maps[name] = _operator(given)
    return pictures, arities_or_maps


def _operator(given: Any) -> int | Maps:
    if not isinstance(given, numbers.Real | str):
        return given if isinstance(given, Maps) else Maps(given)
    if isinstance(given, bool | str) or not float(given) >= 1 or given % 1:
        raise InputError(f"its arity is a whole number from 1 up, not {given!r}")
    if float(given) > MAX_ARITY:
        raise LimitError(f"its arity is past the limit of {MAX_ARITY:,}")
    return int(float(given))
