"""A run under a known operator, by the likelihood or by the loss that the option `loss` names."""

from __future__ import annotations

import dataclasses

from instantiations.mipll.data.bags import Bags
from instantiations.mipll.examples import examples_of
from instantiations.mipll.options import PAPER_LOSSES
from instantiations.mipll.runs import Fitted, Runs
from instantiations.mipll.template import Template


def train_by(loss: str, runs: Runs, template: Template, bags: Bags, validation: Bags | None) -> Fitted:
    """A run by one of `options.LOSSES`, under the template's one operator."""
    if loss in PAPER_LOSSES:
        fitted = _by_the_paper(loss, runs, template, bags, validation)
    else:
        from instantiations.mipll.losses.unequal import Relabelling

        callbacks = [Relabelling(loss, template, bags), *runs.options.get("callbacks", ())]
        fitted = runs.train(template, bags, validation, callbacks=callbacks, starts=1, loss=None)
    fitted.result.notes["loss"] = loss
    return fitted


def _by_the_paper(loss: str, runs: Runs, template: Template, bags: Bags, validation: Bags | None) -> Fitted:
    """The paper's loss takes the network's logits as plain numbers. Its weights then fill the classifier's hole."""
    from instantiations.mipll.losses.method import Method

    (operator,), (hole,) = template.operators.values(), template.classifiers
    method = Method(loss, operator, runs.classes, runs.modules[0], list(runs.sizes))
    options = {name: value for name, value in runs.given.items() if name != "loss"}
    trained = method.fit(bags, validation=validation, **options, **runs.stages.next())
    family = template.algebra.holes[hole.name]
    content, weights = family.store({"logits": trained.algebra["logits"]})
    renamed = {**content, **{key: {hole.name: content[key]["logits"]} for key in ("shapes", "conversions")}}
    instance = template.algebra.fill(family.restore(template.algebra, [hole], (renamed, weights)))
    result = template.task.evaluate(examples_of(template, bags), instance)
    result = dataclasses.replace(result, history=trained.history, notes=trained.notes, doubts=trained.doubts)
    return Fitted(template, result, bags, validation)
