"""Examples drawn from a grammar, labelled by a known algebra."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Mapping, Set
from typing import TypedDict, Unpack

import numpy as np

from algebra.arrays.columns import item, python_value
from algebra.errors import InputError, OperatorError, brief
from algebra.runtime.arguments import whole_number
from algebra.semantics.algebra import Algebra
from algebra.semantics.examples import Example
from algebra.semantics.reference import evaluate
from algebra.syntax.connectives import equal
from algebra.syntax.functions import quantified_variables
from algebra.syntax.grammar.tree_grammar import TreeGrammar
from algebra.syntax.sorts import Sort
from algebra.syntax.terms import Term, Var
from algebra.typing import Value

_MAX_FAILURES = 1000  # in a row
_Pool = Collection[Value] | Callable[["np.random.Generator"], Value]


class Bounds(TypedDict, total=False):
    """The keywords of `TreeGrammar.sample` that say which terms are drawn."""

    size: int | None
    max_size: int | None
    max_depth: int | None
    weighted: bool | None


def sample_examples(
    grammar: TreeGrammar,
    algebra: Algebra,
    count: int,
    *,
    values: Mapping[Sort | Var, _Pool] | None = None,
    objects: Mapping[Sort, int] | None = None,
    compare: Callable[[Term, Var], Term] = equal,
    seed: int = 0,
    **bounds: Unpack[Bounds],
) -> list[Example]:
    """Examples `compare(term, result)`, where `result` is pinned to the value of a random term.

    A draw on which an operator raises, or whose value is NaN, is replaced.

    Args:
        grammar: The terms to draw from.
        algebra: Gives each term its value. It has no holes.
        count: How many examples.
        values: For a variable or its sort, a collection to draw its pin from, or a function of a numpy generator. A
            finite sort needs no entry.
        objects: With `{sort: n}` each example has n such draws, and does not say which of them its variables of that
            sort stood for.
        compare: Makes an example's term from the drawn term and the variable `result`.
        seed: Fixes the random choices.
        bounds: `size`, `max_size`, `max_depth` and `weighted`, as for `TreeGrammar.sample`.

    >>> N, A = Sort("N"), Algebra()
    >>> _ = A.define("double", [N], N, lambda n: 2 * n)
    >>> len(sample_examples(TreeGrammar.parse("E -> double[E] | x", A), A, 3, values={N: range(10)}, max_size=4))
    3
    """
    if not isinstance(grammar, TreeGrammar) or not isinstance(algebra, Algebra):
        raise InputError(f"sample_examples takes a TreeGrammar and an Algebra, not {brief(grammar)}, {brief(algebra)}")
    for name, given, kinds in (("values", values, Sort | Var), ("objects", objects, Sort)):
        if given is not None and not (isinstance(given, Mapping) and all(isinstance(key, kinds) for key in given)):
            raise InputError(f"`{name}` is a dict with sorts as its keys, not {brief(given)}")
    objects = objects or {}
    count, seed = whole_number("count", count, 0), whole_number("seed", seed, 0)
    for sort, number in objects.items():
        whole_number(f"the number of objects of sort {sort}", number, 0)
    for rule in grammar.rules:
        algebra.check(rule.right)
    taken = {variable.name for variable in grammar.variables}
    primed = ("result" + "'" * primes for primes in itertools.count())
    result = Var(next(name for name in primed if name not in taken), grammar.sort)
    source, examples, failures = _Source(values or {}, seed), list[Example](), 0
    while len(examples) < count:
        for term in grammar.sample(count - len(examples), seed=int(source.random.integers(1 << 62)), **bounds):
            scene = {sort: [source.draw(sort) for _ in range(n)] for sort, n in objects.items()}
            pin = {variable: source.draw(variable) for variable in term.variables if variable.sort not in scene}
            try:
                pin[result] = evaluate(algebra, term, {**pin, **source.ground(term, scene)}, scene)
            except OperatorError as error:
                failures += 1
                if failures >= _MAX_FAILURES:
                    raise OperatorError(f"{failures:,} draws in a row have no value; in the last, {error}") from error
                continue
            examples.append(Example(compare(term, result), scene, pin))
            failures = 0
    return examples


class _Source:
    def __init__(self, values: Mapping[Sort | Var, Value], seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.values: dict[Sort | Var, Value] = {}
        for key, given in values.items():
            if not callable(given) and (isinstance(given, str) or not hasattr(given, "__len__") or not len(given)):
                raise InputError(f"the values of {key} are a non-empty collection or a function, not {brief(given)}")
            # The order of a set differs from run to run, and the seed should fix the draws.
            self.values[key] = sorted(given, key=repr) if isinstance(given, Set | Mapping) else given

    def draw(self, key: Sort | Var) -> Value:
        sort = key.sort if isinstance(key, Var) else key
        given = self.values.get(key, self.values.get(sort, sort.values))
        if given is None:
            raise InputError(f"sort {sort} is not finite; say what to draw, as in values={{{sort}: range(10)}}")
        if callable(given):
            value = given(self.random)
        else:
            row = int(self.random.integers(len(given)))
            value = item(given, row) if hasattr(given, "ndim") else given[row]
        value = python_value(value)
        if value not in sort:
            raise InputError(f"{brief(value)} was drawn for {key}, but is not a value of sort {sort}")
        return value

    def ground(self, term: Term, scene: Mapping[Sort, list[Value]]) -> dict[Var, Value]:
        """A different object for each variable that the example will leave to search."""
        for variable in quantified_variables(term):
            if variable.sort not in scene:
                raise InputError(f"{variable} is quantified, so examples need objects={{{variable.sort}: how many}}")
        chosen: dict[Var, Value] = {}
        for sort, members in scene.items():
            hidden = [variable for variable in term.variables if variable.sort == sort]
            if len(hidden) > len(members):
                raise InputError(f"{term!r} needs {len(hidden)} objects of sort {sort}, not {len(members)}")
            chosen.update(zip(hidden, (members[n] for n in self.random.permutation(len(members))), strict=False))
        return chosen
