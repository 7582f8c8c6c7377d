"""The errors that a user can cause. Each message names the cause and the place."""

import difflib
import reprlib
from collections.abc import Iterable


class AlgebraError(Exception):
    """Base of every error that this library raises on purpose."""


class InputError(AlgebraError, ValueError):
    """A definition, an example or a file is wrong."""


class SortError(InputError, TypeError):
    """A term is ill-typed."""


class ParseError(InputError):
    """Text is not a term."""


class OperatorError(InputError):
    """A user's operator raised, or returned something unusable."""


class LimitError(AlgebraError):
    """The job is past a stated limit of size."""


class Unsatisfiable(AlgebraError):
    """No candidate satisfies the examples or the laws."""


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
