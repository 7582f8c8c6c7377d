"""Learning what words mean from descriptions of scenes."""

from __future__ import annotations

import dataclasses
import hashlib
import math
from collections import Counter
from typing import Any

import numpy as np
import torch

from algebra import Apply, Examples, InputError, Neural, Objects, Quantified, Training
from instantiations.common.models import seeded
from instantiations.scenes.contrast import Contrast
from instantiations.scenes.descriptions import Descriptions
from instantiations.scenes.encoders import is_crop
from instantiations.scenes.model import Model, as_seen, looks_like_pixels
from instantiations.scenes.network import Predicates, Thing
from instantiations.scenes.template import Object, Template
from instantiations.scenes.vocabulary import uses

OBJECTIVES = ("contrast", "paper")
TRAINING = Training(learning_rate=6e-3, weight_decay=0.1)
_CROP_STEPS, _VECTOR_STEPS = 1600, 1400
_LEAST_EPOCHS, _MOST_EPOCHS = 6, 400
_BATCH = 100  # descriptions
_SAMPLE = 2000  # objects that set the scale


def fit(
    descriptions: Descriptions,
    *,
    logic: str = "godel",
    objective: str = "contrast",
    encoder: torch.nn.Module | None = None,
    seed: int = 0,
    **options: Any,
) -> Model:
    """Learn every predicate that the descriptions use. Other keywords go to `Task.fit`.

    `encoder` turns a batch of objects into features `[B, F]`; a copy of it is trained. The objective "paper" is the
    mean truth in `logic`, which constant predicates maximise. "contrast" trains on the product of truths in any logic:
    all agree on 0 and 1, but in the others most of a description has no gradient.
    """
    if not isinstance(descriptions, Descriptions):
        raise InputError("fit takes Descriptions(objects, examples), such as read_examples gives")
    if objective not in OBJECTIVES:
        raise InputError(f"unknown objective {objective!r}; choose from {', '.join(OBJECTIVES)}")
    if not isinstance(encoder, torch.nn.Module | None):
        raise InputError("the encoder must be a torch.nn.Module")
    contrasts, pixels = objective == "contrast", looks_like_pixels(descriptions.objects)
    objects, shape = as_seen(descriptions.objects, pixels), list(descriptions.objects.shape[1:])
    network = new_network(descriptions, encoder, seed)
    if not contrasts:
        network.unguard()
    family = Neural(network, rescale=False)
    template = Template(descriptions.arities, family, logic)
    trained = Template(descriptions.arities, family, "product") if contrasts else template

    things = Thing.column(objects, descriptions.positions)
    corpus = Contrast(descriptions, things, abs(hash(seed)), rivals=contrasts)
    settings = _settings(corpus, is_crop(shape), {name: value for name, value in options.items() if value is not None})
    settings.setdefault("loss", corpus.loss if contrasts else corpus.literal_loss)
    if "checkpoint" in settings:  # which cannot look into a Thing, or into the loss
        settings["inputs"] = _digest(descriptions)
    fitted = trained.task.fit(corpus.examples, seed=seed, **settings)

    instance = template.algebra.fill({name: fitted.algebra[name] for name in descriptions.arities})
    scenes = {scene: Objects.of(things, [scene]) for scene in {example.objects for example in descriptions.examples}}
    pairs = zip(descriptions.terms, descriptions.examples, strict=True)
    own = [Examples(term, objects={Object: scenes[example.objects]}) for term, example in pairs]
    result = template.task.evaluate(own, instance, seconds=options.get("seconds"))
    holds = [example.holds for example in descriptions.examples]
    notes = {
        **fitted.notes,
        **{"instantiation": "scenes", "logic": logic, "objective": objective, "own_encoder": encoder is not None},
        **{"arities": descriptions.arities, "groups": descriptions.groups, "shape": shape, "pixels": pixels},
        "brightest": float(objects.max()) / (255 if objects.dtype == np.uint8 else 1) if pixels else 1.0,
        "positions": descriptions.positions.shape[1],
        "irreflexive": _never_on_one_object(descriptions),
        "agreement": float(np.mean((result.values > 0.5) == holds)),
    }
    model = Model(dataclasses.replace(result, history=fitted.history, notes=notes))
    notes["warnings"] = _warnings(model, descriptions, things, corpus.scenes)
    return model


def new_network(descriptions: Descriptions, encoder: torch.nn.Module | None = None, seed: int = 0) -> Predicates:
    """Untrained predicates for these descriptions."""
    rows = _sample(descriptions, 256 if is_crop(descriptions.objects.shape[1:]) else _SAMPLE)
    pixels = looks_like_pixels(descriptions.objects)
    sample = as_seen(descriptions.objects, pixels)[rows], descriptions.positions[rows]
    with seeded(seed):
        return Predicates(descriptions.arities, descriptions.groups, *sample, pixels, encoder)


def _sample(descriptions: Descriptions, size: int) -> np.ndarray:
    """Rows of objects that some scene has."""
    used = np.array(sorted({row for example in descriptions.examples for row in example.objects}))
    if not len(used):
        raise InputError("no scene has an object")
    return np.random.default_rng(0).permutation(used)[:size]


def _digest(descriptions: Descriptions) -> str:
    digest = hashlib.sha256(repr((descriptions.groups, descriptions.examples)).encode())
    for row in (*descriptions.objects, descriptions.positions):
        digest.update(row.tobytes())
    return digest.hexdigest()


def _settings(corpus: Contrast, crops: bool, options: dict[str, Any]) -> dict[str, Any]:
    blocks = int(corpus.blocks[-1]) + 1
    least, most = (scenes // corpus.block_size for scenes in (8, 24 if crops else 96))
    at_once = np.clip(round(_BATCH * blocks / len(corpus.examples)), least, most)
    size = math.ceil(at_once * len(corpus.blocks) / blocks)
    settings = {
        "batch_size": size,
        "learning_rate": TRAINING.learning_rate,
        "weight_decay": TRAINING.weight_decay,
        "starts": 1,
        **options,
    }
    steps = Training(batch_size=settings["batch_size"], together=corpus.blocks).schedule(len(corpus.blocks))[1]
    epochs = math.ceil((_CROP_STEPS if crops else _VECTOR_STEPS) / steps)
    return {"epochs": min(max(_LEAST_EPOCHS, epochs), _MOST_EPOCHS), "together": corpus.blocks, **settings}


def _never_on_one_object(descriptions: Descriptions) -> list[str]:
    """The relations of which no description can speak between an object and itself."""
    relations = {name for name, arity in descriptions.arities.items() if arity == 2}
    for term in set(descriptions.terms) if relations else ():
        subterms = term.subterms()
        bound = {part.variable for part in subterms if isinstance(part, Quantified)}
        for part in subterms:
            if isinstance(part, Apply) and (len(set(part.args)) == 1 or bound.intersection(part.args)):
                relations.discard(part.symbol.name)
    return sorted(relations)


def _warnings(model: Model, descriptions: Descriptions, things: np.ndarray, rivals: int) -> list[str]:
    """Signs that the model does not know what some words mean."""
    found = []
    if rivals < 2:
        found.append("all descriptions are of one scene, so there is no other to contrast it with")
    mentions = Counter(name for example in descriptions.examples for name in dict(uses(example.formula)))
    if rare := [name for name, count in mentions.items() if count < 3]:
        found.append(f"fewer than three descriptions use {_listed(rare)}")
    with torch.no_grad():
        sample = np.array_split(things[_sample(descriptions, _SAMPLE)], 8) if 1 in model.arities.values() else []
        parts = [model.network(part) for part in sample if len(part)]
    truths = {name: torch.cat([part[name] for part in parts]) for name in (parts[0] if parts else ())}
    if constant := [name for name, own in truths.items() if own.min() > 0.5 or (own.max() < 0.5 and mentions[name])]:
        found.append(f"the model says the same of every object for {_listed(constant)}")
    if not descriptions.positions.shape[1] and max(descriptions.arities.values()) > 1 and is_crop(model.shape):
        found.append("no positions are given, so relations see only what their objects look like")
    return found


def _listed(names: list[str]) -> str:
    return ", ".join(names[:8]) + f" and {len(names) - 8} more" * (len(names) > 8)
