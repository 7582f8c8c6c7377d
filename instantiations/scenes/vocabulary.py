"""The predicates that descriptions use, and the groups that they form."""

from __future__ import annotations

import difflib
import re
import unicodedata
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from algebra import InputError
from instantiations.common.text import listing

# A name, plain or in backticks, before brackets that hold no further ones.
USE = re.compile(r"((?<![\w'])[^\W\d][\w']*|`(?:[^`]|``)+`)\s*\[([^\[\]]*)\]")
MAX_ARITY = 4
_ENOUGH = 10  # descriptions, for the groups to show that they are meant to name everything, or a word that it is common
_FEW_SLIPS = 20
_COMPARED = 100  # of the rarest names, with as many of the commonest

Groups = dict[str, list[str]]


def uses(formula: str) -> Iterator[tuple[str, int]]:
    """The name and the number of arguments of each predicate in the text. The parser has the last word."""
    for name, arguments in USE.findall(formula):
        yield name[1:-1].replace("``", "`") if name[0] == "`" else name, arguments.count(",") + 1


def checked_groups(groups: Any) -> Groups:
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


def arities_of(formulas: Sequence[str], groups: Groups, declared: Any = None) -> dict[str, int]:
    """The known predicates. Each has its commonest number of arguments, so that the odd use is the one refused.

    Without `declared` names every name is known, but for what can only be a slip. What may be one gets a note.
    """
    counts: dict[str, Counter[int]] = defaultdict(Counter)
    for formula in formulas:
        for name, arity in dict.fromkeys(uses(formula)):
            counts[name][arity] += 1
    arities = {}
    for names in groups.values():
        votes = sum((counts.get(name, Counter()) for name in names), Counter[int]())
        arities.update(dict.fromkeys(names, _commonest(votes)))
    if declared is None:
        others = {name: _commonest(votes) for name, votes in counts.items() if name not in arities}
        used = {name: counts[name].total() for name in others}
        slips = _slips(others, used, arities, len(formulas))
        doubts = [] if slips else _doubts(used, list(arities), len(formulas))
        if doubts:
            listed = listing(doubts, shown=str)
            advice = 'if they are meant, list the names under "predicates"'
            warnings.warn(f"learned as predicates of their own: {listed}; {advice}", stacklevel=3)
        arities.update({name: arity for name, arity in others.items() if name not in slips})
    elif isinstance(declared, list | tuple) and all(isinstance(name, str) for name in declared):
        arities.update({name: _commonest(counts[name]) for name in declared if name in counts and name not in arities})
    else:
        raise InputError("predicates must be a list of names")
    return {name: min(arity, MAX_ARITY) for name, arity in arities.items()}


def _commonest(votes: Counter[int]) -> int:
    return max(votes, key=votes.__getitem__, default=1)


def _slips(others: Mapping[str, int], used: Mapping[str, int], grouped: Mapping[str, int], total: int) -> set[str]:
    """Of the names outside the groups, those that are hardly meant as words of their own. Both come with arities."""
    spellings = {_folded(name): name for name in grouped}
    ranked = sorted(others, key=lambda name: -used[name])
    slips = {name for name in ranked if spellings.setdefault(_folded(name), name) != name}
    unary, once = {name for name in others if others[name] == 1}, {name for name in others if used[name] == 1}
    if grouped and len(unary) == 1 and total >= _ENOUGH:
        slips |= once & unary
    if len(once) <= _FEW_SLIPS:  # more are the long tail of a vocabulary
        known = {**grouped, **{name: others[name] for name in others if used[name] >= _ENOUGH}}
        slips |= {name for name in once if _like(name, [word for word in known if known[word] == others[name]])}
    return slips


def _doubts(used: Mapping[str, int], grouped: list[str], total: int) -> list[str]:
    """The names that are like a grouped or a far commoner word, and those that a long file uses once."""
    ranked = sorted(used, key=used.__getitem__)
    doubts = {}
    for name in ranked[:_COMPARED]:
        commoner = [word for word in ranked[-_COMPARED:] if used[word] >= 3 * used[name]]
        if used[name] < _ENOUGH and (word := _like(name, grouped + commoner)):
            doubts[name] = f"{name!r} (like {word!r})"
    once = [f"{name!r} (used once)" for name in ranked if used[name] == 1 and name not in doubts and total >= _ENOUGH]
    return [*doubts.values(), *once]


def _like(name: str, words: list[str]) -> str | None:
    """A word that a slip of the fingers would turn into the name. `tall` is not like `small`."""
    plain, own = {_folded(word): word for word in words}, _folded(name)
    as_long = [word for word in plain if len(word) == len(own)]
    close = difflib.get_close_matches(own, plain, 1, 0.8) or difflib.get_close_matches(own, as_long, 1, 0.66)
    return plain[close[0]] if close else None


def _folded(name: str) -> str:
    """One letter keeps its case, as in mathematics."""
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", name).casefold()) if len(name) > 1 else name
