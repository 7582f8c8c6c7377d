"""Algebras as tables."""

from __future__ import annotations

from collections.abc import Iterable

from algebra.arrays.vectorized import vectorized
from algebra.display.tables import html_table, text_table
from algebra.display.values import MAX_CELL, summary
from algebra.errors import counted
from algebra.semantics.algebra import Algebra
from algebra.syntax.notation import implements
from algebra.syntax.printer import shortened
from algebra.syntax.rules import Predicate
from algebra.syntax.symbols import Symbol
from algebra.typing import Function

_MAX_ROWS = 200
_MAX_RULES = 30  # more never fit in a cell
_SIGNS = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "mod": "%"}


@implements("algebra as text")
def algebra_text(algebra: Algebra) -> str:
    return "\n".join([_title(algebra), *("  " + line for line in text_table(_symbol_rows(algebra)))])


@implements("algebra as HTML")
def algebra_html(algebra: Algebra) -> str:
    used = (sort for symbol in algebra.symbols.values() for sort in (*symbol.arguments, symbol.result))
    sorts = []
    for sort in list(dict.fromkeys(wider for narrow in used for wider in narrow.lineage()))[:_MAX_ROWS]:
        values = ", ".join(map(summary, (sort.values or ())[:10])) or "any"
        more = f", … ({len(sort.carrier):,} in all)" if len(sort.values or ()) > 10 else ""
        sorts.append([sort.name, shortened(values, MAX_CELL) + more, sort.within.name if sort.within else ""])
    symbols = html_table(["symbol", "sorts", "kind", "function or family"], _symbol_rows(algebra))
    return f"<b>{_title(algebra)}</b>{symbols}{html_table(['sort', 'values', 'within'], sorts)}"


def _title(algebra: Algebra) -> str:
    parts = [counted(len(algebra.operators), "operator"), counted(len(algebra.holes), "hole")]
    if algebra.program:
        parts.append(counted(len(algebra.program), "predicate"))
    if algebra.logic != "godel":
        parts.append(f"{algebra.logic} logic")
    return "Algebra: " + ", ".join(parts)


def _symbol_rows(algebra: Algebra) -> list[list[str]]:
    rows = []
    for name, symbol in list(algebra.symbols.items())[:_MAX_ROWS]:
        meaning = ["hole", str(algebra.holes[name])] if name in algebra.holes else ["known", _named(algebra[name])]
        if isinstance(symbol, Predicate):
            meaning = ["predicate", " ".join(map(str, algebra.program[symbol][:_MAX_RULES]))]
        rows.append([shortened(cell, MAX_CELL) for cell in (name, repr(symbol).removeprefix(f"{name}: "), *meaning)])
    if len(algebra.symbols) > _MAX_ROWS:
        rows.append(["…", f"{len(algebra.symbols) - _MAX_ROWS:,} more", "", ""])
    return rows


def _named(function: Function) -> str:
    if isinstance(function, vectorized):
        return "vectorized " + _named(function.batched)
    name = getattr(function, "__name__", None)
    if name:
        return name.strip("<>")
    plain = type(function).__repr__ is object.__repr__ or "\n" in repr(function)
    return type(function).__name__ if plain else repr(function)


def arithmetic_signs(algebra: Algebra, symbols: Iterable[Symbol]) -> dict[Symbol, str]:
    """The usual sign of each symbol whose function is just that operation, whatever its name."""
    signs = {}
    for symbol in symbols:
        operator = algebra.operators.get(symbol.name)
        steps = operator.trace.steps if operator and operator.symbol == symbol and operator.trace else ()
        if steps[:2] == (("arg", 0), ("arg", 1)) and len(steps) == 3 and steps[2][1:] == (0, 1):
            signs[symbol] = _SIGNS.get(steps[2][0], "")
    return signs
