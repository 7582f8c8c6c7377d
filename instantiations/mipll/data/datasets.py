"""A torch `Dataset` with a bag in each item, read as it is needed."""

from __future__ import annotations

import sys
from typing import TypeGuard

import numpy as np

from algebra import InputError, Stream
from algebra.typing import Indexable, Value
from instantiations.common.arrays import as_array


def is_dataset(x: object) -> TypeGuard[Indexable]:
    data = sys.modules.get("torch.utils.data")
    return data is not None and isinstance(x, data.Dataset)


def streamed(dataset: Value, labelled: bool) -> tuple[Stream, list[int], list[Value]]:
    """The bags, padded to one size; their own sizes; and if the items are `labelled` pairs, their labels."""
    if not hasattr(dataset, "__len__") or isinstance(dataset, sys.modules["torch.utils.data"].IterableDataset):
        raise InputError("bags are drawn in random order, so a dataset needs a length and items by number")
    if not len(dataset):
        raise InputError("there are no bags: the dataset has 0 items")

    def parts(row: int) -> tuple[np.ndarray, Value]:
        item = dataset[row]
        if labelled and not (isinstance(item, tuple | list) and len(item) == 2):
            raise InputError(f"item {row} of the dataset must be a pair (instances, label), unless s is given")
        wrapped = labelled or (isinstance(item, tuple) and len(item) == 1)  # as by a TensorDataset
        instances = as_array(f"item {row} of the dataset", item[0] if wrapped else item)
        if instances.ndim < 2 or not instances.size:
            raise InputError(f"item {row} of the dataset must be [instances, ...], not {list(instances.shape)}")
        return instances, item[1] if labelled else None

    sizes, labels, first = [], [], _kind(parts(0)[0])
    for row in range(len(dataset)):
        instances, label = parts(row)
        if _kind(instances) != first:
            raise InputError(f"item {row} of the dataset has instances {_kind(instances)}, but item 0 has {first}")
        sizes.append(len(instances))
        labels.append(label)
    width = max(sizes)

    def padded(row: int) -> np.ndarray:
        instances = parts(row)[0]
        if len(instances) != sizes[row]:
            raise InputError(f"item {row} of the dataset had {sizes[row]} instances, and now has {len(instances)}")
        return np.concatenate([instances, np.zeros((width - len(instances), *instances.shape[1:]), instances.dtype)])

    return Stream.of_items(len(sizes), padded), sizes, labels


def _kind(instances: np.ndarray) -> str:
    return f"{instances.dtype} {list(instances.shape[1:])}"
