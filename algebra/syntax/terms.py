"""Symbols and typed terms. Equal terms are one object, and nothing here recurses, so they may be deep."""

from __future__ import annotations

import functools
import operator
import threading
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, TypeVar
from weakref import WeakValueDictionary

from algebra.errors import InputError, LimitError, SortError, brief
from algebra.syntax.sorts import ANY, Bool, Sort, Truth

if TYPE_CHECKING:
    from algebra.syntax.display_tree import Tree

T = TypeVar("T")
LITERAL_TYPES = (bool, int, float, str)
MAX_DEPTH = 1_000_000
MAX_SIZE_BITS = 1 << 16  # each subterm holds its size, so memory grows with the square of the doublings
MAX_DIGITS = 4300  # of a literal; Python prints and reads no more
_TOO_LONG = 10**MAX_DIGITS

_terms: WeakValueDictionary[tuple[Any, ...], Any] = WeakValueDictionary()
_terms_lock = threading.RLock()


class Term:
    """A variable, a literal, an application or a quantified formula. Terms are immutable."""

    __slots__ = ("__weakref__", "_variables", "args", "depth", "size", "sort")
    args: tuple[Term, ...]
    sort: Sort
    size: int  # nodes when written out as a tree
    depth: int
    _variables: tuple[Var, ...] | None

    @classmethod
    def _shared(cls, key: tuple[Any, ...], sort: Sort, args: tuple[Term, ...], **fields: Any) -> Self:
        key, size, depth = (cls, *key), 1, 0
        with _terms_lock:
            term = _terms.get(key)
            if term is None:
                for arg in args:
                    size, depth = size + arg.size, max(depth, arg.depth + 1)
                if depth > MAX_DEPTH:
                    raise LimitError(f"the term is deeper than the limit of {MAX_DEPTH:,}")
                if size.bit_length() > MAX_SIZE_BITS:
                    raise LimitError(f"written out, the term is past the limit of 2^{MAX_SIZE_BITS} nodes")
                term = _terms[key] = object.__new__(cls)
                for name, value in dict(fields, sort=sort, args=args, size=size, depth=depth, _variables=None).items():
                    object.__setattr__(term, name, value)
        return term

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

    def substitute(self, replacements: Mapping[Any, Term]) -> Term:
        """Replace subterms, usually variables, all at once. Bound variables cannot take part."""
        bound = {term.variable for term in self.subterms() if isinstance(term, Quantified)}
        for old, new in replacements.items():
            if not new.sort.fits(old.sort):
                raise SortError(f"cannot replace {old!r} of sort {old.sort} by a term of sort {new.sort}")
            if bound and (clash := bound.intersection((*old.variables, *new.variables))):
                raise InputError(f"cannot substitute: {clash.pop()} is bound by a quantifier")
        return self.fold(lambda term, args: replacements[term] if term in replacements else term.with_args(args))

    def __and__(self, other: Term) -> Term:
        return AND(self, _formula(other))

    def __or__(self, other: Term) -> Term:
        return OR(self, _formula(other))

    def __bool__(self) -> bool:
        if self.sort.fits(Truth):  # `p(x) and q(y)` would quietly be `q(y)`
            raise SortError(f"the formula {self!r} has no truth value in Python; write &, | and ~ for and, or and not")
        return True

    def _no_arithmetic(self, other: object) -> Any:
        raise SortError(
            f"Python's arithmetic and order do not build terms from {self!r}; "
            'write at_most(a, b), or define an operator, as in A.define("add", [N, N], N, operator.add)'
        )

    __lt__ = __le__ = __gt__ = __ge__ = __add__ = __sub__ = __mul__ = __truediv__ = __pow__ = _no_arithmetic
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = _no_arithmetic

    def __invert__(self) -> Term:
        return NOT(self)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("terms are immutable")

    def __reduce__(self) -> tuple[Any, ...]:
        numbers = {term: number for number, term in enumerate(self.subterms())}
        return _unflatten, ([(type(t), t._head(), [numbers[a] for a in t.args]) for t in numbers],)

    def _head(self) -> tuple[Any, ...]:
        raise NotImplementedError

    def __str__(self) -> str:
        from algebra.syntax.printer import show

        return show(self)

    def __repr__(self) -> str:
        text = str(self)
        return text if len(text) <= 200 else text[:197] + "..."

    def tree(self) -> Tree:
        """The term as a tree: a picture in a notebook, and an outline elsewhere. A large one is cut short."""
        from algebra.syntax.display_tree import Tree

        return Tree(self)

    def _repr_latex_(self) -> str:
        from algebra.syntax.display_formula import latex

        return f"${latex(self)}$"

    def _repr_svg_(self) -> str:
        return self.tree().svg()


class Var(Term):
    """A typed variable."""

    __slots__ = ("name",)
    name: str

    def __new__(cls, name: str, sort: Sort) -> Var:
        if not isinstance(name, str) or not name or not isinstance(sort, Sort):
            raise InputError(f"a variable takes a name and a Sort, not {brief(name)} and {brief(sort)}")
        return cls._shared((name, sort), sort, (), name=name)

    def _head(self) -> tuple[Any, ...]:
        return self.name, self.sort


class Const(Term):
    """A number, string or Boolean written into a term. `f(x, 3)` makes one for you."""

    __slots__ = ("value",)
    value: Any

    def __new__(cls, value: Any, sort: Sort) -> Const:
        value = value.item() if getattr(value, "shape", None) == () else value
        if type(value) not in LITERAL_TYPES or value != value:
            raise SortError(f"{brief(value)} is no term, number or string; pin it to a variable, or define a constant")
        if isinstance(value, int) and abs(value) >= _TOO_LONG:
            raise LimitError(f"a literal is past the limit of {MAX_DIGITS:,} digits; pin the number to a variable")
        if value not in sort:
            raise SortError(f"{brief(value)} is not a value of sort {sort}")
        return cls._shared((type(value), value, sort), sort, (), value=value)

    def _head(self) -> tuple[Any, ...]:
        return self.value, self.sort


class Apply(Term):
    """`symbol[args...]`. Build one by calling the symbol."""

    __slots__ = ("symbol",)
    symbol: Symbol

    def __new__(cls, symbol: Symbol, *args: Any) -> Apply:
        if len(args) != symbol.arity:
            raise SortError(f"{symbol.name} takes {symbol.arity} argument{'s' * (symbol.arity != 1)}, not {len(args)}")
        terms = tuple(symbol.argument(position, args) for position in range(len(args)))
        return cls._shared((symbol, terms), symbol.sort_of(terms), terms, symbol=symbol)

    def with_args(self, args: Sequence[Term]) -> Term:
        return self if tuple(args) == self.args else Apply(self.symbol, *args)

    def _head(self) -> tuple[Any, ...]:
        return (self.symbol,)


class Quantified(Term):
    """`exists z. body` or `forall z. body`: the greatest or least value of the body over all objects of z's sort."""

    __slots__ = ("quantifier", "variable")
    quantifier: str
    variable: Var

    def __new__(cls, quantifier: str, variable: Var, body: Term) -> Quantified:
        if not isinstance(variable, Var):
            raise SortError(f"{quantifier} binds a variable, not {brief(variable)}")
        if not isinstance(body, Term) or not body.sort.fits(Truth):
            raise SortError(f"the body of {quantifier} must be a term of sort Truth, but {brief(body)} is not")
        sort = Bool if body.sort.fits(Bool) else Truth
        return cls._shared((quantifier, variable, body), sort, (body,), quantifier=quantifier, variable=variable)

    def with_args(self, args: Sequence[Term]) -> Term:
        return Quantified(self.quantifier, self.variable, *args)

    def _head(self) -> tuple[Any, ...]:
        return self.quantifier, self.variable


@dataclass(frozen=True)
class Symbol:
    """A name with argument sorts and a result sort. Calling it builds a term."""

    name: str
    arguments: tuple[Sort, ...]
    result: Sort

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise InputError(f"a symbol's name is a non-empty string, not {brief(self.name)}")
        if not isinstance(self.arguments, Sequence) or not all(
            isinstance(sort, Sort) for sort in (*self.arguments, self.result)
        ):
            raise SortError(f"{self.name} needs a list of argument sorts and one result sort, each made by Sort(name)")
        object.__setattr__(self, "arguments", tuple(self.arguments))

    @property
    def arity(self) -> int:
        return len(self.arguments)

    def __call__(self, *args: Any) -> Apply:
        return Apply(self, *args)

    def __hash__(self) -> int:
        return hash(self.name)

    def expected(self, position: int, siblings: Sequence[Any]) -> Sort:
        """The sort that a bare value or an undeclared variable takes at `position`."""
        return self.arguments[position]

    def argument(self, position: int, args: Sequence[Any]) -> Term:
        """`args[position]` as a term of the right sort."""
        arg = args[position]
        if isinstance(arg, Symbol) and arg.arity == 0:
            arg = arg()
        if not isinstance(arg, Term):
            try:
                return Const(arg, self.expected(position, args))
            except SortError as error:
                raise SortError(f"argument {position + 1} of {self.name}: {error}") from None
        wanted = self.arguments[position]
        if not arg.sort.fits(wanted):
            other = "another sort of that name" if arg.sort.name == wanted.name else f"sort {arg.sort}"
            raise SortError(f"argument {position + 1} of {self.name} must have sort {wanted}, but {arg!r} has {other}")
        return arg

    def sort_of(self, args: Sequence[Term]) -> Sort:
        return self.result

    def __repr__(self) -> str:
        return f"{self.name}: {' × '.join(map(str, self.arguments))}{' -> ' * bool(self.arguments)}{self.result}"


class Connective(Symbol):
    """A logical sign that every algebra has. Over Booleans alone its result is Boolean."""

    def expected(self, position: int, siblings: Sequence[Any]) -> Sort:
        return Bool if isinstance(siblings[position], bool) else Truth

    def sort_of(self, args: Sequence[Term]) -> Sort:
        return Bool if all(arg.sort.fits(Bool) for arg in args) else Truth


class Comparison(Symbol):
    """A test that every algebra has, on any sort."""

    def expected(self, position: int, siblings: Sequence[Any]) -> Sort:
        other = siblings[1 - position]
        return other.sort if isinstance(other, Term) else ANY

    def sort_of(self, args: Sequence[Term]) -> Sort:
        left, right = (arg.sort for arg in args)
        if self.name != "among" and not any(left.fits(sort) for sort in right.lineage()):
            raise SortError(f"argument 2 of {self.name} must have sort {left}, as argument 1 has, but has sort {right}")
        return Bool


AND = Connective("and", (Truth, Truth), Truth)
OR = Connective("or", (Truth, Truth), Truth)
NOT = Connective("not", (Truth,), Truth)
implies = Connective("implies", (Truth, Truth), Truth)
equal = Comparison("equal", (ANY, ANY), Bool)
at_most = Comparison("at_most", (ANY, ANY), Bool)
among = Comparison("among", (ANY, ANY), Bool)  # the second argument's value is a collection of candidates
BUILT_IN: dict[str, Symbol] = {symbol.name: symbol for symbol in (AND, OR, NOT, implies, equal, at_most, among)}


def exists(variable: Var, body: Term) -> Term:
    """The greatest value of `body` over the objects of the variable's sort; 0 if there are none."""
    return Quantified("exists", variable, body)


def forall(variable: Var, body: Term) -> Term:
    """The least value of `body` over the objects of the variable's sort; 1 if there are none."""
    return Quantified("forall", variable, body)


def postorder(roots: Iterable[T], children: Callable[[T], Sequence[T]]) -> list[T]:
    """The nodes of an acyclic graph, each once, children first and left to right."""
    done: dict[T, None] = {}
    opened: set[T] = set()
    stack = list(roots)[::-1]
    while stack:
        if (node := stack[-1]) in opened:
            done[stack.pop()] = None
        else:
            opened.add(node)
            stack += reversed(children(node))
    return list(done)


def scopes(term: Term, searched: Collection[Var]) -> dict[Term, frozenset[Var]]:
    """For each subterm, its free variables that range over objects: the searched ones and the quantified ones."""
    subterms = term.subterms()
    ranging = {*searched, *(t.variable for t in subterms if isinstance(t, Quantified))}
    found: dict[Term, frozenset[Var]] = {}
    for t in subterms:
        scope = frozenset([t] if isinstance(t, Var) and t in ranging else ()).union(*(found[arg] for arg in t.args))
        found[t] = scope - {t.variable} if isinstance(t, Quantified) else scope
    return found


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


def _formula(operand: Any) -> Any:
    if isinstance(operand, bool):
        raise SortError(f"a side of & or | is Python's {operand}, as `==` gives on terms; write equal(a, b)")
    return operand


def _unflatten(nodes: list[tuple[Any, tuple[Any, ...], list[int]]]) -> Term:
    terms: list[Term] = []
    for kind, head, args in nodes:
        terms.append(kind(*head, *(terms[number] for number in args)))
    return terms[-1]
