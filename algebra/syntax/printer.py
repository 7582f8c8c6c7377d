"""Terms as text that the parser reads back."""

import json
import math
import re
from collections import Counter

from algebra.syntax.arithmetic import ADD, DIVIDE, FLOOR_DIVIDE, MODULO, MULTIPLY, NEGATIVE, SUBTRACT
from algebra.syntax.connectives import AND, NOT, OR, among, at_most, equal, implies, less
from algebra.syntax.functions import Fold, HigherOrder
from algebra.syntax.notation import implements
from algebra.syntax.rules import Predicate
from algebra.syntax.sequences import CONCATENATE, ITEM, Slice
from algebra.syntax.sorts import Seq
from algebra.syntax.symbols import Cast, ListOf, Symbol
from algebra.syntax.terms import Apply, Const, Quantified, Term, Var, replace
from algebra.syntax.unrolling import Element

NAME = r"[^\W\d][\w']*"
KEYWORDS = frozenset({"exists", "forall", "in", "true", "false", "inf"})
_LARGEST_PLAIN = 200  # a term with more nodes names its repeated subterms, or its text could be exponentially long

# sign, its binding strength, and the least strengths that its left and right sides need
_INFIX: dict[Symbol, tuple[str, int, int, int]] = {
    implies: ("->", 1, 2, 1),
    OR: ("|", 2, 2, 3),
    AND: ("&", 3, 3, 4),
    equal: ("=", 5, 6, 6),
    at_most: ("<=", 5, 6, 6),
    less: ("<", 5, 6, 6),
    among: ("in", 5, 6, 6),
    CONCATENATE: ("+", 6, 6, 7),
    **{symbol: (symbol.name, 6, 6, 7) for symbol in (ADD, SUBTRACT)},
    **{symbol: (symbol.name, 7, 7, 8) for symbol in (MULTIPLY, DIVIDE, FLOOR_DIVIDE, MODULO)},
}
_NEGATION, _MINUS, _INDEXED = 4, 8, 9

_Piece = str | tuple[Term, int]


@implements("text")
def show(term: Term) -> str:
    """The text of `term`."""
    subterms = term.subterms()
    variables = {t.name for t in subterms if isinstance(t, Var)}
    variables |= {t.variable.name for t in subterms if isinstance(t, Quantified)}
    uses = Counter(arg for t in subterms for arg in t.args)
    names: dict[Term, str] = {}
    lines: list[str] = []
    for t in subterms:
        if term.size > _LARGEST_PLAIN and uses[t] > 1 and t.args:
            lines.append(f"${len(lines) + 1} := {write(t, names, variables)}; ")
            names[t] = f"${len(lines)}"
    return "".join(lines) + write(term, names, variables)


def shortened(text: str, length: int) -> str:
    """One line of printable characters."""
    text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text[: length + 1])
    return text if len(text) <= length else text[: length - 1] + "…"


def quote(name: str) -> str:
    """A name, in backticks if it could be read as something else."""
    return name if re.fullmatch(NAME, name) and name not in KEYWORDS else "`" + name.replace("`", "``") + "`"


def write(term: Term, names: dict[Term, str], variables: set[str], least: int = 0) -> str:
    """The text, with `names` for some subterms. It is in brackets if its sign binds less strongly than `least`."""
    text = []
    stack: list[_Piece] = [(term, least)]
    while stack:
        piece = stack.pop()
        if isinstance(piece, str):
            text.append(piece)
        elif piece[0] in names:
            text.append(names[piece[0]])
        else:
            strength, pieces = _pieces(piece[0], variables)
            stack.extend(reversed(["(", *pieces, ")"] if strength < piece[1] else pieces))
    return "".join(text)


def _pieces(term: Term, variables: set[str]) -> tuple[float, list[_Piece]]:
    if isinstance(term, Element):
        return math.inf, [(term.sequence, _INDEXED), f"[{term.position}]"]
    if isinstance(term, Var):
        return math.inf, [quote(term.name)]
    if isinstance(term, Const):
        value = term.value
        return math.inf, [repr(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)]
    if isinstance(term, Quantified):
        return 0, [f"{term.quantifier} {quote(term.variable.name)}. ", (term.args[0], 0)]
    assert isinstance(term, Apply)
    symbol, args = term.symbol, term.args
    if args and type(symbol) is Symbol:
        return math.inf, [quote(symbol.name) + "[", *_separated(args), "]"]
    if symbol == NOT:
        return _NEGATION, ["~", (args[0], _NEGATION)]
    if symbol == NEGATIVE:
        return _MINUS, ["-(", (args[0], 0), ")"] if isinstance(args[0], Const) else ["-", (args[0], _INDEXED)]
    if symbol in _INFIX:
        sign, strength, left, right = _INFIX[symbol]
        return strength, [(args[0], left), f" {sign} ", (args[1], right)]
    if isinstance(symbol, Cast):  # the parser puts it back
        return _pieces(args[0], variables)
    if symbol == ITEM:
        return math.inf, [(args[0], _INDEXED), "[", (args[1], 0), "]"]
    if isinstance(symbol, Slice):
        bounds = ":".join("" if bound is None else str(bound) for bound in symbol.bounds).removesuffix(":")
        return math.inf, [(args[0], _INDEXED), f"[{bounds}]"]
    if isinstance(symbol, HigherOrder):
        given = args[1::-1] if isinstance(symbol, Fold) else args[: len(symbol.parameters)]
        return math.inf, [symbol.name + "[", *_function(symbol, args), ", ", *_separated(given), "]"]
    if isinstance(symbol, ListOf):
        return math.inf, ["[", *_separated(args), "]"]
    if isinstance(symbol, Predicate) and args[symbol.places :] == symbol.given:
        args = args[: symbol.places]
    if not args and symbol.name not in variables and not isinstance(symbol.result, Seq):
        return math.inf, [quote(symbol.name)]
    return math.inf, [quote(symbol.name) + "[", *_separated(args), "]"]


def _separated(terms: tuple[Term, ...]) -> list[_Piece]:
    pieces: list[_Piece] = [piece for term in terms for piece in (", ", (term, 0))]
    return pieces[1:]


def _function(symbol: HigherOrder, args: tuple[Term, ...]) -> list[_Piece]:
    """The function of `each` or `fold`: the name of a symbol, or parameters and a body."""
    body = symbol.body
    if isinstance(body, Apply) and type(body.symbol) is Symbol and body.args == symbol.parameters:
        return [quote(body.symbol.name)]
    body = replace(body, dict(zip(symbol.captured, args[len(symbol.parameters) :], strict=True)))
    return ["\\" + ", ".join(parameter.name for parameter in symbol.parameters) + ". ", (body, 0)]
