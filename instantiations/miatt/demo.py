"""The demo: a simulated crowd labels scikit-learn's handwritten digits."""

from __future__ import annotations

import numpy as np
from sklearn.datasets import load_digits

from instantiations.miatt.evaluation.facts import evaluate
from instantiations.miatt.evaluation.report import Report
from instantiations.miatt.fitting import fit
from instantiations.miatt.model import Model
from instantiations.miatt.reliability.crowds import simulate

_LABELLED = 1200


def run(seed: int, epochs: int | None) -> tuple[dict[str, float], Model, Report]:
    images, digits = load_digits(return_X_y=True)
    order = np.random.default_rng(seed).permutation(len(digits))
    images, (truth, unseen) = images[order], np.split(digits[order], [_LABELLED])
    labels = simulate(truth, "spammers", sources=20, each=4, seed=seed)
    votes = np.zeros((_LABELLED, 10))
    np.add.at(votes, (labels.item, labels.label), 1)
    winners = votes == votes.max(axis=1, keepdims=True)
    model = fit(labels, images, seed=seed, epochs=epochs)
    report = evaluate(model.predict(images), labels)
    accuracies = {
        "single_label_accuracy": labels.label == truth[labels.item],
        "majority_vote_accuracy": winners[np.arange(_LABELLED), truth] / winners.sum(axis=1),
        "accuracy_without_features": list(fit(labels).labels.values()) == truth,
        "accuracy_with_features": list(model.labels.values()) == truth,
        "test_accuracy": model.predict(images[_LABELLED:]) == unseen,
    }
    metrics = {name: float(np.mean(right)) for name, right in accuracies.items()}
    return {**metrics, **{name: report.summary()[name] for name in ("score", "ternary")}}, model, report
