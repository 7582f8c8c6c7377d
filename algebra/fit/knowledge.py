"""Laws that a user knows to hold, and the checking of candidates against them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from algebra.doubts import Doubt
from algebra.errors import InputError, Unsatisfiable
from algebra.laws import Law, Laws, flatten
from algebra.laws.values.domains import values_in_examples
from algebra.semantics.algebra import Algebra
from algebra.semantics.examples import Data
from algebra.syntax.sorts import Sort
from algebra.syntax.terms import Apply
from algebra.typing import Function

if TYPE_CHECKING:
    from algebra.laws import Verdict

_REMEMBERED = 4096  # verdicts; each keeps its candidate alive


def holes_of(algebra: Algebra, law: Law) -> list[str]:
    """The holes of `algebra` that `law` speaks of."""
    return list(dict.fromkeys(t.symbol.name for t in law.subterms if isinstance(t, Apply) and algebra.family(t)))


class Knowledge:
    """The laws of one fit. `broken` names those that have ruled out a candidate."""

    def __init__(
        self, laws: Sequence[Law] = (), holes: Sequence[Sequence[str]] = (), values: Mapping[Sort, object] | None = None
    ) -> None:
        self.values = values  # what the sorts of the laws hold, as `check` takes it
        self.laws, self._holes = list(laws), holes
        self.broken: dict[str, None] = {}
        self._verdicts: dict[tuple[int, ...], tuple[Verdict, list[Function]]] = {}

    @classmethod
    def of(cls, template: Algebra, given: Laws | None, examples: Data = ()) -> Knowledge:
        """From a law, its text, a bundle or a list of them. Laws of the known operators alone are checked at once."""
        laws = flatten(() if given is None else given, template)
        for law in laws:
            try:
                law.extend(template)
            except InputError as error:
                raise type(error)(f"the law {law.name}: {error}") from None
        knowledge = cls(laws, [holes_of(template, law) for law in laws], values_in_examples(template, laws, examples))
        if not knowledge.admits(template):
            raise Unsatisfiable(f"the known operators break {next(iter(knowledge.broken))}, whatever fills the holes")
        return knowledge

    def admits(self, algebra: Algebra) -> bool:
        """Whether no law has a counterexample, among those whose holes `algebra` has filled."""
        for number, (law, holes) in enumerate(zip(self.laws, self._holes, strict=True)):
            if not any(name in algebra.holes for name in holes) and not self._obeys(algebra, number):
                self.broken[f"the law {law.name}"] = None
                return False
        return True

    def doubts(self, instance: Algebra) -> list[Doubt]:
        """One for each law that was checked on the functions of `instance` without coming to a verdict."""
        doubts = []
        for number, law in enumerate(self.laws):
            verdict, _ = self._verdicts.get(self._key(instance, number), (None, None))
            if verdict is not None and verdict.undecided:
                finding = f"the law {law.name} could not be checked on the result ({verdict.undecided})"
                doubts.append(Doubt("undecided law", finding, "give the law a premise that leaves out such values"))
        return doubts

    def _key(self, algebra: Algebra, number: int) -> tuple[int, ...]:
        return number, *(id(algebra[name]) for name in self._holes[number])

    def _obeys(self, algebra: Algebra, number: int) -> bool:
        from algebra.laws import check  # a fit without laws need not load the checker

        key = self._key(algebra, number)
        if key not in self._verdicts:
            if len(self._verdicts) >= _REMEMBERED:
                del self._verdicts[next(iter(self._verdicts))]
            functions = [algebra[name] for name in self._holes[number]]
            self._verdicts[key] = check(algebra, self.laws[number], values=self.values), functions
        # A premise that is never met proves nothing, but it is no ground for ruling a candidate out.
        return self._verdicts[key][0].counterexample is None
