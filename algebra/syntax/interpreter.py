"""The one fold that interprets a term, in whatever domain its values live."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, Generic, TypeAlias, TypeVar

from algebra.errors import InputError
from algebra.syntax.terms import Apply, Const, Quantified, Term, Var
from algebra.syntax.traversal import postorder

V = TypeVar("V")
Known: TypeAlias = Mapping[Any, V]
"""Values by term. The keys are left open, or a type checker would not take a dict whose keys are all variables."""
_Step = tuple[Term, Sequence[Term], Sequence[Term]]  # a subterm, its parts, and those that are not needed after it


class Domain(Generic[V]):
    """What the nodes of a term mean, for values of type `V`: Python values, columns, solver expressions and so on.

    A subclass defines `constant` and `apply`. For quantifiers it defines `objects`, and `extreme` unless Python's `max`
    and `min` suit its values. A domain of arrays can give all objects as one value with a new axis, and reduce that
    axis in `extreme`.

    A domain that reads some subterms whole overrides `parts`. So does one whose values are tables over a subterm's own
    variables: there a quantifier's body is a part like any other, and `quantified` reduces its table.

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

    def parts(self, term: Term) -> Sequence[Term]:
        """The subterms that are computed before `term`, and whose values `apply` or `quantified` then gets."""
        return () if isinstance(term, Quantified) else term.args

    def quantified(self, term: Quantified, args: list[V], known: Known[V]) -> V:
        """The value of a quantified formula. By default its body is interpreted once for each object."""
        bound = term.variable
        cases = [self.value(term.args[0], {**known, bound: member}) for member in self.objects(bound, known)]
        return self.extreme(term, cases, known) if cases else self.constant(term.vacuous)

    def value(self, term: Term, known: Known[V]) -> V:
        """The value of `term`, given those of its variables or of any other subterms."""
        return self.values([term], known)[term]

    def values(self, terms: Iterable[Term], known: Known[V]) -> dict[Term, V]:
        """The known values, and those of `terms` and of their subterms outside quantifiers. Each is computed once."""
        roots, found = tuple(terms), dict(known)
        if (key := (roots, *known)) not in self._schedules:  # a term is usually interpreted for many assignments
            self._schedules[key] = self._schedule(roots, known, frugal=False)
        self._run(self._schedules[key], found, known)
        return found

    def extend(self, found: dict[Term, V], term: Term, *, frugal: bool = False) -> None:
        """Add the values of `term` and its parts to `found`, in time that does not grow with what is there already.

        If `frugal`, a new part is dropped after its last use, so that memory follows a term's width and not its size.
        """
        self._run(self._schedule([term], found, frugal), found, found)

    @functools.cached_property
    def _schedules(self) -> dict[Hashable, list[_Step]]:
        return {}

    def _schedule(self, terms: Sequence[Term], known: Known[V], frugal: bool) -> list[_Step]:
        parts_of: dict[Term, Sequence[Term]] = {}

        def unknown_parts(term: Term) -> Sequence[Term]:
            return () if term in known else parts_of.setdefault(term, self.parts(term))

        order = [term for term in postorder(terms, unknown_parts) if term in parts_of]
        dropped: dict[Term, list[Term]] = {}
        if frugal:
            last_user = {part: term for term in order for part in parts_of[term] if part in parts_of}
            for part, term in last_user.items():
                dropped.setdefault(term, []).append(part)
        return [(term, parts_of[term], dropped.get(term, ())) for term in order]

    def _run(self, steps: list[_Step], found: dict[Term, V], known: Known[V]) -> None:
        for term, parts, dropped in steps:
            if isinstance(term, Apply):
                found[term] = self.apply(term, [found[part] for part in parts])
            elif isinstance(term, Const):
                found[term] = self.constant(term)
            elif isinstance(term, Quantified):
                found[term] = self.quantified(term, [found[part] for part in parts], known)
            else:
                assert isinstance(term, Var)
                found[term] = self.variable(term)
            for part in dropped:
                del found[part]
