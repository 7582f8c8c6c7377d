"""How the fold weighs a merge. There is one rule for each kind of data.

Evidence is the logarithm of a Bayes factor: how much more probable the labels of two nodes are if they are one state.
Summed over all the merges that make an automaton, it is thus the automaton's marginal likelihood, less a constant.
"""

import math
from typing import NamedTuple

import numpy as np

from instantiations.regular.completion.sketch import Sketch

BIT = 256  # Evidence is a whole number of these parts of a bit.

EQUAL = 0  # Labels are true, so two that differ forbid the merge.
VOTES = 1  # Labels may be wrong. A node's label is the number of votes to accept, less those to reject.
COUNTS = 2  # Traces are drawn at random. A node's label is how many of those that reach it take its left branch.


class Evidence(NamedTuple):
    """A rule, and the table in which it looks up the evidence."""

    rule: int
    table: np.ndarray


def agreements(sketch: Sketch) -> Evidence:
    """EDSM's score: each pair of equal labels counts as one."""
    table = np.ones(max(sketch.label.max(), sketch.output.max(initial=0)) + 1, np.int64)
    table[0] = 0
    return Evidence(EQUAL, table)


def information(sketch: Sketch) -> Evidence:
    """The rule under which a pair of equal labels earns the information that one of them carried."""
    return Evidence(EQUAL, np.ceil(BIT * label_bits(sketch)[1]).astype(np.int64))


def votes(sketch: Sketch, rate: float, accepting: float) -> Evidence:
    """The rule for labels that are flipped at this rate, if a state accepts with the probability `accepting`."""
    most = int(abs(sketch.label).sum())
    lead = np.arange(-most, most + 1) * math.log2((1 - rate) / rate) / 2
    marginal = np.logaddexp2(math.log2(accepting) + lead, math.log2(1 - accepting) - lead)
    return Evidence(VOTES, np.round(BIT * marginal).astype(np.int64))


def branchings(sketch: Sketch, concentration: float) -> Evidence:
    """The rule for random traces, if each branching of a node has a symmetric beta prior with this concentration.

    The table has the logarithms of two rising factorials in turn, for one branch and for both together.
    """
    steps = np.arange(int(sketch.weight.sum()))[:, None] + concentration * np.array([1, 2])
    rising = np.vstack([np.zeros((1, 2)), np.log2(steps).cumsum(axis=0)])
    return Evidence(COUNTS, np.round(BIT * rising).astype(np.int64).ravel())


def label_bits(sketch: Sketch) -> tuple[np.ndarray, np.ndarray]:
    """For each label, how often it occurs and the information in one occurrence. Label 0, the unknown, has neither.

    The label of a transition stands for its input and its output, and is measured against the others of that input.
    """
    counts = np.bincount(sketch.output if len(sketch.output) else sketch.label, minlength=3)
    counts[0] = 0
    rivals = np.full(len(counts), counts.sum())
    if len(sketch.output):
        rivals[sketch.output] = np.bincount(sketch.symbol)[sketch.symbol]
    bits = -np.log2((counts + 1) / (rivals + 2))
    bits[0] = 0
    return counts, bits


def structure_bits(states: int, transitions: int) -> float:
    """The bits that it takes to say where each transition leads. How the states are numbered does not matter."""
    return transitions * math.log2(states) - math.lgamma(states) / math.log(2)


def convincing(automaton: Sketch, examples: Sketch) -> bool:
    """Whether a DFA takes under half as many bits to write down as the labels do, so that it is no chance fit."""
    counts, bits = label_bits(examples)
    needed = structure_bits(automaton.states, automaton.states * len(automaton.alphabet)) + automaton.states
    return bool(2 * needed < counts @ bits)
