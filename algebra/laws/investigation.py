"""Checking a law whose cases cannot all be tried: small scopes, then a proof, then ever less directed search."""

import contextlib
import importlib.util
import io
from collections.abc import Iterable, Iterator, Sequence

from algebra.arrays.keys import value_key
from algebra.arrays.operators import OverdueError
from algebra.errors import AlgebraError, InputError
from algebra.laws.judge import Judge, check_time, is_type_error, wrong_values
from algebra.laws.search import drawing
from algebra.laws.search.atoms import Atoms, atoms_for
from algebra.laws.search.collisions import Collisions
from algebra.laws.search.scopes import Scope, largest_scopes
from algebra.laws.search.shrinking import shrink
from algebra.laws.values.kinds import Kind, Numbers, Record, Refused
from algebra.laws.verdict import Counterexample, Verdict
from algebra.runtime.budget import Budget
from algebra.typing import Value

_FIRST_SCOPE = 64  # cases, before a proof is tried
_SCOPE_PER_EXAMPLE = 8  # cases of each larger scope, for each of the `examples`
_COLLISIONS_PER_EXAMPLE = 10
_POOL = 24
_MODEST = 1000
_SECONDS_OF_A_PATH = 0.25  # CrossHair gives up a path after twice this


class Investigation:
    """One law. Every counterexample is judged on the real functions, whatever suggested it."""

    def __init__(self, judge: Judge, examples: int, seed: int) -> None:
        self.judge, self.examples, self.seed = judge, examples, seed
        self.kinds = [judge.over[variable].kind for variable in judge.variables]
        self.atoms = atoms_for(judge.algebra, judge.law.subterms, self.kinds, seed)
        self.found: Counterexample | None = None
        self.proved = False
        self.undecided: str | None = None
        self.exhausted: list[Scope] = []

    def run(self, prove: bool) -> None:
        """Do a fixed amount of work, so that the verdict is the same on any machine."""
        try:
            self._search(prove)
        except OverdueError as reason:
            self.undecided = None if self.found else str(reason)
        self._conclude()

    @property
    def is_open(self) -> bool:
        """Whether more search could change the verdict."""
        return not (self.found or self.proved or self.undecided)

    def run_crosshair(self, budget: Budget) -> None:
        """Concolic search, for as long as the budget lasts. It can only add a counterexample."""
        if self.judge.skipped or not importlib.util.find_spec("hypothesis_crosshair_provider"):
            return  # its cases pass no guard, and it likes huge numbers

        def breaks(case: Sequence[Value]) -> bool:
            if budget.spent:
                raise _Stop
            return self.judge.seems_broken(case)

        from hypothesis import Phase

        settings = {"backend": "crosshair", "deadline": 1000 * _SECONDS_OF_A_PATH, "phases": [Phase.generate]}
        strategy = drawing.strategy_of(Record(tuple, tuple(self.kinds)))
        # CrossHair prints a long complaint when it is stopped in the middle of a path.
        with contextlib.suppress(_Stop, OverdueError), contextlib.redirect_stdout(io.StringIO()):
            self._try(drawing.find(strategy, breaks, self.examples, self.seed, **settings))
        self._conclude()

    def verdict(self) -> Verdict:
        judge = self.judge
        return Verdict(
            judge.law,
            "symbolic" if self.proved and not self.found else "sampled",
            judge.met,
            self.found,
            judge.over,
            judge.tolerance,
            undecided=self.undecided,
            skipped=judge.skipped,
            rounded=judge.rounded,
            exhausted=[] if judge.skipped else [scope.describe(self.kinds) for scope in self.exhausted],
        )

    def _search(self, prove: bool) -> None:
        if self._try_scopes(_FIRST_SCOPE):
            return
        prover = None
        if prove:
            from algebra.laws.proofs.prover import Prover  # loads z3

            prover = Prover(self.judge.algebra, self.judge.law, self.judge.over, self.atoms, self.judge.budget)
            if self._try(prover.cases()) or self._accept_proof(prover.proved):
                return
        if self._try_scopes(_SCOPE_PER_EXAMPLE * self.examples) or self._try(self._collisions()):
            return
        is_worth_ieee = prover is not None and prover.true_of_reals and not self.judge.rounded
        if prover and is_worth_ieee and (self._try(prover.cases(ieee=True)) or self._accept_proof(prover.proved)):
            return
        self._try_hypothesis()

    def _accept_proof(self, proved: bool) -> bool:
        self.proved = proved and self.judge.met > 0
        if not self.proved:
            check_time(self.judge.budget)
        return self.proved

    def _breaks(self, case: Sequence[Value]) -> bool:
        found = self.judge(case)
        self.found = found or self.found
        return found is not None

    def _try(self, cases: Iterable[Sequence[Value]]) -> bool:
        return any(map(self._breaks, cases))

    def _try_scopes(self, cases: int) -> bool:
        done: list[Scope] = []
        for scope in largest_scopes(self.atoms, self.kinds, cases):
            if self._try(scope.cases(self.kinds)):
                return True
            done = [*(smaller for smaller in done if smaller.width > scope.width), scope]
        self.exhausted = done
        return False

    def _collisions(self) -> Iterator[Sequence[Value]]:
        collisions, refusals, count = Collisions(self.atoms, self.seed), [], _COLLISIONS_PER_EXAMPLE * self.examples
        for number in range(count):
            check_time(self.judge.budget)
            try:
                yield collisions.case(self.kinds)
            except Refused as refusal:
                refusals.append(refusal)
            if len(refusals) > number >= _FIRST_SCOPE:
                break
        if len(refusals) > number and not self.judge.met:
            raise InputError(f"no value could be made, since {refusals[-1]}; pass a list or a strategy as values=...")

    def _try_hypothesis(self) -> None:
        from hypothesis import strategies as st

        drawn = st.tuples(*map(drawing.strategy_of, self.kinds))
        stopped: list[AlgebraError] = []

        def breaks(case: Sequence[Value]) -> bool:
            try:
                return self._breaks(case)
            except AlgebraError as error:  # Hypothesis would take it for a failure, and repeat the call
                stopped.append(error)
                raise _Stop from None

        with contextlib.suppress(_Stop):
            drawing.find(drawn, breaks, self.examples, self.seed)
        if stopped:
            raise stopped[0]

    def _conclude(self) -> None:
        if self.found is None:
            self.judge.refuse_missing_results()
            return
        with contextlib.suppress(OverdueError):
            if is_type_error(self.found.exception) and self._nothing_is_taken():
                raise wrong_values(str(self.found.error), self.judge.over) from self.found.exception
            shrink(list(self.found.values()), self.kinds, self.atoms, self._breaks)

    def _nothing_is_taken(self) -> bool:
        """Whether the operators raise a type error on every case, so that the values are meant for other ones."""
        scopes = largest_scopes(self.atoms, self.kinds, _FIRST_SCOPE)
        outcomes = (self.judge(case) for scope in scopes for case in scope.cases(self.kinds))
        return not self.judge.met and all(found and is_type_error(found.exception) for found in outcomes)


class _Stop(BaseException):
    """Ends a run of Hypothesis, which lets no `Exception` through."""


def some_values(kind: Kind, atoms: Atoms) -> list[Value]:
    """A few dozen values of a kind, mostly of modest size."""
    if isinstance(kind, Numbers):
        edges = [number for number in atoms.of(kind) if abs(number) <= _MODEST or number in (kind.low, kind.high)]
        return edges[:_POOL]
    values = [value for scope in largest_scopes(atoms, [kind], _POOL // 2) for value in scope.values(kind)]
    collisions = Collisions(atoms, atoms.seed)
    for _ in range(_POOL // 2):
        with contextlib.suppress(Refused):
            values += collisions.case([kind])
    if not values:
        raise InputError("no value of this type could be made; pass a list or a strategy as values=...")
    return list({value_key(value): value for value in values}.values())
