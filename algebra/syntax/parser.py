"""Text as terms: `gap[f[x, y], s]`, with the logical signs `~ & | -> = in exists forall` as sugar."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Generator, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from algebra.errors import AlgebraError, InputError, LimitError, ParseError, SortError, brief, unknown
from algebra.syntax.printer import NAME
from algebra.syntax.sorts import ANY, Sort, Truth
from algebra.syntax.terms import BUILT_IN, MAX_DIGITS, Comparison, Const, Quantified, Symbol, Term, Var

if TYPE_CHECKING:
    from lark import Lark

MAX_TEXT = 1_000_000  # characters; a parse tree takes up to a kilobyte for each

TERM_SYNTAX = rf"""
start: (ABBREVIATION ":=" term ";")* term
?term: disjunction | disjunction IMPLIES term -> sign
?disjunction: conjunction | disjunction OR conjunction -> sign
?conjunction: negation | conjunction AND negation -> sign
?negation: comparison | NOT negation -> sign | (EXISTS | FORALL) name ("," name)* "." term -> quantified
?comparison: atom | atom (EQUAL | AT_MOST | AMONG) atom -> sign
?atom: name -> bare | name "[" (term ("," term)*)? "]" -> apply | "(" term ")"
     | (NUMBER | STRING | TRUE | FALSE | INFINITY) -> literal | ABBREVIATION -> abbreviation
?name: NAME | QUOTED
IMPLIES: "->" | "→" | "⇒"
OR: "|" | "∨"
AND: "&" | "∧"
NOT: "~" | "¬"
EQUAL: "="
AT_MOST: "<=" | "≤"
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
    r"!=|≠": "write ~(a = b)",
    r"[<>≥]": "the one order is a <= b, so write a < b as ~(b <= a)",
}

# A generator that yields (tree, expected sort) for each subterm that it needs, and is sent that subterm.
_Building = Generator[tuple[Any, Sort], Term, Term]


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
    for variable in set(term.variables).difference(builder.declared.values()) if bound and not builder.infers else ():
        raise ParseError(unknown("variable", variable.name, builder.declared))
    if not term.sort.fits(sort):
        raise SortError(f"{brief(text)} has sort {term.sort}, not {sort}")
    return term


@functools.cache
def _parser() -> Lark:
    from lark import Lark

    return Lark(TERM_SYNTAX, parser="lalr")


def read(parser: Lark, text: str) -> Any:
    """The parse tree of `text`."""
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
            lines = text.rstrip("\n").split("\n")
            line = f"line {len(lines)}, " * (len(lines) > 1)
            raise ParseError(f"{brief(text)} ends too early, at {line}column {len(lines[-1]) + 1}") from None
        found = error.token.value if isinstance(error, UnexpectedToken) else text[error.pos_in_stream or 0]
        at = error.pos_in_stream or 0
        hint = next((f"; {own}" for slip, own in _SLIPS.items() if re.compile(slip).match(text, at)), "")
        raise ParseError(f"unexpected {brief(found)} {place(error, text)}{hint}") from None


def place(token: Any, text: str) -> str:
    lines = text.split("\n")
    number, line = f"line {token.line}, " * (len(lines) > 1), lines[token.line - 1].rstrip()
    return f"at {number}column {token.column} of {line if len(line) <= 80 else line[:77] + '...'!r}"


def name_of(token: Any) -> str:
    return str(token)[1:-1].replace("``", "`") if token.type == "QUOTED" else str(token)


class Builder:
    """Types a parse tree from the top down, on a stack of its own."""

    def __init__(self, text: str, symbols: Mapping[str, Symbol], variables: Iterable[Var] | None) -> None:
        self.text = text
        self.symbols = symbols
        self.infers = variables is None
        self.abbreviations: dict[str, Term] = {}
        self.shown: dict[str, Sort] = {}  # by a later use, for a variable whose first use shows no sort
        self.declared: dict[str, Var] = {}
        for variable in variables or ():
            if not isinstance(variable, Var):
                raise InputError(f"{brief(variable)} is listed as a variable but is not a Var")
            if self.declared.setdefault(variable.name, variable) is not variable:
                raise InputError(f"two variables are named {variable.name}")
        # None marks a quantified variable whose sort no use has shown yet.
        self.variables: dict[str, Var | None] = dict(self.declared)

    def build(self, tree: Any, sort: Sort) -> Term:
        stack = [self._node(tree, sort)]
        result: Any = None
        while stack:
            try:
                stack.append(self._node(*stack[-1].send(result)))
                result = None
            except StopIteration as finished:
                stack.pop()
                result = finished.value
        return result

    def _node(self, tree: Any, sort: Sort) -> _Building:
        first, *rest = tree.children
        if tree.data == "quantified":
            return (yield from self._quantified(first, rest[:-1], rest[-1]))
        if tree.data == "sign":
            sign, args = (first, rest) if len(rest) == 1 else (rest[0], [first, rest[1]])
            return (yield from self._apply(sign, BUILT_IN[sign.type.lower()], args))
        if tree.data == "apply":
            symbol = self.symbols.get(name_of(first)) or BUILT_IN.get(name_of(first))
            if symbol is None:
                raise self.error(ParseError, unknown("symbol", name_of(first), self.symbols), first)
            return (yield from self._apply(first, symbol, rest))
        if tree.data == "literal":
            value = self.literal(first)
            try:
                return Const(value, sort)
            except SortError as error:
                raise self.error(SortError, str(error), first) from None
        if tree.data == "abbreviation":
            if first not in self.abbreviations:
                raise self.error(ParseError, f"{first} is not defined", first)
            return self.abbreviations[first]
        if name_of(first) not in self.variables and name_of(first) in self.symbols:
            return (yield from self._apply(first, self.symbols[name_of(first)], []))
        return self._variable(first, sort)

    def _apply(self, token: Any, symbol: Symbol, trees: list[Any]) -> _Building:
        args: list[Any] = [_literal_or_none(tree) for tree in trees]
        if len(trees) == symbol.arity:
            positions = list(range(len(trees)))
            if isinstance(symbol, Comparison) and self._untyped(trees[0]):
                positions.reverse()
            for position in positions:
                args[position] = yield trees[position], symbol.expected(position, args)
        try:
            return symbol(*args)
        except SortError as error:
            raise self.error(SortError, str(error), token) from None

    def _untyped(self, tree: Any) -> bool:
        """Whether only its place can give this tree a sort."""
        if tree.data != "bare":
            return tree.data == "literal"
        name = name_of(tree.children[0])
        return self.variables[name] is None if name in self.variables else name not in self.symbols

    def _variable(self, token: Any, sort: Sort) -> Var:
        name = name_of(token)
        if (known := self.variables.get(name)) is not None:
            return known
        if name not in self.variables and not self.infers:
            raise self.error(ParseError, unknown("variable", name, [*self.variables, *self.symbols]), token)
        sort = self.shown.get(name, ANY) if sort is ANY else sort
        if sort is ANY:
            raise self.error(SortError, f"nothing shows the sort of {name}; declare the variable", token)
        variable = self.variables[name] = Var(name, sort)
        return variable

    def _quantified(self, quantifier: Any, tokens: list[Any], tree: Any) -> _Building:
        names = [name_of(token) for token in tokens]
        outer = {name: self.variables[name] for name in names if name in self.variables}
        self.variables.update({name: self.declared.get(name) for name in names})
        body = yield tree, Truth
        for token in reversed(tokens):
            variable = self.variables.pop(name_of(token), None)
            if variable is None:  # perhaps it is used through an abbreviation
                variable = next((free for free in body.variables if free.name == name_of(token)), None)
            if variable is None:
                raise self.error(SortError, f"{name_of(token)} is quantified but never used", token)
            try:
                body = Quantified(quantifier.type.lower(), variable, body)
            except SortError as error:
                raise self.error(SortError, str(error), quantifier) from None
        self.variables.update(outer)
        return body

    def literal(self, token: Any) -> Any:
        if token.type == "NUMBER" and token.lstrip("-").isdigit():
            if len(token.lstrip("-")) > MAX_DIGITS:
                raise self.error(LimitError, f"a number is past the limit of {MAX_DIGITS:,} digits", token)
            return int(token)
        try:
            return float(token) if token.type in ("NUMBER", "INFINITY") else json.loads(token)
        except json.JSONDecodeError as error:
            raise self.error(
                ParseError, f"a string is written as in JSON: {error.msg.removesuffix(' at')}", token
            ) from None

    def error(self, kind: type[AlgebraError], message: str, token: Any) -> AlgebraError:
        return kind(f"{message} ({place(token, self.text)})")


def _literal_or_none(tree: Any) -> Any:
    # A connective gives a Boolean literal the sort Bool, so it has to see one.
    return {"TRUE": True, "FALSE": False}.get(tree.children[0].type) if tree.data == "literal" else None
