"""What a check gives back, and the judgement of a single case."""

from __future__ import annotations

import reprlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from algebra.arrays.columns import items
from algebra.errors import AlgebraError
from algebra.laws.comparing import agree
from algebra.laws.copies import is_own_object, spare
from algebra.laws.costs import TooCostly, guarded
from algebra.laws.domains import Domain
from algebra.laws.law import Law
from algebra.semantics.algebra import Algebra
from algebra.semantics.reference import evaluate
from algebra.syntax.terms import Quantified, Term, Var

STRENGTHS = ("sampled", "symbolic", "exhaustive")
_short = reprlib.Repr()
_short.maxstring = _short.maxother = _short.maxlong = 80
_short.maxtuple = _short.maxlist = _short.maxset = _short.maxfrozenset = 12


@dataclass(frozen=True, eq=False, repr=False)
class Counterexample(Mapping[Any, Any]):
    """A value for each variable, by variable or by name, with both sides or the error of an operator."""

    law: Law
    assignment: dict[Var, Any]
    lhs: Any = None
    rhs: Any = None
    error: str | None = None

    def __getitem__(self, variable: Any) -> Any:
        names: dict[Any, Var] = {known.name: known for known in self.assignment}
        return self.assignment[names.get(variable, variable)]

    def __iter__(self) -> Iterator[Var]:
        return iter(self.assignment)

    def __len__(self) -> int:
        return len(self.assignment)

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        where = ", ".join(f"{variable} = {_show(value)}" for variable, value in self.assignment.items())
        what = self.error or f"the left side is {_show(self.lhs)} and the right side is {_show(self.rhs)}"
        if not self.error and is_own_object(self.lhs) and type(self.lhs).__eq__ is object.__eq__:
            what += f"; {type(self.lhs).__name__} has no __eq__, so no two of its objects are equal"
        return f"at {where}: {what}" if where else what


@dataclass(frozen=True, eq=False, repr=False)
class Verdict:
    """Whether a law holds, and what that is worth. It is true exactly when the law holds.

    For several laws it is the first verdict that fails, or else the weakest, and `parts` has them all.
    """

    law: Law
    how: str  # "exhaustive", "symbolic" or "sampled"
    cases: int  # those tried that met the premises
    counterexample: Counterexample | None = None
    over: Mapping[Var, Domain] = field(default_factory=dict)
    tolerance: float = 0.0
    parts: Sequence[Verdict] = ()
    undecided: str | None = None  # how the answer depends on what a sort holds, if nobody has said
    skipped: int = 0  # cases that were too costly for an operator

    @property
    def holds(self) -> bool:
        return self.counterexample is None and not self.vacuous and not self.undecided

    @property
    def vacuous(self) -> bool:
        """Whether no case met the premises, so that nothing was tested."""
        return self.counterexample is None and not self.cases

    @property
    def scope(self) -> str:
        """The values that the verdict speaks of."""
        words = dict.fromkeys(f"{variable.sort}: {domain}" for variable, domain in self.over.items())
        floats = any(_may_round(domain) for given in self.over.values() for domain in (given, *given.rivals))
        return "; ".join([*words, *[f"tolerance {self.tolerance:g}"] * (floats and self.how != "symbolic")])

    def __bool__(self) -> bool:
        return self.holds

    def __repr__(self) -> str:
        if len(self.parts) > 1:
            return "\n".join(map(repr, self.parts))
        outcome = "holds" if self.holds else "UNDECIDED" if self.undecided else "UNTESTED" if self.vacuous else "FAILS"
        tried = f", {self.cases:,} case{'s' * (self.cases != 1)}" * (self.holds and self.how != "symbolic")
        tried += f", {self.skipped:,} too costly to try" * bool(self.skipped and not self.counterexample)
        lines = [f"{outcome}: {self.law.name} ({'; '.join(filter(None, [self.how + tried, self.scope]))})"]
        if not self.holds:
            lines += [str(self.law)] * (self.law.name != str(self.law))
            untested = "no case met the premises" if self.law.premises else "no case could be tried"
            lines += [self.undecided or (untested if self.vacuous else repr(self.counterexample))]
            guessed = any(domain.assumed for domain in self.over.values())
            if self.undecided:
                lines += ["say with `values` what the sorts hold"]
            elif guessed and (self.counterexample is None or self.counterexample.error):
                lines += ["if the sorts hold other values, say so with `values`"]
        return "\n  ".join(lines)


class Judge:
    """Tries one case at a time with the reference evaluator, and counts those that meet the premises."""

    def __init__(self, algebra: Algebra, law: Law, over: Mapping[Var, Domain], tolerance: float) -> None:
        self.algebra, self.law, self.over, self.tolerance = algebra, law, over, tolerance
        self.variables = law.variables
        bound = [term.variable for term in law.subterms if isinstance(term, Quantified)]
        self.objects = {variable.sort: items(over[variable].listed) for variable in bound}
        self.met = self.skipped = 0
        self._guarded = guarded(algebra, over.values())

    def __call__(self, values: Sequence[Any]) -> Counterexample | None:
        law, case = self.law, dict(zip(self.variables, values, strict=True))
        try:
            if not all(self._value(premise, case) for premise in law.premises):
                return None
            lhs, rhs = (self._value(side, case) for side in (law.lhs, law.rhs))
        except TooCostly:
            self.skipped += 1
            return None
        except AlgebraError as error:
            return Counterexample(law, case, error=str(error))
        self.met += 1
        return None if agree(lhs, rhs, law.relation, self.tolerance) else Counterexample(law, case, lhs, rhs)

    def explain(self, values: Sequence[Any]) -> Counterexample:
        """Both sides of a case that has broken the law already."""
        case = dict(zip(self.variables, values, strict=True))
        return self(values) or Counterexample(self.law, case, error="an operator gave another result when called again")

    def _value(self, term: Term, case: Mapping[Var, Any]) -> Any:
        """On copies: an operator that works in place would make both sides one object, and spoil the case."""
        own = {v: spare(value) for v, value in case.items()}
        return evaluate(self._guarded, term, own, self.objects, allow_nan=True)


def _may_round(domain: Domain) -> bool:
    if domain.listed is not None:
        return "float" in str(domain.listed.dtype)
    return domain.kind is float or domain.source not in (None, str)


def _show(value: Any) -> str:
    try:
        text = _short.repr(value)
    except ValueError:  # Python refuses to print a number of thousands of digits
        return "a value too long to print"
    return " ".join(text.split()) if "\n" in text else text
