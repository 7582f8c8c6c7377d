"""Checking laws by the strongest method that applies."""

import dataclasses
import numbers
from collections.abc import Mapping
from typing import Any

from algebra.errors import InputError, LimitError, brief, unknown
from algebra.laws import exhaustive, sampled, symbolic
from algebra.laws.comparing import checked_tolerance
from algebra.laws.domains import Domain, domains, operators_in
from algebra.laws.law import Law, Laws, flatten
from algebra.laws.verdict import STRENGTHS, Counterexample, Judge, Verdict
from algebra.semantics.algebra import Algebra
from algebra.syntax.terms import Var

_MAX_QUANTIFIED = 1 << 12  # choices for the quantifiers, in each sampled case


def check(
    algebra: Algebra,
    laws: Laws,
    *,
    values: Any = None,
    tolerance: float | None = None,
    how: str | None = None,
    examples: int = 300,
    seed: int = 0,
) -> Verdict:
    """Whether an algebra obeys a law, a bundle, or a list of them.

    `values` says what the sorts that are not finite hold, as a dict by sort or variable or as one entry for all: a
    list, `int`, `float`, `Fraction`, another type, `laws.between(low, high)` or a Hypothesis strategy. Floats compare
    within `tolerance`, 1e-9 by default. A sort that it leaves out is read off annotations, constants, its name and
    what the operators take; if that leaves several kinds of value, the law must hold for each.
    `how="exhaustive"` refuses to do less, and `how="sampled"` does no more than try `examples` random cases.
    """
    if how not in (None, "exhaustive", "sampled"):
        raise InputError(unknown("method", how, ["exhaustive", "sampled"]))
    examples, seed = whole_number("examples", examples, 1), whole_number("seed", seed, 0)
    parts = [_check(algebra, law, values, tolerance, how, examples, seed) for law in stated(algebra, laws)]
    decisive = min(
        parts, key=lambda part: (part.holds, not part.counterexample, part.holds and STRENGTHS.index(part.how))
    )
    return dataclasses.replace(decisive, parts=parts)


def stated(algebra: Algebra, laws: Laws) -> list[Law]:
    """The laws as a list that is not empty."""
    if not isinstance(algebra, Algebra):
        raise InputError(f"laws are about an Algebra, such as `result.algebra`, not {brief(algebra)}")
    listed = flatten(laws, algebra)
    if not listed:
        raise InputError("there are no laws to check")
    return listed


def whole_number(name: str, number: Any, least: int) -> int:
    if not isinstance(number, numbers.Integral) or int(number) < least:
        raise InputError(f"{name} must be a whole number from {least} up, not {brief(number)}")
    return int(number)


def _check(
    algebra: Algebra, law: Law, values: Any, tolerance: float | None, how: str | None, examples: int, seed: int
) -> Verdict:
    algebra = law.extend(algebra)
    for operator in operators_in(algebra, law.subterms):
        operator.forget()  # a proof must be about the function as it is now
    over = domains(algebra, law.subterms, values, floats=tolerance is not None)
    judge = Judge(algebra, law, over, checked_tolerance(tolerance))

    def verdict(method: str, cases: int, counterexample: Counterexample | None = None) -> Verdict:
        return Verdict(law, method, cases, counterexample, over, judge.tolerance, skipped=judge.skipped)

    if how != "sampled" and exhaustive.feasible(law, over):
        met, case = exhaustive.exhaust(algebra, law, over, judge.tolerance)
        return verdict("exhaustive", met, None if case is None else judge.explain(case))
    if any(domain.listed is None for domain in over.values()) and how == "exhaustive":
        raise LimitError(f"{law.name}: to try all cases, each sort must be finite or have a list in `values`")
    quantified = {variable: domain for variable, domain in over.items() if variable not in law.variables}
    if how == "exhaustive" or exhaustive.count_cases(quantified) > _MAX_QUANTIFIED * (1 if law.variables else 64):
        raise LimitError(f"{law.name}: its {exhaustive.count_cases(over):,} cases are too many to try them all")
    found = sampled.try_edges(judge, seed)
    proved = not found and how is None
    for suspect in symbolic.gaps(algebra, law, over) if proved else ():
        proved, found = False, found or sampled.try_case(judge, suspect)
    if not found and not (proved and judge.met):
        found = sampled.try_hypothesis(judge, examples, seed)
    first = verdict("symbolic" if proved and judge.met and not found else "sampled", judge.met, found)
    return _against_rivals(algebra, first, seed) if first.holds else first


def _against_rivals(algebra: Algebra, verdict: Verdict, seed: int) -> Verdict:
    """A pass on assumed values stands only as far as it does on the other values that the sorts may hold."""
    law, proved = verdict.law, verdict.how == "symbolic"
    rivals = {str(rival): None for domain in verdict.over.values() for rival in domain.rivals}
    for name in rivals:
        over = _with_rival(verdict.over, name)
        found = sampled.try_edges(Judge(algebra, law, over, verdict.tolerance), seed)
        if found and not found.error:  # an error says that the operators are not meant for such values
            why = f"it holds for integers but not for {name}, {found}"
            return dataclasses.replace(verdict, how="sampled", undecided=why)
        # What is proved for floats uses their order alone, and so it is true of strings as well.
        proved = proved and (name != "floats" or symbolic.prove(algebra, law, over))
    return dataclasses.replace(verdict, how="symbolic" if proved else "sampled")


def _with_rival(over: Mapping[Var, Domain], name: str) -> dict[Var, Domain]:
    return {v: next((rival for rival in domain.rivals if str(rival) == name), domain) for v, domain in over.items()}
