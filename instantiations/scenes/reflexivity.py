"""Whether a relation holds of an object and itself, which descriptions of distinct objects never say.

An asymmetric relation cannot, so it is false there, whatever the network makes of such a pair. For any other the
network decides. Near its boundary a network is unsure both ways, so only firm evidence counts against asymmetry.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
import torch

from algebra import Apply, Quantified, Result, Term, Var
from instantiations.scenes.descriptions import Descriptions
from instantiations.scenes.network import Predicates

_SCENES, _OBJECTS = 32, 12  # on which a relation is tried
_SURE = 0.9
_OFTEN, _SELDOM = 0.25, 0.03  # of the pairs of which it holds: more than any unsure boundary, and less than most
_WITNESSES, _WITNESS_SHARE = 3, 0.02  # pairs that are described both ways; fewer may be wrong groundings


def asymmetric(descriptions: Descriptions, result: Result, network: Predicates) -> tuple[list[str], list[str]]:
    """The relations that are taken as asymmetric, and those of them for which that is in doubt.

    A relation is neither if it is declared, or if some description applies it to an object and itself.
    """
    relations = {name for name, arity in descriptions.arities.items() if arity == 2} - descriptions.reflexive.keys()
    for term in set(descriptions.terms) if relations else ():
        subterms = term.subterms()
        bound = {part.variable for part in subterms if isinstance(part, Quantified)}
        for part in subterms:
            if isinstance(part, Apply) and (len(set(part.args)) == 1 or bound.intersection(part.args)):
                relations.discard(part.symbol.name)
    if not relations:
        return [], []
    witnessed, found, doubtful = _described_both_ways(descriptions, result), [], []
    for name, (onward, back) in _tried(descriptions, network).items():
        weaker, holding = np.minimum(onward, back), np.count_nonzero(np.maximum(onward, back) > 0.5)
        mutual, sure = np.count_nonzero(weaker > 0.5), np.count_nonzero(weaker > _SURE)
        is_open = mutual > max(_SELDOM * holding, 2 * (len(weaker) - holding))
        has_ties = (
            2 * mutual >= holding or sure >= _OFTEN * holding or (name in witnessed and mutual > _SELDOM * holding)
        )
        if name in relations and not has_ties:
            found.append(name)
            if is_open:
                doubtful.append(name)
    return found, doubtful


def _described_both_ways(descriptions: Descriptions, result: Result) -> set[str]:
    """The relations that true descriptions state in both directions, of enough of the pairs that they state twice."""
    said: dict[str, Counter[tuple[int, int]]] = defaultdict(Counter)
    stated = {term: list(_stated(term)) for term in set(descriptions.terms)}
    for number in np.flatnonzero(result.values > 0.5).tolist():
        example = descriptions.examples[number]
        for name, first, second in stated[descriptions.terms[number]] if example.holds else ():
            places = result.groundings[number]
            said[name][example.objects[places[first]], example.objects[places[second]]] += 1
    return {
        name
        for name, pairs in said.items()
        if sum((b, a) in pairs for a, b in pairs) / 2
        >= max(_WITNESSES, _WITNESS_SHARE * sum(times > 1 for times in pairs.values()))
    }


def _stated(term: Term) -> Iterator[tuple[str, Var, Var]]:
    """The relations among the parts of a conjunction, with their variables."""
    parts = [term]
    while parts:
        part = parts.pop()
        if isinstance(part, Apply) and len(part.args) == 2:
            first, second = part.args
            if isinstance(first, Var) and isinstance(second, Var):
                yield part.symbol.name, first, second
            elif part is first & second:
                parts += part.args


@torch.no_grad()
def _tried(descriptions: Descriptions, network: Predicates) -> dict[str, np.ndarray]:
    """For each relation, its truths `[2, pairs]` in both directions on the pairs of some scenes."""
    scenes = list(dict.fromkeys(example.objects[:_OBJECTS] for example in descriptions.examples))
    chosen = [np.array(scenes[number], int) for number in np.random.default_rng(0).permutation(len(scenes))[:_SCENES]]
    pairs = np.concatenate([scene[np.array(np.triu_indices(len(scene), 1))] for scene in chosen], axis=1)
    if not pairs.size:
        return {}
    rows, places = np.unique(pairs.ravel(), return_inverse=True)
    encoded = network.encode(descriptions.objects[rows]), descriptions.positions[rows]
    truths = network(places, np.roll(places, len(places) // 2), encoded=encoded)
    return {name: both.float().numpy(force=True).reshape(2, -1) for name, both in truths.items()}
