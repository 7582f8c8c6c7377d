"""A Boolean term as parts that must all hold, or must not all hold."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import TypeGuard

import numpy as np

from algebra.arrays.columns import to_numpy
from algebra.engine.probability.inference import Known
from algebra.syntax.sorts import Bool
from algebra.syntax.terms import AND, NOT, OR, Apply, Const, Symbol, Term, equal
from algebra.syntax.traversal import postorder


@dataclass(frozen=True)
class Conjunction:
    """The term is `equal(all(parts), label)`, or its negation if `negated`. A missing label is True."""

    parts: tuple[Term, ...]
    label: Term | None = None
    negated: bool = False

    @classmethod
    def of(cls, term: Term, random: Collection[Term]) -> Conjunction:
        """The form with the most parts. `random` holds the subterms that depend on a draw."""
        parts = conjuncts(term, random)
        if len(parts) != 1:
            return cls(parts)
        (inner,), label = parts, None
        if has_head(inner, equal) and sum(arg in random for arg in inner.args) == 1:
            side, other = sorted(inner.args, key=lambda arg: arg not in random)
            if side.sort.fits(Bool):
                inner, label = side, other
        for negated in (False, True):
            if len(found := conjuncts(~inner if negated else inner, random)) > 1 or (label is not None and negated):
                return cls(found, label, negated) if len(found) > 1 else cls(conjuncts(inner, random), label)
        return cls(parts)

    def wanted(self, known: Known, rows: int) -> tuple[np.ndarray, np.ndarray]:
        """Masks of the rows in which all parts must hold, and in which not all may. A label of 7 is in neither."""
        labels = np.ones(rows, bool) if self.label is None else to_numpy(known[self.label])
        true, false = (np.array([label == value for label in labels.tolist()], bool) for value in (True, False))
        return (false, true) if self.negated else (true, false)


def conjuncts(term: Term, random: Collection[Term]) -> tuple[Term, ...]:
    """The most terms that all hold exactly when this one does, by De Morgan's laws."""

    def below(signed: tuple[Term, bool]) -> list[tuple[Term, bool]]:
        part, positive = signed
        if has_head(part, NOT):
            return [(part.args[0], not positive)]
        if has_head(part, AND if positive else OR) and part in random:
            return [(arg, positive) for arg in part.args]
        return []

    leaves = [signed for signed in postorder([(term, True)], below) if not below(signed)]
    needed = [(part, positive) for part, positive in leaves if not (isinstance(part, Const) and part.value is positive)]
    return tuple(part if positive else ~part for part, positive in needed or leaves[:1])


def known_subterms(term: Term, random: Collection[Term]) -> list[Term]:
    """The largest subterms that depend on no draw, other than plain constants."""
    outer = postorder([term], lambda part: part.args if part in random else ())
    return [part for part in outer if part not in random and not isinstance(part, Const)]


def has_head(term: Term, symbol: Symbol) -> TypeGuard[Apply]:
    return isinstance(term, Apply) and term.symbol == symbol
