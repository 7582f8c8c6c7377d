"""From a parse tree to a typed term."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from algebra.errors import AlgebraError, InputError, LimitError, ParseError, SortError, brief, unknown
from algebra.syntax.connectives import Comparison
from algebra.syntax.functions import each, fold
from algebra.syntax.notation import MEANINGS
from algebra.syntax.rules import Predicate
from algebra.syntax.sequences import Aggregate
from algebra.syntax.sorts import ANY, NUMBER, Seq, Sort, Truth
from algebra.syntax.symbols import BUILT_IN, Symbol, as_term
from algebra.syntax.terms import MAX_DIGITS, Quantified, Term, TermLike, Var
from algebra.typing import Value

if TYPE_CHECKING:
    from lark import Token, UnexpectedInput


class ParseTree(Protocol):
    """A node that lark's parser gives. Its rule, `data`, decides which of its children are tokens and which trees."""

    data: str
    children: list[Any]

    def find_data(self, data: str) -> Iterator[ParseTree]: ...

    def iter_subtrees(self) -> Iterator[ParseTree]: ...


# A generator that yields (tree, expected sort) for each subterm that it needs, and is sent that subterm.
_Building = Generator[tuple[ParseTree, Sort], Term, Term]


def place(token: Token | UnexpectedInput, text: str, always_line: bool = False) -> str:
    """Where a token stands in the text, for a message."""
    lines = text.split("\n")
    number = f"line {token.line}, " if always_line or len(lines) > 1 else ""
    line = lines[(token.line or 1) - 1].rstrip()
    return f"at {number}column {token.column} of {line if len(line) <= 80 else line[:77] + '...'!r}"


def name_of(token: Token) -> str:
    """A name without its backticks."""
    return str(token)[1:-1].replace("``", "`") if token.type == "QUOTED" else str(token)


class Builder:
    """Types a parse tree from the top down, on a stack of its own."""

    def __init__(
        self, text: str, symbols: Mapping[str, Symbol], variables: Iterable[Var] | None, always_line: bool = False
    ) -> None:
        self.text, self.always_line = text, always_line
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

    def build(self, tree: ParseTree, sort: Sort) -> Term:
        stack = [self._node(tree, sort)]
        result: Any = None  # a generator is started by sending it None
        while stack:
            try:
                stack.append(self._node(*stack[-1].send(result)))
                result = None
            except StopIteration as finished:
                stack.pop()
                result = finished.value
        return result

    def _node(self, tree: ParseTree, sort: Sort) -> _Building:
        if tree.data == "list":
            return (yield from self._list(tree, sort))
        first, *rest = tree.children
        if tree.data in ("slice", "function"):
            place = "in the brackets after a sequence" if tree.data == "slice" else "first in each[...] or fold[...]"
            raise self.error(ParseError, f"a {tree.data} can only stand {place}", first)
        if tree.data == "index":
            return (yield from self._index((yield first, ANY), rest, first_token(rest[0])))
        if tree.data == "arithmetic":
            return (yield from self._arithmetic(tree, sort))
        if tree.data == "converse":
            order = BUILT_IN["less" if rest[0].type == "GREATER" else "at_most"]
            return (yield from self._apply(rest[0], order, [rest[1], first]))
        if tree.data == "quantified":
            return (yield from self._quantified(first, rest[:-1], rest[-1]))
        if tree.data == "sign":
            sign, args = (first, rest) if len(rest) == 1 else (rest[0], [first, rest[1]])
            return (yield from self._apply(sign, BUILT_IN[sign.type.lower()], args))
        if tree.data == "apply":
            name = name_of(first)
            variable = self.variables.get(name)
            if variable is not None and isinstance(variable.sort, Seq) and name not in self.symbols:
                return (yield from self._index(variable, rest, first))
            if name in ("each", "fold") and name not in self.symbols:
                return (yield from self._higher_order(first, rest))
            symbol = self.symbols.get(name) or BUILT_IN.get(name)
            if symbol is None:
                raise self.error(ParseError, unknown("symbol", name_of(first), self.symbols), first)
            return (yield from self._apply(first, symbol, rest))
        if tree.data == "literal":
            value = self.literal(first)
            return self._at(first, as_term, value, sort)
        if tree.data == "abbreviation":
            if first not in self.abbreviations:
                raise self.error(ParseError, f"{first} is not defined", first)
            return self.abbreviations[first]
        if name_of(first) not in self.variables and name_of(first) in self.symbols:
            return (yield from self._apply(first, self.symbols[name_of(first)], []))
        return self._variable(first, sort)

    def _apply(self, token: Token, symbol: Symbol, trees: list[ParseTree]) -> _Building:
        if isinstance(symbol, Aggregate) and len(trees) > 1:
            return self._at(token, symbol, *(yield from self._operands(trees)))
        args: list[Value] = [self._preview(tree) for tree in trees]
        if len(trees) in (symbol.arity, symbol.places if isinstance(symbol, Predicate) else None):
            positions = list(range(len(trees)))
            if isinstance(symbol, Comparison) and self._untyped(trees[0]):
                positions.reverse()
            for position in positions:
                args[position] = yield trees[position], symbol.expected(position, args)
        return self._at(token, symbol, *args)

    def _at(self, token: Token | None, build: Callable[..., Term], *args: object) -> Term:
        """`build(*args)`, with the place of `token` in the message if it is ill-typed."""
        try:
            return build(*args)
        except SortError as error:
            raise self.error(SortError, str(error), token) from None

    def _preview(self, tree: ParseTree) -> Value:
        """What a symbol needs to see of an argument in order to say which sort it expects."""
        if tree.data == "list":
            return []
        return self.literal(tree.children[0]) if tree.data == "literal" else None

    def _operands(
        self, trees: list[ParseTree], sorts: Sequence[Sort] = ()
    ) -> Generator[tuple[ParseTree, Sort], Term, list[TermLike]]:
        """Literals as Python values, which get their sorts where they are used, and all else as terms."""
        operands = []
        for position, tree in enumerate(trees):
            sort = sorts[position] if position < len(sorts) else ANY
            operands.append(self.literal(tree.children[0]) if tree.data == "literal" else (yield tree, sort))
        return operands

    def _list(self, tree: ParseTree, sort: Sort) -> _Building:
        sort = sort if isinstance(sort, Seq) else Seq(ANY)
        elements = yield from self._operands(tree.children, [sort.element] * len(tree.children))
        return self._at(first_token(tree), as_term, elements, sort)

    def _index(self, sequence: Term, keys: list[ParseTree], token: Token | None) -> _Building:
        found: list[object] = []
        for key in keys:
            if key.data == "slice":
                bounds = "".join(key.children).split(":")
                if not all(re.fullmatch(r"(-?[0-9]{1,18})?", bound) for bound in bounds):
                    raise self.error(SortError, "the bounds of a slice are whole numbers", key.children[0])
                found.append(slice(*(int(bound) if bound else None for bound in bounds)))
            elif key.data == "list":
                found.append((yield from self._operands(key.children)))
            else:
                found.append((yield key, NUMBER))
        return self._at(token, MEANINGS["[]"], sequence, tuple(found))

    def _arithmetic(self, tree: ParseTree, sort: Sort) -> _Building:
        *left, sign, right = tree.children
        trees = [*left, right]
        operands = yield from self._operands(trees, [sort if isinstance(sort, Seq) else NUMBER] * len(trees))
        return self._at(sign, MEANINGS[str(sign) if left else "negative"], *operands)

    def _higher_order(self, token: Token, trees: list[ParseTree]) -> _Building:
        build = each if token == "each" else fold
        if len(trees) < 2 or (build is fold and len(trees) > 3) or trees[0].data not in ("bare", "function"):
            form = "each[f, xs]" if build is each else "fold[f, xs, initial]"
            raise self.error(ParseError, f"write {form}, where f is a symbol or a function such as \\a. a + 1", token)
        head, sorts = trees[0], list[Sort]()
        if head.data == "function":
            function: Callable[..., Term] = functools.partial(self._function_body, head)
        else:
            name = name_of(head.children[0])
            symbol = self.symbols.get(name) or BUILT_IN.get(name)
            if symbol is None:
                raise self.error(ParseError, unknown("symbol", name, self.symbols), head.children[0])
            function, sorts = symbol, [Seq(sort) for sort in symbol.arguments]
            if build is fold and symbol.arity == 2:
                sorts = [sorts[1], symbol.arguments[0]]
        return self._at(token, build, function, *(yield from self._operands(trees[1:], sorts)))

    def _function_body(self, tree: ParseTree, *args: TermLike) -> Term:
        sign, *tokens, body = tree.children
        if len(tokens) != len(args):
            raise self.error(ParseError, f"the function has {len(tokens)} parameters, but gets {len(args)}", sign)
        names = [name_of(token) for token in tokens]
        outer = {name: self.variables[name] for name in names if name in self.variables}
        self.variables.update(zip(names, [as_term(arg, ANY) for arg in args], strict=True))  # type: ignore[misc]
        term = self.build(body, NUMBER if body.data == "literal" else ANY)
        for name in names:
            self.variables.pop(name, None)
        self.variables.update(outer)
        return term

    def _untyped(self, tree: ParseTree) -> bool:
        """Whether only its place can give this tree a sort."""
        if tree.data != "bare":
            return tree.data in ("literal", "list")
        name = name_of(tree.children[0])
        return self.variables[name] is None if name in self.variables else name not in self.symbols

    def _variable(self, token: Token, sort: Sort) -> Var:
        name = name_of(token)
        if (known := self.variables.get(name)) is not None:
            return known
        if name not in self.variables and not self.infers:
            raise self.error(ParseError, unknown("variable", name, [*self.variables, *self.symbols]), token)
        shown = self.shown.get(name, ANY)
        if shown is not ANY and (sort is NUMBER or shown.fits(sort)):
            sort = shown
        if sort is ANY:
            raise self.error(SortError, f"nothing shows the sort of {name}; declare the variable", token)
        variable = self.variables[name] = Var(name, sort)
        return variable

    def _quantified(self, quantifier: Token, tokens: list[Token], tree: ParseTree) -> _Building:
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

    def literal(self, token: Token) -> Value:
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

    def error(self, kind: type[AlgebraError], message: str, token: Token | None) -> AlgebraError:
        return kind(message if token is None else f"{message} ({place(token, self.text, self.always_line)})")


def first_token(tree: ParseTree) -> Token | None:
    """The leftmost token of a parse tree, or None for an empty list."""
    first = tree.children[0] if tree.children else None
    while first is not None and hasattr(first, "children"):
        first = first.children[0] if first.children else None
    return first
