"""Regular tree grammars."""

from __future__ import annotations

import bisect
import itertools
import math
import numbers
import random
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import cached_property
from typing import TYPE_CHECKING

from algebra.errors import InputError, LimitError, SortError, brief
from algebra.runtime.arguments import whole_number
from algebra.syntax.grammar.automaton import Automaton
from algebra.syntax.grammar.census import Census
from algebra.syntax.grammar.items import Item, Weight, derivations, distinct_terms
from algebra.syntax.grammar.text import Rule, read_rules, write_rules
from algebra.syntax.sorts import ANY, Sort
from algebra.syntax.symbols import Symbol
from algebra.syntax.terms import Const, Quantified, Term, TermLike, Var
from algebra.typing import Value

if TYPE_CHECKING:
    from algebra.semantics.algebra import Algebra

MAX_RULE_SIZE = 100_000
MAX_BOUND = 100_000
MAX_WEIGHT_RATIO = 1e300
_KEPT_CENSUSES = 4


class TreeGrammar:
    """A set of terms, given by rules. Nonterminals are variables, and the first one is the start.

    `TreeGrammar({E: [add(E, E), a, 1]})` is `TreeGrammar.parse("E -> add[E, E] | a | 1", algebra)`. A pair
    `(right side, weight)` is a weighted rule. The size of a term is its number of nodes, and a leaf has depth 0.

    Args:
        rules: The right sides of each nonterminal.

    >>> from algebra import Algebra, Sort
    >>> N, A = Sort("N"), Algebra()
    >>> _ = A.define("double", [N], N, lambda n: 2 * n)
    >>> A.parse("double[double[x]]") in TreeGrammar.parse("E -> double[E] | x", A)
    True
    """

    def __init__(self, rules: Mapping[Var, Sequence[TermLike | tuple[TermLike, float]]]) -> None:
        if not isinstance(rules, Mapping) or not rules or not all(isinstance(left, Var) for left in rules):
            raise InputError(
                f"TreeGrammar takes a dict from variables to lists of terms, not {brief(rules)}; "
                "read text with TreeGrammar.parse"
            )
        for left, sides in rules.items():
            if not isinstance(sides, list):
                raise InputError(f"the right sides of {left} are a list, not {brief(sides)}")
        self.nonterminals = tuple(rules)
        self.start = self.nonterminals[0]
        self.rules = tuple(_rule(left, side) for left, sides in rules.items() for side in sides or [left])
        _check_weights(self.rules)
        parts = [t for rule in self.rules for t in rule.right.subterms()]
        bound = [t.variable for t in parts if isinstance(t, Quantified)]
        if clash := rules.keys() & bound:
            raise InputError(f"the nonterminal {clash.pop()} cannot be bound by a quantifier")
        self.variables = tuple(dict.fromkeys(t for t in (*parts, *bound) if isinstance(t, Var) and t not in rules))
        names: dict[str, Var] = {}
        for variable in (*self.nonterminals, *self.variables):
            if (other := names.setdefault(variable.name, variable)) is not variable:
                raise SortError(f"{variable} has sort {other.sort} in one place and {variable.sort} in another")
        self._censuses: dict[tuple[bool, int | None, bool], Census] = {}

    @classmethod
    def parse(
        cls,
        text: str,
        algebra: Algebra | Mapping[str, Symbol],
        variables: Iterable[Var] | None = None,
        sort: Sort = ANY,
    ) -> TreeGrammar:
        """Read rules over an algebra's symbols. Without `variables`, each name that has no rule is a variable."""
        symbols = getattr(algebra, "symbols", algebra)
        if not isinstance(symbols, Mapping):
            raise InputError(f"a grammar is read over an Algebra, not {brief(algebra)}")
        rules: dict[Var, list[tuple[Term, float]]] = {}
        for left, right, weight in read_rules(text, symbols, variables, sort):
            rules.setdefault(left, []).append((right, weight))
        return cls(rules)

    @property
    def sort(self) -> Sort:
        """The sort of its terms."""
        """The sort of its terms."""
        return self.start.sort

    @cached_property
    def automaton(self) -> Automaton:
        """The same terms as a tree automaton, without unit rules or useless states."""
        return Automaton(self.rules, self.start)

    @property
    def empty(self) -> bool:
        """Whether it has no term."""
        """Whether it has no term."""
        return not self.automaton.productions

    @property
    def finite(self) -> bool:
        """Whether it has finitely many terms."""
        """Whether it has finitely many terms."""
        return self.automaton.largest is not None

    def __contains__(self, term: object) -> bool:
        if not isinstance(term, Term):
            raise InputError(f"a grammar holds terms, not {brief(term)}; read text with Algebra.parse")
        return self.automaton.accepts(term)

    def count(self, *, size: int | None = None, max_size: int | None = None, max_depth: int | None = None) -> float:
        """The number of distinct terms within the bounds; `math.inf` if they have no end.

        Args:
            size: The exact number of nodes.
            max_size: The greatest number of nodes.
            max_depth: The greatest `depth` of a term.
        """
        sizes = self._sizes(size, max_size, max_depth)
        if sizes is None and max_depth is None:
            return math.inf
        census = self._census(False, max_depth, sizes)
        return sum(map(int, census.weights([0] if sizes is None else sizes)))

    def terms(
        self, *, size: int | None = None, max_size: int | None = None, max_depth: int | None = None
    ) -> Iterator[Term]:
        """Each term within the bounds of `count` once, smallest first. They are made as they are asked for."""
        sizes = self._sizes(size, max_size, max_depth)
        every = range(1, 1 << 62) if sizes is None else sizes
        census = self._census(False, max_depth, every)
        found = (self._typed(census.term(n, rank)) for n in every for rank in range(int(census.weight(n))))
        if sizes is None and max_depth is not None:
            return (term for _, term in zip(range(int(self.count(max_depth=max_depth))), found, strict=False))
        return found

    def __iter__(self) -> Iterator[Term]:
        return self.terms()

    def sample(
        self,
        count: int,
        *,
        size: int | None = None,
        max_size: int | None = None,
        max_depth: int | None = None,
        weighted: bool | None = None,
        seed: int = 0,
    ) -> list[Term]:
        """Independent draws from the terms within the bounds, each term equally likely.

        With `weighted`, rules are chosen by weight instead, given that the term stays within the bounds. That is the
        default for a grammar that has weights.

        An infinite grammar needs a bound. A term with several derivations is no likelier in a uniform draw, but in a
        weighted one they add up. Most terms under a bound are nearly as large as it allows, so for a spread of sizes
        draw by weight, or size by size.

        Args:
            count: How many terms.
            size, max_size, max_depth: As for `count`.
            weighted: Whether the rules' weights decide.
            seed: Fixes the random choices.
        """
        count, seed = whole_number("count", count, 0), whole_number("seed", seed, 0)
        sizes = self._sizes(size, max_size, max_depth)
        if sizes is None and max_depth is None:
            raise InputError("the grammar has infinitely many terms, so sampling needs size, max_size or max_depth")
        weighted = any(rule.weight != 1 for rule in self.rules) if weighted is None else weighted
        census, listed = self._census(weighted, max_depth, sizes), [0] if sizes is None else sizes
        bounds = [0, *itertools.accumulate(census.weights(listed))]
        if not bounds[-1]:
            raise InputError("the grammar has no term" if self.empty else "the grammar has no term within these bounds")
        draw, terms = random.Random(seed), []
        for _ in range(count):
            point: Weight = Decimal(draw.random()) * bounds[-1] if weighted else draw.randrange(int(bounds[-1]))
            place = bisect.bisect(bounds, point) - 1
            terms.append(self._typed(census.term(listed[place], draw if weighted else int(point - bounds[place]))))
        return terms

    def _sizes(self, size: int | None, max_size: int | None, max_depth: int | None) -> range | None:
        """The sizes to look at, or None if nothing but a depth bounds them."""
        given = {"size": size, "max_size": max_size, "max_depth": max_depth}
        for name, bound in given.items():
            if bound is not None:
                whole_number(name, bound, 0)
        limits = [int(limit) for limit in (size, max_size) if limit is not None]
        if (not limits and max_depth is None) or max(limits, default=0) > 1000:
            limits += [] if self.automaton.largest is None else [self.automaton.largest]
        if limits and min(limits) > MAX_BOUND:
            raise LimitError(f"terms are counted up to size {MAX_BOUND:,}, not {min(limits):,}")
        return range(max(size or 0, 1), min(limits) + 1) if limits else None

    def _census(self, weighted: bool, depth: int | None, sizes: range | None) -> Census:
        if depth is not None and sizes is not None and depth + 2 >= sizes.stop:
            depth = None  # no term of these sizes is deeper
        key = (weighted, depth, sizes is not None)
        census = self._censuses.pop(key, None)
        if census is None or census.spent:
            census = Census(self._derivations if weighted else self._distinct_terms, *key[1:])
        self._censuses = dict([*self._censuses.items(), (key, census)][-_KEPT_CENSUSES:])
        return census

    @cached_property
    def _derivations(self) -> list[Item]:
        return derivations(self.automaton)

    @cached_property
    def _distinct_terms(self) -> list[Item]:
        return distinct_terms(self.automaton)

    def _typed(self, term: Term) -> Term:
        return Const(term.value, self.sort) if isinstance(term, Const) else term

    def __eq__(self, other: object) -> bool:
        """Whether the rules are the same."""
        return isinstance(other, TreeGrammar) and self.rules == other.rules

    def __hash__(self) -> int:
        return hash(self.rules)

    def __repr__(self) -> str:
        return write_rules(self.rules)


def _check_weights(rules: Sequence[Rule]) -> None:
    """Chances are floats, in which a far lighter rule would vanish beside the others."""
    weights: dict[Var, list[float]] = {}
    for left, _, weight in rules:
        weights.setdefault(left, []).append(float(weight))
    for left, listed in weights.items():
        if sum(listed) / min(listed) > MAX_WEIGHT_RATIO:
            raise LimitError(f"the weights of {left} are too large, or too far apart, for floats")


def _rule(left: Var, side: Value) -> Rule:
    right, weight = side if isinstance(side, tuple) and len(side) == 2 else (side, 1)
    try:
        right = right() if isinstance(right, Symbol) else right
        right = right if isinstance(right, Term) else Const(right, left.sort)
    except SortError as error:
        raise SortError(f"a rule of {left}: {error}") from None
    if right.size > MAX_RULE_SIZE:
        raise LimitError(f"a rule of {left} has more than {MAX_RULE_SIZE:,} nodes")
    if not right.sort.fits(left.sort):
        raise SortError(f"{left} has sort {left.sort}, but {right!r} has sort {right.sort}")
    past_floats = isinstance(weight, int) and abs(weight) > sys.float_info.max
    if past_floats or not isinstance(weight, numbers.Real) or not 0 < float(weight) < math.inf:
        raise InputError(f"the weight of {left} -> {right!r} must be a positive number, not {brief(weight)}")
    return Rule(left, right, weight if type(weight) is int else float(weight))
