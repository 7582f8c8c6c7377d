"""Grammatical inference as a template algebra.

An example (term, O) is true if the term is true under every grounding in the strings O. So `~accept(x)` says that all
of O are rejected, and `~equiv(x, y)` that they are pairwise inequivalent. A solution makes every example true.
"""

from algebra import Algebra, Bool, Sort, Task, Var
from instantiations.regular.merging.family import RegularLanguages

String = Sort("String")
x, y = Var("x", String), Var("y", String)


def task(method: str | None = None, *, workers: int | None = None, ray: bool | str = False) -> Task:
    """One regular language fills both holes: with its membership test, and with its Nerode congruence."""
    algebra, language = Algebra(), RegularLanguages(method, workers, ray)
    algebra.hole("accept", [String], Bool, language)
    algebra.hole("equiv", [String, String], Bool, language)
    return Task(algebra, opt="min", combine="and", goal="max")  # `not` is known to every algebra


accept, equiv = task().algebra.symbols.values()
