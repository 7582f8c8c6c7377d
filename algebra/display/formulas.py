"""Terms as LaTeX formulas."""

import re
from collections.abc import Mapping

from algebra.display.outlines import Node, top
from algebra.syntax.arithmetic import NEGATIVE
from algebra.syntax.connectives import AND, NOT, OR, among, at_most, equal, implies, less
from algebra.syntax.functions import HigherOrder
from algebra.syntax.notation import implements
from algebra.syntax.printer import shortened
from algebra.syntax.sequences import ITEM, Slice
from algebra.syntax.symbols import Cast, ListOf, Symbol
from algebra.syntax.terms import Apply, Const, Quantified, Term, Var

_MAX_NODES = 150
_MAX_DEPTH = 24
_MAX_TEXT = 80
_ATOM = 10
_NEGATION = 4

# the sign, its binding strength, and the least strengths that its left and right sides need
Infix = tuple[str, int, int, int]
ARITHMETIC: dict[str, Infix] = {
    "+": ("+", 7, 7, 8),
    "-": ("-", 7, 7, 8),
    "*": (r"\cdot", 8, 8, 9),
    "/": ("/", 8, 8, 9),
    "%": (r"\bmod", 6, 9, 9),
}
_LOGIC: dict[Symbol, Infix] = {
    implies: (r"\rightarrow", 1, 2, 1),
    OR: (r"\vee", 2, 2, 3),
    AND: (r"\wedge", 3, 3, 4),
    equal: ("=", 5, 6, 6),
    at_most: (r"\leq", 5, 6, 6),
    less: ("<", 5, 6, 6),
    among: (r"\in", 5, 6, 6),
}
_ESCAPES = str.maketrans(
    {
        **{sign: "\\" + sign for sign in "{}$&#%_ "},
        **{sign: "{" + sign + "}" for sign in "<>-+=*/:"},
        "\\": r"{\backslash}",
        "^": r"{\wedge}",
        "~": r"{\sim}",
        "…": r"{\ldots}",
    }
)


@implements("latex")
def latex(term: Term, signs: Mapping[Symbol, str] | None = None) -> str:
    """The term as LaTeX, without dollar signs. A binary symbol is infix if `signs` or its name is in `ARITHMETIC`."""
    return _write(top(term, _MAX_NODES, _MAX_DEPTH), signs or {}, 0)


def _name(text: str) -> str:
    if match := re.fullmatch(r"([A-Za-z])_?([0-9]*)", text):
        return match[1] + (f"_{{{match[2]}}}" if match[2] else "")
    return rf"\mathrm{{{text.translate(_ESCAPES)}}}"


def _write(node: Node, signs: Mapping[Symbol, str], least: int) -> str:
    strength, text = _bare(node, signs)
    return rf"\left({text}\right)" if strength < least else text


def _bare(node: Node, signs: Mapping[Symbol, str]) -> tuple[int, str]:
    term = node.term
    if isinstance(term, Var):
        return _ATOM, _name(node.label)
    if isinstance(term, Const):
        number = re.fullmatch(r"(-?)[0-9.]+", node.label)
        return (6 if number[1] else _ATOM, node.label) if number else (_ATOM, _name(node.label))
    if node.cut and not node.children:
        return _ATOM, r"\ldots"
    if isinstance(term, Quantified):
        variable = _name(Node(term.variable).label)
        return 0, rf"\{term.quantifier} {variable}.\, {_write(node.children[0], signs, 0)}"
    assert isinstance(term, Apply)
    if term.symbol == NOT:
        return _NEGATION, r"\neg " + _write(
            node.children[0], signs, _NEGATION if _is_negation(node.children[0].term) else 6
        )
    if isinstance(term.symbol, Cast):
        return _bare(node.children[0], signs)
    if term.symbol == NEGATIVE:
        return 6, "-" + _write(node.children[0], signs, 8)
    if term.symbol == ITEM:
        sequence, position = _write(node.children[0], signs, _ATOM), _write(node.children[1], signs, 0)
        return _ATOM, f"{{{sequence}}}_{{{position}}}"
    if isinstance(term.symbol, HigherOrder | Slice):  # their text says more than their name and arguments
        return _ATOM, _name(shortened(str(term), _MAX_TEXT))
    infix = _LOGIC.get(term.symbol) or ARITHMETIC.get(signs.get(term.symbol, term.symbol.name))
    if infix and len(term.args) == 2:
        left, right = (_write(child, signs, least) for child, least in zip(node.children, infix[2:], strict=True))
        return infix[1], f"{left} {infix[0]} {right}"
    args = [_write(child, signs, 0) for child in node.children] + ([r"\ldots"] if node.cut else [])
    if isinstance(term.symbol, ListOf):
        return _ATOM, rf"\left[{', '.join(args)}\right]"
    return _ATOM, _name(node.label) + (rf"\left({', '.join(args)}\right)" if args else "")


def _is_negation(term: Term) -> bool:
    return isinstance(term, Apply) and term.symbol == NOT
