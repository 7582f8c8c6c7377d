"""The axioms of the customary structures, each as a list of laws."""

from typing import Any

from algebra.laws import catalogue
from algebra.laws.catalogue import absorbing, absorption, associative, cancellative, commutative, distributive
from algebra.laws.law import Law, flatten
from algebra.syntax.terms import Symbol


def monoid(op: Symbol, identity: Any = None) -> list[Law]:
    """Associative, with an identity. On a finite carrier the identity need not be named."""
    return [associative(op), *catalogue.identity(op, identity)]


def group(op: Symbol, identity: Any = None, inverse: Any = None) -> list[Law]:
    """A monoid with inverses.

    On a finite carrier the identity and the inverse need not be named: an associative operator that cancels on both
    sides has them. On other carriers that is false (addition on the natural numbers cancels), so they must be.
    """
    if identity is not None and inverse is not None:
        return [*monoid(op, identity), *catalogue.inverse(op, identity, inverse)]
    catalogue.finite_carrier_of(op, "its identity and its inverse")
    if inverse is not None:
        return [associative(op), *cancellative(op), *catalogue.inverse(op, None, inverse)]
    return [*([associative(op)] if identity is None else monoid(op, identity)), *cancellative(op)]


def semiring(plus: Symbol, times: Symbol, zero: Any, one: Any) -> list[Law]:
    """A commutative monoid and a monoid that distributes over it, for which `zero` is absorbing."""
    additive = [monoid(plus, zero), commutative(plus)]
    return flatten([additive, monoid(times, one), distributive(times, plus), absorbing(times, zero)])


def lattice(meet: Symbol, join: Symbol) -> list[Law]:
    """Two associative, commutative and idempotent operators that absorb each other."""
    each = [law(op) for op in (meet, join) for law in (associative, commutative, catalogue.idempotent)]
    return [*each, *absorption(meet, join)]


def t_norm(op: Symbol, one: Any = 1) -> list[Law]:
    """A commutative monoid on the truth values that is monotone and has `one` as its identity."""
    return [*monoid(op, one), commutative(op), *catalogue.monotone(op)]
