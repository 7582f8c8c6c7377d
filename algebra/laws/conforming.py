"""Whether a user's task and families keep the promises on which learning relies."""

from __future__ import annotations

import itertools
import json
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from algebra.arrays.columns import boxed, items
from algebra.arrays.keys import hashable
from algebra.errors import AlgebraError, InputError, brief
from algebra.laws.checking import check
from algebra.laws.comparing import agree, checked_tolerance
from algebra.laws.law import equation, implication, variables_of
from algebra.laws.relations import equivalence
from algebra.runtime.arguments import whole_number
from algebra.semantics import reference
from algebra.semantics.algebra import Algebra
from algebra.semantics.examples import Data, Example, one_by_one, parts
from algebra.semantics.families import Family, Listable
from algebra.semantics.objective import Objective
from algebra.syntax.sorts import Bool, Sort
from algebra.typing import Value

if TYPE_CHECKING:
    from algebra.fit.result import Result
    from algebra.fit.task import Task

_SHUFFLES = 50
_ORDERED = 40  # values compared in every triple
_MAX_GROUNDINGS = 20_000  # for the reference evaluator, in one example


@dataclass(frozen=True, repr=False)
class Conformance:
    """The answer of `conformance`. It is true exactly when every promise was kept.

    Attributes:
        findings: For each promise that was tested, None if it was kept, and otherwise how it was broken.

    >>> Conformance({"combine ignores order": None})
    holds: combine ignores order
    """

    findings: dict[str, str | None]

    @property
    def holds(self) -> bool:
        """Whether every promise was kept."""
        """Whether every promise that was tested was kept."""
        return not any(self.findings.values())

    def __bool__(self) -> bool:
        return self.holds

    def __repr__(self) -> str:
        return "\n".join(f"FAILS: {name}\n  {why}" if why else f"holds: {name}" for name, why in self.findings.items())


def conformance(
    task: Task, examples: Data, *, candidates: int = 20, tolerance: float = 1e-5, seed: int = 0, **fit: object
) -> Conformance:
    """Whether a task, and any family of your own in it, keeps the promises on which learning relies.

    Args:
        task: The task.
        examples: A few small examples, since the reference evaluator goes through them.
        candidates: How many of the listed candidates are tested, besides the one that `fit` finds.
        tolerance: The relative gap up to which two values count as equal.
        seed: Fixes the random choices.
        fit: Options for `task.fit`.

    >>> from algebra import Task, Var
    >>> p = Var("p", Bool)
    >>> conformance(Task(Algebra()), [Example(~p, pin={p: False})]).holds
    True
    """
    if not isinstance(task, Objective) or not hasattr(task, "fit"):
        raise InputError(f"conformance is that of a Task, not {brief(task)}")
    examples = parts(examples)
    trial = _Trial(task, list(one_by_one(examples)), checked_tolerance(tolerance), whole_number("seed", seed, 0))
    trial.instances = list(itertools.islice(_instances(task.algebra), whole_number("candidates", candidates, 1)))
    promises: dict[str, Callable[[], Iterator[str]]] = {}
    if task.algebra.holes:
        promises["fit reports the true value of what it finds"] = lambda: trial.fit(examples, fit)
        promises["no candidate beats a result that is called optimal"] = trial.optimal
        promises["a stored result is restored unchanged"] = trial.restored
    promises["the evaluation order is linear"] = trial.linear
    promises["combine ignores order"] = trial.unordered
    promises["the engine agrees with the reference"] = lambda: trial.engine(examples)
    findings = {}
    for name, faults in promises.items():
        try:
            findings[name] = next(faults(), None)
        except _NotApplicable:
            continue
        except Exception as error:  # the user's code is what is under test
            findings[name] = (
                str(error) if isinstance(error, AlgebraError) else f"raised {type(error).__name__}: {error}"
            )
    return Conformance(findings)


class _NotApplicable(Exception):
    pass


class _Trial:
    """Each public method yields the ways in which one promise is broken."""

    def __init__(self, task: Task, examples: list[Example], tolerance: float, seed: int) -> None:
        self.task, self.examples, self.tolerance, self.seed = task, examples, tolerance, seed
        self.instances: list[Algebra] = []
        self.result: Result | None = None
        self._values: dict[Algebra, list[Value]] = {}
        for number, example in enumerate(examples):
            if next(itertools.islice(reference.groundings(example, "any"), _MAX_GROUNDINGS, None), None):
                raise InputError(f"example {number} has over {_MAX_GROUNDINGS:,} groundings; test on smaller examples")

    def fit(self, examples: Data, options: dict[str, Any]) -> Iterator[str]:
        self.result = self.task.fit(examples, seed=self.seed, **{"progress": False, **options})
        self.instances.insert(0, self.result.algebra)
        if not self._same(self.result.value, total := self._total(self.result.algebra)):
            yield f"it reports {brief(self.result.value)}, and the reference gives {brief(total)}"

    def optimal(self) -> Iterator[str]:
        if self.result is None or not self.result.optimal or len(self.instances) < 2:
            raise _NotApplicable
        best = self._total(self.result.algebra)
        for number, instance in enumerate(self.instances[1:]):
            if self.task.better(total := self._total(instance), best) and not self._same(total, best):
                yield f"candidate {number} has the total {brief(total)}, and the result has {brief(best)}"

    def restored(self) -> Iterator[str]:
        algebra = self.task.algebra
        storing = [entry for entry in algebra.families() if type(entry[0]).store is not Family.store]
        if self.result is None or not storing:
            raise _NotApplicable
        filling = {name: self.result.algebra[name] for name in algebra.holes}
        for family, holes in storing:
            facts, arrays = family.store({hole.name: filling[hole.name] for hole in holes})
            filling.update(family.restore(algebra, holes, (json.loads(json.dumps(facts)), arrays)))
        yield from self._differences(self._reference(algebra.fill(filling)), self.result.algebra, "once restored")

    def linear(self) -> Iterator[str]:
        met = [
            reference.evaluate(instance, example.term, reference.assignment_of(example, grounding), example.objects)
            for instance, example in itertools.product(self._tested(), self.examples)
            for grounding in itertools.islice(reference.groundings(example, self.task.grounding), _ORDERED)
        ]
        distinct = list({repr(hashable(value)): value for value in met}.values())
        odd = [value for value in distinct if not agree(value, value)]  # NaN must not be left out by chance
        chosen = odd[:1] + random.Random(self.seed).sample(distinct, min(len(distinct), _ORDERED))
        algebra, sort = Algebra(), Sort("Value")
        less = algebra.define("less", [sort, sort], Bool, lambda a, b: bool(a < b))
        tied = algebra.define("tied", [sort, sort], Bool, lambda a, b: bool(a == b))
        x, y, z = variables_of([sort] * 3)
        order = [
            *equivalence(tied),
            equation(~less(x, y) & ~less(y, x), tied(x, y), name="any two values are comparable"),
            implication(less(x, y), ~less(y, x), name="less is asymmetric"),
            implication(less(x, y) & less(y, z), less(x, z), name="less is transitive"),
        ]
        for verdict in check(algebra, order, values=boxed(chosen)).parts:
            if verdict.counterexample:
                yield f"it is not true that {verdict.law.name}: {verdict.counterexample}"

    def unordered(self) -> Iterator[str]:
        rng, lists = random.Random(self.seed), [self._reference(instance) for instance in self._tested()]
        met = [value for values in lists for value in values]
        # Short lists come first, for the sake of the message.
        for values in [*(rng.choices(met, k=2 + n % 3) for n in range(_SHUFFLES)), *lists * 5]:
            for shuffled in (values[::-1], rng.sample(values, len(values))):
                if not self._same(one := self.task.total(values), other := self.task.total(shuffled)):
                    yield f"{brief(values)} gives {brief(one)}, and {brief(shuffled)} gives {brief(other)}"

    def engine(self, examples: Data) -> Iterator[str]:
        for instance, strategy in itertools.product(self._tested(), ("auto", "dense", "search")):
            result = self.task.evaluate(examples, instance, strategy=strategy)
            yield from self._differences(items(result.values), instance, f"with strategy {strategy}")
            reached = [
                reference.evaluate(instance, example.term, reference.assignment_of(example, grounding), example.objects)
                for example, grounding in zip(self.examples, result.groundings, strict=True)
            ]
            yield from self._differences(reached, instance, f"at the grounding of strategy {strategy}")
            if not self._same(result.value, total := self._total(instance)):
                yield f"the total is {brief(result.value)} with strategy {strategy}, and truly {brief(total)}"

    def _tested(self) -> list[Algebra]:
        if not self.instances:  # fit has failed, which is reported
            raise _NotApplicable
        return self.instances

    def _reference(self, instance: Algebra) -> list[Value]:
        if instance not in self._values:
            self._values[instance] = [reference.example_value(self.task, instance, e)[0] for e in self.examples]
        return self._values[instance]

    def _total(self, instance: Algebra) -> Value:
        return self.task.total(self._reference(instance))

    def _same(self, one: Value, other: Value) -> bool:
        return agree(one, other, "=", self.tolerance)

    def _differences(self, values: Sequence[Value], instance: Algebra, when: str) -> Iterator[str]:
        for number, (value, expected) in enumerate(zip(values, self._reference(instance), strict=True)):
            if not self._same(value, expected):
                yield f"example {number} has the value {brief(value)} {when}, and {brief(expected)} by the reference"


def _instances(algebra: Algebra) -> Iterator[Algebra]:
    """The instances that the families list; none if one of them cannot."""
    if not algebra.holes:
        yield algebra
        return
    family, holes = algebra.families()[0]
    if not isinstance(family, Listable):
        return
    try:
        for filling in family.candidates(algebra, holes):
            rest = _instances(algebra.fill(filling))
            if (first := next(rest, None)) is None:
                return
            yield from itertools.chain([first], rest)
    except AlgebraError:
        return
