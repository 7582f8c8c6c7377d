"""The predicates that descriptions use, and the groups that they form."""

from __future__ import annotations

import difflib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from algebra import Doubt, InputError
from instantiations.common.text import listing

# A name, plain or in backticks, before brackets that hold no further ones.
USE = re.compile(r"((?<![\w'])[^\W\d][\w']*|`(?:[^`]|``)+`)\s*\[([^\[\]]*)\]")
MAX_ARITY = 4
_ENOUGH = 3  # descriptions that use a word
_NAMED = 8  # words in one doubt

Groups = dict[str, list[str]]


def uses(formula: str) -> Iterator[tuple[str, int]]:
    """The name and the number of arguments of each predicate in the text. The parser has the last word."""
    for name, arguments in USE.findall(formula):
        yield name[1:-1].replace("``", "`") if name[0] == "`" else name, arguments.count(",") + 1


def checked_groups(groups: object) -> Groups:
    if groups is None:
        return {}
    if not isinstance(groups, Mapping):
        raise InputError('groups has the form {"color": ["red", "blue"], ...}')
    owners: dict[str, str] = {}
    for group, names in groups.items():
        if not isinstance(names, list | tuple) or not all(isinstance(name, str) and name for name in names):
            raise InputError(f"the group {group} must be a list of predicates' names")
        if len(names) < 2:
            raise InputError(f"the group {group} needs two predicates or more, since every object has one of them")
        for name in names:
            if name in owners:
                raise InputError(f"{name} stands twice in the groups: in {owners[name]} and in {group}")
            owners[name] = group
    return {str(group): list(names) for group, names in groups.items()}


def arities_of(formulas: Sequence[str], groups: Groups, declared: Sequence[str] | None = None) -> dict[str, int]:
    """The predicates in the groups, and those that are used or, if some are `declared`, those of them that are used.

    Each has its commonest number of arguments, so that the odd use is the one that is refused.
    """
    if declared is not None and not (isinstance(declared, list | tuple) and all(isinstance(n, str) for n in declared)):
        raise InputError("predicates must be a list of names")
    counts: dict[str, Counter[int]] = defaultdict(Counter)
    for formula in formulas:
        for name, arity in dict.fromkeys(uses(formula)):
            counts[name][arity] += 1
    arities = {}
    for names in groups.values():
        votes = sum((counts.get(name, Counter()) for name in names), Counter[int]())
        arities.update(dict.fromkeys(names, _commonest(votes)))
    for name in counts if declared is None else declared:
        if name in counts and name not in arities:
            arities[name] = _commonest(counts[name])
    return arities


def _commonest(votes: Counter[int]) -> int:
    return min(max(votes, key=votes.__getitem__, default=1), MAX_ARITY)


def doubts_about_words(formulas: Sequence[str], words: Sequence[str], groups: Groups) -> Iterator[Doubt]:
    """Words that are used too seldom to be learned, and words that may be one word written in two ways."""
    mentions = Counter(name for formula in formulas for name in dict(uses(formula)))
    if rare := [word for word in words if 0 < mentions[word] < _ENOUGH]:
        common = [word for word in words if mentions[word] >= _ENOUGH]

        def with_likeness(word: str) -> str:
            close = difflib.get_close_matches(word, common, 1, 0.7)
            return f"{word} (like {close[0]})" if close else word

        finding = f"fewer than three descriptions use {listing(rare, _NAMED, with_likeness)}"
        yield Doubt("rare words", finding, "add descriptions that do, or correct what is misspelt")
    unused = [word for word in words if not mentions[word]]
    alone = {left[0] for names in groups.values() if len(left := [name for name in names if name in unused]) == 1}
    if unused := [word for word in unused if word not in alone]:  # the last word of a group is what the others are not
        finding = f"no description uses {listing(unused, _NAMED, str)}, so the model's values for them mean nothing"
        yield Doubt("unused words", finding, "add descriptions that do, or take them out of their groups")
    spellings = defaultdict(list)
    for word in words:
        if len(word) > 1:  # a single letter keeps its case, as in mathematics
            spellings[re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", word).casefold())].append(word)
    if twins := [" and ".join(alike) for alike in spellings.values() if len(alike) > 1]:
        finding = f"{listing(twins, _NAMED, str)} were learned as different predicates"
        yield Doubt("spelling", finding, "if they are one word, write it in one way")
