"""The axioms of the customary structures, each as a list of laws.

An operator is a symbol or a plain function. An element is a constant symbol, a term or a plain value.
"""

import dataclasses

from algebra.laws import catalogue
from algebra.laws.catalogue import absorbing, absorption, associative, cancellative, commutative, distributive
from algebra.laws.law import Law, equation, flatten, implication
from algebra.laws.operands import (
    UNNAMED,
    argument_sorts,
    as_element,
    carrier_of,
    finite_carrier_of,
    is_unnamed,
)
from algebra.laws.plain import BINARY, UNARY, takes_functions
from algebra.laws.relations import monotone
from algebra.syntax.connectives import equal
from algebra.syntax.symbols import Symbol
from algebra.syntax.terms import Var
from algebra.typing import Function, Value


@takes_functions(op=BINARY)
def semilattice(op: Symbol) -> list[Law]:
    """Associative, commutative and idempotent, as the merge of a replicated data type must be.

    Args:
        op: The binary operator.

    >>> [law.name for law in semilattice(max)]
    ['max is associative', 'max is commutative', 'max is idempotent']
    """
    return [associative(op), commutative(op), catalogue.idempotent(op)]


@takes_functions(op=BINARY)
def monoid(op: Symbol, identity: Value = UNNAMED) -> list[Law]:
    """Associative, with an identity.

    Args:
        op: The binary operator.
        identity: The element, which may be None. On a finite sort it need not be named.

    >>> monoid(max, 0)[1]
    Law(0 is a left identity of max: max[0, x] = x)
    """
    return [associative(op), *catalogue.identity(op, identity)]


@takes_functions(op=BINARY, inverse=UNARY)
def group(op: Symbol, identity: Value = UNNAMED, inverse: Symbol | Function | None = None) -> list[Law]:
    """A monoid with inverses.

    On a finite sort the identity and the inverse need not be named: an associative operator that cancels on both sides
    has them. On other sorts that is false (addition on the natural numbers cancels), so they must be.

    Args:
        op: The binary operator.
        identity: The element.
        inverse: The unary operator that gives the inverse.

    >>> import operator
    >>> group(operator.add, 0, operator.neg)[-1]
    Law(neg is a right inverse for add: add[x, neg[x]] = 0)
    """
    named = not is_unnamed(identity, carrier_of(op))
    if named and inverse is not None:
        return [*monoid(op, identity), *catalogue.inverse(op, identity, inverse)]
    finite_carrier_of(op, "its identity and its inverse")
    if inverse is not None:
        return [associative(op), *cancellative(op), *catalogue.inverse(op, UNNAMED, inverse)]
    return [*(monoid(op, identity) if named else [associative(op)]), *cancellative(op)]


@takes_functions(plus=BINARY, times=BINARY)
def semiring(plus: Symbol, times: Symbol, zero: Value, one: Value) -> list[Law]:
    """A commutative monoid, and a monoid that distributes over it and for which `zero` is absorbing.

    Args:
        plus: The addition.
        times: The multiplication.
        zero: The identity of `plus`.
        one: The identity of `times`.

    >>> len(semiring(max, min, 0, 9))
    11
    """
    additive = [*monoid(plus, zero), commutative(plus)]
    return flatten([additive, monoid(times, one), distributive(times, plus), absorbing(times, zero)])


@takes_functions(plus=BINARY, times=BINARY, negative=UNARY)
def ring(plus: Symbol, times: Symbol, zero: Value, one: Value, negative: Symbol | Function) -> list[Law]:
    """A semiring whose addition has inverses. Its multiplication need not commute.

    Args:
        plus: The addition.
        times: The multiplication.
        zero: The identity of `plus`.
        one: The identity of `times`.
        negative: The unary operator that gives the inverse for `plus`.

    >>> from operator import add, mul, neg
    >>> len(ring(add, mul, 0, 1, neg))
    13
    """
    return flatten([semiring(plus, times, zero, one), catalogue.inverse(plus, zero, negative)])


@takes_functions(plus=BINARY, times=BINARY, negative=UNARY, reciprocal=UNARY)
def field(
    plus: Symbol, times: Symbol, zero: Value, one: Value, negative: Symbol | Function, reciprocal: Symbol | Function
) -> list[Law]:
    """A commutative ring in which `one` is not `zero`, and all but `zero` has a reciprocal.

    Args:
        plus: The addition.
        times: The multiplication.
        zero: The identity of `plus`.
        one: The identity of `times`.
        negative: The unary operator that gives the inverse for `plus`.
        reciprocal: The one that gives the inverse for `times`. It is never called on `zero`.

    >>> from operator import add, mul, neg
    >>> print(field(add, mul, 0, 1, neg, lambda a: 1 / a)[-1])
    ~x = 0 -> mul[reciprocal[x], x] = 1
    """
    sort = carrier_of(times)
    (nought, defined), (unit, more) = as_element(zero, sort), as_element(one, sort)
    distinct = dataclasses.replace(
        implication((), ~equal(nought, unit), name="one is not zero"), definitions=defined + more
    )
    (inverse,) = catalogue.inverse(times, one, reciprocal, side="left")
    nonzero = ~equal(inverse.variables[0], nought)
    inverse = dataclasses.replace(inverse, premises=(nonzero,), definitions=inverse.definitions + defined)
    return flatten([ring(plus, times, zero, one, negative), commutative(times), distinct, inverse])


@takes_functions(meet=BINARY, join=BINARY)
def lattice(meet: Symbol, join: Symbol) -> list[Law]:
    """Two semilattices that absorb each other.

    Args:
        meet: The greatest lower bound.
        join: The least upper bound.

    >>> lattice(min, max)[-1]
    Law(max absorbs min: max[x, min[x, y]] = x)
    """
    return [*semilattice(meet), *semilattice(join), *absorption(meet, join)]


@takes_functions(op=BINARY)
def t_norm(op: Symbol, one: Value = 1) -> list[Law]:
    """A commutative monoid on the truth values that is monotone.

    Args:
        op: The conjunction.
        one: Its identity; 0 for a disjunction.

    >>> t_norm(min)[-1].name
    'min is monotone in argument 2'
    """
    return [*monoid(op, one), commutative(op), *monotone(op)]


@takes_functions(get="Source View", put="Source View Source")
def lens(get: Symbol, put: Symbol, *, put_put: bool = True) -> list[Law]:
    """The laws of a lens: you get what you put, putting what you got changes nothing, and the last put wins.

    Args:
        get: From a source to its view.
        put: From a source and a view to the updated source.
        put_put: False leaves out the third law, which many useful lenses break.

    >>> print(lens(lambda pair: pair[0], lambda pair, first: (first, pair[1]))[0])
    get[put[s, v]] = v
    """
    (source,), (_, view) = argument_sorts(get, 1), argument_sorts(put, 2)
    s, v, w = Var("s", source), Var("v", view), Var("w", view)
    laws = [
        equation(get(put(s, v)), v, name=f"{get.name} gives what {put.name} was given"),
        equation(put(s, get(s)), s, name=f"{put.name} of what {get.name} gives changes nothing"),
    ]
    if put_put:
        laws.append(equation(put(put(s, v), w), put(s, w), name=f"the last {put.name} wins"))
    return laws


@takes_functions(encode="Value Encoded", decode="Encoded Value")
def round_trip(encode: Symbol, decode: Symbol) -> list[Law]:
    """Decoding gives back what was encoded. For the other direction too, state it again with the two swapped.

    Args:
        encode: A unary operator.
        decode: Its left inverse.

    >>> round_trip(repr, int)
    [Law(int undoes repr: int[repr[x]] = x)]
    """
    x = Var("x", argument_sorts(encode, 1)[0])
    argument_sorts(decode, 1)
    return [equation(decode(encode(x)), x, name=f"{decode.name} undoes {encode.name}")]
