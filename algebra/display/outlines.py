"""The part of a term that is small enough to look at, and that part as an indented outline."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from algebra.syntax.connectives import AND, NOT, OR, among, at_most, equal, implies, less
from algebra.syntax.functions import HigherOrder
from algebra.syntax.printer import shortened
from algebra.syntax.symbols import Symbol
from algebra.syntax.terms import Apply, Quantified, Term

SIGNS: dict[Symbol, str] = {AND: "∧", OR: "∨", NOT: "¬", implies: "→", equal: "=", at_most: "≤", less: "<", among: "∈"}
_MAX_ARGS = 16
_MAX_LABEL = 32


@dataclass(eq=False)
class Node:
    """One occurrence of a subterm. Where it has fewer `children` than arguments, the others are cut off."""

    term: Term
    children: list[Node] = field(default_factory=list)
    value: str = ""
    marked: bool = False

    @property
    def cut(self) -> bool:
        return len(self.children) < len(self.term.args)

    @property
    def caption(self) -> str:
        """The label, with dots if arguments are cut off."""
        return f"{self.label} …" if self.cut else self.label

    @property
    def label(self) -> str:
        term = self.term
        if isinstance(term, Quantified):
            text = ("∃" if term.quantifier == "exists" else "∀") + term.variable.name
        elif isinstance(term, Apply) and isinstance(term.symbol, HigherOrder):
            text = f"{term.symbol.name} {term.symbol.body}"
        elif isinstance(term, Apply):
            text = SIGNS.get(term.symbol, term.symbol.name)
        else:
            text = getattr(term, "name", None) or str(term)
        return shortened(text, _MAX_LABEL)


def top(term: Term, max_nodes: int, max_depth: int) -> Node:
    """The top of the term, level by level. It is shallow, so it may be walked by recursion."""
    nodes = [(Node(term), 0)]
    for node, depth in nodes:
        args = node.term.args[:_MAX_ARGS]
        if depth < max_depth and len(nodes) + len(args) <= max_nodes:
            node.children = [Node(arg) for arg in args]
            nodes += [(child, depth + 1) for child in node.children]
    return nodes[0][0]


def outline(node: Node, first: str = "", later: str = "") -> Iterator[tuple[str, Node]]:
    """Each node from the top down, with its label behind the lines that tie it to its parent."""
    yield first + node.caption, node
    for child in node.children:
        branch, stem = ("└─ ", "   ") if child is node.children[-1] else ("├─ ", "│  ")
        yield from outline(child, later + branch, later + stem)
