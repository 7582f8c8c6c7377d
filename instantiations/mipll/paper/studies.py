"""The five studies: their rows, the job behind each row, and the figures that the paper's text gives for it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from instantiations.mipll.options import PAPER_LOSSES

OPERATORS = ("sum", "product", "xor")
METHODS = ("paper", "ours")
RATES = (0.0, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9)
DEFAULT = "our default"

HEADINGS = {
    "paper_bag_accuracy": "paper's BagAcc",
    "bag_accuracy": "BagAcc",
    "constraint": "Constraint",
    "instance_accuracy": "InstAcc",
    "macro_f1": "F1m",
    "bag_minus_constraint": "Bag-Constraint",
    "bag_minus_instance": "Bag-Inst",
    "stuck": "stuck",
    "selected": "OpSelAcc",
    "cons_score": "ConsScore",
    "cons_ratio": "ConsRatio",
    "ratio_margin": "RatioMargin",
    "converged": "ConvRate",
    "convergence_epoch": "ConvEp",
    "weight_margin": "weight margin",
}
_OF_CLASSIFIERS, _OF_OPERATORS, _OF_WEIGHTS = (tuple(HEADINGS)[a:b] for a, b in ((0, 8), (8, 12), (12, 15)))


@dataclass(frozen=True)
class Study:
    title: str
    varied: str
    seeds: int  # the paper's
    metrics: tuple[str, ...]


STUDIES = {
    "ablations": Study("The full loss and its ablations", "loss", 20, _OF_CLASSIFIERS),
    "operator-choice": Study("Choice of the operator", "method", 20, _OF_OPERATORS),
    "weak-classifier": Study("A strong and a weak classifier", "classifier", 20, _OF_CLASSIFIERS),
    "noise": Study("Corrupted bag labels", "method", 10, _OF_OPERATORS),
    "candidate-count": Study("The number of candidate operators", "candidates", 10, ("selected", *_OF_WEIGHTS)),
}


@dataclass(frozen=True)
class Reported:
    """A figure of the paper, and the range of means that we take its words to allow."""

    text: str
    low: float
    high: float


def about(value: float, within: float = 0.02) -> Reported:
    return Reported(f"{value:.2f}", value - within, value + within)


def between(low: float, high: float, within: float = 0.005) -> Reported:
    return Reported(f"{low:g} to {high:g}", low - within, high + within)


def at_least(low: float) -> Reported:
    return Reported(f"≥ {low:g}", low, 1)


def under(high: float) -> Reported:
    return Reported(f"< {high:g}", 0, high)


_CHANCE, _COLLAPSED, _ALWAYS = Reported("chance", 0, 0.25), Reported("collapsed", 0, 0.5), about(1, 0)


@dataclass(frozen=True)
class Row:
    """`job` has all settings but the data and the seed. `part` picks one entry of its result."""

    operator: str
    variant: str
    job: dict[str, Any]
    reported: dict[str, Reported] = field(default_factory=dict)
    part: str | None = None


def rivals(true: str, count: int) -> list[str]:
    """`count` candidates with the true operator among them. Their order does not give it away."""
    order = [*OPERATORS, "max", "min"]
    kept = {true, *[name for name in order if name != true][: count - 1]}
    return [name for name in order if name in kept]


def rows(study: str, operator: str, bags: int, rates: Sequence[float]) -> Iterator[Row]:
    def row(variant: str, kind: str, reported: Any = None, part: str | None = None, **settings: Any) -> Row:
        job = {"kind": kind, "operator": operator, "bags": bags, "noise": 0.0, **settings}
        return Row(operator, variant, job, reported or {}, part)

    def trained(variant: str, reported: dict[str, Reported], count: int) -> Row:
        return row(variant, "choice", reported, str(count), epochs=10, counts=[1, 2, 3, 4, 5])

    if study == "ablations":
        for loss in PAPER_LOSSES:
            yield row(loss, "classifier", _of_ablation(loss, operator), loss=loss, epochs=15)
        yield row(DEFAULT, "default", find_operator=False)
    elif study == "weak-classifier":
        weak = {"paper_bag_accuracy": between(0.45, 0.5), "constraint": under(0.22), "instance_accuracy": under(0.34)}
        yield row("strong", "classifier", _of_ablation("paper", operator), loss="paper", epochs=15)
        yield row("weak", "classifier", weak, loss="paper", epochs=2, bags=max(bags // 10, 1))
    elif study == "operator-choice":
        blind = about(0.2, 0.2) if operator == "product" else at_least(0.95)
        yield trained("trained classifier", {"selected": _ALWAYS}, 3)
        yield row("random classifier", "choice", {"selected": blind}, "3", epochs=0, counts=[3])
        yield row("histogram", "histogram")
        yield row(DEFAULT, "default", find_operator=True)
    elif study == "noise":
        for rate in rates:
            yield row("paper's loss", "choice", _of_noise(rate, operator), "3", noise=rate, epochs=8, counts=[3])
        for rate in rates:
            yield row(DEFAULT, "default", noise=rate, find_operator=False)
    else:
        for count in range(1, 6):
            yield trained(str(count), {"selected": _ALWAYS, "convergence_epoch": between(1, 2)}, count)


def _of_ablation(loss: str, operator: str) -> dict[str, Reported]:
    if loss == "paper":
        instances = Reported("0.44 ± 0.50", 0.2, 0.7) if operator == "xor" else between(0.97, 0.98)
        return {"paper_bag_accuracy": about(0.96), "constraint": about(0.96), "instance_accuracy": instances}
    if loss != "no-cp":
        return {"paper_bag_accuracy": _CHANCE}
    bags = {"sum": {"paper_bag_accuracy": about(0.48)}, "product": {"paper_bag_accuracy": about(0.53)}}
    return {**bags.get(operator, {}), "instance_accuracy": about(0.1), "bag_minus_constraint": between(0.34, 0.47)}


def _of_noise(rate: float, operator: str) -> dict[str, Reported]:
    holds_until, level, falls_by = (0.7, 0.83, 0.8) if operator == "product" else (0.5, 0.85, 0.7)
    if holds_until < rate < falls_by:
        return {}
    return {"cons_ratio": at_least(level) if rate <= holds_until else _COLLAPSED}
