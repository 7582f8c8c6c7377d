"""A skeleton's value and derivatives at one grounding of each example, compiled."""

import numpy as np

from algebra.engine.grounding.layout import END_STEP, FIRST_ATOM, FIRST_STEP
from algebra.engine.grounding.skeleton import (
    ABS,
    ADD,
    ATOM,
    CONST,
    DIV,
    EQUAL,
    LESS,
    MAX,
    MIN,
    MUL,
    NEG,
    SUB,
    WHERE,
)
from algebra.runtime.compilation import jit


@jit(error_model="numpy")
def operate(operation: int, a: float, b: float, c: float) -> float:
    """One step that is neither an atom nor a constant, on the values of its operands."""
    if operation == MIN:
        return b if b < a else a
    if operation == MAX:
        return b if b > a else a
    if operation == ADD:
        return a + b
    if operation == SUB:
        return a - b
    if operation == MUL:
        return a * b
    if operation == DIV:
        return a / b
    if operation == NEG:
        return -a
    if operation == ABS:
        return abs(a)
    if operation == WHERE:
        return b if a != 0 else c
    holds = (operation != EQUAL and a < b) or (operation != LESS and a == b)
    return 1.0 if holds else 0.0


@jit(error_model="numpy", _nrt=False)
def differentiate(arrays: tuple, tables: np.ndarray, chosen: np.ndarray, results: tuple, scratch: np.ndarray) -> None:
    """Each example's value at the objects `chosen[example, level]`, and its derivative by each atom.

    Args:
        arrays: `Layout.arrays`.
        tables: The atoms' values.
        chosen: The groundings, with the witnesses of any quantifiers.
        results: To be filled: a value for each example; a cell of `tables` and a slope for each of its atoms.
        scratch: `[step, 2]`, for each step's value and the derivative of the term by it.
    """
    headers, _, steps, constants, scopes, strides, bases = arrays
    values, cells, slopes = results
    for example in range(len(headers)):
        first, first_atom = headers[example, FIRST_STEP], headers[example, FIRST_ATOM]
        count = headers[example, END_STEP] - first - 1  # the last step only turns the value into something to maximise
        for s in range(count):
            operation, a, b = steps[first + s, 0], steps[first + s, 1], steps[first + s, 2]
            if operation == ATOM:
                cell = bases[first_atom + a]
                for place in range(scopes.shape[1] - 1):
                    cell += strides[first_atom + a, place] * chosen[example, scopes[first_atom + a, place]]
                cells[first_atom + a], value = cell, tables[cell]
            elif operation == CONST:
                value = constants[first + s]
            else:
                value = operate(operation, scratch[a, 0], scratch[b, 0], scratch[steps[first + s, 3], 0])
            scratch[s, 0], scratch[s, 1] = value, 0.0
        root = steps[first + count, 1]
        values[example], scratch[root, 1] = scratch[root, 0], 1.0
        for s in range(count - 1, -1, -1):
            operation, a, b, slope = steps[first + s, 0], steps[first + s, 1], steps[first + s, 2], scratch[s, 1]
            if operation == ATOM:
                slopes[first_atom + a] = slope
            elif slope != 0:
                left, right, by_a, by_b = scratch[a, 0], scratch[b, 0], 0.0, 0.0
                if operation == MIN or operation == MAX:  # noqa: SIM109
                    by_a, by_b = (1.0, 0.0) if left == scratch[s, 0] else (0.0, 1.0)
                elif operation == ADD or operation == SUB:  # noqa: SIM109
                    by_a, by_b = 1.0, 1.0 if operation == ADD else -1.0
                elif operation == MUL:
                    by_a, by_b = right, left
                elif operation == DIV:  # by a constant
                    by_a = 1 / right
                elif operation == NEG or operation == ABS:  # noqa: SIM109
                    by_a = -1.0 if operation == NEG or left < 0 else 1.0 if left > 0 else 0.0
                elif operation == WHERE:
                    b, by_b = b if left != 0 else steps[first + s, 3], 1.0
                scratch[a, 1] += slope * by_a if by_a != 0 else 0.0
                scratch[b, 1] += slope * by_b if by_b != 0 else 0.0
