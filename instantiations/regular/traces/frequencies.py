"""Deterministic probabilistic automata, by merging the states whose futures are distributed alike."""

import math

import numpy as np

from algebra import Budget
from instantiations.regular.automata.dfa import DFA
from instantiations.regular.automata.words import Words
from instantiations.regular.completion.prefix_tree import PrefixTree
from instantiations.regular.completion.sketch import Sketch
from instantiations.regular.merging.evidence import branchings
from instantiations.regular.merging.posterior import Merger
from instantiations.regular.traces.mixtures import Counted

_CONCENTRATION = 0.25  # of each branching's prior; below 1 it expects many that go only one way
_GREEDY_WORK, _GREEDY_FOR_NODE = 300_000_000, 200  # Without a budget, a greedy pass hurries to its end after this.
_PATIENCE = 2  # neighbours for each transition


def merged(words: Words, work: float, budget: Budget, random: np.random.Generator) -> DFA:
    """The transitions of the most probable automaton that one greedy pass and so much local search find."""
    merger = _merger(words, budget)
    found = merger.greedy()
    merger.work_limit = merger.work + work
    return _skeleton(merger.improved(found, random, _PATIENCE).automaton)


def extended(skeleton: DFA, words: Words, budget: Budget) -> DFA:
    """The same automaton, with the transitions that further words need."""
    if (skeleton.run(words) >= 0).all():
        return skeleton
    return _skeleton(_merger(words, budget).along(skeleton).automaton)


def counted(skeleton: DFA, words: Words) -> Counted:
    """How often the words take each transition. They must all stay within the automaton."""
    stops, uses = np.bincount(skeleton.run(words), minlength=skeleton.states), skeleton.uses(words)
    singles = np.bincount(skeleton.source, uses == 1, skeleton.states) + (stops == 1)
    return Counted(stops.astype(float), singles, skeleton.source, skeleton.symbol, skeleton.target, uses.astype(float))


def _merger(words: Words, budget: Budget) -> Merger:
    tree = PrefixTree.of(words)
    ending = np.bincount(tree.node, minlength=len(tree.parent))
    sketch = tree.sketch(words.alphabet, ending, ending)
    limit = math.inf if budget.limited else _GREEDY_WORK + _GREEDY_FOR_NODE * sketch.states
    return Merger(sketch, branchings(sketch, _CONCENTRATION), budget, limit)


def _skeleton(merged: Sketch) -> DFA:
    return DFA.from_arrays(merged.alphabet, merged.label > 0, merged.source, merged.symbol, merged.target)
