"""Tasks: evaluate an instance, or find the best one."""

from __future__ import annotations

import numbers
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from algebra.arrays.columns import to_numpy
from algebra.doubts import Doubt
from algebra.engine.corpus import Corpus
from algebra.engine.evaluator import Evaluator
from algebra.engine.grounding.search import Found
from algebra.engine.totals import total
from algebra.errors import InputError, brief
from algebra.fit import saving
from algebra.fit.checkpoints import checkpointed
from algebra.fit.dispatch import check_applicable, solve
from algebra.fit.groundings import Groundings
from algebra.fit.knowledge import Knowledge
from algebra.fit.options import FitOptions, LossOptions, Training
from algebra.fit.problem import Problem, Solution, unfinished
from algebra.fit.result import Result
from algebra.laws import Laws
from algebra.runtime.budget import Budget
from algebra.runtime.interrupts import interrupted, whole_fit
from algebra.runtime.model_files import ModelFile
from algebra.runtime.watchdog import watchdog
from algebra.semantics.algebra import Algebra
from algebra.semantics.examples import Data
from algebra.semantics.objective import Objective
from algebra.typing import PathLike, Value

_VERDICT_SECONDS = 1.0  # past the deadline at most, to evaluate the answer

if TYPE_CHECKING:
    from algebra.fit.training.task_loss import TaskLoss


class Task(Objective):
    """A template algebra with the measure of its instances. By default: the mean truth of the examples, maximised.

    Among groundings of equal value, any may be returned. An example with too few objects, with a value outside a finite
    sort, or with a subterm that is NaN is an error that names it.

    Args:
        algebra: The template.
        opt: "max" or "min": an example's value is the greatest or least of its term's values over all groundings.
        combine: How the examples' values make a total: "mean", "sum", "product", "and", "or", "min", "max", a function
            of their list, or a function of two values.
        goal: "max" or "min", for the total.
        grounding: "injective" (no object twice), "any", or "covering" (every object at least once).

    >>> from algebra import Choice, Example, Sort, Var, equal
    >>> A, N = Algebra(), Sort("N")
    >>> f = A.hole("f", [N, N], N, Choice({"sum": lambda a, b: a + b, "product": lambda a, b: a * b}))
    >>> result = Task(A).fit([Example(equal(f(Var("x", N), Var("y", N)), 15), {N: [2, 3, 5]})])
    >>> result.chosen, result.value, result.optimal
    ({'f': 'product'}, 1.0, True)
    """

    def value(self, examples: Data, algebra: Algebra | None = None) -> Value:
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
        budget, corpus, instance = Budget.of(seconds), Corpus(self, examples), algebra or self.algebra
        instance.forget()
        return self._result(instance, corpus, Evaluator(self, instance, corpus, strategy).run(budget=budget))

    @whole_fit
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
        **options: Unpack[FitOptions],
    ) -> Result:
        """Find the instance with the best total, by the method that the holes' families call for.

        With `ties`, `notes["ties_complete"]` says whether the list is whole. If no candidate obeys the `laws`,
        `Unsatisfiable` names the law. On an infinite sort a candidate's check may only sample, and a law whose premise
        is never met rules nothing out. A network's penalty discourages violations, but cannot rule them out.

        Training repeats with the same seed, module and number of threads, and leaves torch's own random state alone. It
        applies `combine` to each minibatch, and averages log-probabilities unless `combine` asks for just one example
        to hold. An example that no prediction can satisfy, or a loss that is not finite, is an error that names the
        example.

        Args:
            examples: An `Example`, an `Examples`, or a list of them.
            laws: Laws that are known to hold. A candidate that breaks one is ruled out, and a network is penalised.
            seed: The same seed gives the same run.
            seconds: After so long the best so far is returned, with a doubt that says so.
            ties: Whether to list every optimum in `result.ties`.
            validation: Examples that choose among a network's starts and epochs.
            progress: Whether to show a bar on standard error. By default a terminal gets one.
            options: The fields of `Training`. One that no family of this task reads is an error.

        Raises:
            Interrupted: On Ctrl-C. It carries the best result so far.
        """
        if not isinstance(seed, numbers.Integral) or not 0 <= seed < 1 << 63:
            raise InputError(f"seed must be a whole number from 0 to 2**63 - 1, not {brief(seed)}")
        budget, training = Budget.of(seconds), Training.of(options)
        check_applicable(self.algebra, {**options, "validation": validation, "ties": ties or None})
        shown = bool(sys.stderr and sys.stderr.isatty()) if progress is None else progress
        self.algebra.forget()
        with watchdog(budget):
            corpus, knowledge = Corpus(self, examples), Knowledge.of(self.algebra, laws, examples)
            held_out = self._held_out(validation)
            problem = Problem(self, self.algebra, corpus, int(seed), budget, ties, shown, knowledge, training=training)
            with checkpointed(problem) as problem:
                result = self._verdict(problem, solve(problem, held_out), seconds)
        if interrupted():
            result.notes["interrupted"] = True
        return result

    def loss(self, examples: Data, *, laws: Laws = (), seed: int = 0, **options: Unpack[LossOptions]) -> TaskLoss:
        """The whole loss as a torch module, for a training loop of your own. See `TaskLoss`.

        Args:
            examples: Those from which the minibatches come, and on which `result()` evaluates.
            laws: Laws that are known to hold, as in `fit`.
            seed: For the weights of tables and of further starts.
            options: As in `fit`, but that there is one start by default.
        """
        from algebra.fit.training.descent import task_loss  # it loads torch

        if idle := [name for name in options if name not in LossOptions.__annotations__]:
            raise InputError(f"the option {idle[0]} does not apply to `loss`, since the loop is yours")
        self.algebra.forget()
        corpus, knowledge = Corpus(self, examples), Knowledge.of(self.algebra, laws, examples)
        training = Training.of({"starts": 1, **options})
        return task_loss(Problem(self, self.algebra, corpus, seed, knowledge=knowledge, training=training), None)

    def load(self, model: PathLike | ModelFile) -> Result:
        """A saved result. The file holds what was learned; this task supplies the code."""
        return Result(self, **saving.load(self, model if isinstance(model, ModelFile) else ModelFile.read(model)))

    def _held_out(self, validation: Data | None) -> Corpus | None:
        try:
            return None if validation is None else Corpus(self, validation)
        except InputError as error:
            raise type(error)(f"validation: {error}") from None

    def _verdict(self, problem: Problem, solution: Solution, seconds: float | None) -> Result:
        instance, found = self.algebra.fill(solution.filling), solution.found
        if instance.holes:
            raise InputError(f"the solver left {', '.join(instance.holes)} unfilled")
        if problem.training.verdict and not any(shape.searched for shape in problem.corpus.shapes):
            found = Found(np.asarray(problem.training.verdict(instance)), np.zeros((len(problem.corpus), 0), int))
        if not (found and found.exact):  # the search may have spent the budget, but a result needs its values
            budget = problem.budget.at_least(min(seconds or 0, _VERDICT_SECONDS))
            found = Evaluator(self, instance, problem.corpus).run(budget=budget)
        return self._result(
            instance,
            problem.corpus,
            found,
            optimal=solution.optimal,
            ties=[instance, *map(self.algebra.fill, solution.ties)] if problem.ties else (),
            history=solution.history,
            doubts=[*solution.doubts, *problem.knowledge.doubts(instance)],
            notes={"ties_complete": False, **solution.notes} if problem.ties else dict(solution.notes),
        )

    def _result(
        self, instance: Algebra, corpus: Corpus, found: Found, doubts: Sequence[Doubt] = (), **more: Any
    ) -> Result:
        if not found.exact:
            doubts = [*doubts, unfinished("the search for the examples' groundings")]
        groundings = Groundings([shape.searched for shape in corpus.shapes], corpus.shape_of, found.positions)
        values = to_numpy(found.values)
        return Result(
            self,
            instance,
            total(self, values),
            values,
            groundings,
            found.exact and "estimates" not in more.get("notes", ()),
            examples=corpus,
            doubts=list(doubts),
            **more,
        )
