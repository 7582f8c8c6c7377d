"""Finding an operator that nobody listed: as a free table, or as a formula that agrees with one."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np

from algebra import Grammar, Unsatisfiable
from instantiations.mipll.data.bags import Bags
from instantiations.mipll.discovery.formulas import formula_for
from instantiations.mipll.discovery.listed import best_constant
from instantiations.mipll.discovery.relabellings import open_relabellings, open_under_a_table
from instantiations.mipll.discovery.spectral import TABLE_STARTS, SpectralTeacher, table_results
from instantiations.mipll.layer import explains
from instantiations.mipll.operators import Tabulated
from instantiations.mipll.runs import Fitted, Runs

_GOOD_TEACHER = 0.92  # accuracy on instances, below which the classifier itself tries to learn the table


def unlisted(runs: Runs, grammars: list[Grammar], bags: Bags, held_out: Bags) -> Fitted:
    """A free table, or with `grammars` the smallest formula that agrees with one.

    The spectral teacher learns the table, or failing that the classifier itself. Their labels then teach a fresh one.
    """
    from scipy.optimize import linear_sum_assignment

    results, spectral, classes = (
        table_results(runs, bags, held_out),
        SpectralTeacher(runs, bags, held_out),
        runs.classes,
    )
    # A free table fits any naming of the classes, so the anchors would only pull at them. They name them afterwards.
    teacher = spectral.train(results, TABLE_STARTS, anchored=False)
    labels, anchors = spectral.probabilities(teacher).argmax(axis=2), spectral.anchor_probabilities(teacher)
    table, weights = _tabulated(labels, spectral.seen, classes)
    explained = explains(spectral.probabilities(teacher, held_out=True), spectral.held_out, table).mean()
    if explained < max(_GOOD_TEACHER ** runs.sizes[0], _needed(held_out)) and not runs.stopped:
        network = runs.train(runs.template(results), bags.select(np.arange(len(bags)), anchors=False), held_out)
        read = network.probabilities(spectral.seen).argmax(axis=2)
        rival, rival_weights = _tabulated(read, spectral.seen, classes)
        if runs.stopped:  # no time is left to teach another classifier what the anchors say
            network.result.notes["relabellings"] = open_under_a_table([], classes)
            return _with_table(runs, network, rival, held_out)
        if (share := explains(network.probabilities(spectral.held_out), spectral.held_out, rival).mean()) > explained:
            labels, anchors = read, network.of_instances(bags.anchor_x)
            table, weights, explained = rival, rival_weights, share
    if not runs.stopped:
        _check_convincing(float(explained), held_out)
    votes, anchor_y = np.zeros((classes, classes)), bags.anchor_y[: len(anchors)]  # [learned class, label]
    np.add.at(votes.T, anchor_y, anchors)
    formula = formula_for(grammars, table, weights, votes, runs) if grammars else None
    if formula:
        table, meaning, rivals = formula
        left_open = open_relabellings(bags, table, classes, rivals, runs.stages.budget)
    else:
        meaning = linear_sum_assignment(votes, maximize=True)[1]
        table = _tabulated(meaning[labels], spectral.seen, classes)[0]
        left_open = open_under_a_table(_settled(meaning[anchors.argmax(axis=1)], anchor_y, classes), classes)
    # A stray label may be one that no entry has, so the rate that is allowed for is never 0.
    fitted = runs.taught({table.__name__: table}, (bags, held_out), spectral.seen, meaning[labels], noise=0.01)
    if not formula:
        table = _tabulated(fitted.probabilities(bags).argmax(axis=2), bags, classes)[0]
    misread = np.flatnonzero(meaning[anchors.argmax(axis=1)] != anchor_y).tolist()
    fitted.result.notes.update(relabellings=left_open, doubtful_anchors=misread)
    return _with_table(runs, fitted, table, held_out)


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


def _settled(read: np.ndarray, given: np.ndarray, classes: int) -> list[int]:
    """The labels whose anchors outnumber those of any other label among the anchors that are `read` as them."""
    counts = np.zeros((classes, classes), int)
    np.add.at(counts, (read, given), 1)
    return np.flatnonzero(counts.diagonal() > (counts - np.diag(counts.diagonal())).max(axis=1)).tolist()


def _needed(held_out: Bags) -> float:
    """Halfway from the best constant guess to all bags. Below that, most entries of a table are guesses."""
    return (1 + best_constant(held_out)) / 2


def _check_convincing(explained: float, held_out: Bags) -> None:
    if explained < _needed(held_out):
        raise Unsatisfiable(
            f"no operator fits: the best explains {explained:.0%} of held-out bags, and {_needed(held_out):.0%} are "
            "needed; if the instances are hard to classify or many labels are wrong, name or list the operator"
        )


def _tabulated(labels: np.ndarray, bags: Bags, classes: int) -> tuple[Tabulated, np.ndarray]:
    """The table that explains the most bags with these `labels`, and by how many each entry leads the next best."""
    size = int(bags.lengths[0])
    counts: dict[tuple[int, ...], Counter[Any]] = {entry: Counter() for entry in np.ndindex(*[classes] * size)}
    for entry, candidates in zip(labels[:, :size].tolist(), bags.s.tolist(), strict=True):
        counts[tuple(entry)].update(dict.fromkeys(candidates, 1))
    leaders = [[*votes.most_common(2), (None, 0), (None, 0)][:2] for votes in counts.values()]
    leads = np.array([first[1] - second[1] for first, second in leaders]).reshape([classes] * size)
    return Tabulated("table", [first[0] for first, _ in leaders], classes, size), leads
