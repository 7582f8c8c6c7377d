"""The customary laws by name. A law with a left and a right form is a list of both, unless `side` picks one.

An operator is a symbol or a plain function. An element is a constant symbol, a term or a plain value.
"""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from algebra.errors import InputError, SortError, brief, unknown
from algebra.laws.law import Constant, Definition, Law, equation, implication, inequality, variables_of
from algebra.laws.plain import ANY_ARITY, BINARY, RELATION, UNARY, takes_functions
from algebra.laws.values.showing import show
from algebra.semantics.algebra import Algebra
from algebra.syntax.connectives import at_most, equal, exists, forall
from algebra.syntax.sorts import Bool, Sort, Truth
from algebra.syntax.terms import LITERAL_TYPES, Const, Symbol, Term, Var

_Binary = Callable[[Any, Any], Term]
UNNAMED: Any = ...  # in place of an element that is left out, since None may be one


@takes_functions(op=BINARY)
def associative(op: Symbol) -> Law:
    """`op[op[x, y], z] = op[x, op[y, z]]`

    Args:
        op: The binary operator.

    >>> print(associative(max))
    max[max[x, y], z] = max[x, max[y, z]]
    """
    x, y, z = variables_of([carrier_of(op)] * 3)
    return equation(op(op(x, y), z), op(x, op(y, z)), name=f"{op.name} is associative")


@takes_functions(op=BINARY)
def commutative(op: Symbol) -> Law:
    """`op[x, y] = op[y, x]`

    Args:
        op: The binary operator.

    >>> print(commutative(max))
    max[x, y] = max[y, x]
    """
    x, y = variables_of(argument_sorts(op, 2))
    return equation(op(x, y), op(y, x), name=f"{op.name} is commutative")


@takes_functions(op=ANY_ARITY)
def idempotent(op: Symbol) -> Law:
    """`op[x, x] = x`, or `op[op[x]] = op[x]` for one argument.

    Args:
        op: A unary or a binary operator.

    >>> print(idempotent(abs))
    abs[abs[x]] = abs[x]
    """
    x = Var("x", argument_sorts(op, 1, 2)[0])
    sides = (op(op(x)), op(x)) if op.arity == 1 else (op(x, x), x)
    return equation(*sides, name=f"{op.name} is idempotent")


@takes_functions(op=UNARY)
def involution(op: Symbol) -> Law:
    """`op[op[x]] = x`

    Args:
        op: The unary operator.

    >>> print(involution(lambda a: -a))
    op[op[x]] = x
    """
    x = Var("x", argument_sorts(op, 1)[0])
    return equation(op(op(x)), x, name=f"{op.name} is an involution")


@takes_functions(op=BINARY)
def identity(op: Symbol, element: Any = UNNAMED, *, side: str = "both") -> list[Law]:
    """`op[e, x] = x` and `op[x, e] = x`. Without an element: some value of a finite carrier is such an e.

    Args:
        op: The binary operator.
        element: The identity, which may be None.
        side: "left", "right" or "both".

    >>> print(identity(max, 0)[0])
    max[0, x] = x
    """
    found = []
    if is_unnamed(element, argument_sorts(op, 2)[0]):
        x, e = Var("x", finite_carrier_of(op, "its identity")), Var("e", carrier_of(op))
        first, *second = (equal(apply(e, x), x) for _, apply, _ in _sides(op, side))
        formula = exists(e, forall(x, first & second[0] if second else first))
        return [implication((), formula, name=f"{op.name} has an identity")]
    for word, apply, (near, far) in _sides(op, side):
        (unit, defined), x = as_element(element, near), Var("x", far)
        found.append(_with(equation(apply(unit, x), x, name=f"{unit} is a {word} identity of {op.name}"), defined))
    return found


@takes_functions(op=BINARY)
def absorbing(op: Symbol, element: Any, *, side: str = "both") -> list[Law]:
    """`op[z, x] = z` and `op[x, z] = z`

    Args:
        op: The binary operator.
        element: The absorbing element.
        side: "left", "right" or "both".

    >>> print(absorbing(min, 0)[0])
    min[0, x] = 0
    """
    found = []
    for word, apply, (near, far) in _sides(op, side):
        zero, defined = as_element(element, near)
        law = equation(apply(zero, Var("x", far)), zero, name=f"{zero} is {word} absorbing for {op.name}")
        found.append(_with(law, defined))
    return found


@takes_functions(op=BINARY, inverse=UNARY)
def inverse(op: Symbol, identity: Any, inverse: Symbol | Callable[[Any], Any], *, side: str = "both") -> list[Law]:
    """`op[inverse[x], x] = identity` and `op[x, inverse[x]] = identity`.

    With `...` as the identity, these products act as one: `op[op[inverse[x], x], y] = y`, and its mirror image.

    Args:
        op: The binary operator.
        identity: Its identity.
        inverse: The unary operator that gives the inverse.
        side: "left", "right" or "both".

    >>> print(inverse(lambda a, b: a + b, 0, lambda a: -a)[0])
    op[inverse[x], x] = 0
    """
    if isinstance(identity, Symbol) and identity.arity == 1:  # the arities tell the two apart in either order
        identity, inverse = inverse, identity
    x, y = variables_of(argument_sorts(op, 2))
    unit, defined = (None, ()) if is_unnamed(identity, op.result) else as_element(identity, op.result)
    inv, more = _function(inverse, "inverse'", x.sort, x.sort)
    found = []
    for word, apply, _ in _sides(op, side):
        sides = (apply(apply(inv(x), x), y), y) if unit is None else (apply(inv(x), x), unit)
        found.append(_with(equation(*sides, name=f"{inv.name} is a {word} inverse for {op.name}"), defined + more))
    return found


@takes_functions(op=BINARY)
def cancellative(op: Symbol, *, side: str = "both") -> list[Law]:
    """`op[x, y] = op[x, z] -> y = z`, and its mirror image.

    Args:
        op: The binary operator.
        side: "left", "right" or "both".

    >>> print(cancellative(max)[0])
    max[x, y] = max[x, z] -> y = z
    """
    found = []
    for word, apply, (near, far) in _sides(op, side):
        x, y, z = variables_of([near, far, far])
        found.append(equation(y, z, given=equal(apply(x, y), apply(x, z)), name=f"{op.name} is {word} cancellative"))
    return found


@takes_functions(times=BINARY, plus=BINARY)
def distributive(times: Symbol, plus: Symbol, *, side: str = "both") -> list[Law]:
    """`times[x, plus[y, z]] = plus[times[x, y], times[x, z]]`, and its mirror image.

    Args:
        times: The operator that distributes.
        plus: The one over which it does.
        side: "left", "right" or "both".

    >>> print(distributive(min, max)[0])
    min[x, max[y, z]] = max[min[x, y], min[x, z]]
    """
    found = []
    for word, apply, (near, _) in _sides(times, side):
        x, y, z = variables_of([near, *argument_sorts(plus, 2)])
        name = f"{times.name} {word}-distributes over {plus.name}"
        found.append(equation(apply(x, plus(y, z)), plus(apply(x, y), apply(x, z)), name=name))
    return found


@takes_functions(meet=BINARY, join=BINARY)
def absorption(meet: Symbol, join: Symbol) -> list[Law]:
    """`meet[x, join[x, y]] = x`, and its dual.

    Args:
        meet: A binary operator.
        join: Its dual.

    >>> print(absorption(min, max)[0])
    min[x, max[x, y]] = x
    """
    x, y = variables_of([carrier_of(meet), carrier_of(join)])
    return [equation(f(x, g(x, y)), x, name=f"{f.name} absorbs {g.name}") for f, g in ((meet, join), (join, meet))]


@takes_functions(negation=UNARY, meet=BINARY, join=BINARY)
def de_morgan(negation: Symbol, meet: Symbol, join: Symbol) -> list[Law]:
    """`negation[meet[x, y]] = join[negation[x], negation[y]]`, and its dual.

    Args:
        negation: The unary operator.
        meet: A binary operator.
        join: Its dual.

    >>> print(de_morgan(lambda a: -a, min, max)[0].name)
    negation turns min into max
    """
    if isinstance(join, Symbol) and join.arity == 1:
        negation, meet, join = join, negation, meet
    argument_sorts(negation, 1)
    x, y = variables_of([carrier_of(meet), carrier_of(join)])
    return [
        equation(negation(f(x, y)), g(negation(x), negation(y)), name=f"{negation.name} turns {f.name} into {g.name}")
        for f, g in dict.fromkeys([(meet, join), (join, meet)])
    ]


@takes_functions(op=ANY_ARITY)
def monotone(op: Symbol, positions: int | Iterable[int] | None = None, *, decreasing: bool = False) -> list[Law]:
    """`x <= y -> op[..., x, ...] <= op[..., y, ...]` at each of the positions, counted from 0. By default at all.

    Args:
        op: An operator of any arity.
        positions: Which arguments, counted from 0. By default all.
        decreasing: Whether a greater argument should give no greater result.

    >>> print(monotone(abs)[0])
    x <= y -> abs[x] <= abs[y]
    """
    found = []
    for position in _positions(op, positions):
        low, high, before, after = _varied(op, position)
        name = f"{op.name} is {'antitone' if decreasing else 'monotone'} in argument {position + 1}"
        sides = (after, before) if decreasing else (before, after)
        found.append(inequality(*sides, given=at_most(low, high), name=name))
    return found


@takes_functions(op=ANY_ARITY)
def symmetric(op: Symbol, positions: Iterable[int] | None = None) -> list[Law]:
    """The order of the arguments at these positions, counted from 0, does not matter. By default of all.

    Args:
        op: An operator of any arity.
        positions: Which arguments, counted from 0. By default all.

    >>> print(symmetric(lambda a, b, c: a * c - b, [0, 2])[0])
    op[x, y, z] = op[z, y, x]
    """
    chosen, args = _positions(op, positions), variables_of(op.arguments)
    if len(chosen) < 2:
        raise InputError(f"{op.name} can only be symmetric in two or more arguments")
    found = []
    for i, j in itertools.pairwise(chosen):  # swaps of neighbours generate every order
        swapped = [args[{i: j, j: i}.get(n, n)] for n in range(op.arity)]
        found.append(equation(op(*args), op(*swapped), name=f"{op.name} is symmetric in arguments {i + 1}, {j + 1}"))
    return found


@takes_functions(relation=RELATION)
def equivalence(relation: Symbol) -> list[Law]:
    """Reflexive, symmetric and transitive. A graded relation is transitive if `r[x, y] & r[y, z] <= r[x, z]`.

    Args:
        relation: A binary operator with results in `Bool` or `Truth`.

    >>> print(equivalence(lambda a, b: a == b)[0].name)
    relation is reflexive
    """
    x, y, z = variables_of([_related(relation)] * 3)
    return [
        implication((), relation(x, x), name=f"{relation.name} is reflexive"),
        dataclasses.replace(commutative(relation), name=f"{relation.name} is symmetric"),
        _entails(relation(x, y) & relation(y, z), relation(x, z), f"{relation.name} is transitive"),
    ]


@takes_functions(relation=RELATION, op=ANY_ARITY)
def congruence(relation: Symbol, op: Symbol, positions: int | Iterable[int] | None = None) -> list[Law]:
    """Related arguments give related results, at each of the positions. By default at all of the relation's sort.

    A right congruence of concatenation is `congruence(equiv, concat, 0)`. State `equivalence` beside it.

    Args:
        relation: A binary operator with results in `Bool` or `Truth`.
        op: An operator of any arity.
        positions: Which arguments, counted from 0.

    >>> print(congruence(lambda a, b: a == b, abs)[0])
    relation[x, y] -> relation[abs[x], abs[y]]
    """
    sort = _related(relation)
    chosen = [n for n in _positions(op, positions) if positions is not None or op.arguments[n].fits(sort)]
    if not chosen:
        raise SortError(f"{op.name} has no argument of sort {sort}")
    found = []
    for position in chosen:
        x, y, before, after = _varied(op, position)
        results = relation(before, after) if op.result.fits(sort) else equal(before, after)
        found.append(
            _entails(relation(x, y), results, f"{op.name} respects {relation.name} in argument {position + 1}")
        )
    return found


def homomorphism(
    h: Symbol | Callable[[Any], Any] | Mapping[Sort, Any],
    source: Algebra | Mapping[Symbol, Symbol],
    target: Algebra | None = None,
    pairs: Mapping[Any, Any] | None = None,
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
                symbol, more = _function(chosen, f"h_{term.sort}_{sort}" if several else "h'", term.sort, sort)
                term, defined = symbol(term), defined + more
            images.append(term)
        found.append(_with(equation(images[-1], g(*images[:-1]), name=f"the map preserves {f.name}"), defined))
    return found


def is_unnamed(element: Any, sort: Sort) -> bool:
    """Whether an element was left out. None says so too, on a finite sort that lacks it."""
    return element is UNNAMED or (element is None and None not in sort)


def carrier_of(op: Symbol) -> Sort:
    """The sort of a binary operator whose results can be its arguments."""
    left, right = argument_sorts(op, 2)
    if left != right or not op.result.fits(left):
        raise SortError(f"this law needs an operator from a sort to itself, but {op} is not")
    return left


def finite_carrier_of(op: Symbol, missing: str) -> Sort:
    sort = carrier_of(op)
    if not sort.finite:
        raise InputError(f"sort {sort} is not finite, so for {op.name} you must name {missing}")
    return sort


def argument_sorts(op: Symbol, *arities: int) -> tuple[Sort, ...]:
    if not isinstance(op, Symbol):
        raise InputError(f"a law is about a function, or a symbol as `define` and `hole` return, not {brief(op)}")
    if arities and op.arity not in arities:
        raise SortError(f"this law needs an operator of arity {' or '.join(map(str, arities))}, not {op}")
    return op.arguments


def _sides(op: Symbol, side: str) -> list[tuple[str, _Binary, Sequence[Sort]]]:
    """For each side: its name, `op` with the argument of that side first, and the sorts in that order."""
    sorts = argument_sorts(op, 2)
    if side not in ("left", "right", "both"):
        raise InputError(unknown("side", side, ["left", "right", "both"]))
    both: list[Any] = [("left", op, sorts), ("right", lambda a, b: op(b, a), sorts[::-1])]
    return [entry for entry in both if side in (entry[0], "both")]


def _positions(op: Symbol, positions: int | Iterable[int] | None) -> list[int]:
    every = range(len(argument_sorts(op)))
    chosen = list(every if positions is None else positions if isinstance(positions, Iterable) else [positions])
    if not chosen or not all(isinstance(position, int) and position in every for position in chosen):
        raise InputError(f"{op.name} has the positions {list(every)}, not {brief(positions)}")
    return sorted(set(chosen))


def _varied(op: Symbol, position: int) -> tuple[Var, Var, Term, Term]:
    """Two variables, and `op` with either at `position` and the same other arguments."""
    before, (sort, *after) = op.arguments[:position], op.arguments[position:]
    x, y, *others = variables_of([sort, sort, *before, *after])
    return x, y, op(*others[:position], x, *others[position:]), op(*others[:position], y, *others[position:])


def _related(relation: Symbol) -> Sort:
    left, right = argument_sorts(relation, 2)
    if left != right or not (relation.result.fits(Truth)):
        raise SortError(f"a relation takes two values of one sort to Bool or Truth, but {relation} does not")
    return left


def _entails(premise: Term, conclusion: Term, name: str) -> Law:
    if premise.sort.fits(Bool):
        return implication(premise, conclusion, name=name)
    return inequality(premise, conclusion, name=name)


def as_element(element: Any, sort: Sort) -> tuple[Term, tuple[Definition, ...]]:
    if isinstance(element, Term | Symbol):
        return element() if isinstance(element, Symbol) else element, ()
    if type(element) in LITERAL_TYPES or getattr(element, "shape", None) == () or element not in sort:
        return Const(element, sort), ()
    symbol = Symbol(show(element), (), sort)
    return symbol(), ((symbol, Constant(element)),)


def _function(function: Any, name: str, argument: Sort, result: Sort) -> tuple[Symbol, tuple[Definition, ...]]:
    if isinstance(function, Symbol):
        argument_sorts(function, 1)
        return function, ()
    if not callable(function):
        raise InputError(f"the {name} is a symbol or a function, not {brief(function)}")
    symbol = Symbol(name, (argument,), result)
    return symbol, ((symbol, function),)


def _with(law: Law, definitions: tuple[Definition, ...]) -> Law:
    return dataclasses.replace(law, definitions=tuple(dict(definitions).items()))


def _symbol_in(algebra: Algebra, symbol: str | Symbol) -> Symbol:
    name = symbol.name if isinstance(symbol, Symbol) else symbol
    if name not in algebra.symbols:
        raise InputError(unknown("symbol", name, algebra.symbols) + "; `pairs` says which operators correspond")
    return algebra.symbols[name]


def _sort_pairs(f: Symbol, g: Symbol) -> Iterable[tuple[Sort, Sort]]:
    return zip((*f.arguments, f.result), (*g.arguments, g.result), strict=False)


def _map_of(h: Any, sort: Sort) -> Any:
    if isinstance(h, Mapping):
        return h.get(sort)
    return h if sort.fits(argument_sorts(h, 1)[0]) else None
