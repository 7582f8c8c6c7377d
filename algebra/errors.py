"""The errors that a user can cause. Each message names the cause and the place."""

import difflib
import reprlib
from collections.abc import Iterable


class AlgebraError(Exception):
    """Base of every error that this library raises on purpose.

    >>> from algebra import Algebra
    >>> try:
    ...     Algebra().parse("f[")
    ... except AlgebraError as error:
    ...     print(type(error).__name__)
    ParseError
    """


class InputError(AlgebraError, ValueError):
    """A definition, an example or a file is wrong.

    >>> from algebra import ModelFile
    >>> ModelFile.read("absent.model")
    Traceback (most recent call last):
    algebra.errors.InputError: cannot read the model absent.model: there is no such file
    """


class SortError(InputError, TypeError):
    """A term is ill-typed.

    >>> from algebra import Sort, Symbol, Var
    >>> Symbol("length", (Sort("Word"),), Sort("N"))(Var("x", Sort("Image")))
    Traceback (most recent call last):
    algebra.errors.SortError: ...
    """


class ParseError(InputError):
    """Text is not a term.

    >>> from algebra import Algebra
    >>> Algebra().parse("f[")
    Traceback (most recent call last):
    algebra.errors.ParseError: ...
    """


class OperatorError(InputError):
    """A user's operator raised, or returned something unusable.

    >>> from algebra import Algebra, Examples, Sort, Task, Var
    >>> A, x = Algebra(), Var("x", Sort("N"))
    >>> inverse = A.define("inverse", [x.sort], x.sort, lambda a: 1 / a)
    >>> Task(A).value(Examples(inverse(x), {x: [0]}))
    Traceback (most recent call last):
    algebra.errors.OperatorError: ...inverse(0) raised ZeroDivisionError...
    """


class LimitError(AlgebraError):
    """The job is past a stated limit of size.

    >>> from algebra import Sort
    >>> Sort("Huge", range(10**12))
    Traceback (most recent call last):
    algebra.errors.LimitError: ...
    """


class Unsatisfiable(AlgebraError):
    """No candidate satisfies the examples or the laws.

    >>> from algebra import Algebra, Choice, Examples, Sort, Task, Var, laws
    >>> A, x = Algebra(), Var("x", Sort("Bit", [0, 1]))
    >>> f = A.hole("f", [x.sort, x.sort], x.sort, Choice({"first": lambda a, b: a}))
    >>> Task(A).fit(Examples(f(x, x), {x: [0, 1]}), laws=[laws.commutative(f)])
    Traceback (most recent call last):
    algebra.errors.Unsatisfiable: ...
    """


def brief(value: object) -> str:
    """A value as one short line of a message."""
    try:
        return " ".join(reprlib.repr(value).split())
    except ValueError:  # Python refuses to print a whole number of thousands of digits
        return f"<a very large {type(value).__name__}>"


def counted(count: int, noun: str) -> str:
    """A number with its noun, such as "1 hole" or "2 holes"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """The message for a name that is not among `known`."""
    names = list(known)
    close = difflib.get_close_matches(str(name), names, n=1)
    if close:
        return f"unknown {kind} {name!r}; did you mean {close[0]!r}?"
    listed = ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
    return f"unknown {kind} {name!r}" + (f"; choose from {listed}" if names else "")
