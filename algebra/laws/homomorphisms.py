"""The laws that make a map a homomorphism."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from algebra.errors import InputError, SortError, brief, unknown
from algebra.laws.law import Definition, Law, equation, variables_of
from algebra.laws.operands import (
    argument_sorts,
    as_function,
    with_defined,
)
from algebra.semantics.algebra import Algebra
from algebra.syntax.sorts import Sort, Truth
from algebra.syntax.symbols import Symbol
from algebra.typing import Function


def homomorphism(
    h: Symbol | Function | Mapping[Sort, Symbol | Function],
    source: Algebra | Mapping[Symbol, Symbol],
    target: Algebra | None = None,
    pairs: Mapping[Symbol, Symbol] | Mapping[str, str] | None = None,
) -> list[Law]:
    """`h[f[x, y]] = g[h[x], h[y]]` for each operator f and its counterpart g. Check it in the source algebra.

    Between two algebras, operators of the same name correspond, unless `pairs` says which do. Inside one algebra,
    write `homomorphism(h, {f: g})`. `h` is a symbol, a function, or a dict of these by source sort. A single function
    maps every sort but the truth values, unless those are all there is; a sort without a map is left as it is.

    Args:
        h: The map.
        source: The algebra of the operators f, or a dict from each f to its g.
        target: The algebra of the operators g.
        pairs: A dict from symbols of the source, or their names, to those of the target.

    >>> from algebra import Sort
    >>> add = Symbol("add", (Sort("N"), Sort("N")), Sort("N"))
    >>> homomorphism(abs, {add: add})[0].name
    'the map preserves add'
    """
    if isinstance(source, Algebra):
        if not isinstance(target, Algebra):
            raise InputError(f"a homomorphism needs a target algebra, not {brief(target)}")
        names = pairs or {name: name for name in source.symbols}
        matched = {_symbol_in(source, f): _symbol_in(target, g) for f, g in names.items()}
    else:
        matched = dict(source)
    sources = {sort: None for f in matched for sort in (*argument_sorts(f), f.result)}
    if not isinstance(h, Mapping | Symbol):
        h = dict.fromkeys([sort for sort in sources if not sort.fits(Truth)] or sources, h)
    if all(_map_of(h, sort) is None for sort in sources):
        raise SortError(f"the map of a homomorphism applies to none of the sorts {', '.join(map(str, sources))}")
    found = []
    for f, g in matched.items():
        args, sorts = variables_of(argument_sorts(f)), argument_sorts(g, f.arity)
        defined: tuple[Definition, ...] = ()
        if target is not None:
            function, g = target[g], Symbol(f"{g.name}'", g.arguments, g.result)
            defined = ((g, function),)
        images = []
        for term, sort in zip([*args, f(*args)], [*sorts, g.result], strict=True):
            if (chosen := _map_of(h, term.sort)) is not None:
                several = len({(s, t) for a, b in matched.items() for s, t in _sort_pairs(a, b) if _map_of(h, s)}) > 1
                symbol, more = as_function(chosen, f"h_{term.sort}_{sort}" if several else "h'", term.sort, sort)
                term, defined = symbol(term), defined + more
            images.append(term)
        found.append(with_defined(equation(images[-1], g(*images[:-1]), name=f"the map preserves {f.name}"), defined))
    return found


def _symbol_in(algebra: Algebra, symbol: str | Symbol) -> Symbol:
    name = symbol.name if isinstance(symbol, Symbol) else symbol
    if name not in algebra.symbols:
        raise InputError(unknown("symbol", name, algebra.symbols) + "; `pairs` says which operators correspond")
    return algebra.symbols[name]


def _sort_pairs(f: Symbol, g: Symbol) -> Iterable[tuple[Sort, Sort]]:
    return zip((*f.arguments, f.result), (*g.arguments, g.result), strict=False)


def _map_of(h: Symbol | Mapping[Sort, Symbol | Function], sort: Sort) -> Symbol | Function | None:
    if isinstance(h, Mapping):
        return h.get(sort)
    return h if sort.fits(argument_sorts(h, 1)[0]) else None
