"""From a sketch to the nodes of a fold, and back."""

from dataclasses import replace

import numpy as np

from algebra import LimitError
from instantiations.regular.automata.compiled import kernel, signed
from instantiations.regular.completion.sketch import Sketch
from instantiations.regular.merging.evidence import COUNTS, Evidence, agreements
from instantiations.regular.merging.fold import APART, ENTRY, FLAGS, GONE, LABEL, RED, REDS, WEIGHT, Fold, group_rings

MAX_NODES = (1 << 27) - 2
MAX_WEIGHT = (1 << 28) - 1  # what a label can count


def start(sketch: Sketch, evidence: Evidence | None = None) -> Fold:
    """A fold in which only the start state is red. By default it counts the labels that agree."""
    rule, table = evidence or agreements(sketch)
    symbol_bits = max(len(sketch.alphabet) - 1, 1).bit_length()
    # A first bit tells the traces that go on from those that stop. A last one gives an output a node to stand on.
    prefix, shift = (1 << symbol_bits if rule == COUNTS else 0), int(len(sketch.output) > 0)
    bits, decisions = symbol_bits + (rule == COUNTS) + shift, len(sketch.source) + 1
    room = min(sketch.states + 1 + len(sketch.source) * (bits - 1), MAX_NODES)
    if sketch.states >= MAX_NODES or (rule == COUNTS and sketch.weight.sum() > MAX_WEIGHT):
        raise _too_large()
    nodes = np.zeros((room, 4), np.uint32)
    states = nodes[1 : sketch.states + 1]
    states[:, FLAGS], states[:, WEIGHT] = sketch.label.astype(np.int32) << LABEL, sketch.weight
    states[sketch.apart, FLAGS] |= APART
    states[0, FLAGS] |= RED
    codes = (sketch.symbol.astype(np.int64) | prefix) << shift
    size = _spell(nodes.ravel(), sketch.states + 1, sketch.source, codes, sketch.target, sketch.output, bits, prefix)
    if size < 0:
        raise _too_large()
    reds = np.empty(sketch.states, np.uint32)
    reds[0] = 4
    return Fold(
        nodes=nodes[:size].ravel(),
        log=np.empty(ENTRY * (size + decisions), np.uint32),
        stack=np.empty(2 * size + 4, np.uint32),
        counters=np.array([0, 1, 0, 0]),
        reds=reds,
        trail=np.empty((decisions, 4), np.int64),
        blues=np.empty((2, decisions + 1), np.uint32),
        table=table,
        rings=group_rings(sketch.states, sketch.apart, sketch.group),
        rule=rule,
        bits=bits,
        prefix=prefix,
        shift=shift,
        tree=len(sketch.source) < sketch.states,
    )


def finish(fold: Fold, sketch: Sketch) -> Sketch:
    """What a fold has made of `sketch`. The red states come first."""
    others = np.flatnonzero(fold.nodes[4 + FLAGS :: 4][: sketch.states] & (RED | GONE) == 0)
    kept = np.append(fold.reds[: fold.counters[REDS]], 4 * (others + 1))
    number = np.zeros(sketch.states + 1, np.int32)
    number[kept // 4] = np.arange(len(kept))
    at, keys, output = kept, np.arange(len(kept)), sketch.output
    for level in range(fold.bits):
        if fold.shift and level == fold.bits - 1:
            output = labels_of(fold, at)
        children = fold.nodes[at[:, None] + np.arange(2)]
        at, keys = _heirs(fold, children[children > 0]), (2 * keys[:, None] + np.arange(2))[children > 0]
    return replace(
        sketch,
        label=labels_of(fold, kept),
        weight=fold.nodes[kept + WEIGHT],
        source=(keys >> fold.bits).astype(np.int32),
        symbol=((keys & ((1 << fold.bits) - 1)) >> fold.shift ^ fold.prefix).astype(np.int32),
        target=number[at // 4],
        output=output,
        apart=number[_heirs(fold, 4 * (sketch.apart + 1)) // 4],
    )


def labels_of(fold: Fold, nodes: np.ndarray) -> np.ndarray:
    """The labels of nodes that are not gone."""
    return fold.nodes[nodes + FLAGS].view(np.int32) >> LABEL


def _heirs(fold: Fold, nodes: np.ndarray) -> np.ndarray:
    while (gone := (flags := fold.nodes[nodes + FLAGS]) & GONE > 0).any():
        nodes = np.where(gone, flags >> LABEL << 2, nodes)
    return nodes


def _too_large() -> LimitError:
    return LimitError(f"state merging would need more than {MAX_NODES:,} nodes for these examples")


@kernel
def _spell(
    nodes: np.ndarray,
    used: int,
    source: np.ndarray,
    codes: np.ndarray,
    target: np.ndarray,
    output: np.ndarray,
    bits: int,
    counting: int,
) -> int:
    """Add each transition as a path of bits. The result is the number of nodes, or -1 if they lack room."""
    for edge in range(len(codes)):
        node, end = 4 * (signed(source[edge]) + 1), 4 * (signed(target[edge]) + 1)
        for level in range(bits - 1, 0, -1):
            slot = node + (codes[edge] >> level & 1)
            if not nodes[slot]:
                if 4 * used == len(nodes):
                    return -1
                nodes[slot] = 4 * used
                used += 1
            node = signed(nodes[slot])
            if counting:
                nodes[node + WEIGHT] += nodes[end + WEIGHT]
                if not codes[edge] >> (level - 1) & 1:
                    nodes[node + FLAGS] += nodes[end + WEIGHT] << LABEL
        nodes[node + (codes[edge] & 1)] = end
        if len(output):
            nodes[node + FLAGS] = output[edge] << LABEL
    return used
