"""The formulas that `grammar` tries, and how one is written."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from algebra import Algebra, Apply, Grammar, Symbol, Term
from algebra.typing import Filling

_SIGNS = {"add": "+", "sub": "-", "mul": "*", "mod": "%", "floordiv": "//", "xor": "^"}  # the others are calls


class DefaultFormulas(Grammar):
    """Short arithmetic over the labels y1, y2, ...; then linear forms, plain or with a remainder; then longer terms."""

    def __init__(self, classes: int, size: int) -> None:
        labels = [f"y{position + 1}" for position in range(size)]
        numbers = f"K: Value -> {' | '.join(map(str, range(2, classes + 2)))}"
        combined = " | ".join(f"{name}[E, E]" for name in ("add", "sub", "mul", "xor", "max", "min"))
        arithmetic = (
            f"S -> E | mod[E, K] | abs[E] | floordiv[E, C]; E -> {combined} | {' | '.join(labels)} | C; "
            f"C: Value -> 1 | 2 | 3; {numbers}"
        )
        form, parts = "T1", "; ".join(f"T{n + 1}: Value -> {y} | mul[K, {y}]" for n, y in enumerate(labels))
        for position in range(1, size):
            form = f"add[{form}, T{position + 1}]"
        linear = f"S -> L | mod[L, K]; L -> {form} | add[{form}, K] | add[{form}, 1]; {parts}; {numbers}"
        sizes = ((arithmetic, 5), (linear, 4 * size + 1), (arithmetic, 7), (linear, 4 * size + 3), (arithmetic, 9))
        super().__init__(arithmetic, labels, max_size=9)
        self.in_turn = [Grammar(rules, labels, max_size=largest) for rules, largest in sizes]

    def all_candidates(self, algebra: Algebra, holes: Sequence[Symbol]) -> Iterator[Filling]:
        return itertools.chain.from_iterable(grammar.candidates(algebra, holes) for grammar in self.in_turn)


def written(term: Term) -> str:
    """As Python."""

    def write(subterm: Term, parts: list[tuple[str, bool]]) -> tuple[str, bool]:
        if not isinstance(subterm, Apply):
            return str(subterm), False
        if (sign := _SIGNS.get(subterm.symbol.name)) is None:
            return f"{subterm.symbol.name}({', '.join(text for text, _ in parts)})", False
        loose = [
            infix and not (sign in "+-" and isinstance(arg, Apply) and arg.symbol.name == "mul")
            for arg, (_, infix) in zip(subterm.args, parts, strict=True)
        ]
        return f" {sign} ".join(
            f"({text})" if is_loose else text for (text, _), is_loose in zip(parts, loose, strict=True)
        ), True

    return term.fold(write)[0]
