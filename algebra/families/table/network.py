"""A circuit as the arrays that the compiled search works on."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from algebra.arrays.codes import spread
from algebra.families.table import branching
from algebra.families.table import propagation as p
from algebra.families.table.circuit import ENTRY, LOOKUP, Circuit
from algebra.fit.checkpoints import Checkpoints
from algebra.fit.problem import Problem


@dataclass(frozen=True)
class Part:
    """Nodes that share nothing with the others, and the entries among them."""

    nodes: np.ndarray
    entries: np.ndarray


class Network:
    """The constraint network of a circuit, with the state of the search on it.

    `possible` is false if propagation alone shows that no table meets the circuit's requirements.
    """

    def __init__(self, circuit: Circuit, costs: Mapping[int, np.ndarray], seed: int) -> None:
        rows = np.array(circuit.nodes, np.int64)
        self._kind, self._left, self._right, self._table, self._codes = rows.T
        self._lengths = np.array([len(table) for table in circuit.tables])
        self._tables = np.fromiter(itertools.chain.from_iterable(circuit.tables), np.int64)
        self._lookups = np.flatnonzero(self._kind == LOOKUP)
        self.entry_of = np.full(len(rows), -1)
        self.entry_of[list(circuit.entry_nodes.values())] = list(circuit.entry_nodes)
        self.nodes = np.zeros((len(rows) + 1, 10), np.int32)
        self.nodes[:-1, : p.BITS] = rows
        spare = int(self._codes.max() + 31) // 32 + 1
        self._state = self._fresh_state(costs, 3 * spare)
        self.lists = self._lists()
        self._net = self.nodes, self.lists, spare
        self._costs, self._registers = self._state[1], self._state[6]
        self.reseed(np.random.default_rng(seed))
        self._degrees = 1.0 + np.diff(self.nodes[:, p.USERS])
        self.weights = self._degrees.copy()  # each conflict adds to those of its entries
        spreads = [by_code.max() for by_code in costs.values() if by_code.any()]
        self.unit = float(np.median(spreads)) if spreads else 1.0
        self._levels = np.empty((len(circuit.entry_nodes) + 1, 5), np.int64)
        self.whole = self._part(np.arange(1, len(rows)))
        self.possible = self._start(circuit)

    @property
    def work(self) -> int:
        return int(self._registers[p.WORK])

    @property
    def cost(self) -> float:
        """A bound on the cost of the part in scope, which is exact once its entries are fixed."""
        return float(self._costs[p.BOUND])

    def spend(self, work: int) -> None:
        """Count work that was done outside the compiled search."""
        self._registers[p.WORK] += work

    def parts(self) -> list[Part]:
        """The connected components, each of which can be searched by itself."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        count, table, entry = len(self._kind), *self._places()[:2]
        ends = np.concatenate([self._left, self._right, count + self._table[self._lookups], count + table])
        starts = np.concatenate([np.arange(count), np.arange(count), self._lookups, entry])[ends > 0]
        size = count + len(self._lengths)
        graph = coo_array((np.ones(len(starts), bool), (starts, ends[ends > 0])), shape=(size, size))
        labels = connected_components(graph, directed=False)[1][1:count]
        order = np.argsort(labels, kind="stable")
        return [self._part(nodes) for nodes in np.split(order + 1, np.flatnonzero(np.diff(labels[order])) + 1)]

    @contextlib.contextmanager
    def scope(self, part: Part) -> Iterator[None]:
        """A block of work on one part. Its end undoes whatever was decided within."""
        registers, costs = self._registers, self._costs
        trails, bounds = (int(registers[p.TRAIL]), int(registers[p.COST_TRAIL])), costs[:2].copy()
        costs[p.BOUND], costs[p.WIDEST] = costs[self.nodes[part.nodes, p.COSTS]].sum(), math.inf
        registers[[p.DEPTH, p.FIRST, p.BACKTRACK]] = 0
        registers[p.WORK] += 4096 + len(part.nodes)  # the Python around a search is work too
        try:
            yield
        finally:
            p.undo(self._state, *trails)
            costs[:2] = bounds

    def reseed(self, rng: np.random.Generator) -> None:
        """Seed the random choices of the compiled search."""
        self._registers[p.RANDOM] = rng.integers(1, 2**31 - 1)

    def placed_in(self, problem: Problem) -> Problem:
        """Before any search: the problem under a digest of this network, so that no other gets its saved state."""
        if not Checkpoints(problem).path:
            return problem
        digest = hashlib.sha256()
        for array in (self.nodes, self.lists, self.entry_of, *self._state[:2]):
            digest.update(array.data)
        return problem.within(digest.hexdigest()[:16])

    def restrict(self, part: Part, limit: float, nodes: object = (), codes: object = (), keep: bool = True) -> bool:
        """Give the nodes these codes or take them away, and propagate. False if nothing within `limit` is left."""
        imposed = branching.impose(self._net, self._state, np.array(nodes, np.int64), np.array(codes, np.int64), keep)
        return p.propagate(self._net, self._state, part.nodes, limit if imposed else -math.inf)

    def advance(self, part: Part, limit: float, work: int, greedy: bool = False) -> int:
        """Search on for an assignment within `limit`, until the work reaches `work`.

        A `greedy` search does not begin at the entries of earlier conflicts, where the wrong examples are.
        """
        memory = self._levels, self._degrees.copy() if greedy else self.weights, self.unit
        return branching.advance(self._net, self._state, memory, part.entries, part.nodes, limit, work)

    def read(self, nodes: np.ndarray) -> np.ndarray:
        """The first code that each node has left."""
        codes = np.empty(len(nodes), np.int64)
        branching.read(self.nodes, self._state[0], nodes, codes)
        return codes

    def left(self, nodes: np.ndarray) -> np.ndarray:
        """How many codes each node has left."""
        return self._state[0][self.nodes[nodes, p.BITS]]

    def _part(self, nodes: np.ndarray) -> Part:
        return Part(nodes, nodes[self._kind[nodes] == ENTRY])

    def _places(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row of a table of lookups: the table, the entry there, and the number of the row."""
        table, row = spread(self._lengths)
        wanted = np.isin(table, self._table[self._lookups])
        return table[wanted], self._tables[wanted], row[wanted]

    def _lists(self) -> np.ndarray:
        """The tables, the users of each node, the bundles of lookups, and the places of each entry."""
        nodes, count, lookups = self.nodes, len(self._kind), self._lookups
        nodes[:-1, p.TABLE] = _starts(self._lengths)[self._table]
        arguments = np.concatenate([self._left, self._right])
        users, starts = _grouped(arguments[arguments > 0], np.flatnonzero(arguments) % count, count)
        nodes[:, p.USERS] = len(self._tables) + starts
        lists, firsts = [self._tables, users], []
        for side in (self._left, self._right):
            keys, codes = np.unique(self._table[lookups] * count + side[lookups], return_inverse=True)
            members, starts = _grouped(codes, lookups, len(keys))
            starts += sum(map(len, lists))
            firsts.append(starts[-1] + 3 * np.searchsorted(keys // count, np.arange(len(self._lengths) + 1)))
            lists += [members, np.stack([nodes[keys % count, p.BITS], starts[:-1], starts[1:]], axis=1).ravel()]
        widths = np.ones(len(self._lengths), np.int64)
        widths[self._table[lookups]] = self._codes[self._right[lookups]]
        table, entry, row = self._places()
        bundles = [first[table + end] for end in (0, 1) for first in firsts]
        places, starts = _grouped(entry, np.stack([*bundles, *np.divmod(row, widths[table])], axis=1), count)
        nodes[:, p.PLACES] = sum(map(len, lists)) + 6 * starts
        return np.concatenate([*lists, places.ravel()]).astype(np.int32)

    def _fresh_state(self, node_costs: Mapping[int, np.ndarray], spare: int) -> tuple[np.ndarray, ...]:
        nodes, codes = self.nodes, self._codes
        lengths = (codes + 31) // 32 + 1
        nodes[:, p.BITS], nodes[:, p.COSTS] = spare + _starts(lengths), 2 + _starts(codes + 2)
        node, word = spread(lengths)
        sets = np.where(word == 0, codes[node], (1 << np.minimum(codes[node] - 32 * (word - 1), 32)) - 1)
        costs = np.zeros(nodes[-1, p.COSTS])
        for at, by_code in zip(nodes[list(node_costs), p.COSTS].tolist(), node_costs.values(), strict=True):
            listed = by_code.tolist()
            costs[at : at + 2 + len(by_code)] = min(listed), max(listed), *listed
        # Each narrowing removes a code, and trails two numbers of each kind. Passing costs on gets the room to spare.
        needed = 2 * int(codes.sum()) + 2 * len(codes) + 16
        registers = np.zeros(11, np.int64)
        registers[p.COST_ROOM] = needed
        queue = np.zeros(1 << (len(codes) + 64).bit_length(), np.int64)
        trails = np.empty(needed, np.int64), np.empty(2 * needed, np.int32), np.empty(2 * needed)
        return np.concatenate([np.zeros(spare, np.int64), sets]), costs, *trails, queue, registers

    def _start(self, circuit: Circuit) -> bool:
        due = np.flatnonzero(self._kind != ENTRY)[::-1]
        self._state[5][: len(due)], self.nodes[due, p.QUEUED], self._registers[p.TAIL] = due, 1, len(due)
        given = circuit.entries.given[self.entry_of[self.whole.entries]]
        forbidden = np.array(sorted(circuit.forbidden), np.int64).reshape(-1, 2)
        possible = self.restrict(self.whole, math.inf, self.whole.entries[given >= 0], given[given >= 0])
        possible = possible and self.restrict(self.whole, math.inf, forbidden[:, 0], forbidden[:, 1], keep=False)
        self._registers[[p.TRAIL, p.COST_TRAIL]] = 0
        return possible


def _starts(lengths: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths)])


def _grouped(keys: np.ndarray, values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The values in order of their keys, and where those of each key start."""
    return values[np.argsort(keys, kind="stable")], _starts(np.bincount(keys, minlength=count))
