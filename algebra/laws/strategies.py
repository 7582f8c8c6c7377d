"""Hypothesis strategies for values, terms, examples and small algebras."""

import itertools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from hypothesis import strategies as st

from algebra.errors import InputError
from algebra.laws.law import variables_of
from algebra.laws.search.atoms import Atoms
from algebra.laws.search.drawing import strategy_of
from algebra.laws.values.domains import domain_of
from algebra.laws.values.kinds import Numbers
from algebra.semantics.algebra import Algebra
from algebra.semantics.examples import Example
from algebra.syntax.functions import quantified_variables
from algebra.syntax.sorts import Sort
from algebra.syntax.symbols import Symbol
from algebra.syntax.terms import Term, Var
from algebra.typing import Value


def values(sort: Sort, said: object = None) -> st.SearchStrategy[Value]:
    """Values of a sort, with the edge values among them. `said` is an entry of `values` as `laws.check` takes it.

    >>> isinstance(values(Sort("N"), int), st.SearchStrategy)
    True
    """
    kind = domain_of(sort, said).kind
    return (
        strategy_of(kind) | st.sampled_from(Atoms([], 0).of(kind)) if isinstance(kind, Numbers) else strategy_of(kind)
    )


def terms(
    algebra: Algebra, sort: Sort | None = None, variables: Iterable[Var] | None = None, *, depth: int = 3
) -> st.SearchStrategy[Term]:
    """Well-typed terms of `sort`, or of any sort, at most `depth` deep. By default each sort has two variables.

    >>> from algebra import Bool
    >>> isinstance(terms(Algebra(), Bool, [Var("p", Bool)]), st.SearchStrategy)
    True
    """
    symbols = list(algebra.symbols.values())
    if variables is None:
        variables = variables_of(s for s in dict.fromkeys(s for f in symbols for s in f.arguments) for _ in range(2))
    leaves = [*variables, *(symbol() for symbol in symbols if not symbol.arity)]
    levels: list[list[Symbol]] = [[]]  # the symbols that can head a term of each depth or less

    def options(wanted: Sort | None, level: int) -> list[Term | Symbol]:
        heads: list[tuple[Term | Symbol, Sort]] = [(leaf, leaf.sort) for leaf in leaves]
        heads += [(symbol, symbol.result) for symbol in levels[level]]
        return [head for head, result in heads if wanted is None or result.fits(wanted)]

    for level in range(depth):
        levels.append([f for f in symbols if f.arity and all(options(s, level) for s in f.arguments)])
    if not options(sort, depth):
        raise InputError(f"no term{f' of sort {sort}' if sort else ''} is at most {depth} deep over these variables")

    @st.composite
    def term(draw: st.DrawFn, wanted: Sort | None, level: int) -> Term:
        heads = options(wanted, level)
        applied = [head for head in heads if isinstance(head, Symbol)]
        deeper = draw(st.booleans())
        head = draw(st.sampled_from(applied if applied and deeper else heads))
        return head(*(draw(term(s, level - 1)) for s in head.arguments)) if isinstance(head, Symbol) else head

    return term(sort, depth)


@st.composite
def examples(
    draw: st.DrawFn, term: Term | st.SearchStrategy[Term], said: Mapping[Sort, object] | None = None, *, spare: int = 2
) -> Example:
    """Examples of a term, or of terms from a strategy. Each variable is pinned or searched.

    A searched sort gets the objects that an injective grounding needs, and up to `spare` more.
    """
    term, entries = term if isinstance(term, Term) else draw(term), said or {}
    pin = {v: draw(values(v.sort, entries.get(v.sort))) for v in term.variables if draw(st.booleans())}
    needed = Counter(variable.sort for variable in term.variables if variable not in pin)
    sorts = sorted({*needed, *(variable.sort for variable in quantified_variables(term))}, key=str)
    lists = {s: st.lists(values(s, entries.get(s)), min_size=needed[s], max_size=needed[s] + spare) for s in sorts}
    return Example(term, draw(st.fixed_dictionaries(lists)), pin)


@st.composite
def algebras(
    draw: st.DrawFn, signature: Algebra | Sequence[Symbol] | None = None, *, size: int = 3, symbols: int = 4
) -> Algebra:
    """Algebras whose operators are random tables.

    Given an algebra, its holes are filled; given symbols, they are defined. Their sorts must be finite. Otherwise
    there are one or two sorts of up to `size` values, and up to `symbols` symbols of up to two arguments.
    """
    if isinstance(signature, Algebra):
        return signature.fill({name: draw(_tables(signature.symbols[name])) for name in signature.holes})
    if signature is None:
        sizes = draw(st.lists(st.integers(1, size), min_size=1, max_size=2))
        sorts = st.sampled_from([Sort(f"S{number}", range(n)) for number, n in enumerate(sizes)])
        kinds = draw(st.lists(st.tuples(st.lists(sorts, max_size=2), sorts), min_size=1, max_size=symbols))
        signature = [Symbol(f"f{number}", tuple(arguments), result) for number, (arguments, result) in enumerate(kinds)]
    algebra = Algebra()
    for symbol in signature:
        algebra.define(symbol.name, symbol.arguments, symbol.result, draw(_tables(symbol)))
    return algebra


class _Lookup(dict[tuple[Value, ...], Value]):
    """A function that shows its table in a failing test's report."""

    def __call__(self, *args: Value) -> Value:
        return self[args]


def _tables(symbol: Symbol) -> st.SearchStrategy[_Lookup]:
    rows = list(itertools.product(*(sort.carrier for sort in symbol.arguments)))
    results = st.lists(st.sampled_from(symbol.result.carrier), min_size=len(rows), max_size=len(rows))
    return results.map(lambda column: _Lookup(zip(rows, column, strict=True)))
