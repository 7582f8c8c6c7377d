"""Scene grounding as a template algebra.

The sorts are objects and truth values in [0, 1]. The connectives are known, and the predicates are holes. An example is
a description and a scene. Its value is the description's truth under the best assignment of distinct objects to its
variables, and the total is the mean of those values. Predicates that are always true would maximise that, so the fit
contrasts each scene with others.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from algebra import Algebra, Examples, Family, InputError, Objects, Result, Sort, Task, Term, Truth, equal, exists

Object = Sort("Object")


class Thing:
    """A value of the sort Object. It equals only itself, however alike another looks."""

    __slots__ = ("look", "position")

    def __init__(self, look: np.ndarray, position: np.ndarray) -> None:
        self.look, self.position = look, position

    @classmethod
    def column(cls, objects: np.ndarray, positions: np.ndarray) -> np.ndarray:
        return np.fromiter(map(cls, objects, positions), object, len(objects))


class Template:
    """The algebra and the task for some predicates.

    Args:
        arities: The number of arguments of each predicate, by name.
        family: What fills all predicates together.
        logic: "godel", "product" or "lukasiewicz".

    >>> Template({"red": 1, "left": 2}).parse("red[x] ∧ left[x, y]")
    red[x] & left[x, y]
    """

    def __init__(self, arities: Mapping[str, int], family: Family | None = None, logic: str = "godel") -> None:
        self.algebra, family = Algebra(logic=logic), family or Family()
        for name, arity in arities.items():
            self.algebra.hole(name, [Object] * arity, Truth, family)
        self.task = Task(self.algebra, opt="max", combine="mean", goal="max")

    def example(self, term: Term, scene: Objects, holds: bool = True) -> Examples:
        """A description of a scene. One that does not hold says that no distinct objects make it true."""
        return Examples(term if holds else ~_of_some_objects(term), objects={Object: scene})

    def fit(self, examples: list[Examples], contrast: bool | float = True, **options: Any) -> Result:
        """Learn the predicates. Without `contrast` the objective is the mean truth alone."""
        return self.task.fit(examples, contrast=contrast, **options)

    def parse(self, formula: str) -> Term:
        """A description such as `red[x] & ~metal[y] & left[x, y]`."""
        try:
            term = self.algebra.parse(formula, sort=Truth)
        except InputError as error:
            raise type(error)(str(error).replace("unknown symbol", "unknown predicate", 1)) from None
        for variable in term.variables:
            if variable.sort != Object:
                raise InputError(f"{variable} needs its objects, as in {variable}[x] (in {formula[:80]!r})")
        if not any(map(self.algebra.family, term.subterms())):
            raise InputError(f"{formula[:80]!r} has no predicate")
        return term


def _of_some_objects(term: Term) -> Term:
    """`exists x. exists y. term & ~(x = y)`, for the term's free variables."""
    variables = term.variables
    for place, variable in enumerate(variables):
        for earlier in variables[:place]:
            term = term & ~equal(earlier, variable)
    for variable in reversed(variables):
        term = exists(variable, term)
    return term
