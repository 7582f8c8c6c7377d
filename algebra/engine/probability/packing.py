"""A circuit as the flat arrays that the kernel reads."""

from typing import NamedTuple

import numpy as np

from algebra.engine.probability.circuit import Circuit, Step

# The columns of `Packed.steps`.
LEFT, RIGHT, OUT, LEFT_SIZE, RIGHT_SIZE, OUT_SIZE, CHANNEL, CONVOLVES, FIRST, END, FIRST_KEY, END_KEY = range(12)


class Packed(NamedTuple):
    """Registers lie end to end in one vector of cells: the number 1, the inputs, and then the results of the steps.

    Steps and cells that depend on an observed key come last, since only they run again for each candidate.
    """

    steps: np.ndarray
    triples: np.ndarray
    keys: np.ndarray  # rows: the key, its first triple, and the end of its triples
    shared_steps: int
    shared_cells: int
    cells: int
    output: int


def pack(circuit: Circuit, output: int) -> Packed:
    sizes, observing = circuit.sizes, circuit.observing()
    stored = [register for register in range(len(sizes)) if register not in circuit.joined]
    offsets, cells = dict.fromkeys(circuit.joined, 0), 0  # the triples of a joined register name cells outright
    for register in sorted(stored, key=observing.__contains__):
        offsets[register] = cells
        cells += sizes[register]

    def addresses(register: int, positions: np.ndarray) -> np.ndarray:
        if register not in circuit.joined:
            return positions
        parts = circuit.joined[register]
        starts = np.cumsum([0, *(sizes[part] for part in parts)])
        part_of = np.searchsorted(starts, positions, side="right") - 1
        return positions - starts[part_of] + np.array([offsets[part] for part in parts])[part_of]

    def layout(step: Step) -> object:
        """Steps with equal layouts share their triples."""
        return step if step.left in circuit.joined or step.right in circuit.joined else step.wiring

    triples, keys = [np.zeros((3, 0), np.int32)], [np.zeros((3, 0), np.int64)]
    spans, rows, triple_count, key_count = {}, [], 0, 0
    for step in sorted(circuit.steps, key=lambda step: step.out in observing):
        wiring, first, first_key = step.wiring, triple_count, key_count
        if layout(step) not in spans:
            if wiring.triples is not None:
                i, j, k = wiring.triples
                triples.append(np.array([addresses(step.left, i), addresses(step.right, j), k], np.int32))
                triple_count += len(k)
            if wiring.keys is not None:
                starts = np.arange(len(wiring.keys) + 1) if wiring.starts is None else wiring.starts + first
                keys.append(np.array([wiring.keys, starts[:-1], starts[1:]]))
                key_count += len(wiring.keys)
            spans[layout(step)] = (wiring.triples is None, first, triple_count, first_key, key_count)
        registers = step.left, step.right, step.out
        rows.append((*map(offsets.get, registers), *(sizes[r] for r in registers), step.channel, *spans[layout(step)]))
    return Packed(
        np.array(rows, np.int64).reshape(-1, END_KEY + 1),
        np.ascontiguousarray(np.concatenate(triples, axis=1), dtype=np.uint32),
        np.ascontiguousarray(np.concatenate(keys, axis=1)),
        len(rows) - len(observing),
        cells - sum(sizes[register] for register in observing),
        cells,
        offsets[output],
    )
