"""The relabellings that a task's examples leave open, and the fewest labelled instances that would settle them.

Each classifier may be relabelled in a way of its own. So the labels of all are numbered end to end, and a map is an
array of those numbers.
"""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from algebra.doubts import Doubt
from algebra.engine.corpus import Corpus, Shape
from algebra.errors import AlgebraError, brief
from algebra.fit.labels import direct_shapes, discrete_holes, examples_at, labelled_instances, variables_outside
from algebra.laws.relabelling.counting import Relabellings, relabellings
from algebra.runtime.budget import Budget
from algebra.semantics.algebra import Algebra
from algebra.semantics.families import Family
from algebra.semantics.objective import Objective
from algebra.syntax.sorts import Sort
from algebra.syntax.symbols import Symbol
from algebra.syntax.terms import Apply, Term
from algebra.typing import JsonObject, Value

MAX_MAPS = 720  # with more, they are counted only
_MOST_SHAPES, _MOST_SUBTERMS, _MOST_LABELS = 64, 136, 128  # past these, listing the maps could outlast the training
_MOST_SUBSETS = 100_000  # of labels, in the search for the fewest


@dataclass(frozen=True)
class OpenRelabellings:
    """The ways to rename what the classifiers give that change the value of no example. `Result.relabellings` has it.

    Attributes:
        count: How many there are. The identity is one.
        maps: The others, each with a dict from label to label for every classifier; None if there are over 720.
        settled_by: For each classifier, labels such that one instance known to have each leaves only the identity.
            If the maps are listed, no fewer would do.

    >>> OpenRelabellings(2, [{"bit": {0: 1, 1: 0}}], {"bit": [0]}).doubt().remedy
    'label one instance of each of these: 0 for bit'
    """

    count: int
    maps: list[dict[str, dict[Value, Value]]] | None
    settled_by: dict[str, list[Value]]

    @classmethod
    def of(cls, algebra: Algebra, note: JsonObject) -> OpenRelabellings:
        """From the form in which `notes["open_labels"]` keeps them."""
        places = [(name, label) for name in note["holes"] for label in algebra.symbols[name].result.carrier]

        def by_hole(images: list[int]) -> dict[str, dict[Value, Value]]:
            found: dict[str, dict[Value, Value]] = {name: {} for name in note["holes"]}
            for (name, label), image in zip(places, images, strict=True):
                found[name][label] = places[image][1]
            return found

        settling = [places[number] for number in note["settled_by"]]
        settled_by = {name: [label for owner, label in settling if owner == name] for name, _ in settling}
        return cls(note["count"], None if note["maps"] is None else list(map(by_hole, note["maps"])), settled_by)

    def doubt(self) -> Doubt | None:
        """The doubt "relabelling", unless only the identity is left."""
        if self.count == 1:
            return None
        finding = f"{self.count:,} readings of the labels meet the examples equally well"
        for name, images in self.maps[0].items() if self.maps else ():
            if moved := {label: image for label, image in images.items() if label != image}:
                finding += f", so {name} may rename its labels as in {brief(moved)}"
        wanted = "; ".join(f"{', '.join(map(brief, labels))} for {name}" for name, labels in self.settled_by.items())
        return Doubt("relabelling", finding, f"label one instance of each of these: {wanted}")


@runtime_checkable
class Renamable(Protocol):
    """A family that may hold, with each member, all those that differ from it by a renaming of values."""

    def renames_freely(self) -> bool: ...


def weak_shapes(algebra: Algebra, corpus: Corpus) -> list[Shape]:
    """The shapes of the examples that label no instance directly."""
    return list(itertools.compress(corpus.shapes, ~direct_shapes(algebra, corpus)))


def hidden_holes(algebra: Algebra, shapes: Sequence[Shape]) -> list[Symbol]:
    """The holes that give the hidden labels of these terms. None do if a network there gives anything else."""
    uses = {term for shape in shapes for term in shape.scopes if isinstance(term, Apply) and algebra.family(term)}
    outer = {use.symbol for use in uses if not use.sort.finite or uses.intersection(use.subterms()[:-1])}
    discrete, used = discrete_holes(algebra), {use.symbol for use in uses}
    if any(hole.name not in discrete for hole in outer):
        return []
    holes = [algebra.symbols[name] for name in algebra.holes if algebra.symbols[name] in used - outer]
    return [hole for hole in holes if hole.name not in discrete or renames_freely(algebra.holes[hole.name])]


def freely_named(algebra: Algebra, shapes: Sequence[Shape], holes: Sequence[Symbol]) -> list[Symbol]:
    """Those holes whose labels are read by free tables alone, which fit any order of them equally well."""
    readers, read = defaultdict(set), defaultdict(set)
    for term in {term for shape in shapes for term in shape.scopes}:
        for position, arg in enumerate(term.args):
            source = arg.symbol if isinstance(arg, Apply) else None
            place = (
                (term.symbol, position) if isinstance(term, Apply) and renames_freely(algebra.family(term)) else None
            )
            readers[source].add(place)
            read[place].add(source)
    return [hole for hole in holes if readers[hole] and all(place and read[place] == {hole} for place in readers[hole])]


def renames_freely(family: Family | None) -> bool:
    """Whether a family is that of a free table."""
    return family is not None and isinstance(family, Renamable) and family.renames_freely()


def weak_relabellings(
    task: Objective, instance: Algebra, corpus: Corpus, holes: Sequence[Symbol], budget: Budget
) -> Relabellings | None:
    """The maps of the numbered labels that no weak example can see, or None if they cannot be counted.

    Args:
        instance: It fills every other hole of those examples.
    """
    shapes, total = weak_shapes(task.algebra, corpus), sum(len(hole.result.carrier) for hole in holes)
    if len(shapes) > _MOST_SHAPES or total > _MOST_LABELS or any(len(s.scopes) > _MOST_SUBTERMS for s in shapes):
        return None
    algebra, Numbered, through, first = instance.fill(), Sort("numbered label", range(total)), {}, 0
    for hole in holes:
        labels = dict(enumerate(hole.result.carrier, first))  # it fails on the numbers of another hole's labels
        number = algebra.hole(f"number of {hole.name}", hole.arguments, Numbered, Family())
        through[hole] = number, algebra.define(f"label of {hole.name}", [Numbered], hole.result, labels.__getitem__)
        first += len(labels)

    def numbered(term: Term, args: list[Term]) -> Term:
        if isinstance(term, Apply) and term.symbol in through:
            return through[term.symbol][1](through[term.symbol][0](*args))
        return term.with_args(args)

    try:
        examples = []
        for shape, rows in corpus.by_shape(np.arange(len(corpus))):
            if shape in shapes:
                calls = {term for term in shape.scopes if isinstance(term, Apply) and term.symbol in through}
                unread = set(shape.pinned).difference(variables_outside(shape.term, calls))
                examples.append(examples_at(corpus, rows, shape.term.fold(numbered), unread))
        task, shortest = dataclasses.replace(task, algebra=algebra), min(examples, key=lambda part: part.term.size)
        found = relabellings(task, shortest, sort=Numbered, seconds=budget.seconds_left)
        if found.count > 1 and len(examples) > 1:  # mostly the shortest term has left only the identity
            found = relabellings(task, examples, sort=Numbered, seconds=budget.seconds_left)
    except AlgebraError:
        return None
    return found


def listed_maps(found: Relabellings | None) -> np.ndarray | None:
    """`[maps, labels]`, the identity first, if they are few."""
    if found is None or found.count > MAX_MAPS:
        return None
    return np.array([list(images.values()) for images in itertools.islice(found, found.count)])


def open_labels(
    task: Objective,
    instance: Algebra,
    corpus: Corpus,
    budget: Budget,
    rivals: Sequence[Sequence[int]] = (),
    ignored: Collection[int] = (),
) -> JsonObject | None:
    """The note that `OpenRelabellings.of` reads, or None if it cannot be worked out.

    Args:
        rivals: Further maps, each of which would do under another filling of the discrete holes.
        ignored: The numbers of labelled instances that settle nothing.
    """
    shapes = weak_shapes(task.algebra, corpus)
    holes = hidden_holes(task.algebra, shapes or corpus.shapes)
    free = freely_named(task.algebra, shapes, holes) if shapes else holes
    if not holes or 0 < len(free) < len(holes):
        return None
    names = {"holes": [hole.name for hole in holes]}
    if free:
        return {**names, **_in_any_order(holes, _allowed_sets(task, corpus, holes, ignored))}
    found = weak_relabellings(task, instance, corpus, holes, budget)
    if found is None:
        return None
    if (maps := listed_maps(found)) is not None:
        maps = np.unique(np.array([*maps, *rivals]), axis=0)
        sets = _allowed_sets(task, corpus, holes, ignored) if len(maps) > 1 else []
        return {**names, **_summary(maps, sets)}
    if _allowed_sets(task, corpus, holes, ignored):
        return None
    try:
        return {**names, "count": found.count, "maps": None, "settled_by": found.settling(budget.seconds_left)}
    except AlgebraError:
        return None


def _allowed_sets(
    task: Objective, corpus: Corpus, holes: Sequence[Symbol], ignored: Collection[int]
) -> list[np.ndarray]:
    """Each set of numbered labels to which an example confines one instance."""
    firsts = dict(zip(holes, np.cumsum([0, *(len(hole.result.carrier) for hole in holes)]), strict=False))
    found = []
    for call, rows, allowed in labelled_instances(task, corpus, holes):
        distinct = np.unique(allowed[~np.isin(rows, list(ignored))], axis=0)
        found += [firsts[call.symbol] + np.flatnonzero(marks) for marks in distinct]
    return found


def _summary(maps: np.ndarray, sets: Sequence[np.ndarray]) -> JsonObject:
    """Of those maps that lead out of none of the sets."""
    for labels in sets:
        maps = maps[np.isin(maps[:, labels], labels).all(axis=1)]
    moves = maps != np.arange(maps.shape[1])
    others = moves.any(axis=1)
    return {"count": int(others.sum()) + 1, "maps": maps[others].tolist(), "settled_by": _fewest(moves[others])}


def _fewest(moves: np.ndarray) -> list[int]:
    """The smallest set of labels of which each map moves one; all moved labels, if that search is too long."""
    moved = np.flatnonzero(moves.any(axis=0)).tolist()
    subsets = (list(subset) for size in range(len(moved)) for subset in itertools.combinations(moved, size))
    tried = itertools.islice(subsets, _MOST_SUBSETS)
    return next((subset for subset in tried if moves[:, subset].any(axis=1).all()), moved)


def _in_any_order(holes: Sequence[Symbol], sets: Sequence[np.ndarray]) -> JsonObject:
    """Under free tables, or with no weak example, a hole's labels that are in the same sets may be exchanged."""
    owners = [hole for hole in holes for _ in hole.result.carrier]
    alike = defaultdict(list)
    for label, hole in enumerate(owners):
        alike[hole, *(label in labels for labels in sets)].append(label)
    groups = list(alike.values())
    count, maps = math.prod(math.factorial(len(group)) for group in groups), None
    if count <= MAX_MAPS:
        places = np.argsort(np.concatenate(groups))
        orders = itertools.islice(itertools.product(*map(itertools.permutations, groups)), 1, None)
        maps = [np.concatenate(order)[places].tolist() for order in orders]
    return {"count": count, "maps": maps, "settled_by": sorted(label for group in groups for label in group[:-1])}
