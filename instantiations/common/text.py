"""Users' text in what we show."""

import re
from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")

_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def listing(values: Sequence[T], most: int = 5, shown: Callable[[T], str] = repr) -> str:
    """The first few, for a message."""
    text = ", ".join(map(shown, values[:most]))
    return f"{text}, ..." if len(values) > most else text


def printable(value: object) -> str:
    """With escapes for the characters that a terminal obeys, and that SVG and fonts cannot hold."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(value))
