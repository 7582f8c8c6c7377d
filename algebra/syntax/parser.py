"""Text as terms: `gap[f[x, y], s]`, with the logical signs `~ & | -> = in exists forall` as sugar."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from algebra.errors import LimitError, ParseError, SortError, brief, unknown
from algebra.syntax.builder import Builder, ParseTree, name_of, place
from algebra.syntax.printer import NAME
from algebra.syntax.sorts import ANY, Sort
from algebra.syntax.symbols import Symbol
from algebra.syntax.terms import Term, Var

if TYPE_CHECKING:
    from lark import Lark

MAX_TEXT = 1_000_000  # characters; a parse tree takes up to a kilobyte for each

TERM_SYNTAX = rf"""
start: (ABBREVIATION ":=" term ";")* term
?term: disjunction | disjunction IMPLIES term -> sign
?disjunction: conjunction | disjunction OR conjunction -> sign
?conjunction: negation | conjunction AND negation -> sign
?negation: comparison | NOT negation -> sign | (EXISTS | FORALL) name ("," name)* "." term -> quantified
?comparison: sum | sum (EQUAL | AT_MOST | LESS | AMONG) sum -> sign | sum (AT_LEAST | GREATER) sum -> converse
?sum: product | sum (PLUS | MINUS) product -> arithmetic
?product: signed | product (TIMES | OVER | FLOOR | MODULO) signed -> arithmetic
?signed: atom | MINUS signed -> arithmetic
?atom: name -> bare | (NUMBER | STRING | TRUE | FALSE | INFINITY) -> literal | indexable
?indexable: name "[" (argument ("," argument)*)? "]" -> apply | "(" term ")" | ABBREVIATION -> abbreviation
     | "[" (term ("," term)*)? "]" -> list | indexable "[" (term | slice) "]" -> index
?argument: term | slice | LAMBDA name ("," name)* "." term -> function
slice: NUMBER? COLON NUMBER? (COLON NUMBER?)?
?name: NAME | QUOTED
IMPLIES: "->" | "→" | "⇒"
OR: "|" | "∨"
AND: "&" | "∧"
NOT: "~" | "¬"
EQUAL: "="
AT_MOST: "<=" | "≤"
LESS: "<"
AT_LEAST: ">=" | "≥"
GREATER: ">"
PLUS: "+"
MINUS: "-"
TIMES: "*"
OVER: "/"
FLOOR: "//"
MODULO: "%"
COLON: ":"
LAMBDA: "\\"
AMONG.2: /in(?![\w'])/ | "∈"
EXISTS.2: /exists(?![\w'])/ | "∃"
FORALL.2: /forall(?![\w'])/ | "∀"
TRUE.2: /true(?![\w'])/
FALSE.2: /false(?![\w'])/
INFINITY.2: /-?inf(?![\w'])/
NAME: /{NAME}/
QUOTED: /`(?:[^`]|``)+`/
NUMBER: /-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?/
STRING: /"(?:[^"\\]|\\.)*"/
ABBREVIATION: /\$[0-9]+/
%ignore /\s+/
"""

_SLIPS = {  # what people write out of habit, as seen from the place of the error
    r"(?<=\w)\(": "arguments go in square brackets, as in f[x, y]",
    r"(?<==)=": "write a = b",
    r"'": 'text goes in double quotes, as in "a"',
    r"(?<=not )\w|\\\+": "negation is written ~",
    r"!=|≠": "write ~(a = b)",
    r"(?<=\*)\*|\^": "write power[a, b]",
}


def parse(text: str, symbols: Mapping[str, Symbol], variables: Iterable[Var] | None = None, sort: Sort = ANY) -> Term:
    """Read a term of sort `sort`. Without `variables`, each new name is a variable of the sort that its place needs."""
    if not isinstance(text, str):
        raise ParseError(f"a term's text is a string, not {brief(text)}")
    tree = read(_parser(), text)
    builder = Builder(text, symbols, variables)
    *abbreviations, body = tree.children
    for node in tree.find_data("apply"):
        symbol = symbols.get(name_of(node.children[0]))
        for child, wanted in zip(node.children[1:], symbol.arguments if symbol else (), strict=False):
            if child.data == "bare":
                builder.shown.setdefault(name_of(child.children[0]), wanted)
    # An abbreviation is plain text to be put in, so it may hold a variable that is bound where it is used.
    quantified = tree.find_data("quantified") if abbreviations else ()
    bound = {name_of(token) for node in quantified for token in node.children[1:-1]}.difference(builder.declared)
    builder.variables.update(dict.fromkeys(bound))
    for name, definition in zip(abbreviations[::2], abbreviations[1::2], strict=True):
        builder.abbreviations[str(name)] = builder.build(definition, ANY)
    term = builder.build(body, sort)
    undeclared = [variable for variable in term.variables if variable not in builder.declared.values()] if bound else []
    if undeclared and not builder.infers:
        raise ParseError(unknown("variable", undeclared[0].name, builder.declared))
    if not term.sort.fits(sort):
        raise SortError(f"{brief(text)} has sort {term.sort}, not {sort}")
    return term


@functools.cache
def _parser() -> Lark:
    from lark import Lark

    return Lark(TERM_SYNTAX, parser="lalr")


def read(parser: Lark, text: str, always_line: bool = False) -> ParseTree:
    """The parse tree of `text`. With `always_line`, a message names the line even if there is only one."""
    from lark import UnexpectedInput, UnexpectedToken

    if len(text) > MAX_TEXT:
        raise LimitError(
            f"the text has {len(text):,} characters, past the limit of {MAX_TEXT:,}; "
            "name repeated subterms, as in `$1 := f[x, y]; g[$1, $1]`, or build the term in Python"
        )
    try:
        return parser.parse(text)
    except UnexpectedInput as error:
        if isinstance(error, UnexpectedToken) and error.token.type == "$END":
            lines = text.rstrip().split("\n")
            line = f"line {len(lines)}, " if always_line or len(lines) > 1 else ""
            raise ParseError(f"{brief(text)} ends too early, at {line}column {len(lines[-1]) + 1}") from None
        found = error.token.value if isinstance(error, UnexpectedToken) else text[error.pos_in_stream or 0]
        at = error.pos_in_stream or 0
        hint = next((f"; {advice}" for slip, advice in _SLIPS.items() if re.compile(slip).match(text, at)), "")
        raise ParseError(f"unexpected {brief(found)} {place(error, text, always_line)}{hint}") from None
