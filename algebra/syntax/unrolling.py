"""A term over sequences as a plain term, for sequences of known lengths."""

from __future__ import annotations

import functools
from collections.abc import Collection, Mapping, Sequence

from algebra.errors import InputError
from algebra.syntax.arithmetic import ADD, MAXIMUM, MINIMUM
from algebra.syntax.connectives import AND, OR, equal
from algebra.syntax.functions import Each, HigherOrder
from algebra.syntax.sequences import (
    CONCATENATE,
    ITEM,
    Slice,
    all_of,
    any_of,
    elements_of,
    index,
    length_of,
    max_of,
    min_of,
    sum_of,
)
from algebra.syntax.sorts import NUMBER, Bool, Seq, Sort
from algebra.syntax.symbols import Symbol, list_of
from algebra.syntax.terms import Apply, Const, Quantified, Term, Var

Length = int | tuple["Length", ...]  # for a sequence of sequences, the length of each may be given
_BINARY: dict[Symbol, Symbol] = {all_of: AND, any_of: OR, sum_of: ADD, max_of: MAXIMUM, min_of: MINIMUM}


class Element(Var):
    """The variable that stands for one element of a sequence variable in an unrolled term."""

    __slots__ = ("position", "sequence")
    sequence: Var
    position: int

    def __new__(cls, sequence: Var, position: int) -> Element:
        assert isinstance(sequence.sort, Seq)
        name, sort = f"{sequence.name}[{position}]", sequence.sort.element
        return cls._shared((sequence, position), sort, (), name=name, sequence=sequence, position=position)

    def _head(self) -> tuple[object, ...]:
        return self.sequence, self.position

    @property
    def root(self) -> Var:
        """The variable `xs` of `xs[i][j]`."""
        return self.sequence.root if isinstance(self.sequence, Element) else self.sequence

    @property
    def path(self) -> tuple[int, ...]:
        """The positions i and j of `xs[i][j]`."""
        return (*self.sequence.path, self.position) if isinstance(self.sequence, Element) else (self.position,)


def unroll(term: Term, lengths: Mapping[Var, Length] | None = None, keep: Collection[Var] = ()) -> Term:
    """The same term, in which each sequence of known length is a list constructor over its element terms.

    A free sequence variable `xs` becomes a list of `Element` variables, and any other sequence `s` of fixed length
    becomes `[s[0], s[1], ...]`. Indexing, slices, `each` and `fold` are carried out. `all_of`, `any_of`, `sum_of`,
    `max_of`, `min_of` and `equal` on lists become chains of binary symbols. What is left over a list is a user's
    operator, `all_different`, `count`, `exactly_one`, `among`, or indexing by a term.

    Args:
        term: Any term.
        lengths: The length of each sequence variable whose sort does not fix it.
        keep: Variables that stay whole.

    >>> from algebra import Seq, Sort, Var, sum_of
    >>> ds = Var("ds", Seq(Sort("Digit", range(10))))
    >>> print(unroll(sum_of(ds[1:]) % 10, {ds: 3}))
    (ds[1] + ds[2]) % 10
    """
    subterms = [] if term.is_simple else term.subterms()
    if not any(isinstance(subterm.sort, Seq) for subterm in subterms):
        return term
    lengths = lengths or {}
    whole = {*keep, *(subterm.variable for subterm in subterms if isinstance(subterm, Quantified))}

    def step(subterm: Term, args: list[Term]) -> Term:
        if isinstance(subterm, Var) and subterm not in whole:
            return listed_variable(subterm, lengths.get(subterm))
        return _unrolled(subterm, args)

    return term.fold(step)


def listed_variable(variable: Var, length: Length | None = None) -> Term:
    """A sequence variable as the list of its `Element`s. Any other variable, or one of unknown length, is itself."""
    if not isinstance(variable.sort, Seq):
        return variable
    length = variable.sort.length if length is None else length
    if length is None:
        return variable
    inner: Sequence[Length | None] = length if isinstance(length, tuple) else [None] * length
    if variable.sort.length not in (None, len(inner)):
        raise InputError(f"{variable} has sort {variable.sort}, so it cannot have {len(inner)} elements")
    return list_of([listed_variable(Element(variable, position), size) for position, size in enumerate(inner)])


def substituted(term: Term, replacements: Mapping[Term, Term]) -> Term:
    """An unrolled term with some subterms replaced. What is done with a new list is unrolled in turn."""

    def step(subterm: Term, args: list[Term]) -> Term:
        if subterm in replacements:
            return replacements[subterm]
        return subterm if tuple(args) == subterm.args else _unrolled(subterm, args)

    return term.fold(step)


def _unrolled(term: Term, args: list[Term]) -> Term:
    """One node over arguments that are unrolled already."""
    if not isinstance(term, Apply):
        return _listed(term.with_args(args))
    symbol, lists = term.symbol, [elements_of(arg) for arg in args]
    if isinstance(symbol, HigherOrder):
        return _applied(symbol, args)
    if not lists or None in lists[: 2 if symbol in (equal, CONCATENATE) else 1]:
        return _listed(term.with_args(args))
    first, last = lists[0] or (), lists[-1] or ()
    if symbol == ITEM and isinstance(args[1], Const):
        if not -len(first) <= args[1].value < len(first):
            raise InputError(f"{term.args[0]!r} has {len(first)} elements, so it has none at position {args[1]!r}")
        return first[args[1].value]
    if isinstance(symbol, Slice):
        return list_of(first[slice(*symbol.bounds)])
    if symbol == CONCATENATE:
        return list_of([*first, *last])
    if symbol == length_of:
        return Const(len(first), NUMBER)
    if symbol == equal:
        return _equal(*args)
    if symbol in _BINARY:
        return _chain(term, first)
    return _listed(term.with_args(args))


def _listed(term: Term) -> Term:
    if not isinstance(term.sort, Seq) or term.sort.length is None or elements_of(term) is not None:
        return term
    return list_of([_listed(index(term, position)) for position in range(term.sort.length)])


def _applied(symbol: HigherOrder, args: list[Term]) -> Term:
    values: list[Term | tuple[Term, ...] | None] = list(args)
    for position in range(len(symbol.parameters)) if isinstance(symbol, Each) else [1]:
        values[position] = elements_of(args[position])
        if values[position] is None:
            return _listed(symbol(*args))

    def body(arguments: dict[Term, Term]) -> Term:
        return symbol.body.fold(lambda old, new: arguments[old] if old in arguments else _unrolled(old, new))

    result = symbol.run(body, values)
    return list_of(result) if isinstance(symbol, Each) else result


def _equal(left: Term, right: Term) -> Term:
    lefts, rights = elements_of(left), elements_of(right)
    if lefts is None or rights is None:
        return equal(left, right)
    if len(lefts) != len(rights) or not lefts:
        return Const(len(lefts) == len(rights), Bool)
    return functools.reduce(AND, map(_equal, lefts, rights))


def _chain(term: Apply, elements: Sequence[Term]) -> Term:
    operands: list[Term] = list(elements)
    if term.symbol == sum_of and len(operands) < 2:
        operands.insert(0, Const(0, NUMBER))
    if operands:
        return functools.reduce(_BINARY[term.symbol], operands)
    if term.symbol in (max_of, min_of):
        raise InputError(f"{term!r} has no value, since the sequence is empty")
    return _truth(term.symbol == all_of, term.sort)


def _truth(value: bool, sort: Sort) -> Const:
    return Const(value if sort == Bool else int(value), sort)
