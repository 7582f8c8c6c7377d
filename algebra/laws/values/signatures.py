"""Reading the annotations of a function or a method."""

import contextlib
import functools
import inspect
import sys
import types
import typing
from typing import Any, TypeAlias

from algebra.laws.values.kinds import Numbers
from algebra.typing import Function

Hint: TypeAlias = Any
"""Whatever a user may write as an annotation, such as `int` or `list[str] | None`. Python has no type for these."""

UNKNOWN: Hint = inspect.Parameter.empty


def is_strategy(value: object) -> bool:
    strategies = sys.modules.get("hypothesis.strategies")
    return strategies is not None and isinstance(value, strategies.SearchStrategy)


def signature_of(function: Function, owner: type | None = None) -> tuple[list[Hint], Hint]:
    """The types of the positional arguments and of the result, or `UNKNOWN`. A method's `self` has its class."""
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):  # many functions written in C have none
        return [], UNKNOWN
    source = source_of(function)
    owner = owner or _owner(source)
    is_method = owner is not None and _is_method(function, owner)
    hints: list[Hint] = []
    for parameter in signature.parameters.values():
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            is_self = is_method and not hints and parameter.annotation is UNKNOWN
            hints.append(owner if is_self else resolved(parameter.annotation, source, owner))
    return hints, function if isinstance(function, type) else resolved(signature.return_annotation, source, owner)


def _is_method(function: Function, owner: type) -> bool:
    """Whether its first argument is an object of the class, whatever that argument is called."""
    member = inspect.getattr_static(owner, getattr(function, "__name__", ""), None)
    if inspect.isfunction(member) and inspect.unwrap(member) is inspect.unwrap(function):
        return not inspect.ismethod(function)
    return next(iter(inspect.signature(function).parameters), None) == "self"


def source_of(function: Function) -> Function:
    """The plain function in which the annotations were written."""
    while isinstance(function, functools.partial):
        function = function.func
    if not inspect.isroutine(function):
        function = (
            inspect.getattr_static(function, "__init__") if isinstance(function, type) else inspect.unwrap(function)
        )
    return inspect.unwrap(function if inspect.isroutine(function) else type(function).__call__)


def _local_names(function: Function) -> dict[str, object]:
    with contextlib.suppress(TypeError, ValueError):  # no Python function, or a variable that is not bound yet
        return dict(inspect.getclosurevars(function).nonlocals)
    return {}


def _owner(function: Function) -> type | None:
    """The class in which a function was defined, if it can be reached by name."""
    if hasattr(function, "__objclass__"):
        return typing.cast(type, function.__objclass__)
    path = getattr(function, "__qualname__", "").rpartition("<locals>.")[2].split(".")[:-1]
    found = {**getattr(function, "__globals__", {}), **_local_names(function)}.get(path[0]) if path else None
    for name in path[1:]:
        found = getattr(found, name, None)
    return found if isinstance(found, type) else None


def resolved(annotation: Hint, function: Function, owner: type | None) -> Hint:
    """An annotation with its quoted names looked up. One that names something out of reach stays a string."""
    if annotation is UNKNOWN or isinstance(annotation, Numbers) or is_strategy(annotation):
        return annotation
    names = {**_local_names(function), **({owner.__name__: owner} if owner else {})}
    module = vars(sys.modules[owner.__module__]) if owner and owner.__module__ in sys.modules else {}
    holder = types.SimpleNamespace(__annotations__={"hint": annotation})
    try:
        scope = {**module, **getattr(function, "__globals__", {})}
        hint = typing.get_type_hints(holder, scope, names, include_extras=True)["hint"]
    except (NameError, AttributeError, TypeError, SyntaxError):
        return annotation if isinstance(annotation, str) else repr(annotation)
    return owner if hint is typing.Self and owner else hint
