"""The text of rules: `path[a, c] :- path[a, b], link[b, c].`"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING

from algebra.errors import InputError, ParseError, brief, unknown
from algebra.syntax.builder import Builder, ParseTree, name_of
from algebra.syntax.parser import TERM_SYNTAX, read
from algebra.syntax.rules import Predicate, Rule
from algebra.syntax.sorts import ANY, Sort, Truth
from algebra.syntax.symbols import Symbol
from algebra.syntax.terms import Var

if TYPE_CHECKING:
    from lark import Lark

_RULE_SYNTAX = r"""
program: rule*
rule: head (":-" term ("," term)*)? "."
head: name -> bare | name "[" (term ("," term)*)? "]" -> apply
%ignore /#[^\n]*/
"""


@functools.cache
def _parser() -> Lark:
    from lark import Lark

    return Lark(TERM_SYNTAX + _RULE_SYNTAX, parser="lalr", start="program")


def read_program(
    text: str, symbols: Mapping[str, Symbol], variables: Iterable[Var], add: Callable[[Rule], None]
) -> None:
    """Call `add` on each rule. An error, be it in the text or from `add`, names the rule's line."""
    if not isinstance(text, str):
        raise ParseError(f"the text of rules is a string, not {brief(text)}")
    variables = list(variables)
    for tree in read(_parser(), text, always_line=True).children:
        token = tree.children[0].children[0]
        predicates = {name: symbol for name, symbol in symbols.items() if isinstance(symbol, Predicate)}
        head = predicates.get(name_of(token))
        builder = Builder(text, symbols, [*variables, *(head.given if head else ())], always_line=True)
        if head is None:
            message = unknown("predicate", name_of(token), predicates) + "; declare it with `predicate`"
            raise builder.error(ParseError, message, token)
        builder.infers, builder.shown = True, _shown_sorts(tree, symbols)
        terms = [builder.build(part, Truth) for part in tree.children]
        try:
            add(Rule.of(*terms))
        except InputError as error:
            raise builder.error(type(error), str(error), token) from None


def _shown_sorts(rule: ParseTree, symbols: Mapping[str, Symbol]) -> dict[str, Sort]:
    """The sort of each name that is an argument somewhere in the rule, by itself or else as in `i + 1`."""
    plain: dict[str, Sort] = {}
    shifted: dict[str, Sort] = {}
    for tree in rule.find_data("apply"):
        symbol = symbols.get(name_of(tree.children[0]))
        for child, sort in zip(tree.children[1:], symbol.arguments if symbol else (), strict=False):
            found = shifted if child.data == "arithmetic" else plain
            for part in child.children if child.data == "arithmetic" else [child]:
                if getattr(part, "data", None) == "bare" and sort is not ANY:
                    name = name_of(part.children[0])
                    found[name] = sort if name not in found or sort.fits(found[name]) else found[name]
    return {**shifted, **plain}
