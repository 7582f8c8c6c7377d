"""Finding which of some operators gave the bags their labels, if any did."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from algebra import Algebra, Unsatisfiable
from instantiations.mipll.analysis.choosing import choose_by_histogram
from instantiations.mipll.data.bags import Bags
from instantiations.mipll.discovery.wrong_labels import FEWEST_BAGS, Split, withstand
from instantiations.mipll.layer import explains
from instantiations.mipll.operators import Operator
from instantiations.mipll.runs import Fitted, Runs, read
from instantiations.mipll.template import Template

_LEAST_LEAD = 0.2  # of the way from the best constant guess to all bags
_LEAST_ACCURACY = 0.7  # of instances; in long bags that explains less than the lead above
_NOISE_WITHOUT_TABLE = 0.15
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
    for fitted in _attempts(runs, operators, offered, split, noise):
        explained = fitted.result.notes["held_out_explained"] = float(fitted.explains(split[1]).mean())
        if runs.stopped:
            fitted = max([*tried, fitted], key=_explained)
            fitted.result.notes["unconfirmed"] = True
            return fitted
        if _objection(fitted, explained, split, tried) is None:
            return fitted
        tried.append(fitted)
    best = max(tried, key=_explained)
    raise Unsatisfiable(
        f"no operator fits: the best explains {_explained(best):.0%} of held-out bags ({best.name}), but "
        f"{_objection(best, _explained(best), split, tried)}; list other operators, or try table or grammar"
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
