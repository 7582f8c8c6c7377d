"""The candidates for one hole."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from algebra.families.grammar.bank import Bank, Points
from algebra.families.grammar.function import TermFunction
from algebra.semantics.algebra import Algebra
from algebra.syntax.grammar.tree_grammar import TreeGrammar
from algebra.syntax.symbols import Symbol
from algebra.syntax.terms import Term, Var
from algebra.typing import Value


@dataclass(frozen=True)
class Space:
    """The terms of a grammar up to `max_size`, as functions of `arguments`."""

    algebra: Algebra
    hole: Symbol
    arguments: Sequence[Var]
    grammar: TreeGrammar
    max_size: int | None
    inverses: Mapping[str, Sequence[Callable[..., Iterable[Value]] | None]]

    @property
    def bounded(self) -> bool:
        return self.max_size is not None or self.grammar.finite

    def bank(self, points: Points | None) -> Bank:
        return Bank(self.algebra, self.grammar, self.arguments, points)

    def function(self, term: Term) -> TermFunction:
        return TermFunction(self.algebra, self.hole, self.arguments, term)

    def parse(self, text: str) -> Term:
        return self.algebra.parse(text, self.arguments, self.hole.result)
