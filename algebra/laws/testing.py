"""Laws as pytest cases."""

from collections.abc import Callable
from typing import Any

from algebra.laws.checking import check, stated
from algebra.laws.law import Law, Laws, flatten
from algebra.semantics.algebra import Algebra


def as_tests(algebra: Algebra, *laws: Laws, broken: Laws = (), **options: Any) -> Callable[..., None]:
    """A test with one case for each law: `test_group = laws.as_tests(A, laws.group(op))`.

    Each law in `broken` must have a counterexample. The options are those of `check`.
    """
    import pytest

    failing = flatten(broken, algebra)
    cases = [(law, True) for law in (flatten(laws, algebra) if failing else stated(algebra, laws))]
    cases += [(law, False) for law in failing]

    @pytest.mark.parametrize(("law", "holds"), cases, ids=["broken: " * (not holds) + law.name for law, holds in cases])
    def test(law: Law, holds: bool) -> None:
        verdict = check(algebra, law, **options)
        if not (verdict.holds if holds else verdict.counterexample):
            pytest.fail("expected a counterexample, but it " * (not holds) + repr(verdict), pytrace=False)

    return test
