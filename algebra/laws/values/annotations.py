"""Reading Python's types and annotations as kinds."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import datetime
import enum
import functools
import inspect
import itertools
import sys
import types
import typing
from collections import abc
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from algebra.errors import InputError, brief
from algebra.laws.values.kinds import (
    MODEST_FLOAT,
    NUMBER_NAMES,
    Choices,
    Collection,
    Drawn,
    Kind,
    Numbers,
    Record,
    Text,
    Union,
)
from algebra.laws.values.signatures import UNKNOWN, Hint, is_strategy, resolved, source_of
from algebra.typing import Value

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

ARRAY_SHAPE = (3, 3)  # an annotation gives none; square, so that products are defined
_TREE_LEVELS = 3
_COLLECTIONS: dict[object, type] = {
    **{kind: kind for kind in (list, tuple, set, frozenset, collections.deque)},
    **dict.fromkeys((abc.Sequence, abc.MutableSequence, abc.Collection, abc.Iterable), list),
    abc.Set: frozenset,
    abc.MutableSet: set,
}
_MAPPINGS: dict[object, type] = {
    **dict.fromkeys((dict, abc.Mapping, abc.MutableMapping), dict),
    collections.OrderedDict: collections.OrderedDict,
}


def is_type(value: object) -> bool:
    """Whether `Reader.read` takes this for a description of values."""
    described = isinstance(value, type | Numbers | typing.NewType) or typing.get_origin(value) is not None
    return described or is_strategy(value) or _is_alias(value)


def says_nothing(hint: object) -> bool:
    return hint is UNKNOWN or hint is Any or hint is object or isinstance(hint, typing.TypeVar)


def name_of(hint: Hint) -> str:
    """A type in the words of a verdict."""
    if typing.get_origin(hint) is typing.Annotated:
        return name_of(_refinement(hint) or typing.get_args(hint)[0])
    if isinstance(hint, type):
        words = {**NUMBER_NAMES, str: "strings", np.ndarray: f"arrays of shape {ARRAY_SHAPE}"}
        return words.get(hint, hint.__name__)
    return brief(hint) if is_strategy(hint) else repr(hint).replace("typing.", "").replace("__main__.", "")


class Reader:
    """Turns types into kinds. `filled_in` says whether a type left something open, as a bare `list` does."""

    def __init__(self) -> None:
        self.filled_in = False
        self._open: list[type] = []  # the classes whose fields are being read, and the collections between them

    def read(self, hint: Hint) -> Kind:
        origin, args = typing.get_origin(hint) or hint, typing.get_args(hint)
        if isinstance(hint, Numbers):
            return hint
        if is_strategy(hint):
            return Drawn(lambda: hint)
        if says_nothing(hint):
            self.filled_in = True
            return Numbers(int)
        if isinstance(hint, typing.NewType):
            return _from_type(hint) if _is_registered(hint, {}) else self.read(hint.__supertype__)
        if _is_alias(hint) and hint not in self._open:
            with self._reading(hint):
                return self.read(hint.__value__)
        if origin is typing.Annotated:
            if refined := _refinement(hint):
                return self.read(refined)
            return self.read(args[0]) if all(isinstance(note, str) for note in args[1:]) else _from_type(hint)
        if origin in (typing.Union, types.UnionType):
            return Union(tuple(map(self.read, sorted(args, key=lambda arg: arg is not types.NoneType))))
        if origin is typing.Literal:
            return Choices(args)
        if hint is None or hint is types.NoneType:
            return Choices([None])
        return self._of_class(hint, origin, args) if isinstance(origin, type) else _from_type(hint)

    def _of_class(self, hint: Hint, origin: type, args: tuple[Hint, ...]) -> Kind:
        if origin in NUMBER_NAMES:
            return Numbers(origin)
        if origin in (str, bytes):
            return Text(origin)
        if origin is bool:
            return Choices([False, True])
        if issubclass(origin, enum.Enum) and not issubclass(origin, enum.Flag):
            return Choices(list(origin))
        if origin is tuple and args and args[-1] is not ...:
            return Record(tuple, tuple(map(self.read, args)))
        if origin in _COLLECTIONS:
            return self._collection(_COLLECTIONS[origin], args[0] if args else Any)
        if origin in _MAPPINGS:
            return self._collection(_MAPPINGS[origin], types.GenericAlias(tuple, args or (Any, Any)))
        if origin is collections.Counter:  # its own operations drop counts that are not positive
            return Collection(origin, Record(tuple, (self.read(args[0] if args else Any), Numbers(int, 1))))
        if origin is np.ndarray:
            self.filled_in = True
            return Drawn(functools.partial(_arrays, *(typing.get_args(args[1]) if args else ())))
        if origin in (complex, datetime.timedelta, datetime.datetime, datetime.date):
            return Drawn(functools.partial(_modest, origin), origin)
        fields = _fields(origin) if self._may_open(origin) else None
        if fields is None or _is_registered(origin, fields):
            return _from_type(hint)
        given = dict(zip(getattr(origin, "__parameters__", ()), args, strict=False))
        with self._reading(origin):
            return Record(origin, tuple(self.read(_filled(field, given)) for field in fields.values()), tuple(fields))

    def _collection(self, kind: type, item: Hint) -> Kind:
        """A tree ends after a few levels. Hypothesis would give each node several children, and draw for minutes."""
        if any(self._open.count(part) >= _TREE_LEVELS for part in _mentioned(item)):
            return Drawn(functools.partial(_empty, kind))  # no proof takes a drawn value for all values
        with self._reading(Collection):
            return Collection(kind, self.read(item))

    def _may_open(self, kind: type) -> bool:
        """A class is read within itself only as an item of a collection, where the recursion can be ended."""
        since_collection = itertools.takewhile(lambda outer: outer is not Collection, reversed(self._open))
        return kind not in since_collection and self._open.count(kind) <= _TREE_LEVELS

    @contextlib.contextmanager
    def _reading(self, hint: Hint) -> abc.Iterator[None]:
        self._open.append(hint)
        yield
        self._open.pop()


def _fields(kind: type) -> dict[str, Hint] | None:
    """The types of a constructor's arguments, or None unless all that it needs are annotated."""
    if typing.is_typeddict(kind):
        return None if kind.__optional_keys__ else typing.get_type_hints(kind)  # type: ignore[attr-defined]
    if inspect.isabstract(kind) or kind.__module__.partition(".")[0] in sys.stdlib_module_names - {"types"}:
        return None
    try:
        parameters = inspect.signature(kind).parameters.values()
    except (TypeError, ValueError):
        return None
    fields = {}
    for parameter in parameters:
        named = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        if named and parameter.annotation is not UNKNOWN:
            hint = resolved(parameter.annotation, source_of(kind), kind)
            fields[parameter.name] = hint.type if isinstance(hint, dataclasses.InitVar) else hint
        elif parameter.default is UNKNOWN:
            return None
    return fields or None


def _filled(hint: Hint, given: Mapping[Hint, Hint]) -> Hint:
    """The field of a generic class, with its type variables replaced."""
    if isinstance(hint, typing.TypeVar):
        return given.get(hint, hint)
    variables = getattr(hint, "__parameters__", ()) if typing.get_origin(hint) else ()
    return hint[tuple(given.get(variable, Any) for variable in variables)] if variables else hint


def _mentioned(hint: Hint) -> list[Hint]:
    """A type and all the types inside it."""
    return [typing.get_origin(hint) or hint, *(part for arg in typing.get_args(hint) for part in _mentioned(arg))]


def _is_alias(hint: object) -> bool:
    return type(hint).__name__ == "TypeAliasType"


def _refinement(hint: Hint) -> Hint:
    """The `between` or the strategy inside `Annotated`."""
    return next((note for note in typing.get_args(hint)[1:] if isinstance(note, Numbers) or is_strategy(note)), None)


def _is_registered(kind: Hint, fields: Mapping[str, Hint]) -> bool:
    """Whether `register_type_strategy` was called for it. Hypothesis tells only by drawing something else."""
    strategies = sys.modules.get("hypothesis.strategies")
    if strategies is None:
        return False
    try:
        shown = repr(strategies.from_type(kind))
        if isinstance(kind, typing.NewType):
            return shown != repr(strategies.from_type(kind.__supertype__))
        if typing.is_typeddict(kind) or shown.startswith("from_type(") or shown == f"builds({kind.__name__})":
            return False
        # A field that mentions its own class varies in print.
        plain = {name: hint for name, hint in fields.items() if kind not in _mentioned(hint)}
        usual = {name: repr(strategies.from_type(hint)) for name, hint in plain.items()}
    except Exception:  # it cannot draw this type unaided
        return False
    for name, drawn in usual.items():
        forms = (f"{name}={drawn}, ", f"{name}={drawn})", f"{name}=one_of(just(", f"{name}=one_of(none(")
        if f"{name}=" in shown and not any(form in shown for form in forms):
            return True
    return not shown.startswith(f"builds({kind.__name__}, ") or not any(f"{name}=" in shown for name in fields)


def _from_type(hint: Hint) -> Drawn:
    if isinstance(hint, str):
        raise InputError(f"the annotation {hint!r} names something that is not defined at the top of its module")

    def strategy() -> SearchStrategy[Value]:
        from hypothesis import reject
        from hypothesis import strategies as st
        from hypothesis.errors import HypothesisException

        @st.composite
        def accepted(draw: st.DrawFn) -> Value:
            try:
                return draw(st.from_type(hint))
            except HypothesisException:
                raise
            except Exception:  # a constructor that validates
                reject()

        return accepted()

    return Drawn(strategy)


def _modest(kind: type) -> SearchStrategy[Value]:
    """Values far from the ends of their range, so that a sum of a few does not overflow."""
    from hypothesis import strategies as st

    first, last = datetime.datetime(1900, 1, 1), datetime.datetime(2100, 1, 1)
    return {
        complex: st.complex_numbers(max_magnitude=MODEST_FLOAT),
        datetime.timedelta: st.timedeltas(first - last, last - first),
        datetime.datetime: st.datetimes(first, last),
        datetime.date: st.dates(first.date(), last.date()),
    }[kind]


def _empty(kind: type) -> SearchStrategy[Value]:
    from hypothesis import strategies as st

    return st.builds(lambda: kind())


def _arrays(scalar: Hint = None) -> SearchStrategy[Value]:
    from hypothesis.extra import numpy as arrays

    dtype = np.dtype(scalar if scalar in np.sctypeDict.values() else float)
    bounds = {"min_value": 0 if dtype.kind == "u" else -10, "max_value": 10} if dtype.kind in "iuf" else None
    return arrays.arrays(dtype, ARRAY_SHAPE, elements=bounds)
