"""Learning a classifier of features from class labels, with the sources' reliability or under a loss."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from algebra import Doubt, Examples, InputError, Neural, Result, Stream, Training, Var, equal
from algebra.typing import Function, JsonObject, Value
from instantiations.common.models import seeded
from instantiations.miatt import template
from instantiations.miatt.features import Features, logits_of, rows_of_items
from instantiations.miatt.labels import Labels
from instantiations.miatt.names import source_weights
from instantiations.miatt.reliability.confusions import Confusions, log_sum, softmax
from instantiations.miatt.reliability.consensus import Crowd, Crowds, Truths
from instantiations.miatt.training.losses import Loss
from instantiations.miatt.training.networks import Classifier, Reliability

_STEPS = 1500
_TRAINED_ENTRIES = 1 << 22  # of all confusion matrices; past this only those of the busiest sources are trained
_COPIED = 1 << 27  # numbers of the features; more are read as minibatches need them


@dataclass(frozen=True, eq=False)
class Classification:
    """Labels with the features of their items.

    Attributes:
        rows: The row of the features for each labelled item, and then for each gold item that has no label.
        known: For each of `rows`, the position of its gold class, or -1.
    """

    labels: Labels
    features: Features
    rows: np.ndarray
    known: np.ndarray

    @classmethod
    def of(cls, labels: Labels, features: Features, known: np.ndarray, unlabelled: dict[Value, int]) -> Classification:
        """`known` has the gold classes of the labelled items, and `unlabelled` those of others."""
        rows = rows_of_items(labels, features)
        more = features.rows_of([*labels.names.items, *unlabelled])[len(rows) :] if unlabelled else rows[:0]
        if len(more) and more.min() < 0:
            raise InputError(f"the gold item {list(unlabelled)[more.argmin()]!r} is no row of the features")
        return cls(labels, features, np.append(rows, more), np.array([*known, *unlabelled.values()], np.int64))

    def fit(
        self,
        alone: Result,
        predictor: torch.nn.Module | None,
        loss: Loss | None,
        weights: Mapping[Value, float] | None,
        **options: Any,
    ) -> Result:
        """`alone` is the consensus of the labels, where the reliabilities begin. The options go to `Task.fit`."""
        shape, classes = self.features.array.shape[1:], len(self.labels.names.classes)
        notes: JsonObject = {"shape": list(shape), "columns": self.features.columns, "classes": classes}
        notes["own_predictor"] = predictor is not None
        if predictor is None:
            with seeded(options["seed"]):
                predictor = Classifier(math.prod(shape), classes)
            predictor.adapt(self.features, self.rows, classes)
        if options.get("epochs") is None:
            steps = math.ceil(len(self.rows) / (options.get("batch_size") or Training.batch_size))
            options["epochs"] = max(5, math.ceil(_STEPS / steps))
        options.setdefault("starts", 1)
        family = Neural(predictor, rescale=notes["own_predictor"], split=False)
        truths, confusions = alone.algebra["crowd"]().truths, alone.algebra["crowd"]().confusions
        if loss is None:
            result, confusions = self._with_reliability(family, confusions, options)
        else:
            result = self._under_loss(family, loss, weights, options)
        # However it was trained, the stored predictor gives logits.
        task, trained = Crowds().task(family), family.store({"predict": result.algebra["predict"]})
        filling = family.restore(task.algebra, [task.algebra.symbols["predict"]], trained)
        if loss is None:
            truths, values = self._posterior(filling["predict"], confusions)
            result = dataclasses.replace(result, value=float(values.mean()), values=values)
        instance = task.algebra.fill({**filling, "crowd": Crowd(confusions, truths)})
        notes = {**alone.notes, **result.notes, **notes}
        return dataclasses.replace(result, task=task, algebra=instance, notes=notes, examples=None)

    def _inputs(self, items: np.ndarray) -> np.ndarray | Stream:
        rows = self.rows[items]
        if len(rows) * self.features.array[0].size <= _COPIED:
            return self.features.take(rows)
        return Stream(len(rows), lambda batch: self.features.take(rows[batch]))

    def _with_reliability(
        self, family: Neural, start: Confusions, options: dict[str, Any]
    ) -> tuple[Result, Confusions]:
        items, sources, classes = map(len, self.labels.names)
        busiest = np.argsort(-np.bincount(self.labels.source), kind="stable")
        trained = np.sort(busiest[: max(1, _TRAINED_ENTRIES // classes**2)])
        reliability = Neural(Reliability(self.labels, start, trained), rescale=False, split=False)
        task, predict, labelled = template.joint(family, reliability, self.labels.names.classes)
        x, item, gold = template.x, template.item, Var("gold", predict.result)
        has_labels, has_gold = np.arange(len(self.rows)) < items, self.known >= 0
        examples, answers = [], np.array(self.labels.names.classes, object)[self.known]
        for term, chosen in (
            (labelled(item, predict(x)), ~has_gold),
            (labelled(item, gold) & equal(predict(x), gold), has_gold & has_labels),
            (equal(predict(x), gold), ~has_labels),
        ):
            if len(numbers := np.flatnonzero(chosen)):
                columns = {x: self._inputs(numbers), item: numbers, gold: answers[numbers]}
                examples.append(Examples(term, {variable: columns[variable] for variable in term.variables}))
        result = task.fit(examples, **options)
        # Only the probability of `labelled` counts. Any one set of many labels is unlikely, so it is seldom true.
        result.doubts[:] = [doubt for doubt in result.doubts if not doubt.finding.startswith(f"{labelled.name} ")]
        if len(trained) < sources:
            finding = (
                f"only the {len(trained):,} busiest of {sources:,} sources had their reliability trained with the "
                "predictor, and that of the others rests on the labels alone"
            )
            result.doubts.append(Doubt("reliability", finding, "use fewer classes or fewer sources to train them all"))
        matrices = result.algebra["labelled"].module.log_confusions().mT.exp().numpy(force=True)  # type: ignore[attr-defined]
        return result, start.with_matrices(trained, matrices)

    def _under_loss(
        self, family: Neural, loss: Loss, weights: Mapping[Value, float] | None, options: dict[str, Any]
    ) -> Result:
        if not isinstance(loss, Loss):
            raise InputError(f'a loss is a miatt.Loss, such as Loss("dice", "A"), not {loss!r}')
        labels = self.labels
        entries = labels.by_item(len(self.rows))
        targets = np.where(entries < 0, -1, labels.label[entries]).astype(np.int16)
        trust = source_weights(labels.names.sources, weights).astype(np.float32)[labels.source[entries]]
        gold = self.known >= 0  # A gold answer is its item's only target.
        targets[gold], trust[gold] = -1, 1
        targets[gold, 0] = self.known[gold]
        inputs = self._inputs(np.arange(len(self.rows)))
        return dataclasses.replace(loss, categorical=True).fit(family, inputs, targets, trust, **options)

    def _posterior(self, network: Function, confusions: Confusions) -> tuple[Truths, np.ndarray]:
        """Each item's class, by the predictor and all its labels together, and the log-probability of its example."""
        labels, items = self.labels, len(self.labels.names.items)
        logits = logits_of(network, self.features, self.rows)
        joint = confusions.evidence(labels.item, labels.source, labels.label, len(logits))
        joint += logits - log_sum(logits)[:, None]
        classes, known = np.arange(joint.shape[1]), self.known[:, None]
        joint[(known >= 0) & (known != classes)] = -np.inf
        chances = softmax(joint[:items]).T.astype(np.float32)
        return Truths(labels.names, np.broadcast_to(classes[:, None], chances.shape), chances), log_sum(joint)
