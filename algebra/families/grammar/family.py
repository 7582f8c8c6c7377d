"""The family of a grammar's terms."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import itertools
import string
from collections.abc import Generator, Iterator, Mapping, Sequence

from algebra.arrays.operators import OverdueError
from algebra.doubts import Doubt
from algebra.errors import InputError, LimitError, SortError, Unsatisfiable, brief, unknown
from algebra.families.grammar.bank import Bank
from algebra.families.grammar.deduction.preimages import Inverse
from algebra.families.grammar.function import TermFunction
from algebra.families.grammar.points import domain
from algebra.families.grammar.search import Search
from algebra.families.grammar.space import Space
from algebra.families.table.family import Table
from algebra.fit.incumbent import combinations
from algebra.fit.mixtures import solve_discrete
from algebra.fit.problem import Problem, Solution, unfinished
from algebra.runtime.arguments import whole_number
from algebra.runtime.progress import progress_bar
from algebra.runtime.watchdog import watchdog
from algebra.semantics.algebra import Algebra
from algebra.semantics.families import Family
from algebra.syntax.grammar.text import rule_trees
from algebra.syntax.grammar.tree_grammar import TreeGrammar
from algebra.syntax.symbols import Symbol
from algebra.syntax.terms import Quantified, Term, Var
from algebra.typing import Filling, Stored

MAX_LISTED = 256  # from a grammar without end
_IDLE_WORK = 30_000_000  # a list is cut once this much has brought no new function


class Grammar(Family):
    """The terms of a grammar over the algebra's known operators and the hole's arguments, searched by size.

    Given to several holes, it gives each a term of its own.

    The learned function has its `term`, and `notes["searched_size"]` is the size up to which no term is better. A term
    that raises on some example is no candidate.

    Deduction solves arithmetic from an operator's trace, cuts the results of one that joins sequences, and makes a
    decision tree for one that chooses between two arguments. These are recognised by behaviour. Any other operator is
    inverted through `inverses`, or a table of its results. A deduced term that is large for its examples has the doubt
    "memorised".

    With `ties` there is no deduction, and without `max_size` the ties of a perfect term end at its size. If another
    family searches a mixture, the grammar only lists candidates: all up to `max_size`, or else the 256 smallest, which
    proves nothing.

    Args:
        rules: The text of a grammar, or a `TreeGrammar`.
        arguments: The names of the hole's arguments in the rules. By default they are `a`, `b`, and so on.
        max_size: The most nodes that a term may have. Without it the family has terms of every size.
        inverses: For an operator's name, a function or None for each argument. `inverse(result, *other_arguments)`
            returns a list of the values that its argument may have. They only speed up the search, and are checked.

    >>> from algebra import Algebra, Examples, Sort, Task, Var, equal
    >>> A, N = Algebra(), Sort("N")
    >>> _ = A.define("add", [N, N], N, lambda p, q: p + q), A.define("mul", [N, N], N, lambda p, q: p * q)
    >>> f, x, y = A.hole("f", [N], N, Grammar("E -> add[E, E] | mul[E, E] | a | 1")), Var("x", N), Var("y", N)
    >>> Task(A).fit(Examples(equal(f(x), y), {x: [2, 3, 7], y: [5, 10, 50]})).algebra["f"]
    add[1, mul[a, a]]
    """

    partial = True

    def __init__(
        self,
        rules: str | TreeGrammar,
        arguments: Sequence[str | Var] | None = None,
        *,
        max_size: int | None = None,
        inverses: Mapping[str, Sequence[Inverse | None]] | None = None,
    ) -> None:
        if not isinstance(rules, TreeGrammar):
            rule_trees(rules)  # the symbols may not be defined yet, but the text can be read
        if max_size is not None:
            whole_number("max_size", max_size, 0)
        names = arguments.replace(",", " ").split() if isinstance(arguments, str) else arguments
        if names is not None:
            names = [name.name if isinstance(name, Var) else name for name in names]
            if not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
                raise InputError(f"`arguments` is a list of different names, not {brief(arguments)}")
        self.rules, self.arguments, self.max_size = rules, names, max_size
        self.inverses = dict(inverses or {})

    def check(self, hole: Symbol) -> None:
        if len(names := self._names(hole)) != hole.arity:
            raise InputError(f"{hole.name} takes {hole.arity} arguments, but its grammar names {len(names)}")

    def solve(self, problem: Problem) -> Solution:
        limited, problem = problem.budget.limited, problem.budgeted()
        with contextlib.nullcontext() if limited else watchdog(problem.budget):  # a fit watches only a given budget
            if len(problem.holes) > 1:  # a mixture of as many families
                apart = problem.algebra.fill()
                apart.holes = {name: copy.copy(self) for name in apart.holes}
                return solve_discrete(dataclasses.replace(problem, algebra=apart))
            space = self._space(problem.task.algebra, problem.holes[0])
            with progress_bar("searching terms", 0, problem.progress) as show:
                search = Search(space, problem, show)
                search.run()
        return _solution(search)

    def candidates(self, algebra: Algebra, holes: Sequence[Symbol]) -> Iterator[Filling]:
        """Smallest first, and one term for each function where the arguments are finite.

        A grammar without end and without `max_size` gives its first `MAX_LISTED`.
        """
        if len(holes) > 1:
            return combinations(algebra, [(self, [hole]) for hole in holes])
        space = self._space(algebra, holes[0])
        return ({holes[0].name: space.function(term)} for term in _listed(space))

    def all_candidates(self, algebra: Algebra, holes: Sequence[Symbol]) -> Iterator[Filling]:
        """As `candidates`, but a grammar without end goes on. Beside a network they are compared with a free table."""
        if len(holes) > 1:
            return self.candidates(algebra, holes)
        space = self._space(algebra, holes[0])
        return ({holes[0].name: space.function(term)} for term in _listed(space, None))

    def free_table(self) -> Table:
        """What stands in for the grammar while a network learns to tell the classes of its arguments apart."""
        return Table()

    def lists_all(self, algebra: Algebra, holes: Sequence[Symbol]) -> bool:
        return all(_ends_whole(_listed(self._space(algebra, hole))) for hole in holes)

    def describe(self, filling: Filling) -> str:
        return "; ".join(
            f"{name} = {function}" if len(filling) > 1 else str(function) for name, function in filling.items()
        )

    def store(self, filling: Filling) -> Stored:
        texts = {}
        for name, function in filling.items():
            assert isinstance(function, TermFunction)
            names = [argument.name for argument in function.arguments]
            texts[name] = {"arguments": names, "term": function.text}
        return texts, {}

    def restore(self, algebra: Algebra, holes: Sequence[Symbol], stored: Stored) -> Filling:
        filling: Filling = {}
        for hole in holes:
            space, entry = self._space(algebra, hole), stored[0][hole.name]
            saved = [Var(name, ours.sort) for name, ours in zip(entry["arguments"], space.arguments, strict=True)]
            term = algebra.parse(entry["term"], saved, hole.result)
            term = term.substitute(dict(zip(saved, space.arguments, strict=True)))
            if term not in space.grammar:
                raise InputError(f"the stored term {term!r} is not in the grammar of {hole.name}")
            filling[hole.name] = space.function(term)
        return filling

    def _names(self, hole: Symbol) -> Sequence[str]:
        return list(string.ascii_lowercase[: hole.arity]) if self.arguments is None else self.arguments

    def _space(self, algebra: Algebra, hole: Symbol) -> Space:
        arguments = [Var(name, sort) for name, sort in zip(self._names(hole), hole.arguments, strict=True)]
        try:
            if isinstance(self.rules, TreeGrammar):
                grammar, arguments = self.rules, _matched(self.rules, hole, arguments)
            else:
                grammar = TreeGrammar.parse(self.rules, algebra, arguments, hole.result)
            for rule in grammar.rules:
                algebra.check(rule.right)
                for term in rule.right.subterms():
                    if algebra.family(term) or isinstance(term, Quantified):
                        raise InputError(f"a rule may use known operators only, unlike {term!r}")
            self._check_inverses(algebra)
            if grammar.empty:
                raise InputError(f"it has no term, as no choice of rules for {grammar.start} ever ends")
        except InputError as error:
            raise type(error)(f"the grammar of {hole.name}({', '.join(self._names(hole))}): {error}") from None
        return Space(algebra, hole, arguments, grammar, self.max_size, self.inverses)

    def _check_inverses(self, algebra: Algebra) -> None:
        for name, inverses in self.inverses.items():
            if name not in algebra.symbols:
                raise InputError(f"`inverses`: {unknown('operator', name, algebra.symbols)}")
            arity = algebra.symbols[name].arity
            listed = isinstance(inverses, Sequence) and len(inverses) == arity
            if not listed or not all(inverse is None or callable(inverse) for inverse in inverses):
                raise InputError(f"the inverses of {name} are a list of {arity}, a function or None for each argument")

    def __repr__(self) -> str:
        lines = [" ".join(line.split()) for line in str(self.rules).strip().splitlines()]
        text = "; ".join(filter(None, lines)).replace("; |", " |")
        return f"Grammar({text}{'' if self.max_size is None else f', max_size={self.max_size}'})"


def _matched(grammar: TreeGrammar, hole: Symbol, arguments: list[Var]) -> list[Var]:
    """The hole's arguments as the grammar's own variables, which may have wider sorts."""
    if not grammar.sort.fits(hole.result):
        raise SortError(f"{grammar.start} has sort {grammar.sort}, not {hole.result}")
    named = {argument.name: argument for argument in arguments}
    for variable in grammar.variables:
        if variable.name not in named:
            raise InputError(f"{variable} is not an argument; name them with `arguments`")
        if not named[variable.name].sort.fits(variable.sort):
            raise SortError(f"{variable} has sort {variable.sort}, not {named[variable.name].sort}")
        named[variable.name] = variable
    return list(named.values())


def _listed(space: Space, most: int | None = MAX_LISTED) -> Generator[Term, None, bool]:
    """The candidates, and at their end whether that was all."""
    points = domain(space.hole)
    bank = space.bank(points)
    terms = _functions(bank, space.max_size) if points else space.grammar.terms(max_size=space.max_size)
    yield from itertools.islice(terms, None if space.bounded else most)
    return next(terms, None) is None and bank.complete


def _functions(bank: Bank, max_size: int | None) -> Iterator[Term]:
    """A term for each function. There may be few of them, over subterms whose values never stop being new."""
    last_new = 0
    for terms in bank.grow(max_size):
        yield from (bank.term(terms, row) for row in range(len(terms)))
        last_new = bank.calculator.work if len(terms) else last_new
        if bank.calculator.work - last_new > _IDLE_WORK:
            bank.overflowed = True
            return


def _ends_whole(listing: Generator[Term, None, bool]) -> bool:
    while True:
        try:
            next(listing)
        except StopIteration as end:
            return end.value


def _solution(search: Search) -> Solution:
    incumbent = search.incumbent
    if not incumbent.winners:
        reason = _why_no_term(search)
        raise Unsatisfiable(reason) if search.exhausted else LimitError(f"the search stopped unfinished: {reason}")
    first = incumbent.winners[0]
    incumbent.winners.sort(key=lambda filling: search.term_of(filling).size)
    solution = incumbent.solution(search.exhausted)
    notes = {**solution.notes, "searched_size": search.size}
    found = solution.found if solution.filling is first and incumbent.exact else None
    return dataclasses.replace(solution, notes=notes, found=found, doubts=_doubts(search, solution))


def _why_no_term(search: Search) -> str:
    name, size = search.space.hole.name, search.complete.size
    if isinstance(search.error, OverdueError):
        return str(search.error)
    if search.problem.knowledge.broken:
        return str(search.problem.no_candidate())
    if not size or not search.space.grammar.count(max_size=size):
        return f"the grammar of {name} has no term of size {size} or less"
    undefined = f"every term tried for {name} is undefined on some example"
    return f"{undefined} ({search.error})" if search.error else undefined


def _doubts(search: Search, solution: Solution) -> list[Doubt]:
    name, doubts = search.space.hole.name, []
    if not solution.optimal:
        if isinstance(search.error, OverdueError):
            remedy = f"{search.error}, so make that operator raise where it has no result"
        elif search.problem.budget.spent:
            remedy = f"no term of up to {search.size} nodes is better; give it more `seconds`, or set `max_size`"
        else:
            remedy = "some terms or values were too large to keep, so narrow the grammar or lower `max_size`"
        doubts.append(unfinished(f"the search for {name}", remedy))
    if signs := search.signs_of_memorising(solution.filling):
        finding = f"the term for {name} {signs}, so it may hold for these examples only"
        doubts.append(Doubt("memorised", finding, "add examples, or set `max_size`"))
    return doubts
