"""What an operator lets a classifier learn, worked out from the operator alone."""

from __future__ import annotations

import contextlib
import itertools
import numbers
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from algebra import InputError, LimitError, Preimages, laws
from algebra.typing import Value
from instantiations.mipll.analysis.ambiguity import Collision, Sigma, diagonal_collision, position_collisions
from instantiations.mipll.analysis.arguments import checked_ratio, whole
from instantiations.mipll.layer import lifted, over_labels
from instantiations.mipll.operators import Operator, function_of, name_of

_LARGEST = 1000  # instances in a bag, and classes
_LISTED, _LISTABLE = 100, 5040  # relabellings
_TUPLES, _CHECKS = 1 << 20, 1 << 24  # checked for one relabelling, and for all


@dataclass
class Analysis:
    """A figure that is past a limit is None, and `not_worked_out` gives the reason under its name.

    Positions count from 0.

    >>> analyze("xor", 2, classes=4).relabellings
    4
    """

    operator: str
    bag_size: int
    classes: int
    m_unambiguous: bool
    m_witness: Collision | None  # if it is not
    bag_error: float
    one_unambiguous: bool | None = None
    one_position: int | None = None  # if it is: where a change of label always shows
    one_witnesses: list[Collision] | None = None  # if it is not: for each position, tuples that differ only there
    preimage_sizes: dict[Value, int] | None = None  # by bag label
    relabellings: int | None = None  # the identity is one
    relabelling_maps: list[list[int]] | None = None  # the first others, as the images of 0, 1, ...
    class_difficulty: list[float] | None = None  # an error that each class can reach within `bag_error`
    confusions: np.ndarray | None = field(default=None, repr=False, compare=False)  # the matrix that does, by class
    not_worked_out: dict[str, str] = field(default_factory=dict)


def analyze(
    operator: Operator, bag_size: int, classes: int = 10, *, bag_error: float = 0.02, ratio: ArrayLike | None = None
) -> Analysis:
    """Both unambiguity conditions with witnesses, the pre-image sizes, the relabellings and each class's difficulty.

    Args:
        operator: A name or a function.
        bag_size: The number of instances in a bag.
        classes: Instances have the labels 0 to `classes - 1`.
        bag_error: For the difficulty, the share of bags that a classifier may get wrong.
        ratio: For the difficulty, the shares of the classes. By default they are equal.

    >>> analyze("sum", 2, classes=3).preimage_sizes
    {0: 1, 1: 2, 2: 3, 3: 2, 4: 1}
    """
    if max(whole("the bag size", bag_size, 1), whole("classes", classes, 2)) > _LARGEST:
        raise LimitError(f"bags of {bag_size:,} labels in {classes:,} classes: the limit for each is {_LARGEST:,}")
    if not isinstance(bag_error, numbers.Real) or not 0 <= float(bag_error) <= 1:
        raise InputError(f"the bag error is a share from 0 to 1, not {bag_error!r}")
    sigma, shares = Sigma(operator, int(bag_size), int(classes)), checked_ratio(ratio, classes)
    witness = diagonal_collision(sigma)
    found = Analysis(name_of(operator), sigma.size, sigma.classes, witness is None, witness, float(bag_error))
    graph: Preimages | LimitError
    try:
        graph = lifted(function_of(operator), sigma.size, sigma.classes).preimages()
    except LimitError as error:
        graph = error

    @contextlib.contextmanager
    def figure(name: str) -> Iterator[None]:
        try:
            yield
        except LimitError as error:
            found.not_worked_out[name] = str(error)

    with figure("one_unambiguous"):
        outcome = position_collisions(sigma, graph)
        found.one_unambiguous = isinstance(outcome, int)
        found.one_position, found.one_witnesses = (outcome, None) if isinstance(outcome, int) else (None, outcome)
    with figure("preimage_sizes"):
        found.preimage_sizes = _in_order(_needed(graph).sizes)
    with figure("relabellings"):
        # A relabelling keeps σ(y, ..., y), so under M-unambiguity it keeps y.
        if witness is None:
            found.relabellings, found.relabelling_maps = 1, []
        else:
            _count_relabellings(operator, found)
    with figure("class_difficulty"):
        from instantiations.mipll.analysis.difficulty import BagError, worst_confusions

        maps = found.relabelling_maps or []
        found.confusions = worst_confusions(BagError(_needed(graph), shares), found.bag_error, maps)
        found.class_difficulty = (1 - np.einsum("jjj->j", found.confusions)).tolist()
    return found


def _needed(graph: Preimages | LimitError) -> Preimages:
    if isinstance(graph, LimitError):
        raise graph
    return graph


def _in_order(sizes: dict[Value, int]) -> dict[Value, int]:
    try:
        return dict(sorted(sizes.items()))
    except TypeError:  # bag labels need have no order
        return sizes


def _count_relabellings(operator: Operator, found: Analysis) -> None:
    maps = laws.relabellings(*over_labels(operator, found.bag_size, found.classes))
    found.relabellings = maps.count
    # Listing checks whole blocks of maps on every tuple, where counting need not.
    if maps.count > _LISTABLE or maps.count * min(found.classes**found.bag_size, _TUPLES) > _CHECKS:
        found.not_worked_out["relabelling_maps"] = "there are too many to list them quickly"
    else:
        found.relabelling_maps = [
            list(images.values()) for images in itertools.islice(maps, 1, min(maps.count, _LISTED + 1))
        ]
