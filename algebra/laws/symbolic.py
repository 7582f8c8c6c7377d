"""Proofs for operators that can be traced.

Each branch of the operators is followed in turn, and on it both sides are polynomials in sympy's normal form. Every
step gives exactly what Python computes, so a step that rounds a float ends the attempt. No proof is not a refutation.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from algebra.arrays.columns import items
from algebra.arrays.tracing import PRIMITIVES
from algebra.errors import AlgebraError
from algebra.laws.domains import Domain, operators_in
from algebra.laws.inequalities import Bound, point, satisfiable
from algebra.laws.law import Law
from algebra.semantics.algebra import Algebra
from algebra.syntax.terms import Apply, Const, Quantified, Term, Var

_MAX_DECISIONS = 5000
_MAX_MONOMIALS = 500
_MAX_DEGREE = 64
_MAX_REMAINDERS = 24
_MAX_LISTED = 16
_MAX_SUSPECTS = 8


class _NoProof(Exception):
    pass


@dataclass(frozen=True)
class _Unknown:
    """A number that depends on the variables."""

    polynomial: Any
    kind: type


def prove(algebra: Algebra, law: Law, over: Mapping[Var, Domain]) -> bool:
    """Whether the law is proved for every value of the domains."""
    return next(gaps(algebra, law, over), "none") == "none"


def gaps(algebra: Algebra, law: Law, over: Mapping[Var, Domain]) -> Iterator[list[Any] | None]:
    """For the first few branches that lack a proof, a case that may break the law, or None. Nothing if it is proved."""
    traced = all(op.trace or not op.symbol.arity for op in operators_in(algebra, law.subterms))
    numeric = all(
        domain.source is None and math.inf not in (domain.high, -(domain.low or 0)) for domain in over.values()
    )
    if not traced or not numeric or any(isinstance(term, Quantified) for term in law.subterms):
        yield None
        return
    from sympy import QQ, ring

    polynomials = ring(f"t:{len(over) + _MAX_REMAINDERS}", QQ)[0]
    waiting: list[list[int]] = [[]]
    decisions = suspects = 0
    try:
        while waiting and suspects < _MAX_SUSPECTS:
            branch = _Branch(algebra, polynomials, waiting.pop(), waiting, _MAX_DECISIONS - decisions)
            if not branch.obeys(law, over):
                suspects += 1
                yield branch.case(law.variables)
            decisions += branch.decisions + 1
    except (_NoProof, AlgebraError, ArithmeticError, TypeError):
        yield None


class _Branch:
    """One way through the comparisons. It replays `choices`, and leaves each alternative beyond them `waiting`."""

    def __init__(self, algebra: Algebra, ring: Any, choices: list[int], waiting: list[list[int]], budget: int) -> None:
        self.algebra, self.ring, self.choices, self.waiting, self.budget = algebra, ring, choices, waiting, budget
        self.taken: list[int] = []
        self.bounds: list[Bound] = []
        self.unused = list(ring.gens)
        self.remainders: dict[tuple[Any, int], _Unknown] = {}
        self.decided: dict[Bound, bool] = {}
        self.decisions = 0
        self.variables: dict[Term, Any] = {}

    def obeys(self, law: Law, over: Mapping[Var, Domain]) -> bool:
        self.variables = {variable: self._variable(domain) for variable, domain in over.items()}
        values = dict(self.variables)
        if not all(self._truth(self._value(premise, values)) for premise in law.premises):
            return True
        sides = (self._value(side, values) for side in (law.lhs, law.rhs))
        return self._primitive("eq" if law.relation == "=" else "le", *sides) is True

    def case(self, variables: Sequence[Var]) -> list[Any]:
        """Values that are likely to take this branch."""
        found, values = point(self.bounds), map(self.variables.__getitem__, variables)
        return [v.kind(found.get(v.polynomial.LM, 0)) if isinstance(v, _Unknown) else v for v in values]

    def _variable(self, domain: Domain) -> Any:
        if domain.listed is None:
            return self._fresh(domain.kind, domain.low, domain.high)
        listed = items(domain.listed)
        if len(listed) <= _MAX_LISTED:
            return listed[self._choose(len(listed))]
        return self._fresh(int, *_interval(listed))

    def _fresh(self, kind: Any, low: Any, high: Any) -> _Unknown:
        if not self.unused:
            raise _NoProof
        unknown = _Unknown(self.unused.pop(), kind)
        for lesser, greater in ((low, unknown), (unknown, high)):
            if lesser is not None and greater is not None:
                self.bounds.append((self._polynomial(greater) - self._polynomial(lesser), False))
        return unknown

    def _value(self, term: Term, values: dict[Term, Any]) -> Any:
        for t in term.subterms():
            if isinstance(t, Const):
                values[t] = t.value
            elif t not in values:
                assert isinstance(t, Apply)
                values[t] = self._call(t, [values[arg] for arg in t.args])
        return values[term]

    def _call(self, term: Apply, args: Sequence[Any]) -> Any:
        operator = self.algebra.operator(term)
        if not any(isinstance(arg, _Unknown) for arg in args):
            return operator(*args)
        assert operator.trace
        result, sort = operator.trace.run(args, self._primitive), operator.symbol.result
        if sort.finite and isinstance(result, _Unknown):
            low, high = _interval(sort.carrier)
            if result.kind is not int or self._less(result, low) or self._less(high, result):
                raise _NoProof
        elif result not in sort:
            raise _NoProof
        return result

    def _primitive(self, name: str, *operands: Any) -> Any:
        if name == "where":
            return operands[1] if self._truth(operands[0]) else operands[2]
        if not any(isinstance(operand, _Unknown) for operand in operands):
            return PRIMITIVES[name](*operands)
        a, b = operands[0], operands[-1]
        if name in ("lt", "gt", "le", "ge"):
            return self._less(*((a, b) if name in ("lt", "ge") else (b, a))) == (name[1] == "t")
        if name in ("eq", "ne"):
            return (self._less(a, b) or self._less(b, a)) == (name == "ne")
        if name in ("min", "max"):
            return b if self._less(*((b, a) if name == "min" else (a, b))) else a
        if name in ("neg", "abs"):
            return _Unknown(-a.polynomial, a.kind) if name == "neg" or self._less(a, 0) else a
        return self._arithmetic(name, a, b)

    def _arithmetic(self, name: str, a: Any, b: Any) -> Any:
        kinds = {operand.kind if isinstance(operand, _Unknown) else type(operand) for operand in (a, b)}
        if not kinds <= {bool, int, Fraction}:
            raise _NoProof
        kind, p, q = Fraction if Fraction in kinds else int, self._polynomial(a), self._polynomial(b)
        if name in ("add", "sub", "mul"):
            result = PRIMITIVES[name](p, q)
        elif isinstance(b, _Unknown):
            raise _NoProof
        elif name == "pow" and type(b) is int and 0 < b <= _MAX_DEGREE and len(p) ** b <= _MAX_MONOMIALS**2:
            result = p**b
        elif name == "truediv" and kind is Fraction and b:
            result = p * self._polynomial(1 / Fraction(b))
        elif name == "mod" and kind is int and b > 0:
            return self._remainder(p, b)
        elif name == "floordiv" and kind is int and b > 0:
            result = (p - self._polynomial(self._remainder(p, b))) * self._polynomial(Fraction(1, b))
        else:
            raise _NoProof
        return _Unknown(_modest(result), kind)

    def _remainder(self, p: Any, modulus: int) -> Any:
        """Congruent polynomials get the same unknown."""
        if not self._less(_Unknown(p, int), 0, ask=True) and not self._less(modulus - 1, _Unknown(p, int), ask=True):
            return _Unknown(p, int)
        if _whole(p):
            for (inner, multiple), known in reversed(self.remainders.items()):
                if multiple % modulus == 0 and _whole(inner):
                    p = _modest(p.compose(known.polynomial, inner))
            p = self.ring({monomial: c.numerator % modulus for monomial, c in p.items()})
            if p.is_ground:
                return int(p.coeff(1))
        if (p, modulus) not in self.remainders:
            self.remainders[p, modulus] = self._fresh(int, 0, modulus - 1)
        return self.remainders[p, modulus]

    def _truth(self, value: Any) -> bool:
        return self._primitive("ne", value, 0) if isinstance(value, _Unknown) else bool(value)

    def _less(self, a: Any, b: Any, ask: bool = False) -> bool:
        """Whether a < b on this branch, which splits if both can be. With `ask`: whether it can be."""
        if any(isinstance(side, float) and math.isinf(side) for side in (a, b)):
            return a == -math.inf or b == math.inf
        gap = self._polynomial(b) - self._polynomial(a)
        if gap.is_ground:
            return bool(gap.coeff(1) > 0)
        whole = all((side.kind if isinstance(side, _Unknown) else type(side)) in (int, bool) for side in (a, b))
        yes, no = (gap - 1, False) if whole else (gap, True), (-gap, False)
        if yes not in self.decided:
            self.decisions += 1
            if self.decisions > self.budget:
                raise _NoProof
            possible = satisfiable([*self.bounds, yes])
            if ask:
                return possible
            if possible and satisfiable([*self.bounds, no]):
                possible = bool(self._choose(2))
                self.bounds.append(yes if possible else no)
            self.decided[yes] = possible
        return self.decided[yes]

    def _choose(self, options: int) -> int:
        if self.budget <= 0:
            raise _NoProof
        if len(self.taken) < len(self.choices):
            self.taken.append(self.choices[len(self.taken)])
        else:
            self.waiting.extend([*self.taken, other] for other in range(1, options))
            self.taken.append(0)
        return self.taken[-1]

    def _polynomial(self, value: Any) -> Any:
        if isinstance(value, _Unknown):
            return value.polynomial
        if type(value) not in (bool, int, float, Fraction) or value != value:
            raise _NoProof
        return self.ring(self.ring.domain(*value.as_integer_ratio()))


def _modest(polynomial: Any) -> Any:
    if len(polynomial) > _MAX_MONOMIALS or any(sum(monomial) > _MAX_DEGREE for monomial in polynomial):
        raise _NoProof
    return polynomial


def _whole(polynomial: Any) -> bool:
    return all(coefficient.denominator == 1 for coefficient in polynomial.values())


def _interval(values: Sequence[Any]) -> tuple[int, int]:
    """The ends of a run of consecutive integers."""
    if not all(type(value) is int for value in values) or max(values) - min(values) + 1 != len(set(values)):
        raise _NoProof
    return min(values), max(values)
