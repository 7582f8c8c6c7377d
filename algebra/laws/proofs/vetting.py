"""Reading bytecode for the few things by which a function could tell a stand-in from a real value, unseen.

It adds to `arrays/allowed.py`. All else that it could do goes through a name, and the sandbox decides what that gives.
"""

import dis
import enum
import functools
import numbers
import types
from collections.abc import Mapping, Sequence

from algebra.arrays.allowed import LOADS_OF_CONSTANTS, allowed_instructions, right_operand
from algebra.runtime.bytecode import codes_in

_CONSTRUCTION = {"__init__", "__post_init__", "__setattr__"}
_COMPARISONS = {"__eq__", "__lt__", "__le__", "__gt__", "__ge__"}
_STOOD_IN_FOR = (numbers.Number, str, bytes, tuple, frozenset, set)


def is_faithful(code: types.CodeType, outer: Mapping[str, object], cells: Mapping[str, object]) -> bool:
    """Whether the code does to stand-ins just what it does to real values, given its globals and its closure."""
    for inner in codes_in(code):
        if (steps := allowed_instructions(inner)) is None:
            return False
        for place, step in enumerate(steps):
            if step.opname in ("STORE_DEREF", "DELETE_DEREF") and step.argval in cells:
                return False
            if step.opname == "IS_OP" and not _is_safe_identity(steps, place, outer, cells if inner is code else {}):
                return False
            is_special = ("ATTR" in step.opname or step.opname == "LOAD_METHOD") and step.argval.endswith("__")
            if is_special and not _is_safe_special(step.argval, steps[place - 1], code):
                return False
    return True


def is_about_to_raise(frame: types.FrameType) -> bool:
    """Whether the frame runs straight into a `raise` from where it is."""
    for step in dis.get_instructions(frame.f_code):
        if step.offset > frame.f_lasti and step.opname == "RAISE_VARARGS":
            return True
        if step.offset > frame.f_lasti and (step.opcode in dis.hasjrel or step.opname.startswith(("RETURN", "YIELD"))):
            return False
    return False


def raising_code(error: BaseException) -> types.CodeType | None:
    """The code whose `raise` or `assert` statement gave this error, if one did."""
    last = error.__traceback__
    while last is not None and last.tb_next is not None:
        last = last.tb_next
    if last is None or dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] != "RAISE_VARARGS":
        return None
    return last.tb_frame.f_code


def _is_safe_special(name: str, before: dis.Instruction, code: types.CodeType) -> bool:
    if name == "__class__":  # as in the comparisons that `dataclass` writes
        return before.argval == "self" or (before.argval == "other" and code.co_name in _COMPARISONS)
    return name in _CONSTRUCTION or (name in _COMPARISONS and code.co_filename == functools.__file__)


def _is_safe_identity(
    steps: Sequence[dis.Instruction], place: int, outer: Mapping[str, object], cells: Mapping[str, object]
) -> bool:
    """Whether the `is` at `place` has an operand for which nothing stands in, such as None or a class."""
    if (right := right_operand(steps, place)) is None:
        return False
    if right.opname in LOADS_OF_CONSTANTS:
        return right.argval is None or type(right.argval) is bool
    if right.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
        value = (outer if right.opname == "LOAD_GLOBAL" else cells).get(right.argval, 0)
        return isinstance(value, bool | enum.Enum) or not isinstance(value, _STOOD_IN_FOR)
    if right.opname == "LOAD_ATTR" and not right.is_jump_target:
        before = steps[place - 2]
        holder = {"LOAD_GLOBAL": outer, "LOAD_DEREF": cells}.get(before.opname, {}).get(before.argval)
        return right.argval == "__class__" or (isinstance(holder, enum.EnumType) and right.argval in holder.__members__)
    return right.argval == ("self", "other")  # the shortcut in a dataclass's `__eq__`, from Python 3.13
