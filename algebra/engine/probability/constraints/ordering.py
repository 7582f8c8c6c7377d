"""The order of a diagram's variables. A diagram is narrow where few parts of the formula are begun and not finished."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

_BEGINNING = 0.03  # what it costs to begin a part, where to finish one gains 1


def variable_orders(count: int, scopes: Sequence[Collection[int]]) -> list[list[int]]:
    """A few orders of the variables 0 to `count - 1`, the most promising first. A scope has the variables of a part."""
    parts_of = defaultdict(list)
    for part, scope in enumerate(scopes):
        for variable in scope:
            parts_of[variable].append(part)
    orders = [list(range(count)), _greedy(count, scopes, parts_of), _depth_first(count, scopes, parts_of)]
    return sorted(orders, key=lambda order: _size(order, scopes))


def _greedy(count: int, scopes: Sequence[Collection[int]], parts_of: dict[int, list[int]]) -> list[int]:
    """Always take the variable that brings the begun parts nearest to their end."""
    missing = [len(scope) for scope in scopes]
    costs = {variable: _BEGINNING * len(parts_of[variable]) for variable in range(count)}
    queue = sorted((cost, variable) for variable, cost in costs.items())
    order = [max(costs, key=costs.__getitem__)]
    del costs[order[0]]
    while costs:
        for part in parts_of[order[-1]]:
            before = _BEGINNING if missing[part] == len(scopes[part]) else -(3.0 ** -missing[part])
            missing[part] -= 1
            for variable in scopes[part]:
                if variable in costs and (change := -(3.0 ** -missing[part]) - before) < -1e-6:
                    costs[variable] += change
                    heapq.heappush(queue, (costs[variable], variable))
        while queue[0][1] not in costs:
            heapq.heappop(queue)
        order.append(queue[0][1])
        del costs[order[-1]]
    return order


def _depth_first(count: int, scopes: Sequence[Collection[int]], parts_of: dict[int, list[int]]) -> list[int]:
    """This suits a tree, such as a hierarchy of classes."""
    order: dict[int, None] = {}
    entered: set[int] = set()
    stack = list(reversed(range(count)))
    while stack:
        variable = stack.pop()
        if variable not in order:
            order[variable] = None
            for part in set(parts_of[variable]) - entered:
                entered.add(part)
                stack += scopes[part]
    return list(order)


def _size(order: Sequence[int], scopes: Sequence[Collection[int]]) -> int:
    """A guess at the diagram's size. At each level it must remember the open parts, or else their variables so far."""
    level_of = {variable: level for level, variable in enumerate(order)}
    part_changes: Counter[int] = Counter()
    needed_until: dict[int, int] = {}
    for scope in scopes:
        levels = [level_of[variable] for variable in scope]
        last = max(levels)
        part_changes[min(levels)] += 1
        part_changes[last] -= 1
        needed_until.update({level: max(needed_until.get(level, 0), last) for level in levels})
    ending = Counter(needed_until.values())
    size = parts = variables = 0
    for level in range(len(order)):
        parts += part_changes[level]
        variables += (level in needed_until) - ending[level]
        size += 1 << min(parts, variables)
    return size
