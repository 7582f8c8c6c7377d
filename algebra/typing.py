"""The names of types that the whole library shares, and that a user's own code may use.

Only `Value` and `Json` are open, since nothing can be known of them in advance. Write `object` for what is merely
passed on or shown, and `np.ndarray` for an array whose dtype varies.
"""

import os
from collections.abc import Callable, Iterable
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

Value: TypeAlias = Any
"""A member of one of the user's sorts: a number, a string, a picture or any other Python object."""

Function: TypeAlias = Callable[..., Value]
"""The meaning of a symbol. It takes values of the argument sorts, and returns one of the result sort."""

Filling: TypeAlias = dict[str, Function]
"""A function for each hole, by name."""

Json: TypeAlias = Any
"""What JSON can hold: None, a truth value, a number, a string, or lists and dicts of these."""

JsonObject: TypeAlias = dict[str, Json]
"""Named facts that JSON can hold, such as a report or the header of a file."""

Stored: TypeAlias = tuple[Json, dict[str, np.ndarray]]
"""Something on its way to or from a file: what JSON can hold, and named arrays."""

PathLike: TypeAlias = str | os.PathLike[str]
"""The name of a file or a folder."""

BoolArray: TypeAlias = NDArray[np.bool_]
IntArray: TypeAlias = NDArray[np.integer]
FloatArray: TypeAlias = NDArray[np.floating]
ObjectArray: TypeAlias = NDArray[np.object_]


class Indexable(Protocol):
    """Anything that gives its items by number, such as a torch dataset."""

    def __getitem__(self, index: int, /) -> Value: ...


ColumnLike: TypeAlias = Iterable[Value] | Indexable
"""Many values as a user gives them: a list, an array, a tensor, a pandas series, a `Stream` or a torch dataset."""
