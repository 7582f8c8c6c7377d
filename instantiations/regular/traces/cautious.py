"""Merging for machines with outputs, which puts off the merges that the data have not yet tested well.

Two states of a protocol often differ only on a few long continuations, so merging them meets no conflict at first. Once
the loops of both are folded in, far more traces test each continuation. So a merge into another state may wait for the
lighter decisions, and so may one that has rivals. Which suits a system cannot be known, so each policy is tried.

Where the evidence is weak, a transition is expected to do what others with the same input and output did: most loop,
or lead to one state such as a closed connection.
"""

import dataclasses
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from algebra import Budget
from algebra.typing import Stored
from instantiations.regular.automata.compiled import kernel, signed, subroutine
from instantiations.regular.completion.sketch import Sketch
from instantiations.regular.merging.evidence import BIT, information
from instantiations.regular.merging.fold import (
    DEPTH,
    FAILED,
    FLAGS,
    LABEL,
    PROMOTE,
    REDS,
    WEIGHT,
    WORK,
    Fold,
    decide,
    list_blues,
    retract,
)
from instantiations.regular.merging.posterior import Candidate, Merger

_PRIOR_WEIGHT = 3.0  # Agreeing outputs are not independent, so their evidence is overstated.
_OTHER_LABEL, _LOOP = 0.03, 0.5  # the precedent that a transition with another label sets, and that of a loop a priori
_AGREEMENT = 0.002  # Two passes whose lengths differ by this share of the evidence need no third.
_PASSES_IN_ROUND, _NEIGHBOURS_IN_ROUND, _IDLE_ROUNDS = 6, 150, 3


class Policy(NamedTuple):
    """Which merges wait, and for what: a blue state that waits has its weight divided, but not below a floor."""

    rivalled: bool  # those of a blue state that fits several red ones
    crossing: bool  # those that are no loop
    divisor: float
    floor: float  # as a share of all outputs


POLICIES = (Policy(False, True, 100.0, 0.006), Policy(True, False, 4.0, 0.0), Policy(True, True, 100.0, 0.006))


class CautiousMerger(Merger):
    """A merger whose greedy passes follow a `policy`."""

    def __init__(self, sketch: Sketch, budget: Budget) -> None:
        super().__init__(sketch, information(sketch), budget)
        self.policy = POLICIES[0]
        self._precedents = np.empty((len(self.fold.trail), 3), np.int64)
        self._prior = np.empty(sketch.states)

    def best_pass(self) -> Candidate:
        """The shortest result of one pass under each policy."""
        found: list[Candidate] = []
        for self.policy in POLICIES:
            found.append(self.greedy())
            agree = len(found) == 2 and math.isclose(found[0].bits, found[1].bits, rel_tol=_AGREEMENT)
            if agree or self.budget.spent:
                break
        return min(found, key=lambda candidate: candidate.bits)

    def _decisions(self) -> Iterator[int]:
        waited, described = np.zeros(len(self.fold.nodes), bool), 0
        policy = self.policy._replace(floor=self.policy.floor * float(self.sketch.weight[0]))
        while True:
            yield _complete(self.fold, policy, waited, self._precedents, self._prior, described, self._pause())
            described = int(self.fold.counters[DEPTH])


class MachineSearch:
    """A resumable search for a shorter machine. Each round has passes under random policies, and a local search."""

    def __init__(self, merger: CautiousMerger, best: Candidate, seed: int, rounds: float) -> None:
        self.best, self._merger, self._seed, self._most_rounds = best, merger, seed, rounds
        self._rounds = self._idle = 0

    @property
    def settled(self) -> bool:
        """Whether several rounds in a row have found nothing shorter."""
        return self._idle >= _IDLE_ROUNDS

    def steps(self) -> Iterator[None]:
        while not self.settled and self._rounds < self._most_rounds:
            found = self._round(np.random.default_rng([self._seed, self._rounds]))
            if not self._merger.budget.spent:
                self._rounds, self._idle = self._rounds + 1, 0 if found.bits < self.best.bits - 1 else self._idle + 1
            self.best = min(self.best, found, key=lambda candidate: candidate.bits)
            if not self.settled and self._rounds < self._most_rounds:
                yield

    def state(self) -> Stored:
        return [self._rounds, self._idle, self.best.bits], self.best.automaton.arrays

    def restore(self, stored: Stored) -> None:
        (self._rounds, self._idle, bits), arrays = stored
        self.best = Candidate(dataclasses.replace(self.best.automaton, **arrays), bits)  # type: ignore[arg-type]

    def _round(self, random: np.random.Generator) -> Candidate:
        merger, best = self._merger, self.best
        for _ in range(_PASSES_IN_ROUND):
            if not merger.budget.spent:
                rivalled, crossing = POLICIES[random.integers(len(POLICIES))][:2]
                merger.policy = Policy(rivalled, crossing, 2 ** random.uniform(1, 7), 2 ** random.uniform(-10, -6))
                best = min(best, merger.greedy(), key=lambda candidate: candidate.bits)
        merger.policy = POLICIES[1]
        return merger.improved(best, random, _NEIGHBOURS_IN_ROUND / max(len(best.automaton.source), 1))


@subroutine
def _source_of(fold: Fold, slot: int) -> int:
    """The number of the red state that a slot belongs to."""
    nodes, stack = fold.nodes, fold.stack
    for red in range(fold.counters[REDS]):
        stack[0], depth = fold.reds[red], 1
        while depth:
            depth -= 1
            node = signed(stack[depth])
            if node == slot & -4:
                return red
            for side in range(2):
                stack[depth] = nodes[node + side]
                depth += nodes[node + side] > 4 * len(fold.reds)  # It is no state, but part of a symbol.
    return 0


@subroutine
def _label_at(fold: Fold, slot: int) -> int:
    """The output of the transition in a slot."""
    return signed(fold.nodes[(slot & -4 if fold.shift else signed(fold.nodes[slot])) + FLAGS]) >> LABEL


@subroutine
def _expect(precedents: np.ndarray, label: int, source: int, prior: np.ndarray) -> int:
    """Put the prior odds of each red state as a transition's target into `prior`, and give the most probable."""
    for red in range(len(prior)):
        prior[red] = 1 / len(prior) + (_LOOP if red == source else 0.0)
    favourite = source
    for depth in range(len(precedents)):
        target = source if precedents[depth, 1] == precedents[depth, 2] else precedents[depth, 2]
        prior[target] += 1.0 if precedents[depth, 0] == label else _OTHER_LABEL
        if prior[target] > prior[favourite]:
            favourite = target
    return favourite


@kernel
def _complete(
    fold: Fold,
    policy: Policy,
    waited: np.ndarray,
    precedents: np.ndarray,
    prior: np.ndarray,
    described: int,
    pause: int,
) -> int:
    """Decide blue states until the pause, and give the evidence.

    `precedents` has the label, the source and the target of the first `described` decisions.
    """
    nodes, total = fold.nodes, 0
    while True:
        for depth in range(described, fold.counters[DEPTH]):
            slot, choice = fold.trail[depth, 0], fold.trail[depth, 1]
            precedents[depth, 0], precedents[depth, 1] = _label_at(fold, slot), _source_of(fold, slot)
            precedents[depth, 2] = fold.trail[depth, 3] if choice == PROMOTE else choice
        described, count, reds = fold.counters[DEPTH], list_blues(fold), fold.counters[REDS]
        if not count or fold.counters[WORK] >= pause:
            return total
        fold.counters[WORK] += count + described
        slot, most = signed(0), -1.0
        for place in range(count):
            weight = float(nodes[nodes[fold.blues[0, place]] + WEIGHT])
            if waited[fold.blues[0, place]]:
                weight = max(weight / policy.divisor, policy.floor + weight * 1e-6)
            if weight > most:
                slot, most = signed(fold.blues[0, place]), weight
        source = _source_of(fold, slot)
        favourite = _expect(precedents[:described], _label_at(fold, slot), source, prior[:reds])
        choice, best, fits, evidence = signed(PROMOTE), -math.inf, 0, 0
        for offset in range(1, reds + 1):  # The favourite comes last, so that its merge can simply be kept.
            red = (favourite + offset) % reds
            retract(fold, described)
            evidence = decide(fold, slot, red)
            if evidence != FAILED:
                merit, fits = evidence / BIT + _PRIOR_WEIGHT * math.log2(prior[red]), fits + 1
                if merit > best:
                    choice, best = red, merit
        doubtful = (policy.rivalled and fits > 1) or (policy.crossing and fits > 0 and choice != source)
        if doubtful and not waited[slot] and most > policy.floor:
            retract(fold, described)
            waited[slot] = True
        elif choice == favourite:
            total += evidence
        else:
            retract(fold, described)
            total += decide(fold, slot, choice)
