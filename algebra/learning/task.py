"""Tasks: evaluate an instance, or find the best one."""

from __future__ import annotations

import math
import numbers
import sys
import time
from typing import Any

import numpy as np

from algebra.engine.corpus import Corpus
from algebra.engine.distributions.forecast import check_long
from algebra.engine.evaluator import Evaluator
from algebra.engine.grounding.search import Found
from algebra.engine.totals import total
from algebra.errors import InputError, LimitError, Unsatisfiable, brief
from algebra.laws import Laws
from algebra.learning import saving
from algebra.learning.interrupts import deferred_interrupt, interrupted
from algebra.learning.knowledge import Knowledge
from algebra.learning.mixtures import solve_discrete
from algebra.learning.neural import Neural
from algebra.learning.problem import Problem, Solution
from algebra.learning.result import Groundings, Result
from algebra.learning.storage import ModelFile, PathLike
from algebra.learning.training import Training
from algebra.semantics.algebra import Algebra
from algebra.semantics.columns import to_numpy
from algebra.semantics.examples import Data, parts
from algebra.semantics.objective import Objective


class Task(Objective):
    """A template algebra with the measure of its instances. By default: the mean truth of the examples, maximised.

    `Task(algebra, opt="max", combine="mean", goal="max", grounding="injective")`
    """

    def value(self, examples: Data, algebra: Algebra | None = None) -> Any:
        """The total of an instance. Without one, the task's own algebra must have no hole in these examples."""
        return self.evaluate(examples, algebra).value

    def evaluate(
        self, examples: Data, algebra: Algebra | None = None, *, seconds: float | None = None, strategy: str = "auto"
    ) -> Result:
        """The total of an instance, with each example's value and best grounding.

        After `seconds` a search gives its best so far, and the result is not `exact`. `strategy` is "auto", "dense"
        (try every grounding), "search" (assignment or branch and bound wherever the term allows) or "sweep" (many small
        formulas in one compiled pass).
        """
        if algebra is not None and not isinstance(algebra, Algebra):
            raise InputError(f"the instance is an Algebra, such as `result.algebra`, not {brief(algebra)}")
        deadline, corpus, instance = _deadline(seconds), Corpus(self, examples), algebra or self.algebra
        instance.forget()
        return self._result(instance, corpus, Evaluator(self, instance, corpus, strategy).run(deadline=deadline))

    def fit(
        self,
        examples: Data,
        *,
        laws: Laws = (),
        seed: int = 0,
        seconds: float | None = None,
        ties: bool = False,
        validation: Data | None = None,
        progress: bool | None = None,
        **training: Any,
    ) -> Result:
        """Find the instance with the best total, by the method that the holes' families call for.

        `laws` are known to hold: a discrete candidate that breaks one is ruled out, and a network is penalised. After
        `seconds`, or on Ctrl-C, the best so far is returned; evaluating it may take as long again. `ties` asks for
        every optimum. `validation` examples choose among a network's starts and epochs, and the other keywords are the
        fields of `Training`. A progress bar shows on a terminal unless `progress` says otherwise.
        """
        if not isinstance(seed, numbers.Integral) or not 0 <= seed < 1 << 63:
            raise InputError(f"seed must be a whole number from 0 to 2**63 - 1, not {brief(seed)}")
        deadline, settings = _deadline(seconds), Training.of(training)
        shown = bool(sys.stderr and sys.stderr.isatty()) if progress is None else progress
        self.algebra.forget()
        examples = parts(examples)
        for term in dict.fromkeys(part.term for part in examples):  # before the slower passes
            check_long(self.algebra, term, lambda part: isinstance(self.algebra.family(part), Neural))
        corpus, knowledge = Corpus(self, examples), Knowledge.of(self.algebra, laws)
        problem = Problem(self, self.algebra, corpus, int(seed), deadline, ties, shown, knowledge, training=settings)
        trains = any(isinstance(family, Neural) for family in self.algebra.holes.values())
        checkpoint = problem.checkpoint_file
        assert checkpoint
        with deferred_interrupt():
            try:
                solution = self._train(problem, validation) if trains else solve_discrete(problem)
            except (LimitError, Unsatisfiable, KeyboardInterrupt) as error:
                if checkpoint.unfinished:  # with more time, the search may yet succeed
                    checkpoint.flush_at_end()
                elif isinstance(error, Unsatisfiable):
                    checkpoint.remove()
                raise
            if checkpoint.needed:
                checkpoint.flush_at_end()
            result = self._verdict(problem, solution, seconds)
            if interrupted():
                result.notes["interrupted"] = True
        if not checkpoint.needed:  # only now, since the verdict on much data takes long
            checkpoint.remove()
        return result

    def load(self, model: PathLike | ModelFile) -> Result:
        """A saved result. The file holds what was learned; this task supplies the code."""
        return saving.load(self, model if isinstance(model, ModelFile) else ModelFile.read(model))

    def _train(self, problem: Problem, validation: Data | None) -> Solution:
        from algebra.learning.gradient import descend
        from algebra.learning.soft_tables import held_to_laws

        try:
            held_out = None if validation is None else Corpus(self, validation)
        except InputError as error:
            raise type(error)(f"validation: {error}") from None
        return held_to_laws(problem, descend(problem, self.algebra.families(), held_out))

    def _verdict(self, problem: Problem, solution: Solution, seconds: float | None) -> Result:
        instance, found = self.algebra.fill(solution.filling), solution.found
        if instance.holes:
            raise InputError(f"the solver left {', '.join(instance.holes)} unfilled")
        if problem.training.verdict and not any(shape.searched for shape in problem.corpus.shapes):
            found = Found(np.asarray(problem.training.verdict(instance)), np.zeros((len(problem.corpus), 0), int))
        if not (found and found.exact):  # the search may have spent the budget, so the verdict gets as much again
            found = Evaluator(self, instance, problem.corpus).run(deadline=_deadline(seconds))
        return self._result(
            instance,
            problem.corpus,
            found,
            optimal=solution.optimal,
            ties=[instance, *map(self.algebra.fill, solution.ties)] if problem.ties else (),
            history=solution.history,
            notes={"ties_complete": False, **solution.notes} if problem.ties else dict(solution.notes),
        )

    def _result(self, instance: Algebra, corpus: Corpus, found: Found, **more: Any) -> Result:
        groundings = Groundings([shape.searched for shape in corpus.shapes], corpus.shape_of, found.positions)
        values = to_numpy(found.values)
        return Result(self, instance, total(self, values), values, groundings, found.exact, examples=corpus, **more)


def _deadline(seconds: float | None) -> float:
    if seconds is None:
        return math.inf
    if not isinstance(seconds, numbers.Real) or not float(seconds) >= 0:
        raise InputError(f"seconds must be a number that is not negative, not {brief(seconds)}")
    return time.monotonic() + float(seconds)
