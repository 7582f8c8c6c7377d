"""Examples whose label is wrong: training in spite of them, how many there are, and which.

With some probability an example's label is drawn at random, and the example then holds only by luck. So its likelihood
is `(1 - share) P + share luck`, and one that the networks find far less probable than luck stops pulling at them.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from algebra.doubts import Doubt
from algebra.engine.corpus import Corpus, Shape
from algebra.errors import InputError
from algebra.fit.training.likelihoods import calibrate, tempered
from algebra.fit.training.losses import Mixture
from algebra.fit.training.symmetries import anchors_among, labelled_directly
from algebra.fit.training.trainer import Callback, Trainer

_FIRST_RATE = 0.2  # assumed until there is an estimate, since early training is when labels get learned by heart
_ESTIMATED_AT = (0.2, 0.3, 0.4, 0.55, 0.7)  # shares of training
_SHARES = (0.01, 0.95)  # the least and the most that training assumes
_SAMPLE = 1024  # examples
_BY_HEART = 0.05  # the rate by which held-out examples may seem worse, beside what chance explains


class WrongLabels(Callback):
    """The option `noise`. A few anchors among many other examples are trusted.

    It ends with the notes "noise", "suspects" and "suspect_probabilities", and with the same three for the validation
    examples under "held_out". The note "luck" says how often an example holds if its label is random.
    """

    def __init__(self, validation: Corpus | None) -> None:
        self.validation, self.estimates, self.rate = validation, 0, 0.0
        self.luck: dict[Shape, float] = {}  # as logarithms

    def prepare(self, trainer: Trainer) -> None:
        self.loss, self.corpus, options = trainer.loss, trainer.problem.corpus, trainer.options
        if not self.loss.on_examples.is_likelihood.all() or options.loss is not None:
            raise InputError("the option noise needs Boolean terms over classifiers, and no `loss` of your own")
        trusted = anchors_among(labelled_directly(trainer.problem), trainer.epoch_steps)
        self.rows = np.setdiff1d(np.arange(len(self.corpus)), trusted)
        self.trusted = {self.corpus.shapes[number] for number in self.corpus.shape_of[trusted]}
        self.sample = np.sort(np.random.default_rng(trainer.problem.seed).permutation(self.rows)[:_SAMPLE])
        self._assume(_FIRST_RATE if options.noise == "auto" else float(options.noise or 0))

    def before_step(self, trainer: Trainer) -> None:
        due = sum(trainer.done >= share for share in _ESTIMATED_AT)
        if trainer.options.noise == "auto" and due > self.estimates:
            self.estimates = due
            trainer.processes.follow_first(self.loss.buffers())
            rate = self._estimate(self.corpus, self.sample, trainer.leader)[0]
            self._assume(float(trainer.processes.added(np.array([rate]))[0]) / trainer.processes.size or _SHARES[0])

    def finish(self, trainer: Trainer) -> None:
        if not trainer.notes["finished"]:  # a half-trained network is no judge of labels
            return
        trainer.notes.update(self._review(self.corpus, self.rows, trainer.leader), luck=float(np.exp(self.usual)))
        if self.validation is None:
            return
        trainer.notes["held_out"] = self._review(self.validation, np.arange(len(self.validation)), trainer.leader)
        rate, held = trainer.notes["noise"], trainer.notes["held_out"]["noise"]
        if held > rate + _BY_HEART + 3 * np.sqrt(held / len(self.validation)):
            finding = f"{held:.0%} of the held-out labels seem wrong, but {rate:.0%} of those that were trained on"
            remedy = f"the network may know wrong labels by heart; give noise={held:.2f}, or fewer `epochs`"
            trainer.doubts.append(Doubt("memorised labels", finding, remedy))

    def _review(self, corpus: Corpus, rows: np.ndarray, start: int) -> dict[str, Any]:
        rate, wrong = self._estimate(corpus, rows, start)
        order = np.argsort(-wrong, kind="stable")[: np.count_nonzero(wrong > 0.5)]
        return {"noise": rate, "suspects": rows[order].tolist(), "suspect_probabilities": wrong[order].tolist()}

    def _estimate(self, corpus: Corpus, rows: np.ndarray, start: int) -> tuple[float, np.ndarray]:
        """The share of wrong labels, and for each row the probability that its label is one of them."""
        log_luck, log_probs = self._log_luck(corpus)[corpus.shape_of[rows]], tempered(self.loss, corpus, rows, start)
        found = calibrate(log_probs, log_luck)
        is_random = found.share * np.exp(log_luck - found.log_probs)
        return found.share * float(-np.expm1(log_luck).mean()), is_random * -np.expm1(
            log_probs[found.power].clip(max=0)
        )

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
        return {"estimates": self.estimates, "rate": self.rate}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.estimates = state["estimates"]
        self._assume(state["rate"])


def _log_mean(logs: np.ndarray) -> float:
    return float(np.logaddexp.reduce(logs) - np.log(len(logs)))
