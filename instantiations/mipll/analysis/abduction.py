"""Abduction: the labels of instances under which an operator explains every bag."""

from __future__ import annotations

import functools
import itertools
import math
import numbers
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence

from scipy.cluster.hierarchy import DisjointSet

from algebra import Bool, Family, InputError, Lifted, LimitError, Symbol, Term, Var, all_of, equal
from algebra.typing import ColumnLike, Value
from instantiations.mipll import template
from instantiations.mipll.analysis.arguments import candidate_sets, whole
from instantiations.mipll.operators import Operator, function_of

Part = tuple[Lifted, dict[Hashable, Var]]  # the condition on bags that shared instances connect, and its variables


class Abduction:
    """`count` solutions. Iterating gives each as a dict from instance to label, and finds them only as needed.

    >>> abduce(["ab"], [3], "sum")
    Abduction(4 solutions for 2 instances)
    """

    def __init__(self, instances: Sequence[Hashable], parts: Sequence[Part]) -> None:
        self.instances, self._parts = list(instances), parts
        count_of = functools.cache(lambda condition: condition.count()[0])
        self.count: int = math.prod(count_of(condition) for condition, _ in parts)

    def __bool__(self) -> bool:
        return self.count > 0

    def __iter__(self) -> Iterator[dict[Hashable, int]]:
        labels: dict[Hashable, int] = {}
        begun = [self._parts[0][0].assignments()] if self else []
        while begun:
            if (chosen := next(begun[-1], None)) is None:
                begun.pop()
                continue
            labels.update({name: chosen[variable] for name, variable in self._parts[len(begun) - 1][1].items()})
            if len(begun) < len(self._parts):
                begun.append(self._parts[len(begun)][0].assignments())
            else:
                yield {name: labels[name] for name in self.instances}

    def __repr__(self) -> str:
        count = f"{self.count:,}" if self.count < 10**15 else f"about 10^{math.log10(self.count):.1f}"
        noun = "solution" if self.count == 1 else "solutions"
        return f"Abduction({count} {noun} for {len(self.instances):,} instances)"


def abduce(
    bags: ColumnLike, s: ColumnLike, operator: Operator, classes: int = 10, *, known: Mapping[Value, int] | None = None
) -> Abduction:
    """Every way to label the instances so that the operator gives each bag its label, or one of its candidates.

    Args:
        bags: For each bag, the names of its instances. A name that occurs twice is one instance.
        s: For each bag, its label or a collection of candidates.
        operator: A name or a function.
        classes: Instances have the labels 0 to `classes - 1`.
        known: The labels of some instances, by name.

    >>> list(abduce(["ab", "bb"], [5, 4], "sum"))
    [{'a': 3, 'b': 2}]
    """
    named, known = _named(bags), {} if known is None else known
    sets, linked = candidate_sets(s, len(named)), DisjointSet(itertools.chain.from_iterable(named))
    _check_known(known, linked, whole("classes", classes, 2))
    for first, *others in named:
        for other in others:
            linked.merge(first, other)
    groups = defaultdict(list)
    for row, bag in enumerate(named):
        groups[linked[bag[0]]].append(row)
    stated = template.Template({"known": function_of(operator)}, classes, Family(), sorted(set(map(len, named))))

    @functools.cache
    def is_among(candidates: frozenset[Value]) -> Symbol:
        name = f"candidates {len(stated.algebra.symbols)}"
        return stated.algebra.define(name, [template.Value], Bool, lambda label: label in candidates)

    @functools.cache
    def lifted(condition: Term) -> Lifted:
        return Lifted(stated.algebra, condition, method="exact")

    parts = []
    for rows in groups.values():  # groups that are alike get the same term, and so one plan
        names = dict.fromkeys(name for row in rows for name in named[row])
        labels = {name: Var(f"y{number}", stated.Label) for number, name in enumerate(names)}
        holds = [is_among(sets[row])(stated.sigma([labels[n] for n in named[row]], len(named[row]))) for row in rows]
        holds += [equal(labels[name], int(known[name])) for name in names if name in known]
        parts.append((lifted(all_of(holds)), labels))
    try:
        return Abduction(list(linked), parts)
    except LimitError as error:
        raise LimitError(
            f"these bags are too long or share instances too densely to count the solutions; give some labels as "
            f"known ({error})"
        ) from None


def _check_known(known: Mapping[Value, int], instances: DisjointSet, classes: int) -> None:
    if not isinstance(known, Mapping):
        raise InputError(f"known is a dict from instances to labels, not a {type(known).__name__}")
    for name, label in known.items():
        if name not in instances:
            raise InputError(f"known: the instance {name!r} is in no bag")
        if not isinstance(label, numbers.Integral) or not 0 <= int(label) < classes:
            raise InputError(f"known: the label {label!r} of {name!r} is not in 0..{classes - 1}")


def _named(bags: ColumnLike) -> list[list[Hashable]]:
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
