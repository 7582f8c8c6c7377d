"""Laws: equations and inequalities between terms, perhaps under premises."""

from __future__ import annotations

import dataclasses
import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias, TypeGuard, cast

from algebra.errors import InputError, SortError, brief
from algebra.semantics.algebra import Algebra
from algebra.syntax.connectives import AND, at_most, equal, implies
from algebra.syntax.sorts import Bool, Sort, Truth
from algebra.syntax.symbols import Symbol
from algebra.syntax.terms import Apply, Const, Term, TermLike, Var
from algebra.typing import Function, Value

RELATIONS = {"=": equal, "<=": at_most}  # each with its built-in symbol
_USUAL_VARIABLE = re.compile(r".[\d_']*")  # such as x, q0 or y'
Definition = tuple[Symbol, Function]


@dataclass(frozen=True, eq=False)
class Constant:
    """The function of a symbol that names a plain value. Two are equal if they hold the same object."""

    value: Value

    def __call__(self) -> Value:
        return self.value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Constant) and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)


@dataclass(frozen=True, repr=False)
class Law:
    """For all values of the variables that meet the premises, `lhs` stands in `relation` to `rhs`.

    Each premise guards those after it, and the conclusion. A quantifier inside a term ranges over a finite carrier.

    Attributes:
        name: What verdicts call it. If it is empty, the law's text is used.
        lhs: The left side.
        rhs: The right side.
        relation: "=" or "<=".
        premises: Terms of sort `Bool`.
        definitions: Functions that the terms use and the algebra lacks, such as the map of a homomorphism.

    >>> x = Var("x", Sort("N"))
    >>> Law("", x, x + 1, "<=").variables
    (x,)
    """

    name: str
    lhs: Term
    rhs: Term
    relation: str = "="
    premises: tuple[Term, ...] = ()
    definitions: tuple[Definition, ...] = dataclasses.field(default=(), hash=False)

    def __post_init__(self) -> None:
        if self.relation not in RELATIONS:
            raise InputError(f"a law's relation is one of {', '.join(RELATIONS)}, not {brief(self.relation)}")
        for term in self.terms:
            if not isinstance(term, Term):
                raise InputError(f"a law is made of terms, not {brief(term)}")
        for premise in self.premises:
            if not premise.sort.fits(Bool):
                raise SortError(f"a premise has sort Bool, but {premise!r} has sort {premise.sort}")
        left, right = self.lhs.sort, self.rhs.sort
        if not right.fits(left) and not any(left.fits(sort) for sort in right.lineage()):
            raise SortError(f"the sides of a law have sorts {self.lhs.sort} and {self.rhs.sort}, which never meet")
        if not self.name:
            object.__setattr__(self, "name", str(self))

    @property
    def terms(self) -> tuple[Term, ...]:
        """The premises, then both sides."""
        return (*self.premises, self.lhs, self.rhs)

    @property
    def variables(self) -> tuple[Var, ...]:
        """The free variables, in order of first occurrence."""
        return tuple(dict.fromkeys(variable for term in self.terms for variable in term.variables))

    @property
    def subterms(self) -> list[Term]:
        """Each distinct subterm once, arguments first."""
        return list(dict.fromkeys(subterm for term in self.terms for subterm in term.subterms()))

    def extend(self, algebra: Algebra) -> Algebra:
        """The algebra in which this law's terms have values: `algebra` with the law's own definitions."""
        if not isinstance(algebra, Algebra):
            raise InputError(f"a law is about an Algebra, such as `result.algebra`, not {brief(algebra)}")
        if self.definitions:
            algebra = algebra.fill()
            for symbol, function in self.definitions:
                if getattr(algebra.operators.get(symbol.name), "function", None) != function:
                    algebra.define(symbol.name, symbol.arguments, symbol.result, function)
        for term in self.terms:
            algebra.check(term)
        return algebra

    def __str__(self) -> str:
        claimed = self.relation == "=" and self.rhs is Const(True, Bool) and self.lhs.sort == Bool
        claimed &= bool(self.premises) or _operand(self.lhs) != str(self.lhs)
        conclusion = str(self.lhs) if claimed else f"{_operand(self.lhs)} {self.relation} {_operand(self.rhs)}"
        premises = " & ".join(_operand(premise, comparisons=True) for premise in self.premises)
        return (f"{premises} -> {conclusion}" if premises else conclusion) + self._restriction()

    def _restriction(self) -> str:
        """The sorts of the variables that only stand where a wider sort would do, lest the law seem to claim more."""
        places = [
            (arg, sort)
            for t in self.subterms
            if _declared(t)
            for arg, sort in zip(t.args, t.symbol.arguments, strict=True)
        ]
        narrow = [v for v in self.variables if {v.sort == sort for arg, sort in places if arg is v} == {False}]
        return f" (for {', '.join(f'{v} in {v.sort}' for v in narrow)})" if narrow else ""

    def __repr__(self) -> str:
        return f"Law({self})" if self.name == str(self) else f"Law({self.name}: {self})"


Laws: TypeAlias = Law | Term | str | Iterable["Laws"]
"""A law, a formula, its text, or any nesting of them. A bundle is a list."""


def equation(lhs: TermLike, rhs: TermLike, *, given: Term | Iterable[Term] = (), name: str = "") -> Law:
    """`lhs = rhs` wherever the premises `given` are true.

    Args:
        lhs: A term, or a plain value if the other side is a term.
        rhs: Likewise.
        given: Terms of sort `Bool`.
        name: What verdicts call the law.

    >>> x = Var("x", Sort("N"))
    >>> equation(x, 0, given=at_most(x, 0))
    Law(x <= 0 -> x = 0)
    """
    return Law(name, *_sides(lhs, rhs), "=", _premises(given))


def inequality(lhs: TermLike, rhs: TermLike, *, given: Term | Iterable[Term] = (), name: str = "") -> Law:
    """`lhs <= rhs` wherever the premises `given` are true.

    Args:
        lhs: A term, or a plain value if the other side is a term.
        rhs: Likewise.
        given: Terms of sort `Bool`.
        name: What verdicts call the law.

    >>> inequality(0, Var("x", Sort("N")))
    Law(0 <= x)
    """
    return Law(name, *_sides(lhs, rhs), "<=", _premises(given))


def implication(premises: Term | Iterable[Term], conclusion: Term, *, name: str = "") -> Law:
    """The formula `conclusion` is true wherever the premises are.

    Args:
        premises: Terms of sort `Bool`.
        conclusion: A term of sort `Bool` or `Truth`.
        name: What verdicts call the law.

    >>> p, q = Var("p", Bool), Var("q", Bool)
    >>> implication(p & q, q).premises
    (p, q)
    """
    if not isinstance(conclusion, Term) or not conclusion.sort.fits(Truth):
        raise SortError(f"a law is an equation or a formula, but {brief(conclusion)} is neither")
    given = _premises(premises)
    while _headed(conclusion, implies) and conclusion.args[0].sort.fits(Bool):
        given, conclusion = given + _premises(conclusion.args[0]), conclusion.args[1]
    for relation, symbol in RELATIONS.items():
        if _headed(conclusion, symbol):
            return Law(name, conclusion.args[0], conclusion.args[1], relation, given)
    return Law(name, conclusion, Const(True, Bool), "=", given)


def parse(algebra: Algebra, text: str, variables: Iterable[Var] | None = None, *, name: str = "") -> Law:
    """Read a law such as `add[x, y] = add[x, z] -> y = z`.

    Args:
        algebra: Has the symbols.
        text: The law. `=` and `<=` bind tighter than the connectives.
        variables: Those that it may use. By default each new name is a variable of the sort that its place needs.
        name: What verdicts call the law.

    >>> parse(Algebra(), "(x & y) <= x").relation
    '<='
    """
    term = algebra.parse(text, variables)
    if variables is None:
        for variable in term.variables:
            if variable.sort.finite and variable.name in variable.sort and not _USUAL_VARIABLE.fullmatch(variable.name):
                advice = f'write "{variable.name}" if you mean that one value'
                warnings.warn(
                    f"in {brief(text)}, {variable.name} stands for every {variable.sort}; {advice}", stacklevel=2
                )
    return implication((), term, name=name)


def flatten(laws: Laws, algebra: Algebra | None = None) -> list[Law]:
    """A law, a bundle or a list of them as a list of laws, each once.

    Args:
        laws: Any nesting of laws, formulas and texts.
        algebra: The one in which text is read.

    >>> len(flatten(["x <= (x | y)", ["x <= (x | y)"]], Algebra()))
    1
    """
    if isinstance(laws, Law):
        return [laws]
    if isinstance(laws, Term):
        return [implication((), laws)]
    if isinstance(laws, str) and algebra is not None:
        return [parse(algebra, laws)]
    if isinstance(laws, str | Term) or not isinstance(laws, Iterable):
        raise InputError(
            f"{brief(laws)} is not a law; see laws.equation, laws.parse, and the likes of laws.associative"
        )
    return list(dict.fromkeys(law for part in laws for law in flatten(part, algebra)))


def with_definitions(algebra: Algebra, laws: Iterable[Law]) -> Algebra:
    """A copy that has what any of the laws defines. Where two use one name, the first counts."""
    algebra = algebra.fill()
    for symbol, function in (definition for law in laws for definition in law.definitions):
        if symbol.name not in algebra.symbols:
            algebra.define(symbol.name, symbol.arguments, symbol.result, function)
    return algebra


def _declared(term: Term) -> TypeGuard[Apply]:
    """Whether the head is a symbol of the algebra's own, and none that is built in."""
    return isinstance(term, Apply) and type(term.symbol) is Symbol


def _headed(term: Term, symbol: Symbol) -> bool:
    return isinstance(term, Apply) and term.symbol == symbol


def _sides(lhs: TermLike, rhs: TermLike) -> tuple[Term, Term]:
    if not any(isinstance(side, Term | Symbol) for side in (lhs, rhs)):
        raise InputError(f"neither {brief(lhs)} nor {brief(rhs)} is a term; read text with laws.parse")
    left, right = Apply(equal, *(side() if isinstance(side, Symbol) else side for side in (lhs, rhs))).args
    return left, right


def _premises(given: Term | Iterable[Term]) -> tuple[Term, ...]:
    """Conjunctions are taken apart, so that each part guards the next."""
    stack = (
        list(given)[::-1] if isinstance(given, Iterable) and not isinstance(given, str | Term) else [cast(Term, given)]
    )
    found: list[Term] = []
    while stack:
        term = stack.pop()
        if _headed(term, AND):
            stack.extend(reversed(term.args))
        else:
            found.append(term)
    return tuple(found)


def _operand(term: Term, comparisons: bool = False) -> str:
    plain = not term.args or _declared(term)
    tight = isinstance(term, Apply) and term.symbol.name not in ("and", "or", "implies")
    return str(term) if plain or (comparisons and tight) else f"({term})"


def variables_of(sorts: Iterable[Sort]) -> list[Var]:
    """A variable for each of the sorts, with the customary names."""
    return [Var("xyzuvw"[n] if n < 6 else f"x{n + 1}", sort) for n, sort in enumerate(sorts)]
