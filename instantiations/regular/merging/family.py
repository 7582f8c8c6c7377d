"""The regular languages, as the family that fills `accept` and `equiv` together."""

from __future__ import annotations

import numbers
import reprlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from algebra import Algebra, Bool, Family, Found, InputError, Problem, Solution, Symbol
from algebra.typing import Filling, Stored
from instantiations.regular.automata.base import Automaton
from instantiations.regular.automata.dfa import DFA
from instantiations.regular.automata.words import Word, Words
from instantiations.regular.completion.facts import Facts
from instantiations.regular.completion.prefix_tree import Completion
from instantiations.regular.merging.methods import Learner
from instantiations.regular.merging.noise import has_only_labels
from instantiations.regular.merging.outvoting import Outvoting
from instantiations.regular.merging.scores import Score

METHODS = ("completion", "rpni", "edsm", "search", "exact")
_COMBINERS = ("and", "mean", "sum")

Noise = float | str  # the rate of wrong labels, or "auto"


@dataclass(frozen=True)
class Accept:
    """A language's membership test."""

    automaton: DFA

    def __call__(self, word: Word) -> bool:
        return word in self.automaton

    def batched(self, words: Iterable[Word]) -> np.ndarray:
        return self.automaton.accepts(words)


@dataclass(frozen=True)
class Equiv:
    """A language's Nerode congruence."""

    automaton: DFA

    def __call__(self, one: Word, other: Word) -> bool:
        return bool(self.batched([one], [other])[0])

    def batched(self, ones: Iterable[Word], others: Iterable[Word]) -> np.ndarray:
        return self.automaton.classes(Words.of(ones)) == self.automaton.classes(Words.of(others))


def filling(dfa: DFA) -> Filling:
    """The functions `accept` and `equiv` of an automaton's language, for `Algebra.fill`.

    Args:
        dfa: The automaton.

    >>> filling(DFA.from_regex("(ab)*"))["equiv"]("a", "aba")
    True
    """
    return {"accept": Accept(dfa), "equiv": Equiv(dfa)}


class RegularLanguages(Family):
    """The regular languages. One of them fills `accept` with its membership test and `equiv` with its congruence.

    In a task with `combine="and"` every example is made true. With "mean" or "sum", labels may be outvoted, unless a
    method or a score is given or an example has `equiv`.

    An automaton with exceptions replaces the exact fit if it is at least 10 bits shorter, and costs under half the bits
    that it saves over the labels' bare frequencies, so that a rare class is not taken for noise. At most a third of the
    labels may be wrong, and the errors must not gather in some states or avoid repeated words. With a given rate, the
    shortest explanation is returned.

    `not equiv` asks for different languages, not merely different states, so a word may be added to tell two strings
    apart.

    The result's notes say whether the automaton is proved `minimal` or else its `lower_bound`, whether a search
    `converged` or was `cut_short`, whether completion `extended` the language, and the share of `noise`.

    Args:
        method: "completion", "rpni", "edsm", "search" or "exact". Without one: right completion if the examples leave
            nothing to generalise, and otherwise EDSM and a short exact search.
        workers: The number of processes for `search`. By default it runs on threads.
        ray: True or an address, to run `search` on a Ray cluster.
        noise: The rate of wrong labels, or "auto" to estimate it.
        score: A function from a `Merge` to a number, which takes the place of EDSM's evidence.

    >>> RegularLanguages("rpni").method
    'rpni'
    """

    fit_options = frozenset({"starts"})

    def __init__(
        self,
        method: str | None = None,
        workers: int | None = None,
        ray: bool | str = False,
        *,
        noise: Noise = "auto",
        score: Score | None = None,
    ) -> None:
        check_method(method, METHODS, score)
        if (workers is not None or ray) and method not in ("search", "exact"):
            raise InputError("only the methods search and exact run on workers or on Ray")
        if noise != "auto" and not (isinstance(noise, numbers.Real) and 0 <= float(noise) < 0.5):
            raise InputError(f'noise is "auto" or a rate from 0 to below 0.5, not {reprlib.repr(noise)}')
        if noise not in ("auto", 0) and (method or score):
            raise InputError("a named method or a score agrees with every example; leave it out, or the rate of noise")
        self.method, self.workers, self.ray, self.noise, self.score = method, workers, ray, noise, score

    def fingerprint(self) -> object:
        return self.method, self.noise, self.score

    def check(self, hole: Symbol) -> None:
        if (hole.name, hole.arity) not in (("accept", 1), ("equiv", 2)) or hole.result != Bool:
            raise InputError(f"a regular language fills accept: String -> Bool and its equiv, not {hole}")

    def solve(self, problem: Problem) -> Solution:
        task = problem.task
        if (task.opt, task.goal, task.grounding) != ("min", "max", "injective") or task.combine not in _COMBINERS:
            raise InputError(
                'regular languages are learned with opt="min", injective groundings and combine="and", "mean" or "sum"'
            )
        facts = Facts.of(problem.examples)
        completion, rate = Completion.of(facts), None if self.noise == "auto" else float(self.noise)
        if rate and (task.combine == "and" or not has_only_labels(completion)):
            raise InputError('a rate of noise needs labelled words alone, with no `equiv` and no combine="and"')
        strict = task.combine == "and" or rate == 0 or self.method or self.score or not has_only_labels(completion)
        if strict:
            learner = Learner(completion, problem, self.workers, self.ray, self.score)
            dfa, notes, doubts = (
                learner.run(self.method or ("edsm" if self.score else None)),
                learner.notes,
                learner.doubts,
            )
        else:
            dfa, notes, doubts = Outvoting(completion, problem, rate).run()
        false_facts = facts.false_in(dfa)
        false = np.unique(facts.example[false_facts])
        if len(false) and strict:
            raise AssertionError(f"the learned automaton fails example {false[0]}")
        if task.combine != "and":
            notes["suspects"] = false.tolist()
        found = _groundings(problem, false) if (facts.count[false_facts] == 1).all() else None
        return Solution(_for(problem.holes, dfa), optimal=not len(false), notes=notes, doubts=doubts, found=found)

    def store(self, filling: Filling) -> Stored:
        return automaton_in(filling).stored()

    def restore(self, algebra: Algebra, holes: Sequence[Symbol], stored: Stored) -> Filling:
        return _for(holes, DFA.restored(stored))

    def describe(self, filling: Filling) -> str:
        return repr(automaton_in(filling))


def check_method(method: str | None, methods: Sequence[str], score: Score | None = None) -> None:
    """Refuse an unknown method, and a score that the method would ignore."""
    if method is not None and method not in methods:
        raise InputError(f"unknown method {method!r}; choose from {', '.join(methods)}")
    if score is not None and (not callable(score) or method not in (None, "edsm")):
        raise InputError("a score is a function of a Merge, and takes the place of the evidence in the method edsm")


def automaton_in(functions: Filling) -> Automaton:
    """The automaton behind the functions of any of this package's families."""
    return next(iter(functions.values())).automaton  # type: ignore[attr-defined]


def _for(holes: Sequence[Symbol], dfa: DFA) -> Filling:
    return {hole.name: filling(dfa)[hole.name] for hole in holes}


def _groundings(problem: Problem, false: np.ndarray) -> Found:
    """Each example is true under every grounding or has just one word, so its first grounding is as good as any."""
    searched = np.array([len(shape.searched) for shape in problem.corpus.shapes])
    firsts = np.where(np.arange(searched.max()) < searched[:, None], np.arange(searched.max()), -1)
    values = np.ones(len(problem.corpus), bool)
    values[false] = False
    return Found(values, firsts[problem.corpus.shape_of])
