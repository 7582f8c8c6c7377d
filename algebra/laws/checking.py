"""Checking laws."""

import itertools
from dataclasses import dataclass
from typing import Any

from algebra.laws.law import Laws, flatten
from algebra.semantics.algebra import Algebra
from algebra.semantics.reference import evaluate


@dataclass(frozen=True)
class Verdict:
    holds: bool
    how: str
    counterexample: Any = None

    def __bool__(self) -> bool:
        return self.holds


def check(algebra: Algebra, laws: Laws) -> Verdict:
    """Whether the laws hold on finite carriers."""
    for law in flatten(laws, algebra):
        extended = law.extend(algebra)
        objects = {t.sort: t.sort.carrier for t in law.subterms if t.sort.finite}
        for values in itertools.product(*(v.sort.carrier for v in law.variables)):
            case = dict(zip(law.variables, values, strict=True))
            if all(evaluate(extended, premise, case, objects) for premise in law.premises):
                left, right = (evaluate(extended, side, case, objects) for side in (law.lhs, law.rhs))
                if not (left == right if law.relation == "=" else left <= right):
                    return Verdict(False, "exhaustive", case)
    return Verdict(True, "exhaustive")
