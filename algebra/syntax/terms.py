"""Typed terms. Equal terms are one object, and nothing here recurses, so they may be deep."""

from __future__ import annotations

import functools
import operator
import threading
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Self, TypeAlias, TypeVar
from weakref import WeakValueDictionary

from algebra.errors import InputError, LimitError, SortError, brief, counted
from algebra.syntax.notation import Notation
from algebra.syntax.sorts import Bool, Seq, Sort, Truth
from algebra.syntax.traversal import postorder
from algebra.typing import Function, Value

if TYPE_CHECKING:
    import numpy as np

    from algebra.syntax.symbols import Symbol

TermLike: TypeAlias = "Term | Symbol | float | str | np.generic | Iterable[TermLike]"
"""What a user may write for an argument: a term, a constant symbol, a literal, or a list of such."""

T = TypeVar("T")
TermT = TypeVar("TermT", bound="Term")  # the keys of a mapping, which may all be variables
LITERAL_TYPES = (bool, int, float, str)
MAX_DEPTH = 1_000_000
MAX_SIZE_BITS = 1 << 16  # each subterm holds its size, so memory grows with the square of the doublings
MAX_DIGITS = 4300  # of a literal; Python prints and reads no more
_TOO_LONG = 10**MAX_DIGITS

_terms: WeakValueDictionary[Hashable, Term] = WeakValueDictionary()
_terms_lock = threading.RLock()


class Term(Notation):
    """A variable, a literal, an application or a quantified formula. Terms are immutable.

    `& | ~`, arithmetic, `< <= > >=` and indexing build larger terms. `==` does not: write `equal(a, b)`.

    A result of arithmetic may stand wherever a single value may. Where a finite sort is expected, its value is checked
    to be of that sort.

    Attributes:
        sort: The sort of its values.
        args: Its arguments, or the body of a quantifier.
        size: Its number of nodes when it is written out as a tree.
        depth: The length of its longest branch.
        is_simple: Whether it has no quantifier, no sequence and no predicate.

    >>> x = Var("x", Sort("N"))
    >>> term = 2 * x + x
    >>> term.variables, term.size, term.substitute({x: x - 1})
    ((x,), 5, 2 * (x - 1) + (x - 1))
    """

    __slots__ = ("__weakref__", "_variables", "args", "depth", "is_simple", "size", "sort")
    args: tuple[Term, ...]
    sort: Sort
    size: int
    is_simple: bool
    depth: int
    _variables: tuple[Var, ...] | None

    @classmethod
    def _shared(cls, key: tuple[object, ...], sort: Sort, args: tuple[Term, ...], **fields: object) -> Self:
        """The one term of this class with this key. It is made, with these fields, if it does not exist yet."""
        key, size, depth = (cls, *key), 1, 0
        with _terms_lock:
            term = _terms.get(key)
            if term is None:
                is_simple = fields.pop("is_simple", True) and type(sort) is not Seq
                for arg in args:
                    size, depth, is_simple = size + arg.size, max(depth, arg.depth + 1), is_simple and arg.is_simple
                if depth > MAX_DEPTH:
                    raise LimitError(f"the term is deeper than the limit of {MAX_DEPTH:,}")
                if size.bit_length() > MAX_SIZE_BITS:
                    raise LimitError(f"written out, the term is past the limit of 2^{MAX_SIZE_BITS} nodes")
                term = _terms[key] = object.__new__(cls)
                fields.update(sort=sort, args=args, size=size, depth=depth, is_simple=is_simple, _variables=None)
                for name, value in fields.items():
                    object.__setattr__(term, name, value)
        return term  # type: ignore[return-value]  # the key holds the class

    @property
    def variables(self) -> tuple[Var, ...]:
        """The free variables, in order of first occurrence."""
        if self._variables is not None:
            return self._variables
        free = _free_variables(self)
        if not isinstance(self, Var):  # a variable that held itself would wait for the cycle collector
            object.__setattr__(self, "_variables", free)
        return free

    def subterms(self) -> list[Term]:
        """Each distinct subterm once, arguments first and this term last."""
        return postorder([self], lambda term: term.args)

    def fold(self, combine: Callable[[Term, list[T]], T]) -> T:
        """Call `combine(subterm, results of its arguments)` once for each distinct subterm."""
        results: dict[Term, T] = {}
        for term in self.subterms():
            results[term] = combine(term, [results[arg] for arg in term.args])
        return results[self]

    def with_args(self, args: Sequence[Term]) -> Term:
        """The same head over other arguments."""
        return self

    def substitute(self, replacements: Mapping[TermT, Term]) -> Term:
        """Replace subterms, usually variables, all at once. Bound variables cannot take part."""
        bound = {term.variable for term in self.subterms() if isinstance(term, Quantified)}
        for old, new in replacements.items():
            if not new.sort.fits(old.sort):
                raise SortError(f"cannot replace {old!r} of sort {old.sort} by a term of sort {new.sort}")
            if bound and (clash := bound.intersection((*old.variables, *new.variables))):
                raise InputError(f"cannot substitute: {clash.pop()} is bound by a quantifier")
        return replace(self, replacements)

    def __bool__(self) -> bool:
        if self.sort.fits(Truth):  # `p(x) and q(y)` would quietly be `q(y)`
            raise SortError(
                f"the formula {self!r} has no truth value in Python; write &, | and ~ for and, or and not, "
                "and max_of, min_of, any_of and all_of for max, min, any and all, or put the Python in an operator"
            )
        if self._looks_like_a_number():
            raise SortError(f"the term {self!r} has no truth value in Python; put the test in an operator")
        return True

    def _looks_like_a_number(self) -> bool:
        """Whether this is a result of arithmetic or an element, which a loop over a sequence treats as a value."""
        return isinstance(self, Apply) and self.symbol.is_built_in and not isinstance(self.sort, Seq)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("terms are immutable")

    def __reduce__(self) -> tuple[object, ...]:
        numbers = {term: number for number, term in enumerate(self.subterms())}
        return _unflatten, ([(type(t), t._head(), [numbers[a] for a in t.args]) for t in numbers],)

    def _head(self) -> tuple[object, ...]:
        raise NotImplementedError


class Var(Term):
    """A typed variable. Two of one name and one sort are the same variable.

    Args:
        name: Any non-empty text.
        sort: The sort of its values.

    >>> Var("x", Sort("N")) is Var("x", Sort("N"))
    True
    """

    __slots__ = ("name",)
    name: str

    def __new__(cls, name: str, sort: Sort) -> Var:
        if not isinstance(name, str) or not name or not isinstance(sort, Sort):
            raise InputError(f"a variable takes a name and a Sort, not {brief(name)} and {brief(sort)}")
        return cls._shared((name, sort, sort.declared_types), sort, (), name=name)

    def _head(self) -> tuple[object, ...]:
        return self.name, self.sort


class Const(Term):
    """A number, string or Boolean written into a term. `f(x, 3)` makes one for you.

    Args:
        value: A value of `sort` other than NaN.
        sort: The sort of the term.

    >>> Const(3, Sort("N")).value
    3
    """

    __slots__ = ("value",)
    value: Value

    def __new__(cls, value: Value, sort: Sort) -> Const:
        value = value.item() if getattr(value, "shape", None) == () else value
        if type(value) not in LITERAL_TYPES or value != value:
            raise SortError(f"{brief(value)} is no term, number or string; pin it to a variable, or define a constant")
        if isinstance(value, int) and abs(value) >= _TOO_LONG:
            raise LimitError(f"a literal is past the limit of {MAX_DIGITS:,} digits; pin the number to a variable")
        if value not in sort:
            raise SortError(f"{brief(value)} is not a value of sort {sort}")
        return cls._shared((type(value), repr(value) if type(value) is float else value, sort), sort, (), value=value)

    def _head(self) -> tuple[object, ...]:
        return self.value, self.sort


class Apply(Term):
    """`symbol[args...]`. Build one by calling the symbol.

    Args:
        symbol: The head.
        args: A term, a literal or a list of such for each argument of the symbol.

    >>> from algebra import Symbol
    >>> N = Sort("N")
    >>> term = Symbol("f", (N, N), N)(Var("x", N), 3)
    >>> term.symbol.name, term.args
    ('f', (x, 3))
    """

    __slots__ = ("symbol",)
    symbol: Symbol

    def __new__(cls, symbol: Symbol, *args: TermLike) -> Apply:
        if len(args) != symbol.arity:
            raise SortError(f"{symbol.name} takes {counted(symbol.arity, 'argument')}, not {len(args)}")
        terms = tuple(symbol.argument(position, args) for position in range(len(args)))
        return cls._shared((symbol, terms), symbol.sort_of(terms), terms, symbol=symbol, is_simple=symbol.is_simple)

    def with_args(self, args: Sequence[Term]) -> Term:
        return self if tuple(args) == self.args else Apply(self.symbol, *args)

    def _head(self) -> tuple[object, ...]:
        return (self.symbol,)

    def __eq__(self, other: object) -> bool:
        if type(other) in LITERAL_TYPES and self._looks_like_a_number():  # `sum(d == 0 for d in ds)` would be 0
            raise SortError(f"Python's == and != do not build terms; write equal({self!r}, {other!r})")
        return self is other or NotImplemented

    __hash__ = Term.__hash__


class Quantified(Term):
    """`exists z. body` or `forall z. body`: the greatest or least value of the body over all objects of z's sort.

    Args:
        quantifier: "exists" or "forall".
        variable: The variable that it binds.
        body: A term of sort `Truth` or `Bool`.

    >>> z = Var("z", Sort("N"))
    >>> Quantified("exists", z, z < 3).variables
    ()
    """

    __slots__ = ("quantifier", "variable")
    quantifier: str
    variable: Var

    def __new__(cls, quantifier: str, variable: Var, body: Term) -> Quantified:
        if not isinstance(variable, Var):
            raise SortError(f"{quantifier} binds a variable, not {brief(variable)}")
        if not isinstance(body, Term) or not body.sort.fits(Truth):
            raise SortError(f"the body of {quantifier} must be a term of sort Truth, but {brief(body)} is not")
        sort = Bool if body.sort.fits(Bool) else Truth
        key = (quantifier, variable, body)
        return cls._shared(key, sort, (body,), quantifier=quantifier, variable=variable, is_simple=False)

    def with_args(self, args: Sequence[Term]) -> Term:
        return Quantified(self.quantifier, self.variable, *args)

    def _head(self) -> tuple[object, ...]:
        return self.quantifier, self.variable

    @property
    def pick(self) -> Function:
        """Python's `max` for `exists`, and `min` for `forall`."""
        return max if self.quantifier == "exists" else min

    @property
    def vacuous(self) -> Const:
        """The value where there are no objects."""
        holds = self.quantifier == "forall"
        return Const(holds if self.sort == Bool else int(holds), self.sort)


def replace(term: Term, replacements: Mapping[TermT, Term]) -> Term:
    """The term with some subterms replaced. Unlike `substitute`, it checks only the sorts of the new arguments."""
    new: dict[Term, Term] = dict(replacements.items())
    return term.fold(lambda old, args: new[old] if old in new else old.with_args(args))


def _free_variables(root: Term) -> tuple[Var, ...]:
    subterms = root.subterms()
    quantified = dict.fromkeys(t.variable for t in subterms if isinstance(t, Quantified))
    if not quantified:
        return tuple(t for t in subterms if isinstance(t, Var))
    bits: dict[Term, int] = {variable: 1 << number for number, variable in enumerate(quantified)}
    loose: dict[Term, int] = {}  # the variables that are free in a subterm, of those that are bound somewhere
    for t in subterms:
        inside = functools.reduce(operator.or_, (loose[arg] for arg in t.args), bits.get(t, 0))
        loose[t] = inside & ~bits[t.variable] if isinstance(t, Quantified) else inside
    # A shared subterm is entered again only if that finds a variable which was bound the times before.
    free, seen, missing, stack = [], set(), loose[root], [(root, 0)]
    while stack:
        t, bound = stack.pop()
        if t in seen and not loose[t] & missing & ~bound:
            continue
        seen.add(t)
        if isinstance(t, Var) and not loose[t] & bound:
            free.append(t)
            missing &= ~loose[t]
        bound |= bits[t.variable] if isinstance(t, Quantified) else 0
        stack.extend((arg, bound) for arg in reversed(t.args))
    return tuple(free)


def _unflatten(nodes: list[tuple[Callable[..., Term], tuple[object, ...], list[int]]]) -> Term:
    terms: list[Term] = []
    for kind, head, args in nodes:
        terms.append(kind(*head, *(terms[number] for number in args)))
    return terms[-1]
