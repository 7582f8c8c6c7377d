"""The search for an automaton whose labels may be wrong.

Each label is taken to be flipped independently, at one rate. An explanation of the labels is an automaton and the
exceptions to it, and the best one is the shortest to write down.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from algebra import Budget
from algebra.typing import Stored
from instantiations.regular.automata.dfa import DFA
from instantiations.regular.completion.facts import ACCEPT, REJECT
from instantiations.regular.completion.prefix_tree import Completion
from instantiations.regular.completion.sketch import Sketch
from instantiations.regular.merging.evidence import structure_bits, votes
from instantiations.regular.merging.posterior import Candidate, Merger

DECISIVE = 10.0  # bits, or odds of a thousand to one
MAX_RATE = 1 / 3  # An automaton that is wrong more often is taken for a rough model, not for the truth.

_RATES = (0.08, 0.2, 0.02)  # These are assumed in turn until an explanation gives an estimate.
_SHARES = (0.25, 1.0, 0.5)  # Then these shares of the estimate are.
_CLUSTERED = 0.1  # the share of the exceptions' bits that a rate for each state may save
_FIRST_WIDTH, _MAX_WIDTH = 8, 2048
_PATIENCE = 3  # neighbours for each transition
_BITS_FOR_TRANSITION = 25  # About so many bits of labels are needed to pin down a transition.
# Work, for each node of the prefix tree: of a greedy pass, a first beam, and the first local searches.
_GREEDY_FOR_NODE, _BEAM_FOR_NODE, _FIRST_SPELL_FOR_NODE, _WORK_FOR_NODE = 30, 300, 50, 1000


class Explanation(NamedTuple):
    """An automaton whose states follow their majority, and the labels that it contradicts."""

    automaton: Sketch
    errors: int
    bits: float  # of both
    credible: bool  # whether it explains much for its size, and its errors look like chance

    def dfa(self) -> DFA:
        found = self.automaton
        return DFA.from_arrays(found.alphabet, found.label > 0, found.source, found.symbol, found.target)


class Labels:
    """Labelled words as votes. `rate` is that of wrong labels, if it is known."""

    def __init__(self, completion: Completion, rate: float | None) -> None:
        self.words, self.rate = completion.facts.words, rate
        self.accepted = completion.facts.kind[completion.facts.fact_of] == ACCEPT
        self.count, accepted = len(self.accepted), int(self.accepted.sum())
        self.share = (accepted + 1) / (self.count + 2)
        self.unexplained_bits = _coin_bits(np.array([self.count]), np.array([accepted]))
        self._completion = completion

    @cached_property
    def sketch(self) -> Sketch:
        """The prefix tree, labelled with the votes to accept less those to reject."""
        tree, ends = self._completion.sketch, self._completion.state[self._completion.node]
        lead = np.bincount(ends, np.where(self.accepted, 1, -1), tree.states).astype(np.int32)
        return dataclasses.replace(tree, label=lead)

    def spares_repeats(self, explanation: Explanation) -> bool:
        """Whether repeated words are evidence against an explanation, given that no word has both labels.

        Wrong labels would hit those words too. Only a credible explanation may suppose that the wrong ones were copied.
        """
        repeated = np.bincount(self._completion.node)[self._completion.node] > 1
        wrong = explanation.dfa().accepts(self.words) != self.accepted
        lines, errors = np.bincount(repeated, minlength=2), np.bincount(repeated, wrong, 2)
        if not explanation.credible and lines[1] * explanation.errors > DECISIVE * self.count:
            return True
        rarer = errors[1] * lines[0] < errors[0] * lines[1]
        return bool(rarer) and _coin_bits(lines, errors) + DECISIVE < _coin_bits(lines.sum()[None], errors.sum()[None])

    def exception_bits(self, errors: int) -> float:
        """The bits that name the wrong labels. An unknown number of them is k with probability 1 / (k+1)(k+2)."""
        if self.rate is not None:
            return -errors * math.log2(self.rate) - (self.count - errors) * math.log2(1 - self.rate)
        subsets = math.lgamma(self.count + 1) - math.lgamma(errors + 1) - math.lgamma(self.count - errors + 1)
        return subsets / math.log(2) + math.log2((errors + 1) * (errors + 2))

    def exact_bits(self, states: int, transitions: int) -> float:
        """The length of an explanation without exceptions."""
        return structure_bits(states, transitions) + states + self.exception_bits(0)

    def explanation(self, automaton: Sketch) -> Explanation:
        """Judge an automaton that is labelled with votes."""
        accepts = automaton.label > 0
        edges = automaton.source, automaton.symbol, automaton.target
        ending = np.bincount(DFA.from_arrays(automaton.alphabet, accepts, *edges).run(self.words), None, len(accepts))
        wrong = (ending - abs(automaton.label)) // 2
        errors, size = int(wrong.sum()), structure_bits(automaton.states, len(automaton.source)) + automaton.states
        exceptions = self.exception_bits(errors)
        # The errors of an automaton that is only roughly right gather in some states. Wrong labels do not, though
        # one label may be wrong more often than the other.
        by_label = _coin_bits(np.bincount(accepts, ending), np.bincount(accepts, wrong))
        clustered = by_label - _coin_bits(ending, wrong) > DECISIVE + _CLUSTERED * by_label
        compresses = 2 * size + DECISIVE < self.unexplained_bits - exceptions
        credible = compresses and not clustered and errors <= MAX_RATE * self.count
        return Explanation(automaton, errors, size + exceptions, credible)


@dataclass
class _Schedule:
    rounds: int = 0
    idle: int = 0  # rounds since the last gain


class NoisySearch:
    """A resumable search for the shortest explanation. Each round is a wider beam, and local searches.

    `patience` is how many rounds may bring no gain while no explanation is credible. `guide` has transitions to begin
    with.
    """

    def __init__(self, labels: Labels, budget: Budget, seed: int, patience: int, guide: DFA | None = None) -> None:
        self.labels, self._budget, self._seed, self._patience = labels, budget, seed, patience
        self._sketch, self._at = labels.sketch, _Schedule()
        first = self._merger(labels.rate or _RATES[2]).along(guide) if guide else self._merger(_RATES[0]).greedy()
        self.best = labels.explanation(first.automaton)

    def probe(self, work: float) -> None:
        """Spend about so much work on looking for signs of wrong labels."""
        random = np.random.default_rng(self._seed)
        if work > _GREEDY_FOR_NODE * self._sketch.states:
            self._enter(self._merger(_RATES[0]).greedy())
            if not self.best.credible:
                self._enter(self._merger(_RATES[1]).greedy())
        width = _FIRST_WIDTH
        while work > _BEAM_FOR_NODE * self._sketch.states and not self.best.credible and not self._budget.spent:
            merger = self._merger(_RATES[0], work)
            self._enter(merger.improved(merger.beam(width, self._most_states() / 2), random, _PATIENCE))
            work, width = work - merger.work, min(4 * width, _MAX_WIDTH)
        self._polish(self.best, random, work)

    def steps(self) -> Iterator[None]:
        while self._at.idle < (len(_SHARES) if self.best.credible else self._patience) and self.best.errors:
            if not self._budget.spent:
                self._round()
            yield

    def state(self) -> Stored:
        return dataclasses.asdict(self._at), self.best.automaton.arrays

    def restore(self, stored: Stored) -> None:
        self._at = _Schedule(**stored[0])
        self.best = self.labels.explanation(dataclasses.replace(self._sketch, **stored[1]))  # type: ignore[arg-type]

    def _round(self) -> None:
        at, before = self._at, self.best
        random = np.random.default_rng([self._seed, at.rounds])
        work = _WORK_FOR_NODE * self._sketch.states * (1 if before.credible else 2**at.rounds)
        self._polish(self.best, random, work)
        if not self.best.errors:
            return
        if self.best.credible:  # Its own errors inflate the estimate, and a high rate would hide them.
            rate = self.labels.rate or self._estimated_rate(self.best) * _SHARES[at.rounds % len(_SHARES)]
            expected = self.best.automaton.states * random.uniform(1.25, 2)
        else:
            rate = self.labels.rate or _RATES[at.rounds % len(_RATES)]
            expected = self._most_states() * random.uniform(0.3, 1)
        merger = self._merger(rate, 2 * work)
        found = merger.beam(min(_FIRST_WIDTH << at.rounds, _MAX_WIDTH), expected)
        merger.work_limit = merger.work + work / 2
        self._polish(self._enter(merger.improved(found, random, _PATIENCE)), random, work / 2)
        if not self._budget.spent:
            gain = 1.0 if self.best.credible else max(DECISIVE, 0.02 * before.bits)
            at.rounds, at.idle = at.rounds + 1, 0 if self.best.bits < before.bits - gain else at.idle + 1

    def _polish(self, current: Explanation, random: np.random.Generator, work: float) -> None:
        """Search near an explanation, in spells between which the rate is estimated again, while it has errors."""
        spell = _FIRST_SPELL_FOR_NODE * self._sketch.states
        while work > 0 and current.errors:
            merger = self._merger(self._estimated_rate(current))
            start = merger.along(current.automaton)
            merger.work_limit = merger.work + min(spell, work)
            current = self._enter(merger.improved(start, random, _PATIENCE))
            if merger.work <= merger.work_limit:  # It is a local optimum, or time has run out.
                return
            work, spell = work - merger.work, 2 * spell

    def _most_states(self) -> float:
        return max(16, self.labels.unexplained_bits / _BITS_FOR_TRANSITION / max(len(self._sketch.alphabet), 1))

    def _estimated_rate(self, found: Explanation) -> float:
        return self.labels.rate or min((found.errors + 0.5) / (self.labels.count + 1), MAX_RATE)

    def _merger(self, rate: float, work: float = math.inf) -> Merger:
        return Merger(self._sketch, votes(self._sketch, rate, self.labels.share), self._budget, work)

    def _enter(self, candidate: Candidate) -> Explanation:
        found = self.labels.explanation(candidate.automaton)
        if found.bits < self.best.bits:
            self.best = found
        return found


def has_only_labels(completion: Completion) -> bool:
    """Whether every example is `accept` or `not accept`."""
    return bool(np.isin(completion.facts.kind, (ACCEPT, REJECT)).all())


def _coin_bits(tosses: np.ndarray, heads: np.ndarray) -> float:
    """The bits of the tosses of some coins, each of unknown bias under Jeffreys' prior."""
    nats = sum(
        math.lgamma(count + 1) + math.log(math.pi) - math.lgamma(up + 0.5) - math.lgamma(count - up + 0.5)
        for count, up in zip(tosses.tolist(), heads.tolist(), strict=True)
    )
    return nats / math.log(2)
