"""`each` and `fold`: the terms that apply a function along sequences.

The function is kept in the symbol, as a body over parameters. The other free variables of the body are passed as the
last arguments. So such a term is an ordinary application, and whatever walks a term finds all of its variables.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from algebra.errors import InputError, SortError, brief
from algebra.syntax.sorts import ANY, NUMBER, Bool, Seq, Sort, common_sort
from algebra.syntax.symbols import BuiltIn, Symbol, as_term, refuse_python_bools
from algebra.syntax.terms import Apply, Quantified, Term, TermLike, Var, replace
from algebra.typing import Value

Body = Callable[[dict[Term, Value]], Value]  # the value of a function's body, given the values of its variables
_fresh = itertools.count()


@dataclass(frozen=True, repr=False)
class HigherOrder(BuiltIn):
    """A symbol that holds a function. Its arguments are one for each parameter, and then one for each of `captured`."""

    parameters: tuple[Var, ...]
    captured: tuple[Var, ...]
    body: Term

    def __hash__(self) -> int:
        return hash(self.body)

    def run(self, body: Body, args: Sequence[Value]) -> Value:
        """The meaning of the symbol, where a sequence is a Python sequence of values of any kind."""
        raise NotImplementedError

    def _call(self, body: Body, values: Sequence[Value], args: Sequence[Value]) -> Value:
        variables = (*self.parameters, *self.captured)
        return body(dict(zip(variables, (*values, *args[len(self.parameters) :]), strict=True)))


class Each(HigherOrder):
    """The function on the elements of some sequences, position by position."""

    def sort_of(self, args: Sequence[Term]) -> Sort:
        sequences = args[: len(self.parameters)]
        sorts = [sort for arg in sequences if isinstance(sort := arg.sort, Seq)]
        given: list[int | None] = [sort.length for sort in sorts]
        lengths = {length for length in given if length is not None}
        if len(lengths) > 1:
            raise SortError(f"the sequences of `each` differ in length: {' and '.join(map(str, sorted(lengths)))}")
        return Seq(self.body.sort, min(lengths, default=None))

    def run(self, body: Body, args: Sequence[Value]) -> list[Value]:
        sequences = args[: len(self.parameters)]
        if len(lengths := set(map(len, sequences))) > 1:
            raise InputError(f"the sequences of `each` differ in length: {' and '.join(map(str, sorted(lengths)))}")
        return [self._call(body, elements, args) for elements in zip(*sequences, strict=True)]


class Fold(HigherOrder):
    """The function on a state and each element in turn. The arguments are the first state and the sequence."""

    def run(self, body: Body, args: Sequence[Value]) -> Value:
        state = args[0]
        for element in args[1]:
            state = self._call(body, (state, element), args)
        return state


def each(function: Callable[..., TermLike], *args: TermLike) -> Term:
    """The sequence of `function`'s values, position by position.

    The term is written out, and planned, for each length that occurs. A network still runs once for a batch, whatever
    the lengths. A hole can only be taken along a sequence whose length is known by then, so an operator that makes such
    a sequence needs a result sort of fixed length.

    Args:
        function: A symbol, or a Python function that builds a term from terms.
        args: Sequences of one length, and plain arguments, which are the same at every position. A sequence is a
            plain argument too where the symbol takes it whole.

    >>> from algebra import Seq, Sort, Var
    >>> ds = Var("ds", Seq(Sort("Digit", range(10)), 3))
    >>> each(lambda d: d % 2, ds).sort
    Seq(number, 3)
    """
    _check_callable("each", function)
    wanted = function.arguments if type(function) is Symbol and function.arity == len(args) else (ANY,) * len(args)
    given = [_argument(arg, sort) for arg, sort in zip(args, wanted, strict=True)]
    mapped = {
        position: _parameter(arg.sort.element if arg.sort.length != 0 else wanted[position])
        for position, arg in enumerate(given)
        if isinstance(arg, Term) and isinstance(arg.sort, Seq)
        if wanted[position] is ANY or not arg.sort.fits(wanted[position])
    }
    if not mapped:
        raise SortError("`each` needs a sequence to go along: a term of a Seq sort, or a list of terms")
    body = _body("each", function(*(mapped.get(position, arg) for position, arg in enumerate(given))))
    return closure(Each, list(mapped.values()), body, [as_term(given[position], ANY) for position in mapped])


def fold(function: Callable[..., TermLike], sequence: TermLike, initial: TermLike | None = None) -> Term:
    """`function(... function(function(initial, first), second) ..., last)`, as `functools.reduce` computes it.

    Args:
        function: A symbol, or a Python function that builds a term, of a state and an element.
        sequence: A term of a `Seq` sort, or a list of terms.
        initial: The first state. Without it, the first element is the first state.

    >>> from algebra import Algebra, Seq, Sort, Var, reference
    >>> ds = Var("ds", Seq(Sort("Digit", range(10))))
    >>> reference.evaluate(Algebra(), fold(lambda number, d: 10 * number + d, ds, 0), {ds: [4, 0, 7]})
    407
    """
    _check_callable("fold", function)
    declared = function.arguments if type(function) is Symbol and function.arity == 2 else (ANY, ANY)
    sequence = as_term(sequence, Seq(declared[1])) if isinstance(sequence, list | tuple) else sequence
    if not isinstance(sequence, Term) or not isinstance(sequence.sort, Seq):
        raise SortError(f"`fold` takes a function and then a sequence, not {brief(sequence)}")
    if initial is None:
        initial, sequence = sequence[0], sequence[1:]
    assert isinstance(sequence.sort, Seq)
    element = _parameter(sequence.sort.element if sequence.sort.length != 0 else declared[1])
    # The state has the sort of the function's result, which shows only once the function has been applied.
    sort = _first_sort(initial) if declared[0] is ANY else declared[0]
    sort = _body("fold", function(_parameter(sort), element)).sort
    if isinstance(initial, Term | Symbol):
        initial = as_term(initial, ANY)
        sort = common_sort([sort, initial.sort])
        if sort is ANY:
            raise SortError(f"the first state of `fold` has sort {initial.sort}, and its function gives another")
    else:
        initial = as_term(initial, sort)
    state = _parameter(sort)
    body = _body("fold", function(state, element))
    if not body.sort.fits(sort):
        raise SortError(f"the function of `fold` takes a state of sort {sort}, but gives one of sort {body.sort}")
    return closure(Fold, [state, element], body, [initial, sequence], sort)


def closure(
    kind: type[HigherOrder], parameters: Sequence[Var], body: Term, args: Sequence[Term], result: Sort = ANY
) -> Term:
    """The application of a function's symbol. Parameters get standard names, so equal functions give one term."""
    level = _nesting(body)  # a name is never that of a parameter further inside
    free = [variable for variable in body.variables if variable not in parameters]
    if any(isinstance(term, Quantified) and term.variable in free for term in body.subterms()):
        raise SortError(f"a variable is both free and quantified in {body!r}; give the quantified one another name")
    names = {old: Var(f"_{level}_{n}" if level else f"_{n}", old.sort) for n, old in enumerate([*parameters, *free], 1)}
    named, split = tuple(names.values()), len(parameters)
    symbol = kind(
        kind.__name__.lower(), (ANY,) * len(named), result, named[:split], named[split:], replace(body, names)
    )
    return symbol(*args, *free)


def symbols_of(term: Term) -> list[Symbol]:
    """Each symbol of a term once, with those in the functions of `each` and `fold`."""
    found = {subterm.symbol: None for subterm in term.subterms() if isinstance(subterm, Apply)}
    inner = [symbol for outer in found if isinstance(outer, HigherOrder) for symbol in symbols_of(outer.body)]
    return list(dict.fromkeys([*found, *inner]))


def quantified_variables(term: Term) -> set[Var]:
    """The variables that quantifiers bind, also in the functions of `each` and `fold`."""
    found = set()
    if not term.is_simple:
        for subterm in term.subterms():
            if isinstance(subterm, Quantified):
                found.add(subterm.variable)
            elif isinstance(subterm, Apply) and isinstance(subterm.symbol, HigherOrder):
                found |= quantified_variables(subterm.symbol.body)
    return found


def _nesting(body: Term) -> int:
    return max((1 + _nesting(s.body) for s in symbols_of(body) if isinstance(s, HigherOrder)), default=0)


def _parameter(sort: Sort) -> Var:
    return Var(f"element #{next(_fresh)}", sort)


def _first_sort(initial: TermLike) -> Sort:
    if isinstance(initial, Term | Symbol | list | tuple):
        return as_term(initial, ANY).sort
    return Bool if isinstance(initial, bool) else NUMBER


def _argument(arg: TermLike, sort: Sort) -> TermLike:
    """A list as a term: of elements of `sort` if it can be, and otherwise of `sort` itself."""
    if not isinstance(arg, list | tuple | range):
        return arg
    try:
        return as_term(arg, Seq(sort))
    except SortError:
        if not isinstance(sort, Seq):
            raise
        return as_term(arg, sort)


def _check_callable(name: str, function: object) -> None:
    if not callable(function):
        raise SortError(f"`{name}` takes a symbol or a function first, not {brief(function)}")


def _body(name: str, result: TermLike) -> Term:
    refuse_python_bools(f"the result of the function of `{name}`", result)
    return as_term(result, ANY if isinstance(result, Term | Symbol | list | tuple) else NUMBER)
