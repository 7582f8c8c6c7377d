"""Finding an operator that is too open to be trained as a list of rivals, by way of a free table.

A first run learns classifiers under a free table, which tells their classes apart but cannot name them. Then the
operator and the names are sought together: the first formula that agrees with the table, or for a `Table` the names
that the labelled instances give. A second run starts from those labels, and is an ordinary fit with a verdict.
"""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Hashable, Iterator, Sequence
from typing import Protocol, runtime_checkable

import numpy as np

from algebra.doubts import Doubt
from algebra.engine.corpus import Corpus
from algebra.engine.questions import Questions
from algebra.errors import Unsatisfiable, brief
from algebra.fit.checkpoints import Checkpoints
from algebra.fit.comparisons import Comparison, comparisons
from algebra.fit.incumbent import combinations
from algebra.fit.knowledge import Knowledge
from algebra.fit.labels import Labelled, discrete_holes, examples_at, hole_of, labelled_instances
from algebra.fit.learned_table import LearnedTable, Search
from algebra.fit.open_labels import (
    OpenRelabellings,
    freely_named,
    hidden_holes,
    open_labels,
    renames_freely,
    weak_shapes,
)
from algebra.fit.problem import Problem, Solution, unfinished
from algebra.fit.training.callbacks.teaching import Teaching
from algebra.fit.training.candidates import MAX_CANDIDATES
from algebra.fit.training.descent import descend
from algebra.fit.training.symmetries import anchors_among, labelled_directly
from algebra.runtime.budget import Budget, out_of_time
from algebra.semantics.algebra import Algebra
from algebra.semantics.examples import Examples
from algebra.semantics.families import Family, Listable
from algebra.syntax.connectives import among
from algebra.syntax.sorts import ANY, Sort
from algebra.syntax.symbols import Symbol
from algebra.syntax.terms import Apply, Term, Var
from algebra.typing import Filling, JsonObject

_MOST_LISTED = 16  # candidates; more are not trained side by side
_MOST_FORMULAS = 50_000
_MOST_EXAMPLES, _MOST_OUTCOMES = 20_000, 1024  # of the first run
_FIRST_RUN, _SEARCH = 0.4, 0.3  # shares of the time that is left
_GOOD_AGREEMENT = 0.9
_POLLED = 32  # formulas between two looks at the clock, for which all processes meet
_LISTING_SECONDS = 2.0
# These options number the examples or read their values, so they are for the second run alone.
_WITHOUT_THE_TASK: JsonObject = dict.fromkeys(
    ("weights", "together", "loader", "loss", "noise", "smooth", "watch", "verdict")
)


@runtime_checkable
class Formulas(Protocol):
    """A family that lists more functions than can be trained side by side, the simplest first."""

    def all_candidates(self, algebra: Algebra, holes: Sequence[Symbol]) -> Iterator[Filling]:
        """As `candidates`, but without end if the family has none."""

    def free_table(self) -> Family:
        """The family of all tables, which stands in for it."""


class _Listed(Family):
    """Some fillings as a family."""

    def __init__(self, fillings: Iterator[Filling]) -> None:
        self.fillings = fillings

    def candidates(self, algebra: Algebra, holes: Sequence[Symbol]) -> Iterator[Filling]:
        self.fillings, fillings = itertools.tee(self.fillings)
        return fillings


def find_and_descend(problem: Problem, validation: Corpus | None) -> Solution:
    """A gradient fit, by way of a free table where the operator calls for that."""
    algebra = problem.algebra
    if not (discrete := discrete_holes(algebra)):
        return descend(problem, validation)
    shapes = weak_shapes(algebra, problem.corpus)
    free = freely_named(algebra, shapes, hidden_holes(algebra, shapes))
    formulas = [family for family in algebra.holes.values() if isinstance(family, Formulas)]
    if formulas and _count(problem, _MOST_LISTED) > _MOST_LISTED and (comparison := _largest(problem, discrete)):
        return _with_formula(problem, validation, comparison, formulas[0].free_table())
    tables = [family for family in algebra.holes.values() if renames_freely(family)]
    comparison = _largest(problem, discrete) if free and _has_anchors(problem) else None
    if comparison and set(free) == set(map(hole_of, comparison.predictions)):
        return _with_named_table(problem, validation, comparison, tables[0])
    solution = descend(problem, validation)
    return _with_open_labels(problem, solution) if free else solution


def _is_discrete(term: Term, discrete: Sequence[str]) -> bool:
    return isinstance(term, Apply) and term.symbol.name in discrete


def _has_anchors(problem: Problem) -> bool:
    return bool(len(anchors_among(labelled_directly(problem), problem.training.schedule(len(problem.corpus))[1])))


def _candidates(problem: Problem) -> Iterator[Filling]:
    """Every lawful filling of the discrete holes."""
    algebra, families = problem.algebra, []
    for family, holes in algebra.families():
        if holes[0].name in discrete_holes(algebra):
            families.append(
                (_Listed(family.all_candidates(algebra, holes)) if isinstance(family, Formulas) else family, holes)
            )
    return combinations(algebra, families, problem.admits)


def _count(problem: Problem, most: int) -> int:
    """The number of candidates, or one more than `most`. There are none if some family only solves."""
    algebra = problem.algebra
    if not all(isinstance(algebra.holes[name], Listable) for name in discrete_holes(algebra)):
        return 0
    return len(list(itertools.islice(_candidates(problem), most + 1)))


def _largest(problem: Problem, discrete: Sequence[str]) -> Comparison | None:
    """The comparison with the most examples, among those that have all discrete holes and allow a free table."""
    rows = np.sort(np.random.default_rng(problem.seed).permutation(len(problem.corpus))[:_MOST_EXAMPLES])
    usable = []
    for found in comparisons(problem.task, problem.corpus, rows):
        used = {hole_of(term).name for term in found.computed.subterms() if _is_discrete(term, discrete)}
        if found.has_table and used == set(discrete) and 1 < found.outcomes({}).shape[1] <= _MOST_OUTCOMES:
            usable.append(found)
    return max(usable, key=lambda found: len(found.allowed), default=None)


class _FirstRun:
    """Classifiers that were trained under a free table, with what they make of the examples.

    Attributes:
        table: The outcome of each tuple of their classes, and the votes of the labelled instances.
        anchors: Those instances, each group with the number of the class that each is read as.
    """

    def __init__(self, problem: Problem, comparison: Comparison, tables: Family) -> None:
        self.problem, self.comparison = problem, comparison
        self._solution = descend(self._under_table(tables), None)
        self._networks = {
            name: found for name, found in self._solution.filling.items() if name in problem.algebra.holes
        }
        self.instance = problem.algebra.fill(self._networks)
        columns = [self._probabilities(term, comparison.rows).argmax(axis=1) for term in comparison.predictions]
        self.predicted = np.stack(columns, axis=1)
        self.table, self.anchors = LearnedTable(comparison, self.predicted), list[tuple[Labelled, np.ndarray]]()
        single = [hole for hole in self.table.firsts if hole.result.finite]
        for found in labelled_instances(problem.task, problem.corpus, single):
            chances, first = (
                self._probabilities(found.prediction, found.rows),
                self.table.firsts[hole_of(found.prediction)],
            )
            self.table.votes[first:][: chances.shape[1], : chances.shape[1]] += chances.T @ found.allowed
            self.anchors.append((found, first + chances.argmax(axis=1)))

    def _under_table(self, tables: Family) -> Problem:
        problem, comparison = self.problem, self.comparison
        outcomes = comparison.outcomes(dict[Hashable, int]())
        kept = [problem.algebra.holes[hole_of(term).name] for term in comparison.predictions]
        algebra = problem.algebra.fill()
        algebra.holes = {name: family for name, family in algebra.holes.items() if family in kept}
        Outcome, allowed = Sort("outcome", range(outcomes.shape[1])), Var("allowed outcomes", ANY)
        table = algebra.hole("free table", [term.sort for term in comparison.predictions], Outcome, tables)
        given = examples_at(problem.corpus, comparison.rows, table(*comparison.predictions))
        listed = np.argsort(~outcomes, axis=1, kind="stable")[:, : outcomes.sum(axis=1).max()]
        listed = np.where(np.take_along_axis(outcomes, listed, axis=1), listed, listed[:, :1])
        task = dataclasses.replace(problem.task, algebra=algebra, combine="mean")
        return dataclasses.replace(
            problem.within("free table"),
            task=task,
            algebra=algebra,
            corpus=Corpus(task, Examples(among(given.term, allowed), {**given.pin, allowed: listed})),
            budget=problem.budget.at_most(_FIRST_RUN * problem.seconds_left),
            knowledge=Knowledge(),
            training=dataclasses.replace(problem.training, callbacks=(), law_weight=1.0, **_WITHOUT_THE_TASK),
        )

    def _probabilities(self, prediction: Term, rows: np.ndarray) -> np.ndarray:
        asked = examples_at(self.problem.corpus, rows, prediction)
        return Questions(self.problem.task, self.instance, asked, None, "auto").marginals()

    def beside(self, filling: Filling, doubt: Doubt) -> Solution:
        """The classifiers as they are, for a fit that has no time left to find their operator."""
        filled = {**self._networks, **filling}
        return Solution(filled, history=self._solution.history, notes={"finished": False}, doubts=[doubt])

    def second_run(self, algebra: Algebra, validation: Corpus | None, meaning: np.ndarray) -> Solution:
        """A fit of the task with these holes, whose classifiers begin with the classes in this meaning."""
        teaching = Teaching(self.comparison, meaning[self.predicted + self.table.offsets])
        training = dataclasses.replace(self.problem.training, callbacks=[teaching, *self.problem.training.callbacks])
        solution = descend(dataclasses.replace(self.problem, algebra=algebra, training=training), validation)
        misread = [found.rows[~found.allowed[np.arange(len(read)), meaning[read]]] for found, read in self.anchors]
        if not (rows := sorted(row for some in misread for row in some.tolist())):
            return solution
        finding = f"the labelled instances of the examples {brief(rows)} look like those of other classes"
        doubts = [*solution.doubts, Doubt("anchor", finding, "check their labels, or give more")]
        return dataclasses.replace(solution, notes={**solution.notes, "doubtful_anchors": rows}, doubts=doubts)

    def outvoted(self, meaning: np.ndarray) -> list[int]:
        """The labelled instances of each class whose label has no majority among them."""
        counts = np.zeros(self.table.votes.shape)
        for found, read in self.anchors:
            np.add.at(counts[:, : found.allowed.shape[1]], read, found.allowed)
        named = np.arange(self.table.votes.shape[1]) == meaning[:, None]
        is_settled = counts[named] > np.where(named, 0, counts).max(axis=1)
        rows = []
        for found, read in self.anchors:
            rows += found.rows[~(is_settled[read] & found.allowed[np.arange(len(read)), meaning[read]])].tolist()
        return rows


def _with_named_table(problem: Problem, validation: Corpus | None, comparison: Comparison, tables: Family) -> Solution:
    """A few labelled instances would be learned by heart, so they are read only after the first run."""
    first = _FirstRun(problem, comparison, tables)
    meaning = first.table.meaning_by_votes()
    solution = first.second_run(problem.algebra, validation, meaning)
    return _with_open_labels(problem, solution, ignored=first.outvoted(meaning))


def _with_formula(problem: Problem, validation: Corpus | None, comparison: Comparison, tables: Family) -> Solution:
    first, discrete = _FirstRun(problem, comparison, tables), discrete_holes(problem.algebra)
    deadline, polls = problem.budget.at_most(_SEARCH * problem.seconds_left).deadline, itertools.cycle(range(_POLLED))
    in_time = itertools.takewhile(
        lambda _: next(polls) or not out_of_time(deadline, together=problem.training.parallel), _candidates(problem)
    )
    search = first.table.search(problem.algebra, itertools.islice(in_time, _MOST_FORMULAS))
    is_cut_short = out_of_time(deadline, together=problem.training.parallel)
    checkpoints, cut_short = Checkpoints(problem.within("search")), unfinished(f"the search for {', '.join(discrete)}")
    if not search.matches and is_cut_short:  # any formula is a guess, under which the examples may be impossible
        checkpoints.write(None, {})
        return first.beside(next(_candidates(problem)), cut_short)
    checkpoints.finish()
    if not search.matches:
        if _count(problem, MAX_CANDIDATES) <= MAX_CANDIDATES:  # the table may be what failed
            return descend(problem, validation)
        raise _no_formula(problem, first.table, search)
    best, *rivals = search.matches
    algebra = problem.algebra.fill()
    algebra.holes.update(dict.fromkeys(discrete, _Listed(iter([best.filling]))))
    solution = first.second_run(algebra, validation, best.meaning)
    doubts = [cut_short] if is_cut_short else []
    if best.agreement < _GOOD_AGREEMENT and all(doubt.kind != "operator" for doubt in solution.doubts):
        finding = f"{_described(problem, best.filling)} agrees with only {best.agreement:.0%} of a free table"
        doubts.append(Doubt("operator", finding, "widen the grammar, or make the hole a Table"))
    if twins := [rival.filling for rival in rivals if (rival.meaning == best.meaning).all()]:
        finding = f"{_described(problem, twins[0])} explains the examples about as well as what was found"
        doubts.append(Doubt("rival operator", finding, "add examples on which the two differ"))
    solution = dataclasses.replace(solution, doubts=[*solution.doubts, *doubts])
    holes = hidden_holes(problem.algebra, weak_shapes(problem.algebra, problem.corpus))
    maps = [first.table.relabelling(best.meaning, rival.meaning, holes) for rival in rivals]
    return _with_open_labels(problem, solution, maps) if maps else solution


def _no_formula(problem: Problem, table: LearnedTable, search: Search) -> Unsatisfiable:
    message = (
        f"no operator fits: a free table explains {table.explained:.0%} of the examples, "
        f"but none of {search.tried:,} formulas agrees with it"
    )
    if search.contradicted:
        message += f"; {_described(problem, search.contradicted)} would, but not with the labelled instances"
    return Unsatisfiable(message)


def _described(problem: Problem, filling: Filling) -> str:
    families = [(family, holes) for family, holes in problem.algebra.families() if holes[0].name in filling]
    return ", ".join(family.describe({hole.name: filling[hole.name] for hole in holes}) for family, holes in families)


def _with_open_labels(
    problem: Problem, solution: Solution, rivals: Sequence[Sequence[int]] = (), ignored: Sequence[int] = ()
) -> Solution:
    """The diagnosis of a fit holds its operator fixed, so it misses the relabellings under which that changes too."""
    instance, budget = problem.algebra.fill(solution.filling), Budget.of(_LISTING_SECONDS)
    if (note := open_labels(problem.task, instance, problem.corpus, budget, rivals, ignored)) is None:
        return solution
    doubts = list(solution.doubts)
    if doubt := OpenRelabellings.of(problem.algebra, note).doubt():
        doubts = [*(other for other in doubts if other.kind != "relabelling"), doubt]
    return dataclasses.replace(solution, notes={**solution.notes, "open_labels": note}, doubts=doubts)
