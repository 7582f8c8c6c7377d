"""Files that list words as symbols with spaces between them: Abbadingo and StaMinA."""

import re
import reprlib
from collections.abc import Iterator

from algebra import InputError
from instantiations.regular.automata.words import Word, compact

Row = tuple[int, Word, bool | None]  # a line, its word, and its label if it has one

_ABBADINGO = {"1": True, "0": False, "-1": None}
_STAMINA = {"+": True, "-": False, "?": None}
_BLOCK = 1 << 16


def numbered(text: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank."""
    start, first = 0, 1
    while start < len(text):  # a block at a time, since a list of all lines would be larger than the text
        end = text.find("\n", start + _BLOCK)
        lines = text[start : len(text) if end < 0 else end].split("\n")
        yield from ((number, line) for number, line in enumerate(lines, first) if line and not line.isspace())
        start, first = len(text) if end < 0 else end + 1, first + len(lines)


def abbadingo(text: str) -> Iterator[Row]:
    lines = numbered(text)
    top, header = next(lines)
    if not (sizes := re.fullmatch(r"\s*([0-9]{1,18})\s+([0-9]{1,18})\s*", header)):
        raise InputError(f"line {top}: an Abbadingo file begins with `count alphabet_size`, not {reprlib.repr(header)}")
    count, size, seen = int(sizes[1]), int(sizes[2]), 0
    alphabet: set[str] = set()
    for seen, (number, line) in enumerate(lines, 1):
        label, *rest = line.split()
        symbols = rest[1:]
        if label not in _ABBADINGO or not rest or not rest[0].isdecimal() or len(rest[0]) > 18:
            raise InputError(f"line {number}: expected a label (1, 0 or -1) and a length, not {reprlib.repr(line)}")
        if int(rest[0]) != len(symbols):
            raise InputError(f"line {number}: the length is given as {rest[0]}, but {len(symbols)} symbols follow")
        alphabet.update(symbols)
        if len(alphabet) > size:
            raise InputError(
                f"line {number}: this makes {len(alphabet)} symbols, but the header on line {top} says {size}"
            )
        if seen > count:
            raise InputError(f"line {number}: this is string {seen}, but the header on line {top} says {count}")
        yield number, compact(symbols), _ABBADINGO[label]
    if seen < count:
        raise InputError(f"line {top}: the header says {count} strings, but the file has {seen}")


def stamina(text: str) -> Iterator[Row]:
    for number, line in numbered(text):
        sign, *symbols = line.split()
        if sign not in _STAMINA:
            raise InputError(
                f"line {number}: a StaMinA line begins with +, - or ? and a space, not {reprlib.repr(sign)}"
            )
        yield number, compact(symbols), _STAMINA[sign]
