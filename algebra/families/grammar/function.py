"""A term as the function that fills a hole."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from algebra.arrays.apply import apply
from algebra.arrays.columns import Column, as_column
from algebra.arrays.operators import Operator
from algebra.display.algebras import arithmetic_signs
from algebra.display.formulas import latex
from algebra.semantics.algebra import Algebra
from algebra.syntax.interpreter import Domain, V
from algebra.syntax.printer import write
from algebra.syntax.symbols import Symbol
from algebra.syntax.terms import Apply, Const, Term, Var
from algebra.typing import Function, Value


class _OnValues(Domain[Value]):
    """A term on single values."""

    def __init__(self, operators: Mapping[Apply, Operator]) -> None:
        # Calling the operator itself checks a finite result sort, and hands sequences over as lists.
        self.functions = {
            term: op if op.symbol.result.finite or op.sequences else op.function for term, op in operators.items()
        }

    def constant(self, term: Const) -> Value:
        return term.value

    def apply(self, term: Apply, args: list[Value]) -> Value:
        return self.functions[term](*args)


class _OnColumns(Domain[Column]):
    """A term on columns of one length."""

    def __init__(self, operators: Mapping[Apply, Operator], length: int) -> None:
        self.operators, self.length = operators, length

    def constant(self, term: Const) -> Column:
        return as_column([term.value])[np.zeros(self.length, np.int64)]

    def apply(self, term: Apply, args: list[Column]) -> Column:
        return apply(self.operators[term], args, self.length)


class TermFunction:
    """`term`, as a function of `arguments`. It prints as the term."""

    def __init__(self, algebra: Algebra, hole: Symbol, arguments: Sequence[Var], term: Term) -> None:
        self._algebra, self.hole, self.arguments = algebra, hole, tuple(arguments)
        self.term = Const(term.value, hole.result) if isinstance(term, Const) else term
        self._operators = {t: algebra.operator(t) for t in self.term.subterms() if isinstance(t, Apply)}
        self._on_values = _OnValues(self._operators)
        # Otherwise the engine reads the function as arithmetic, and can bound it as well as run it on columns.
        self.batched = self._on_columns if arguments and any(op.batched for op in self._operators.values()) else None

    def __call__(self, *args: Value) -> Value:
        return self._on_values.value(self.term, self._assigned(args))

    def traced_parts(self) -> list[Function]:
        """The functions that it calls, which decide whether it may be traced."""
        return [operator.function for operator in self._operators.values()]

    def _on_columns(self, *columns: Column) -> Column:
        return _OnColumns(self._operators, len(columns[0])).value(self.term, self._assigned(columns))

    def _assigned(self, args: Sequence[V]) -> dict[Var, V]:
        self.hole.check_call(args)
        return dict(zip(self.arguments, args, strict=True))

    @property
    def text(self) -> str:
        """The term in full, as `Algebra.parse` reads it."""
        return write(self.term, {}, {argument.name for argument in self.arguments})

    def _repr_latex_(self) -> str:
        signs = arithmetic_signs(self._algebra, (term.symbol for term in self._operators))
        call = Symbol(self.hole.name, tuple(v.sort for v in self.arguments), self.hole.result)(*self.arguments)
        return f"${latex(call)} = {latex(self.term, signs)}$"

    def __repr__(self) -> str:
        return str(self.term)
