"""Finding the operator together with the classifier: among listed ones, as a free table, or from a grammar."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from algebra import Algebra, Grammar, InputError, LimitError, Sort, Unsatisfiable
from instantiations.mipll import shortcuts
from instantiations.mipll.bags import Bags
from instantiations.mipll.fitted import Fitted, Reader
from instantiations.mipll.formulas import formula_for
from instantiations.mipll.layer import explains
from instantiations.mipll.noise import FEWEST_BAGS, is_only_noise, withstand
from instantiations.mipll.operators import Operator, Tabulated
from instantiations.mipll.pilot import Pilot
from instantiations.mipll.template import Value
from instantiations.mipll.trainer import Trainer

MAX_TABLE = 1000  # tuples of labels
MAX_RESULTS = 256
_CONVINCING = 0.92  # for each instance of a bag; operators that agree on most tuples must not pass for each other
_LEAD_UNDER_NOISE = 0.2  # of the way from the best constant guess to all
_WATCHED_INSTANCES = 400
_TABLE_STARTS = 8


def among_listed(
    trainer: Trainer,
    operators: Mapping[str, Operator],
    offered: Mapping[str, Operator],
    bags: Bags,
    held_out: Bags,
    noise: float | None,
) -> Fitted:
    """Each of `operators` has its own heads. The history gets the gap of all `offered` under the leading classifier.

    One that explains too few held-out bags is named only if the others are shown to be noise.
    """
    template = trainer.template(operators)
    watched = held_out.select(np.arange(min(len(held_out), max(1, _WATCHED_INSTANCES // held_out.x.shape[1]))))

    def gaps(instance: Algebra) -> dict[str, Any]:
        probabilities = Reader(template, instance).probabilities(watched)
        counts = {name: int(explains(probabilities, watched, sigma).sum()) for name, sigma in offered.items()}
        return {"gap": {name: 2 * count - len(watched) for name, count in counts.items()}, "watched": len(watched)}

    fitted = trainer.train(template, bags, held_out, watch=trainer.options.get("watch") or gaps)
    needed, may_be_noisy = _needed(held_out), noise != 0 and len(bags) + len(held_out) >= FEWEST_BAGS
    explained = float(fitted.explains(held_out).mean())
    if may_be_noisy and not trainer.stopped and explained < needed:
        fitted = withstand(trainer, operators, bags, (bags, held_out), fitted, noise)
        explained = float(fitted.explains(held_out).mean())
        if is_only_noise(fitted, bags, held_out):
            blind = _blind(held_out)
            needed = blind + max(_LEAD_UNDER_NOISE * (1 - blind), 3 * math.sqrt(blind * (1 - blind) / len(held_out)))
    return _confirmed(trainer, fitted, explained, needed)


def unlisted(trainer: Trainer, grammars: list[Grammar], bags: Bags, held_out: Bags) -> Fitted:
    """A free table, or with `grammars` the smallest formula that agrees with one.

    The table is learned with the pilot, which then teaches the classifier; failing that, with the classifier itself.
    """
    from scipy.optimize import linear_sum_assignment

    results, pilot = _results(trainer, bags, held_out), Pilot(trainer, bags, held_out)
    classes, needed = trainer.classes, _needed(pilot.held_out)
    # A free table fits any naming of the classes, so the anchors would only pull at them. They name them afterwards.
    fitted = pilot.train(results, _TABLE_STARTS, anchored=False)
    (seen, held), anchors = pilot.probabilities(fitted), pilot.anchor_probabilities(fitted)
    table, weights = _tabulated(seen.argmax(axis=2), pilot.seen, classes)
    if explains(held, pilot.held_out, table).mean() < needed and not trainer.stopped:
        fitted = trainer.train(trainer.template(results), bags.select(np.arange(len(bags)), anchors=False), held_out)
        seen, held = fitted.probabilities(pilot.seen), fitted.probabilities(pilot.held_out)
        anchors = fitted.reader.of_instances(bags.anchor_x)
        table, weights = _tabulated(seen.argmax(axis=2), pilot.seen, classes)
        if trainer.stopped:  # no time is left to teach another classifier what the anchors say
            fitted.result.notes.update(relabellings=shortcuts.open_under_a_table([], classes), unconfirmed=True)
            return _with_table(trainer, fitted, table, held_out)
    if not trainer.stopped:
        _check_convincing(float(explains(held, pilot.held_out, table).mean()), needed)
    votes, anchor_y = np.zeros((classes, classes)), bags.anchor_y[: len(anchors)]  # [learned class, label]
    np.add.at(votes.T, anchor_y, anchors)
    formula = formula_for(grammars, table, weights, votes, trainer) if grammars else None
    if formula:
        table, meaning, rivals = formula
        left_open = shortcuts.open_relabellings(bags, table, classes, rivals)
    else:
        meaning = linear_sum_assignment(votes, maximize=True)[1]
        table = _tabulated(meaning[seen.argmax(axis=2)], pilot.seen, classes)[0]
        left_open = shortcuts.open_under_a_table(_settled(meaning[anchors.argmax(axis=1)], anchor_y, classes), classes)
    fitted = trainer.taught({table.__name__: table}, _possible(bags, table), pilot.seen, meaning[seen.argmax(axis=2)])
    if not formula:
        table = _tabulated(fitted.probabilities(bags).argmax(axis=2), bags, classes)[0]
    misread = np.flatnonzero(meaning[anchors.argmax(axis=1)] != anchor_y).tolist()
    fitted.result.notes.update(relabellings=left_open, doubtful_anchors=misread)
    return _with_table(trainer, fitted, table, held_out)


def _with_table(trainer: Trainer, fitted: Fitted, table: Tabulated, held_out: Bags) -> Fitted:
    fitted.result.notes.update(table=table.results, table_axes=table.size)
    fitted = Fitted(trainer.template({table.__name__: table}), fitted.result, fitted.reader)
    return _confirmed(trainer, fitted, float(fitted.explains(held_out).mean()), _needed(held_out))


def _possible(bags: Bags, table: Tabulated) -> Bags:
    """Without those whose stray label no entry has."""
    results = set(table.results)
    rows = np.flatnonzero([not results.isdisjoint(candidates) for candidates in bags.s.tolist()])
    return bags if len(rows) == len(bags) else bags.select(rows)


def _settled(read: np.ndarray, given: np.ndarray, classes: int) -> list[int]:
    """The labels whose own anchors outnumber those of any other label among the anchors that are `read` as them."""
    counts = np.zeros((classes, classes), int)
    np.add.at(counts, (read, given), 1)
    return np.flatnonzero(counts.diagonal() > (counts - np.diag(counts.diagonal())).max(axis=1)).tolist()


def _confirmed(trainer: Trainer, fitted: Fitted, explained: float, needed: float) -> Fitted:
    """A fit that was stopped before it could convince is kept, and says so."""
    fitted.result.notes["held_out_explained"] = explained
    if not trainer.stopped:
        _check_convincing(explained, needed)
    elif explained < needed:
        fitted.result.notes["unconfirmed"] = True
    return fitted


def _check_convincing(explained: float, needed: float) -> None:
    if explained < needed:
        raise Unsatisfiable(
            f"no operator fits: the best explains {explained:.0%} of held-out bags, and {needed:.0%} are needed; "
            "if the operator is known, and the instances are hard to classify or many labels are wrong, name it"
        )


def _needed(held_out: Bags) -> float:
    return max(_CONVINCING ** held_out.lengths.mean(), (1 + _blind(held_out)) / 2)


def _blind(held_out: Bags) -> float:
    """The share that the best constant guess explains."""
    return max(Counter(label for row in held_out.s.tolist() for label in set(row)).values()) / len(held_out)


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
