"""Ready-made facts, for class labels and for masks. An item's targets are the sources that labelled it."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Collection, Iterable, Mapping

import numpy as np

from algebra import Algebra, Doubt, DoubtWarning, Examples, InputError, Task, Term, Truth, Var, vectorized
from algebra.typing import Value
from instantiations.common.arrays import Frame
from instantiations.common.text import listing
from instantiations.miatt.evaluation import scores
from instantiations.miatt.evaluation.report import Report
from instantiations.miatt.evaluation.rubric import check_shares, scoring_algebra, truth_values
from instantiations.miatt.evaluation.scores import Tally
from instantiations.miatt.formats import answers_in, labels_from
from instantiations.miatt.labels import Labels, LabelsLike
from instantiations.miatt.masks import Masks, MasksLike, predicted_masks
from instantiations.miatt.names import ByItem, is_missing, positions_in, source_weights
from instantiations.miatt.template import Input, Number, Prediction, Targets, predict, t, x

_ABSTAINS = -2  # A prediction that is none of the classes is -1.
_FIRST, _SECOND = (Tally(*(Var(f"{name} {n}", Truth) for name in Tally._fields)) for n in (1, 2))
_SHARE = Var("share", Truth)


def evaluate(
    predictions: ByItem | Frame, labels: LabelsLike, *, weights: Mapping[Value, float] | None = None, blend: float = 0.5
) -> Report:
    """Score predicted classes. A source's one fact is that the prediction is its label.

    Args:
        predictions: A dict or Series by item, a data frame with the columns item and label, or a list if the items are
            row numbers. None or "" abstains, which makes the fact 1/2.
        labels: In any form that `fit` takes.
        weights: The trust in each source by name. The others have 1.
        blend: The part of the best target in the score, beside the noisy or of all.

    >>> evaluate({"a": "x"}, {"item": ["a"], "ann": ["x"], "bob": ["y"]}).summary()["agreement"]
    0.5
    """
    labels = labels_from(labels)
    doubts = [doubt for doubt in labels.doubts() if doubt.kind != "no_overlap"]
    predicted = _class_numbers(predictions, labels, doubts)
    for doubt in doubts:
        warnings.warn(str(doubt), DoubtWarning, stacklevel=2)
    algebra = Algebra()
    algebra.define(predict.name, [Input], Prediction, vectorized(predicted.__getitem__))
    agrees = algebra.define(
        "agrees", [Prediction, Targets], Truth, lambda p, t: 0.5 if p == _ABSTAINS else 1.0 * (p == t)
    )
    facts: dict[str, Term] = {"agrees": agrees(predict(x), t)}
    report = _report(algebra, facts, {x: labels.item, t: labels.label}, labels.source, labels.names[:2], weights, blend)
    return dataclasses.replace(report, doubts=doubts)


def evaluate_masks(
    predictions: ByItem,
    masks: MasksLike,
    *,
    met: float = 0.7,
    failed: float = 0.5,
    weights: Mapping[Value, float] | None = None,
    blend: float = 0.5,
) -> Report:
    """Score predicted masks. A source's two facts are that the prediction covers its mask, and stays within it.

    Args:
        predictions: Masks `[H, W]`, in a dict by item or a list, as each source's are.
        masks: `Masks`, or the dict by source that makes them.
        met, failed: A fact is 1 if the share of pixels that bear it out is at least `met`, 0 if it is below `failed`,
            and 1/2 between. The share of no pixels is 1.
        weights, blend: As for `evaluate`.

    >>> evaluate_masks([[1, 0, 0, 0]], {"tight": [[1, 0, 0, 0]], "loose": [[1, 1, 1, 0]]}).failures()
    [(0, 'loose', 'covers')]
    """
    masks = Masks.of(masks)
    check_shares(met=met, failed=failed)
    if failed > met:
        raise InputError(f"failed ({failed}) cannot be more than met ({met})")
    predicted = predicted_masks(predictions, masks)
    algebra = Algebra()
    algebra.define(predict.name, [Input], Prediction, lambda item: item)  # terms hold numbers, so no mask is copied
    counts = np.array(
        [
            [np.count_nonzero(mask) for mask in (predicted[item] & target, predicted[item], target)]
            for item, target in zip(masks.item, masks.masks, strict=True)
        ]
    )

    def share(name: str, whole: np.ndarray) -> Term:
        shares = np.where(whole > 0, counts[:, 0] / whole.clip(1), 1)
        return algebra.define(name, [Prediction, Targets], Number, vectorized(lambda _, entry: shares[entry]))(
            predict(x), t
        )

    enough = algebra.define("enough", [Number], Truth, lambda s: 1.0 if s >= met else 0.0 if s < failed else 0.5)
    facts: dict[str, Term] = {
        "covers": enough(share("recall", counts[:, 2])),
        "within": enough(share("precision", counts[:, 1])),
    }
    pins = {x: masks.item, t: np.arange(len(counts))}
    report = _report(algebra, facts, pins, masks.source, (masks.items, masks.sources), weights, blend)
    sizes = counts[:, 1:].sum(axis=1)
    return dataclasses.replace(report, dice=np.where(sizes > 0, 2 * counts[:, 0] / sizes.clip(1), 1))


def _class_numbers(predictions: Value, labels: Labels, doubts: list[Doubt]) -> np.ndarray:
    """The position of each item's predicted class. Predictions that are no class add to `doubts`."""
    items, _, classes = labels.names
    if isinstance(predictions, Frame):
        predictions = answers_in(predictions)
    if hasattr(predictions, "items"):
        given = dict(predictions.items())
    elif hasattr(predictions, "__len__") and getattr(predictions, "ndim", 1) == 1:
        given = dict(enumerate(predictions.tolist() if hasattr(predictions, "tolist") else predictions))
    else:
        raise InputError("predictions are a dict by item, or a list with one class for each row")
    places = positions_in(list(given), items)
    if places.min() < 0:
        item = int(places.argmin())
        raise InputError(
            f"{labels.place_of_item(item)}: item {items[item]!r} has no prediction; give it an empty one to abstain"
        )
    if not hasattr(predictions, "items"):
        labels.check_row_numbers(places, len(given), "the predictions")
    chosen = list(map(list(given.values()).__getitem__, places.tolist()))
    try:
        named = [name for name in dict.fromkeys(chosen) if not is_missing(name)]
    except TypeError:
        raise InputError("a prediction is one class, not a list; of scores, give the class with the highest") from None
    codes = dict(zip(named, positions_in(classes, named).tolist(), strict=True))
    if others := [name for name, code in codes.items() if code < 0]:
        finding = f"the predictions {listing(others)} are none of the classes ({listing(classes)})"
        if len(others) == len(named):
            raise InputError(finding)
        doubts.append(Doubt("spelling", f"{finding}, so they fail every target", "spell them as the sources do"))
    return np.array([codes.get(name, _ABSTAINS) for name in chosen])


def _report(
    algebra: Algebra,
    facts: dict[str, Term],
    pins: dict[Var, np.ndarray],
    source: np.ndarray,
    names: tuple[list[Value], ...],
    weights: Mapping[Value, float] | None,
    blend: float,
) -> Report:
    """Each row of `pins` is one target of one item."""
    check_shares(blend=blend)
    task, item, trust = Task(scoring_algebra(algebra)), pins[x], source_weights(names[1], weights)[source]
    values = np.stack([truth_values(task, Examples(fact, pins)) for fact in facts.values()], axis=1)
    held = [Var(name, Truth) for name in facts]
    single = scores.tally(held, scores.satisfaction(held, [1] * len(held)), _SHARE)
    tallies = _values(task, single, [*held, _SHARE], [*values.T, trust])
    terms = scores.scores([_FIRST], (), blend, 0.0)
    found = dict(zip(terms, _values(task, terms.values(), _FIRST, _joined(task, tallies, item)), strict=True))
    return Report(
        names[0], names[1], [list(facts)] * len(names[1]), item, source, values, tallies[0], doubts=[], **found
    )


def _joined(task: Task, tallies: np.ndarray, item: np.ndarray) -> np.ndarray:
    """From a column for each target to one for each item. Each round joins neighbours, and so halves their number."""
    tallies, sizes = tallies[:, np.argsort(item, kind="stable")], np.bincount(item)
    rank, size = np.arange(len(item)) - (sizes.cumsum() - sizes).repeat(sizes), sizes.repeat(sizes)
    terms, span = scores.join(_FIRST, _SECOND, _SHARE), 1
    while len(left := np.flatnonzero((rank % (2 * span) == 0) & (rank + span < size))):
        more = np.minimum(size[left] - rank[left] - span, span)
        columns = [*tallies[:, left], *tallies[:, left + span], more / (span + more)]
        tallies[:, left] = _values(task, terms, [*_FIRST, *_SECOND, _SHARE], columns)
        span *= 2
    return tallies[:, rank == 0]


def _values(
    task: Task, terms: Collection[Term], variables: Iterable[Term], columns: Iterable[np.ndarray]
) -> np.ndarray:
    """[term, row]"""
    pins: dict[Value, np.ndarray] = dict(zip(variables, columns, strict=True))
    found = {term: pins[term] if term in pins else truth_values(task, Examples(term, pins)) for term in set(terms)}
    return np.stack([found[term] for term in terms])
