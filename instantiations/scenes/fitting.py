"""Learning what words mean from descriptions of scenes."""

from __future__ import annotations

import math
import os
from typing import Any, Unpack

import numpy as np
import torch

from algebra import (
    Budget,
    Doubt,
    Examples,
    FitOptions,
    InputError,
    Neural,
    Objects,
    Training,
    whole_fit,
)
from algebra.typing import PathLike
from instantiations.common.arrays import check_rows, check_white
from instantiations.common.files import naming
from instantiations.common.models import seeded
from instantiations.common.text import listing
from instantiations.scenes.data.annotated import Annotated
from instantiations.scenes.data.describing import describe
from instantiations.scenes.descriptions import Descriptions
from instantiations.scenes.encoders import is_crop
from instantiations.scenes.formats import read_descriptions
from instantiations.scenes.model import Model
from instantiations.scenes.network import Predicates
from instantiations.scenes.reflexivity import asymmetric
from instantiations.scenes.template import Template, Thing
from instantiations.scenes.vocabulary import doubts_about_words

OBJECTIVES = ("contrast", "paper")
TRAINING = Training(learning_rate=6e-3, weight_decay=0.1)
_CROP_STEPS, _VECTOR_STEPS = 1600, 1400
_LEAST_EPOCHS, _MOST_EPOCHS = 6, 400
_BATCH = 100  # descriptions
_BLOCK = 8  # scenes that are contrasted with each other; a minibatch takes whole blocks
_MOST_OF_CROPS, _MOST_OF_VECTORS = 3, 12  # blocks in a minibatch
_MOST_OF_ONE_SCENE = 24  # descriptions in a minibatch
_CROP_SAMPLE, _VECTOR_SAMPLE = 256, 2000  # objects that set the scales


@whole_fit
def fit(
    descriptions: Descriptions | Annotated | PathLike,
    *,
    images: PathLike | None = None,
    logic: str = "godel",
    objective: str = "contrast",
    encoder: torch.nn.Module | None = None,
    augment: bool | None = None,
    seed: int = 0,
    seconds: float | None = None,
    validation: Descriptions | PathLike | None = None,
    **options: Unpack[FitOptions],
) -> Model:
    """Learn every predicate that the descriptions use.

    The scale of pixels is fixed here, from their values and not from their dtype. Crops of whole numbers up to 255
    reach the encoder as 0..1, and all other numbers as they are. The model refuses crops on the other of those scales.

    Args:
        descriptions: `Descriptions` or their file. For annotated scenes or a CLEVR file, descriptions are drawn.
        images: For a CLEVR file, the folder of its images.
        logic: That of the model's values and groundings.
        objective: "contrast", or "paper" for the mean truth alone, which constant predicates maximise.
        encoder: A module from a batch of objects to features `[B, F]`. A copy is trained. `load` needs one like it.
        augment: Whether the objects are pictures that the default encoder may shift and partly hide. It then predicts
            from five slight shifts. By default only those of the shape `[H, W, 3]` are.
        seed: The same seed gives the same run.
        seconds: The time for the whole call.
        validation: Descriptions of other scenes, which choose the epoch whose weights are kept.
        options: Any other keyword of `Task.fit`.

    >>> said = [("red[x]", [0]), ("blue[x]", [1]), ("red[x] & blue[y]", [0, 1])]
    >>> fit(Descriptions(np.eye(2), 2 * said), epochs=30).predict([[1, 0]])["red"] > 0.5
    array([ True])
    """
    budget = Budget.of(seconds)
    if objective not in OBJECTIVES:
        raise InputError(f"unknown objective {objective!r}; choose from {', '.join(OBJECTIVES)}")
    descriptions = _as_descriptions(descriptions, images, seed)
    network = new_network(descriptions, encoder, seed, augment)
    if objective == "paper":
        network.stop_centring()
    template = Template(descriptions.arities, Neural(network, rescale=False, exclusive=descriptions.groups), logic)
    examples = _examples(template, descriptions)
    given = {name: value for name, value in options.items() if value is not None}
    settings = {"contrast": objective == "contrast", **_schedule(descriptions, given)}
    if validation is not None:
        with naming("validation"):
            held_out = _as_descriptions(validation, None if isinstance(validation, Descriptions) else images, seed)
            _check_alike(held_out, descriptions, network.white)
            settings["validation"] = _examples(template, held_out)
    result = template.fit(examples, seed=seed, seconds=budget.seconds_left if budget.limited else None, **settings)

    model, notes = Model(result), result.notes
    notes.update(instantiation="scenes", logic=logic, objective=objective, own_encoder=encoder is not None)
    notes.update(arities=descriptions.arities, groups=descriptions.groups, columns=descriptions.columns)
    notes.update(network.reading, agreement=float(np.mean(result.values > 0.5)))
    strict, notes["doubtfully_strict"] = asymmetric(descriptions, result, model.network)
    notes["reflexive"] = [name for name, holds in descriptions.reflexive.items() if holds]
    notes["irreflexive"] = strict + [name for name, holds in descriptions.reflexive.items() if not holds]
    result.doubts.extend(_doubts(descriptions))
    notes["warnings"] = list(map(str, result.doubts))
    return model


def _examples(template: Template, descriptions: Descriptions) -> list[Examples]:
    things = Thing.column(descriptions.objects, descriptions.positions)
    scenes = {rows: Objects.of(things, [rows]) for rows in {example.objects for example in descriptions.examples}}
    pairs = zip(descriptions.terms, descriptions.examples, strict=True)
    return [template.example(term, scenes[example.objects], example.holds) for term, example in pairs]


def _as_descriptions(given: object, images: PathLike | None, seed: int) -> Descriptions:
    if isinstance(given, str | os.PathLike):
        return read_descriptions(given, images, seed)
    if images is not None:
        raise InputError("images is for a CLEVR scene file")
    if isinstance(given, Annotated):
        return describe(given, relations=bool(given.relations), seed=seed)
    if not isinstance(given, Descriptions):
        raise InputError("fit takes Descriptions(objects, examples), or the path of a file of them")
    return given


def _check_alike(held_out: Descriptions, descriptions: Descriptions, white: int | None) -> None:
    """Refuse objects that the network of the descriptions would misread."""
    check_rows("objects", held_out.objects, descriptions.objects.shape[1:])
    check_rows("positions", held_out.positions, descriptions.positions.shape[1:])
    check_white(held_out.objects, white, "objects, row {}")
    for name, columns in descriptions.columns.items():
        if held_out.columns.get(name, columns) != columns:
            raise InputError(f"the {name} need the columns {listing(columns)}, in that order")


def new_network(
    descriptions: Descriptions, encoder: torch.nn.Module | None = None, seed: int = 0, augment: bool | None = None
) -> Predicates:
    """Untrained predicates for these descriptions, scaled to a sample of the objects that their scenes have."""
    shape = descriptions.objects.shape[1:]
    if not isinstance(encoder, torch.nn.Module | None):
        raise InputError("the encoder must be a torch.nn.Module")
    if augment and (encoder is not None or not is_crop(shape)):
        raise InputError("augment applies to the default encoder of crops, which are at least 6 pixels a side")
    if augment is None:
        augment = encoder is None and is_crop(shape) and shape[2:] == (3,)
    used = np.array(sorted({row for example in descriptions.examples for row in example.objects}))
    if not len(used):
        raise InputError("no scene has an object")
    rows = np.random.default_rng(0).permutation(used)[: _CROP_SAMPLE if is_crop(shape) else _VECTOR_SAMPLE]
    sample = descriptions.objects[rows], descriptions.positions[rows]
    with seeded(seed):
        return Predicates(descriptions.arities, descriptions.groups, *sample, encoder, bool(augment))


def _schedule(descriptions: Descriptions, given: dict[str, Any]) -> dict[str, Any]:
    """The given options of training, with defaults for the others."""
    scenes = len({example.objects for example in descriptions.examples})
    crops, each = is_crop(descriptions.objects.shape[1:]), min(len(descriptions) / scenes, _MOST_OF_ONE_SCENE)
    blocks = np.clip(round(_BATCH / (_BLOCK * each)), 1, _MOST_OF_CROPS if crops else _MOST_OF_VECTORS)
    defaults: dict[str, Any] = {"starts": 1}
    if "optimizer" not in given:
        defaults.update(learning_rate=TRAINING.learning_rate, weight_decay=TRAINING.weight_decay)
    if "loader" not in given:
        defaults["batch_size"] = size = given.get("batch_size", math.ceil(blocks * _BLOCK * each))
        steps = Training(batch_size=size).schedule(len(descriptions))[1]
        epochs = math.ceil((_CROP_STEPS if crops else _VECTOR_STEPS) / steps)
        defaults["epochs"] = min(max(_LEAST_EPOCHS, epochs), _MOST_EPOCHS)
    return defaults | given


def _doubts(descriptions: Descriptions) -> list[Doubt]:
    arities = descriptions.arities
    doubts = list(
        doubts_about_words([example.formula for example in descriptions.examples], list(arities), descriptions.groups)
    )
    if max(arities.values()) > 1 and not descriptions.positions.shape[1] and is_crop(descriptions.objects.shape[1:]):
        finding = "no positions are given, so relations see only what their objects look like"
        doubts.append(Doubt("no positions", finding, "give `positions` if a relation is about places"))
    return doubts
