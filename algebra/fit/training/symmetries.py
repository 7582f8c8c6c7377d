"""Which examples label an instance directly, and which renamings of the labels the others cannot see."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from algebra.errors import AlgebraError
from algebra.fit.problem import Problem
from algebra.laws import relabellings
from algebra.runtime.budget import Budget
from algebra.semantics.examples import Example, Examples
from algebra.semantics.families import Family
from algebra.syntax.sorts import Seq, Sort
from algebra.syntax.symbols import Symbol
from algebra.syntax.terms import Apply, Term
from algebra.typing import Filling

Parts = Sequence[Example | Examples]
_ANCHORS_A_STEP = 8
_MOST_MAPS, _MOST_TUPLES = 720, 10**5
_ALL_EXCHANGES = 16  # labels
_MOST_SHAPES, _MOST_SUBTERMS, _MOST_LABELS = 64, 100, 128  # past these, listing the maps could outlast the training


def labelled_directly(problem: Problem) -> np.ndarray:
    """For each example, whether it is about one use of one hole, with nothing to search.

    A sequence of results must also be compared with something given, or else the example is only a constraint.
    """
    direct = []
    for shape in problem.corpus.shapes:
        uses = [term for term in shape.scopes if problem.algebra.family(term) is not None]
        is_single = len(uses) == 1 and not shape.searched
        is_constraint = is_single and isinstance(uses[0].sort, Seq) and {*shape.term.variables} == {*uses[0].variables}
        direct.append(is_single and not is_constraint)
    return np.array(direct)[problem.corpus.shape_of]


def anchors_among(direct: np.ndarray, epoch_steps: int) -> np.ndarray:
    """The numbers of the `direct` examples, if they are few."""
    few = direct.sum() <= min(_ANCHORS_A_STEP * epoch_steps, len(direct) / 10) and (~direct).sum() >= epoch_steps
    return np.flatnonzero(direct & few)


def weak_parts(problem: Problem, anchors: np.ndarray) -> Parts:
    """The examples as the user grouped them, without the anchors."""
    firsts = np.cumsum([0, *(1 if isinstance(part, Example) else len(part) for part in problem.examples)])
    return [part for part, first in zip(problem.examples, firsts, strict=False) if first not in anchors]


def is_short(problem: Problem) -> bool:
    """Whether each example has so few tuples of labels that all relabellings can be listed quickly."""
    for shape in problem.corpus.shapes:
        uses = [term for term in shape.scopes if problem.algebra.family(term) and term.sort.finite]
        if math.prod(len(use.sort.carrier) for use in uses) > _MOST_TUPLES:
            return False
    return True


def latent_holes(trained: Sequence[Symbol], parts: Parts) -> list[Symbol]:
    """The trained holes in these examples, if all give labels for what the examples hold, and are not too many."""
    terms = {part.term for part in parts}
    if len(terms) > _MOST_SHAPES or any(len(term.subterms()) > _MOST_SUBTERMS for term in terms):
        return []
    uses = {t for term in terms for t in term.subterms() if isinstance(t, Apply) and t.symbol in trained}
    holes = [hole for hole in trained if any(use.symbol == hole for use in uses)]
    if any(not use.sort.finite or uses.intersection(use.subterms()[:-1]) for use in uses):
        return []
    return holes if sum(len(hole.result.carrier) for hole in holes) <= _MOST_LABELS else []


def permutations(
    problem: Problem, candidate: Filling, holes: Sequence[Symbol], parts: Parts, budget: Budget
) -> np.ndarray | None:
    """`[maps, labels]`: the one-to-one relabellings, the identity first, or None if they cannot be listed.

    Each hole may have its own, so all their labels are numbered in one sort, and a hole fails on those of the others.
    """
    algebra, sizes = problem.algebra.fill(candidate), [len(hole.result.carrier) for hole in holes]
    Numbered, through = Sort("numbered label", range(sum(sizes))), {}
    for hole, first in zip(holes, np.cumsum([0, *sizes]).tolist(), strict=False):
        number = algebra.hole(f"number of {hole.name}", hole.arguments, Numbered, Family())
        label = algebra.define(f"label of {hole.name}", [Numbered], hole.result, _labels_from(first, hole.result))
        through[hole] = number, label

    def numbered(term: Term, args: list[Term]) -> Term:
        if isinstance(term, Apply) and term.symbol in through:
            return through[term.symbol][1](through[term.symbol][0](*args))
        return term.with_args(args)

    terms = {term: term.fold(numbered) for term in {part.term for part in parts}}
    examples = [_with_term(part, terms[part.term]) for part in parts]
    task = dataclasses.replace(problem.task, algebra=algebra)
    try:
        shortest = min(examples, key=lambda part: part.term.size)
        found = relabellings(task, shortest, sort=Numbered, seconds=budget.seconds_left)
        if found.count > 1 and len(terms) > 1:  # mostly the shortest term has left only the identity
            found = relabellings(task, examples, sort=Numbered, seconds=budget.seconds_left)
        if found.count > _MOST_MAPS:
            return None
        listed = list(found)
    except AlgebraError:
        return None
    maps, owner = np.array([list(h.values()) for h in listed]), np.repeat(np.arange(len(sizes)), sizes)
    return maps[(np.sort(maps, axis=1) == np.arange(sum(sizes))).all(axis=1) & (owner[maps] == owner).all(axis=1)]


def simple_permutations(labels: int) -> list[np.ndarray]:
    """The exchanges of two labels, the rotations and the reversal. With many labels, only the nearest of each."""
    identity, reach = np.arange(labels), labels if labels <= _ALL_EXCHANGES else 2
    found = [identity[::-1], *(np.roll(identity, shift) for shift in range(1, reach))]
    for first in range(min(labels, _MOST_LABELS)):
        for second in range(first + 1, min(first + reach, labels)):
            found.append(identity.copy())
            found[-1][[first, second]] = second, first
    return list(np.unique(found, axis=0))


def _with_term(part: Example | Examples, term: Term) -> Example | Examples:
    if isinstance(part, Example):
        return Example(term, pin=part.pin, objects=part.objects)
    return Examples(term, pin=part.pin, objects=part.objects)


def _labels_from(first: int, sort: Sort) -> Callable[[int], Any]:
    labels = dict(enumerate(sort.carrier, first))
    return lambda number: labels[number]
