"""How well a model has learned the facts of annotated scenes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from instantiations.scenes.data.annotated import Annotated, Scene
from instantiations.scenes.data.describing import describe
from instantiations.scenes.grounding import ground

if TYPE_CHECKING:
    from instantiations.scenes.model import Model


def score(model: Model, scenes: Annotated, descriptions: int = 15, seed: int = 0) -> dict[str, float]:
    """Shares from 0 to 1, for the words that the model knows.

    Args:
        model: A fitted model.
        scenes: Scenes that it has not seen.
        descriptions: How many fresh ones of each scene are grounded.
        seed: For those descriptions.

    Returns:
        `attribute_accuracy` is how often the truest word of a group is the right one. `balanced_accuracy` is the mean
        of the unary predicates' hit rates on true and on false, at the threshold 0.5. `relation_accuracy` is over pairs
        of different objects. `grounding_accuracy` is how often the only assignment that fits a description is found.

    >>> from instantiations.scenes import draw_scenes, fit
    >>> drawn = draw_scenes(8)
    >>> sorted(score(fit(describe(drawn), epochs=1), drawn, descriptions=0))
    ['attribute_accuracy', 'balanced_accuracy']
    """
    tables = [model.truth(scene.objects, scene.positions) for scene in scenes]
    said, facts = {}, {}
    for name in model.arities.keys() & scenes[0].facts.keys():
        said[name] = np.concatenate([_cells(table[name]) for table in tables])
        facts[name] = np.concatenate([_cells(scene.facts[name]) for scene in scenes])
    right = {name: (said[name] > 0.5) == facts[name] for name in sorted(said)}
    groups = [words for words in scenes.groups.values() if said.keys() >= set(words)]
    shares = {
        "attribute_accuracy": [
            np.mean(np.argmax([said[word] for word in words], 0) == np.argmax([facts[word] for word in words], 0))
            for words in groups
        ],
        "balanced_accuracy": [
            np.mean([hits[side].mean() for side in (facts[name], ~facts[name]) if side.any()])
            for name, hits in right.items()
            if model.arities[name] == 1
        ],
        "relation_accuracy": [hits.mean() for name, hits in right.items() if model.arities[name] > 1],
        "grounding_accuracy": _groundings(model, scenes, tables, descriptions, seed) if descriptions else [],
    }
    return {name: float(np.mean(parts)) for name, parts in shares.items() if parts}


def only_assignment(formula: str, scene: Scene) -> dict[str, int] | None:
    """The assignment that makes the formula true, if there is just one."""
    facts = {name: table[None] for name, table in scene.facts.items()}
    value, found = ground(formula, facts)
    assignment = {name: int(places[0]) for name, places in found.items()}
    if not value[0] or not assignment:
        return None
    facts.update({f"is {name}": (np.arange(len(scene)) == place)[None] for name, place in assignment.items()})
    same = " & ".join(f"`is {name}`[{name}]" for name in assignment)
    return None if ground(f"({formula}) & ~({same})", facts)[0][0] else assignment


def _cells(table: np.ndarray) -> np.ndarray:
    return table if table.ndim == 1 else table[~np.eye(len(table), dtype=bool)]


def _groundings(
    model: Model, scenes: Annotated, tables: list[dict[str, np.ndarray]], count: int, seed: int
) -> list[bool]:
    relations = bool(scenes.relations) and model.arities.keys() >= set(scenes.relations)
    if not model.arities.keys() >= {word for words in scenes.groups.values() for word in words}:
        return []
    owners = np.repeat(np.arange(len(scenes)), [len(scene) for scene in scenes])
    outcomes = []
    for formula, rows, _ in describe(scenes, count, relations=relations, seed=seed).examples:
        if meant := only_assignment(formula, scenes[owners[rows[0]]]):
            truth = {name: table[None] for name, table in tables[owners[rows[0]]].items()}
            found = ground(formula, truth, logic=model.result.notes["logic"])[1]
            outcomes.append(all(found[name][0] == place for name, place in meant.items()))
    return outcomes
