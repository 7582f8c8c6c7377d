"""One job of a study: it draws bags, trains, and returns metrics. A job that several studies need is run once."""

from __future__ import annotations

from typing import Any, cast

import numpy as np
from torch import nn

from algebra import Algebra, Standardise, Unsatisfiable
from instantiations.common.models import seeded
from instantiations.mipll import protocol
from instantiations.mipll.analysis.choosing import choose_by_histogram
from instantiations.mipll.classifiers import lenet
from instantiations.mipll.data.bags import Bags
from instantiations.mipll.formats import Labelled
from instantiations.mipll.losses.four_terms import Outcomes
from instantiations.mipll.paper.method import Method
from instantiations.mipll.paper.metrics import Sample, classifier_metrics, operator_metrics, paper_metrics
from instantiations.mipll.paper.studies import rivals
from instantiations.mipll.paper.weighting import weigh_operators

BAG_SIZE, CANDIDATES, HELD_OUT = 2, 3, 500


def job(
    images: tuple[Labelled, Labelled], device: str | None, *, kind: str, data: str, **settings: Any
) -> dict[str, Any]:
    """`data` is the images' fingerprint, which keeps the results of two data sets apart."""
    shared = {name: settings.pop(name) for name in ("operator", "bags", "noise", "seed")}
    return getattr(Trial(images, device, **shared), kind)(**settings)


def normalised_lenet(sample: np.ndarray, classes: int) -> nn.Module:
    """The paper names no network. Without batch norm, LeNet often stays at a constant prediction under its loss."""
    layers: list[nn.Module] = [Standardise().measure(sample, reach=5)]
    for layer in lenet(sample.shape[1:], classes).children():
        pooled = isinstance(layer, nn.MaxPool2d)
        layers += [layer, nn.BatchNorm2d(cast(nn.Conv2d, layers[-1]).out_channels)] if pooled else [layer]
    return nn.Sequential(*layers)


class Trial:
    """Training bags from the training images, and clean bags from the test images. Each public method is a job."""

    def __init__(
        self, images: tuple[Labelled, Labelled], device: str | None, operator: str, bags: int, noise: float, seed: int
    ) -> None:
        self.images, self.operator, self.noise = images, operator, noise
        self.classes = int(images[0][1].max()) + 1
        self.options: dict[str, Any] = {"seed": seed, "device": device, "progress": False}
        self.held_out = self._drawn(images[1], HELD_OUT, 0, [seed, 0])
        self.training = self._drawn(images[0], bags, noise, [seed, 1])

    def classifier(self, loss: str, epochs: int) -> dict[str, Any]:
        method, instance = self._trained(loss, epochs)
        return paper_metrics(method, *method.predictions(instance, self.held_out.bags), self.held_out)

    def choice(self, epochs: int, counts: list[int]) -> dict[str, Any]:
        """Train under the true operator for `epochs`, which may be 0; then choose among each count of operators."""
        # The loss without CP leaves the classifier as it was drawn.
        method, instance = self._trained("paper", epochs) if epochs else self._trained("no-cp", 1)
        logits, held_out = (method.predictions(instance, sample.bags)[0] for sample in (self.training, self.held_out))
        found = {}
        for count in counts:
            among = rivals(self.operator, count)
            weights = weigh_operators(self.training.bags, logits, among, self.training.labels, **self.options)
            epoch = weights.settled_at(self.operator)
            found[str(count)] = {
                "selected": weights.operator == self.operator,
                **operator_metrics(held_out.argmax(axis=2), self.held_out, self.operator, among),
                "converged": epoch is not None,
                "convergence_epoch": epoch,
                "weight_margin": weights.margin(self.operator),
            }
        return found

    def histogram(self) -> dict[str, Any]:
        return {"selected": choose_by_histogram(self.training.bags, "auto", self.classes).operator == self.operator}

    def default(self, find_operator: bool) -> dict[str, Any]:
        """This library's own method, which draws its own training bags and sees only their candidate sets."""
        sizes = {"bags": len(self.training.bags), "bag_size": BAG_SIZE, "candidates": CANDIDATES}
        try:
            model = protocol.run(
                self.images, self.operator, noise=self.noise, find_operator=find_operator, **sizes, **self.options
            ).model
        except Unsatisfiable:
            return {"selected": False}
        logits = np.log(model.probabilities(self.held_out.bags).clip(1e-30))
        metrics = classifier_metrics(logits, self.held_out, self.operator)
        metrics |= operator_metrics(logits.argmax(axis=2), self.held_out, self.operator, rivals(self.operator, 3))
        return {"selected": model.operator == self.operator, **metrics} if find_operator else metrics

    def _trained(self, loss: str, epochs: int) -> tuple[Method, Algebra]:
        with seeded(self.options["seed"]):
            network = normalised_lenet(self.training.bags.x[:, 0], self.classes)
        method = Method(loss, self.operator, self.classes, network, [BAG_SIZE])
        return method, method.fit(self.training.bags, self.training.labels, epochs=epochs, **self.options).algebra

    def _drawn(self, data: Labelled, count: int, noise: float, seed: list[int]) -> Sample:
        rng, numbered = np.random.default_rng(seed), (np.arange(len(data[1]))[:, None], data[1])
        plain = protocol.draw_bags(numbered, self.operator, count, BAG_SIZE, 1, self.classes, rng)
        members, labels = plain.x[:, :, 0], plain.s[:, 0].tolist()
        possible = list(Outcomes([self.operator], [BAG_SIZE], self.classes).columns)
        labels = protocol.corrupt(labels, possible, noise, rng) if noise else labels
        sets = protocol.candidate_sets(labels, possible, CANDIDATES, rng)
        return Sample(Bags(data[0][members], sets), labels, data[1][members])
