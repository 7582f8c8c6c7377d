"""Ready-made facts, for class labels and for masks. An item's targets are the sources that labelled it."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from algebra import Algebra, Examples, InputError, Task, Term, Truth, Var, vectorized
from instantiations.common.text import listing
from instantiations.miatt import template
from instantiations.miatt.labels import Labels, is_missing, source_weights
from instantiations.miatt.masks import Masks, as_mask
from instantiations.miatt.report import Report
from instantiations.miatt.rubric import check_shares, scoring_algebra, truth_values
from instantiations.miatt.template import Input, Number, Prediction, Tally, Targets, predict, t, x

_ABSTAINS, _OTHER = -1, -2
_FIRST, _SECOND = (Tally(*(Var(f"{name} {n}", Truth) for name in Tally._fields)) for n in (1, 2))
_SHARE = Var("share", Truth)


def evaluate(
    predictions: Any, labels: Any, *, weights: Mapping[Any, float] | None = None, blend: float = 0.5
) -> Report:
    """A source's one fact is that the prediction is its label. It is 1/2 where the prediction is None or "".

    `predictions` is a dict by item, or a list if the items are row numbers.
    """
    labels = Labels.of(labels)
    predicted = _class_numbers(predictions, labels)
    algebra = Algebra()
    algebra.define(predict.name, [Input], Prediction, vectorized(predicted.__getitem__))
    agrees = algebra.define(
        "agrees", [Prediction, Targets], Truth, lambda p, t: 0.5 if p == _ABSTAINS else 1.0 * (p == t)
    )
    facts: dict[str, Term] = {"agrees": agrees(predict(x), t)}
    return _report(algebra, facts, {x: labels.item, t: labels.label}, labels.source, labels.names[:2], weights, blend)


def evaluate_masks(
    predictions: Any,
    masks: Any,
    *,
    met: float = 0.7,
    failed: float = 0.5,
    weights: Mapping[Any, float] | None = None,
    blend: float = 0.5,
) -> Report:
    """A source's two facts are that the prediction covers its mask, and that it stays within it.

    Each is 1 if the share of pixels that do is at least `met`, 0 if it is below `failed`, and 1/2 between. Of no
    pixels, all do. `predictions` is a dict by item or a list, as each source's masks are.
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
            [np.count_nonzero(mask) for mask in (predicted[item] & own, predicted[item], own)]
            for item, own in zip(masks.item, masks.masks, strict=True)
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


def predicted_masks(predictions: Any, masks: Masks) -> list[np.ndarray]:
    given = masks.partners(predictions, "prediction")
    predicted = [as_mask(mask, f"the prediction for {item!r}") for item, mask in zip(masks.items, given, strict=True)]
    for item, mask in enumerate(predicted):
        masks.check_size(item, mask.shape, "the prediction")
    return predicted


def _class_numbers(predictions: Any, labels: Labels) -> np.ndarray:
    items, _, classes = labels.names
    if hasattr(predictions, "items"):
        given = dict(predictions.items())
    elif hasattr(predictions, "__len__") and getattr(predictions, "ndim", 1) == 1:
        given = dict(enumerate(predictions.tolist() if hasattr(predictions, "tolist") else predictions))
    else:
        raise InputError("predictions are a dict by item, or a list with one class for each row")
    if items[0] not in given:  # a file's ids are text, and a program's are often numbers
        given, keys = {str(item): label for item, label in given.items()}, list(map(str, items))
    else:
        keys = items
    for item in (number for number, key in enumerate(keys) if key not in given):
        raise InputError(
            f"{labels.place_of_item(item)}: item {items[item]!r} has no prediction; give it an empty one to abstain"
        )
    numbers = {**{str(name): n for n, name in enumerate(classes)}, **{name: n for n, name in enumerate(classes)}}
    chosen = [given[key] for key in keys]
    try:
        distinct = dict.fromkeys(chosen)
    except TypeError:
        raise InputError("a prediction is one class, not a list; of scores, give the class with the highest") from None
    codes = {p: _ABSTAINS if is_missing(p) else numbers.get(p, numbers.get(str(p), _OTHER)) for p in distinct}
    if others := [p for p, code in codes.items() if code == _OTHER]:
        message = f"the predictions {listing(others)} are none of the classes ({listing(classes)})"
        if max(codes.values()) < 0:
            raise InputError(message)
        warnings.warn(f"{message}, so they fail every target", stacklevel=3)
    return np.array([codes[p] for p in chosen])


def _report(
    algebra: Algebra,
    facts: dict[str, Term],
    pins: dict[Var, np.ndarray],
    source: np.ndarray,
    names: tuple[list[Any], ...],
    weights: Mapping[Any, float] | None,
    blend: float,
) -> Report:
    """Each row of `pins` is one target of one item."""
    check_shares(blend=blend)
    task, item, trust = Task(scoring_algebra(algebra)), pins[x], source_weights(names[1], weights)[source]
    values = np.stack([truth_values(task, Examples(fact, pins)) for fact in facts.values()], axis=1)
    held = [Var(name, Truth) for name in facts]
    single = template.tally(held, template.satisfaction(held, [1] * len(held)), _SHARE)
    tallies = _values(task, single, [*held, _SHARE], [*values.T, trust])
    scores = template.scores([_FIRST], (), blend, 0.0)
    found = dict(zip(scores, _values(task, scores.values(), _FIRST, _joined(task, tallies, item)), strict=True))
    return Report(names[0], names[1], [list(facts)] * len(names[1]), item, source, values, tallies[0], **found)


def _joined(task: Task, tallies: np.ndarray, item: np.ndarray) -> np.ndarray:
    """From a column for each target to one for each item. Each round joins neighbours, and so halves their number."""
    tallies, sizes = tallies[:, np.argsort(item, kind="stable")], np.bincount(item)
    rank, size = np.arange(len(item)) - (sizes.cumsum() - sizes).repeat(sizes), sizes.repeat(sizes)
    terms, span = template.join(_FIRST, _SECOND, _SHARE), 1
    while len(left := np.flatnonzero((rank % (2 * span) == 0) & (rank + span < size))):
        more = np.minimum(size[left] - rank[left] - span, span)
        columns = [*tallies[:, left], *tallies[:, left + span], more / (span + more)]
        tallies[:, left] = _values(task, terms, [*_FIRST, *_SECOND, _SHARE], columns)
        span *= 2
    return tallies[:, rank == 0]


def _values(task: Task, terms: Collection[Term], variables: Iterable[Var], columns: Any) -> np.ndarray:
    """[term, row]"""
    pins: dict[Any, np.ndarray] = dict(zip(variables, columns, strict=True))
    found = {term: pins[term] if term in pins else truth_values(task, Examples(term, pins)) for term in set(terms)}
    return np.stack([found[term] for term in terms])
