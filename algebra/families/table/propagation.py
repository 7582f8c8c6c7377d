"""Arc consistency on the codes that each node of a circuit can still take, and a lower bound on the cost.

`net` is the circuit: a row of fields for each node, and one array of all lists. `state` holds what a search changes:
- `bits`: for each node its number of codes left, then the set of them, 32 to a word;
- `costs`: the bound, then for each node its least and greatest cost and, while these differ, the cost of each code;
- a trail of old values for each of the two, the queue of nodes to revise, and some registers.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from algebra.families.table.circuit import ENTRY, EQUAL, KNOWN, LOOKUP
from algebra.runtime.compilation import jit

# A node's users have it as an argument. A bundle is the lookups in one table that share their left or their right
# argument: where that node's bits are, and the range of the bundle's members. An entry's places in tables are each
# (first left bundle, first right bundle, end of left bundles, end of right bundles, left code, right code).
KIND, LEFT, RIGHT, TABLE, CODES, BITS, COSTS, USERS, PLACES, QUEUED = range(10)
TRAIL, COST_TRAIL, COST_ROOM, HEAD, TAIL, WORK, CULPRIT, DEPTH, FIRST, BACKTRACK, RANDOM = range(11)
# Constants that are passed on are numpy's, since numba compiles a function anew for each plain number.
BOUND, WIDEST = np.arange(2)  # the latter is at least the difference between any node's greatest and least cost
_MANY_PAIRS = 64  # a lookup with so many possible entries rules out too little to be worth revising

_SPARE, _SPARE_LEFT, _SPARE_RIGHT = np.arange(3)  # three sets in `bits` that belong to no node
_NONE, _ALL = np.array([0, 0xFFFFFFFF])  # words of a set

# Nothing here allocates, so references need no counting; that would cost more than the work.
# Python may call only a `kernel`. The others compile sooner for having no way in.
kernel = jit(_nrt=False, error_model="numpy")
subroutine = jit(_nrt=False, error_model="numpy", no_cpython_wrapper=True)
inlined = jit(_nrt=False, error_model="numpy", no_cpython_wrapper=True, forceinline=True)


@inlined
def has(bits: np.ndarray, at: int, code: int) -> bool:
    return (bits[at + 1 + (code >> 5)] >> (code & 31)) & 1 != 0


@inlined
def next_code(bits: np.ndarray, at: int, code: int, codes: int) -> int:
    """The least code from `code` on that the set at `at` has, or -1."""
    while code < codes:
        word = bits[at + 1 + (code >> 5)] >> (code & 31)
        if word:
            return code + trailing_zeros(word)  # type: ignore[call-arg]
        code = (code | 31) + 1
    return -1


@inlined
def first_code(nodes: np.ndarray, bits: np.ndarray, node: int) -> int:
    return next_code(bits, nodes[node, BITS], np.int64(0), nodes[node, CODES])


@inlined
def set_cost(state: tuple, at: int, cost: float) -> None:
    _, costs, _, places, olds, _, registers = state
    places[registers[COST_TRAIL]], olds[registers[COST_TRAIL]] = at, costs[at]
    registers[COST_TRAIL] += 1
    costs[at] = cost


@inlined
def _enqueue(nodes: np.ndarray, queue: np.ndarray, registers: np.ndarray, node: int) -> None:
    if not nodes[node, QUEUED]:
        nodes[node, QUEUED] = 1
        queue[registers[TAIL] & (len(queue) - 1)] = node
        registers[TAIL] += 1


@kernel
def undo(state: tuple, length: int, cost_length: int) -> None:
    bits, costs, trail, places, olds, _, registers = state
    for step in range(registers[TRAIL] - 1, length - 1, -1):
        bits[trail[step] >> 32] = trail[step] & 0xFFFFFFFF
    for step in range(registers[COST_TRAIL] - 1, cost_length - 1, -1):
        costs[places[step]] = olds[step]
    registers[TRAIL], registers[COST_TRAIL] = length, cost_length


@subroutine
def _measure(nodes: np.ndarray, state: tuple, node: int) -> None:
    """Bring a node's least and greatest cost up to date, and the bound with them."""
    bits, costs, at = state[0], state[1], np.int64(nodes[node, COSTS])
    least, greatest, code = np.inf, 0.0, first_code(nodes, bits, node)
    while code >= 0:
        least, greatest = min(least, costs[at + 2 + code]), max(greatest, costs[at + 2 + code])
        code = next_code(bits, nodes[node, BITS], code + 1, nodes[node, CODES])
    costs[BOUND] += least - costs[at]
    costs[WIDEST] = max(costs[WIDEST], greatest - least)
    set_cost(state, at, least)
    set_cost(state, at + 1, greatest)


@subroutine
def narrow(net: tuple, state: tuple, node: int, keep: int) -> bool:
    """Leave the node only the codes of the set at `keep`, and queue what that affects. False if none would be left."""
    nodes, lists, _ = net
    bits, costs, trail, _, _, queue, registers = state
    at, words, left = nodes[node, BITS], (nodes[node, CODES] + 31) >> 5, 0
    for word in range(1, words + 1):
        rest = bits[at + word] & bits[keep + word]
        while rest:
            rest &= rest - 1
            left += 1
    if left == 0 or left == bits[at]:
        return left > 0
    for word in range(words + 1):
        new = bits[at + word] & bits[keep + word] if word else left
        if new != bits[at + word]:
            trail[registers[TRAIL]] = (np.int64(at + word) << 32) | bits[at + word]
            registers[TRAIL] += 1
            bits[at + word] = new
    if costs[nodes[node, COSTS] + 1] > costs[nodes[node, COSTS]]:
        _measure(nodes, state, node)
    if nodes[node, KIND] != ENTRY:
        _enqueue(nodes, queue, registers, node)
    for place in range(nodes[node, USERS], nodes[node + 1, USERS]):
        _enqueue(nodes, queue, registers, np.int64(lists[place]))
    registers[WORK] += 8 + nodes[node + 1, USERS] - nodes[node, USERS]
    # A lookup is told if it surely reads this entry or, once the entry is fixed, if one of its arguments says it may.
    for place in range(nodes[node, PLACES], nodes[node + 1, PLACES], 6):
        for side in range(2 if left == 1 else 1):
            first, end, code = lists[place + side], lists[place + 2 + side], lists[place + 4 + side]
            registers[WORK] += (end - first) // 3
            for bundle in range(first, end, 3):
                if bits[lists[bundle]] != 1 or not has(bits, lists[bundle], code):
                    continue
                registers[WORK] += lists[bundle + 2] - lists[bundle + 1]
                for reader in lists[lists[bundle + 1] : lists[bundle + 2]]:
                    other = nodes[nodes[reader, RIGHT - side], BITS]
                    if (left == 1 or bits[other] == 1) and has(bits, other, lists[place + 5 - side]):
                        _enqueue(nodes, queue, registers, np.int64(reader))
    return True


@inlined
def _blank(net: tuple, bits: np.ndarray, which: int, node: int, word: int) -> int:
    """One of three spare sets, filled with `word` as far as the node's codes go."""
    at = which * net[2]
    for place in range(at + 1, at + 1 + ((net[0][node, CODES] + 31) >> 5)):
        bits[place] = word
    return at


@inlined
def _flip(bits: np.ndarray, at: int, code: int) -> None:
    bits[at + 1 + (code >> 5)] ^= 1 << (code & 31)


@inlined
def _put(bits: np.ndarray, at: int, code: int) -> None:
    bits[at + 1 + (code >> 5)] |= 1 << (code & 31)


@subroutine
def decide(net: tuple, state: tuple, node: int, code: int, keep: bool) -> bool:
    """Give the node this code, or take it away."""
    spare = _blank(net, state[0], _SPARE, node, _NONE if keep else _ALL)
    _flip(state[0], spare, code)
    return narrow(net, state, node, spare)


@subroutine
def _pass_cost(net: tuple, state: tuple, node: int) -> None:
    """A node that depends on only one other hands it its costs. Costs that meet there give a higher bound."""
    nodes, lists, _ = net
    bits, costs, registers = state[0], state[1], state[6]
    kind, a, b, table = nodes[node, KIND], np.int64(nodes[node, LEFT]), np.int64(nodes[node, RIGHT]), nodes[node, TABLE]
    i, j, width = first_code(nodes, bits, a), first_code(nodes, bits, b), nodes[b, CODES]
    open_a, open_b = bits[nodes[a, BITS]] > 1, bits[nodes[b, BITS]] > 1
    if (open_a or open_b) if kind == LOOKUP else (open_a == open_b):
        return
    target = np.int64(lists[table + i * width + j]) if kind == LOOKUP else a if open_a else b
    if registers[COST_TRAIL] + nodes[target, CODES] > registers[COST_ROOM]:
        return
    source, at = nodes[node, COSTS], nodes[target, COSTS]
    level, code = costs[at + 1] == costs[at], first_code(nodes, bits, target)
    while code >= 0:
        i, j = (code, j) if open_a else (i, code)
        image = code if kind == LOOKUP else np.int64(i == j) if kind == EQUAL else lists[table + i * width + j]
        set_cost(
            state, at + 2 + code, costs[at if level else at + 2 + code] + (costs[source + 2 + image] - costs[source])
        )
        code = next_code(bits, nodes[target, BITS], code + 1, nodes[target, CODES])
    registers[WORK] += 2 * nodes[target, CODES]
    set_cost(state, source + 1, costs[source])
    _measure(nodes, state, target)
    if nodes[target, KIND] != ENTRY:
        _enqueue(nodes, state[5], registers, target)


@subroutine
def _revise_equal(net: tuple, state: tuple, node: int) -> bool:
    nodes, bits = net[0], state[0]
    a, b = np.int64(nodes[node, LEFT]), np.int64(nodes[node, RIGHT])
    at_a, at_b, truth = np.int64(nodes[a, BITS]), np.int64(nodes[b, BITS]), bits[nodes[node, BITS] + 1]
    if truth == 2:
        return narrow(net, state, a, at_b) and narrow(net, state, b, at_a)
    common = 0
    for word in range(1, 1 + ((nodes[a, CODES] + 31) >> 5)):
        common |= bits[at_a + word] & bits[at_b + word]
    if common == 0 or bits[at_a] * bits[at_b] == 1:
        return decide(net, state, node, np.int64(common != 0), truth > 0)
    if truth == 1 and (bits[at_a] == 1 or bits[at_b] == 1):
        fixed, other = (a, b) if bits[at_a] == 1 else (b, a)
        return decide(net, state, other, first_code(nodes, bits, fixed), truth == 0)
    return True


@subroutine
def _revise_table(net: tuple, state: tuple, node: int) -> bool:
    """Keep the codes of the node and of its arguments that some row of its table still supports."""
    nodes, lists, _ = net
    bits, known, table = state[0], nodes[node, KIND] == KNOWN, nodes[node, TABLE]
    a, b = np.int64(nodes[node, LEFT]), np.int64(nodes[node, RIGHT])
    at, at_a, at_b, width = np.int64(nodes[node, BITS]), nodes[a, BITS], nodes[b, BITS], nodes[b, CODES]
    pairs, words = bits[at_a] * bits[at_b], (nodes[node, CODES] + 31) >> 5
    if not known and pairs == 1:
        entry = np.int64(lists[table + first_code(nodes, bits, a) * width + first_code(nodes, bits, b)])
        return narrow(net, state, entry, at) and narrow(net, state, node, np.int64(nodes[entry, BITS]))
    if not known and pairs > _MANY_PAIRS and bits[at_a] > 1 and bits[at_b] > 1:
        return True
    state[6][WORK] += pairs * (1 if known else words)
    keep = _blank(net, bits, _SPARE, node, _NONE)
    keep_a, keep_b = _blank(net, bits, _SPARE_LEFT, a, _NONE), _blank(net, bits, _SPARE_RIGHT, b, _NONE)
    i, first_j = first_code(nodes, bits, a), first_code(nodes, bits, b)
    while i >= 0:
        j = first_j
        while j >= 0:
            found, common = lists[table + i * width + j], 0
            if not known:
                for word in range(1, words + 1):
                    common |= bits[nodes[found, BITS] + word] & bits[at + word]
                    bits[keep + word] |= bits[nodes[found, BITS] + word]
            elif found >= 0 and has(bits, at, found):
                common = 1
                _put(bits, keep, np.int64(found))
            if common:
                _put(bits, keep_a, i)
                _put(bits, keep_b, j)
            j = next_code(bits, at_b, j + 1, width)
        i = next_code(bits, at_a, i + 1, nodes[a, CODES])
    return narrow(net, state, node, keep) and narrow(net, state, a, keep_a) and narrow(net, state, b, keep_b)


@subroutine
def _drop_costly(net: tuple, state: tuple, part: np.ndarray, slack: float) -> None:
    """Remove each code that costs more than `slack` beyond its node's cheapest."""
    nodes, bits, costs, widest = net[0], state[0], state[1], 0.0
    state[6][WORK] += len(part)
    for node in part:
        at = nodes[node, COSTS]
        if costs[at + 1] - costs[at] > slack:
            keep = _blank(net, bits, _SPARE, node, _NONE)
            for code in range(nodes[node, CODES]):
                if costs[at + 2 + code] - costs[at] <= slack:
                    _put(bits, keep, code)
            narrow(net, state, node, keep)
        widest = max(widest, costs[at + 1] - costs[at])
    costs[WIDEST] = widest


@kernel
def propagate(net: tuple, state: tuple, part: np.ndarray, limit: float) -> bool:
    """Revise until nothing changes. False if the nodes `part` can no longer cost `limit` or less."""
    nodes, costs, queue, registers = net[0], state[1], state[5], state[6]
    possible, registers[CULPRIT] = True, 0
    while registers[HEAD] < registers[TAIL] or (possible and 0 <= limit - costs[BOUND] < costs[WIDEST]):
        if registers[HEAD] == registers[TAIL]:
            _drop_costly(net, state, part, limit - costs[BOUND])
            continue
        node = queue[registers[HEAD] & (len(queue) - 1)]
        registers[HEAD] += 1
        nodes[node, QUEUED] = 0
        if possible:
            registers[WORK] += 8
            revised = _revise_equal(net, state, node) if nodes[node, KIND] == EQUAL else _revise_table(net, state, node)
            # A node that is queued again may have codes left that its arguments no longer reach, or the reverse.
            if revised and not nodes[node, QUEUED] and costs[nodes[node, COSTS] + 1] > costs[nodes[node, COSTS]]:
                _pass_cost(net, state, node)
            possible = revised and costs[BOUND] <= limit
            registers[CULPRIT] = 0 if possible else node
    return possible and costs[BOUND] <= limit
