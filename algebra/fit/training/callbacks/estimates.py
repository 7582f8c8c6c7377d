"""Saying that a fit's loss was estimated, by which method, and how well."""

from __future__ import annotations

from algebra.doubts import Doubt
from algebra.fit.training.batches import sample_rows
from algebra.fit.training.callback import Callback
from algebra.fit.training.trainer import Trainer

_MEASURED_BATCHES = 4
_MOSTLY = 0.5  # of the examples


class Estimates(Callback):
    """`notes["estimates"]` gets an entry for each term that was estimated, measured on some examples at the end."""

    def finish(self, trainer: Trainer) -> None:
        loss, estimates = trainer.loss, trainer.loss.on_examples.estimates()
        for estimate in estimates:
            estimate.log = []
        if estimates:
            with loss.evaluating([trainer.leader]):
                for rows in sample_rows(trainer.problem, _MEASURED_BATCHES):
                    loss.losses(rows)
        if entries := loss.on_examples.estimate_notes():
            trainer.notes["estimates"] = entries
        for estimate in estimates:
            estimate.log = None
        for entry in entries:
            if entry.get("never_met", 0) > _MOSTLY:
                finding = f"in {entry['never_met']:.0%} of the examples no labels that were tried met {entry['term']}"
                remedy = "add smaller or labelled examples, or write the condition as parts joined by &"
                trainer.doubts.append(Doubt("estimate", finding, remedy))
