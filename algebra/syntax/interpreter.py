"""The one fold that interprets a term, in whatever domain its values live."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Generic, TypeAlias, TypeVar

from algebra.errors import InputError
from algebra.syntax.terms import Apply, Const, Quantified, Term, Var
from algebra.syntax.traversal import postorder

V = TypeVar("V")
Known: TypeAlias = Mapping[Any, V]
"""Values by term. The keys are left open, or a type checker would not take a dict whose keys are all variables."""


class Domain(Generic[V]):
    """What the nodes of a term mean, for values of type `V`: Python values, columns, solver expressions and so on.

    A subclass defines `constant` and `apply`. For quantifiers it defines `objects`, and `extreme` unless Python's `max`
    and `min` suit its values. A domain of arrays can give all objects as one value with a new axis, and reduce that
    axis in `extreme`.

    >>> from algebra import Sort, Var
    >>> class Height(Domain[int]):
    ...     def constant(self, term): return 0
    ...     def apply(self, term, args): return 1 + max(args)
    >>> x = Var("x", Sort("N"))
    >>> Height().value(2 * x + 1, {x: 0})
    2
    """

    def constant(self, term: Const) -> V:
        raise NotImplementedError

    def apply(self, term: Apply, args: list[V]) -> V:
        raise NotImplementedError

    def variable(self, term: Var) -> V:
        """The value of a free variable that is not among the known terms."""
        raise InputError(f"the variable {term} has no value")

    def objects(self, variable: Var, known: Known[V]) -> Iterable[V]:
        """The values that a quantified variable takes."""
        raise InputError(f"a quantifier over {variable} cannot be used here")

    def extreme(self, term: Quantified, cases: list[V], known: Known[V]) -> V:
        """The greatest (for `exists`) or the least of the body's values. There is at least one."""
        return term.pick(cases)

    def value(self, term: Term, known: Known[V]) -> V:
        """The value of `term`, given those of its variables or of any other subterms."""
        return self.values([term], known)[term]

    def values(self, terms: Iterable[Term], known: Known[V]) -> dict[Term, V]:
        """The known values, and those of `terms` and of their subterms outside quantifiers. Each is computed once."""
        found = dict(known)
        for term in self._order(tuple(terms), known):
            if isinstance(term, Apply):
                found[term] = self.apply(term, [found[arg] for arg in term.args])
            elif isinstance(term, Const):
                found[term] = self.constant(term)
            elif isinstance(term, Quantified):
                found[term] = self._quantify(term, known)
            else:
                assert isinstance(term, Var)
                found[term] = self.variable(term)
        return found

    def _quantify(self, term: Quantified, known: Known[V]) -> V:
        bound = term.variable
        cases = [self.value(term.args[0], {**known, bound: member}) for member in self.objects(bound, known)]
        return self.extreme(term, cases, known) if cases else self.constant(term.vacuous)

    @functools.cached_property
    def _orders(self) -> dict[tuple[Hashable, ...], list[Term]]:
        return {}

    def _order(self, terms: tuple[Term, ...], known: Known[V]) -> list[Term]:
        """The subterms to compute. It is remembered, since a term is usually interpreted for many assignments."""
        key = (terms, *known)
        if key not in self._orders:
            subterms = postorder(terms, lambda t: () if isinstance(t, Quantified) or t in known else t.args)
            self._orders[key] = [term for term in subterms if term not in known]
        return self._orders[key]
