"""A term as the function that fills a hole."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from algebra.arrays.apply import apply
from algebra.arrays.columns import Column, as_column
from algebra.display.algebras import arithmetic_signs
from algebra.display.formulas import latex
from algebra.errors import InputError
from algebra.semantics.algebra import Algebra
from algebra.syntax.printer import write
from algebra.syntax.symbols import Symbol
from algebra.syntax.terms import Apply, Const, Term, Var


class TermFunction:
    """`term`, as a function of `arguments`. It prints as the term."""

    def __init__(self, algebra: Algebra, hole: Symbol, arguments: Sequence[Var], term: Term) -> None:
        self._algebra, self.hole, self.arguments = algebra, hole, tuple(arguments)
        self.term = Const(term.value, hole.result) if isinstance(term, Const) else term
        subterms = self.term.subterms()
        self._constants: dict[Term, Any] = {t: t.value for t in subterms if isinstance(t, Const)}
        self._operators = {t: algebra.operator(t) for t in subterms if isinstance(t, Apply)}
        # Otherwise the engine reads the function as arithmetic, and can bound it as well as run it on columns.
        self.batched = self._on_columns if arguments and any(op.batched for op in self._operators.values()) else None

    def __call__(self, *args: Any) -> Any:
        values = self._leaves(args)
        for term, operator in self._operators.items():
            function = operator if operator.symbol.result.finite else operator.function  # which checks the sort
            values[term] = function(*(values[arg] for arg in term.args))
        return values[self.term]

    def traced_parts(self) -> list[Any]:
        """The functions that it calls, which decide whether it may be traced."""
        return [operator.function for operator in self._operators.values()]

    def _on_columns(self, *columns: Column) -> Column:
        values, length = self._leaves(columns), len(columns[0])
        values.update({t: as_column([value])[np.zeros(length, np.int64)] for t, value in self._constants.items()})
        for term, operator in self._operators.items():
            values[term] = apply(operator, [values[arg] for arg in term.args], length)
        return values[self.term]

    def _leaves(self, args: Sequence[Any]) -> dict[Term, Any]:
        if len(args) != len(self.arguments):
            raise InputError(f"{self.hole.name} takes {len(self.arguments)} arguments, not {len(args)}")
        return {**self._constants, **dict(zip(self.arguments, args, strict=True))}

    @property
    def text(self) -> str:
        """In full, as `Algebra.parse` reads it."""
        return write(self.term, {}, {argument.name for argument in self.arguments})

    def _repr_latex_(self) -> str:
        signs = arithmetic_signs(self._algebra, (term.symbol for term in self._operators))
        call = Symbol(self.hole.name, tuple(v.sort for v in self.arguments), self.hole.result)(*self.arguments)
        return f"${latex(call)} = {latex(self.term, signs)}$"

    def __repr__(self) -> str:
        return str(self.term)
