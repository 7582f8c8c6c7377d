"""Write a problem as a typed algebra with holes, give examples, and learn the holes."""

import importlib
from typing import TYPE_CHECKING, Any

from algebra import (
    display,  # noqa: F401
    laws,
)
from algebra.arrays.streams import Stream
from algebra.arrays.vectorized import vectorized
from algebra.doubts import Doubt, DoubtWarning
from algebra.engine.grounder import Grounder
from algebra.engine.grounding.search import Found
from algebra.engine.probability.lifted import Lifted
from algebra.errors import AlgebraError, InputError, LimitError, OperatorError, ParseError, SortError, Unsatisfiable
from algebra.families.choice import Choice
from algebra.families.grammar.family import Grammar
from algebra.families.neural import Neural
from algebra.families.restarts.descent import Quadratic
from algebra.families.restarts.family import Restarts
from algebra.families.restarts.landscape import Landscape
from algebra.families.table.family import Table
from algebra.fit.checkpoints import Checkpoints, Resumable, drive
from algebra.fit.options import Training
from algebra.fit.problem import Problem, Solution
from algebra.fit.protocols import Differentiable, Solver
from algebra.fit.result import Result
from algebra.fit.stages import in_stages
from algebra.fit.task import Task
from algebra.fit.verdicts import Verdict
from algebra.runtime.budget import Budget, out_of_time
from algebra.runtime.compilation import jit
from algebra.runtime.fingerprints import fingerprint
from algebra.runtime.interrupts import Interrupted, deferred_interrupt, whole_fit
from algebra.runtime.model_files import ModelFile, write_atomically
from algebra.runtime.sweeps.sweep import Run, read_runs, sweep
from algebra.runtime.sweeps.workers import JobError, Workers
from algebra.semantics import reference
from algebra.semantics.algebra import Algebra
from algebra.semantics.examples import Example, Examples, Objects
from algebra.semantics.families import Family, Listable
from algebra.semantics.sampling import sample_examples
from algebra.syntax.connectives import among, at_most, equal, exists, forall, implies
from algebra.syntax.dimacs import CNF, read_dimacs
from algebra.syntax.functions import each, fold
from algebra.syntax.grammar.tree_grammar import TreeGrammar
from algebra.syntax.sequences import (
    all_different,
    all_of,
    any_of,
    count,
    exactly_one,
    length_of,
    max_of,
    min_of,
    sum_of,
)
from algebra.syntax.sorts import Bool, Seq, Sort, Truth
from algebra.syntax.terms import Apply, Const, Quantified, Symbol, Term, Var
from algebra.syntax.unrolling import unroll

if TYPE_CHECKING:
    from algebra.fit.training.defaults import default_network as default_network
    from algebra.fit.training.defaults import grid_of as grid_of
    from algebra.fit.training.networks import TrainedModule as TrainedModule
    from algebra.fit.training.scaling import Standardise as Standardise
    from algebra.fit.training.task_loss import TaskLoss as TaskLoss
    from algebra.fit.training.trainer import Callback as Callback
    from algebra.fit.training.trainer import Trainer as Trainer

# These load torch, so they are imported at their first use, and `import *` leaves them out.
_WITH_TORCH = {
    "Callback": "trainer",
    "Standardise": "scaling",
    "TaskLoss": "task_loss",
    "TrainedModule": "networks",
    "Trainer": "trainer",
    "default_network": "defaults",
    "grid_of": "defaults",
}


def __dir__() -> list[str]:
    return [*__all__, *_WITH_TORCH]


def __getattr__(name: str) -> Any:
    if name not in _WITH_TORCH:
        raise AttributeError(f"module 'algebra' has no attribute {name!r}")
    return getattr(importlib.import_module(f"algebra.fit.training.{_WITH_TORCH[name]}"), name)


__all__ = [
    "CNF",
    "Algebra",
    "AlgebraError",
    "Apply",
    "Bool",
    "Budget",
    "Checkpoints",
    "Choice",
    "Const",
    "Differentiable",
    "Doubt",
    "DoubtWarning",
    "Example",
    "Examples",
    "Family",
    "Found",
    "Grammar",
    "Grounder",
    "InputError",
    "Interrupted",
    "JobError",
    "Landscape",
    "Lifted",
    "LimitError",
    "Listable",
    "ModelFile",
    "Neural",
    "Objects",
    "OperatorError",
    "ParseError",
    "Problem",
    "Quadratic",
    "Quantified",
    "Restarts",
    "Result",
    "Resumable",
    "Run",
    "Seq",
    "Solution",
    "Solver",
    "Sort",
    "SortError",
    "Stream",
    "Symbol",
    "Table",
    "Task",
    "Term",
    "Training",
    "TreeGrammar",
    "Truth",
    "Unsatisfiable",
    "Var",
    "Verdict",
    "Workers",
    "all_different",
    "all_of",
    "among",
    "any_of",
    "at_most",
    "count",
    "deferred_interrupt",
    "drive",
    "each",
    "equal",
    "exactly_one",
    "exists",
    "fingerprint",
    "fold",
    "forall",
    "implies",
    "in_stages",
    "jit",
    "laws",
    "length_of",
    "max_of",
    "min_of",
    "out_of_time",
    "read_dimacs",
    "read_runs",
    "reference",
    "sample_examples",
    "sum_of",
    "sweep",
    "unroll",
    "vectorized",
    "whole_fit",
    "write_atomically",
]
