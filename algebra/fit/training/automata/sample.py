"""A sample of the examples of a folded table, as words over numbered instances."""

from __future__ import annotations

import numpy as np

from algebra.arrays.columns import Column, items, join, take
from algebra.engine.corpus import groups
from algebra.engine.evaluator import Evaluator
from algebra.fit.problem import Problem
from algebra.fit.training.automata.recognition import FoldedTable, Tabular
from algebra.fit.training.automata.words import Words
from algebra.fit.training.batches import example_weights
from algebra.fit.training.constants import Constant
from algebra.syntax.symbols import Symbol
from algebra.syntax.terms import Const, Var
from algebra.typing import BoolArray, Filling, IntArray

_MOST_WORDS, _MOST_LETTERS, _MOST_LABELLED = 4096, 1 << 15, 1024


class Sample:
    """`words` are in the order of `longest_first`, and have `size` instances. It is the same in every run.

    Args:
        others: A filling of all holes, of which those that are no part of the automaton are kept.
    """

    def __init__(self, problem: Problem, folded: FoldedTable, others: Filling) -> None:
        self.problem, self.folded, self._others = problem, folded, others
        self._columns: list[Column] = []
        holes, (rows, labelled_rows) = folded.holes, self._rows()
        first, letters = self._spelled(rows)
        labelled = np.zeros(len(labelled_rows), np.int64)
        for shape, places in groups(problem.corpus.shape_of[labelled_rows]):
            labelled[places] = self._addresses(folded.labelled[shape], labelled_rows[places])
        used = [letters[letters >= 0], labelled, *([first] if folded.begins_with_symbol else [])]
        self._used = np.unique(np.concatenate(used))
        self.size, states = len(self._used), len(holes.step.result.carrier)
        self.words = Words(
            letters=np.where(letters >= 0, self._used.searchsorted(letters), -1),
            first=self._used.searchsorted(first) if folded.begins_with_symbol else first,
            wanted=self._met(holes.last, rows),
            labelled=self._used.searchsorted(labelled),
            labels=self._met(holes.classifier, labelled_rows),
            allowed_steps=self._allowed(holes.step).swapaxes(0, holes.state_at),
            allowed_outputs=self._allowed(holes.output) if holes.output else np.eye(states, dtype=bool),
            begins_with_symbol=folded.begins_with_symbol,
        ).longest_first(np.arange(len(rows)))

    def instances(self, numbers: IntArray) -> Column:
        """The instances with these numbers, which are in rising order."""
        addresses, firsts = self._used[numbers], np.cumsum([0, *map(len, self._columns)])
        owners = groups(firsts.searchsorted(addresses, side="right") - 1)
        return join([take(self._columns[owner], addresses[places] - firsts[owner]) for owner, places in owners])

    def _rows(self) -> tuple[IntArray, IntArray]:
        """The numbers of some words, and of some labelled instances."""
        problem, chains = self.problem, self.folded.chains
        rows = np.random.default_rng(problem.seed).permutation(len(problem.corpus))
        if (weights := example_weights(problem.training.weights, problem.examples)) is not None:
            rows = rows[weights[rows] > 0]
        shapes = problem.corpus.shape_of[rows]
        words = rows[np.isin(shapes, list(chains))][:_MOST_WORDS]
        lengths = np.array([len(chains[shape].letters) for shape in problem.corpus.shape_of[words].tolist()])
        labelled = rows[np.isin(shapes, list(self.folded.labelled))][:_MOST_LABELLED]
        return words[lengths.cumsum() - lengths < _MOST_LETTERS], labelled

    def _spelled(self, rows: IntArray) -> tuple[IntArray, IntArray]:
        """The `first` and the `letters` of these words, with addresses for instances."""
        corpus, chains, states = self.problem.corpus, self.folded.chains, self.folded.holes.step.result
        first = np.zeros(len(rows), np.int64)
        letters = np.full((len(rows), max(len(chain.letters) for chain in chains.values())), -1)
        for shape, places in groups(corpus.shape_of[rows]):
            chain = chains[shape]
            for position, variable in enumerate(chain.letters, start=-len(chain.letters)):
                letters[places, position] = self._addresses(variable, rows[places])
            if isinstance(chain.first, Const):
                first[places] = states.position(chain.first.value)
            elif self.folded.begins_with_symbol:
                first[places] = self._addresses(chain.first, rows[places])
            else:
                first[places] = list(map(states.position, items(corpus.pins[chain.first].at(rows[places]).gather())))
        return first, letters

    def _addresses(self, variable: Var, rows: IntArray) -> IntArray:
        """Where the variable's values in these examples stand, in all columns that have been met, end to end."""
        pinned, offset = self.problem.corpus.pins[variable].at(rows), 0
        for column in self._columns:
            if column is pinned.data:
                break
            offset += len(column)
        else:
            self._columns.append(pinned.data)
        return offset + pinned.places()

    def _met(self, hole: Symbol, rows: IntArray) -> BoolArray:
        """`[rows, results]`: whether each example meets the goal if the hole always gives that result."""
        problem, holes = self.problem, self.folded.holes
        met = np.zeros((len(rows), len(hole.result.carrier)), bool)
        for position, result in enumerate(hole.result.carrier if len(rows) else ()):
            results = {other: other.result.carrier[0] for other in (holes.classifier, *holes.tables)} | {hole: result}
            constants = {symbol.name: Constant(value) for symbol, value in results.items()}
            evaluator = Evaluator(problem.task, problem.algebra.fill(self._others | constants), problem.corpus)
            met[:, position] = evaluator.run(rows).values == (problem.task.goal == "max")
        return met

    def _allowed(self, hole: Symbol) -> BoolArray:
        family = self.problem.algebra.holes[hole.name]
        assert isinstance(family, Tabular)
        given = family.given(hole)[..., None]
        return (given < 0) | (given == np.arange(len(hole.result.carrier)))
