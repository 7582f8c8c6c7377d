"""Words, and many of them as arrays."""

from __future__ import annotations

import reprlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from algebra import InputError

Word = str | Sequence[str]  # a string has one symbol for each character


@dataclass(frozen=True, eq=False)
class Words:
    """Word i is `codes[offsets[i] : offsets[i + 1]]`, as positions in the sorted `alphabet`."""

    alphabet: tuple[str, ...]
    codes: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, words: Iterable[Word]) -> Words:
        listed = as_list(words, "words")
        kinds = set(map(type, listed))
        for kind in kinds:
            if not issubclass(kind, str | list | tuple | np.ndarray):
                wrong = next(word for word in listed if type(word) is kind)
                raise InputError(f"a word is a string or a list of symbols, not {reprlib.repr(wrong)}")
        offsets = offsets_of(np.fromiter(map(len, listed), np.int64, len(listed)))
        if kinds <= {str}:
            points = np.frombuffer("".join(listed).encode("utf-32-le", "surrogatepass"), np.uint32)
            used = np.zeros(int(points.max(initial=0)) + 1, bool)
            used[points] = True
            return cls(tuple(map(chr, np.flatnonzero(used))), (used.cumsum(dtype=np.int32) - 1)[points], offsets)
        try:
            names = {symbol: symbol_name(symbol) for symbol in set(chain.from_iterable(listed))}
        except TypeError as error:
            raise InputError(f"a symbol is a string ({error})") from None
        alphabet = tuple(sorted(set(names.values())))
        code = dict(zip(names, positions(names.values(), alphabet).tolist(), strict=True))
        return cls(alphabet, np.fromiter(map(code.get, chain.from_iterable(listed)), np.int32, offsets[-1]), offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> Word:
        return spell(self.codes[self.offsets[row] : self.offsets[row + 1]].tolist(), self.alphabet)


def as_list(values: Any, what: str) -> list[Any]:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise InputError(f"the {what} are a list, not {reprlib.repr(values)}")
    return values.tolist() if hasattr(values, "tolist") else list(values)


def symbol_name(symbol: Any) -> str:
    """Whole numbers stand for their digits, so that [0, 1] and "01" are one word."""
    if isinstance(symbol, bool) or not isinstance(symbol, str | int | np.integer) or symbol == "":
        raise InputError(f"a symbol is a non-empty string or a whole number, not {reprlib.repr(symbol)}")
    return str(symbol)


def positions(symbols: Iterable[str], alphabet: Sequence[str]) -> np.ndarray:
    """Where each symbol stands in `alphabet`, or -1."""
    place = {symbol: position for position, symbol in enumerate(alphabet)}
    return np.array([place.get(symbol, -1) for symbol in symbols], np.int32)


def offsets_of(counts: np.ndarray) -> np.ndarray:
    return np.concatenate([np.zeros(1, np.int64), counts.cumsum()])


def spell(codes: Iterable[int], alphabet: Sequence[str]) -> Word:
    return compact([alphabet[code] for code in codes])


def compact(symbols: Sequence[str]) -> Word:
    """A string if each symbol is one character, and otherwise a tuple."""
    text = "".join(symbols)
    return text if len(text) == len(symbols) else tuple(symbols)


def show(word: Word) -> str:
    """A word in a message."""
    return reprlib.repr(word if isinstance(word, str) else list(word))
