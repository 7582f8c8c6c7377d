"""Terms as text that the parser reads back."""

import json
import math
import re
from collections import Counter

from algebra.syntax.terms import AND, NOT, OR, Apply, Const, Quantified, Term, Var, among, at_most, equal, implies

NAME = r"[^\W\d][\w']*"
KEYWORDS = frozenset({"exists", "forall", "in", "true", "false", "inf"})
_LARGEST_PLAIN = 200  # a term with more nodes names its repeated subterms, or its text could be exponentially long

# sign, its binding strength, and the least strengths that its left and right sides need
_INFIX = {
    implies: ("->", 1, 2, 1),
    OR: ("|", 2, 2, 3),
    AND: ("&", 3, 3, 4),
    equal: ("=", 5, 6, 6),
    at_most: ("<=", 5, 6, 6),
    among: ("in", 5, 6, 6),
}
_NEGATION = 4

_Piece = str | tuple[Term, int]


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


def quote(name: str) -> str:
    """A name, in backticks if it could be read as something else."""
    return name if re.fullmatch(NAME, name) and name not in KEYWORDS else "`" + name.replace("`", "``") + "`"


def write(term: Term, names: dict[Term, str], variables: set[str], least: int = 0) -> str:
    """With `names` for some subterms, and in brackets if its sign binds with less than the strength `least`."""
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
    if isinstance(term, Var):
        return math.inf, [quote(term.name)]
    if isinstance(term, Const):
        value = term.value
        return math.inf, [repr(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)]
    if isinstance(term, Quantified):
        return 0, [f"{term.quantifier} {quote(term.variable.name)}. ", (term.args[0], 0)]
    assert isinstance(term, Apply)
    if term.symbol == NOT:
        return _NEGATION, ["~", (term.args[0], _NEGATION)]
    if term.symbol in _INFIX:
        sign, strength, left, right = _INFIX[term.symbol]
        return strength, [(term.args[0], left), f" {sign} ", (term.args[1], right)]
    name = quote(term.symbol.name)
    if not term.args:
        return math.inf, [name + "[]" * (term.symbol.name in variables)]
    separated: list[_Piece] = [piece for arg in term.args for piece in (", ", (arg, 0))]
    return math.inf, [name + "[", *separated[1:], "]"]
