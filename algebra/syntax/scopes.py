"""Which variables of a term range over objects."""

from __future__ import annotations

from collections.abc import Collection

from algebra.syntax.terms import Quantified, Term, Var


def scopes(term: Term, searched: Collection[Var]) -> dict[Term, frozenset[Var]]:
    """For each subterm, its free variables that range over objects: the searched ones and the quantified ones."""
    subterms = term.subterms()
    if term.is_simple and not searched:
        return dict.fromkeys(subterms, frozenset())
    ranging = {*searched, *(t.variable for t in subterms if isinstance(t, Quantified))}
    found: dict[Term, frozenset[Var]] = {}
    for t in subterms:
        scope = frozenset([t] if isinstance(t, Var) and t in ranging else ()).union(*(found[arg] for arg in t.args))
        found[t] = scope - {t.variable} if isinstance(t, Quantified) else scope
    return found


def bound_apart(term: Term) -> Term:
    """The same term, with no variable both free and bound, or bound twice."""
    if term.is_simple:
        return term
    binders = [subterm.variable for subterm in term.subterms() if isinstance(subterm, Quantified)]
    if len({*binders, *term.variables}) == len(binders) + len(term.variables):
        return term
    fresh = iter(range(len(binders)))

    def rename(subterm: Term, args: list[Term]) -> Term:
        if not isinstance(subterm, Quantified):
            return subterm.with_args(args)
        variable = Var(f"{subterm.variable.name} #{next(fresh)}", subterm.variable.sort)
        return Quantified(subterm.quantifier, variable, args[0].substitute({subterm.variable: variable}))

    return term.fold(rename)
