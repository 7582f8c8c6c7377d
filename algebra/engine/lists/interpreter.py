"""Running a function once for all its inputs. A branch on a random value is followed both ways, until they join."""

from __future__ import annotations

import dis
import functools
import inspect
import math
import sys
import types
from collections.abc import Sequence

from algebra.engine.lists import prelude
from algebra.engine.lists.expressions import Expression, Held, Line, Obstacle
from algebra.engine.lists.functions import Functions
from algebra.engine.lists.instructions import ITERATOR_SLOTS, NEWEST_PYTHON, YIELDED, Instructions
from algebra.engine.lists.memory import Closure, Entry, Items
from algebra.engine.lists.objects import Objects, attempt
from algebra.engine.lists.paths import Frontier, Path

MAX_INSTRUCTIONS = 1 << 20
MAX_ROUNDS = 1 << 9  # of `while` loops whose end depends on the inputs
MAX_DEPTH = 80  # of calls
_AFTER_LOOP = max(min(sys.version_info.minor - 11, 2), 0)  # instructions that an exhausted `for` skips
_RETURNED = math.inf


class _Code:
    """A function's instructions, and where a path that jumps back to each waits for the rest of its round."""

    def __init__(self, code: types.CodeType) -> None:
        self.steps = list(dis.get_instructions(code))
        self.index_of = {step.offset: index for index, step in enumerate(self.steps)}
        back = ((self.index_of[step.argval], i) for i, step in enumerate(self.steps) if "BACKWARD" in step.opname)
        self.end_of_loop = {target: index + 0.5 for target, index in back}


_code_of = functools.lru_cache(256)(_Code)


class Interpreter:
    """Follows calls for one graph of expressions."""

    def __init__(self, objects: Objects) -> None:
        self.objects, self.functions = objects, Functions(objects, self.interpret)
        self.instructions = self.rounds = 0
        self._running: list[types.CodeType] = []

    def interpret(self, closure: Closure, args: Sequence[Held], keywords: dict[str, Held]) -> Held:
        """The result of a call on the current path, whose heap it updates."""
        objects, code = self.objects, closure.code
        if sys.version_info[:2] > NEWEST_PYTHON:
            raise Obstacle("is compiled by a Python that is newer than this library")
        if len(self._running) > MAX_DEPTH:
            raise Obstacle(f"nests more than {MAX_DEPTH} calls")
        if code in self._running and not objects.is_possible(objects.path.conditions):
            raise Obstacle("cannot be reached")
        names = attempt(_bound_arguments, closure, args, keywords) | dict(
            zip(code.co_freevars, closure.cells, strict=True)
        )
        if not code.co_flags & inspect.CO_GENERATOR:
            return self._run(closure, names)

        def generate() -> tuple[Entry, ...]:
            yielded = objects.new(Items(()))
            self._run(closure, names | {YIELDED: yielded})
            return objects.content(yielded).entries

        return objects.lazily(generate)

    def _run(self, closure: Closure, names: dict[str, Held]) -> Held:
        objects, caller, line = self.objects, self.objects.path, self.objects.graph.line
        self._running.append(closure.code)
        try:
            end = _Call(self, closure).run(Path(0, [], names, caller.heap, caller.conditions))
        finally:
            self._running.pop()
            objects.path, objects.graph.line = caller, line
        caller.heap = end.heap
        return end.stack[0]


class _Call:
    def __init__(self, interpreter: Interpreter, closure: Closure) -> None:
        self.interpreter, self.objects, self.graph = interpreter, interpreter.objects, interpreter.objects.graph
        self.closure, self.code = closure, _code_of(closure.code)
        self.instructions = Instructions(interpreter.functions, closure)
        self.frontier = Frontier(self.objects.memory)

    def run(self, start: Path) -> Path:
        """The path that is left when all have returned. An obstacle on a path that no input takes is none."""
        conditions = start.conditions
        self.frontier.add(0, start)
        while self.frontier:
            place, path = self.frontier.pop()
            if place == _RETURNED:
                return path
            if not self.frontier:  # all branches have joined again
                path.conditions = conditions
            self.objects.path = path
            try:
                self._step(path)
            except Obstacle as obstacle:
                obstacle.line = obstacle.line or self.graph.line
                if not self.frontier or self.objects.is_possible(path.conditions):
                    raise
        raise Obstacle("cannot be reached")

    def _step(self, path: Path) -> None:
        step, code = self.code.steps[path.index], self.closure.code
        self.interpreter.instructions += 1
        if self.interpreter.instructions > MAX_INSTRUCTIONS:
            raise Obstacle(f"runs for more than {MAX_INSTRUCTIONS:,} instructions")
        if step.positions and step.positions.lineno and self.closure.namespace is not vars(prelude):
            self.graph.line = Line(code.co_filename, step.positions.lineno, code.co_name)
        if handler := getattr(self.instructions, step.opname, None):
            handler(step)
            self._go(path, path.index + 1)
        elif step.opname in ("RETURN_VALUE", "RETURN_CONST"):
            path.stack, path.names = [path.stack[-1] if step.opname == "RETURN_VALUE" else step.argval], {}
            self.frontier.add(_RETURNED, path)
        elif step.opname == "FOR_ITER":
            self._next_item(path, self.code.index_of[step.argval])
        elif "JUMP" in step.opname:
            self._jump(path, step.opname, self.code.index_of[step.argval])
        else:
            raise Obstacle(f"uses a construct that cannot be followed ({step.opname})")

    def _go(self, path: Path, index: int) -> None:
        backward, path.index = index <= path.index, index
        if not backward:
            return self.frontier.add(index, path)
        is_for = next(s.opname for s in self.code.steps[index:] if s.opname != "EXTENDED_ARG") == "FOR_ITER"
        if not is_for and path.conditions:
            self.interpreter.rounds += 1
            if self.interpreter.rounds > MAX_ROUNDS:
                raise Obstacle(f"loops more than {MAX_ROUNDS} times")
            if not self.objects.is_possible(path.conditions):
                return None
        return self.frontier.add(self.code.end_of_loop[index], path)

    def _next_item(self, path: Path, after_loop: int) -> None:
        entry = self.objects.advance(path.stack[-ITERATOR_SLOTS])
        if entry is None:
            del path.stack[-ITERATOR_SLOTS:]
            return self._go(path, after_loop + _AFTER_LOOP)
        if entry.present is not True:
            skipped = path.branch(self.graph.negation(entry.present))
            self.frontier.add(self._end_of_round(skipped), skipped)
            path.conditions += (entry.present,)
        path.stack.append(entry.value)
        return self._go(path, path.index + 1)

    def _end_of_round(self, path: Path) -> float:
        """Send a path at a `for` back to the loop's head, which is before any EXTENDED_ARG."""
        here = path.index
        while self.code.steps[path.index - 1].opname == "EXTENDED_ARG":
            path.index -= 1
        return self.code.end_of_loop.get(path.index, here + 0.5)

    def _jump(self, path: Path, name: str, target: int) -> None:
        if "_IF_" not in name:
            return self._go(path, target)
        tested = path.stack.pop()
        if name.endswith("NONE"):
            condition = self.objects.truth(self.interpreter.functions.containers.identical(tested, None))
        else:
            condition = self.objects.truth(tested)
        jumps_if = "FALSE" not in name and "NOT_NONE" not in name
        for holds in (True, False):
            if isinstance(condition, Expression):
                branch = path.branch(condition if holds else self.graph.negation(condition))
            elif condition == holds:
                branch = path
            else:
                continue
            if holds == jumps_if and name.endswith("OR_POP"):
                branch.stack.append(tested)
            self._go(branch, target if holds == jumps_if else branch.index + 1)
        return None


def _bound_arguments(closure: Closure, args: Sequence[Held], keywords: dict[str, Held]) -> dict[str, Held]:
    code = closure.code
    if code.co_flags & (inspect.CO_VARKEYWORDS | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
        raise Obstacle(f"calls {code.co_name}, which takes ** keywords or is asynchronous")
    simple = not (keywords or code.co_kwonlyargcount or code.co_flags & inspect.CO_VARARGS)
    if simple and len(args) == code.co_argcount:
        return dict(zip(code.co_varnames, args, strict=False))
    blank = types.FunctionType(code, {}, None, closure.defaults, tuple(types.CellType() for _ in code.co_freevars))
    blank.__kwdefaults__ = closure.keyword_defaults
    bound = inspect.signature(blank).bind(*args, **keywords)
    bound.apply_defaults()
    return dict(bound.arguments)
