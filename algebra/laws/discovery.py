"""Finding the small equations that an algebra obeys."""

import dataclasses
import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from algebra.arrays.columns import item
from algebra.errors import InputError, LimitError, OperatorError, unknown
from algebra.laws.checking import CheckOptions, check
from algebra.laws.comparing import checked_tolerance
from algebra.laws.conjectures import Probe, customary, terms_of_size
from algebra.laws.judge import Judge, check_time
from algebra.laws.law import Law, equation, variables_of
from algebra.laws.plain import algebra_of
from algebra.laws.rewriting import Rewriter
from algebra.laws.values.domains import domains
from algebra.laws.verdict import Verdict
from algebra.runtime.arguments import whole_number
from algebra.runtime.budget import Budget
from algebra.runtime.watchdog import watchdog
from algebra.semantics.algebra import Algebra
from algebra.syntax.symbols import BUILT_IN, Symbol
from algebra.syntax.terms import Apply, Const, Term, Var
from algebra.typing import Function

_MAX_SIZE = 15
_EXAMPLES = 100  # for Hypothesis, after the probe's cases and the edge values
_VARIABLES = 3  # of each sort


class Discovered(list[Law]):
    """The laws that `discover` found, as a list.

    Attributes:
        verdicts: How each was checked, in the same order.
        undecided: The verdicts on laws that were left out because a call of an operator did not return.

    >>> found = discover(max, values=[0, 1], size=1)
    >>> found[0].name, found.verdicts[0].how
    ('max is commutative', 'exhaustive')
    """

    def __init__(self, verdicts: Sequence[Verdict]) -> None:
        self.verdicts = [verdict for verdict in verdicts if verdict.holds]
        self.undecided = [verdict for verdict in verdicts if verdict.undecided]
        super().__init__(verdict.law for verdict in self.verdicts)

    def __repr__(self) -> str:
        width = max((len(str(law)) for law in self), default=0)
        lines = (
            f"{v.law!s:{width}}  {v.how:10}  {'' if v.law.name == str(v.law) else v.law.name}" for v in self.verdicts
        )
        over = [(v.sort, domain) for verdict in self.verdicts for v, domain in verdict.over.items() if not domain.whole]
        scope = "; ".join(dict.fromkeys(domain.described_for(sort) for sort, domain in over))
        notes = [*([f"checked on {scope}"] if scope else []), *map(repr, self.undecided)]
        return "\n".join([*map(str.rstrip, lines), *notes]) or "no laws"


def discover(
    algebra: Algebra | Function | Sequence[Function],
    symbols: Iterable[Symbol | str] | None = None,
    *,
    size: int = 5,
    values: object = None,
    tolerance: float | None = None,
    seconds: float | None = None,
    seed: int = 0,
) -> Discovered:
    """The small equations that some operators obey. Each has passed `check`.

    First come the laws of the catalogue. Then come the other equations with up to three variables of a sort, except
    those that a short derivation gets from the rest.

    Args:
        algebra: An `Algebra`, whose holes are left out; or a class, a function or a list of functions.
        symbols: The operators to look at, or their names. They may be connectives. By default all.
        size: The most nodes on one side of an equation beyond the catalogue.
        values: What the sorts hold, as for `check`.
        tolerance: As for `check`.
        seconds: After this time an `OperatorError` ends the search, and names any call that had not returned.
        seed: Fixes the random choices.

    >>> [law.name for law in discover(max, values=int)]
    ['max is commutative', 'max is associative', 'max is idempotent']
    """
    algebra = algebra if isinstance(algebra, Algebra) else algebra_of(algebra)
    chosen, size, seed = _symbols(algebra, symbols), whole_number("size", size, 1), whole_number("seed", seed, 0)
    if size > _MAX_SIZE:
        raise LimitError(f"size is {size}, past the limit of {_MAX_SIZE}")
    budget = Budget.of(seconds)
    with watchdog(budget):
        return _discover(algebra, chosen, size, values, tolerance, seed, budget)


def _discover(
    algebra: Algebra,
    chosen: list[Symbol],
    size: int,
    values: object,
    tolerance: float | None,
    seed: int,
    budget: Budget,
) -> Discovered:
    operators = [symbol for symbol in chosen if symbol.arity]
    sorts = list(dict.fromkeys(sort for symbol in operators for sort in symbol.arguments))
    variables = variables_of(sort for sort in sorts for _ in range(_VARIABLES))
    pools = {sort: itertools.cycle([v for v in variables if v.sort == sort]) for sort in sorts}
    heads = [symbol(*(next(pools[sort]) for sort in symbol.arguments)) for symbol in chosen]
    over = domains(algebra, [*variables, *heads], values)
    said = {variable.sort: domain for variable, domain in over.items()}
    probe = Probe(algebra, operators, over, checked_tolerance(tolerance), seed, budget)
    for head in heads:
        if probe.coder.values([head], probe.values)[head].failed.all():
            reason = (
                Judge(algebra, equation(head, head), over, 0)
                .explain([item(probe.pools[v.sort], 0) for v in head.variables])
                .error
            )
            raise OperatorError(f"{reason}, and no other arguments tried did better; check the sorts' `values`")
    options: CheckOptions = {"values": said, "tolerance": tolerance, "examples": _EXAMPLES, "seed": seed}
    verdict = functools.cache(lambda law: check(algebra, law, **options))

    def unrefuted(law: Law) -> bool:
        check_time(budget)
        return verdict(law).holds or bool(verdict(law).undecided)

    constants: list[Term] = [symbol() for symbol in chosen if not symbol.arity]
    named = list(customary(probe, operators, constants, unrefuted))
    definitions = {}
    for law in named:  # an identity or an absorbing element that has no name may appear in other laws too
        constants += [t for t in law.subterms if not t.args and not isinstance(t, Var)]
        fresh = tuple(entry for entry in law.definitions if entry[0] not in definitions)
        probe.coder.algebra = probe.coder.algebra.fill()
        for symbol, function in fresh:
            definitions[symbol] = function
            probe.coder.algebra.define(symbol.name, (), symbol.result, function)

    def stated(lhs: Term, rhs: Term) -> Law:
        met = dict.fromkeys((*lhs.variables, *rhs.variables))
        names = dict(zip(met, variables_of(variable.sort for variable in met), strict=True))
        used = tuple(entry for entry in definitions.items() if entry[0]() in (*lhs.subterms(), *rhs.subterms()))
        # A law without a name prints itself to get one, which most of these will never need.
        return Law("conjecture", lhs.substitute(names), rhs.substitute(names), definitions=used)

    rewriter = Rewriter(named)
    leaves = [*variables, *dict.fromkeys(constants)]
    others = list(_equations(probe, operators, leaves, size, rewriter, stated, unrefuted))
    for law in reversed(others):
        if rewriter.follows(law):
            rewriter.retired.add(law)
    for law in reversed(named):
        if rewriter.is_instance(law):
            rewriter.retired.add(law)
    verdicts = [verdict(law) for law in named if law not in rewriter.retired]
    for law in (law for law in others if law not in rewriter.retired):
        verdicts.append(dataclasses.replace(verdict(law), law=dataclasses.replace(law, name=""), parts=()))
    return Discovered(verdicts)


def _equations(
    probe: Probe,
    operators: Sequence[Symbol],
    leaves: list[Term],
    largest: int,
    rewriter: Rewriter,
    stated: Callable[[Term, Term], Law],
    holds: Callable[[Law], bool],
) -> Iterator[Law]:
    """Terms are built by size, and only from the first of each set of equal terms."""
    kept: list[Term] = []
    alike: dict[Hashable, list[Term]] = defaultdict(list)
    settled: dict[Law, bool] = {}
    for size in range(1, largest + 1):
        terms = terms_of_size(operators, kept, size) if size > 1 else leaves
        for term in sorted(terms, key=lambda term: -len(term.variables)):  # the general before the special
            check_time(probe.budget)
            if (signed := probe.signature(term)) is None:
                continue
            key, literal = signed
            if literal is not None and term.variables and not alike[key]:
                alike[key].append(literal)
            for rival in alike[key]:
                law = stated(term, rival)
                if law not in settled:
                    settled[law] = rewriter.follows(law)
                    if not settled[law] and holds(law):
                        settled[law] = True
                        rewriter.add(law)
                        if not _arithmetic(law):
                            yield law
                if settled[law]:
                    del probe.values[term]
                    break
            else:
                alike[key].append(term)
                kept.append(term)


def _arithmetic(law: Law) -> bool:
    """Whether this only computes with literals, as `add[1, 1] = 2` does."""
    return not law.variables and any(isinstance(term, Const) for term in law.subterms)


def _symbols(algebra: Algebra, symbols: Iterable[Symbol | str] | None) -> list[Symbol]:
    known = {**BUILT_IN, **algebra.symbols}
    chosen = []
    for symbol in algebra.operators if symbols is None else [symbols] if isinstance(symbols, Symbol | str) else symbols:
        if not isinstance(symbol, Symbol) and symbol not in known:
            raise InputError(unknown("symbol", symbol, algebra.symbols))
        chosen.append(symbol if isinstance(symbol, Symbol) else known[symbol])
        algebra.check(Apply(chosen[-1], *variables_of(chosen[-1].arguments)))
    if not any(symbol.arity for symbol in chosen):
        advice = "; fill its holes first" if algebra.holes else ""
        raise InputError(f"the algebra has no known operator with arguments{advice}")
    return list(dict.fromkeys(chosen))
