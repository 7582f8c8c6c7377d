"""Whether a small equation follows from others, by substituting into them and replacing equals by equals."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from algebra.laws.law import Law
from algebra.syntax.sorts import Sort
from algebra.syntax.symbols import Symbol
from algebra.syntax.terms import Apply, Term, Var

# A leaf is its term, and a node is a tuple of its symbol's number and its arguments: far cheaper to build than a term.
_Node = tuple[Any, ...]
_Tree = Term | _Node
_SLACK = 3  # how much larger than the equation's sides a term on the way may be


class Rewriter:
    """Equations as rules that run both ways."""

    def __init__(self, laws: Iterable[Law] = ()) -> None:
        self._numbers: dict[Symbol, int] = {}
        self._results: list[Sort] = []
        self._rules: dict[int | None, list[tuple[_Tree, _Tree, Law]]] = defaultdict(list)
        self._steps: dict[_Tree, list[tuple[_Tree, Law]]] = {}
        self.retired: set[Law] = set()
        for law in laws:
            self.add(law)

    def add(self, law: Law) -> None:
        self._steps.clear()
        for old, new in ((law.lhs, law.rhs), (law.rhs, law.lhs)):
            if isinstance(old, Apply) and old.args and set(new.variables) <= set(old.variables):
                pattern = self._tree(old)
                self._rules[self._numbers[old.symbol]].append((pattern, self._tree(new), law))
        self._rules[None].append((self._tree(law.lhs), self._tree(law.rhs), law))

    def is_instance(self, law: Law) -> bool:
        """Whether `law` is another law with terms for its variables, perhaps inside a common context."""
        left, right = self._tree(law.lhs), self._tree(law.rhs)
        while True:
            for a, b, other in self._rules[None]:
                if other is not law and other not in self.retired:
                    for first, second in ((a, b), (b, a)):
                        bound: dict[_Tree, _Tree] = {}
                        if self._match(first, left, bound) and self._match(second, right, bound):
                            return True
            if type(left) is not tuple or type(right) is not tuple or left[0] != right[0]:
                return False
            differing = [pair for pair in zip(left, right, strict=True) if pair[0] != pair[1]]
            if len(differing) != 1:
                return False
            ((left, right),) = differing

    def follows(self, law: Law, budget: int = 300) -> bool:
        """Whether the other laws rewrite both sides to a common term, before `budget` terms have been visited."""
        largest = max(law.lhs.size, law.rhs.size) + _SLACK
        queue = [(self._tree(law.lhs), 0), (self._tree(law.rhs), 1)]
        side_of = dict(queue)
        for visited, (tree, side) in enumerate(queue):
            if visited >= budget:
                break
            for other, used in self._neighbours(tree):
                if used is law or side_of.get(other) == side or (self.retired and used in self.retired):
                    continue
                if other in side_of:
                    return True
                if _size(other) <= largest:
                    side_of[other] = side
                    queue.append((other, side))
        return self.is_instance(law)

    def _tree(self, term: Term) -> _Tree:
        if not isinstance(term, Apply) or not term.args:
            return term
        if term.symbol not in self._numbers:
            self._numbers[term.symbol] = len(self._results)
            self._results.append(term.symbol.result)
        return (self._numbers[term.symbol], *map(self._tree, term.args))

    def _neighbours(self, tree: _Tree) -> list[tuple[_Tree, Law]]:
        if type(tree) is not tuple:
            return []
        if tree not in self._steps:
            self._steps[tree] = list(self._rewrites(tree))
        return self._steps[tree]

    def _rewrites(self, tree: _Node) -> Iterator[tuple[_Tree, Law]]:
        for old, new, law in self._rules[tree[0]]:
            bound: dict[_Tree, _Tree] = {}
            if self._match(old, tree, bound):
                yield _filled(new, bound), law
        for position in range(1, len(tree)):
            for inner, law in self._neighbours(tree[position]):
                yield (*tree[:position], inner, *tree[position + 1 :]), law

    def _match(self, pattern: _Tree, tree: _Tree, bound: dict[_Tree, _Tree]) -> bool:
        if type(pattern) is Var:
            sort = self._results[tree[0]] if isinstance(tree, tuple) else tree.sort
            return bound.setdefault(pattern, tree) == tree and sort.fits(pattern.sort)
        if type(pattern) is not tuple or type(tree) is not tuple:
            return pattern is tree
        return pattern[0] == tree[0] and all(self._match(pattern[n], tree[n], bound) for n in range(1, len(tree)))


def _filled(pattern: _Tree, bound: dict[_Tree, _Tree]) -> _Tree:
    if type(pattern) is tuple:
        return (pattern[0], *(_filled(part, bound) for part in pattern[1:]))
    return bound.get(pattern, pattern)


def _size(tree: _Tree) -> int:
    return 1 + sum(map(_size, tree[1:])) if type(tree) is tuple else 1
