"""Writing quantifiers out over a known number of objects."""

import functools
from collections.abc import Mapping, Sequence

from algebra.syntax.arithmetic import MAXIMUM, MINIMUM
from algebra.syntax.connectives import AND, OR
from algebra.syntax.interpreter import Domain, Known
from algebra.syntax.sorts import Bool, Sort
from algebra.syntax.terms import Apply, Const, Quantified, Term, Var


def without_quantifiers(term: Term, members: Mapping[Sort, Sequence[Term]]) -> Term:
    """The same term for examples whose objects of each sort are these `members`.

    >>> from algebra import exists
    >>> x, a, b = (Var(name, Sort("N")) for name in "xab")
    >>> without_quantifiers(exists(x, x < 0), {x.sort: [a, b]}) is (a < 0) | (b < 0)
    True
    """
    return _Expansion(members).value(term, {})


class _Expansion(Domain[Term]):
    def __init__(self, members: Mapping[Sort, Sequence[Term]]) -> None:
        self.members = members

    def constant(self, term: Const) -> Term:
        return term

    def variable(self, term: Var) -> Term:
        return term

    def apply(self, term: Apply, args: list[Term]) -> Term:
        return term.with_args(args)

    def objects(self, variable: Var, known: Known[Term]) -> Sequence[Term]:
        return self.members.get(variable.sort, ())

    def extreme(self, term: Quantified, cases: list[Term], known: Known[Term]) -> Term:
        greatest, least = (OR, AND) if term.sort == Bool else (MAXIMUM, MINIMUM)
        return functools.reduce(greatest if term.quantifier == "exists" else least, cases)
