"""Words, and many of them as arrays."""

from __future__ import annotations

import reprlib
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import TypeVar

import numpy as np

from algebra import InputError
from algebra.typing import Value

State = TypeVar("State", bound=Hashable)  # as a user names it
Word = str | Sequence[str]  # a string has one symbol for each character


@dataclass(frozen=True, eq=False)
class Words:
    """Word i is `codes[offsets[i] : offsets[i + 1]]`, as positions in the sorted `alphabet`."""

    alphabet: tuple[str, ...]
    codes: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, words: Iterable[Word], gaps: bool = False) -> Words:
        """From strings or lists of symbols. With `gaps`, a symbol may be None, and gets the code -1."""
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
        number: dict[object, int] = defaultdict(count().__next__)  # Symbols are numbered as they first appear.
        try:
            drawn = np.fromiter(map(number.__getitem__, chain.from_iterable(listed)), np.int32, offsets[-1])
        except TypeError as error:
            raise InputError(f"a symbol is a string ({error})") from None
        names = [None if gaps and symbol is None else symbol_name(symbol) for symbol in number]
        alphabet = tuple(sorted({name for name in names if name is not None}))
        return cls(alphabet, positions(names, alphabet)[drawn], offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def select(self, rows: np.ndarray) -> Words:
        """The words at these places, over the same alphabet."""
        lengths = np.diff(self.offsets)[rows]
        offsets = offsets_of(lengths)
        places = np.repeat(self.offsets[rows] - offsets[:-1], lengths) + np.arange(offsets[-1])
        return Words(self.alphabet, self.codes[places], offsets)

    def over(self, symbols: Iterable[str]) -> Words:
        """The same words over an alphabet with further symbols."""
        alphabet = tuple(sorted({*self.alphabet, *symbols}))
        return Words(alphabet, positions(self.alphabet, alphabet)[self.codes], self.offsets)

    def __getitem__(self, row: int) -> Word:
        return spell(self.codes[self.offsets[row] : self.offsets[row + 1]].tolist(), self.alphabet)


def as_list(values: object, what: str) -> list[Value]:
    """Any collection but a string as a list. `what` names it in the error."""
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise InputError(f"the {what} are a list, not {reprlib.repr(values)}")
    return values.tolist() if hasattr(values, "tolist") else list(values)


def symbol_name(symbol: object) -> str:
    """Whole numbers stand for their digits, so that [0, 1] and "01" are one word."""
    if isinstance(symbol, bool) or not isinstance(symbol, str | int | np.integer) or symbol == "":
        raise InputError(f"a symbol is a non-empty string or a whole number, not {reprlib.repr(symbol)}")
    return str(symbol)


def positions(symbols: Iterable[str | None], alphabet: Sequence[str]) -> np.ndarray:
    """Where each symbol stands in `alphabet`, or -1."""
    place: dict[str | None, int] = {symbol: position for position, symbol in enumerate(alphabet)}
    return np.array([place.get(symbol, -1) for symbol in symbols], np.int32)


def offsets_of(counts: np.ndarray) -> np.ndarray:
    """Where runs of these lengths begin, and where the last one ends."""
    return np.concatenate([np.zeros(1, np.int64), counts.cumsum()])


def spell(codes: Iterable[int], alphabet: Sequence[str]) -> Word:
    """The word with these positions in the alphabet."""
    return compact([alphabet[code] for code in codes])


def compact(symbols: Sequence[str]) -> Word:
    """A string if each symbol is one character, and otherwise a tuple."""
    text = "".join(symbols)
    return text if len(text) == len(symbols) else tuple(symbols)


def show(word: Word) -> str:
    """A word in a message."""
    return reprlib.repr(word if isinstance(word, str) else list(word))
