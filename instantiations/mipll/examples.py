"""Bags as examples of the template."""

from __future__ import annotations

from typing import Any

import numpy as np

from algebra import Examples, Stream, Var
from instantiations.mipll.data.bags import Bags
from instantiations.mipll.template import Instance, Template, bag, s


def examples_of(template: Template, bags: Bags) -> list[Examples]:
    """The bags of each size, and last the anchors. `bags.in_order_of_size` gives the row of each example."""
    explained = [
        Examples(template.explained(size), {bag: bags.sequences(size, rows), s: bags.s[rows]})
        for size, rows in bags.by_size()
    ]
    return explained + labelled_examples(template, bags.anchor_x, bags.anchor_y, bags.anchor_position)


def labelled_examples(template: Template, instances: Any, labels: np.ndarray, positions: np.ndarray) -> list[Examples]:
    """Instances with known labels, in a group for each classifier."""
    x, y, groups = Var("anchor", Instance), Var("y", template.Label), positions % len(template.classifiers)
    members = {group: np.flatnonzero(groups == group) for group in np.unique(groups).tolist()}
    return [
        Examples(template.labelled(x, y, group), {x: Stream.rows_of(instances, rows), y: labels[rows]})
        for group, rows in members.items()
    ]


def by_row(values: np.ndarray, bags: Bags) -> np.ndarray:
    """The values of `examples_of` these bags, in the order of the bags and without the anchors."""
    return values[np.argsort(bags.in_order_of_size)]
