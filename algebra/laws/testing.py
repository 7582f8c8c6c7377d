"""Laws as pytest cases."""

from collections.abc import Callable
from typing import Unpack

from algebra.laws.checking import CheckOptions, check_among, stated
from algebra.laws.law import Law, flatten
from algebra.laws.plain import Claims, Subject, algebra_and_laws
from algebra.semantics.algebra import Algebra


def as_tests(
    algebra: Subject, *laws: Claims, broken: Claims = (), **options: Unpack[CheckOptions]
) -> Callable[..., None]:
    """A pytest test with one case for each law. Assign it to a name that begins with `test_`.

    Args:
        algebra: An `Algebra`, a class or a function; or else laws that were stated about plain functions.
        laws: Those that must hold, in any form that `check` takes.
        broken: Those that must have a counterexample.
        options: The keywords of `check`.

    >>> from algebra import laws
    >>> test_max = laws.as_tests(max, laws.semilattice, broken=laws.cancellative, values=int)
    """
    import pytest

    subject = algebra
    if isinstance(subject, Law | list | tuple):
        laws, subject = (subject, *laws), Algebra()
    claims = _unnested(laws)
    algebra, both = algebra_and_laws(subject, [*claims, *_unnested(broken)])  # at once, so that they share their sorts
    holding, failing = both[: len(claims)], flatten(both[len(claims) :], algebra)
    cases = [(law, True) for law in (flatten(holding, algebra) if failing else stated(algebra, holding))]
    cases += [(law, False) for law in failing]
    names = [law.name if holds else f"broken: {law.name}" for law, holds in cases]

    @pytest.mark.parametrize(("law", "holds"), cases, ids=names)
    def test(law: Law, holds: bool) -> None:
        verdict = check_among(algebra, [law], [other for other, _ in cases], **options)
        if holds and not verdict.holds:
            pytest.fail(repr(verdict), pytrace=False)
        if not holds and not verdict.counterexample:
            pytest.fail(f"expected a counterexample, but the verdict is\n{verdict!r}", pytrace=False)

    return test


def _unnested(laws: Claims) -> list[Claims]:
    return [law for part in laws for law in _unnested(part)] if isinstance(laws, list | tuple) else [laws]
