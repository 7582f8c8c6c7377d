"""The text of a regular tree grammar: `E -> add[E, E] @ 2 | a | 1`."""

from __future__ import annotations

import functools
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from algebra.errors import ParseError, SortError, brief, unknown
from algebra.syntax.builder import Builder, ParseTree, first_token, name_of
from algebra.syntax.connectives import Comparison, Connective
from algebra.syntax.parser import TERM_SYNTAX, read
from algebra.syntax.printer import quote, shortened, write
from algebra.syntax.sorts import ANY, NUMBER, Bool, Sort, Truth
from algebra.syntax.symbols import BUILT_IN, Symbol, as_term
from algebra.syntax.terms import Quantified, Term, Var

if TYPE_CHECKING:
    from lark import Lark, Token

# Outside brackets `|` and `->` belong to the grammar, so a right side is a term without them.
_RULE_SYNTAX = r"""
rules: (group ";"*)+
group: name [":" name] (IMPLIES | "::=") OR? choice (OR choice)*
choice: side ["@" NUMBER]
?side: factor | side AND factor -> sign
?factor: comparison | NOT factor -> sign | (EXISTS | FORALL) name ("," name)* "." side -> quantified
%ignore /#[^\n]*/
"""
_SIDE_STRENGTH = 3  # that of `&`: whatever binds less is printed in brackets


class Rule(NamedTuple):
    """`left -> right`. Weights count relative to the other rules of the same nonterminal."""

    left: Var
    right: Term
    weight: float = 1


@functools.cache
def _parser() -> Lark:
    from lark import Lark

    return Lark(TERM_SYNTAX + _RULE_SYNTAX, parser="lalr", start="rules")


def rule_trees(text: str) -> list[ParseTree]:
    """The parse tree of each group of rules. This much needs no symbols."""
    if not isinstance(text, str) or not text.strip():
        raise ParseError(f"a grammar's text is a string of rules such as 'E -> add[E, E] | a', not {brief(text)}")
    return read(_parser(), text).children


def read_rules(text: str, symbols: Mapping[str, Symbol], variables: Iterable[Var] | None, sort: Sort) -> list[Rule]:
    """The typed rules, in order. The first one's nonterminal must fit `sort`."""
    groups = rule_trees(text)
    builder = Builder(text, symbols, variables)
    sorts = _Sorts(builder, groups, sort).infer()
    builder.declared.update({name: Var(name, found) for name, found in sorts.items()})
    builder.variables.update(builder.declared)
    rules = []
    for group in groups:
        left = builder.declared[name_of(group.children[0])]
        for tree, number in _choices(group):
            right = as_term(builder.build(tree, left.sort), left.sort)
            weight = 1 if number is None else builder.literal(number)
            if not right.sort.fits(left.sort):
                message = f"{left} has sort {left.sort}, but {right!r} has sort {right.sort}"
                raise builder.error(SortError, message, first_token(tree))
            if not 0 < weight <= sys.float_info.max:
                raise builder.error(
                    ParseError, f"a weight is a positive number below 1e308, not {shortened(str(number), 20)}", number
                )
            rules.append(Rule(left, right, weight))
    if not (start := rules[0].left).sort.fits(sort):
        raise builder.error(SortError, f"{start} has sort {start.sort}, not {sort}", groups[0].children[0])
    return rules


def write_rules(rules: Iterable[Rule]) -> str:
    """One line for each nonterminal."""
    rules = list(rules)
    parts = [t for rule in rules for t in (rule.left, *rule.right.subterms())]
    names = {t.name for t in parts if isinstance(t, Var)} | {
        t.variable.name for t in parts if isinstance(t, Quantified)
    }
    sides = defaultdict(list)
    for left, right, weight in rules:
        text = write(right, {}, names, _SIDE_STRENGTH)
        sides[left].append(text if weight == 1 else f"{text} @ {weight!r}")
    return "\n".join(f"{quote(v.name)}: {quote(v.sort.name)} -> {' | '.join(texts)}" for v, texts in sides.items())


def _choices(group: ParseTree) -> list[tuple[ParseTree, Token | None]]:
    """Each right side of a group of rules, with its weight if it has one."""
    return [tuple(child.children) for child in group.children[2:] if hasattr(child, "children")]


def _subtrees(tree: ParseTree) -> list[ParseTree]:
    return [child for child in tree.children if hasattr(child, "children")]


class _Sorts:
    """Finds the sort of each nonterminal and undeclared variable, from its rules or else from its uses."""

    def __init__(self, builder: Builder, groups: list[ParseTree], wanted: Sort) -> None:
        self.builder, self.wanted = builder, wanted
        self.sorts = {name: variable.sort for name, variable in builder.declared.items()}
        self.sides: dict[str, list[ParseTree]] = {}
        self.tokens: dict[str, Token] = {}
        used = [sort for symbol in builder.symbols.values() for sort in (*symbol.arguments, symbol.result)]
        known = {
            wider.name: wider
            for sort in (NUMBER, Bool, wanted, *used, *self.sorts.values())
            for wider in sort.lineage()
        }
        known.pop(ANY.name, None)
        for group in groups:
            token, stated = group.children[:2]
            name = name_of(token)
            if name in builder.declared:
                raise builder.error(ParseError, f"{name} is a variable, so it cannot have rules", token)
            self.tokens.setdefault(name, token)
            self.sides.setdefault(name, []).extend(tree for tree, _ in _choices(group))
            if stated is None:
                continue
            if (sort := known.get(name_of(stated))) is None:
                raise builder.error(ParseError, unknown("sort", name_of(stated), known), stated)
            if self.sorts.setdefault(name, sort) != sort:
                raise builder.error(SortError, f"{name} already has sort {self.sorts[name]}", stated)
        self.fixed = set(self.sorts)

    def infer(self) -> dict[str, Sort]:
        while self._from_rules() or self._from_uses():
            pass
        for name, token in self.tokens.items():
            if name not in self.sorts:
                for tree in (tree for side in self.sides[name] for tree in side.iter_subtrees()):
                    if tree.data == "apply" and self._symbol(tree) is None:
                        self.builder.build(tree, ANY)  # names the unknown symbol, which is the cause
                raise self.builder.error(SortError, f"nothing shows the sort of {name}; write `{name}: SORT ->`", token)
        return self.sorts

    def _from_rules(self) -> bool:
        before = dict(self.sorts)
        for name in (*reversed(self.sides), *self.sides):  # a chain of rules may be written in either order
            found = [sort for side in self.sides[name] for sort in self._sorts_of(side)]
            if found and name not in self.fixed:
                self._widen(name, self.sorts.get(name, found[0]), found)
        return self.sorts != before

    def _widen(self, name: str, sort: Sort, parts: list[Sort]) -> None:
        """Widen a sort to hold its alternatives. If none does, building the rule will name the odd one."""
        literals = (side.children[0] for side in self.sides.get(name, ()) if side.data == "literal")
        values = list(map(self.builder.literal, literals))
        wide = (s for s in sort.lineage() if all(part.fits(s) for part in parts) and all(v in s for v in values))
        self.sorts[name] = next(wide, sort)

    def _from_uses(self) -> bool:
        needed: dict[str, Sort] = {}
        for name, sort in self._uses():
            free = self.builder.infers and name not in self.builder.symbols
            if name not in self.sorts and sort is not ANY and (name in self.sides or free):
                needed[name] = sort if name not in needed or sort.fits(needed[name]) else needed[name]
        # A nonterminal that looks Boolean may yet widen to Truth, once the names under its connectives have sorts.
        for name, sort in ({name: sort for name, sort in needed.items() if sort != Bool} or needed).items():
            self._widen(name, sort, [])
        return bool(needed)

    def _uses(self) -> Iterator[tuple[str, Sort]]:
        """Each bare name, with the sort that its place needs."""
        yield next(iter(self.sides)), self.wanted
        stack = [(side, self.sorts.get(name, ANY)) for name, sides in self.sides.items() for side in sides]
        while stack:
            tree, sort = stack.pop()
            args, symbol = _subtrees(tree), self._symbol(tree)
            if tree.data == "bare":
                yield name_of(tree.children[0]), sort
            elif isinstance(symbol, Comparison):
                shown = [sort for arg in args for sort in self._sorts_of(arg)] if symbol.name != "among" else []
                stack.extend((arg, shown[0] if shown else ANY) for arg in args)
            elif tree.data == "arithmetic":
                stack.extend((arg, NUMBER) for arg in args)
            elif symbol or tree.data == "quantified":
                stack.extend(zip(args, symbol.arguments if symbol else [Truth], strict=False))

    def _symbol(self, tree: ParseTree) -> Symbol | None:
        if tree.data == "sign":
            return BUILT_IN[tree.children[-2].type.lower()]
        if tree.data == "converse":
            return BUILT_IN["less"]
        if tree.data == "arithmetic":
            return BUILT_IN[str(tree.children[1]) if len(tree.children) == 3 else "negative"]
        if tree.data not in ("apply", "bare"):
            return None
        name = name_of(tree.children[0])
        if tree.data == "bare":
            return None if name in self.sides or name in self.sorts else self.builder.symbols.get(name)
        return self.builder.symbols.get(name) or BUILT_IN.get(name)

    def _sorts_of(self, side: ParseTree) -> Iterator[Sort]:
        """Sorts that the sort of this tree must hold, as far as they are known."""
        stack = [side]
        while stack:
            tree = stack.pop()
            symbol = self._symbol(tree)
            if isinstance(symbol, Connective) or tree.data == "quantified":
                yield Bool
                stack.extend(_subtrees(tree))
            elif symbol:
                yield symbol.result
            elif tree.data == "bare" and name_of(tree.children[0]) in self.sorts:
                yield self.sorts[name_of(tree.children[0])]
