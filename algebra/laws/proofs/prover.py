"""Proving a law, or else finding the cases on which the proof fails."""

import contextlib
from collections.abc import Iterator, Mapping

from algebra.arrays.operators import Operator
from algebra.arrays.tracing import PRIMITIVES
from algebra.laws.comparing import agree
from algebra.laws.law import Law
from algebra.laws.proofs.inputs import OPEN_WIDTH, Input, Inputs, as_interval
from algebra.laws.proofs.integers import Whole
from algebra.laws.proofs.paths import Encoding, Explorer, Infeasible, NeedsBits, Path, Unsupported
from algebra.laws.proofs.sandbox import Sandbox
from algebra.laws.proofs.stand_ins import real_type
from algebra.laws.search.atoms import Atoms
from algebra.laws.search.code import has_open_loop
from algebra.laws.values.copies import spare
from algebra.laws.values.domains import Domain
from algebra.laws.values.kinds import Numbers, Refused
from algebra.runtime.budget import UNLIMITED, Budget
from algebra.runtime.steps import OutOfSteps, Steps
from algebra.semantics.algebra import Algebra
from algebra.syntax import interpreter
from algebra.syntax.connectives import Comparison, Connective
from algebra.syntax.sorts import Seq, Sort
from algebra.syntax.symbols import Symbol
from algebra.syntax.terms import Apply, Const, Term, Var
from algebra.typing import Value

_WORK = 2_000_000  # for a proof, in z3's resource units
_WORK_ON_FLOATS = 100_000  # a unit takes longer there, and what is not proved at once seldom is
_WORK_WITHOUT_PROOF = 300_000  # to go on looking for a counter-model, once a proof is out of reach
_MAX_STEPS = 20_000  # lines of a loop, on one path
_MAX_LISTED = 64


class Prover:
    """Runs a law along every path. A law is proved if it is true at the end of each, and each was faithful."""

    def __init__(
        self, algebra: Algebra, law: Law, over: Mapping[Var, Domain], atoms: Atoms, budget: Budget = UNLIMITED
    ) -> None:
        self.algebra, self.law, self.over, self.atoms, self.budget = algebra, law, over, atoms, budget
        self.proved = False
        self.true_of_reals = False  # it would be proved if floats did not round
        self._sandbox = Sandbox()
        self._terms = _OnStandIns(algebra, self._sandbox)

    def cases(self, ieee: bool = False) -> Iterator[list[Value]]:
        """Cases to try on the real functions: counter-models, and one that meets the premises. Sets `proved`."""
        try:
            yield from self._explore(Encoding(ieee=ieee))
        except NeedsBits:
            yield from self._explore(Encoding(bits=True, ieee=ieee))

    def _explore(self, encoding: Encoding) -> Iterator[list[Value]]:
        explorer = Explorer(encoding, _WORK_ON_FLOATS if encoding.ieee else _WORK, self.budget, self.atoms.seed)
        complete, approximate, has_witness = True, False, not self.law.premises
        for path in explorer.paths():
            inputs: list[Input] = []
            with contextlib.suppress(Infeasible):
                outcome = self._follow(path, inputs)
                if outcome is False or (outcome and not has_witness):
                    model = path.model()
                    has_witness |= bool(outcome and model is not None)
                    if model is not None and len(inputs) == len(self.law.variables):
                        with contextlib.suppress(Refused, OverflowError, ValueError):
                            case = [entry.value_in(model) for entry in inputs]
                            yield case
                complete &= outcome is not False
            complete &= not path.partial and _covers_all_integers(path)
            approximate |= path.approximate
            if not complete:
                explorer.work = min(explorer.work, _WORK_WITHOUT_PROOF)
        finished = complete and not explorer.waiting
        self.proved, self.true_of_reals = finished and not approximate, finished and approximate

    def _follow(self, path: Path, inputs: list[Input]) -> bool | None:
        """Whether the law is seen to be true on this path. None if a premise is false."""
        law, codes = self.law, self._sandbox.codes
        try:
            for term in law.subterms:
                if isinstance(term, Apply) and type(term.symbol) is Symbol:
                    self._sandbox.copy(self.algebra.operator(term).function)
            loops = any(map(has_open_loop, codes))
            with Steps(_MAX_STEPS, codes.__contains__) if loops else contextlib.nullcontext():
                maker = Inputs(path, self._sandbox, self.atoms)
                inputs.extend(maker.of(self.over[variable].kind) for variable in law.variables)
                known: dict[Term, Value] = {v: entry.stand_in for v, entry in zip(law.variables, inputs, strict=True)}
                if not all(self._terms.value(premise, known) for premise in law.premises):
                    return None
                return agree(self._terms.value(law.lhs, known), self._terms.value(law.rhs, known), law.relation, 0)
        except (Unsupported, OutOfSteps, Exception):  # the real functions will show whether an error is theirs
            return False


class _OnStandIns(interpreter.Domain[Value]):
    """Terms over stand-ins, in which a symbol means a call of its function's copy in the sandbox."""

    def __init__(self, algebra: Algebra, sandbox: Sandbox) -> None:
        self.algebra, self.sandbox = algebra, sandbox
        self._intervals: dict[Sort, Numbers | None] = {}

    def constant(self, term: Const) -> Value:
        return term.value

    def apply(self, term: Apply, args: list[Value]) -> Value:
        operator = self.algebra.operator(term)
        if isinstance(term.symbol, Connective | Comparison):  # these are ours, and only compare
            return operator.function(*args)
        result = self._call(operator, args)
        self.sandbox.check_unchanged()
        if not self._is_in(result, term.symbol.result):
            raise Unsupported
        return spare(result)

    def _call(self, operator: Operator, args: list[Value]) -> Value:
        try:
            return self.sandbox.copy(operator.function)(*map(spare, args))
        except Unsupported:
            # The sandbox lets in nothing of numpy, but a trace knows when a numpy float acts as Python's does.
            trace = operator.trace if all(real_type(arg) is float for arg in args) else None
            if trace is None or not trace.exact_on_floats:
                raise
            return trace.run(args, lambda name, *operands: PRIMITIVES[name](*operands))

    def _is_in(self, value: Value, sort: Sort) -> bool:
        if isinstance(sort, Seq):
            fits = type(value) is list and sort.length in (None, len(value))
            return fits and all(self._is_in(item, sort.element) for item in value)
        if not sort.finite:
            return True
        if sort not in self._intervals:
            self._intervals[sort] = as_interval(sort.carrier)
        if isinstance(value, Whole) and (interval := self._intervals[sort]) is not None:
            return value in interval
        return value in sort.carrier if len(sort.carrier) <= _MAX_LISTED else value in sort


def _covers_all_integers(path: Path) -> bool:
    """Whether what bit vectors of a fixed width show on this path is true of integers without bounds.

    It is if each bit of a result depends only on the same bit of the inputs. A counterexample of any width then needs
    just one place for each test of equality, besides the places of the constants.
    """
    return not (path.encoding.bits and path.unbounded) or (path.only_bitwise and len(path.taken) < OPEN_WIDTH // 2)
