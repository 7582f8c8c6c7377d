"""Examples whose label is wrong: training in spite of them, how many there are, and which.

With some probability an example's label is drawn at random, and the example then holds only by luck. So its likelihood
is `(1 - share) P + share luck`, and one that the networks find far less probable than luck stops pulling at them.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from algebra.doubts import Doubt
from algebra.engine.corpus import Corpus, Shape
from algebra.errors import InputError
from algebra.fit.training.callback import Callback
from algebra.fit.training.likelihoods import tempered
from algebra.fit.training.losses import Mixture
from algebra.fit.training.noise_rates import RATES, Estimate, RandomLabels, corrected, estimate, rate_likelihoods
from algebra.fit.training.symmetries import anchors_among, labelled_directly
from algebra.fit.training.trainer import Trainer
from algebra.typing import JsonObject

_FIRST_RATE = 0.2  # assumed until there is an estimate, since early training is when labels get learned by heart
_ESTIMATED_AT = (0.2, 0.3, 0.4, 0.55, 0.7)  # shares of training; at the last, the withheld examples join the others
_SHARES = (0.01, 0.95)  # the least and the most that training assumes
_SAMPLE = 1024  # examples
_WITHHELD, _FEWEST_WITHHELD = 0.2, 40  # a share of the examples, and a number
_LEAST_HIDDEN, _USUALLY_HIDDEN = 0.01, 0.25  # by heart: a rate, and a share of the rate that is seen
_BY_HEART = 0.05  # the hidden rate that is worth a doubt
_SURE = -0.7  # the log-probability of an example that more likely holds than not


class WrongLabels(Callback):
    """The option `noise`. A few anchors among many other examples are trusted.

    Wrong labels that the network has learned by heart show only on examples that it has not seen. Those are the
    validation examples. Without any, "auto" withholds a fifth of the examples for most of the run.

    It ends with the notes "noise", "suspects" and "suspect_probabilities", and with the same three for the validation
    examples under "held_out". The note "luck" says how often an example holds if its label is random.

    Attributes:
        rate: What training assumes.
        early: The estimate when little was known by heart. How far it has fallen since shows how much may be hidden.
        unseen: The latest `rate_likelihoods` of the withheld or the validation examples.
    """

    def __init__(self, validation: Corpus | None) -> None:
        self.validation, self.estimates, self.rate = validation, 0, 0.0
        self.early: float | None = None
        self.unseen: np.ndarray | None = None
        self.luck: dict[Shape, float] = {}  # as logarithms

    def prepare(self, trainer: Trainer) -> None:
        self.loss, self.corpus, options = trainer.loss, trainer.problem.corpus, trainer.options
        if not self.loss.on_examples.is_likelihood.all() or options.loss is not None:
            raise InputError("the option noise needs Boolean terms over classifiers, and no `loss` of your own")
        trusted = anchors_among(labelled_directly(trainer.problem), trainer.epoch_steps)
        self.rows = np.setdiff1d(np.arange(len(self.corpus)), trusted)
        self.trusted = {self.corpus.shapes[number] for number in self.corpus.shape_of[trusted]}
        order = np.random.default_rng(trainer.problem.seed).permutation(self.rows)
        count = min(int(_WITHHELD * len(order)), _SAMPLE)
        if options.noise != "auto" or self.validation is not None or options.loader or count < _FEWEST_WITHHELD:
            count = 0
        self.withheld, self.sample = np.sort(order[:count]), np.sort(order[count:][:_SAMPLE])
        self._assume(_FIRST_RATE if options.noise == "auto" else float(options.noise or 0))

    @functools.cached_property
    def random_labels(self) -> RandomLabels:
        return RandomLabels(self.loss.problem.task, self.corpus, self.sample)

    def before_step(self, trainer: Trainer) -> None:
        noise = trainer.options.noise
        due = sum(trainer.done >= share for share in (_ESTIMATED_AT if noise == "auto" else _ESTIMATED_AT[:1]))
        if noise and due > self.estimates:
            self.estimates = due
            trainer.processes.follow_first(self.loss.buffers())
            found = self._estimate(self.corpus, self.sample, trainer.leader)
            self.early = max(found.rate, 0 if noise == "auto" else self.rate) if self.early is None else self.early
            if noise == "auto":
                self._look_at_unseen(trainer.leader, found.way)
                rate = trainer.processes.added(np.array([self._corrected(found.rate)]))[0] / trainer.processes.size
                self._assume(float(rate) or _SHARES[0])
        if len(self.withheld) and self.estimates < len(_ESTIMATED_AT):
            batch = np.asarray(trainer.batch)
            kept = batch[~np.isin(batch, self.withheld)]
            trainer.batch = kept if len(kept) else self.sample[: len(batch)]

    def finish(self, trainer: Trainer) -> None:
        if not trainer.notes["finished"]:  # a half-trained network is no judge of labels
            return
        found = self._estimate(self.corpus, self.rows, trainer.leader)
        trainer.notes.update(_review(found, self.rows), luck=found.luck)
        if self.validation is not None:
            rows = np.arange(len(self.validation))
            trainer.notes["held_out"] = _review(self._estimate(self.validation, rows, trainer.leader), rows)
            self.unseen = None
            if trainer.notes["held_out"]["noise"] > found.rate + RATES[1]:
                self._look_at_unseen(trainer.leader, found.way)
        trainer.notes["noise"] = rate = self._corrected(found.rate)
        if rate > found.rate + _BY_HEART:
            finding = f"about {rate:.0%} of the labels are wrong, but the network has learned all but {found.rate:.0%}"
            remedy = f"it hides those from `suspects`; give noise={rate:.2f}, fewer `epochs` or a smaller network"
            trainer.doubts.append(Doubt("memorised labels", finding + " by heart", remedy))

    def _estimate(self, corpus: Corpus, rows: np.ndarray, start: int) -> Estimate:
        log_probs, usual = tempered(self.loss, corpus, rows, start), self._log_luck(corpus)[corpus.shape_of[rows]]
        if log_probs[0].min() > _SURE:  # no label is in question, however labels go wrong
            return estimate(log_probs, usual[None])
        return estimate(log_probs, self.random_labels.log_luck(corpus, rows, usual))

    def _look_at_unseen(self, start: int, way: int) -> None:
        corpus, rows = self.corpus, self.withheld
        if self.validation is not None:
            corpus, count = self.validation, len(self.validation)
            rows = np.linspace(0, count - 1, min(count, _SAMPLE), dtype=int)
        if len(rows):
            log_luck = self.random_labels.log_luck(corpus, rows, self._log_luck(corpus)[corpus.shape_of[rows]])
            self.unseen = rate_likelihoods(tempered(self.loss, corpus, rows, start), log_luck[way])

    def _corrected(self, rate: float) -> float:
        if self.unseen is None:
            return rate
        hidden = _USUALLY_HIDDEN * rate if self.early is None else max(self.early - rate, 0)
        return corrected(rate, self.unseen, _LEAST_HIDDEN + hidden)

    def _log_luck(self, corpus: Corpus) -> np.ndarray:
        """For each shape, how probable its examples are on average under networks that ignore their inputs."""
        if not self.luck:
            starts = {self.loss.candidate_of(start): start for start in self.loss.alive}
            rows = self.sample[:: max(1, len(starts) // 4)]
            blind = np.concatenate([tempered(self.loss, self.corpus, rows, start, [0.0]) for start in starts.values()])
            blind = blind[np.isfinite(blind).sum(axis=1).argmax()]  # one luck for all, or they would not compare
            self.usual, shapes = _log_mean(blind), self.corpus.shape_of[rows]
            self.luck = {self.corpus.shapes[number]: _log_mean(blind[shapes == number]) for number in np.unique(shapes)}
        found = np.array([self.luck.get(shape, self.usual) for shape in corpus.shapes])
        return np.where(np.isfinite(found), found, max(self.usual, -700))

    def _assume(self, rate: float) -> None:
        self.rate = rate
        if rate:
            self._log_luck(self.corpus)
            self.loss.mix(self._mixture)

    def _mixture(self, corpus: Corpus) -> Mixture:
        share = np.clip(self.rate / max(-np.expm1(self.usual), 1e-9), *_SHARES)
        trusted = np.array([shape in self.trusted for shape in corpus.shapes])
        floors = np.log(share) + self._log_luck(corpus)
        return Mixture(np.where(trusted, 0, np.log1p(-share)), np.where(trusted, -1e4, floors))

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("estimates", "rate", "early", "unseen")}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._assume(state["rate"])


def _review(found: Estimate, rows: np.ndarray) -> JsonObject:
    order = np.argsort(-found.wrong, kind="stable")[: np.count_nonzero(found.wrong > 0.5)]
    return {"noise": found.rate, "suspects": rows[order].tolist(), "suspect_probabilities": found.wrong[order].tolist()}


def _log_mean(logs: np.ndarray) -> float:
    return float(np.logaddexp.reduce(logs) - np.log(len(logs)))
