"""Saying that a fit's loss was estimated, by which method, and how well."""

from __future__ import annotations

from typing import Any

import numpy as np

from algebra.doubts import Doubt
from algebra.engine.ties import INDEPENDENT
from algebra.errors import brief
from algebra.fit.training.batches import sample_rows
from algebra.fit.training.trainer import Callback, Trainer

_MEASURED_BATCHES = 4
_MOSTLY = 0.5  # of the examples


class Estimates(Callback):
    """`notes["estimates"]` gets an entry for each term that was estimated, measured on some examples at the end."""

    def finish(self, trainer: Trainer) -> None:
        loss, entries = trainer.loss, []
        for term in dict.fromkeys(loss.on_examples.ignoring_ties()):
            entries.append({"term": brief(term), "method": INDEPENDENT, "error_kind": None})
            trainer.notes["estimates"] = entries
        estimates = loss.on_examples.estimates()
        if not estimates:
            return
        for estimate in estimates:
            estimate.log = []
        with loss.evaluating([trainer.leader]):
            for rows in sample_rows(trainer.problem, _MEASURED_BATCHES):
                loss.losses(rows)
        for estimate in estimates:
            entry: dict[str, Any] = {
                "term": brief(estimate.query.term),
                "method": estimate.method,
                "error_kind": estimate.error_kind,
            }
            if estimate.log:
                errors, is_met = np.hstack(estimate.log)
                entry |= {"mean_error": float(errors.mean()), "never_met": float(1 - is_met.mean())}
            entries.append(entry)
            estimate.log = None
            if entry.get("never_met", 0) > _MOSTLY:
                finding = f"in {entry['never_met']:.0%} of the examples no labels that were tried met {entry['term']}"
                remedy = "add smaller or labelled examples, or write the condition as parts joined by &"
                trainer.doubts.append(Doubt("estimate", finding, remedy))
        trainer.notes["estimates"] = entries
