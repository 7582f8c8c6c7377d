"""Finding an operator that nobody listed: as a free table, or as a formula that agrees with one."""

from __future__ import annotations

import itertools
from collections import Counter

import numpy as np

from algebra import Grammar, Unsatisfiable
from algebra.typing import Value
from instantiations.mipll.data.bags import Bags
from instantiations.mipll.discovery.formulas import written
from instantiations.mipll.discovery.listed import best_constant
from instantiations.mipll.discovery.spectral import TABLE_STARTS, SpectralTeacher, table_results
from instantiations.mipll.operators import Tabulated
from instantiations.mipll.runs import Fitted, Runs

_GOOD_TEACHER = 0.92  # accuracy on instances, below which the classifier itself tries to learn the table
_STRAY_LABELS = 0.01  # one may be a label that no entry has, so the rate that is allowed for is never 0


def unlisted(runs: Runs, grammar: Grammar | None, bags: Bags, held_out: Bags) -> Fitted:
    """A free table, or the first formula of a grammar that agrees with one. The core finds it, and names the classes.

    It does so with the spectral teacher, whose labels then teach the classifier, unless that learns a better table.
    """
    results, spectral = table_results(runs, bags, held_out), SpectralTeacher(runs, bags, held_out)
    needs_names = grammar is not None or len(bags.anchor_y) > 0
    teacher, network = spectral.train(results, TABLE_STARTS, anchored=False), None
    explained = spectral.explains_held_out(teacher).mean()
    if explained < max(_GOOD_TEACHER ** runs.sizes[0], _needed(held_out)) and not runs.stopped:
        unanchored = bags.select(np.arange(len(bags)), anchors=False)
        rival = runs.train(runs.template(results), unanchored, held_out, noise=0)
        if (share := rival.explains(spectral.held_out).mean()) > explained:
            network, explained = rival, share
    if not runs.stopped:
        _check_convincing(float(explained), held_out)
    if needs_names and not runs.stopped:
        if network:
            network = runs.train(runs.template(grammar or results), bags, held_out, noise=_STRAY_LABELS)
        else:
            teacher = spectral.train(grammar or results, TABLE_STARTS, noise=_STRAY_LABELS if grammar else None)
    found = network or teacher
    formula = _formula(runs, found)
    if not (fitted := network):
        labels = spectral.labels(teacher)
        table = formula or _tabulated(labels, spectral.seen, runs.classes)
        fitted = runs.taught({table.__name__: table}, (bags, held_out), spectral.seen, labels, noise=_STRAY_LABELS)
    doubted = [row - len(found.bags) for row in found.result.notes.get("doubtful_anchors", ())]
    kept = [doubt for doubt in found.result.doubts if doubt.kind == "rival operator"]
    fitted.result.notes.update(open_labels=found.result.notes.get("open_labels"), doubtful_anchors=doubted)
    fitted.result.doubts[:] = [*(d for d in fitted.result.doubts if d.kind != "anchor" and d not in kept), *kept]
    table = formula or _tabulated(fitted.probabilities(bags).argmax(axis=2), bags, runs.classes)
    return _with_table(runs, fitted, table, held_out)


def _formula(runs: Runs, found: Fitted) -> Tabulated | None:
    """The formula that a run has found, if it sought one."""
    function = found.result.algebra[f"sigma{runs.sizes[0]}"]
    if (term := getattr(function, "term", None)) is None:
        return None
    if not runs.stopped and any(doubt.kind == "operator" for doubt in found.result.doubts):
        raise Unsatisfiable(
            f"no operator fits: a table explains the bags, but the best formula does not: {written(term)}"
        )
    tuples = itertools.product(range(runs.classes), repeat=runs.sizes[0])
    return Tabulated(
        written(term), [np.asarray(function(*labels)).item() for labels in tuples], runs.classes, runs.sizes[0]
    )


def _with_table(runs: Runs, fitted: Fitted, table: Tabulated, held_out: Bags) -> Fitted:
    """The same classifiers under this table. A fit that was stopped before it could convince is kept, and says so."""
    fitted = fitted.under(runs.template({table.__name__: table}))
    explained = float(fitted.explains(held_out).mean())
    fitted.result.notes.update(table=table.results, table_axes=table.size, held_out_explained=explained)
    if not runs.stopped:
        _check_convincing(explained, held_out)
    elif explained < _GOOD_TEACHER**table.size:
        fitted.result.notes["unconfirmed"] = True
    return fitted


def _needed(held_out: Bags) -> float:
    """Halfway from the best constant guess to all bags. Below that, most entries of a table are guesses."""
    return (1 + best_constant(held_out)) / 2


def _check_convincing(explained: float, held_out: Bags) -> None:
    if explained < _needed(held_out):
        raise Unsatisfiable(
            f"no operator fits: the best explains {explained:.0%} of held-out bags, and {_needed(held_out):.0%} are "
            "needed; if the instances are hard to classify or many labels are wrong, name or list the operator"
        )


def _tabulated(labels: np.ndarray, bags: Bags, classes: int) -> Tabulated:
    """The table that explains the most bags with these `labels`."""
    size = int(bags.lengths[0])
    counts = {entry: Counter[Value]() for entry in np.ndindex(*[classes] * size)}
    for entry, candidates in zip(labels[:, :size].tolist(), bags.s.tolist(), strict=True):
        counts[tuple(entry)].update(dict.fromkeys(candidates, 1))
    return Tabulated(
        "table", [max(votes, key=votes.__getitem__, default=None) for votes in counts.values()], classes, size
    )
