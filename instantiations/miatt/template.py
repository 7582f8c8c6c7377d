"""Several inaccurate targets as a template algebra.

No true target is given. An item x has targets t1..tN, each partly right. The predictor is the hole. Facts about its
prediction are terms with the values 0, 1/2 and 1, and the scores and the losses are terms over those facts and targets.
How reliable each source of targets is may be a second hole.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import and_
from typing import Any, NamedTuple

from algebra import Algebra, Const, Family, Sort, Symbol, Task, Term, Truth, Var, equal

Input, Prediction, Targets, Weights = Sort("Input"), Sort("Prediction"), Sort("Targets"), Sort("Weights")
Item, Source, Label, Number = Sort("Item"), Sort("Source"), Sort("Label"), Sort("Number")
x, t, w = Var("x", Input), Var("t", Targets), Var("w", Weights)
item, source, given = Var("item", Item), Var("source", Source), Var("given", Label)

predict = Symbol("predict", (Input,), Prediction)
mix = Symbol("mixture", (Truth, Truth, Truth), Truth)  # mix(a, b, λ) = λa + (1 - λ)b


def times(a: Any, b: Any) -> Term:
    return mix(a, 0.0, b)


def mean(values: Sequence[Term]) -> Term:
    return reduce(lambda so_far, n: mix(values[n], so_far, 1 / (n + 1)), range(1, len(values)), values[0])


class Tally(NamedTuple):
    """All that the scores need to know of some targets. S_n is a target's `satisfaction`."""

    least: Any  # S_n
    most: Any
    best: Any  # S_n times the trust in target n
    noisy_or: Any
    coverage: Any


def tally(facts: Sequence[Term], satisfied: Term, trust: Any) -> Tally:
    """Of one target."""
    decided = mean([~equal(fact, Const(0.5, Truth)) for fact in facts])
    return Tally(satisfied, satisfied, times(satisfied, trust), times(satisfied, trust), decided)


def join(a: Tally, b: Tally, share: Any) -> Tally:
    """Of the targets of both, of which `share` are b's."""
    either = ~times(~a.noisy_or, ~b.noisy_or)
    return Tally(a.least & b.least, a.most | b.most, a.best | b.best, either, mix(b.coverage, a.coverage, share))


def scores(
    targets: Sequence[Tally], exclusive: Sequence[tuple[Term, Term]], blend: float, penalty: float
) -> dict[str, Term]:
    """Both evaluations."""
    whole = reduce(lambda so_far, n: join(so_far, targets[n], 1 / (n + 1)), range(1, len(targets)), targets[0])
    conflict = mean([equal(a & b, 1) for a, b in exclusive] or [Const(0.0, Truth)])
    score = times(times(mix(whole.best, whole.noisy_or, blend), whole.coverage), ~times(conflict, penalty))
    ternary = mix(equal(whole.least, 1), ~equal(whole.most, 0), 0.5)
    return {"score": score, "ternary": ternary, "coverage": whole.coverage, "conflict": conflict}


def satisfaction(facts: Sequence[Term], weights: Sequence[float]) -> Term:
    """The weighted minimum: a fact of weight w can pull its target down to 1 - w."""
    return reduce(and_, [f if w == 1 else f | Const(1 - w, Truth) for f, w in zip(facts, weights, strict=True)])


def loss(spread: Symbol, each: Symbol, merge: Symbol, aggregate: Symbol, hybrid: Symbol, blend: float) -> Term:
    """blend · A + (1 - blend) · B, over the operators of `miatt.Loss`."""
    p, targets = predict(x), spread(t, predict(x))
    a = aggregate(each(p, targets), targets, w)  # the loss for each target, then their mean
    b = aggregate(each(p, merge(targets, w)), merge(targets, w), 1)  # the loss at the mean target
    return a if blend == 1 else b if blend == 0 else hybrid(a, b)


def consensus(family: Family) -> tuple[Task, Term]:
    """Without features the predictor is a table of classes. The term is the chance of one label under both holes."""
    algebra = Algebra()
    truth = algebra.hole("truth", [Item], Label, family)
    gives = algebra.hole("gives", [Source, Label, Label], Truth, family)
    return Task(algebra), gives(source, truth(item), given)


def joint(predictor: Family, reliability: Family | Callable[..., Any], surprise: Any) -> tuple[Task, Term]:
    """With features: -log Σ_k P(k | x) Π_n P(t_n | k), where `evidence` gives the logs of the products."""
    algebra = Algebra()
    algebra.hole("predict", [Input], Prediction, predictor)
    add: Any = algebra.hole if isinstance(reliability, Family) else algebra.define
    evidence = add("evidence", [Targets], Prediction, reliability)
    term = algebra.define("surprise", [Prediction, Prediction], Number, surprise)(predict(x), evidence(t))
    return Task(algebra, goal="min"), term
