"""Examples that say what a hole should return on some arguments."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from algebra.engine.totals import best_value
from algebra.errors import InputError
from algebra.fit.problem import Problem
from algebra.semantics import reference
from algebra.semantics.algebra import Calling
from algebra.syntax.sorts import Bool
from algebra.syntax.terms import Apply, Quantified, Term, Var
from algebra.typing import Value

_MAX_TARGETS = 2000  # a term that meets so many is judged on the other examples by the engine


class Target(NamedTuple):
    """Arguments of the hole, and the result that would give their example its best value."""

    args: tuple[Value, ...]
    result: Value


def targets_of(problem: Problem, rng: np.random.Generator) -> list[Target]:
    """The targets of some examples, in a random order. There are none unless each example has one.

    An example has a target if nothing in it is searched, and its term is a use of the hole, or one operator over such
    a use and at most one known value, as `equal(f(x), y)`, `distance(f(x), y)` and `~f(x)` are.
    """
    if any(shape.searched for shape in problem.corpus.shapes):
        return []
    reader, targets = _Reader(problem), []
    for row in rng.choice(len(problem.corpus), min(len(problem.corpus), _MAX_TARGETS), replace=False).tolist():
        example = problem.corpus[row]
        try:
            target = reader.target(example.term, reference.assignment_of(example, {}))
        except InputError:  # the engine will report it, with the example's number
            return []
        if target is None:
            return []
        targets.append(target)
    return targets


class _Reader:
    def __init__(self, problem: Problem) -> None:
        self.algebra, self.goal, self.calling = problem.algebra, problem.task.goal, Calling(problem.algebra)
        self._forms: dict[Term, tuple[Term | None, Value]] = {}

    def target(self, term: Term, pinned: dict[Var, Value]) -> Target | None:
        if term not in self._forms:
            self._forms[term] = self._only_use(term), best_value(self.algebra, term, self.goal)
        use, ideal = self._forms[term]
        if use is None:
            return None
        ideal = 0 if ideal == -np.inf else ideal  # a distance that cannot be read is taken to be 0 at best
        guesses = [self.calling.value(arg, pinned) for arg in term.args if arg is not use and term is not use]
        for result in (False, True) if use.sort == Bool else guesses:
            if np.array_equal(self.calling.value(term, {**pinned, use: result}), ideal):
                return Target(tuple(self.calling.value(arg, pinned) for arg in use.args), result)
        return None

    def _only_use(self, term: Term) -> Term | None:
        subterms = term.subterms()
        uses = [subterm for subterm in subterms if isinstance(subterm, Apply) and self.algebra.family(subterm)]
        if len(uses) != 1 or any(isinstance(subterm, Quantified) for subterm in subterms):
            return None
        return uses[0] if uses[0] is term or (len(term.args) <= 2 and uses[0] in term.args) else None
