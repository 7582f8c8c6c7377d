"""Which Python may be run on stand-ins for values: the one list that the tracer and the prover of laws share.

A stand-in notices each operation that Python asks it to do. It cannot notice `is`, `type`, an exception handler, a side
effect or a random draw. So a function is run on stand-ins only if none of those can happen in it unseen.

`arrays/purity.py` applies the list to stand-ins for numbers, and `laws/proofs/sandbox.py` to those for a solver's
formulas. Each adds what only its own stand-ins can bear.
"""

import builtins
import dis
import functools
import itertools
import math
import operator
import sys
from collections.abc import Sequence
from types import CodeType, ModuleType


def members(module: ModuleType, names: str) -> list[object]:
    """The members of a module that have these names, which spaces separate."""
    return [getattr(module, name) for name in names.split()]


TRANSPARENT = [
    *members(builtins, "abs all any bool dict divmod enumerate filter iter list map next pow range reversed round"),
    *members(builtins, "slice sorted tuple zip"),
    *members(operator, "add sub mul truediv floordiv mod pow neg pos abs and_ or_ xor invert lshift rshift not_ truth"),
    *members(operator, "lt le eq ne ge gt contains getitem itemgetter"),
    *members(itertools, "accumulate chain combinations islice pairwise permutations product repeat starmap"),
    *(value for name, value in vars(math).items() if callable(value) and name[0] != "_" and name != "sumprod"),
    itertools.zip_longest,
    functools.reduce,
]
"""Pure functions that reach their arguments through special methods alone. So they work on a stand-in, or raise."""

COMPENSATED = [sum, *members(math, "sumprod")] if sys.version_info >= (3, 12) else []
"""Since Python 3.12 these add floats with extra precision, which a chain of additions does not reproduce."""

LOADS_OF_CONSTANTS = ("LOAD_CONST", "LOAD_COMMON_CONSTANT")  # Python 3.15 uses the second for None, True and False

# A handler would turn a stand-in's shortcoming into a result. The others reach or change what nobody has looked at.
_FORBIDDEN = frozenset(
    {"PUSH_EXC_INFO", "IMPORT_NAME", "LOAD_NAME", "LOAD_BUILD_CLASS", "STORE_GLOBAL", "DELETE_GLOBAL"}
)


def allowed_instructions(code: CodeType) -> list[dis.Instruction] | None:
    """The instructions of one code object, or None if one of them is never allowed.

    A mere prefix for a long argument is left out, unless a jump lands on it.
    """
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG" or step.is_jump_target]
    return None if any(step.opname in _FORBIDDEN for step in steps) else steps


def right_operand(steps: Sequence[dis.Instruction], place: int) -> dis.Instruction | None:
    """The instruction that ends the right operand of the `is` at `place`. None if a jump could bring another."""
    return None if steps[place].is_jump_target else steps[place - 1]
