"""The reference evaluator: the definitions, written literally. It is slow, and everything else must agree with it."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from algebra.arrays.plain import as_value
from algebra.errors import InputError, OperatorError
from algebra.semantics.algebra import Algebra
from algebra.semantics.calling import Calling, Scene
from algebra.semantics.examples import Data, Example, one_by_one
from algebra.semantics.objective import Objective
from algebra.syntax.interpreter import Known
from algebra.syntax.sorts import Seq
from algebra.syntax.terms import Apply, Term, Var
from algebra.syntax.unrolling import Element
from algebra.typing import Value

Grounding = dict[Var, int]  # a position among the example's objects of the variable's sort


class _Values(Calling):
    def __init__(self, algebra: Algebra, scene: Scene, allow_nan: bool) -> None:
        super().__init__(algebra, scene)
        self.allow_nan = allow_nan

    def apply(self, term: Apply, args: list[Value]) -> Value:
        return self.checked(term, super().apply(term, args))

    def objects(self, variable: Var, known: Known[Value]) -> list[Value]:
        return [self.checked(variable, member) for member in self.scene.get(variable.sort, ())]

    def known(self, assignment: Known[Value], used: set[Term]) -> dict[Term, Value]:
        return {term: self.checked(term, value) for term, value in assignment.items() if term in used}

    def checked(self, term: Term, value: Value) -> Value:
        if isinstance(value, float) and math.isnan(value) and not self.allow_nan:
            raise OperatorError(f"a value of the term is NaN, at {term!r}")
        return as_value(value, term.sort) if isinstance(term.sort, Seq) else value


def subterm_values(
    algebra: Algebra, term: Term, assignment: Known[Value], objects: Scene = None, *, allow_nan: bool = False
) -> dict[Term, Value]:
    """The value of each subterm outside quantifiers, when the variables (or any subterms) have the assigned values.

    NaN is an error, since a `min` or a comparison above it would drop it or keep it by the order of its arguments.
    """
    domain = _Values(algebra, objects, allow_nan)
    return domain.values([term], domain.known(assignment, set(term.subterms())))


def evaluate(
    algebra: Algebra, term: Term, assignment: Known[Value], objects: Scene = None, *, allow_nan: bool = False
) -> Value:
    """The value of `term`."""
    return subterm_values(algebra, term, assignment, objects, allow_nan=allow_nan)[term]


def groundings(example: Example, kind: str = "injective") -> Iterator[Grounding]:
    """Every grounding of the example's searched variables, in lexicographic order."""
    variables = example.searched
    for positions in itertools.product(*(range(len(example.objects.get(v.sort, ()))) for v in variables)):
        used = {(variable.sort, position) for variable, position in zip(variables, positions, strict=True)}
        if kind == "injective" and len(used) < len(variables):
            continue
        if kind == "covering" and len(used) < sum(len(example.objects[s]) for s in {v.sort for v in variables}):
            continue
        yield dict(zip(variables, positions, strict=True))


def assignment_of(example: Example, grounding: Grounding) -> dict[Var, Value]:
    """The value of each variable: its pin, or the object that the grounding gives it."""
    chosen = {variable: list(example.objects[variable.sort])[position] for variable, position in grounding.items()}
    values = {**example.pin, **chosen}
    assignment = {variable: as_value(value, variable.sort) for variable, value in values.items()}
    sequences = [variable for variable in example.pin if isinstance(variable.sort, Seq)]
    for sequence in sequences:  # with the values of their elements, the assignment suits the unrolled term too
        elements = {Element(sequence, position): value for position, value in enumerate(assignment[sequence])}
        assignment.update(elements.items())
        sequences += [element for element in elements if isinstance(element.sort, Seq)]
    return assignment


def example_value(task: Objective, algebra: Algebra, example: Example) -> tuple[Value, Grounding]:
    """`opt` of the term's value over all groundings, and the first grounding that reaches it."""
    term, domain, used = example.term, _Values(algebra, example.objects, allow_nan=False), set(example.term.subterms())
    cases = [
        (domain.value(term, domain.known(assignment_of(example, grounding), used)), grounding)
        for grounding in groundings(example, task.grounding)
    ]
    if not cases:
        raise InputError(f"its objects allow no {task.grounding} grounding of {example.term!r}")
    opt = min if task.opt == "min" else max
    return opt(cases, key=lambda case: case[0])


def total(task: Objective, examples: Data, algebra: Algebra | None = None) -> Value:
    """The examples' values, combined."""
    values = []
    for number, example in enumerate(one_by_one(examples)):
        try:
            values.append(example_value(task, algebra or task.algebra, example)[0])
        except InputError as error:
            raise type(error)(f"example {number}: {error}") from error
    return task.total(values)


def distribution(
    algebra: Algebra, term: Term, assignment: Known[Value], random: Known[Callable[..., Sequence[Value]]]
) -> dict[Value, Value]:
    """The probability of each value of `term`, when some subterms are drawn at random.

    `random[subterm](*values of its arguments)` gives the probability of each value of the subterm's sort. A subterm
    that occurs twice is drawn once. Probabilities may be floats, fractions or tensors.
    """
    drawn = [t for t in term.subterms() if t in random]
    result: dict[Value, Value] = defaultdict(int)
    for outcome in itertools.product(*(t.sort.carrier for t in drawn)):
        world: dict[Term, Value] = {**assignment, **dict(zip(drawn, outcome, strict=True))}
        probability = 1
        for t in drawn:
            args = [evaluate(algebra, arg, world) for arg in t.args]
            probability = probability * random[t](*args)[t.sort.position(world[t])]
        result[evaluate(algebra, term, world)] += probability
    return dict(result)
