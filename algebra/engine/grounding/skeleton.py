"""A term as a small arithmetic program over atoms: subterms of few variables, whose tables are made beforehand."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from algebra.arrays.columns import EXACT_IN_FLOAT
from algebra.arrays.operators import Operator
from algebra.engine.corpus import Shape
from algebra.semantics.algebra import Algebra
from algebra.semantics.logic import LOGICS
from algebra.syntax.connectives import Connective
from algebra.syntax.interpreter import Domain, Known
from algebra.syntax.sorts import Bool, Sort, Truth
from algebra.syntax.terms import Apply, Const, Quantified, Term, Var

OPERATIONS = ("atom", "const", "min", "max", "add", "sub", "mul", "truediv", "neg", "abs", "lt", "le", "eq", "where")
ATOM, CONST, MIN, MAX, ADD, SUB, MUL, DIV, NEG, ABS, LESS, AT_MOST, EQUAL, WHERE = range(len(OPERATIONS))
BRANCH_AND_BOUND, BOTTLENECK, SUM, PRODUCT, CLIPPED_SUM = range(5)
NO_LEVEL, MANY_LEVELS = -1, -2
_OPERANDS = {CONST: 0, NEG: 1, ABS: 1, WHERE: 3}  # the others have two
_LARGE_ATOM = 1 << 22
_SWEPT_CELLS = 1 << 22  # in all tables of one example
_SWEPT_BESIDE_QUANTIFIERS = 1 << 14  # groundings


@dataclass(frozen=True)
class Atom:
    """A subterm that the search reads from a table, with an axis for each of its `variables`."""

    kind: Shape  # the subterm with standard names for its variables, so that other terms share its table
    variables: tuple[Var, ...]
    repeats: bool = False  # whether a quantifier lets two of them be one object


@functools.lru_cache(maxsize=1 << 12)  # many formulas share few atoms
def _standard(term: Term, scope: frozenset[Var]) -> Atom:
    variables = tuple(variable for variable in term.variables if variable in scope)
    standard = tuple(Var(f"#{number}", variable.sort) for number, variable in enumerate(variables))
    return Atom(Shape(term.substitute(dict(zip(variables, standard, strict=True))), standard), variables)


class Skeleton(Domain[int]):
    """A term as steps of arithmetic over atoms. An operator above the atoms is replaced by the steps of its trace.

    Args:
        algebra: It has no holes.
        shape: The term, and its searched variables.
        opt: Whether the best grounding has the "max" or the "min" value.
        counts: The most objects of each sort.
        grounding: Which groundings are allowed.

    Attributes:
        steps: Each is an operation and up to three operands: earlier steps, or the number of an atom.
        constants: For each step, its value if it is a constant.
        atoms: The subterms that are read from tables.
        operators: For each use of an operator, the step with its value, and all of its steps.
        levels: The variables, in the order in which they get their objects.
        method: BRANCH_AND_BOUND, or the kind of assignment problem if the term joins one-variable parts.
        conjuncts: For an assignment problem, the step and the level of each one-variable part.
        fractional: Whether whole atoms can give a value that is not whole.
        splits: Whether the term is more than one atom, so that a search can gain anything.
    """

    def __init__(self, algebra: Algebra, shape: Shape, opt: str, counts: Mapping[Sort, int], grounding: str) -> None:
        self.algebra, self.shape, self.counts = algebra, shape, counts
        self.steps: list[tuple[int, int, int, int]] = []
        self.constants: list[float] = []
        self.atoms: list[Atom] = []
        self.operators: list[tuple[int, slice]] = []
        self.fractional = False
        step_of: dict[Term, int] = {}
        self.extend(step_of, shape.term)
        self.emit(NEG if opt == "min" else MAX, step_of[shape.term], step_of[shape.term])  # the search maximises
        self.splits = self._is_expanded(shape.term)
        self._arrange(opt, grounding, step_of)

    def _arrange(self, opt: str, grounding: str, step_of: Mapping[Term, int]) -> None:
        scopes = self.shape.scopes
        self.levels = _connected_order(self.shape.searched, [atom.variables for atom in self.atoms])
        self.method, conjuncts = self._conjunction(opt) if grounding == "injective" else (BRANCH_AND_BOUND, [])
        level_of = _places(self.levels)
        self.conjuncts = [(step_of[t], level_of[v]) for t in conjuncts for v in scopes[t] or self.levels[:1]]

    def _is_expanded(self, term: Term) -> bool:
        """Whether the subterm becomes steps over its arguments. Otherwise it is an atom."""
        if not isinstance(term, Apply) or not _bounded(operator := self.algebra.operator(term)):
            return False
        scope = self.shape.scopes[term]
        if isinstance(term.symbol, Connective) or len(scope) > 2:
            return True
        separates = all(len(self.shape.scopes[arg]) < 2 for arg in term.args) and _joins(operator) is not None
        return len(scope) == 2 and (separates or math.prod(self.counts[v.sort] for v in scope) > _LARGE_ATOM)

    def parts(self, term: Term) -> Sequence[Term]:
        return term.args if self._is_expanded(term) else ()

    def constant(self, term: Const) -> int:
        return self._step_of(term.value) if fits_float(term.value) else self._atom(term)

    def variable(self, term: Var) -> int:
        return self._atom(term)

    def quantified(self, term: Quantified, args: list[int], known: Known[int]) -> int:
        return self._atom(term)

    def apply(self, term: Apply, args: list[int]) -> int:
        if not args:
            return self._atom(term)
        trace, first = self.algebra.operator(term).trace, len(self.steps)
        assert trace
        result = self._step_of(trace.run([[step] for step in args], self._primitive))
        self.operators.append((result, slice(first, len(self.steps))))
        return result

    def _atom(self, term: Term) -> int:
        self.atoms.append(_standard(term, self.shape.scopes[term]))
        return self.emit(ATOM, len(self.atoms) - 1)

    def _primitive(self, name: str, *operands: list[int] | float) -> list[int]:
        """While a trace runs, a step is its number in a list, which tells it from a constant."""
        steps = [self._step_of(operand) for operand in operands]
        self.fractional |= name == "truediv"
        if name == "pow":
            size = self.emit(ABS, steps[0])
            return [self.emit(MUL, size, size)]
        if name == "ne":
            return [self.emit(SUB, self._step_of(1), self.emit(EQUAL, *steps))]
        if name in ("gt", "ge"):
            name, steps = "l" + name[1], steps[::-1]
        return [self.emit(OPERATIONS.index(name), *steps)]

    def _step_of(self, operand: list[int] | float) -> int:
        if isinstance(operand, list):
            return operand[0]
        self.fractional |= isinstance(operand, float)
        if operand != operand:  # written so, NaN has bounds, and the search for NaN finds it
            return self.emit(SUB, infinity := self._step_of(math.inf), infinity)
        return self.emit(CONST, constant=operand)

    def emit(self, operation: int, a: int = 0, b: int = 0, c: int = 0, constant: float = 0.0) -> int:
        """Add a step, and return its number."""
        self.steps.append((operation, a, b, c))
        self.constants.append(constant)
        return len(self.steps) - 1

    def step_levels(self) -> list[int]:
        """For each step of an assignment problem: the one level that it depends on, or NO_LEVEL, or MANY_LEVELS."""
        if self.method == BRANCH_AND_BOUND:
            return [MANY_LEVELS] * len(self.steps)
        level_of, found = _places(self.levels), list[int]()
        for operation, *operands in self.steps:
            if operation == ATOM:
                levels = {level_of[variable] for variable in self.atoms[operands[0]].variables}
            else:
                levels = {found[step] for step in operands[: _OPERANDS.get(operation, 2)]} - {NO_LEVEL}
            found.append(MANY_LEVELS if len(levels) > 1 else next(iter(levels), NO_LEVEL))
        return found

    def _conjunction(self, opt: str) -> tuple[int, list[Term]]:
        """The kind of assignment problem that the term is, if any, and its parts."""

        def joined_by(term: Term) -> str | None:
            return _joins(self.algebra.operator(term)) if isinstance(term, Apply) and self._is_expanded(term) else None

        name = joined_by(self.shape.term)
        methods = {"add": SUM, "mul": PRODUCT} | ({"min": BOTTLENECK, "clip": CLIPPED_SUM} if opt == "max" else {})
        method = BOTTLENECK if (name, opt) == ("max", "min") else methods.get(name or "", BRANCH_AND_BOUND)
        parts, stack, visits = [], [self.shape.term], 0
        while stack and method != BRANCH_AND_BOUND:
            term, visits = stack.pop(), visits + 1
            if len(self.shape.scopes[term]) < 2 and not (joined_by(term) == name == "clip"):
                parts.append(term)
            elif joined_by(term) == name and visits <= 4 * len(self.steps):  # sharing could unfold without end
                stack.extend(term.args)
            else:
                return BRANCH_AND_BOUND, []
        return method, parts


class Formula(Skeleton):
    """The skeleton for a sweep. It expands connectives and quantifiers alone, so no user's operator has a part in it.

    A quantifier is the step MIN or MAX of its body with itself, whose third operand is its level plus one.
    """

    def __init__(self, logic: str, shape: Shape, opt: str) -> None:
        self.levels, self.method, self.conjuncts = list(shape.searched), BRANCH_AND_BOUND, []
        super().__init__(Algebra(logic=logic), shape, opt, {}, "any")

    @staticmethod
    def suits(shape: Shape, counts: Mapping[Sort, int], groundings: int) -> bool:
        """Whether a sweep is the way, with at most these `counts` of objects, if up to `groundings` are few."""
        searched, scopes = frozenset(shape.searched), shape.scopes
        if not isinstance(shape.term, Quantified) and not _is_connective(shape.term):
            return shape.term.sort.fits(Truth) and shape.term.depth == len(searched) == 1
        cells = {scope: math.prod(counts[variable.sort] for variable in scope) for scope in set(scopes.values())}
        if all(scope <= searched for scope in cells):
            return bool(searched) and cells[searched] <= min(groundings, _SWEPT_CELLS // len(scopes))
        for term, scope in scopes.items():  # an atom's table leaves out either all repeats of an object, or none
            mixed = not scope <= searched and len(scope & searched) > 1
            if mixed and isinstance(term, Apply) and not _is_connective(term):
                return False
        return cells[searched] <= _SWEPT_BESIDE_QUANTIFIERS and max(cells.values()) * len(scopes) <= _SWEPT_CELLS

    def _is_expanded(self, term: Term) -> bool:
        return isinstance(term, Quantified) or _is_connective(term)

    def quantified(self, term: Quantified, args: list[int], known: Known[int]) -> int:
        self.levels.append(term.variable)
        (body,) = args
        return self.emit(MAX if term.quantifier == "exists" else MIN, body, body, len(self.levels))

    def _arrange(self, opt: str, grounding: str, step_of: Mapping[Term, int]) -> None:
        bound = set(self.levels[len(self.shape.searched) :])
        for number, atom in enumerate(self.atoms):
            if len(atom.variables) > 1 and bound.intersection(atom.variables):
                self.atoms[number] = Atom(atom.kind, atom.variables, repeats=True)


def _is_connective(term: Term) -> bool:
    return isinstance(term, Apply) and isinstance(term.symbol, Connective)


def fits_float(value: object) -> bool:
    """Whether this is a number that a float holds exactly."""
    return isinstance(value, float) or (isinstance(value, int) and abs(value) < EXACT_IN_FLOAT)


def _bounded(operator: Operator) -> bool:
    """Whether the search can compute the operator on intervals."""
    trace, result = operator.trace, operator.symbol.result
    if (
        not trace
        or not trace.primitives <= {*OPERATIONS, "gt", "ge", "ne", "pow"}
        or (result.finite and result != Bool)
    ):
        return False
    if any(trace.steps[step[2]] != ("const", 2) for step in trace.steps if step[0] == "pow"):
        return False
    divisors = [trace.steps[step[2]] for step in trace.steps if step[0] == "truediv"]
    constants = [step[1] for step in trace.steps if step[0] == "const"]
    return all(kind == "const" and rest[0] for kind, *rest in divisors) and all(map(fits_float, constants))


def _joins(operator: Operator) -> str | None:
    """The kind of conjunction that the operator is, if any."""
    if operator.function is LOGICS["lukasiewicz"]["and"]:
        return "clip"
    steps = operator.trace.steps if operator.trace else ()
    plain = len(steps) == 3 and steps[:2] == (("arg", 0), ("arg", 1)) and sorted(steps[2][1:]) == [0, 1]
    return steps[2][0] if plain and operator.symbol.arity == 2 and steps[2][0] in ("min", "max", "add", "mul") else None


def _connected_order(variables: Sequence[Var], scopes: Sequence[tuple[Var, ...]]) -> list[Var]:
    """Next comes the variable that shares most atoms with those before it, so that bounds tighten early."""
    place_of, atoms_of = _places(variables), [list[list[int]]() for _ in variables]
    for scope in scopes:
        for place in (places := [place_of[variable] for variable in scope if variable in place_of]):
            atoms_of[place].append(places)
    merits = np.array([len(atoms) for atoms in atoms_of], float)
    order = []
    for _ in variables:
        order.append(best := int(merits.argmax()))
        merits[best] = -np.inf
        for other in (other for places in atoms_of[best] for other in places):
            merits[other] += len(scopes) + 1  # a tie outweighs any number of atoms
    return [variables[place] for place in order]


def _places(variables: Sequence[Var]) -> dict[Var, int]:
    return {variable: place for place, variable in enumerate(variables)}
