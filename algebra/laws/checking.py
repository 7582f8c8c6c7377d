"""Checking laws by the strongest method that applies."""

import dataclasses
import numbers
from typing import Any

from algebra.errors import InputError, LimitError, brief, unknown
from algebra.laws import exhaustive, sampled, symbolic
from algebra.laws.comparing import checked_tolerance
from algebra.laws.domains import domains
from algebra.laws.law import Law, Laws, flatten
from algebra.laws.verdict import STRENGTHS, Counterexample, Judge, Verdict
from algebra.semantics.algebra import Algebra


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
    within `tolerance`, 1e-9 by default. A sort of which nothing is known holds integers, or floats if a tolerance is
    given. `how="exhaustive"` refuses to do less, and `how="sampled"` does no more than try `examples` random cases.
    """
    if how not in (None, "exhaustive", "sampled"):
        raise InputError(unknown("method", how, ["exhaustive", "sampled"]))
    examples, seed = whole_number("examples", examples, 1), whole_number("seed", seed, 0)
    parts = [_check(algebra, law, values, tolerance, how, examples, seed) for law in stated(algebra, laws)]
    decisive = min(parts, key=lambda part: (part.holds, part.holds and STRENGTHS.index(part.how)))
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
    over = domains(algebra, law.subterms, values, floats=tolerance is not None)
    judge = Judge(algebra, law, over, checked_tolerance(tolerance))

    def verdict(method: str, cases: int, counterexample: Counterexample | None = None) -> Verdict:
        return Verdict(law, method, cases, counterexample, over, judge.tolerance)

    if how != "sampled" and exhaustive.feasible(law, over):
        met, case = exhaustive.exhaust(algebra, law, over, judge.tolerance)
        return verdict("exhaustive", met, None if case is None else judge.explain(case))
    if how == "exhaustive":
        raise LimitError(f"{law.name}: its {exhaustive.count_cases(over):,} cases are too many to try them all")
    found = sampled.try_edges(judge, seed)
    proved = not found and how is None and symbolic.prove(algebra, law, over)
    if not found and not (proved and judge.met):
        found = sampled.try_hypothesis(judge, examples, seed)
    return verdict("symbolic" if proved and judge.met and not found else "sampled", judge.met, found)
