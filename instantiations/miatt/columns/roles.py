"""Which columns of a table hold the items, the sources and the labels. Files and data frames share these rules."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, TypedDict

from algebra import InputError
from instantiations.common.tables import Role, find_column, heading, is_index, numbered_alike
from instantiations.common.text import listing

_PERSON = "worker|annotator|rater|labell?er|judge|observer|coder"
_THING = "question|image|file|example|sample|instance|object|subject|case|patient|doc|document|unit"

ITEM = Role("item", ("task", "(item|task)(id|name)", "id", f"({_THING})(id|name)?"))
WORKER = Role("worker", ("annotator", f"({_PERSON})(id|name)?", "(source|user)(id)?"))
LABEL = Role("label", ("class", "labels|answer|response|rating|category|annotation|vote"))
RATERS, GOLD = Role("raters"), Role("gold")

_RATER = re.compile(f"({_PERSON}|reviewer|reader|expert).+")
_ANSWER = re.compile(
    "(gold(en)?|true|(ground)?truth|gt|majority|consensus|final|correct|actual|expected|reference|adjudicated)"
    "(label|class|vote|standard|answer)?|target"
)
_REMARK = re.compile(
    f"({_THING}|item|task|batch|group|round|wave|session|split|fold|set|site|condition|version|year|age|sex|gender"
    "|text|sentence|title|name|url|path|note|comment|remark|date|time(stamp)?|duration|second|status|flag|weight"
    "|confidence|certainty|difficulty|agreement|score|total|sum|count|mean|average|median|mode)s?(id|no|number)?"
)
_OTHER_DATA = re.compile("id|pred(icted|iction)?s?|solution|key|ref|conf|prob(ability)?|avg|created|updated|is|has|num")
_LABEL_WORD = re.compile("label|rating|answer|vote|score|grade|code")


class ColumnOptions(TypedDict, total=False):
    """The keywords that choose columns."""

    item: str | int | None
    worker: str | int | None
    label: str | int | None
    raters: Sequence[str | int] | None
    gold: str | int | None


class Chosen(NamedTuple):
    """The columns that the user has named, each by its name or by its number from 1."""

    item: str | int | None = None
    worker: str | int | None = None
    label: str | int | None = None
    raters: Sequence[str | int] | None = None
    gold: str | int | None = None

    def roles(self) -> list[Role]:
        """The roles by which a header is recognised."""
        named = [RATERS.choose(name) for name in self.raters or ()] + ([GOLD.choose(self.gold)] if self.gold else [])
        return [ITEM.choose(self.item), WORKER.choose(self.worker), LABEL.choose(self.label), *named]


class Layout(NamedTuple):
    """Places of columns. A table has `worker` and `label` if a row is a label, and `raters` if a row is an item."""

    item: int | None
    worker: int | None
    label: int | None
    raters: list[int]
    gold: int | None
    indices: tuple[int, ...] = ()  # the columns that number the rows, where no other names the items


def layout_of(header: Sequence[str], used: Sequence[int], chosen: Chosen) -> Layout:
    """The roles that the header and the options give to the `used` columns. What they leave unclear is refused."""
    if chosen.raters is not None and (isinstance(chosen.raters, str) or not len(chosen.raters)):
        raise InputError(f"{RATERS.option} is a list of columns")
    if chosen.raters is not None and (chosen.worker is not None or chosen.label is not None):
        raise InputError("give either raters, for a column from each source, or worker and label, for a row each label")
    taken: dict[int, str] = {}

    def take(role: Role) -> int | None:
        free = ["" if place in taken and role.chosen is None else name for place, name in enumerate(header)]
        place = find_column(free, role)
        if place is not None and place in taken:
            raise InputError(f"the column {header[place] or place + 1!r} is given as {taken[place]} and as {role.name}")
        if place is not None:
            taken[place] = role.name
        return place

    raters = [place for name in chosen.raters or () if (place := take(RATERS.choose(name))) is not None]
    gold = None if chosen.gold is None else take(GOLD.choose(chosen.gold))
    roles = chosen.roles()[: 1 if raters else 3]
    found = {role.name: take(role) for role in sorted(roles, key=lambda role: role.chosen is None)}
    item, worker, label = (found.get(role.name) for role in (ITEM, WORKER, LABEL))
    others = [place for place in used if place not in taken]
    if worker is not None or label is not None:
        if lacking := [role for role in roles if found[role.name] is None]:
            among = f" among {listing([header[place] for place in others], 12)}" if others else ""
            raise InputError(f"there is no column `{lacking[0].name}`{among}; choose one with {lacking[0].option}")
        return Layout(item, worker, label, [], gold)
    indices = []
    while others and any(header) and is_index(header[others[0]]):
        indices.append(others.pop(0))
    if not raters and any(header):
        _check_rater_names([header[place] for place in others])
    if item is None and indices:
        return Layout(indices[0], None, None, raters or others, gold, tuple(indices))
    return Layout(item, None, None, raters or others, gold)


def is_rater(name: str) -> bool:
    """Whether a column's name says that it is a source, as `Rater 2` does."""
    return bool(_RATER.fullmatch(heading(name)))


def _check_rater_names(names: list[str]) -> None:
    """Every other column is a source, unless its name, or its difference from the other names, says otherwise."""
    advice = f"list the sources with {RATERS.option}"
    for name, times in Counter(names).items():
        if not name:
            raise InputError(f"a column has no name; name it, or {advice}")
        if times > 1:
            raise InputError(f"two columns are named {name!r}")
        if _ANSWER.fullmatch(heading(name)):
            raise InputError(f"{name!r} seems to hold answers; use them with {GOLD.option}, or {advice}")
    if unclear := _unlike_the_others(names) or _named_as_data(names):
        raise InputError(f"the column {unclear[0]!r} may be no source; {advice}, and the items with {ITEM.option}")


def _words(name: str) -> list[str]:
    """The parts of a name such as `rater1_confidence` or `createdAt`, in lower case."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def _unlike_the_others(names: list[str]) -> list[str]:
    """Where several names follow one pattern, as `r1` and `r2` or `ann_label` and `bob_label` do, those that do not."""
    numbered, raters = numbered_alike(names), [name for name in names if is_rater(name)]
    stems = {name: re.sub(r"(\d+|[\W_][a-z])$", "", name.lower()) for name in numbered}
    series = [name for name in numbered if stems[name] == stems[numbered[0]]]
    labelled = [name for name in names if _words(name)[1:] and any(map(_LABEL_WORD.fullmatch, _words(name)))]
    for alike in (raters, series, labelled):
        if len(alike) > 1:
            return [name for name in names if name not in alike]
    return []


def _named_as_data(names: list[str]) -> list[str]:
    """The names with a word for an answer or a remark. A word that all have, as in `score_ann`, tells nothing."""
    shared = set.intersection(*(set(_words(name)) for name in names)) if len(names) > 1 else set()

    def says_so(word: str) -> bool:
        return any(pattern.fullmatch(word) for pattern in (_ANSWER, _REMARK, _OTHER_DATA))

    return [name for name in names if any(map(says_so, {heading(name), *_words(name)} - shared))]
