"""The scores of a prediction, as terms over facts with the values 0, 1/2 and 1."""

from collections.abc import Sequence
from functools import reduce
from operator import and_
from typing import NamedTuple

from algebra import Const, Symbol, Term, Truth, equal

mix = Symbol("mixture", (Truth, Truth, Truth), Truth)  # mix(a, b, λ) = λa + (1 - λ)b


def times(a: Term, b: Term | float) -> Term:
    """The product of two truth values."""
    return mix(a, 0.0, b)


def mean(values: Sequence[Term]) -> Term:
    """The mean of some truth values."""
    return reduce(lambda so_far, n: mix(values[n], so_far, 1 / (n + 1)), range(1, len(values)), values[0])


class Tally(NamedTuple):
    """All that the scores need to know of some targets. S_n is a target's `satisfaction`."""

    least: Term  # S_n
    most: Term
    best: Term  # S_n times the trust in target n
    noisy_or: Term
    coverage: Term


def tally(facts: Sequence[Term], satisfied: Term, trust: Term | float) -> Tally:
    """The tally of one target."""
    decided = mean([~equal(fact, Const(0.5, Truth)) for fact in facts])
    return Tally(satisfied, satisfied, times(satisfied, trust), times(satisfied, trust), decided)


def join(a: Tally, b: Tally, share: Term | float) -> Tally:
    """The tally of the targets of both, of which `share` are b's."""
    either = ~times(~a.noisy_or, ~b.noisy_or)
    return Tally(a.least & b.least, a.most | b.most, a.best | b.best, either, mix(b.coverage, a.coverage, share))


def scores(
    targets: Sequence[Tally], exclusive: Sequence[tuple[Term, Term]], blend: float, penalty: float
) -> dict[str, Term]:
    """The score, the ternary score, the coverage and the conflict."""
    whole = reduce(lambda so_far, n: join(so_far, targets[n], 1 / (n + 1)), range(1, len(targets)), targets[0])
    conflict = mean([equal(a & b, 1) for a, b in exclusive] or [Const(0.0, Truth)])
    score = times(times(mix(whole.best, whole.noisy_or, blend), whole.coverage), ~times(conflict, penalty))
    ternary = mix(equal(whole.least, 1), ~equal(whole.most, 0), 0.5)
    return {"score": score, "ternary": ternary, "coverage": whole.coverage, "conflict": conflict}


def satisfaction(facts: Sequence[Term], weights: Sequence[float]) -> Term:
    """The weighted minimum: a fact of weight w can pull its target down to 1 - w."""
    return reduce(and_, [f if w == 1 else f | Const(1 - w, Truth) for f, w in zip(facts, weights, strict=True)])
