"""What the readers of bytecode share."""

import contextlib
import types
from collections.abc import Iterator


def codes_in(code: types.CodeType) -> Iterator[types.CodeType]:
    """The code, and that of the functions and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from codes_in(constant)


def closure_values(function: types.FunctionType) -> dict[str, object]:
    """The variables that a function closes over, but for those that have no value yet."""
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):
            found[name] = cell.cell_contents
    return found


def names_in(code: types.CodeType) -> Iterator[str]:
    """The globals and attributes that the code names."""
    for part in codes_in(code):
        yield from part.co_names
