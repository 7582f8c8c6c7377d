"""Variable elimination over sparse joint distributions, done once on the values so that only arithmetic is left."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from algebra.arrays.codes import distinct_rows
from algebra.engine.probability.circuit import ONE, Circuit, convolution_triples
from algebra.engine.probability.comparisons import below_at_above, chosen_pairs, common_ranks, one_pair_of_each_kind
from algebra.engine.probability.limits import check_convolution
from algebra.engine.probability.linear import PLUS, is_run
from algebra.engine.probability.nodes import Computed, Input, Node, Observed, Required
from algebra.engine.probability.ordering import users_of
from algebra.engine.probability.tables import Tables, curry

_COLUMNS_OF_A_STEP = 12  # its triples and their indices cost as much as so many narrow columns
_FEW_VALUES = 8  # a table against so few is linear already
_SMALL_TABLE = 1 << 10  # entries; up to here a plain table is as quick as any special step


@dataclass(eq=False)
class _Factor:
    """The joint distribution of some nodes: row r is the outcome in which each node has the value `codes[node][r]`.

    Until it is needed in a join it stays an unfinished step, so that maps and observations are folded into that step.
    """

    codes: dict[Node, np.ndarray]
    size: int
    left: int
    right: int | None = None  # None once finished: `left` is then its register
    triples: np.ndarray | None = None  # None for a convolution
    labels: list[str] = field(default_factory=list)
    channel: int = -1
    keys: np.ndarray | None = None  # for each triple, or for each sum of a convolution


class Elimination:
    """Adds the steps of a schedule to a circuit. `output` is the last register, and `outcomes` are its values."""

    def __init__(self, schedule: Sequence[Node], circuit: Circuit, tables: Tables, result: Node | None) -> None:
        self.circuit, self.tables, self.limits = circuit, tables, circuit.limits
        self.values: dict[Node, np.ndarray] = {}
        self._waiting = users_of(schedule)
        self._home: dict[Node, _Factor] = {}
        self._work = 0
        if result is not None:
            self._waiting[result][result] = None
        closed = [factor for node in schedule if not (factor := self._take(node)).codes]
        whole = self._home[result] if result is not None else closed.pop()
        for factor in closed:
            whole = self._join(whole, factor, None, None, "and")
        self.output = self._finish(whole)
        self.outcomes = None if result is None else self.values[result][whole.codes[result]]

    def _take(self, node: Node) -> _Factor:
        for arg in set(node.args):
            del self._waiting[arg][node]
        if isinstance(node, Input):
            factor = self._draw(node)
        elif isinstance(node, Computed):
            factor = self._convolve(node) or self._compare(node) or self._compute(node)
        else:
            factor = self._observe(node) if isinstance(node, Observed) else self._require(node)
        self._home.update(dict.fromkeys(factor.codes, factor))
        for arg in node.args:
            if not self._waiting[arg]:
                self._home.pop(arg, None)
                self.values.pop(arg, None)
        return factor

    def _draw(self, node: Input) -> _Factor:
        self.values[node] = node.values
        outcome = np.arange(node.width) % len(node.values) if node.args else np.arange(len(node.values))
        alone = _Factor({node: _narrow(outcome)}, len(outcome), self.circuit.register(node))
        if not node.args:
            return alone
        # The distribution depends on random arguments: pair each of their tuples with its own part of the input.
        parents = self._home[node.args[0]]
        for other in list(dict.fromkeys(self._home[arg] for arg in node.args))[1:]:
            parents = self._join(parents, other, None, None, "pair", keep=node.args)
        part = np.zeros(parents.size, np.int64)
        for arg, carrier in zip(node.args, node.carriers, strict=True):
            positions = np.array([carrier.index(value) for value in self.values[arg].tolist()])
            part = part * len(carrier) + positions[parents.codes[arg]]
        self.limits.check_table(parents.size * len(node.values), "the joint distribution of a draw and its arguments")
        i, drawn = np.divmod(np.arange(parents.size * len(node.values)), len(node.values))
        codes = {n: column[i] for n, column in parents.codes.items() if self._waiting[n]} | {node: drawn}
        return self._step(codes, self._finish(parents), alone.left, i, part[i] * len(node.values) + drawn, "draw")

    def _convolve(self, node: Computed) -> _Factor | None:
        """The sum of two independent runs of consecutive numbers needs no table."""
        if node.operator is not PLUS or node.args[0] is node.args[1]:
            return None
        factors = [self._home[arg] for arg in node.args]
        least = 0
        for arg, factor in zip(node.args, factors, strict=True):
            run = self.values[arg][factor.codes[arg]]
            if self._waiting[arg] or len(factor.codes) > 1 or not is_run(run):
                return None
            least += int(run[0])
        left, right = factors
        sums = np.arange(left.size + right.size - 1)
        self.values[node] = sums + least
        return _Factor({node: sums}, len(sums), self._finish(left), self._finish(right), labels=["+"])

    def _compare(self, node: Computed) -> _Factor | None:
        """A comparison needs only the weights below, at and above each value of a side that nothing else uses."""
        factors = [self._home[arg] for arg in node.args]
        if len(factors) != 2 or factors[0] is factors[1] or factors[0].size * factors[1].size <= _SMALL_TABLE:
            return None
        free = [side for side, arg in enumerate(node.args) if not self._waiting[arg] and len(factors[side].codes) == 1]
        values = [self.values[arg][factor.codes[arg]] for arg, factor in zip(node.args, factors, strict=True)]
        ranks = common_ranks(node.operator, *values) if free and min(map(len, values)) > _FEW_VALUES else None
        if ranks is None:
            return None
        summed, kept = free[0], 1 - free[0]
        size, name = int(max(ranks[0].max(), ranks[1].max())) + 1, node.operator.symbol.name
        self.limits.check_table(size + factors[kept].size, f"the joint distribution at {name}")
        if any(choice is not None for choice in node.operator.choices_by_order or ()):
            return self._choose(node, values, ranks, size) if len(free) == 2 else None
        ours, theirs = ranks[summed], ranks[kept]
        kinds, pairs = one_pair_of_each_kind(ours, theirs)
        places = {summed: pairs[:, 0], kept: pairs[:, 1]}
        table = self.tables.of(node.operator, [(0, values[side][places[side]]) for side in (0, 1)])
        self.values[node] = table.values
        # Only the kinds that some value of the summed side gives are wired, so that no impossible outcome appears.
        occurs = np.array([theirs > ours.min(), np.isin(theirs, ours), theirs < ours.max()])[kinds]
        kind, rows = np.nonzero(occurs)
        codes = {n: column[rows] for n, column in factors[kept].codes.items() if self._waiting[n]}
        sums = below_at_above(self.circuit, self._finish(factors[summed]), ours, size)
        cells = kinds[kind] * size + theirs[rows]
        return self._step(codes | {node: table.codes[kind]}, sums, self._finish(factors[kept]), cells, rows, name)

    def _choose(
        self, node: Computed, values: Sequence[np.ndarray], ranks: Sequence[np.ndarray], size: int
    ) -> _Factor | None:
        """An operator that returns an argument by their order, as `max` does, needs those weights of both sides."""
        if any(np.bincount(side).max() > 1 for side in ranks):  # 1 and 1.0 have one rank, but are two results
            return None
        assert node.operator.choices_by_order
        *places, i, j = chosen_pairs(node.operator.choices_by_order, ranks, size)
        table = self.tables.of(node.operator, [(0, values[side][places[side]]) for side in (0, 1)])
        self.values[node] = table.values
        registers = [self._finish(self._home[arg]) for arg in node.args]
        left, right = (below_at_above(self.circuit, registers[side], ranks[side], size) for side in (0, 1))
        return self._step({node: table.codes}, left, right, i, j, node.operator.symbol.name)

    def _compute(self, node: Computed) -> _Factor:
        factors = list(dict.fromkeys(self._home[arg] for arg in node.args))
        tuples = [distinct_rows([f.codes[a] for a in node.args if a in f.codes], f.size) for f in factors]
        arguments = []
        for arg in node.args:
            axis = factors.index(self._home[arg])
            arguments.append((axis, self.values[arg][factors[axis].codes[arg][tuples[axis][0]]]))
        table = self.tables.of(node.operator, arguments)
        self.values[node] = table.values
        first, *layers = curry(table.codes)
        name = node.operator.symbol.name
        whole = factors[0]
        whole.codes[node] = _narrow(first)[tuples[0][1]]  # the automaton's state, until the last join
        for factor, (_, position), layer in zip(factors[1:], tuples[1:], layers, strict=True):
            self.limits.check_table(whole.size * factor.size, f"the joint distribution at {name}")
            whole = self._join(whole, factor, node, layer[whole.codes[node]][:, position].ravel(), name)
        return whole if layers else self._project(whole, name)

    def _require(self, node: Node) -> _Factor:
        assert isinstance(node, Required)
        (arg,) = node.args
        factor = self._home[arg]
        holds = np.array([bool(value) for value in self.values[arg]])[factor.codes[arg]]
        return self._project(factor, "true", holds)

    def _observe(self, node: Observed) -> _Factor:
        (arg,) = node.args
        factor = self._home[arg]
        channel, keys = self.circuit.channel(node, self.values[arg])
        keys = keys[factor.codes[arg]]
        if factor.channel >= 0:
            self._finish(factor)
        if factor.right is not None and factor.triples is None and not self._waiting[arg]:
            factor.codes, factor.size, factor.keys = {}, 1, keys
            factor.labels.append("observe")
        else:
            factor.keys = keys[self._open(factor)[2]]
            self._project(factor, "observe")
        factor.channel = channel
        return factor

    def _join(
        self,
        a: _Factor,
        b: _Factor,
        node: Node | None,
        result: np.ndarray | None,
        label: str,
        keep: Sequence[Node] = (),
    ) -> _Factor:
        """All pairs of rows, with `result` as the column of `node`, summed over what nothing needs any more."""
        self.limits.check_table(a.size * b.size, f"the joint distribution at {label}")
        i, j = np.divmod(np.arange(a.size * b.size), b.size)
        sides = [
            {n: column for n, column in factor.codes.items() if n is not node and (self._waiting[n] or n in keep)}
            for factor in (a, b)
        ]
        # Each side's columns are reduced to one number first, so that only that is repeated for every pair.
        left, right = (distinct_rows(list(side.values()), f.size)[1] for side, f in zip(sides, (a, b), strict=True))
        sample, k = distinct_rows([left[i], right[j], *([] if result is None else [result])], len(i))
        codes = {
            n: column[rows]
            for side, rows in zip(sides, (i[sample], j[sample]), strict=True)
            for n, column in side.items()
        }
        if node is not None and result is not None:
            codes[node] = _narrow(result[sample])
        self._spend(len(i), len(codes))
        triples = np.array([i, j, k], dtype=np.int32)
        return _Factor(codes, len(sample), self._finish(a), self._finish(b), triples, [label])

    def _step(
        self, codes: dict[Node, np.ndarray], left: int, right: int, i: np.ndarray, j: np.ndarray, label: str
    ) -> _Factor:
        """The step with the products `left[i] * right[j]`, which are added where they have the same `codes`."""
        self._spend(len(i), len(codes))
        sample, k = distinct_rows(list(codes.values()), len(i))
        triples = np.array([i, j, k], dtype=np.int32)
        return _Factor({n: column[sample] for n, column in codes.items()}, len(sample), left, right, triples, [label])

    def _spend(self, rows: int, columns: int) -> None:
        self._work += rows * (columns + _COLUMNS_OF_A_STEP)
        self.limits.check_work(self._work)

    def _project(self, factor: _Factor, label: str, kept: np.ndarray | None = None) -> _Factor:
        """Drop the rows not `kept`, and sum over what nothing needs any more."""
        codes = {n: column for n, column in factor.codes.items() if self._waiting[n]}
        self._spend(factor.size, len(codes))
        rows = np.arange(factor.size) if kept is None else np.flatnonzero(kept)
        rows = rows if len(rows) else np.zeros(1, np.int64)  # an impossible outcome is a row that nothing flows into
        sample, merged = distinct_rows([column[rows] for column in codes.values()], len(rows))
        factor.codes = {n: column[rows[sample]] for n, column in codes.items()}
        # A convolution stays one only while its single column is the sum itself.
        convolves = factor.right is not None and factor.triples is None
        if kept is not None or convolves or not np.array_equal(merged, rows):
            renumber = np.zeros(factor.size, np.int32)
            renumber[rows] = merged
            triples = self._open(factor)
            if kept is not None:
                flows = kept[triples[2]]
                triples, factor.keys = triples[:, flows], None if factor.keys is None else factor.keys[flows]
            factor.triples = np.array([triples[0], triples[1], renumber[triples[2]]])
        if factor.right is not None:
            factor.labels.append(label)
        factor.size = len(sample)
        return factor

    def _open(self, factor: _Factor) -> np.ndarray:
        """Make the factor an unfinished step with explicit triples."""
        if factor.right is not None and factor.triples is None:
            left, right = self.circuit.sizes[factor.left], self.circuit.sizes[factor.right]
            if left * right <= _SMALL_TABLE:
                factor.triples = convolution_triples(left, right)
            else:
                self._finish(factor)
        if factor.triples is None:
            rows = np.arange(factor.size, dtype=np.int32)
            factor.right, factor.triples = ONE, np.array([rows, 0 * rows, rows])
        return factor.triples

    def _finish(self, factor: _Factor) -> int:
        """Emit the factor's step, and return its register."""
        if factor.right is not None:
            if factor.triples is None and factor.keys is None:  # an observed sum needs only one of its values
                check_convolution(self.circuit.sizes[factor.left], self.circuit.sizes[factor.right])
            label = ", ".join(factor.labels)
            out = self.circuit.step(
                label, factor.left, factor.right, factor.triples, factor.size, factor.keys, factor.channel
            )
            factor.left, factor.right, factor.triples, factor.keys = out, None, None, None
            factor.labels, factor.channel = [], -1
        return factor.left


def _narrow(codes: np.ndarray) -> np.ndarray:
    """A wide joint distribution has many columns of small numbers."""
    return codes.astype(np.min_scalar_type(codes.max(initial=0)))
