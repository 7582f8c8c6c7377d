"""What a sort may hold when nobody has said."""

import inspect
import itertools
import math
import numbers
import re
import typing
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

from algebra.arrays.operators import Operator
from algebra.errors import InputError
from algebra.semantics.algebra import Algebra
from algebra.syntax.sorts import Sort
from algebra.syntax.terms import Const, Term

NATURAL, PROBABILITY = "natural", "probability"  # kinds that are no type
_TYPES = (int, Fraction, float, complex, str, bytes, tuple, list, set, frozenset)
_NAMES: dict[tuple[Any, ...], str] = {
    (int,): "n z int integer count index",
    (NATURAL,): "nat natural",
    (Fraction,): "q fraction rational",
    (float,): "r real float double",
    (PROBABILITY,): "prob probability",
    (complex,): "complex",
    (int, float): "num number scalar value score cost weight amount size length distance loss sum total",
    (str,): "str string word text",
    (tuple,): "tuple seq sequence",
    (list,): "list",
    (frozenset,): "set subset",
}
_SAMPLES: dict[Any, Any] = {
    **{int: 2, float: 0.5, str: "ab", tuple: (1, 2), frozenset: frozenset({1, 2})},
    **{NATURAL: 2, PROBABILITY: 0.5, Fraction: Fraction(1, 2), complex: 1j, list: [1, 2]},
}
_ANYTHING = (int, float, str, tuple, frozenset)
_MAX_CALLS = 125  # to find arguments of other sorts that an operator takes


def kinds_of(algebra: Algebra, sort: Sort, subterms: Sequence[Term], floats: bool) -> list[Any]:
    """The kind of value that the sort most likely holds, and then the others that it may hold just as well.

    Annotations and constants settle it. Else the sort's name does, as far as the operators take such values. `floats`
    says that a tolerance was given, which only floats need.
    """
    operators = [operator for operator in algebra.operators.values() if sort in operator.symbol.arguments]
    if shown := _annotated(sort, operators) or _of_constants(algebra, sort, subterms):
        return [shown]
    named = next(filter(None, map(_named, sort.lineage())), ())
    if floats and (float in named or sort.name == "N"):  # N is also the customary name for any number
        named = (float, int)
    kinds = [kind for kind in named if all(_takes(operator, sort, kind, closed=False) for operator in operators)]
    kinds = kinds or [kind for kind in _ANYTHING if all(_takes(op, sort, kind, closed=True) for op in operators)]
    if floats and float in kinds:
        return [float]
    if int not in kinds:
        return [*kinds, *named, int][:1]
    divides = any(operator.trace and operator.trace.primitives & {"mod", "floordiv"} for operator in operators)
    return [int] if divides else [kind for kind in kinds if kind in (int, float, str)]  # strings speak for sequences


def _named(sort: Sort) -> tuple[Any, ...]:
    """By the last word of the name, so that `WordCount` is a count and `int_lists` are lists."""
    word = ["", *re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", sort.name)][-1].lower()
    return next((kinds for kinds, words in _NAMES.items() if {word, word.removesuffix("s")} & {*words.split()}), ())


def _takes(operator: Operator, sort: Sort, kind: Any, closed: bool) -> bool:
    """Whether the operator accepts values of this kind for the sort, and, if `closed`, gives such values for it."""
    arguments, sample = operator.symbol.arguments, _SAMPLES[kind]
    options = {other: other.values[:1] if other.values else [_SAMPLES[k] for k in _ANYTHING] for other in arguments}
    options[sort] = [sample]
    for choice in itertools.islice(itertools.product(*options.values()), _MAX_CALLS):
        chosen = {
            other: value[:] if type(value) is list else value for other, value in zip(options, choice, strict=True)
        }
        try:
            result = operator.function(*(chosen[other] for other in arguments))
        except (TypeError, AttributeError):
            continue
        except Exception:  # the operator is partial, which the check will show
            return True
        like = numbers.Number if isinstance(sample, numbers.Number) else kind
        if not closed or operator.symbol.result != sort or isinstance(result, like):
            return True
    return False


def _annotated(sort: Sort, operators: Sequence[Operator]) -> Any:
    for operator in operators:
        for declared, annotation in zip(operator.symbol.arguments, _annotations(operator.function), strict=False):
            if declared == sort and annotation is not None:
                return annotation
    return None


def _annotations(function: Any) -> Iterator[Any]:
    """Those that can be drawn. Under postponed evaluation they are text, which is looked up and never run."""
    if not inspect.isfunction(function):
        return
    known = {**function.__globals__, **{kind.__name__: kind for kind in _TYPES}}
    for parameter in inspect.signature(function).parameters.values():
        annotation = parameter.annotation
        if parameter.name == "self":
            annotation = function.__qualname__.rpartition(".")[0]
        annotation = known.get(annotation.strip("'\"")) if isinstance(annotation, str) else annotation
        yield annotation if (typing.get_origin(annotation) or annotation) in _TYPES or fields_of(annotation) else None


def fields_of(kind: Any) -> dict[str, Any]:
    """The types of a class's arguments, if all are annotated, as a dataclass's are."""
    if not isinstance(kind, type) or inspect.isabstract(kind):
        return {}
    try:
        parameters = inspect.signature(kind).parameters.values()
    except (TypeError, ValueError):
        return {}
    known = {own.__name__: own for own in _TYPES}
    named = [own for own in parameters if own.kind in (own.POSITIONAL_OR_KEYWORD, own.KEYWORD_ONLY)]
    if len(named) < len(parameters) or any(own.annotation is own.empty for own in named):
        return {}
    return {p.name: known.get(p.annotation, ...) if isinstance(p.annotation, str) else p.annotation for p in named}


def _of_constants(algebra: Algebra, sort: Sort, subterms: Sequence[Term]) -> Any:
    """The type of the sort's constants. A whole number or an infinity may stand for any kind of number."""
    constants = [term.value for term in subterms if isinstance(term, Const) and term.sort == sort]
    for operator in algebra.operators.values():
        if not operator.symbol.arity and operator.symbol.result == sort:
            try:
                constants.append(operator())
            except InputError:  # a law that uses this constant reports it
                continue
    if not all(type(value) in (*_TYPES, bool) for value in constants):
        return None
    return next((type(c) for c in constants if type(c) not in (int, bool) and c not in (math.inf, -math.inf)), None)
