"""Finding the operator together with the classifier: among listed ones, as a free table, or from a grammar."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from algebra import Algebra, Grammar, InputError, LimitError, Sort, Unsatisfiable
from instantiations.mipll.bags import Bags
from instantiations.mipll.formulas import formula_for
from instantiations.mipll.layer import explains
from instantiations.mipll.operators import Operator, Tabulated
from instantiations.mipll.pilot import Pilot
from instantiations.mipll.template import Value
from instantiations.mipll.trainer import Fitted, Trainer, probabilities_of

MAX_TABLE = 1000  # tuples of labels
MAX_RESULTS = 256
_CONVINCING = 0.92  # for each instance of a bag; operators that agree on most tuples must not pass for each other
_WATCHED_INSTANCES = 400
_TABLE_STARTS = 8


def among_listed(trainer: Trainer, operators: Mapping[str, Operator], bags: Bags, held_out: Bags) -> tuple[Fitted, str]:
    """Each operator has heads of its own. The history gets each one's gap |E+| - |E-| under the leading classifier."""
    template = trainer.template(operators)
    watched = held_out.select(np.arange(min(len(held_out), max(1, _WATCHED_INSTANCES // held_out.x.shape[1]))))

    def gaps(instance: Algebra) -> dict[str, Any]:
        probabilities = probabilities_of(template, instance, watched)
        counts = {name: int(explains(probabilities, watched, sigma).sum()) for name, sigma in operators.items()}
        return {"gap": {name: 2 * count - len(watched) for name, count in counts.items()}, "watched": len(watched)}

    fitted = trainer.train(template, bags, held_out, watch=trainer.options.get("watch") or gaps)
    chosen = (own for hole, own in fitted.result.chosen.items() if hole.startswith("sigma"))
    return fitted, next(chosen, next(iter(operators)))


def unlisted(trainer: Trainer, grammars: list[Grammar], bags: Bags, held_out: Bags) -> tuple[Fitted, Tabulated]:
    """A free table, or with `grammars` the smallest formula that agrees with one.

    The table is learned with the pilot, which then teaches the classifier; failing that, with the classifier itself.
    """
    results, pilot = _results(trainer, bags, held_out), Pilot(trainer, bags, held_out)
    # A free table fits any naming of the classes, so the anchors would only pull at them. They name them afterwards.
    fitted = pilot.train(results, _TABLE_STARTS, anchored=False)
    (seen, held), anchors = pilot.probabilities(fitted), pilot.anchor_probabilities(fitted)
    table, weights = _tabulated(seen.argmax(axis=2), pilot.seen, trainer.classes)
    if explains(held, pilot.held_out, table).mean() < _needed(pilot.held_out) and not trainer.stopped:
        fitted = trainer.train(trainer.template(results), bags.select(np.arange(len(bags)), anchors=False), held_out)
        seen, held = fitted.probabilities(pilot.seen), fitted.probabilities(pilot.held_out)
        anchors = fitted.instance_probabilities(bags.anchor_x)
        table, weights = _tabulated(seen.argmax(axis=2), pilot.seen, trainer.classes)
    check_convincing(held, pilot.held_out, table)
    votes = np.zeros((trainer.classes, trainer.classes))  # [learned class, label]
    np.add.at(votes.T, bags.anchor_y[: len(anchors)], anchors)
    if not grammars:
        meaning = linear_sum_assignment(votes, maximize=True)[1]
        table = _tabulated(meaning[seen.argmax(axis=2)], pilot.seen, trainer.classes)[0]
    else:
        table, meaning = formula_for(grammars, table, weights, votes)
    fitted = trainer.taught({table.__name__: table}, bags, pilot.seen, meaning[seen.argmax(axis=2)])
    if not grammars:
        table = _tabulated(fitted.probabilities(bags).argmax(axis=2), bags, trainer.classes)[0]
    return fitted, table


def check_convincing(probabilities: np.ndarray, held_out: Bags, operator: Operator) -> float:
    """The share of unseen bags that a hypothesis explains, if that is enough to name its operator."""
    explained, needed = float(explains(probabilities, held_out, operator).mean()), _needed(held_out)
    if explained < needed:
        raise Unsatisfiable(
            f"no operator fits: the best explains {explained:.0%} of held-out bags, and {needed:.0%} are needed; "
            "if the operator is known, and the instances are hard to classify or many labels are wrong, name it"
        )
    return explained


def _needed(held_out: Bags) -> float:
    counts = Counter(label for row in held_out.s.tolist() for label in set(row))
    blind = max(counts.values()) / len(held_out)
    return max(_CONVINCING ** held_out.lengths.mean(), (1 + blind) / 2)


def _results(trainer: Trainer, bags: Bags, held_out: Bags) -> Sort:
    if len(trainer.sizes) > 1 or len(trainer.modules) > 1:
        raise InputError("a table or a grammar needs bags of one size, and one classifier for all positions")
    if (tuples := trainer.classes ** trainer.sizes[0]) > MAX_TABLE:
        raise LimitError(f"a free table would have {tuples:,} entries, past the limit of {MAX_TABLE:,}")
    labels = dict.fromkeys([*bags.s.ravel().tolist(), *held_out.s.ravel().tolist()])
    if len(labels) > MAX_RESULTS:
        raise LimitError(f"the bags have {len(labels):,} labels, past the limit of {MAX_RESULTS} for a free table")
    return Sort("Result", labels, within=Value)


def _tabulated(labels: np.ndarray, bags: Bags, classes: int) -> tuple[Tabulated, np.ndarray]:
    """The table that explains the most bags with these `labels`, and by how many each entry leads the next best."""
    size = int(bags.lengths[0])
    counts: dict[tuple[int, ...], Counter[Any]] = {own: Counter() for own in np.ndindex(*[classes] * size)}
    for own, candidates in zip(labels[:, :size].tolist(), bags.s.tolist(), strict=True):
        counts[tuple(own)].update(dict.fromkeys(candidates, 1))
    leaders = [[*own.most_common(2), (None, 0), (None, 0)] for own in counts.values()]
    leads = np.array([own[0][1] - own[1][1] for own in leaders]).reshape([classes] * size)
    return Tabulated("table", [own[0][0] for own in leaders], classes, size), leads
