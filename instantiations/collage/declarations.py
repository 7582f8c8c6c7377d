"""Shapes and operators as users give them, checked."""

from __future__ import annotations

import re
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from algebra import Algebra, Apply, InputError, LimitError, ParseError, Sort, Term
from instantiations.collage.distances import DISTANCES
from instantiations.collage.pictures import Maps, Picture, Polygon
from instantiations.common.files import naming

MAX_ARITY = 10_000


def shape_from(given: Picture | ArrayLike) -> Picture:
    return given if isinstance(given, Picture) else Polygon(given)


def declared(
    shapes: Mapping[str, Picture | ArrayLike], operators: Mapping[str, int | Maps | ArrayLike], distance: str
) -> tuple[dict[str, Picture], dict[str, int | Maps]]:
    if distance not in DISTANCES:
        raise InputError(f"unknown distance {distance!r}; choose from {', '.join(DISTANCES)}")
    for kind, given, form in (("shapes", shapes, '{"tri": [...]}'), ("operators", operators, '{"F": 4}')):
        if not isinstance(given, Mapping) or not all(isinstance(name, str) and name for name in given):
            raise InputError(f"the {kind} are given by name, as in {form}")
    if twice := {*shapes} & {*operators} | {*shapes, *operators} & {*DISTANCES}:
        raise InputError(f"{min(twice)} names two things among the shapes, the operators and the distances")
    pictures, arities_or_maps = {}, {}
    for name, shape in shapes.items():
        with naming(f"shape {name}"):
            pictures[name] = shape_from(shape)
    for name, operator in operators.items():
        with naming(f"operator {name}"):
            arities_or_maps[name] = _operator(operator)
    return pictures, arities_or_maps


def collage_term(given: Term | str, algebra: Algebra, sort: Sort) -> Term:
    """A term of shapes and operators alone."""
    if isinstance(given, Term):
        return given
    try:
        term = algebra.parse(given, [], sort)
    except ParseError as error:  # to the parser, a bare name that it does not know is a variable
        raise ParseError(re.sub("^unknown variable", "unknown shape", str(error))) from None
    if values := [part for part in term.subterms() if not isinstance(part, Apply)]:
        raise InputError(f"{values[0]} is a value, not a shape; a name that reads as a value stands in `backticks`")
    return term


def _operator(given: int | Maps | ArrayLike) -> int | Maps:
    if not isinstance(given, int | float | str | np.integer | np.floating):
        return given if isinstance(given, Maps) else Maps(given)
    if isinstance(given, bool | str) or not given >= 1 or given % 1:
        raise InputError(f"its arity is a whole number from 1 up, not {given!r}")
    if given > MAX_ARITY:
        raise LimitError(f"its arity is past the limit of {MAX_ARITY:,}")
    return int(given)
