"""Text that looks alike is alike: `é` may be saved as one character, or as `e` and an accent."""

import unicodedata
from collections.abc import Sequence

from instantiations.regular.automata.words import Word, compact, show
from instantiations.regular.readers.layout import Listing, note


def composed(word: Word) -> Word:
    """The word in Unicode's composed form, NFC."""
    if isinstance(word, str):
        return unicodedata.normalize("NFC", word)
    return compact([unicodedata.normalize("NFC", name) if isinstance(name, str) else str(name) for name in word])


def composed_names(names: Sequence[str]) -> list[str]:
    """Each name in the composed form."""
    form = {name: unicodedata.normalize("NFC", name) for name in set(names)}
    return [form[name] for name in names]


def in_one_form(listing: Listing) -> Listing:
    """The listing with its words composed, unless its labels tell two forms of a word apart."""
    words = [composed(word) for word in listing.words]
    first: dict[Word, int] = {}
    for row, (word, label) in enumerate(zip(words, listing.labels, strict=True)):
        other = row if label is None else first.setdefault(word, row)
        if listing.labels[other] != label and listing.words[other] != listing.words[row]:
            note(
                f"lines {listing.lines[other]} and {listing.lines[row]}: the two words {show(word)} differ only in "
                "Unicode form; since their labels differ too, the forms are kept apart"
            )
            return listing
    return listing._replace(words=words)
