"""The values over which a law's variables range."""

from __future__ import annotations

import dataclasses
import inspect
import math
import numbers
import sys
import typing
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from algebra.errors import InputError, SortError, brief
from algebra.semantics.algebra import Algebra
from algebra.semantics.columns import Column, as_column, items
from algebra.semantics.operators import Operator
from algebra.syntax.sorts import MAX_SORT_SIZE, Sort, Truth
from algebra.syntax.terms import Apply, Const, Quantified, Term, Var

_LARGEST_FLOAT = 1000.0  # beyond this, cancellation alone breaks the laws of arithmetic at the default tolerance
_LARGEST_EXPONENT = 12
_WORDS = {int: "integers", Fraction: "fractions", float: "floats"}
_EDGES: dict[type, list[Any]] = {
    int: [0, 1, -1, 2, -2, 3, 7, 10, -7, 100, 255, 256, -1000, 2**31 - 1, 2**31, 2**53 + 1, 2**63, -(2**63) - 1],
    Fraction: [Fraction(text) for text in "0 1 1/2 -1 1/3 2 3/4 -1/2 9/10 1/1000 7/2 -7 1000".split()],  # noqa: SIM905
    float: [0.0, 1.0, 0.5, -1.0, 0.1, 0.2, 0.3, 0.75, 2.0, -0.5, 0.9, 1 / 3, -0.0, 1 - 2**-53, 1e-12, 5e-324, 1e16],
}
_CONTAINERS: dict[Any, Any] = {tuple: tuple[int, ...], list: list[int], set: set[int], frozenset: frozenset[int]}


@dataclass(frozen=True, eq=False)
class Domain:
    """Listed values, an interval of numbers, or whatever a type or a Hypothesis strategy gives."""

    listed: Column | None = None
    kind: type | None = None  # int, Fraction or float
    low: Any = None
    high: Any = None
    source: Any = None
    whole: bool = False  # the listed values are the sort's carrier
    assumed: bool = False  # nobody said what the sort holds

    def __contains__(self, number: Any) -> bool:
        return (self.low is None or self.low <= number) and (self.high is None or number <= self.high)

    def edges(self, constants: Iterable[Any] = ()) -> list[Any]:
        """The values at which operators tend to go wrong, simplest first, with the neighbours of the constants."""
        if self.listed is not None:
            return items(self.listed) if len(self.listed) <= 16 else items(self.listed[:12]) + items(self.listed[-4:])
        if self.kind is None:
            return []
        mentioned = (self.low, self.high, *constants)
        marks = [n for n in mentioned if isinstance(n, int | float | Fraction) and -math.inf < n < math.inf]
        near = [self.kind(mark) + step for mark in marks for step in (0, 1, -1)]
        return [n for n in {repr(n): n for n in (*_EDGES[self.kind], *near)}.values() if n in self]

    def strategy(self) -> Any:
        from hypothesis import strategies as st

        if self.listed is not None:
            listed = self.listed
            return st.integers(0, len(listed) - 1).map(lambda row: items(listed[row : row + 1])[0])
        if self.kind is float:
            return st.floats(self.low, self.high, allow_nan=False)
        if self.kind is not None:
            return (st.integers if self.kind is int else st.fractions)(self.low, self.high)
        return self.source if _is_strategy(self.source) else st.from_type(_CONTAINERS.get(self.source, self.source))

    def __str__(self) -> str:
        if self.listed is not None:
            return f"{len(self.listed):,} value{'s' * (len(self.listed) != 1)}"
        words = _WORDS[self.kind] if self.kind else getattr(self.source, "__name__", None) or brief(self.source)
        bounds = "".join(f" {w} {n}" for w, n in (("from", self.low), ("up to", self.high)) if n is not None)
        return words + bounds + " (assumed)" * self.assumed


def between(low: Any = None, high: Any = None) -> Domain:
    """The numbers from `low` to `high`, both included: floats or fractions if a bound is one, else integers."""
    bounds = [bound for bound in (low, high) if bound is not None]
    if not all(isinstance(bound, numbers.Real) and bound == bound for bound in bounds) or bounds != sorted(bounds):
        raise InputError(f"between takes a low and a high number, or None, not {brief(low)} and {brief(high)}")
    kind: Any = next((kind for kind in (float, Fraction) if any(isinstance(bound, kind) for bound in bounds)), int)
    if kind is float:  # an open end stops short of infinity
        low, high = -sys.float_info.max if low is None else low, sys.float_info.max if high is None else high
    low, high = (None if bound is None else kind(bound) for bound in (low, high))
    return Domain(kind=kind, low=low, high=high)


def domain_of(sort: Sort, said: Any = None) -> Domain:
    """What a user `said` that a sort holds, or else what it holds by default."""
    if said is None and sort.finite:
        return Domain(as_column(sort.carrier), whole=True)
    if said is None:
        return domain_of(sort, float) if sort.fits(Truth) else Domain(kind=int, assumed=True)
    if isinstance(said, range) and said.step == 1 and said.stop - said.start > MAX_SORT_SIZE:
        said = between(said.start, said.stop - 1)
    if isinstance(said, Domain):
        return said
    if isinstance(said, type) and said in _WORDS:
        if sort.fits(Truth):
            return between(said(0), said(1))
        return between(-_LARGEST_FLOAT, _LARGEST_FLOAT) if said is float else Domain(kind=said)
    if isinstance(said, type) or typing.get_origin(said) or _is_strategy(said):
        return Domain(source=said)
    if (
        isinstance(said, str | Mapping)
        or not hasattr(said, "__len__")
        or getattr(said, "ndim", 1) == 0
        or not len(said)
    ):
        raise InputError(
            f"the values of {sort} are a non-empty list, a type, laws.between(...) or a strategy, not {brief(said)}"
        )
    listed = as_column(said)
    for value in items(listed) if sort.finite else ():
        sort.position(value)
    return Domain(listed)


def domains(algebra: Algebra, subterms: Sequence[Term], values: Any, floats: bool = False) -> dict[Var, Domain]:
    """The domain of each variable among the subterms.

    `values` is a dict by sort or variable, or one entry for every sort that is not finite. A sort that it leaves out
    is read off the operators' annotations and the constants. Failing that it holds integers, or `floats`.
    """
    if isinstance(values, Mapping) and not all(isinstance(key, Sort | Var) for key in values):
        raise InputError(f"`values` is a dict whose keys are sorts or variables, not {brief(values)}")
    operators = operators_in(algebra, subterms)
    found: dict[Var, Domain] = {}
    shared: dict[Any, Domain] = {}
    for variable in dict.fromkeys(t.variable if isinstance(t, Quantified) else t for t in subterms):
        if not isinstance(variable, Var):
            continue
        sort = variable.sort
        if isinstance(values, Mapping):
            key = next((key for key in (variable, *([sort] if sort.finite else sort.lineage())) if key in values), sort)
            said = values.get(key)
        else:
            key, said = sort, None if sort.finite else values
        if key not in shared:
            shared[key] = domain_of(sort, said)
            if shared[key].assumed:
                shown = _shown_type(algebra, sort, subterms, operators) or (float if floats else int)
                shared[key] = dataclasses.replace(domain_of(sort, shown), assumed=True)
            if shared[key].kind in (int, Fraction) and any(map(_has_exponent, operators)):
                shared[key] = _capped(shared[key])
        found[variable] = shared[key]
    for term in subterms:
        if isinstance(term, Quantified) and found[term.variable].listed is None:
            raise SortError(f"{term.quantifier} {term.variable} needs a finite sort, or a list in `values`")
    return found


def operators_in(algebra: Algebra, subterms: Iterable[Term]) -> list[Operator]:
    return list(dict.fromkeys(algebra.operator(term) for term in subterms if isinstance(term, Apply)))


def constants_in(algebra: Algebra, subterms: Collection[Term]) -> list[Any]:
    """The literals of the terms, and the numbers that their operators mention."""
    traces = [operator.trace for operator in operators_in(algebra, subterms)]
    inside = [step[1] for trace in traces if trace for step in trace.steps if step[0] == "const"]
    return list(dict.fromkeys([*(term.value for term in subterms if isinstance(term, Const)), *inside]))


def _shown_type(algebra: Algebra, sort: Sort, subterms: Sequence[Term], operators: Sequence[Operator]) -> Any:
    for operator in operators:
        for declared, annotation in zip(operator.symbol.arguments, _annotations(operator.function), strict=False):
            if declared == sort and annotation not in (inspect.Parameter.empty, Any, object):
                return annotation
    constants = [term.value for term in subterms if isinstance(term, Const) and term.sort == sort]
    for operator in algebra.operators.values():
        if not operator.symbol.arity and operator.symbol.result == sort:
            try:
                constants.append(operator())
            except InputError:  # a law that uses this constant reports it
                continue
    kinds = [type(value) for value in constants if value not in (math.inf, -math.inf)] if _plain(constants) else []
    return next((kind for kind in kinds if kind not in (int, bool)), None)


def _plain(values: Iterable[Any]) -> bool:
    return all(type(value) in (*_WORDS, *_CONTAINERS, bool, str, bytes, complex) for value in values)


def _annotations(function: Any) -> Iterator[Any]:
    """Those that are plain types. Under postponed evaluation they are text, which is looked up and never run."""
    known = {kind.__name__: kind for kind in (*_WORDS, *_CONTAINERS, str, bytes, complex)}
    for parameter in inspect.signature(function).parameters.values() if inspect.isfunction(function) else ():
        annotation = known.get(parameter.annotation) if isinstance(parameter.annotation, str) else parameter.annotation
        yield annotation if (typing.get_origin(annotation) or annotation) in known.values() else Any


def _has_exponent(operator: Operator) -> bool:
    steps = operator.trace.steps if operator.trace else ()
    return any(step[0] == "pow" and steps[step[2]][0] != "const" for step in steps)


def _capped(domain: Domain) -> Domain:
    """A power of two 64-bit numbers would never finish."""
    low = min(domain.high or 0, 0) - _LARGEST_EXPONENT if domain.low is None else domain.low
    return dataclasses.replace(
        domain, low=low, high=max(low, 0) + _LARGEST_EXPONENT if domain.high is None else domain.high
    )


def _is_strategy(value: Any) -> bool:
    strategies = sys.modules.get("hypothesis.strategies")
    return strategies is not None and isinstance(value, strategies.SearchStrategy)
