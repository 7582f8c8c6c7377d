"""Improving an automaton that is partly right.

One wrong early merge is paid for with many rarely used states. So forget those states and a random few of the other
transitions, fold the examples along what remains, and let EDSM decide the rest again, now with far more evidence.
"""

import numpy as np

from algebra import Budget
from instantiations.regular.automata.compiled import kernel, signed
from instantiations.regular.automata.graphs import rows_of
from instantiations.regular.completion.sketch import Sketch
from instantiations.regular.merging.fold import FLAGS, PROMOTE, RED, REDS, Fold, decide, heir
from instantiations.regular.merging.folding import start
from instantiations.regular.merging.greedy import tidied

_FORGOTTEN = (0.05, 0.4)  # the range of the share of transitions
_RARE = (0.0, 0.6)  # and of states


def rebuilt(sketch: Sketch, guide: Sketch, random: np.random.Generator, budget: Budget) -> Sketch:
    """A neighbour of `guide`, which was merged from `sketch`."""
    fold, kept = start(sketch), remembered(guide, random)
    replay(fold, guide.states, guide.source[kept], guide.symbol[kept], guide.target[kept])
    return tidied(fold, sketch, budget)


def remembered(guide: Sketch, random: np.random.Generator) -> np.ndarray:
    """Whether each transition is kept, when a random part of them and those into rare states are forgotten."""
    rare = guide.weight < np.quantile(guide.weight, random.uniform(*_RARE))
    return ~rare[guide.target] & (random.random(len(guide.target)) > random.uniform(*_FORGOTTEN))


def replay(fold: Fold, states: int, source: np.ndarray, symbol: np.ndarray, target: np.ndarray) -> int:
    """Merge a fresh fold along some transitions, which are sorted by source. The result is the evidence."""
    red_of, state_of = np.zeros((2, states), np.int64)
    red_of[1:] = PROMOTE
    return _replay(fold, rows_of(source, states), (symbol | fold.prefix) << fold.shift, target, red_of, state_of)


@kernel
def _replay(
    fold: Fold, rows: np.ndarray, symbol: np.ndarray, target: np.ndarray, red_of: np.ndarray, state_of: np.ndarray
) -> int:
    """Decide each blue state as the given transitions do. A merge may give any red state a new blue one."""
    nodes, red, quiet, evidence = fold.nodes, 0, 0, 0
    while quiet < fold.counters[REDS]:
        quiet += 1
        for edge in range(rows[state_of[red]], rows[state_of[red] + 1]):
            node, slot = signed(fold.reds[red]), signed(0)
            for bit in range(fold.bits - 1, -1, -1):
                slot = node + (symbol[edge] >> bit & 1)
                node = heir(nodes, nodes[slot])  # node 0 leads to itself
            if node and not nodes[node + FLAGS] & RED:
                choice, quiet = red_of[target[edge]], 0
                if choice == PROMOTE:
                    red_of[target[edge]], state_of[fold.counters[REDS]] = fold.counters[REDS], target[edge]
                evidence += decide(fold, slot, choice)
        red = (red + 1) % fold.counters[REDS]
    return evidence
