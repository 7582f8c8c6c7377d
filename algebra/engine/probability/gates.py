"""A d-DNNF, such as a sentential decision diagram, as steps of a circuit."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from algebra.engine.probability.circuit import ONE, Circuit

Pair = tuple[int, int]


class Gates:
    """Collects gates, smooths them, and adds them to a circuit as one step for each depth.

    A gate is a number. `Gates.TRUE` is one, `literal` and `any_of` make others, and `emit` ends the work.
    """

    TRUE = 0

    def __init__(self, circuit: Circuit) -> None:
        self.circuit = circuit
        self._pairs: list[Sequence[Pair]] = [()]
        self._scopes = [0]  # the registers that a gate depends on, as bits
        self._depths = [0]
        self._places = {self.TRUE: (ONE, 0)}  # the register and the cell
        self._literals: dict[Pair, int] = {}
        self._tautologies = {0: self.TRUE}

    def literal(self, register: int, position: int) -> int:
        """The gate that holds when the input in this register has the value at this position."""
        if (register, position) not in self._literals:
            gate = self._literals[register, position] = self._add((), 1 << register)
            self._places[gate] = register, position
        return self._literals[register, position]

    def any_of(self, pairs: Sequence[Pair]) -> int:
        """The gate that holds when both gates of some pair do. With no pairs it is false.

        The gates of a pair depend on different inputs, and the pairs exclude each other.
        """
        scope = 0
        for a, b in pairs:
            scope |= self._scopes[a] | self._scopes[b]
        return self._add([(a, self._widened(b, scope & ~self._scopes[a])) for a, b in pairs], scope)

    def emit(self, roots: Sequence[int]) -> int:
        """Add the steps, and return a register with a cell for each root."""
        scope = 0
        for root in roots:
            scope |= self._scopes[root]
        last = [self._add([(root, self._tautology(scope & ~self._scopes[root]))], scope) for root in roots]
        needed, layers = set(last), defaultdict(list)
        for gate in reversed(range(len(self._pairs))):
            if gate in needed and gate not in self._places:
                needed.update(side for pair in self._pairs[gate] for side in pair)
                layers[self._depths[gate]].append(gate)
        for depth in sorted(layers):
            if inner := [gate for gate in layers[depth] if gate not in last]:
                self._emit_layer(inner)
        return self._emit_layer(last)

    def _add(self, pairs: Sequence[Pair], scope: int) -> int:
        self._pairs.append(pairs)
        self._scopes.append(scope)
        self._depths.append(1 + max((self._depths[side] for pair in pairs for side in pair), default=-1))
        return len(self._pairs) - 1

    def _widened(self, gate: int, scope: int) -> int:
        """The same event, as a gate that depends on all of `scope`."""
        missing = scope & ~self._scopes[gate]
        if not missing or gate == self.TRUE:
            return self._tautology(missing) if missing else gate
        return self._add([(gate, self._tautology(missing))], scope)

    def _tautology(self, scope: int) -> int:
        """A gate that always holds. Scopes are halved at round numbers, so that they share their parts."""
        if scope not in self._tautologies:
            lowest, highest = (scope & -scope).bit_length() - 1, scope.bit_length() - 1
            if lowest == highest:
                pairs = [(self.literal(lowest, position), self.TRUE) for position in range(self.circuit.sizes[lowest])]
            else:
                shift = (lowest ^ highest).bit_length() - 1
                lower = scope & ((1 << (highest >> shift << shift)) - 1)
                pairs = [(self._tautology(lower), self._tautology(scope ^ lower))]
            self._tautologies[scope] = self._add(pairs, scope)
        return self._tautologies[scope]

    def _emit_layer(self, gates: Sequence[int]) -> int:
        rows = [
            (*self._places[a], *self._places[b], cell) for cell, gate in enumerate(gates) for a, b in self._pairs[gate]
        ]
        table = np.array(rows, np.int64).reshape(-1, 5)
        registers = np.union1d(table[:, [0, 2]], [ONE])
        sizes = np.array([self.circuit.sizes[register] for register in registers])
        starts = (sizes.cumsum() - sizes)[np.searchsorted(registers, table[:, [0, 2]])]
        triples = np.array([starts[:, 0] + table[:, 1], starts[:, 1] + table[:, 3], table[:, 4]])
        source = self.circuit.join(registers.tolist())
        out = self.circuit.step("gates", source, source, triples, len(gates))
        self._places.update({gate: (out, cell) for cell, gate in enumerate(gates)})
        return out
