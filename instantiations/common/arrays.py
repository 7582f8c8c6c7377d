"""Checks on the arrays that users hand in."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol, runtime_checkable

import numpy as np

from algebra import InputError
from algebra.typing import Value

_BETWEEN_SCALES = 16  # as many times more than 1 as less than 255


@runtime_checkable
class Frame(Protocol):
    """A data frame, such as that of pandas."""

    @property
    def columns(self) -> Iterable[Value]: ...

    def __getitem__(self, name: Value, /) -> Value: ...

    def __len__(self) -> int: ...


class OnArrays:
    """An operator that takes whole columns as they are, with none of the checks on types that `vectorized` makes."""

    def __init__(self, function: Callable[..., np.ndarray]) -> None:
        self.batched = function

    def __call__(self, *args: object) -> object:
        return self.batched(*(np.array([arg]) for arg in args)).tolist()[0]


def untensored(values: Value) -> Value:
    """A tensor as an array, wherever it is and whether or not it has a gradient. Anything else stays as it is."""
    return values.numpy(force=True) if hasattr(values, "detach") else values


def as_array(name: str, values: object, kinds: str = "biuf") -> np.ndarray:
    """From an array, a tensor or nested lists. A mapped array is not read."""
    try:
        array = np.asarray(untensored(values))
    except ValueError:
        raise InputError(f"the rows of {name} differ in length") from None
    if array.dtype.kind not in kinds:
        raise InputError(f"{name} must hold numbers, not {array.dtype}")
    return array


def finite_rows(array: np.ndarray, axes: int = 1) -> np.ndarray:
    """Over the first `axes` axes: whether all numbers there are finite as float32, which networks compute in."""
    if array.dtype.kind != "f":
        return np.ones(array.shape[:axes], bool)
    inner, largest = tuple(range(axes, array.ndim)), np.finfo(np.float32).max
    return (array.max(axis=inner, initial=0) <= largest) & (array.min(axis=inner, initial=0) >= -largest)


def white_of(pixels: np.ndarray) -> int | None:
    """1 for pictures with values from 0 to 1, and 255 for those with whole values up to that. The dtype has no say."""
    if pixels.min() < 0 or pixels.max() > 255:
        return None
    if pixels.max() <= 1:
        return 1
    return None if pixels.dtype.kind == "f" and (pixels % 1).any() else 255


def check_white(pictures: np.ndarray, white: int | None, place: str) -> None:
    """Refuse a picture on the other of those scales, which would be read as all black or all white.

    `place` names it in the message, and may have a field for its row.
    """
    if white is None:
        return
    brightest = pictures.max(axis=tuple(range(1, pictures.ndim)))
    is_odd = brightest > _BETWEEN_SCALES if white == 1 else (brightest > 0) & (brightest <= 1)
    for row in np.flatnonzero(is_odd):
        if white == 1 or (pictures[row] % 1).any():
            remedy = "divide by 255" if white == 1 else "multiply by 255"
            raise InputError(
                f"{place.format(row)}: its greatest value is {brightest[row]:g}, "
                f"but the model was fitted to pixels from 0 to {white}; {remedy}"
            )


def check_rows(name: str, array: np.ndarray, shape: Sequence[int]) -> None:
    """Refuse rows of another shape than a model was fitted to."""
    if list(array.shape[1:]) != list(shape):
        wanted = ", ".join(map(str, ["N", *shape]))
        raise InputError(f"the model reads {name} [{wanted}], but these have the shape {list(array.shape)}")
