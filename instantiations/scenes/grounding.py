"""The best assignment for a description, as a differentiable function of truth tables."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, TypeVar, cast

from algebra import Grounder, InputError
from algebra.typing import ColumnLike
from instantiations.common.files import naming
from instantiations.scenes.descriptions import check_room
from instantiations.scenes.template import Template
from instantiations.scenes.vocabulary import uses

if TYPE_CHECKING:
    import numpy as np
    import torch

Table = TypeVar("Table", "np.ndarray", "torch.Tensor")


def ground(
    formula: str,
    truth: Mapping[str, Table],
    counts: ColumnLike | None = None,
    *,
    logic: str = "godel",
    smooth: float | None = None,
) -> tuple[Table, dict[str, Table]]:
    """The description's truth `[B]` in each of B scenes, and by name each variable's position `[B]` there.

    Gradients pass through the best assignment of distinct objects.

    Args:
        formula: The description.
        truth: A tensor or array `[B, n]` for each predicate, and `[B, n, n]` for each relation.
        counts: Scene b has its first `counts[b]` objects. By default it has all n.
        logic: "godel", "product" or "lukasiewicz".
        smooth: A temperature. The value is then a soft maximum over all assignments.

    >>> import numpy as np
    >>> ground("red[x] & ~red[y]", {"red": np.array([[0.25, 0.5, 1.0]])})
    (array([0.75]), {'x': array([2]), 'y': array([0])})
    """
    if not isinstance(formula, str) or not isinstance(truth, Mapping):
        raise InputError("ground takes a formula as text, and a dict from each predicate's name to its truth values")
    try:
        values, positions = _grounder(formula, logic)(truth, counts, smooth=smooth, truths=True)
    except InputError:
        _read_with(truth, counts, formula, logic)
        raise
    return cast("Table", values), {variable.name: cast("Table", places) for variable, places in positions.items()}


@functools.lru_cache(maxsize=1 << 14)
def _grounder(formula: str, logic: str) -> Grounder:
    template = Template(dict(uses(formula)), logic=logic)
    return Grounder(template.algebra, template.parse(formula))


def _read_with(truth: Mapping[str, Table], counts: ColumnLike | None, formula: str, logic: str) -> None:
    """Raise, with the column, if the formula does not suit the tables that were given."""
    arities = {name: getattr(table, "ndim", 0) - 1 for name, table in truth.items() if isinstance(name, str)}
    for name, _ in uses(formula):
        if arities.get(name, 1) < 1:
            raise InputError(f"the truth of {name} must be a tensor [B, n] or [B, n, n], for B scenes") from None
    template = Template({name: arity for name, arity in arities.items() if name and arity > 0}, logic=logic)
    term, table = template.parse(formula), truth[next(uses(formula))[0]]
    sizes = [table.shape[1]] * len(table) if counts is None else getattr(counts, "tolist", lambda: counts)()
    for scene, size in enumerate(sizes if isinstance(sizes, list | tuple) else ()):
        if isinstance(size, int) and size >= 0:
            with naming(f"example {scene}"):
                check_room(template, formula, term, size)
