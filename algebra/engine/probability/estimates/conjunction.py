"""A Boolean term as parts that must all hold, or must not all hold."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TypeGuard

import numpy as np

from algebra.arrays.columns import to_numpy
from algebra.engine.probability.inference import Known
from algebra.syntax.connectives import AND, NOT, OR, equal
from algebra.syntax.sorts import Bool
from algebra.syntax.symbols import Symbol
from algebra.syntax.terms import Apply, Const, Term
from algebra.syntax.traversal import postorder


@dataclass(frozen=True)
class Conjunction:
    """The term is `equal(all the parts hold, label)`, or its negation if `negated`. A missing label is True.

    A part is a subterm with the truth value that it must have.
    """

    parts: Sequence[tuple[Term, bool]]
    label: Term | None = None
    negated: bool = False

    @classmethod
    def of(cls, term: Term, random: Collection[Term]) -> Conjunction:
        """The form with the most parts. `random` holds the subterms that depend on a draw."""
        parts = literals(term, True, random)
        if len(parts) > 1:
            return cls(parts)
        ((inner, value),), label = parts, None
        if value and has_head(inner, equal) and sum(arg in random for arg in inner.args) == 1:
            side, other = sorted(inner.args, key=lambda arg: arg not in random)
            if side.sort.fits(Bool):
                inner, label = side, other
        plain, opposite = literals(inner, value, random), literals(inner, not value, random)
        return cls(plain, label) if len(plain) >= len(opposite) else cls(opposite, label, negated=True)

    def wanted(self, known: Known, rows: int) -> tuple[np.ndarray, np.ndarray]:
        """Masks of the rows in which all parts must hold, and in which not all may. A label of 7 is in neither."""
        labels = np.ones(rows, bool) if self.label is None else to_numpy(known[self.label])
        true, false = (np.array([label == value for label in labels.tolist()], bool) for value in (True, False))
        return (false, true) if self.negated else (true, false)


def literals(term: Term, value: bool, random: Collection[Term]) -> list[tuple[Term, bool]]:
    """By De Morgan's laws, the most subterms whose truth values together say that the term has this one."""

    def below(signed: tuple[Term, bool]) -> list[tuple[Term, bool]]:
        part, positive = signed
        if part in random and has_head(part, NOT):
            return [(part.args[0], not positive)]
        if part in random and has_head(part, AND if positive else OR):
            return [(arg, positive) for arg in part.args]
        return []

    leaves = [signed for signed in postorder([(term, value)], below) if not below(signed)]
    needed = [(part, positive) for part, positive in leaves if not (isinstance(part, Const) and part.value is positive)]
    return needed or leaves[:1]


def known_subterms(term: Term, random: Collection[Term]) -> list[Term]:
    """The largest subterms that depend on no draw, other than plain constants."""
    outer = postorder([term], lambda part: part.args if part in random else ())
    return [part for part in outer if part not in random and not isinstance(part, Const)]


def has_head(term: Term, symbol: Symbol) -> TypeGuard[Apply]:
    return isinstance(term, Apply) and term.symbol == symbol
