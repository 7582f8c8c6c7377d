"""Abduction: the labels of instances under which an operator explains every bag."""

from __future__ import annotations

import functools
import itertools
import math
import numbers
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from algebra import InputError, LimitError
from instantiations.mipll.analysis.counting import Relation, Row, solve
from instantiations.mipll.analysis.preimages import Preimages, candidate_sets, preimages, whole
from instantiations.mipll.operators import Operator, function_of

_EDGES = 1 << 22  # of the graphs of all bags that share an instance

Alone = tuple[Row, Preimages, frozenset[Any]]  # a bag that shares nothing: its variables, graph and candidates


class Abduction:
    """`count` solutions. Iterating gives each as a dict from instance to label, and finds them only as needed.

    >>> abduce(["ab"], [3], "sum")
    Abduction(4 solutions for 2 instances)
    """

    def __init__(self, instances: Sequence[Hashable], relations: Sequence[Relation], alone: Sequence[Alone]) -> None:
        self.instances, self._alone = list(instances), alone
        shared, self._decisions = solve(relations)
        kinds = Counter((graph, candidates) for _, graph, candidates in alone)
        self.count: int = shared * math.prod(
            sum(graph.sizes.get(label, 0) for label in candidates) ** repeats
            for (graph, candidates), repeats in kinds.items()
        )

    def __bool__(self) -> bool:
        return self.count > 0

    def __iter__(self) -> Iterator[dict[Any, int]]:
        values: dict[int, int] = {}
        begun = [self._options(0, values)] if self else []
        while begun:
            chosen = next(begun[-1], None)
            if chosen is None:
                begun.pop()
                continue
            values.update(chosen)
            if len(begun) < len(self._decisions) + len(self._alone):
                begun.append(self._options(len(begun), values))
            else:
                yield {instance: values[number] for number, instance in enumerate(self.instances)}

    def _options(self, depth: int, values: dict[int, int]) -> Iterator[Iterable[tuple[int, int]]]:
        if depth < len(self._decisions):
            variable, given, options = self._decisions[depth]
            return ([(variable, value)] for value in options[tuple(values[other] for other in given)])
        variables, graph, candidates = self._alone[depth - len(self._decisions)]
        return (zip(variables, labels, strict=True) for labels in graph.tuples(candidates))

    def __repr__(self) -> str:
        count = f"{self.count:,}" if self.count < 10**15 else f"about 10^{math.log10(self.count):.1f}"
        noun = "solution" if self.count == 1 else "solutions"
        return f"Abduction({count} {noun} for {len(self.instances):,} instances)"


def abduce(
    bags: Any, s: Any, operator: Operator, classes: int = 10, *, known: Mapping[Any, int] | None = None
) -> Abduction:
    """Every way to label the instances so that the operator gives each bag its label, or one of its candidates.

    A bag is a sequence of names, and a name that occurs twice is one instance.

    Args:
        bags: For each bag, the names of its instances.
        s: For each bag, its label or a collection of candidates.
        operator: A name or a function.
        classes: Instances have the labels 0 to `classes - 1`.
        known: The labels of some instances, by name.

    >>> list(abduce(["ab", "bb"], [5, 4], "sum"))
    [{'a': 3, 'b': 2}]
    """
    function, classes, named = function_of(operator), whole("classes", classes, 2), _named(bags)
    sets, uses = candidate_sets(s, len(named)), Counter(itertools.chain.from_iterable(named))
    numbered = {name: number for number, name in enumerate(uses)}
    if not isinstance(known, Mapping | None):
        raise InputError(f"known is a dict from instances to labels, not a {type(known).__name__}")
    relations = []
    for name, label in (known or {}).items():
        if name not in uses:
            raise InputError(f"known: the instance {name!r} is in no bag")
        if not isinstance(label, numbers.Integral) or not 0 <= int(label) < classes:
            raise InputError(f"known: the label {label!r} of {name!r} is not in 0..{classes - 1}")
        uses[name] += 1
        relations.append(Relation((numbered[name],), {(int(label),): 1}))
    graph_of = functools.cache(lambda size: preimages(function, size, classes))

    @functools.cache
    def steps_of(size: int, candidates: frozenset[Any]) -> list[dict[Row, int]]:
        return [dict.fromkeys(map(tuple, edges.tolist()), 1) for edges in graph_of(size).leading_to(candidates)]

    alone, states, edges = [], len(numbered), 0
    for row, (bag, candidates) in enumerate(zip(named, sets, strict=True)):
        variables = tuple(numbered[name] for name in bag)
        if all(uses[name] == 1 for name in bag):
            alone.append((variables, graph_of(len(bag)), candidates))
            continue
        # A variable for the state after each label keeps a long bag a chain of small tables.
        for position, rows in enumerate(steps_of(len(bag), candidates)):
            relations.append(Relation((states + position, variables[position], states + position + 1), rows))
            edges += len(rows)
        states += len(bag) + 1
        if edges > _EDGES:
            raise LimitError(f"up to row {row}, the bags that share instances need tables of over {_EDGES:,} rows")
    return Abduction(list(numbered), relations, alone)


def _named(bags: Any) -> list[list[Hashable]]:
    rows = bags.tolist() if hasattr(bags, "tolist") else bags
    if not isinstance(rows, Sequence) or isinstance(rows, str) or not rows:
        raise InputError('bags is a list that gives the names of each bag\'s instances, such as [("a", "b"), ...]')
    found = []
    for number, row in enumerate(rows):
        names = row.tolist() if hasattr(row, "tolist") else row
        if not isinstance(names, Sequence) or not names or not all(isinstance(name, Hashable) for name in names):
            raise InputError(f"row {number}: a bag is a sequence of one or more names, such as numbers or strings")
        found.append(list(names))
    return found
