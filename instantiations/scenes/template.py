"""Scene grounding as a template algebra.

The sorts are objects and truth values in [0, 1]. The connectives are known, and the predicates are holes. An example is
a description and a scene. Its value is the description's truth under the best assignment of distinct objects to its
variables, and the total is the mean of those values.
"""

import re
from collections.abc import Mapping

from algebra import Algebra, Family, InputError, Sort, Task, Term, Truth
from instantiations.common.text import listing

Object = Sort("Object")


class Template:
    """`arities` names the predicates, and `family` fills them all together."""

    def __init__(self, arities: Mapping[str, int], family: Family | None = None, logic: str = "godel") -> None:
        self.algebra, family = Algebra(logic=logic), family or Family()
        for name, arity in arities.items():
            self.algebra.hole(name, [Object] * arity, Truth, family)
        self.task = Task(self.algebra, opt="max", combine="mean", goal="max")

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

    def check_room(self, formula: str, term: Term, objects: int) -> None:
        """Refuse a parsed description that a scene of so many objects cannot ground."""
        if len(term.variables) <= objects:
            return
        try:  # told only of the variables that find an object, the parser says where the next one stands
            self.algebra.parse(formula, term.variables[:objects], Truth)
        except InputError as error:
            place = "".join(re.findall(r" \(at (?:line \d+, )?column .*", str(error)))
            names = listing([variable.name for variable in term.variables], 20, str)
            raise InputError(
                f"the description has more variables ({names}) than its scene has objects ({objects}); "
                f"none is left for {term.variables[objects].name}{place}"
            ) from None
