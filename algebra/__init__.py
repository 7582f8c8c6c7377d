"""Write a problem as a typed algebra with holes, give examples, and learn the holes."""

from algebra import laws
from algebra.compiling import jit
from algebra.engine.distributions.lifted import Lifted
from algebra.engine.grounding.grounder import Grounder
from algebra.engine.grounding.search import Found
from algebra.errors import AlgebraError, InputError, LimitError, OperatorError, ParseError, SortError, Unsatisfiable
from algebra.learning.checkpoints import Checkpoints
from algebra.learning.interrupts import deferred_interrupt, out_of_time
from algebra.learning.neural import Neural
from algebra.learning.problem import Problem, Solution
from algebra.learning.restarts.descent import Quadratic
from algebra.learning.restarts.family import Restarts
from algebra.learning.restarts.landscape import Landscape
from algebra.learning.result import Result
from algebra.learning.storage import ModelFile, write_atomically
from algebra.learning.sweeps import Run, read_runs, sweep
from algebra.learning.sweeps_workers import JobError, Workers
from algebra.learning.synthesis.family import Grammar
from algebra.learning.tables.family import Table
from algebra.learning.task import Task
from algebra.learning.training import Training
from algebra.semantics import reference
from algebra.semantics.algebra import Algebra
from algebra.semantics.examples import Example, Examples, Objects
from algebra.semantics.families import Choice, Family
from algebra.semantics.operators import vectorized
from algebra.semantics.sampling import sample_examples
from algebra.semantics.streams import Stream
from algebra.syntax.grammar import TreeGrammar
from algebra.syntax.sorts import Bool, Sort, Truth
from algebra.syntax.terms import (
    Apply,
    Const,
    Quantified,
    Symbol,
    Term,
    Var,
    among,
    at_most,
    equal,
    exists,
    forall,
    implies,
)

__all__ = [
    "Algebra",
    "AlgebraError",
    "Apply",
    "Bool",
    "Checkpoints",
    "Choice",
    "Const",
    "Example",
    "Examples",
    "Family",
    "Found",
    "Grammar",
    "Grounder",
    "InputError",
    "JobError",
    "Landscape",
    "Lifted",
    "LimitError",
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
    "Run",
    "Solution",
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
    "Workers",
    "among",
    "at_most",
    "deferred_interrupt",
    "equal",
    "exists",
    "forall",
    "implies",
    "jit",
    "laws",
    "out_of_time",
    "read_runs",
    "reference",
    "sample_examples",
    "sweep",
    "vectorized",
    "write_atomically",
]
