"""The paper's first scenario: the classifier is given, and the operator is chosen among candidates."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from algebra import Listable, Result
from algebra.typing import ColumnLike, Value
from instantiations.mipll.analysis.arguments import checked_ratio, whole
from instantiations.mipll.analysis.hypotheses import Classifier, Interpretation, Predictions
from instantiations.mipll.analysis.imbalance import Group, label_groups
from instantiations.mipll.data.bags import Bags
from instantiations.mipll.layer import lifted
from instantiations.mipll.operators import Operator, Operators, candidates_of, function_of


@dataclass(frozen=True)
class Ranking:
    best: tuple[str, ...]  # every candidate that no other beats

    @property
    def operator(self) -> str | None:
        """The winner, or None if several tie."""
        return self.best[0] if len(self.best) == 1 else None


@dataclass(frozen=True)
class OperatorChoice(Ranking):
    """The metrics are dicts by the candidates' names.

    >>> choose_operator([5, 6], [(2, 3), (2, 3)], ["sum", "max"]).cons_ratio
    {'sum': 0.5, 'max': 0.0}
    """

    interpretations: dict[str, Interpretation]
    result: Result = field(repr=False)

    @property
    def cons_score(self) -> dict[str, int]:
        """|E+| - |E-|"""
        return {name: reading.gap for name, reading in self.interpretations.items()}

    @property
    def cons_ratio(self) -> dict[str, float]:
        """|E+| / N"""
        return {name: reading.ratio for name, reading in self.interpretations.items()}

    @property
    def ratio_margin(self) -> dict[str, float]:
        """ConsRatio less that of the best rival, which is 0 if there is none."""
        ratios = self.cons_ratio
        first, second = sorted([*ratios.values(), 0.0], reverse=True)[:2]
        return {name: ratio - (second if ratio == first else first) for name, ratio in ratios.items()}


@dataclass(frozen=True)
class HistogramChoice(Ranking):
    """What the labels of the bags alone say of each candidate, by name.

    >>> choose_by_histogram([17], ["sum", "max"], bag_size=2).impossible
    {'sum': 0, 'max': 1}
    """

    impossible: dict[str, int]  # bags with a label that the operator cannot produce
    log_likelihood: dict[str, float]  # of the other bags


def choose_operator(bags: Bags | ColumnLike, classifier: Classifier, operators: Operators = "auto") -> OperatorChoice:
    """The candidates that explain the most bags, given the classifier.

    Args:
        bags, classifier: As for `interpret`.
        operators: A list, a dict by name, or "auto" for sum, product, xor, max and min.

    >>> choose_operator([6, 8], [(2, 3), (4, 2)]).operator
    'product'
    """
    named = candidates_of(operators)
    given = Predictions(bags, classifier, named)
    algebra = given.template.algebra
    listed = [(family, holes) for family, holes in algebra.families() if isinstance(family, Listable)]
    fillings = [filling for family, holes in listed for filling in family.candidates(algebra, holes)] or [{}]
    found = {
        name: given.interpretation(name, algebra.fill(filling)) for name, filling in zip(named, fillings, strict=True)
    }
    result = given.template.task.fit(given.examples, ties=True, seconds=math.inf, progress=False)
    winner = found[next(iter(result.chosen.values()), next(iter(named)))]
    return OperatorChoice(tuple(name for name, reading in found.items() if reading.gap == winner.gap), found, result)


def choose_by_histogram(
    bags: Bags | ColumnLike,
    operators: Operators = "auto",
    classes: int = 10,
    *,
    bag_size: int | None = None,
    ratio: ArrayLike | None = None,
) -> HistogramChoice:
    """The baseline that sees no instance: the candidates under which the bags' labels are likeliest.

    `bags` is `Bags`, or just their labels or candidates with `bag_size`. Hidden labels are taken to be independent
    with the shares `ratio`, and false candidates to be drawn uniformly from the operator's other results.

    >>> choose_by_histogram([0, 12, 81], bag_size=2).operator
    'product'
    """
    named, groups = candidates_of(operators), label_groups(bags, bag_size)
    shares = checked_ratio(ratio, whole("classes", classes, 2))
    impossible, fits = dict.fromkeys(named, 0), dict.fromkeys(named, 0.0)
    for group in groups:
        pushed = {name: _pushed_forward(sigma, group[0], shares) for name, sigma in named.items()}
        meant = set().union(*pushed.values())  # a label that no candidate can produce is padding
        for name, chances in pushed.items():
            each = np.array(_log_likelihoods(group, chances, meant))
            impossible[name] += int(group[2][each == -np.inf].sum())
            fits[name] += float(group[2][each > -np.inf] @ each[each > -np.inf])
    fewest = [name for name in named if impossible[name] == min(impossible.values())]
    top = max(fits[name] for name in fewest)
    best = tuple(name for name in fewest if math.isclose(fits[name], top, rel_tol=1e-9, abs_tol=1e-9))
    return HistogramChoice(best, impossible, fits)


def _pushed_forward(operator: Operator, size: int, shares: np.ndarray) -> dict[Value, float]:
    """The log-probability of each bag label."""
    import torch

    layer = lifted(function_of(operator), size, len(shares))
    values, log_probs = layer.distribution(torch.from_numpy(shares).log().repeat(1, size, 1))
    return dict(zip(values, log_probs[0].tolist(), strict=True))


def _log_likelihoods(group: Group, chances: dict[Value, float], meant: set[Value]) -> list[float]:
    found = []
    for candidates in group[1]:
        known = [chances.get(label) for label in candidates & meant]
        if not known or None in known:
            found.append(-math.inf)
        else:
            found.append(np.logaddexp.reduce(np.array(known)) - math.log(math.comb(len(chances) - 1, len(known) - 1)))
    return found
