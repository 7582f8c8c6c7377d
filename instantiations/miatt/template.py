"""Several inaccurate targets as a template algebra.

No true target is given. An item has targets t1..tN from several sources, each partly right. The predictor is one hole,
and the reliability of the sources is another. Each function here gives the term that one kind of fit optimises.
The scores of a prediction are terms too: see `evaluation/scores.py`.
"""

from collections.abc import Sequence

import numpy as np

from algebra import Algebra, Bool, Family, Sort, Symbol, Task, Term, Truth, Var, vectorized

Input, Prediction, Targets, Weights = Sort("Input"), Sort("Prediction"), Sort("Targets"), Sort("Weights")
Item, Source, Label, Number = Sort("Item"), Sort("Source"), Sort("Label"), Sort("Number")
x, t, w = Var("x", Input), Var("t", Targets), Var("w", Weights)
item, source, given = Var("item", Item), Var("source", Source), Var("given", Label)

predict = Symbol("predict", (Input,), Prediction)


def consensus(family: Family) -> tuple[Task, Term]:
    """Without features: the log-probability of one label, if `truth` has each item's class and `gives` the confusions.

    The family's solver gives each item its likeliest class under this likelihood, with a prior on the confusions.
    """
    algebra = Algebra()
    truth = algebra.hole("truth", [Item], Label, family)
    gives = algebra.hole("gives", [Source, Label, Label], Truth, family)
    log = algebra.define("log", [Truth], Number, vectorized(np.log))
    return Task(algebra), log(gives(source, truth(item), given))


def joint(predictor: Family, reliability: Family, classes: Sequence[object]) -> tuple[Task, Symbol, Symbol]:
    """With features: the holes of the term `labelled(item, predict(x))`.

    `labelled(i, k)` says that the sources give item i the labels that it has, if its class is k. Both results are
    finite, so the core trains on the term's exact probability, Σ_k P(k | x) Π_n P(t_n | k).
    """
    algebra, Class = Algebra(), Sort("Class", classes)
    classify = algebra.hole("predict", [Input], Class, predictor)
    labelled = algebra.hole("labelled", [Item, Class], Bool, reliability)
    return Task(algebra), classify, labelled


def loss(spread: Symbol, each: Symbol, merge: Symbol, aggregate: Symbol, hybrid: Symbol, blend: float) -> Term:
    """Under a `miatt.Loss`, whose operators these are: blend · A + (1 - blend) · B."""
    p, targets = predict(x), spread(t, predict(x))
    a = aggregate(each(p, targets), targets, w)  # the loss for each target, then their mean
    b = aggregate(each(p, merge(targets, w)), merge(targets, w), 1)  # the loss at the mean target
    return a if blend == 1 else b if blend == 0 else hybrid(a, b)
