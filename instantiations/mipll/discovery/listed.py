"""Finding which of some operators gave the bags their labels, if any did."""

from __future__ import annotations

import functools
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from algebra import Algebra, InputError, LimitError, Unsatisfiable
from instantiations.mipll.analysis.choosing import choose_by_histogram
from instantiations.mipll.data.bags import Bags
from instantiations.mipll.discovery.spectral import TABLE_STARTS, SpectralTeacher, table_results
from instantiations.mipll.discovery.wrong_labels import FEWEST_BAGS, Split, withstand
from instantiations.mipll.layer import explains
from instantiations.mipll.operators import Operator
from instantiations.mipll.runs import Fitted, Runs, read
from instantiations.mipll.template import Template

_LEAST_LEAD = 0.2  # of the way from the best constant guess to all bags
_LEAST_ACCURACY = 0.7  # of instances; in long bags that explains less than the lead above
_NOISE_WITHOUT_TABLE = 0.15
_BEYOND_DOUBT = 0.9  # the share of held-out bags above which no table is learned from the start
_MOST_COLD_ENTRIES = 400  # the teacher sees too few bags to learn a larger table from the start
_TRIED_ALONE = 2
_WATCHED_INSTANCES = 400


def among_listed(
    runs: Runs, operators: Mapping[str, Operator], offered: Mapping[str, Operator], split: Split, noise: float | None
) -> Fitted:
    """The first attempt that the held-out bags support. `operators` are those `offered` that can give every label.

    Raises:
        Unsatisfiable: If they support none.
    """
    tried: list[Fitted] = []
    objections, cold_table = [], _ColdTable(runs, split)
    for fitted in _attempts(runs, operators, offered, split, noise):
        explained = fitted.result.notes["held_out_explained"] = float(fitted.explains(split[1]).mean())
        objection = (
            None if runs.stopped else _objection(fitted, explained, split, tried) or cold_table.objection(fitted)
        )
        if runs.stopped:
            fitted = max([*tried, fitted], key=_explained)
            fitted.result.notes["unconfirmed"] = True
            return fitted
        if objection is None:
            return fitted
        tried.append(fitted)
        objections.append(objection)
    best = max(tried, key=_explained)
    raise Unsatisfiable(
        f"no operator fits: the best explains {_explained(best):.0%} of held-out bags ({best.name}), but "
        f"{objections[int(np.argmax(list(map(_explained, tried))))]}; list other operators, or try table or grammar"
    )


def _explained(fitted: Fitted) -> float:
    return fitted.result.notes["held_out_explained"]


def _attempts(
    runs: Runs, operators: Mapping[str, Operator], offered: Mapping[str, Operator], split: Split, noise: float | None
) -> Iterator[Fitted]:
    """All operators as heads on one trunk; then with a teacher that bears wrong labels; then the likeliest alone."""
    template = runs.template(operators, known=False)
    watch = runs.options.get("watch") or _gaps(template, offered, split[1])
    yield (together := runs.train(template, *split, noise=0, watch=watch))
    if noise or (noise is None and len(split[0]) + len(split[1]) >= FEWEST_BAGS):
        yield withstand(runs, operators, split, together, noise, known=False)
    if len(operators) > 1:  # on hard instances the heads of an easier operator may take the trunk
        by_labels = choose_by_histogram(split[0], operators, runs.classes)
        order = sorted(operators, key=lambda name: (by_labels.impossible[name], -by_labels.log_likelihood[name]))
        for name in order[:_TRIED_ALONE]:
            yield runs.train(runs.template({name: operators[name]}, known=False), *split, noise=0)


def _objection(fitted: Fitted, explained: float, split: Split, tried: list[Fitted]) -> str | None:
    """What speaks against the operator of this fit, if anything does."""
    verdict, blind = fitted.result.verdict, best_constant(*split)
    if verdict and verdict.refuted:
        return "a free table explains them better"
    lead = min(_LEAST_LEAD, _LEAST_ACCURACY ** split[1].lengths.mean()) * (1 - blind)
    by_chance = min(3 * math.sqrt(blind * (1 - blind) / len(split[1])), (1 - blind) / 2)
    if explained < blind + max(lead, by_chance) or (verdict and not verdict.supported):
        return f"a constant guess explains {blind:.0%}"
    if verdict is None or not verdict.held_out:
        return None
    if verdict.free_table is None and fitted.result.notes["held_out"]["noise"] > _NOISE_WITHOUT_TABLE:
        return "it is sure of many that it gets wrong, and the bags are too long to test a free table"
    rivals = {other.name: other.result.verdict for other in tried if other.name != fitted.name}
    for name, rival in rivals.items():
        if rival and verdict.is_beaten_by(rival.operator):
            return f"{name} makes them likelier, and does not fit either"
    return None


class _ColdTable:
    """A free table that is learned from the start, by the spectral teacher.

    The core's verdict sees only what the classifier tells apart, and a wrong operator may have made it merge classes.
    """

    def __init__(self, runs: Runs, split: Split) -> None:
        self.runs, self.split = runs, split

    @functools.cached_property
    def _learned(self) -> tuple[SpectralTeacher, np.ndarray] | None:
        if self.runs.classes ** self.runs.sizes[0] > _MOST_COLD_ENTRIES:
            return None
        try:
            results = table_results(self.runs, *self.split)
        except (InputError, LimitError):
            return None
        spectral = SpectralTeacher(self.runs, *self.split)
        return spectral, spectral.explains_held_out(spectral.train(results, TABLE_STARTS, anchored=False))

    def objection(self, fitted: Fitted) -> str | None:
        """The table must beat the operator both with the network and on the table's embedding."""
        if _explained(fitted) > _BEYOND_DOUBT or self._learned is None:
            return None
        spectral, by_table = self._learned

        def loses(by_operator: np.ndarray) -> bool:
            lead = by_table.astype(int) - by_operator
            return lead.sum() > 2 * math.sqrt(np.abs(lead).sum())

        if loses(fitted.explains(spectral.held_out)):
            rate = fitted.result.noise or 0
            rival = spectral.train({fitted.name: fitted.operator}, TABLE_STARTS, anchored=False, noise=rate)
            return "a free table explains them better" if loses(spectral.explains_held_out(rival)) else None
        return None


def best_constant(*parts: Bags) -> float:
    """The share of the bags that the best constant guess explains."""
    counts = Counter(label for bags in parts for row in bags.s.tolist() for label in set(row))
    return max(counts.values()) / sum(map(len, parts))


def _gaps(template: Template, offered: Mapping[str, Operator], held_out: Bags) -> Callable[[Algebra], dict[str, Any]]:
    """For the history: |E+| - |E-| of each operator under the leading classifier, on some held-out bags."""
    watched = held_out.select(np.arange(min(len(held_out), max(1, _WATCHED_INSTANCES // held_out.x.shape[1]))))

    def watch(instance: Algebra) -> dict[str, Any]:
        probabilities = read(template, instance, watched)
        counts = {name: int(explains(probabilities, watched, sigma).sum()) for name, sigma in offered.items()}
        return {"gap": {name: 2 * count - len(watched) for name, count in counts.items()}, "watched": len(watched)}

    return watch
