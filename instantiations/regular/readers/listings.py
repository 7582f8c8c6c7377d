"""Files that list words as symbols with spaces between them: Abbadingo, PAutomaC and StaMinA."""

import re
import reprlib
from array import array
from collections.abc import Iterator

from algebra import InputError
from instantiations.regular.automata.words import compact
from instantiations.regular.readers.layout import Listing

_ABBADINGO = {"1": True, "0": False, "-1": None}
_STAMINA = {"+": True, "-": False, "?": None}
_BLOCK = 1 << 16
_MAX_DECLARED = 1 << 16  # A header with more symbols is taken as a bound, not as the alphabet 0, 1, 2, ...


def numbered(text: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank."""
    start, first = 0, 1
    while start < len(text):  # a block at a time, since a list of all lines would be larger than the text
        end = text.find("\n", start + _BLOCK)
        lines = text[start : len(text) if end < 0 else end].split("\n")
        yield from ((number, line) for number, line in enumerate(lines, first) if line and not line.isspace())
        start, first = len(text) if end < 0 else end + 1, first + len(lines)


def abbadingo(text: str, labelled: bool = True) -> Listing:
    """A header `count alphabet_size`, and then `label length symbol...`. PAutomaC's format has no label."""
    lines, name = numbered(text), "an Abbadingo" if labelled else "a PAutomaC"
    top, header = next(lines)
    if not (sizes := re.fullmatch(r"\s*([0-9]{1,18})\s+([0-9]{1,18})\s*", header)):
        raise InputError(f"line {top}: {name} file begins with `count alphabet_size`, not {reprlib.repr(header)}")
    count, size, seen = int(sizes[1]), int(sizes[2]), 0
    alphabet: set[str] = set()
    words, labels, numbers = [], [], array("q")
    for seen, (number, line) in enumerate(lines, 1):
        label, *rest = line.split() if labelled else ("-1", *line.split())
        symbols = rest[1:]
        if label not in _ABBADINGO or not rest or not rest[0].isdecimal() or len(rest[0]) > 18:
            expected = "a label (1, 0 or -1) and a length" if labelled else "a length"
            raise InputError(f"line {number}: expected {expected}, not {reprlib.repr(line)}")
        if int(rest[0]) != len(symbols):
            raise InputError(f"line {number}: the length is given as {rest[0]}, but {len(symbols)} symbols follow")
        alphabet.update(symbols)
        if len(alphabet) > size:
            raise InputError(
                f"line {number}: this makes {len(alphabet)} symbols, but the header on line {top} says {size}"
            )
        if seen > count:
            raise InputError(f"line {number}: this is string {seen}, but the header on line {top} says {count}")
        words.append(compact(symbols))
        labels.append(_ABBADINGO[label])
        numbers.append(number)
    if seen < count:
        raise InputError(f"line {top}: the header says {count} strings, but the file has {seen}")
    declared = [str(code) for code in range(size if size <= _MAX_DECLARED else 0)]
    return Listing(words, labels, numbers, not labelled, declared if alphabet.issubset(declared) else ())


def stamina(text: str) -> Listing:
    """A sign for the label, and then the symbols."""
    words, labels, numbers = [], [], array("q")
    for number, line in numbered(text):
        sign, *symbols = line.split()
        if sign not in _STAMINA:
            raise InputError(
                f"line {number}: a StaMinA line begins with +, - or ? and a space, not {reprlib.repr(sign)}"
            )
        words.append(compact(symbols))
        labels.append(_STAMINA[sign])
        numbers.append(number)
    return Listing(words, labels, numbers)
