"""From a problem of the core to its landscape."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from algebra import Apply, Example, InputError, Landscape, LimitError, Problem, Term, Var, reference
from algebra.typing import Filling, Value
from instantiations.collage.distances import DISTANCES, Distance, earth_mover, hausdorff
from instantiations.collage.drawing.pixels import is_exact
from instantiations.collage.learning.frames import Framed
from instantiations.collage.learning.polygons import MAX_EDGES, Polygons, uses
from instantiations.collage.learning.targets import Target
from instantiations.collage.pictures import Collage, Maps, Picture, Raster, distinct_parts
from instantiations.collage.self_similar.copies import Copies
from instantiations.common.files import naming

MAX_MAPS = 64
_DIRECT_WORK = 4000  # for the direct search, in units of one symmetric difference at 128x128
_DIRECT_STEPS, _FEWEST_DIRECT_STEPS = 600, 10  # at most for each map, and at least in all


def landscape_of(problem: Problem, near: Mapping[str, Maps] | None) -> Landscape:
    task = problem.task
    if task.goal != "min" or task.combine not in ("mean", "sum"):
        raise InputError('affine maps are learned with goal="min" and combine="mean" or "sum"')
    if (count := sum(hole.arity for hole in problem.holes)) > MAX_MAPS:
        raise LimitError(f"there are {count:,} maps to learn, past the limit of {MAX_MAPS}")
    holes = {hole.name: Maps(np.zeros((hole.arity, 2, 3))) for hole in problem.holes}
    examples = [problem.corpus[number] for number in range(len(problem.corpus))]
    targets, terms, givens = [], [], []
    for number, example in enumerate(examples):
        with naming(f"example {number}"):
            distance, term, assignment, given = _read(problem, example)
            picture = reference.evaluate(problem.algebra.fill(holes), term, assignment)
            if not isinstance(picture, Picture):
                raise InputError(f"the value of {term!r} is no picture")
            targets.append(Target.of(number, picture, given, distance))
            if not targets[-1].ink().any():
                raise InputError("its image is blank")
        terms.append((term, assignment))
        givens.append(given)

    if all(target.shares.min() > 0.98 for target in targets):
        raise InputError("example 0: its image is ink all over, and no other shows an edge either")

    def redraw(target: Target, filling: Filling) -> Picture:
        return reference.evaluate(problem.algebra.fill(filling), *terms[target.number])

    using = [uses(target.picture) for target in targets]
    used = {name: maps for name, maps in holes.items() if any(maps in operators for operators in using)}
    if not used:
        raise InputError(f"no example uses {' or '.join(holes)}, so there is nothing to learn from")
    plain = [
        operators
        for t, operators in zip(targets, using, strict=True)
        if t.picture.polygonal and t.picture.edges <= MAX_EDGES
    ]
    landscape: Framed
    if all(any(maps in operators for operators in plain) for maps in used.values()):
        if mixed := [target.number for target in targets if not target.picture.polygonal]:
            raise InputError(f"example {mixed[0]}: an image inside a term cannot be learned from beside polygons")
        landscape = Polygons(used, targets, redraw)
    else:
        landscape = Copies(used, _self_similar(used, targets, givens), redraw)
    landscape.unused = {name: Maps([np.eye(2, 3)] * len(holes[name])) for name in holes if name not in used}
    landscape.summed = len(targets) if task.combine == "sum" else 1
    if near:
        landscape.near, landscape.hint = near, None
    else:
        work = sum(map(_work_to_measure, targets, givens))
        landscape.direct_effort = min(_DIRECT_STEPS * count, max(int(_DIRECT_WORK / work), _FEWEST_DIRECT_STEPS))
    return landscape


def _work_to_measure(target: Target, given: Picture) -> float:
    """About how much work it is to draw one example and take its distance."""
    images = max((given.cover.size if isinstance(given, Raster) else 512**2) / 128**2, 1)
    drawing = target.picture.edges / 300 if is_exact(target.picture) else 150 * images
    return drawing + images * (3 if target.distance is hausdorff else 1) + (25 if target.distance is earth_mover else 0)


def _self_similar(holes: dict[str, Maps], targets: list[Target], givens: list[Picture]) -> list[Target]:
    """The targets, if each is the one unknown operator on copies of itself, or as good as that: on one large term."""
    for target, given in zip(targets, givens, strict=True):
        picture = target.picture
        whole = len(holes) == 1 and isinstance(picture, Collage) and picture.maps in holes.values()
        if not picture.polygonal and not (whole and set(picture.parts) == {given}):
            raise InputError(f"example {target.number}: an image can stand inside a term only as x in F[x, ..., x]")
        if picture.polygonal and not (whole and all(map(_is_repeated, distinct_parts([picture])[:3]))):
            raise LimitError(
                f"example {max(targets, key=lambda t: t.picture.edges).number} has more than {MAX_EDGES:,} edges, too "
                "many to learn from; add a smaller example for each unknown operator"
            )
        if len(picture.parts) < 2:
            raise InputError(f"example {target.number}: a self-similar shape needs two maps or more")
    return targets


def _is_repeated(picture: Collage) -> bool:
    """Whether all parts are collages by the same operator as the whole."""
    return all(isinstance(part, Collage) and part.maps is picture.maps for part in picture.parts)


def _read(problem: Problem, example: Example) -> tuple[Distance, Term, dict[Var, Value], Picture]:
    """The distance and the term t of `distance[x, t]`, the values of the variables, and the picture x."""
    term, algebra = example.term, problem.algebra
    if not isinstance(term, Apply) or algebra.family(term) or algebra[term.symbol] not in DISTANCES.values():
        raise InputError(f"its term must be a distance between a picture and a collage, not {term!r}")
    groundings = reference.groundings(example, problem.task.grounding)
    assignment = reference.assignment_of(example, next(groundings))
    if next(groundings, None) is not None:
        raise InputError("it has several pictures to choose from; give it one, or pin its variables")
    given, built = sorted(term.args, key=lambda side: any(map(algebra.family, side.subterms())))
    if any(map(algebra.family, given.subterms())):
        raise InputError("both sides of its distance have an unknown operator, so there is no picture to reach")
    picture = reference.evaluate(algebra, given, assignment)
    if not isinstance(picture, Picture):
        raise InputError(f"{given!r} must be a Raster or another picture, not a {type(picture).__name__}")
    return algebra[term.symbol], built, assignment, picture
