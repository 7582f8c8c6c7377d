"""The judgement of a single case, on the real functions."""

from __future__ import annotations

import contextlib
import decimal
import math
from collections.abc import Callable, Mapping, Sequence

from algebra.arrays.columns import items
from algebra.arrays.operators import Operator, OverdueError
from algebra.errors import AlgebraError, InputError
from algebra.laws.comparing import agree
from algebra.laws.law import Law
from algebra.laws.rounding import may_be_rounding
from algebra.laws.search.code import may_run_long, reachable
from algebra.laws.search.costs import Guard, TooCostly
from algebra.laws.values.copies import leaves, may_change, spare
from algebra.laws.values.domains import Domain
from algebra.laws.values.kinds import MODEST_DECIMAL, MODEST_FLOAT, Choices, Kind, Numbers, Union, parts_of
from algebra.laws.verdict import Counterexample
from algebra.runtime.budget import UNLIMITED, Budget
from algebra.semantics.algebra import Algebra, Calling
from algebra.syntax.interpreter import Known
from algebra.syntax.terms import Apply, Var
from algebra.typing import Function, Value

_AMPLE_DIGITS = 1000
_WRONG_TYPE = (TypeError, AttributeError)


class _Evaluation(Calling):
    """Python values, with quantifiers that range over the listed values."""

    def __init__(self, algebra: Algebra, over: Mapping[Var, Domain]) -> None:
        super().__init__(algebra)
        self.over = over

    def objects(self, variable: Var, known: Known[Value]) -> list[Value]:
        return items(self.over[variable].column)


class Judge:
    """Tries one case at a time, and keeps count."""

    def __init__(
        self, algebra: Algebra, law: Law, over: Mapping[Var, Domain], tolerance: float, budget: Budget = UNLIMITED
    ) -> None:
        self.algebra, self.law, self.over, self.tolerance, self.budget = algebra, law, over, tolerance, budget
        self.variables = law.variables
        self.met = 0  # cases that met the premises
        self.skipped = 0  # cases that were too costly
        self.rounded = 0  # cases that passed only within the tolerance
        self.protected = protected(algebra, over, budget)
        self._guarded = _Evaluation(self.protected, over)
        self._on_copies = _Evaluation(_wrapped(algebra, lambda op: _on_copies(op.function)), over)
        self._returned_value = False  # whether a side has ever been anything but None
        described = [part for domain in over.values() if domain.described for part in parts_of(domain.described)]
        self._any_float = Numbers(float) in described
        self._any_decimal = any(
            isinstance(k, Numbers) and k.type is decimal.Decimal and k != k.drawn for k in described
        )

    def __call__(self, values: Sequence[Value]) -> Counterexample | None:
        """The counterexample that these values are, if they are one."""
        check_time(self.budget)
        law, case = self.law, dict(zip(self.variables, values, strict=True))
        try:
            if not all(self._guarded.value(term, case) for term in law.premises):
                return None
            lhs, rhs = self._sides(values, self._guarded)
        except TooCostly:
            self.skipped += 1
            return None
        except OverdueError:
            raise
        except AlgebraError as error:
            self._refuse_guessed_types(error)
            if isinstance(error.__cause__, OverflowError) and self._is_extreme(values):
                return None
            return Counterexample(law, case, error=str(error), exception=error.__cause__)
        self.met += 1
        self._returned_value |= lhs is not None or rhs is not None
        if agree(lhs, rhs, law.relation, 0):
            return None
        if self._needs_more_digits(values):
            self.rounded += 1
            return None
        is_close = agree(lhs, rhs, law.relation, self.tolerance) or self._is_extreme(values)
        if is_close and self._may_be_rounding(values):
            self.rounded += 1
            return None
        return Counterexample(law, case, lhs, rhs)

    def explain(self, values: Sequence[Value]) -> Counterexample:
        """Both sides of a case that has broken the law already."""
        case = dict(zip(self.variables, values, strict=True))
        return self(values) or Counterexample(self.law, case, error="an operator gave another result when called again")

    def seems_broken(self, values: Sequence[Value]) -> bool:
        """A first opinion that keeps no count and uses no guard, for CrossHair's symbolic values."""
        case = dict(zip(self.variables, values, strict=True))
        try:
            if not all(self._on_copies.value(premise, case) for premise in self.law.premises):
                return False
            lhs, rhs = self._sides(values, self._on_copies)
        except AlgebraError as error:
            return not isinstance(error, OverdueError)
        return not agree(lhs, rhs, self.law.relation, self.tolerance)

    def refuse_missing_results(self) -> None:
        """A law is true of a function that always returns None, but the user meant what it does in place."""
        sides = (self.law.lhs, self.law.rhs)
        if self.met and not self._returned_value and all(isinstance(side, Apply) and side.args for side in sides):
            alike = [self.over[variable].kind for variable in self.variables if variable.sort == self.law.lhs.sort]
            if alike and not any(map(_holds_none, alike)):
                raise InputError(
                    f"both sides of {self.law} were None in every case; an operator that works in place must return "
                    "its result, or be a plain function that is annotated `-> None`"
                )

    def _sides(self, values: Sequence[Value], evaluation: _Evaluation) -> list[Value]:
        case = dict(zip(self.variables, values, strict=True))
        return [evaluation.value(side, case) for side in (self.law.lhs, self.law.rhs)]

    def _may_be_rounding(self, values: Sequence[Value]) -> bool:
        return may_be_rounding(
            lambda case: self._sides(case, self._on_copies), values, self.law.relation, self.tolerance
        )

    def _needs_more_digits(self, values: Sequence[Value]) -> bool:
        """Whether the sides differ only because Decimal rounded a number larger than any bounds asked for."""
        decimals = (leaf for leaf in leaves(values) if type(leaf) is decimal.Decimal and leaf.is_finite())
        if not self._any_decimal or all(abs(leaf) <= MODEST_DECIMAL for leaf in decimals):
            return False
        with decimal.localcontext(prec=_AMPLE_DIGITS), contextlib.suppress(AlgebraError):
            left, right = self._sides(values, self._on_copies)
            return agree(left, right, self.law.relation, 0)
        return False

    def _is_extreme(self, values: Sequence[Value]) -> bool:
        """Whether a float is so large that overflow and cancellation are no fault, since no bounds asked for it."""
        if not self._any_float or not self.tolerance:
            return False
        return any(type(leaf) is float and MODEST_FLOAT < abs(leaf) < math.inf for leaf in leaves(values))

    def _refuse_guessed_types(self, error: AlgebraError) -> None:
        """A type error on values whose type the user did not declare is our mistake, and no counterexample."""
        inferred = [variable for variable in self.variables if self.over[variable].inferred]
        wrong_shape = isinstance(error.__cause__, ValueError | IndexError) and "array(" in str(error)
        if inferred and (is_type_error(error.__cause__) or wrong_shape):
            raise wrong_values(str(error), {variable: self.over[variable] for variable in inferred}) from error


def _holds_none(kind: Kind) -> bool:
    if isinstance(kind, Union):
        return any(map(_holds_none, kind.options))
    return isinstance(kind, Choices) and any(value is None for value in kind.values)


def is_type_error(exception: BaseException | None) -> bool:
    return isinstance(exception, _WRONG_TYPE)


def wrong_values(error: str, over: Mapping[Var, Domain]) -> InputError:
    """The error for values that the operators are evidently not meant for."""
    tried = "; ".join(dict.fromkeys(f"{variable.sort}: {domain}" for variable, domain in over.items()))
    return InputError(
        f"{error}. The operators do not take the values that were tried ({tried}); "
        "say in full what the sorts hold, as in values=dict[str, int]"
    )


def check_time(budget: Budget) -> None:
    if budget.limited and budget.spent:
        raise OverdueError("the time ran out; give more `seconds`")


def protected(algebra: Algebra, over: Mapping[Var, Domain], budget: Budget = UNLIMITED) -> Algebra:
    """A copy whose operators get copies of their arguments, and are guarded against the cost of made-up ones.

    Listed values are the user's choice, and are tried at any cost. Where nothing needs doing an operator stays as it
    is, so that it can still run on whole columns.
    """
    described = [domain.described for domain in over.values() if domain.described]
    listed = [value for domain in over.values() if domain.listed is not None for value in items(domain.listed[:16])]
    only_numbers = all(isinstance(kind, Numbers) for kind in described)
    copies = bool(described) or any(map(may_change, listed))

    def protect(op: Operator) -> Function:
        function = Guard(op, only_numbers) if described and op.symbol.arity else op.function
        if not op.symbol.arity:
            return lambda: spare(function())
        if budget.limited and not described and (may_run_long(reachable([op.function])) or op.trace is None):
            function = _in_time(function, budget)
        return _on_copies(function) if copies else function

    return _wrapped(algebra, protect)


def _wrapped(algebra: Algebra, wrap: Callable[[Operator], Function]) -> Algebra:
    copied = algebra.fill()
    for name, op in algebra.operators.items():
        if not op.batched and (function := wrap(op)) is not op.function:
            copied.operators[name] = Operator(op.symbol, function)
    return copied


def _on_copies(function: Function) -> Function:
    """An operator that works in place would spoil the case, and make both sides one object."""
    return lambda *args: function(*map(spare, args))


def _in_time(function: Function, budget: Budget) -> Function:
    def timely(*args: Value) -> Value:
        check_time(budget)
        return function(*args)

    return timely
