"""NaN from arithmetic on infinities. Bounds may cut off the grounding where it arises, so it is searched for."""

import copy
import math

from algebra.engine.grounding.skeleton import (
    ABS,
    ADD,
    AT_MOST,
    ATOM,
    BRANCH_AND_BOUND,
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
    Skeleton,
)


def stays_finite(skeleton: Skeleton, least: float, greatest: float) -> bool:
    """Whether no step can be infinite while all atoms lie in this range."""
    bounds: list[tuple[float, float]] = []
    for (operation, a, b, c), constant in zip(skeleton.steps, skeleton.constants, strict=True):
        if operation in (ATOM, CONST):
            ends = [least, greatest] if operation == ATOM else [constant]
        elif operation in (ADD, SUB):
            ends = [p + q if operation == ADD else p - q for p in bounds[a] for q in bounds[b]]
        elif operation in (MUL, DIV):
            ends = [p * q if operation == MUL else p / q for p in bounds[a] for q in bounds[b]]
        elif operation in (NEG, ABS):
            ends = [-p for p in bounds[a]] if operation == NEG else [0, *map(abs, bounds[a])]
        elif operation in (LESS, AT_MOST, EQUAL):
            ends = [0, 1]
        else:
            ends = [*bounds[b], *bounds[c if operation == WHERE else a]]
        bounds.append((min(ends), max(ends)))
        if bounds[-1][0] == -math.inf or bounds[-1][1] == math.inf:
            return False
    return True


def nan_finder(skeleton: Skeleton) -> Skeleton:
    """A skeleton over the same atoms that is 1 where a subterm is NaN, and 0 elsewhere."""
    finder = copy.copy(skeleton)
    finder.steps, finder.constants = list(skeleton.steps), list(skeleton.constants)
    finder.method, finder.conjuncts, emit = BRANCH_AND_BOUND, [], finder.emit
    zero, one, infinity = (emit(CONST, constant=value) for value in (0, 1, math.inf))

    def is_infinite(step: int) -> int:
        return emit(AT_MOST, infinity, emit(ABS, step))

    def begins_nan(operation: int, a: int, b: int) -> int:
        if operation == DIV:
            return emit(MIN, is_infinite(a), is_infinite(b))
        if operation == MUL:
            return emit(MAX, *(emit(MIN, is_infinite(p), emit(EQUAL, q, zero)) for p, q in ((a, b), (b, a))))
        b = emit(NEG, b) if operation == ADD else b  # now both must be the same infinity
        return emit(AT_MOST, infinity, emit(MAX, emit(MIN, a, b), emit(NEG, emit(MAX, a, b))))

    found = zero
    for result, steps in skeleton.operators:
        begun = zero
        for operation, a, b, _ in skeleton.steps[steps]:
            if operation in (ADD, SUB, MUL, DIV):
                begun = emit(MAX, begun, begins_nan(operation, a, b))
        if begun != zero:  # the operator may yet drop it, as in a branch that it does not take
            found = emit(MAX, found, emit(MIN, begun, emit(SUB, one, emit(EQUAL, result, result))))
    emit(MAX, found, found)
    return finder
