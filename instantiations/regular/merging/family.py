"""The regular languages, as the family that fills `accept` and `equiv` together."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from algebra import Algebra, Bool, Family, Found, InputError, Problem, Solution, Symbol
from instantiations.regular.automata.dfa import DFA
from instantiations.regular.automata.words import Word, Words
from instantiations.regular.completion.facts import Facts

METHODS = ("completion", "rpni", "edsm", "search", "exact")
_ARRAYS = ("accepting", "source", "symbol", "target")

Filling = dict[str, Callable[..., Any]]


@dataclass(frozen=True)
class Accept:
    """A language's membership test."""

    dfa: DFA

    def __call__(self, word: Word) -> bool:
        return word in self.dfa

    def batched(self, words: np.ndarray) -> np.ndarray:
        return self.dfa.accepts(words)


@dataclass(frozen=True)
class Equiv:
    """A language's Nerode congruence."""

    dfa: DFA

    def __call__(self, one: Word, other: Word) -> bool:
        return bool(self.batched([one], [other])[0])

    def batched(self, ones: Any, others: Any) -> np.ndarray:
        return self.dfa.classes(Words.of(ones)) == self.dfa.classes(Words.of(others))


def filling(dfa: DFA) -> Filling:
    """The functions of an automaton's language, for `Algebra.fill`."""
    return {"accept": Accept(dfa), "equiv": Equiv(dfa)}


class RegularLanguages(Family):
    """`method` is one of METHODS. Without one: right completion if an example has `equiv`, else EDSM and then exact.

    `workers` and `ray` say where `search` runs, as for `algebra.Workers`.
    """

    fit_options = frozenset({"starts"})

    def __init__(self, method: str | None = None, workers: int | None = None, ray: bool | str = False) -> None:
        if method is not None and method not in METHODS:
            raise InputError(f"unknown method {method!r}; choose from {', '.join(METHODS)}")
        if (workers is not None or ray) and method not in ("search", "exact"):
            raise InputError("only the methods search and exact run on workers or on Ray")
        self.method, self.workers, self.ray = method, workers, ray

    def fingerprint(self) -> object:
        return self.method

    def check(self, hole: Symbol) -> None:
        if (hole.name, hole.arity) not in (("accept", 1), ("equiv", 2)) or hole.result != Bool:
            raise InputError(f"a regular language fills accept: String -> Bool and its equiv, not {hole}")

    def solve(self, problem: Problem) -> Solution:
        from instantiations.regular.merging.methods import Learner

        task = problem.task
        if (task.opt, task.combine, task.goal, task.grounding) != ("min", "and", "max", "injective"):
            raise InputError('regular languages are learned with opt="min", combine="and" and injective groundings')
        facts = Facts.of(problem.examples)
        learner = Learner(facts, problem, self.workers, self.ray)
        dfa = learner.run(self.method)
        for fact in facts.false_in(dfa)[:1]:
            raise AssertionError(f"the learned automaton fails example {facts.example[fact]}")
        # Every grounding is true, so the first one is as good as any.
        searched = np.array([len(shape.searched) for shape in problem.corpus.shapes])
        firsts = np.where(np.arange(searched.max()) < searched[:, None], np.arange(searched.max()), -1)
        found = Found(np.ones(len(problem.corpus), bool), firsts[problem.corpus.shape_of])
        return Solution(_for(problem.holes, dfa), optimal=True, notes=learner.notes, found=found)

    def store(self, filling: Filling) -> tuple[Any, dict[str, np.ndarray]]:
        dfa = _automaton(filling)
        return list(dfa.alphabet), {name: getattr(dfa, name) for name in _ARRAYS}

    def restore(self, algebra: Algebra, holes: Sequence[Symbol], stored: tuple[Any, dict[str, np.ndarray]]) -> Filling:
        return _for(holes, DFA.from_arrays(stored[0], *(stored[1][name] for name in _ARRAYS)))

    def describe(self, filling: Filling) -> str:
        return repr(_automaton(filling))


def _for(holes: Sequence[Symbol], dfa: DFA) -> Filling:
    return {hole.name: filling(dfa)[hole.name] for hole in holes}


def _automaton(functions: dict[str, Any]) -> DFA:
    return next(iter(functions.values())).dfa
