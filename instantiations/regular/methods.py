"""The learning methods, from examples to an automaton that agrees with all of them."""

from __future__ import annotations

import itertools
import math
import time
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from algebra import LimitError
from instantiations.regular import clashes
from instantiations.regular.automata.dfa import DFA
from instantiations.regular.completion import Completion
from instantiations.regular.facts import SAME, Facts
from instantiations.regular.merging import greedy
from instantiations.regular.merging.beam import MAX_CELLS, Beam, label_bits
from instantiations.regular.merging.exact import quotients
from instantiations.regular.separation import Separation
from instantiations.regular.sketch import Sketch

DEFAULT_SECONDS = 60.0  # for `search` and `exact`
MAX_DEAD_ENDS = 200_000  # in making `not equiv` true
_SHORT = 8  # the pauses of a short exact attempt; work, not time, so that the result is the same on any machine
_SHORT_DEAD_ENDS = 2_000
_FIRST_WIDTH, _WIDENING = 16, 4


class _Enough(Exception):
    """An exact attempt has used up its budget."""


class Learner:
    """One run. Each method returns an automaton and leaves what else it knows in `notes`."""

    def __init__(self, facts: Facts, deadline: float) -> None:
        self.facts, self.deadline = facts, deadline
        self.notes: dict[str, Any] = {}
        self._completion = Completion.of(facts)
        self._dead_ends = 0
        clashes.check(self._completion)

    def run(self, method: str | None) -> DFA:
        if method is None:
            method = "completion" if (self.facts.kind >= SAME).any() else "edsm_then_exact"
        if method in ("search", "exact") and self.deadline == math.inf:
            self.deadline = time.monotonic() + DEFAULT_SECONDS
        self.notes["method"] = method.replace("_then_", "+")
        dfa: DFA = getattr(self, method)()
        self.notes["states"] = dfa.states
        return dfa

    def completion(self) -> DFA:
        dfa = self._completion.automaton().minimize()
        self.notes["extended"] = bool(len(self.facts.false_in(dfa)))
        return self._separated(self._sketch).dfa().minimize() if self.notes["extended"] else dfa

    def rpni(self) -> DFA:
        return self._greedy(by_evidence=False)[1].dfa()

    def edsm(self) -> DFA:
        return self._greedy()[1].dfa()

    def edsm_then_exact(self) -> DFA:
        best = self._greedy()[1]
        return (self._smallest(best.states, 1, _SHORT, complete=False) or best).dfa()

    def search(self) -> DFA:
        base, best = self._greedy()
        self.notes["stopped"] = "time"
        for found, settled in self._widening(base, best):
            best = found
            if settled:
                self.notes["stopped"] = "converged"
                break
        return best.dfa()

    def exact(self) -> DFA:
        base, merged = self._greedy()
        best = self._complete(merged)
        found = self._smallest(best.states, 1, _SHORT)
        if not self.notes["minimal"]:  # a better automaton to fall back on, and one limit less to try
            for narrowed, settled in itertools.islice(self._widening(base, merged), 3):
                best = min(best, self._complete(narrowed), key=lambda dfa: dfa.states)
                if settled:
                    break
            found = self._smallest(best.states, self.notes["lower_bound"], math.inf)
        return found.dfa() if found else best

    @cached_property
    def _sketch(self) -> Sketch:
        return self._completion.sketch()

    def _greedy(self, by_evidence: bool = True) -> tuple[Sketch, Sketch]:
        """The sketch to merge, and the result. Where merging leaves two words inseparable, they get a witness first."""
        base = self._sketch
        while True:
            merged, self.notes["finished"] = (
                greedy.edsm(base, self.deadline) if by_evidence else (greedy.rpni(base), True)
            )
            if separated := self._quickly_separated(merged):
                return base, separated
            base = self._separated(base, merged.collisions())

    def _widening(self, base: Sketch, best: Sketch) -> Iterator[tuple[Sketch, bool]]:
        """After each ever wider beam, the best so far and whether to stop at it."""
        beam, width, expected = Beam(base), _FIRST_WIDTH, best.states / 2
        counts, bits = label_bits(base)
        while (started := time.monotonic()) < self.deadline:
            found = self._quickly_separated(beam.run(width, expected, self.deadline))
            improved = found is not None and found.states < best.states
            best = found if found and improved else best
            convincing = 2 * _description_bits(best.states, len(base.alphabet)) < counts @ bits
            self.notes["width"] = width
            yield best, not improved and (convincing or beam.exhaustive or width >= MAX_CELLS)
            if convincing:
                expected = 1.25 * best.states
            # Spend the end of the budget on one beam that can finish.
            now = time.monotonic()
            affordable = 0.9 * (self.deadline - now) / max(now - started, 1e-6)
            widening = _WIDENING if convincing or affordable > 3 * _WIDENING else affordable
            if widening < 1 and not improved:
                return
            width = max(round(width * widening), 1)

    def _smallest(self, states: int, first: int, pauses: float, complete: bool = True) -> Sketch | None:
        """A smallest complete automaton, if the budget finds one below `states`. No automaton has under `first`."""
        self.notes.update(lower_bound=min(first, states), minimal=False)
        self._dead_ends = 0

        def tick() -> None:
            self._dead_ends += 1
            if time.monotonic() > self.deadline or self._dead_ends > pauses * _SHORT_DEAD_ENDS:
                raise _Enough

        try:
            for limit, quotient in quotients(self._sketch, first):
                if limit >= states:
                    self.notes.update(lower_bound=states, minimal=True)
                    break
                if quotient is None and limit == self.notes["lower_bound"]:
                    self._dead_ends += _SHORT_DEAD_ENDS
                self.notes["lower_bound"] = limit
                if quotient and (found := Separation(quotient, tick, limit).run() if complete else quotient):
                    self.notes["minimal"] = True
                    return found
                tick()
        except _Enough:
            pass
        return None

    def _complete(self, sketch: Sketch) -> DFA:
        looped = sketch.looped()
        return sketch.dfa().complete() if looped.collisions() else looped.dfa()

    def _separated(self, sketch: Sketch, wanted: list[tuple[int, int]] | None = None) -> Sketch:
        separation = Separation(sketch, _countdown(MAX_DEAD_ENDS))
        try:
            if found := separation.run(wanted):
                return found
        except _Enough:
            raise LimitError(
                f"no way to make every `not equiv` true was found in {MAX_DEAD_ENDS:,} tries; "
                "add `accept` and `not accept` examples that tell those words apart"
            ) from None
        raise clashes.inseparable(self.facts, separation.stuck)

    def _quickly_separated(self, sketch: Sketch) -> Sketch | None:
        try:
            return Separation(sketch, _countdown(_SHORT_DEAD_ENDS)).run()
        except _Enough:
            return None


def _countdown(ticks: int) -> Any:
    count = itertools.count()

    def tick() -> None:
        if next(count) > ticks:
            raise _Enough

    return tick


def _description_bits(states: int, symbols: int) -> float:
    """The logarithm of a bound on the number of complete automata of this size, up to renaming."""
    return states * (symbols * math.log2(states) + 1) - math.lgamma(states) / math.log(2)
