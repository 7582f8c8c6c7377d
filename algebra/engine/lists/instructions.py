"""The bytecode instructions that go on to the next one, for Python 3.11 to 3.15. Each is the method of its name.

An instruction that has no method here is an obstacle. So is all code of a later Python, in which an instruction may
keep its name and do something else. That costs exactness, and never correctness.
"""

from __future__ import annotations

import builtins
import dataclasses
import operator
import sys
from dis import Instruction

from algebra.engine.lists.expressions import UNDEFINED, Expression, Held, Obstacle
from algebra.engine.lists.functions import Functions
from algebra.engine.lists.memory import SYMBOLIC, BoundMethod, Closure, Items, Reference, Unusable, Whole, holds
from algebra.engine.lists.objects import attempt

NEWEST_PYTHON = (3, 15)
ITERATOR_SLOTS = 2 if sys.version_info >= (3, 15) else 1  # on the stack; the second is an index, which we do not use
_SIGNS = {"+": "add", "-": "sub", "*": "mul", "/": "truediv", "//": "floordiv", "%": "mod", "**": "pow", "@": "matmul"}
_SIGNS |= {"&": "and", "|": "or", "^": "xor", "<<": "lshift", ">>": "rshift"}
_BINARY = {sign: getattr(operator, f"__{name}__") for sign, name in _SIGNS.items()}
_BINARY |= {f"{sign}=": getattr(operator, f"__i{name}__") for sign, name in _SIGNS.items()}
_BINARY |= {"[]": operator.getitem, "==": operator.eq, "!=": operator.ne}
_BINARY |= {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_COMMON_CONSTANTS = dict(enumerate([tuple, all, any, list, set, None, "", True, False, -1], 2))  # 0 and 1 are errors
_CONVERSIONS = (None, str, repr, ascii)
_CLOSURE_FIELDS = {8: "cells", 4: None, 16: None, 2: "keyword_defaults", 1: "defaults"}  # by flag; None for annotations
_NULL = Unusable("uses a value that is not there")  # what Python pushes beside a function that is no method


class Instructions:
    """One call's instructions, which act on the path that is being followed."""

    def __init__(self, functions: Functions, closure: Closure) -> None:
        self.functions, self.objects, self.containers = functions, functions.objects, functions.containers
        self.closure = closure
        self._keywords: tuple[str, ...] = ()

    def push(self, *values: Held) -> None:
        self.objects.path.stack.extend(values)

    def pop(self) -> Held:
        return self.objects.path.stack.pop()

    def pop_many(self, count: int) -> list[Held]:
        return [self.pop() for _ in range(count)][::-1]

    def peek(self, depth: int) -> Held:
        return self.objects.path.stack[-depth]

    # The stack

    def NOP(self, _: Instruction) -> None:
        pass

    RESUME = PRECALL = EXTENDED_ARG = COPY_FREE_VARS = NOT_TAKEN = NOP

    def POP_TOP(self, _: Instruction) -> None:
        self.pop()

    def POP_ITER(self, _: Instruction) -> None:
        self.pop_many(ITERATOR_SLOTS)

    def PUSH_NULL(self, _: Instruction) -> None:
        self.push(_NULL)

    def COPY(self, step: Instruction) -> None:
        self.push(self.peek(step.argval))

    def SWAP(self, step: Instruction) -> None:
        stack, depth = self.objects.path.stack, step.argval
        stack[-1], stack[-depth] = stack[-depth], stack[-1]

    # Constants and variables

    def LOAD_CONST(self, step: Instruction) -> None:
        self.push(step.argval)

    LOAD_SMALL_INT = LOAD_CONST

    def LOAD_COMMON_CONSTANT(self, step: Instruction) -> None:
        if step.arg not in _COMMON_CONSTANTS:
            raise Obstacle("raises an error")
        self.push(_COMMON_CONSTANTS[step.arg])

    def LOAD_FAST(self, step: Instruction) -> None:
        for name in [step.argval] if isinstance(step.argval, str) else step.argval:
            self.push(self._bound(self.objects.path.names.get(name, UNDEFINED)))

    LOAD_FAST_CHECK = LOAD_FAST_BORROW = LOAD_CLOSURE = LOAD_FAST
    LOAD_FAST_LOAD_FAST = LOAD_FAST_BORROW_LOAD_FAST_BORROW = LOAD_FAST

    def LOAD_FAST_AND_CLEAR(self, step: Instruction) -> None:
        self.push(self.objects.path.names.pop(step.argval, UNDEFINED))

    def STORE_FAST(self, step: Instruction) -> None:
        for name in [step.argval] if isinstance(step.argval, str) else step.argval:
            self.objects.path.names[name] = self.pop()

    STORE_FAST_STORE_FAST = STORE_FAST

    def STORE_FAST_LOAD_FAST(self, step: Instruction) -> None:
        names, (stored, loaded) = self.objects.path.names, step.argval
        names[stored] = self.pop()
        self.push(self._bound(names.get(loaded, UNDEFINED)))

    def MAKE_CELL(self, step: Instruction) -> None:
        names = self.objects.path.names
        names[step.argval] = self.objects.new(Whole(names.get(step.argval, UNDEFINED)))

    def LOAD_DEREF(self, step: Instruction) -> None:
        cell = self.objects.path.names[step.argval]
        content = self.objects.content(cell)
        self.push(self._bound(content.value) if content else attempt(getattr, cell, "cell_contents"))

    def STORE_DEREF(self, step: Instruction) -> None:
        self.objects.write(self.objects.path.names[step.argval], Whole(self.pop()))

    def LOAD_GLOBAL(self, step: Instruction) -> None:
        namespace = self.closure.namespace if step.argval in self.closure.namespace else vars(builtins)
        if step.argval not in namespace:
            raise Obstacle("raises NameError")
        if (step.arg or 0) & 1:
            self.push(_NULL)
        self.push(namespace[step.argval])

    def IMPORT_NAME(self, step: Instruction) -> None:
        level, names = self.pop_many(2)
        self.push(attempt(__import__, step.argval, self.closure.namespace, None, names, level))

    def IMPORT_FROM(self, step: Instruction) -> None:
        self.push(attempt(getattr, self.peek(1), step.argval))

    def _bound(self, value: Held) -> Held:
        if value is UNDEFINED:
            raise Obstacle("reads a variable that has no value")
        if isinstance(value, Expression) and value in self.objects.memory.perhaps_unbound:
            self.objects.steps.append((self.objects.path.conditions, value))
        return value

    # Operators

    def BINARY_OP(self, step: Instruction) -> None:
        self.push(self.containers.binary(_BINARY[step.argrepr], *self.pop_many(2)))

    def COMPARE_OP(self, step: Instruction) -> None:
        result = self.containers.binary(_BINARY[step.argval], *self.pop_many(2))
        self.push(self.objects.truth(result) if step.argrepr.startswith("bool") else result)

    def IS_OP(self, step: Instruction) -> None:
        self._push_test(self.containers.identical(*self.pop_many(2)), negated=bool(step.arg))

    def CONTAINS_OP(self, step: Instruction) -> None:
        self._push_test(self.containers.contains(self.pop(), self.pop()), negated=bool(step.arg))

    def UNARY_NOT(self, _: Instruction) -> None:
        self._push_test(self.objects.truth(self.pop()), negated=True)

    def TO_BOOL(self, _: Instruction) -> None:
        self.push(self.objects.truth(self.pop()))

    def UNARY_NEGATIVE(self, _: Instruction) -> None:
        self.push(self.objects.native(operator.neg, self.pop()))

    def UNARY_INVERT(self, _: Instruction) -> None:
        self.push(self.objects.native(operator.invert, self.pop()))

    def _push_test(self, result: Held, *, negated: bool) -> None:
        self.push(self.objects.native(operator.not_, result) if negated else result)

    # Collections

    def BUILD_TUPLE(self, step: Instruction) -> None:
        self.push(tuple(self.pop_many(step.argval)))

    def BUILD_LIST(self, step: Instruction) -> None:
        self.push(self.objects.new(Items.of(self.pop_many(step.argval))))

    def BUILD_SET(self, step: Instruction) -> None:
        values = self.pop_many(step.argval)
        self.push(self.functions.call(set, [], {}))
        for value in values:
            self.containers.method(self.peek(1), "add", [value], {})

    def BUILD_MAP(self, step: Instruction) -> None:
        values = self.pop_many(2 * step.argval)
        self.push(self.functions.call(dict, [tuple(zip(values[::2], values[1::2], strict=True))], {}))

    def BUILD_CONST_KEY_MAP(self, step: Instruction) -> None:
        keys = self.pop()
        self.push(self.functions.call(dict, [tuple(zip(keys, self.pop_many(step.argval), strict=True))], {}))

    def BUILD_SLICE(self, step: Instruction) -> None:
        self.push(self.objects.native(slice, *self.pop_many(step.argval)))

    def LIST_APPEND(self, step: Instruction) -> None:
        self._add(step, "append", [self.pop()])

    def LIST_EXTEND(self, step: Instruction) -> None:
        self._add(step, "extend", [self.pop()])

    def SET_ADD(self, step: Instruction) -> None:
        self._add(step, "add", [self.pop()])

    def SET_UPDATE(self, step: Instruction) -> None:
        self._add(step, "update", [self.pop()])

    def MAP_ADD(self, step: Instruction) -> None:
        self._add(step, "__setitem__", self.pop_many(2))

    def _add(self, step: Instruction, method: str, args: list[Held]) -> None:
        self.containers.method(self.peek(step.argval), method, args, {})

    def LIST_TO_TUPLE(self, _: Instruction) -> None:
        self.push(self.functions.call(tuple, [self.pop()], {}))

    def CALL_INTRINSIC_1(self, step: Instruction) -> None:
        if step.argrepr != "INTRINSIC_LIST_TO_TUPLE":
            raise Obstacle("uses a construct that cannot be followed")
        self.LIST_TO_TUPLE(step)

    def BINARY_SUBSCR(self, _: Instruction) -> None:
        self.push(self.containers.binary(operator.getitem, *self.pop_many(2)))

    def BINARY_SLICE(self, step: Instruction) -> None:
        self.push(self.objects.native(slice, *self.pop_many(2)))
        self.BINARY_SUBSCR(step)

    def STORE_SUBSCR(self, _: Instruction) -> None:
        value, container, index = self.pop_many(3)
        self.containers.method(container, "__setitem__", [index, value], {})

    def STORE_SLICE(self, step: Instruction) -> None:
        self.push(self.objects.native(slice, *self.pop_many(2)))
        self.STORE_SUBSCR(step)

    def DELETE_SUBSCR(self, _: Instruction) -> None:
        container, index = self.pop_many(2)
        self.containers.method(container, "__delitem__", [index], {})

    def GET_ITER(self, _: Instruction) -> None:
        self.push(self.objects.iterator(self.pop()), *[_NULL] * (ITERATOR_SLOTS - 1))

    def UNPACK_SEQUENCE(self, step: Instruction) -> None:
        values = self._unpacked(self.pop())
        if len(values) != step.arg:
            raise Obstacle("raises ValueError")
        self.push(*reversed(values))

    def UNPACK_EX(self, step: Instruction) -> None:
        values, (after, before) = self._unpacked(self.pop()), divmod(step.argval, 256)
        end = len(values) - after
        if end < before:
            raise Obstacle("raises ValueError")
        self.push(*reversed([*values[:before], self.objects.new(Items.of(values[before:end])), *values[end:]]))

    def _unpacked(self, collection: Held) -> list[Held]:
        values = Items(self.objects.entries(collection)).certain
        if values is None:
            raise Obstacle("unpacks a list whose length depends on the inputs")
        return values

    # Text

    def FORMAT_VALUE(self, step: Instruction) -> None:
        flags = step.arg or 0
        spec = self.pop() if flags & 4 else ""
        conversion, value = _CONVERSIONS[flags & 3], self.pop()
        self.push(self.objects.native(format, self.objects.native(conversion, value) if conversion else value, spec))

    def FORMAT_SIMPLE(self, _: Instruction) -> None:
        self.push(self.objects.native(format, self.pop()))

    def FORMAT_WITH_SPEC(self, _: Instruction) -> None:
        self.push(self.objects.native(format, *self.pop_many(2)))

    def BUILD_STRING(self, step: Instruction) -> None:
        self.push(self.functions.call("".join, [tuple(self.pop_many(step.argval))], {}))

    # Functions

    def LOAD_ATTR(self, step: Instruction) -> None:
        if sys.version_info >= (3, 12) and (step.arg or 0) & 1:
            return self.LOAD_METHOD(step)
        owner = self.pop()
        is_container = isinstance(owner, Reference) or (type(owner) is tuple and holds(owner, SYMBOLIC))
        if is_container and not any(callable(getattr(kind, step.argval, None)) for kind in (list, set, dict)):
            is_container = False
        self.push(BoundMethod(owner, step.argval) if is_container else self.objects.native(getattr, owner, step.argval))

    def LOAD_METHOD(self, step: Instruction) -> None:
        owner, name = self.pop(), step.argval
        self.push(_NULL, BoundMethod(owner, name) if holds(owner, SYMBOLIC) else attempt(getattr, owner, name))

    def MAKE_FUNCTION(self, step: Instruction) -> None:
        self.push(Closure(self.pop(), self.closure.namespace))
        for flag in _CLOSURE_FIELDS:
            if (step.arg or 0) & flag:
                self._set_attribute(flag)

    def SET_FUNCTION_ATTRIBUTE(self, step: Instruction) -> None:
        self._set_attribute(step.argval)

    def _set_attribute(self, flag: int) -> None:
        value, closure = self.pop_many(2)
        if flag == 2:
            raise Obstacle("defines a function with keyword-only defaults")
        name = _CLOSURE_FIELDS[flag]
        self.push(dataclasses.replace(closure, **{name: value}) if name else closure)

    def KW_NAMES(self, step: Instruction) -> None:
        self._keywords = self.closure.code.co_consts[step.arg or 0]

    def CALL_KW(self, step: Instruction) -> None:
        self._keywords = self.pop()
        self.CALL(step)

    def CALL(self, step: Instruction) -> None:
        names, self._keywords = self._keywords, ()
        function, *args = (value for value in self.pop_many(step.argval + 2) if value is not _NULL)
        count = len(args) - len(names)
        self.push(self.functions.call(function, args[:count], dict(zip(names, args[count:], strict=True))))

    def CALL_FUNCTION_EX(self, step: Instruction) -> None:
        has_keywords = self.pop() is not _NULL if sys.version_info >= (3, 14) else step.arg
        if has_keywords:
            raise Obstacle("passes keywords by **")
        args = self._unpacked(self.pop())
        (function,) = (value for value in self.pop_many(2) if value is not _NULL)
        self.push(self.functions.call(function, args, {}))

    def RETURN_GENERATOR(self, _: Instruction) -> None:
        self.push(None)

    def YIELD_VALUE(self, _: Instruction) -> None:
        """A generator is run to its end at once, and what it yields is collected in a list."""
        self.containers.method(self.objects.path.names[YIELDED], "append", [self.pop()], {})
        self.push(None)

    def RAISE_VARARGS(self, _: Instruction) -> None:
        raise Obstacle("raises an error")

    LOAD_ASSERTION_ERROR = RAISE_VARARGS


YIELDED = "yielded values"  # a name that no variable can have
