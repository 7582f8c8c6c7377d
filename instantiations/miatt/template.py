"""Several inaccurate targets as a template algebra.

No true target is given. An item has labels t1..tN from several sources, each partly right. The probability of its
class is one hole, and the reliability of the sources is another. The default fit raises the probability of the labels,
Σ_k P(k) Π_n P(t_n | k), where P(k) is a predictor's if there are features, and otherwise the share of the class.
The scores of a prediction are terms too: see `evaluation/scores.py`.
"""

from collections.abc import Sequence

import numpy as np

from algebra import Algebra, Bool, Family, Seq, Sort, Symbol, Task, Term, Var, fold
from algebra.typing import Function
from instantiations.common.arrays import OnArrays

Input, Prediction, Targets, Weights = Sort("Input"), Sort("Prediction"), Sort("Targets"), Sort("Weights")
Item, Label, Number = Sort("Item"), Sort("Label"), Sort("Number")
x, t, w, item = Var("x", Input), Var("t", Targets), Var("w", Weights), Var("item", Item)

predict = Symbol("predict", (Input,), Prediction)
Crowd = Sort("Crowd")  # the share of each class, and a confusion matrix for each source


def crowd_hole(family: Family) -> Algebra:
    """The one hole of a fit without features: the constant `crowd`."""
    algebra = Algebra()
    algebra.hole("crowd", [], Crowd, family)
    return algebra


def consensus(family: Family, classes: int, shares: Function, evidence: Function) -> tuple[Task, Term]:
    """Without features: the log-probability of an item's labels, as a sum over so many classes.

    For each class k that item i may have, `shares(c, i)` lists log P(k) in the crowd c, and `evidence(c, i)` lists
    log Π_n P(t_n | k). Those classes are all, unless gold or a shortlist rules some out. Both take columns.
    """
    algebra, ByClass = crowd_hole(family), Seq(Number, classes)
    crowd = algebra.symbols["crowd"]()
    prior = algebra.define("shares", [Crowd, Item], ByClass, OnArrays(shares))
    labelled = algebra.define("evidence", [Crowd, Item], ByClass, OnArrays(evidence))
    log_times = algebra.define("log_times", [ByClass, ByClass], ByClass, OnArrays(np.add))
    log_add = algebra.define("log_add", [Number, Number], Number, OnArrays(np.logaddexp))
    return Task(algebra), fold(log_add, log_times(prior(crowd, item), labelled(crowd, item)))


def joint(predictor: Family, reliability: Family, classes: Sequence[object]) -> tuple[Task, Symbol, Symbol]:
    """With features: the holes of the term `labelled(item, predict(x))`.

    `labelled(i, k)` says that the sources give item i the labels that it has, if its class is k. Both results are
    finite, so the core trains on the term's exact probability.
    """
    algebra, Class = Algebra(), Sort("Class", classes)
    classify = algebra.hole("predict", [Input], Class, predictor)
    labelled = algebra.hole("labelled", [Item, Class], Bool, reliability)
    return Task(algebra), classify, labelled


def loss(spread: Symbol, single: Symbol, merge: Symbol, aggregate: Symbol, hybrid: Symbol, blend: float) -> Term:
    """Under a `miatt.Loss`, whose operators these are: blend · A + (1 - blend) · B."""
    p, targets = predict(x), spread(t, predict(x))
    a = aggregate(single(p, targets), targets, w)  # the loss for each target, then their mean
    b = aggregate(single(p, merge(targets, w)), merge(targets, w), 1)  # the loss at the mean target
    return a if blend == 1 else b if blend == 0 else hybrid(a, b)
