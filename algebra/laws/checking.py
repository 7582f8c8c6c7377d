"""Checking laws by the strongest method that applies."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import TypedDict

from algebra.arrays.operators import OverdueError
from algebra.errors import InputError, LimitError, brief, unknown
from algebra.laws import exhaustive
from algebra.laws.comparing import checked_tolerance, require_equality
from algebra.laws.investigation import Investigation
from algebra.laws.judge import Judge
from algebra.laws.law import Law, Laws, flatten, with_definitions
from algebra.laws.plain import Claims, Subject, algebra_and_laws
from algebra.laws.values.domains import Domain, domains, operators_in
from algebra.laws.verdict import STRENGTHS, Verdict
from algebra.runtime.arguments import whole_number
from algebra.runtime.budget import Budget
from algebra.runtime.watchdog import watchdog
from algebra.semantics.algebra import Algebra
from algebra.syntax.terms import Var

_MAX_QUANTIFIED = 1 << 12  # choices for the quantifiers, in each sampled case
_LEAST_SECONDS = 1.0  # that are worth giving to CrossHair


class CheckOptions(TypedDict, total=False):
    """The keywords of `check`."""

    values: object
    tolerance: float | None
    how: str | None
    examples: int
    seconds: float | None
    seed: int


def check(
    algebra: Subject,
    laws: Claims | None = None,
    *,
    values: object = None,
    tolerance: float | None = None,
    how: str | None = None,
    examples: int = 300,
    seconds: float | None = None,
    seed: int = 0,
) -> Verdict:
    """Whether an algebra, a class or a plain function obeys some laws.

    **Functions.** One that is annotated `-> None` works in place, and its result is its first argument. A result cannot
    be a generator.

    **Values.** Integers, fractions, strings and bytes are all of their type. A proof covers all finite floats, and a
    search draws them from -1000 to 1000 and near the constants in the code. Decimals are drawn from -10,000 to 10,000
    with three places, and arrays are 3 by 3. A bare `list` or `dict` holds integers, and a `Counter` positive counts.
    Arguments that a constructor refuses are drawn again, and a class that holds a collection of itself gets three
    levels. In a fit, the examples' own values are the last resort. `exists` and `forall` need listed values. A type
    error on values that you did not declare is an `InputError`, and no counterexample.

    **Rounding.** The gap is relative to the larger of 1 and the two sides. Where fractions cannot be used, as with
    `math.exp` or arrays, the tolerance alone decides. Premises are exact, and NaN never passes.

    **Proofs.** They cover Python's arithmetic on integers and fractions, short IEEE arithmetic, the simple operations
    on strings, and sets without loops over their items. Bit operations between two variables need bounds, unless the
    law uses no other kind. A path that meets `try`, `random`, state that outlives a call, or `is` between numbers gives
    no proof.

    Hypothesis keeps its tables in `~/.cache/template-algebra`, so nothing is written to the working folder.

    Args:
        algebra: An `Algebra`, a class or a function. Laws that were stated about plain functions need none, and
            come first instead.
        laws: A law, its text, a bundle or a list of them. For a function, also the likes of `laws.semilattice` itself.
        values: What the sorts that are not finite hold, as one entry for all or as a dict by sort or variable. An
            entry is a list, a type, `laws.between(low, high)` or a Hypothesis strategy. Without one, the sort's
            `type`, the operators' annotations or the constants must say.
        tolerance: The relative gap up to which rounding is excused, 1e-9 by default.
        how: "exhaustive" refuses to do less, and "sampled" tries no proof.
        examples: How many cases Hypothesis draws. The small scopes and the random cases grow in proportion.
        seconds: After this time a check that has not finished is undecided. If CrossHair is installed, it searches
            for the time that is left over.
        seed: Fixes the random choices.

    >>> from algebra import laws
    >>> def merge(a: set[int], b: set[int]) -> set[int]:
    ...     return a | b
    >>> laws.check(merge, laws.semilattice).how
    'symbolic'
    """
    algebra, claimed = algebra_and_laws(algebra, laws)
    listed = stated(algebra, claimed)
    return check_among(
        algebra,
        listed,
        listed,
        values=values,
        tolerance=tolerance,
        how=how,
        examples=examples,
        seconds=seconds,
        seed=seed,
    )


def check_among(
    algebra: Algebra,
    laws: Sequence[Law],
    context: Sequence[Law],
    *,
    values: object = None,
    tolerance: float | None = None,
    how: str | None = None,
    examples: int = 300,
    seconds: float | None = None,
    seed: int = 0,
) -> Verdict:
    """As `check`, for some laws of a bundle. The whole `context` shows what the sorts hold."""
    if how not in (None, "exhaustive", "sampled"):
        raise InputError(unknown("method", how, ["exhaustive", "sampled"]))
    examples, seed = whole_number("examples", examples, 1), whole_number("seed", seed, 0)
    tolerance, budget = checked_tolerance(tolerance), Budget.of(seconds)
    checks: list[Verdict | Investigation] = []
    with watchdog(budget):
        judges = [Judge(*_prepared(algebra, law, context, values), tolerance, budget) for law in laws]
        for judge in judges:
            if _is_exhaustive(judge.law, judge.over, how):
                checks.append(_exhaust(judge))
            else:
                checks.append(investigation := Investigation(judge, examples, seed))
                investigation.run(prove=how is None)
        unsettled = [entry for entry in checks if isinstance(entry, Investigation) and entry.is_open]
        for number, investigation in enumerate(unsettled if budget.limited else ()):
            if budget.seconds_left >= _LEAST_SECONDS:
                investigation.run_crosshair(budget.at_most(budget.seconds_left / (len(unsettled) - number)))
    parts = [entry.verdict() if isinstance(entry, Investigation) else entry for entry in checks]
    for part in parts:
        if part.counterexample and part.law.relation == "=":
            require_equality(part.counterexample.lhs, part.counterexample.rhs)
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


def _prepared(
    algebra: Algebra, law: Law, context: Sequence[Law], values: object
) -> tuple[Algebra, Law, dict[Var, Domain]]:
    algebra = law.extend(algebra)
    for operator in operators_in(algebra, law.subterms):
        operator.forget()  # a verdict must be about the function as it is now
    informed = with_definitions(algebra, context)
    return algebra, law, domains(informed, law.subterms, values, [t for other in context for t in other.subterms])


def _is_exhaustive(law: Law, over: Mapping[Var, Domain], how: str | None) -> bool:
    """Whether every case will be tried. It raises if that is needed and cannot be done."""
    if how != "sampled" and exhaustive.feasible(law, over):
        return True
    if how == "exhaustive" and any(domain.listed is None for domain in over.values()):
        raise LimitError(f"{law.name}: to try all cases, each sort must be finite or have a list in `values`")
    quantified = {variable: domain for variable, domain in over.items() if variable not in law.variables}
    if how == "exhaustive" or exhaustive.count_cases(quantified) > _MAX_QUANTIFIED * (1 if law.variables else 64):
        raise LimitError(f"{law.name}: its {exhaustive.count_cases(over):,} cases are too many to try them all")
    return False


def _exhaust(judge: Judge) -> Verdict:
    verdict = Verdict(judge.law, "exhaustive", 0, None, judge.over, judge.tolerance)
    try:
        met, rounded, case = exhaustive.exhaust(judge)
        found = None if case is None else judge.explain(case)
    except OverdueError as reason:
        return dataclasses.replace(verdict, undecided=str(reason))
    if found is None:
        judge.refuse_missing_results()
    return dataclasses.replace(verdict, cases=met, counterexample=found, rounded=rounded)
