"""The predicates that descriptions use, and the groups that they form."""

from __future__ import annotations

import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from algebra import InputError

# A name, plain or in backticks, before brackets that hold no further ones.
USE = re.compile(r"((?<![\w'])[^\W\d][\w']*|`(?:[^`]|``)+`)\s*\[([^\[\]]*)\]")
MAX_ARITY = 4
_ENOUGH = 10  # descriptions, for the groups to show that they are meant to name everything, or a word that it is common
_FEW_SLIPS = 20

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

    Without `declared` names every name is known, but for what can only be a slip.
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
        slips = _slips(others, counts, list(arities), len(formulas))
        arities.update({name: arity for name, arity in others.items() if name not in slips})
    elif isinstance(declared, list | tuple) and all(isinstance(name, str) for name in declared):
        arities.update({name: _commonest(counts[name]) for name in declared if name in counts and name not in arities})
    else:
        raise InputError("predicates must be a list of names")
    return {name: min(arity, MAX_ARITY) for name, arity in arities.items()}


def _commonest(votes: Counter[int]) -> int:
    return max(votes, key=votes.__getitem__, default=1)


def _slips(others: Mapping[str, int], counts: Mapping[str, Counter[int]], grouped: list[str], total: int) -> set[str]:
    """Of the names outside the groups, those that are hardly meant as words of their own."""
    unary = {name for name, arity in others.items() if arity == 1}
    once = {name for name in others if counts[name].total() == 1}
    common = [name for name in others if counts[name].total() >= _ENOUGH]
    lowered = {name.lower() for name in grouped}
    slips = {name for name in others if name.lower() in lowered}
    if grouped and len(unary) == 1 and total >= _ENOUGH:
        slips |= once & unary
    if len(once) <= _FEW_SLIPS:  # more are the long tail of a vocabulary
        slips |= {name for name in once if _resembles(name, grouped, 0.66) or _resembles(name, common, 0.75)}
    return slips


def _resembles(name: str, words: list[str], cutoff: float) -> bool:
    return bool(difflib.get_close_matches(name.lower(), [word.lower() for word in words], 1, cutoff))
