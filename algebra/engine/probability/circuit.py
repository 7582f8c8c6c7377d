"""Layered arithmetic circuits: what every exact method builds, and what the kernel runs."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from algebra.arrays.keys import hashable
from algebra.engine.probability.limits import Limits
from algebra.engine.probability.nodes import Input, Observed

ONE = 0  # the register that holds the single number 1

Channel = tuple[Observed, dict[Hashable, int] | None]  # a condition, with the keys of its values unless they are ints


@dataclass(frozen=True, eq=False)
class Wiring:
    """`out[k] += left[i] * right[j]` for each column (i, j, k) of `triples`. None stands for all i, j and k = i + j.

    With `keys`, an example runs only the part that belongs to its observed key: columns `starts[n] : starts[n + 1]`
    for `keys[n]`, or for a convolution the one sum with i + j = n.
    """

    triples: np.ndarray | None
    keys: np.ndarray | None = None
    starts: np.ndarray | None = None


@dataclass(frozen=True)
class Step:
    """Fills the register `out` from two others."""

    label: str
    left: int
    right: int
    out: int
    wiring: Wiring
    channel: int = -1  # which observed key it reads, if any


class Circuit:
    """Steps over registers. A register is a vector with a weight for each of some events, and is named by a number.

    Register 0 is the number 1, and `register(input)` holds the distribution of an input. Each step makes another.
    `Plan(query, circuit, output)` then answers every question, provided that the circuit is

    - decomposable: the two sides of a product depend on different inputs;
    - deterministic: the products that are added in one cell exclude each other;
    - smooth: those products depend on the same inputs. An input that no step reads is allowed.

    `diagrams.py` builds such steps from a decision diagram.

    Args:
        inputs: `query.inputs`, followed by any inputs that are known and not random.
        limits: The limit on the entries of all steps together.
    """

    def __init__(self, inputs: Sequence[Input], limits: Limits | None = None) -> None:
        self.inputs, self.limits = list(inputs), limits or Limits()
        self.sizes = [1, *(node.width for node in inputs)]
        self.steps: list[Step] = []
        self.channels: list[Channel] = []
        self.joined: dict[int, tuple[int, ...]] = {}
        self._registers = {node: number + 1 for number, node in enumerate(inputs)}
        self._wirings: dict[Hashable, Wiring] = {}
        self._entries = 0

    def register(self, node: Input) -> int:
        return self._registers[node]

    def step(
        self,
        label: str,
        left: int,
        right: int,
        triples: np.ndarray | None,
        size: int,
        keys: np.ndarray | None = None,
        channel: int = -1,
    ) -> int:
        """A new register of `size` cells, with `out[k] += left[i] * right[j]` for each column (i, j, k) of `triples`.

        With a `channel`, `keys` has a number for each column, and an example runs the columns of its observed key.
        """
        out = len(self.sizes)
        self.steps.append(Step(label, left, right, out, self._wiring(triples, keys), channel))
        self.sizes.append(size)
        return out

    def join(self, registers: Sequence[int]) -> int:
        """A name for some registers end to end, so that one step with triples can read them all. It costs nothing."""
        if len(registers) == 1:
            return registers[0]
        self.joined[len(self.sizes)] = tuple(part for register in registers for part in self.parts(register))
        self.sizes.append(sum(self.sizes[register] for register in registers))
        return len(self.sizes) - 1

    def parts(self, register: int) -> tuple[int, ...]:
        """The registers that this one stands for: itself, unless it is joined."""
        return self.joined.get(register, (register,))

    def reads(self, step: Step) -> tuple[int, ...]:
        return self.parts(step.left) + self.parts(step.right)

    def total(self, register: int, cells: np.ndarray | None = None) -> int:
        """A register with one cell: the sum of these cells of another, or of all."""
        cells = np.arange(self.sizes[register]) if cells is None else np.asarray(cells, np.int64)
        return self.step("sum", register, ONE, np.array([cells, 0 * cells, 0 * cells]), 1)

    def scale(self, register: int, factor: int) -> int:
        """A register times another that has one cell."""
        cells = np.arange(self.sizes[register])
        return self.step("and", register, factor, np.array([cells, 0 * cells, cells]), len(cells))

    def observe(self, register: int, values: np.ndarray, condition: Observed) -> int:
        """A register with one cell: the sum of the cells whose entry in `values` is what the example observes."""
        channel, keys = self.channel(condition, values)
        cells = np.arange(len(values))
        return self.step("observe", register, ONE, np.array([cells, 0 * cells, 0 * cells]), 1, keys, channel)

    def channel(self, condition: Observed, values: np.ndarray) -> tuple[int, np.ndarray]:
        """A new channel for what `condition` observes, and the key of each of the values."""
        lookup: dict[Hashable, int] | None = None
        if values.dtype.kind not in "ib":
            lookup = {}
            values = np.array([lookup.setdefault(hashable(value), len(lookup)) for value in values.tolist()])
        self.channels.append((condition, lookup))
        return len(self.channels) - 1, values.astype(np.int64)

    def over_all_inputs(self, output: int) -> int:
        """The output times the sum over each input that nothing reads, so that an assignment gives every input."""
        read = {output, *(register for step in self.steps for register in self.reads(step))}
        factors = [self.total(register) for register in self._registers.values() if register not in read]
        while len(factors) > 1:
            paired = [self.scale(a, b) for a, b in zip(factors[::2], factors[1::2], strict=False)]
            factors = paired + factors[2 * len(paired) :]
        return self.scale(output, factors[0]) if factors else output

    def segments(self) -> list[int]:
        """The size of each distribution among the logits. An input with random arguments has several."""
        return [len(node.values) for node in self.inputs for _ in range(node.width // len(node.values))]

    def layers(self) -> list[list[Step]]:
        """The steps in groups that can run as one tensor operation, since they have one depth and one wiring."""
        depth, observing, groups = self.depths(), self.observing(), defaultdict(list)
        for step in sorted(self.steps, key=lambda step: depth[step.out]):
            sizes = tuple(self.sizes[register] for register in (step.left, step.right, step.out))
            varies = tuple(not observing.isdisjoint(self.parts(side)) for side in (step.left, step.right))
            groups[depth[step.out], step.wiring, sizes, varies].append(step)
        return list(groups.values())

    def depths(self) -> list[int]:
        """For each register, the longest chain of steps that leads to it."""
        depth = [0] * len(self.sizes)
        for step in self.steps:
            depth[step.out] = 1 + max(depth[register] for register in self.reads(step))
        return depth

    def observing(self) -> set[int]:
        """The registers that depend on an observed key."""
        found: set[int] = set()
        for step in self.steps:
            if step.channel >= 0 or not found.isdisjoint(self.reads(step)):
                found.add(step.out)
        return found

    def products(self, step: Step) -> int:
        """The most multiplications that the step costs for one example."""
        wiring, left, right = step.wiring, self.sizes[step.left], self.sizes[step.right]
        if wiring.triples is None:
            return left * right if wiring.keys is None else min(left, right)
        return wiring.triples.shape[1] if wiring.starts is None else int(np.diff(wiring.starts).max(initial=0))

    def _wiring(self, triples: np.ndarray | None, keys: np.ndarray | None) -> Wiring:
        """Steps that are wired alike share their arrays."""
        starts = None
        if triples is not None:
            triples = np.asarray(triples, np.int32)
        if triples is not None and keys is not None:
            order = np.argsort(keys, kind="stable")
            keys, starts = np.unique(keys[order], return_index=True)
            triples, starts = triples[:, order], np.append(starts, len(order))
        name = tuple(None if part is None else part.tobytes() for part in (triples, keys, starts))
        if name not in self._wirings:
            self._entries += 0 if triples is None else triples.shape[1]
            self.limits.check_total(self._entries, "the plan of this term")
            self._wirings[name] = Wiring(triples, keys, starts)
        return self._wirings[name]


def convolution_triples(left: int, right: int) -> np.ndarray:
    i, j = np.divmod(np.arange(left * right, dtype=np.int32), right)
    return np.stack([i, j, i + j])
