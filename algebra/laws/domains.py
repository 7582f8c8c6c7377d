"""The values over which a law's variables range."""

from __future__ import annotations

import contextlib
import dataclasses
import inspect
import itertools
import numbers
import sys
import typing
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from algebra.arrays.columns import Column, as_column, items
from algebra.arrays.operators import Operator
from algebra.errors import InputError, SortError, brief
from algebra.laws.guessing import NATURAL, PROBABILITY, fields_of, kinds_of
from algebra.semantics.algebra import Algebra
from algebra.syntax.sorts import MAX_SORT_SIZE, Sort, Truth
from algebra.syntax.terms import Apply, Const, Quantified, Term, Var

_LARGEST_FLOAT = 1000.0  # of those drawn: beyond it, cancellation alone breaks arithmetic at the default tolerance
_MAX_CONSTANTS = 64
_WORDS = {int: "integers", Fraction: "fractions", float: "floats"}
_EDGES: dict[type, list[Any]] = {
    int: [0, 1, -1, 2, -2, 3, 7, 10, -7, 100, 255, 256, -1000, 2**31 - 1, 2**31, 2**53 + 1, 2**63, -(2**63) - 1],
    Fraction: [Fraction(text) for text in "0 1 1/2 -1 1/3 2 3/4 -1/2 9/10 1/1000 7/2 -7 1000".split()],  # noqa: SIM905
    float: [0.0, 1.0, 0.5, -1.0, 0.1, 0.2, 0.3, 0.75, 2.0, -0.5, 0.9, 1 / 3, -0.0, 1 - 2**-53, 1e-12, 5e-324, 1e16],
    str: ["", "a", "b", "ab", "ba", "aa", "A", " ", "0", "abc", " a ", "\n", "é", "ß", "a" * 40],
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
    rivals: tuple[Domain, ...] = ()  # what else it may then hold

    def __contains__(self, number: Any) -> bool:
        if self.listed is not None:
            return any(value is number or (type(value) is int and value == number) for value in items(self.listed))
        return (self.low is None or self.low <= number) and (self.high is None or number <= self.high)

    def edges(self, constants: Iterable[Any] = ()) -> list[Any]:
        """The values at which operators tend to go wrong, simplest first, with the neighbours of the constants."""
        if self.listed is not None and len(self.listed) <= 16:
            return items(self.listed)
        if self.listed is not None:
            return items(self.listed[:12]) + items(self.listed[-4:]) + self.marked(constants)
        if self.kind is None:
            return [*_EDGES[str], *self.marked(constants)] if self.source is str else []
        usual = [n for n in _EDGES[self.kind] if not self._any_float or abs(n) <= _LARGEST_FLOAT]
        ends = (-_LARGEST_FLOAT, _LARGEST_FLOAT) if self._any_float else (self.low, self.high)
        near = [mark + step for mark in self.marked([*ends, *constants]) for step in (0, 1, -1)]
        return [n for n in {repr(n): n for n in (*usual, *near)}.values() if n in self]

    def marked(self, constants: Iterable[Any]) -> list[Any]:
        """The constants as values of this domain, as far as it has them."""
        if self.listed is not None:
            wanted = set(constants)
            return [value for value in items(self.listed) if type(value) in (int, float, str) and value in wanted]
        if self.kind is None:
            return [constant for constant in constants if type(constant) is self.source]
        largest = sys.float_info.max
        finite = (n for n in constants if isinstance(n, int | float | Fraction) and -largest <= n <= largest)
        return [n for n in map(self.kind, finite) if n in self]

    @property
    def _any_float(self) -> bool:
        return self.kind is float and self.low is None

    def strategy(self) -> Any:
        from hypothesis import strategies as st

        if self.listed is not None:
            listed = self.listed
            return st.integers(0, len(listed) - 1).map(lambda row: items(listed[row : row + 1])[0])
        if self._any_float:
            return st.floats(-_LARGEST_FLOAT, _LARGEST_FLOAT)
        if self.kind is float:
            return st.floats(self.low, self.high, allow_nan=False)
        if self.source is complex:
            return st.complex_numbers(max_magnitude=_LARGEST_FLOAT)
        if self.kind is not None:
            return (st.integers if self.kind is int else st.fractions)(self.low, self.high)
        return self.source if _is_strategy(self.source) else _of_type(_CONTAINERS.get(self.source, self.source))

    def __str__(self) -> str:
        if self.listed is not None:
            return f"{len(self.listed):,} value{'s' * (len(self.listed) != 1)}"
        words = _WORDS[self.kind] if self.kind else getattr(self.source, "__name__", None) or brief(self.source)
        words = " or ".join(["strings" if self.source is str else words, *map(str, self.rivals)])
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
        return between(said(0), said(1)) if sort.fits(Truth) else Domain(kind=said)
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
    holds what `kinds_of` finds, to which `floats` is passed.
    """
    if isinstance(values, Mapping) and not all(isinstance(key, Sort | Var) for key in values):
        raise InputError(f"`values` is a dict whose keys are sorts or variables, not {brief(values)}")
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
            if said is None and shared[key].assumed:
                shared[key] = _assumed(sort, kinds_of(algebra, sort, subterms, floats))
        found[variable] = shared[key]
    for term in subterms:
        if isinstance(term, Quantified) and found[term.variable].listed is None:
            raise SortError(f"{term.quantifier} {term.variable} needs a finite sort, or a list in `values`")
    return found


def operators_in(algebra: Algebra, subterms: Iterable[Term]) -> list[Operator]:
    return list(dict.fromkeys(algebra.operator(term) for term in subterms if isinstance(term, Apply)))


def constants_in(algebra: Algebra, subterms: Collection[Term]) -> list[Any]:
    """The literals of the terms, and the numbers and strings that their operators mention."""
    found = [term.value for term in subterms if isinstance(term, Const)]
    for operator in operators_in(algebra, subterms):
        if operator.trace:
            found += [step[1] for step in operator.trace.steps if step[0] == "const"]
        if inspect.isfunction(operator.function):
            found += itertools.islice(_mentioned(operator.function), _MAX_CONSTANTS)
    return list(dict.fromkeys(found))


def _mentioned(function: Any) -> list[Any]:
    """The literals in a function's code, and the outer variables that it reads, with the keys of any containers."""
    code, names = function.__code__, function.__globals__
    outer = [*(function.__defaults__ or ()), *(names[name] for name in code.co_names if name in names)]
    with contextlib.suppress(ValueError):  # a variable that is not bound yet
        outer += [cell.cell_contents for cell in function.__closure__ or ()]
    found = [value for value in (*code.co_consts, *outer) if value is not function.__doc__]
    for _ in range(2):  # a table may have pairs as its keys
        found = [part for value in found for part in _parts(value)]
    return [value for value in found if type(value) in (int, float, Fraction, str)]


def _parts(value: Any) -> list[Any]:
    if type(value) in (set, frozenset):  # in the same order in every process
        return sorted(itertools.islice(value, _MAX_CONSTANTS), key=repr)
    return list(itertools.islice(value, _MAX_CONSTANTS)) if type(value) in (tuple, list, dict) else [value]


def _assumed(sort: Sort, kinds: Sequence[Any]) -> Domain:
    intervals = {NATURAL: between(0), PROBABILITY: between(0.0, 1.0)}
    first, *rivals = (domain_of(sort, intervals.get(kind, kind)) for kind in kinds)
    return dataclasses.replace(first, assumed=True, rivals=tuple(rivals))


def _of_type(kind: Any) -> Any:
    """What Hypothesis draws, but floats in containers and fields are as modest as those of `float` itself."""
    from hypothesis import strategies as st

    origin, inner = typing.get_origin(kind), typing.get_args(kind)
    if kind is float:
        return Domain(kind=float).strategy()
    if _holds_floats(kind) and (origin is list or (origin is tuple and inner[-1] is ...)):
        return st.lists(_of_type(inner[0])).map(origin)
    if _holds_floats(kind) and origin is tuple:
        return st.tuples(*map(_of_type, inner))
    floats = {name: _of_type(own) for name, own in fields_of(kind).items() if _holds_floats(own)}
    return st.builds(kind, **floats) if floats else st.from_type(kind)


def _holds_floats(kind: Any) -> bool:
    return kind is float or any(map(_holds_floats, typing.get_args(kind)))


def _is_strategy(value: Any) -> bool:
    strategies = sys.modules.get("hypothesis.strategies")
    return strategies is not None and isinstance(value, strategies.SearchStrategy)
