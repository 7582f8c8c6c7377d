"""Results as model files, and back."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from algebra.arrays.columns import as_column, is_numeric
from algebra.doubts import Doubt
from algebra.errors import AlgebraError, InputError
from algebra.fit.groundings import Groundings
from algebra.runtime.model_files import DAMAGE, ModelFile, decode, encode
from algebra.semantics.algebra import Algebra
from algebra.semantics.objective import Objective
from algebra.syntax.sorts import Bool, Sort
from algebra.syntax.symbols import Symbol
from algebra.syntax.terms import Var
from algebra.typing import Json, JsonObject, PathLike, Value

if TYPE_CHECKING:
    from algebra.fit.result import Result


def save(result: Result, path: PathLike) -> None:
    template, groundings = result.task.algebra, result.groundings
    arrays = {"shape_of": _narrow(groundings.shape_of), "positions": _narrow(groundings.positions)}
    instances = []
    for number, instance in enumerate([result.algebra, *result.ties[1:]]):
        families: JsonObject = {}
        for family, holes in template.families():
            content, stored = family.store({hole.name: instance[hole.name] for hole in holes})
            prefix = f"{number}/{len(families)}/"
            families[min(hole.name for hole in holes)] = {"content": encode(content), "prefix": prefix}
            arrays.update({prefix + name: array for name, array in stored.items()})
        instances.append(families)
    if is_numeric(result.values):
        arrays["values"] = result.values
    description = {
        "holes": _signatures(template),
        "instances": instances,
        "value": encode(result.value),
        "values": None if "values" in arrays else encode(result.values.tolist()),
        "variables": [[[v.name, v.sort.name] for v in variables] for variables in groundings.variables],
        "exact": bool(result.exact),
        "optimal": bool(result.optimal),
        "ties": bool(result.ties),
        "history": encode([dict(entry) for entry in result.history]),
        "notes": encode(result.notes),
        "doubts": [[doubt.kind, doubt.finding, doubt.remedy] for doubt in result.doubts],
    }
    ModelFile(path, description, arrays).write()


def load(task: Objective, file: ModelFile) -> dict[str, Any]:
    """The fields of the stored `Result`, other than its task."""
    if "checkpoint" in file.description:
        raise InputError(f"{file.path} is the checkpoint of an unfinished fit, not a model; resume that fit")
    try:
        return _load(task, file)
    except AlgebraError as error:
        raise InputError(f"{file.path}: {error}") from None
    except DAMAGE as error:
        raise InputError(f"{file.path} is damaged ({type(error).__name__}: {error})") from error


def _load(task: Objective, file: ModelFile) -> dict[str, Any]:
    template, description, arrays = task.algebra, file.description, file.arrays
    stored, wanted = description["holes"], _signatures(template)
    if stored != wanted:
        name = next(name for name in {**stored, **wanted} if stored.get(name) != wanted.get(name))
        if name in stored and name in wanted:
            raise InputError(f"its hole {name} has other sorts than this task's: {stored[name]}"[:300])
        raise InputError(f"it fills the holes {', '.join(stored)}, but this task has {', '.join(wanted) or 'none'}")
    instances = []
    for families in description["instances"]:
        filling = {}
        for family, holes in template.families():
            entry = families[min(hole.name for hole in holes)]
            named = {n.removeprefix(entry["prefix"]): a for n, a in arrays.items() if n.startswith(entry["prefix"])}
            filling.update(family.restore(template, holes, (decode(entry["content"]), named)))
        instances.append(template.fill(filling))
    values = arrays["values"] if "values" in arrays else as_column(decode(description["values"]))
    groundings = Groundings(_variables(template, description["variables"]), arrays["shape_of"], arrays["positions"])
    _check_groundings(groundings, len(values))
    return {
        "algebra": instances[0],
        "value": decode(description["value"]),
        "values": values,
        "groundings": groundings,
        "exact": description["exact"],
        "optimal": description["optimal"],
        "ties": instances if description["ties"] else (),
        "history": [dict(entry) for entry in decode(description["history"])],
        "notes": file.notes,
        "doubts": [Doubt(*parts) for parts in description.get("doubts", [])],
    }


def _check_groundings(groundings: Groundings, examples: int) -> None:
    """They are read only when asked for, which is too late to name the file."""
    shape_of, positions = groundings.shape_of, groundings.positions
    fits = shape_of.dtype.kind == positions.dtype.kind == "i" and shape_of.shape == positions.shape[:-1] == (examples,)
    if not fits or ((shape_of < 0) | (shape_of >= len(groundings.variables))).any():
        raise ValueError("its groundings do not match its examples")


def _variables(template: Algebra, stored: list[Json]) -> list[tuple[Var, ...]]:
    """Sorts are found by name among the algebra's, or else made anew."""
    used = [Bool, *(sort for symbol in template.symbols.values() for sort in (*symbol.arguments, symbol.result))]
    sorts = {wider.name: wider for sort in used for wider in sort.lineage()}
    return [tuple(Var(name, sorts.get(sort) or Sort(sort)) for name, sort in variables) for variables in stored]


def _signatures(template: Algebra) -> JsonObject:
    return {name: _signature(template.symbols[name]) for name in template.holes}


def _signature(hole: Symbol) -> list[Json]:
    """Stored weights and tables refer to positions in a finite sort, so the order of its values must match too."""
    return [[sort.name, sort.values and list(map(_stable, sort.values))] for sort in (*hole.arguments, hole.result)]


def _stable(value: Value) -> Json:
    try:
        return encode(value)
    except InputError:  # of other objects only a name, as an enum's, is the same from run to run
        return str(getattr(value, "name", type(value).__name__))


def _narrow(array: np.ndarray) -> np.ndarray:
    return array.astype(np.min_scalar_type(-int(array.max(initial=0)) - 1))
