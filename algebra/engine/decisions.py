"""Decision diagrams over variables with any number of values, built by OxiDD.

A variable with k values is k - 1 consecutive bits, and its value is the number of bits before the first true one. Every
assignment of the bits so gives a value, and each function has exactly one diagram.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from algebra.errors import LimitError

if TYPE_CHECKING:
    from oxidd.bdd import BDDFunction, BDDManager

    Diagram = BDDFunction  # with the operators &, | and ~, and equal to another exactly if their functions are

MAX_NODES = 1 << 24  # alive at one time, at about 32 bytes each
MAX_TRANSITIONS = 1 << 23  # of one diagram written out in layers
MAX_CREATED = 1 << 21  # nodes made under `check_growth`; far past the size of the cache, operations stall
_CACHE = 1 << 22  # remembered results of operations


class Automaton(NamedTuple):
    """A diagram that reads every variable in order.

    Attributes:
        transitions: For each variable, `[state, position of its value]` -> next state. The first state is 0.
        rests: For each last state, the diagram over the variables that were not read.
    """

    transitions: list[np.ndarray]
    rests: list[Diagram]


@functools.cache
def _manager(process: int) -> BDDManager:
    """A manager has threads of its own, so a forked process needs another."""
    from oxidd.bdd import BDDManager

    return BDDManager(MAX_NODES, _CACHE, 1)


class Decisions:
    """Diagrams over some variables, the first of which is tested first.

    Args:
        widths: For each variable, how many values it has.

    >>> with decisions([2, 3], "an example") as d:
    ...     either = d.literal(0, [1]) | d.literal(1, [2])
    ...     [table.shape for table in d.automaton(either).transitions]
    [(1, 2), (2, 3)]
    """

    def __init__(self, widths: Sequence[int]) -> None:
        self.widths = list(widths)
        self.manager = _manager(os.getpid())
        self.true, self.false = self.manager.true(), self.manager.false()
        self._firsts = [0, *itertools.accumulate(width - 1 for width in widths)]
        self.manager.add_vars(max(0, self._firsts[-1] - self.manager.num_vars()))
        self._nodes_before = self.manager.approx_num_inner_nodes()

    def check_growth(self) -> None:
        """End a long compilation that has made too many nodes, kept or not."""
        if self.manager.approx_num_inner_nodes() - self._nodes_before > MAX_CREATED:
            raise MemoryError(f"{MAX_CREATED:,} nodes")

    def literal(self, variable: int, positions: Collection[int]) -> Diagram:
        """The event that the variable has one of the values at these positions."""
        return self.select(
            variable, [self.true if n in positions else self.false for n in range(self.widths[variable])]
        )

    def select(self, variable: int, cases: Sequence[Diagram]) -> Diagram:
        """The diagram that is `cases[n]` where the variable has its value number n."""
        result = cases[-1]
        for position in reversed(range(len(cases) - 1)):
            result = self.manager.var(self._firsts[variable] + position).ite(cases[position], result)
        return result

    def automaton(self, diagram: Diagram, variables: int | None = None) -> Automaton:
        """The diagram in layers, over the first so many variables or over all."""
        states, transitions, size = [diagram], [], 0
        for variable, width in enumerate(self.widths[:variables]):
            if (size := size + len(states) * width) > MAX_TRANSITIONS:
                raise MemoryError(f"{MAX_TRANSITIONS:,} transitions")
            numbers: dict[Diagram, int] = {}
            table: list[int] = []
            for state in states:
                tested = [numbers.setdefault(rest, len(numbers)) for rest in self._first_cases(state, variable)]
                table += tested + tested[-1:] * (width - len(tested))
            transitions.append(np.array(table).reshape(len(states), width))
            states = list(numbers)
        return Automaton(transitions, states)

    def cases(self, diagram: Diagram, variable: int) -> list[Diagram]:
        """What is left of a diagram that tests no earlier variable, for each value of this one."""
        found = self._first_cases(diagram, variable)
        return found + found[-1:] * (self.widths[variable] - len(found))

    def _first_cases(self, diagram: Diagram, variable: int) -> list[Diagram]:
        """The cases up to one that all later values share."""
        found: list[Diagram] = []
        # A true bit hides the later ones, so a diagram that tests a bit of a variable tests all its earlier bits too.
        while (bit := diagram.node_level()) is not None and bit < self._firsts[variable + 1]:
            chosen, diagram = diagram.cofactors()  # type: ignore[misc]
            found.append(chosen)
        return [*found, diagram]


@contextlib.contextmanager
def decisions(widths: Sequence[int], what: str) -> Iterator[Decisions]:
    """A `Decisions`. A diagram that grows too large raises a `LimitError` that names `what` is being compiled."""
    found = Decisions(widths)
    try:
        yield found
    except MemoryError as error:
        limit = error if type(error) is MemoryError and error.args else f"{MAX_NODES:,} nodes"
        raise LimitError(f"the decision diagram of {what} is past the limit of {limit}") from None
    finally:
        if found.manager.approx_num_inner_nodes() > MAX_NODES // 16:
            found.manager.gc()
