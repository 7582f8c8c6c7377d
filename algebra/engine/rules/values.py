"""The value of a predicate on a batch when nothing is random: a Boolean, or a degree of truth with its gradient."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Sequence
from typing import NamedTuple, cast

import numpy as np

from algebra.arrays.codes import distinct
from algebra.arrays.columns import Array, Column, is_tensor, join, reshaped, take, to_numpy
from algebra.engine.rules.degrees import Schedule
from algebra.engine.rules.formulas import Graph
from algebra.engine.rules.grounding import Goals
from algebra.engine.rules.leaves import Form, Outputs, forms_of, run_networks
from algebra.engine.rules.partial import Reduced
from algebra.engine.rules.structures import Request, Structures
from algebra.errors import InputError
from algebra.semantics.algebra import Algebra
from algebra.syntax.sorts import Bool
from algebra.syntax.symbols import list_of
from algebra.syntax.terms import Term


class _Structure(NamedTuple):
    schedule: Schedule
    forms: dict[Hashable, Form]
    leaves: int


def predicate_values(algebra: Algebra, atoms: Sequence[Term], request: Request) -> list[Column]:
    """For each of some applications of predicates, its value in each cell."""
    key = (predicate_values, *atoms, *request.positions)
    if key not in algebra.derived:
        algebra.derived[key] = Structures(algebra, list_of(atoms), functools.partial(_finish, {}))
    found: list[tuple[_Structure, np.ndarray]] = algebra.derived[key].of(request)
    outputs = list(run_networks(request, [(structure.forms, request.owner[cells[:, 0]]) for structure, cells in found]))
    numbers = _joined([_as_numbers(output) for output in outputs])
    places, offset = [np.empty((len(cells), structure.leaves), np.int64) for structure, cells in found], 0
    for number, leaves in (share for output in outputs for share in output.shares):
        size = len(places[number]) * len(leaves)
        places[number][:, leaves] = np.arange(offset, offset + size).reshape(-1, len(leaves))
        offset += size
    alike: dict[Schedule, list[int]] = {}
    for number, (structure, _) in enumerate(found):
        alike.setdefault(structure.schedule, []).append(number)
    degrees = []
    for schedule, users in alike.items():
        index = np.concatenate([places[number] for number in users])
        degrees.append(
            schedule(reshaped(take(numbers, index.ravel()), *index.shape), algebra.logic).reshape(-1, len(atoms))
        )
    order = np.concatenate([found[number][1].ravel() for users in alike.values() for number in users])
    table = take(join(degrees), np.argsort(order))
    return [to_numpy(table[:, n]) != 0 if atom.sort == Bool else table[:, n] for n, atom in enumerate(atoms)]


def _finish(schedules: dict[Graph, Schedule], goals: Goals, values: list[Reduced]) -> _Structure:
    graph, numbers = goals.formulas.graph([goals.formula(value) for cell in values for value in cell])
    if graph not in schedules:
        schedules[graph] = Schedule(graph)
    leaves = list(goals.store.leaves)
    return _Structure(schedules[graph], forms_of([leaves[number] for number in numbers]), len(numbers))


def _as_numbers(output: Outputs) -> Column:
    """Each leaf's degree of truth, or the position of its value."""
    sort, column = output.sample.sort, output.column
    if not sort.finite:
        if column.ndim > 1 or cast(Array, column != column).any():
            raise InputError(f"a rule needs a degree of truth from {output.sample!r}, but gets NaN or an array")
        return column
    return positions_of(output)


def positions_of(output: Outputs) -> np.ndarray:
    values, codes = distinct(to_numpy(output.column))
    return np.array([output.sample.sort.position(value) for value in values.tolist()], np.int64)[codes]


def _joined(columns: list[Column]) -> Column:
    like = next((column for column in columns if is_tensor(column) and column.requires_grad), None)
    if like is None:
        return np.concatenate([np.zeros(0), *(to_numpy(column).astype(float) for column in columns)])
    from algebra.arrays.tensors import as_tensor

    return join([as_tensor(column, like) for column in columns])
