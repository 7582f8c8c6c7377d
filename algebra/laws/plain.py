"""Laws about plain functions and classes, for which nobody has set up an algebra."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias, TypeVar, cast, get_args, get_origin

from algebra.errors import InputError, brief
from algebra.laws.law import Law, Laws, flatten
from algebra.laws.values.annotations import name_of, says_nothing
from algebra.laws.values.signatures import UNKNOWN, Hint, signature_of
from algebra.semantics.algebra import Algebra
from algebra.syntax.sorts import Bool, Sort
from algebra.syntax.symbols import Symbol
from algebra.syntax.terms import Term
from algebra.typing import Function, Value

Subject: TypeAlias = Algebra | Function | Laws
"""What laws are about: an algebra, a class or a function. Laws that carry their functions may stand in its place."""
Claims: TypeAlias = Laws | Callable[..., Laws] | Iterable["Claims"]
"""Laws, or functions such as `semilattice` that state them about an operator."""

_Maker = TypeVar("_Maker", bound=Callable[..., Laws])
_OPERATORS = "add sub mul matmul truediv floordiv mod and or xor neg invert abs le lt"
_SPECIAL = {f"__{name}__": f"{name}_" if name in ("and", "or") else name for name in _OPERATORS.split()}
BINARY, UNARY, RELATION, ANY_ARITY = "Value Value Value", "Value Value", "Value Value Bool", "Value ..."


def takes_functions(**signatures: str) -> Callable[[_Maker], _Maker]:
    """Lets a maker of laws take plain functions in place of symbols. The laws then carry those as definitions.

    Each keyword names an argument, and gives the names of its argument sorts and then of its result sort.
    """

    def decorate(make: _Maker) -> _Maker:
        @functools.wraps(make)
        def with_functions(*args: object, **options: object) -> Laws:
            call, defined = inspect.signature(make).bind(*args, **options), Algebra()
            known = {"Bool": Bool}
            for parameter, sorts in signatures.items():  # a function beside a symbol takes that symbol's sorts
                if isinstance(symbol := call.arguments.get(parameter), Symbol):
                    known = dict(zip(sorts.split(), (*symbol.arguments, symbol.result), strict=False)) | known
            for parameter, sorts in signatures.items():
                given = call.arguments.get(parameter)
                if callable(given) and not isinstance(given, Symbol):
                    call.arguments[parameter] = _define(defined, given, parameter, _sorts(sorts, given, known))
            made = make(*call.args, **call.kwargs)
            definitions = tuple((op.symbol, op.function) for op in defined.operators.values())
            laws = [dataclasses.replace(law, definitions=definitions + law.definitions) for law in flatten(made)]
            if not definitions:
                return made
            return laws[0] if isinstance(made, Law) else laws

        return cast(_Maker, with_functions)

    return decorate


def algebra_and_laws(subject: Subject, laws: Any) -> tuple[Algebra, Any]:
    """The first two arguments of `check`, in whichever form, as an algebra and laws about it."""
    if isinstance(subject, Algebra):
        if laws is None:
            raise InputError("there are no laws to check")
        return subject, laws
    if laws is None and isinstance(subject, Law | list | tuple):
        return Algebra(), subject
    if laws is None or not callable(subject) or isinstance(subject, Symbol):
        raise InputError(
            f"laws are about an Algebra, such as `result.algebra`, or a class or a function, "
            f"not {brief(subject)} alone; write check(algebra, laws) or check(merge, laws.semilattice)"
        )
    listed = list(laws) if isinstance(laws, Iterable) and not isinstance(laws, str | Term) else [laws]
    if not isinstance(subject, type) and all(map(callable, listed)):  # a maker knows best which sorts a function has
        return Algebra(), [_applied(make, subject) for make in listed]
    algebra = algebra_of(subject)
    return algebra, [_applied(law, _main_symbol(algebra, subject)) if callable(law) else law for law in listed]


def algebra_of(subject: Function | Sequence[Function]) -> Algebra:
    """An algebra of a function, of several, or of the public methods and the operators of a class.

    There is one sort for each type in the annotations. What is not annotated has the type of the first argument.

    Args:
        subject: A class, a function, or a list of functions.

    >>> def longer(a: str, b: str) -> bool:
    ...     return len(a) > len(b)
    >>> algebra_of(longer).symbols["longer"]
    longer: str × str -> Bool
    """
    algebra = Algebra()
    if isinstance(subject, type):
        for base in subject.__mro__[:-1]:
            for name, member in vars(base).items():
                is_public = name in _SPECIAL or not name.startswith("_")
                if is_public and inspect.isfunction(member) and inspect.getattr_static(subject, name) is member:
                    _define_by_annotations(algebra, member, _SPECIAL.get(name, name), subject)
    else:
        for function in subject if isinstance(subject, list | tuple) else [subject]:
            if not callable(function) or isinstance(function, Symbol):
                raise InputError(f"laws are about an Algebra, a class or functions, not {brief(function)}")
            _define_by_annotations(algebra, function, "f", None)
    return algebra


def _main_symbol(algebra: Algebra, subject: Function) -> Symbol:
    """A function's symbol, or the one method of a class that takes two of its objects to a third."""
    symbols = list(algebra.symbols.values())
    if isinstance(subject, type):
        symbols = [symbol for symbol in symbols if symbol.arity == 2 and len({*symbol.arguments, symbol.result}) == 1]
    if len(symbols) != 1:
        example = symbols[0].name if symbols else "merge"
        raise InputError(f"say which method the laws are about, as in check({subject.__name__}.{example}, ...)")
    return symbols[0]


def _applied(make: Callable[..., Laws], op: Symbol | Function) -> Laws:
    try:
        inspect.signature(make).bind(op)
    except TypeError as error:
        name = getattr(make, "__name__", "law")
        raise InputError(f"{name} is {error}; write check(laws.{name}(...)) with all of them") from None
    return make(op)


def _define_by_annotations(algebra: Algebra, function: Function, name: str, owner: type | None) -> None:
    hints, result = signature_of(function, owner)
    hints = (hints + [UNKNOWN] * 2)[: _arity(function)] if len(hints) < 2 else hints[: _arity(function)]
    first = owner or next((hint for hint in hints if not says_nothing(hint)), UNKNOWN)
    if result is UNKNOWN and name in ("le", "lt"):
        result = bool
    is_missing = result is type(None) or says_nothing(result)
    types = [*(first if says_nothing(hint) else hint for hint in hints), first if is_missing else result]
    if owner is not None:
        types = [owner, *(owner if _is_generic_form(hint, owner) else hint for hint in types[1:])]
    _define(algebra, function, name, list(map(_sort_of_type, types)), named=owner is not None)


def _is_generic_form(hint: Hint, owner: type) -> bool:
    """Whether this is the class with its parameters left open, as `Register[T]` is."""
    return get_origin(hint) is owner and all(map(says_nothing, get_args(hint)))


def _sort_of_type(hint: Hint) -> Sort:
    if hint is bool:
        return Bool
    if says_nothing(hint):
        return Sort("Value")
    return Sort(hint.__name__ if isinstance(hint, type) else name_of(hint), type=hint)


def _sorts(names: str, function: Function, known: dict[str, Sort]) -> list[Sort]:
    words = ["Value"] * (_arity(function) + 1) if names == ANY_ARITY else names.split()
    return [known.get(word) or Sort(word) for word in words]


def _arity(function: Function) -> int:
    """How many arguments it needs. The likes of `max`, which take any number, count as binary."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return 2
    needed = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD) and p.default is p.empty]
    return max(len(needed), 2) if any(p.kind == p.VAR_POSITIONAL for p in parameters) else len(needed)


def _define(algebra: Algebra, function: Function, name: str, sorts: list[Sort], named: bool = False) -> Symbol:
    """Define it under its own name, if it has one that is free and `name` is only a fallback."""
    written = getattr(function, "__name__", "")
    written = _SPECIAL.get(written, written)
    if not named and written.isidentifier() and written not in algebra.symbols:
        name = written
    while name in algebra.symbols:
        name += "'"
    works_in_place = signature_of(function)[1] is type(None)
    return algebra.define(name, sorts[:-1], sorts[-1], _returning_first(function) if works_in_place else function)


@functools.lru_cache(maxsize=256)  # one wrapper for one function, so that laws about it can be checked together
def _returning_first(function: Function) -> Function:
    """A function that is annotated `-> None` works in place, so its result is what became of its first argument."""

    @functools.wraps(function)
    def in_place(first: Value, *others: Value) -> Value:
        function(first, *others)
        return first

    return in_place
