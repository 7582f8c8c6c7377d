"""What a check gives back."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from algebra.laws.law import Law
from algebra.laws.values.domains import Domain
from algebra.laws.values.kinds import MODEST_FLOAT, Numbers, parts_of
from algebra.laws.values.showing import show
from algebra.syntax.terms import Var
from algebra.typing import Value

STRENGTHS = ("sampled", "symbolic", "exhaustive")


@dataclass(frozen=True, eq=False, repr=False)
class Counterexample(Mapping[Var | str, Value]):
    """Values at which a law fails. It maps each variable, or its name, to a value.

    Attributes:
        law: The law that fails.
        assignment: The value of each variable.
        lhs: The value of the left side, unless an operator failed.
        rhs: The value of the right side, likewise.
        error: What went wrong, if an operator raised or left its result sort.
        exception: What that operator raised, with its traceback.

    >>> from algebra import laws
    >>> found = laws.check(max, laws.cancellative, values=[0, 1]).counterexample
    >>> found["x"], found.lhs, found.rhs
    (1, 0, 1)
    """

    law: Law
    assignment: dict[Var, Value]
    lhs: Value = None
    rhs: Value = None
    error: str | None = None
    exception: BaseException | None = None

    def __getitem__(self, variable: Var | str) -> Value:
        if isinstance(variable, str):
            variable = {known.name: known for known in self.assignment}[variable]
        return self.assignment[variable]

    def __iter__(self) -> Iterator[Var]:
        return iter(self.assignment)

    def __len__(self) -> int:
        return len(self.assignment)

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        where = ", ".join(f"{variable} = {show(value)}" for variable, value in self.assignment.items())
        what = self.error or f"the left side is {show(self.lhs)} and the right side is {show(self.rhs)}"
        return f"at {where}: {what}" if where else what


@dataclass(frozen=True, eq=False, repr=False)
class Verdict:
    """Whether a law holds, and what that is worth. It is true exactly when the law holds.

    For several laws it is the first verdict that fails, or else the weakest.

    Attributes:
        law: The law that was checked.
        how: "exhaustive", "symbolic" or "sampled".
        cases: How many of the cases that were tried met the premises.
        counterexample: Values at which the law fails, if any were found.
        over: The values of each variable.
        tolerance: The relative gap up to which rounding was excused.
        parts: The verdict on each law.
        undecided: Why the check did not finish, if the time ran out or a call did not return.
        skipped: How many cases were too costly for an operator.
        rounded: How many cases passed only because rounding was excused.
        exhausted: The small scopes of which every case was tried, in words.

    >>> from algebra import laws
    >>> verdict = laws.check(max, laws.associative, values=int)
    >>> verdict.holds, verdict.how, verdict.scope
    (True, 'symbolic', 'Value: integers')
    """

    law: Law
    how: str
    cases: int
    counterexample: Counterexample | None = None
    over: Mapping[Var, Domain] = field(default_factory=dict)
    tolerance: float = 0.0
    parts: Sequence[Verdict] = ()
    undecided: str | None = None
    skipped: int = 0
    rounded: int = 0
    exhausted: Sequence[str] = ()

    @property
    def holds(self) -> bool:
        """Whether the check finished, tested something, and found no counterexample."""
        return self.counterexample is None and not self.vacuous and not self.undecided

    @property
    def vacuous(self) -> bool:
        """Whether no case met the premises, so that nothing was tested."""
        return self.counterexample is None and not self.cases and not self.undecided

    @property
    def scope(self) -> str:
        """The values that the verdict speaks of."""
        words = list(dict.fromkeys(domain.described_for(variable.sort) for variable, domain in self.over.items()))
        kinds = [part for domain in self.over.values() if domain.described for part in parts_of(domain.described)]
        if self.how == "sampled" and self.holds and Numbers(float) in kinds:
            words.append(f"floats drawn from {-MODEST_FLOAT:g} to {MODEST_FLOAT:g}")
        if self.rounded and self.holds:
            words.append(f"rounding excused in {_cases(self.rounded)}, tolerance {self.tolerance:g}")
        return "; ".join(words)

    def __bool__(self) -> bool:
        return self.holds

    def __repr__(self) -> str:
        if len(self.parts) > 1:
            return "\n".join(map(repr, self.parts))
        outcome = "holds" if self.holds else "UNDECIDED" if self.undecided else "UNTESTED" if self.vacuous else "FAILS"
        method = self.how
        if self.how != "symbolic" and (self.holds or self.undecided):
            method += f", {_cases(self.cases)}"
        if self.skipped and not self.counterexample:
            method += f", {self.skipped:,} too costly to try"
        heading = f"{outcome}: {self.law.name} ({'; '.join(filter(None, [method, self.scope]))})"
        return "\n  ".join([heading, *self._details()])

    def _details(self) -> list[str]:
        if self.holds:
            return [f"tried every case of {scope}" for scope in self.exhausted] if self.how == "sampled" else []
        if self.vacuous:
            why = "no case met the premises" if self.law.premises else "no case could be tried"
        else:
            why = self.undecided or repr(self.counterexample)
        return [why] if self.law.name == str(self.law) else [str(self.law), why]


def _cases(count: int) -> str:
    return "1 case" if count == 1 else f"{count:,} cases"
