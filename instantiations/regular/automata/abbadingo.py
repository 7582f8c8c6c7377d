"""Random problems in the style of the Abbadingo One competition."""

import math
from typing import NamedTuple

import numpy as np

from algebra import InputError
from instantiations.regular.automata.dfa import DFA

MAX_STATES = 4096


class RandomProblem(NamedTuple):
    target: DFA
    train: list[str]
    test: list[str]


def random_problem(states: int, strings: int, *, test: int = 1800, seed: int = 0) -> RandomProblem:
    """A target of about `states` states over 0 and 1, and distinct words drawn uniformly up to a length.

    Args:
        states: The size that the target should have.
        strings: The number of training words.
        test: The number of further words.
        seed: The same seed gives the same problem.

    >>> target, train, test = random_problem(16, 500, seed=1)
    >>> len(train), len(test), target.alphabet
    (500, 1800, ('0', '1'))
    """
    if not 4 <= states <= MAX_STATES:
        raise InputError(f"a random problem has 4 to {MAX_STATES:,} states, not {states}")
    random, depth = np.random.default_rng(seed), round(2 * math.log2(states)) - 2
    available = 2 ** (depth + 6) - 1
    if min(strings, test) < 0 or strings + test > available:
        raise InputError(f"a problem with {states} states has 0 to {available:,} words for training and test together")
    nodes = states * 5 // 4
    while _depth(table := random.integers(nodes, size=(nodes, 2))) != depth:
        pass
    target = DFA.from_table("01", random.random(nodes) < 0.5, table)
    words = [bin(number + 1)[3:] for number in random.choice(available, strings + test, replace=False).tolist()]
    return RandomProblem(target.minimize(), words[:strings], words[strings:])


def _depth(table: np.ndarray) -> int:
    seen, level, depth = {0}, {0}, 0
    while level := set(table[list(level)].ravel().tolist()) - seen:
        seen |= level
        depth += 1
    return depth
