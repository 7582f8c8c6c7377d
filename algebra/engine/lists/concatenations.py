"""Lists, tuples and strings that a function builds piece by piece, compared with another letter by letter.

Such a sequence has exponentially many values. To tell whether it equals a given one, as for the collapse of CTC, it is
enough to remember how many letters have matched so far.
"""

from __future__ import annotations

import enum
import operator
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from algebra.arrays.keys import hashable
from algebra.engine.lists.arithmetic import ADDITIONS
from algebra.engine.lists.expressions import Expression, Held, Variable, choose, same
from algebra.engine.lists.memory import APPENDED, Entry
from algebra.engine.lists.objects import Objects
from algebra.syntax.traversal import postorder
from algebra.typing import Value

_KINDS = (list, tuple, str)
_MOST_LETTERS = 512
_FEW_VARIABLES = 3  # the values of an expression of no more are cheap to list
_MISMATCH = -1


class Mark(enum.Enum):
    """What stands in the place of a letter."""

    END = "past the end"
    OTHER = "no letter that the function can give"


class Concatenation(NamedTuple):
    """A value of type `kind`, which holds those of the `letters` that are present."""

    kind: type
    letters: tuple[Entry, ...]


@dataclass(frozen=True)
class Spelling:
    """Writes an observed value as `length` positions in `alphabet`, which has both marks."""

    is_text: bool
    alphabet: dict[Hashable, int]
    length: int

    def __call__(self, value: Value) -> list[int]:
        letters = hashable(value)
        if not isinstance(letters, str if self.is_text else tuple):
            letters = (Mark.OTHER,)
        other, end = self.alphabet[Mark.OTHER], self.alphabet[Mark.END]
        positions = [self.alphabet.get(letter, other) for letter in letters[: self.length]]
        return positions + [end] * (self.length - len(positions))


def concatenation_of(root: Held, objects: Objects) -> Concatenation | None:
    """The letters of an expression that joins pieces, or None if it does anything else."""
    if not isinstance(root, Expression) or not _pieces(root):
        return None
    found: dict[Expression, Concatenation] = {}

    def of(piece: Held) -> Concatenation | None:
        if isinstance(piece, Expression):
            return found[piece]
        return Concatenation(type(piece), tuple(Entry(True, v) for v in piece)) if type(piece) in _KINDS else None

    steps = postorder([root], lambda step: [piece for piece in _pieces(step) if isinstance(piece, Expression)])
    is_sequence = any(type(piece) in _KINDS for step in steps for piece in _pieces(step))
    for step in steps:
        if parts := [of(piece) for piece in _pieces(step)]:
            joined = None if None in parts else _joined(step, list(filter(None, parts)), objects)
        else:
            joined = _listed(step, objects) if is_sequence or step.support.bit_count() <= _FEW_VARIABLES else None
        if joined is None or len(joined.letters) > _MOST_LETTERS:
            return None
        found[step] = joined
    objects.sweeper.evaluated.update(steps)  # the pieces are of one kind, so joining them cannot raise
    return found[root]


def _pieces(step: Expression) -> tuple[Held, ...]:
    """The arguments of a step that would be sequences if it joined some."""
    if step.function is choose:
        return step.args[1:]
    if step.function in ADDITIONS:
        return step.args
    return step.args[:1] if step.function in (APPENDED, tuple) else ()


def _joined(step: Expression, parts: Sequence[Concatenation], objects: Objects) -> Concatenation | None:
    (kind, first), (last_kind, last), graph = parts[0], parts[-1], objects.graph
    if kind is not last_kind or (kind is list and step.function is operator.iadd):  # that would change a shared list
        return None
    if step.function is tuple:
        return Concatenation(tuple, first)
    if step.function is APPENDED:
        return Concatenation(kind, (*first, Entry(True, step.args[1])))
    if step.function is not choose:
        return Concatenation(kind, first + last)
    differ = (place for place, (a, b) in enumerate(zip(first, last, strict=False)) if not all(map(same, a, b)))
    shared, test = next(differ, min(len(first), len(last))), step.args[0]
    branches = (test, first[shared:]), (graph.negation(test), last[shared:])
    rest = (Entry(graph.all_of([taken, present]), value) for taken, letters in branches for present, value in letters)
    return Concatenation(kind, (*first[:shared], *rest))


def _listed(piece: Expression, objects: Objects) -> Concatenation | None:
    """A piece that is not looked into has a letter for each position of its longest value."""
    values, graph = objects.sweeper.values(piece), objects.graph
    if len(kinds := set(map(type, values))) != 1 or not kinds.issubset(_KINDS):
        return None
    shortest, longest = min(map(len, values)), max(map(len, values))
    letters = (
        Entry(
            n < shortest or graph.step(operator.gt, graph.step(len, piece), n), graph.step(operator.getitem, piece, n)
        )
        for n in range(longest)
    )
    return Concatenation(kinds.pop(), tuple(letters))


def spells(letters: Sequence[Entry], wanted: Sequence[Held], objects: Objects) -> Held:
    """Whether the letters that are present are those of `wanted` up to its first `Mark.END`."""
    graph, position = objects.graph, 0
    for count, (present, letter) in enumerate([*letters, Entry(True, Mark.END)], start=1):
        moved = _MISMATCH
        for place, other in enumerate(wanted[:count]):
            # A known variable is read anew for each letter, so that it need not be remembered.
            read = graph.copy(other) if isinstance(other, Variable) and other.is_known else other
            moved = graph.step(_moved, moved, position, place, letter, read)
            if isinstance(moved, Expression):
                objects.steps.append(((*objects.path.conditions, present), moved))
        position = graph.choose(present, moved, position)
    return graph.step(operator.ne, position, _MISMATCH)


def _moved(so_far: int, position: int, place: int, letter: Value, wanted: Value) -> int:
    return place + 1 if position == place and (letter is wanted or letter == wanted) else so_far
