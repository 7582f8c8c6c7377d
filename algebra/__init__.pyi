from . import laws as laws
from .arrays.streams import Stream as Stream
from .arrays.vectorized import vectorized as vectorized
from .doubts import Doubt as Doubt, DoubtWarning as DoubtWarning
from .engine.grounder import Grounder as Grounder
from .engine.grounding.search import Found as Found
from .engine.probability.lifted import Lifted as Lifted
from .engine.probability.preimages import Preimages as Preimages
from .errors import (
    AlgebraError as AlgebraError,
    InputError as InputError,
    LimitError as LimitError,
    OperatorError as OperatorError,
    ParseError as ParseError,
    SortError as SortError,
    Unsatisfiable as Unsatisfiable,
)
from .families.choice import Choice as Choice
from .families.grammar.family import Grammar as Grammar
from .families.neural import Neural as Neural
from .families.restarts.descent import Quadratic as Quadratic
from .families.restarts.family import Restarts as Restarts
from .families.restarts.landscape import Landscape as Landscape
from .families.table.family import Table as Table
from .fit.checkpoints import Checkpoints as Checkpoints, Resumable as Resumable, drive as drive
from .fit.incumbent import Incumbent as Incumbent
from .fit.open_labels import OpenRelabellings as OpenRelabellings
from .fit.options import FitOptions as FitOptions, Training as Training
from .fit.problem import Problem as Problem, Solution as Solution
from .fit.protocols import Differentiable as Differentiable, Solver as Solver
from .fit.result import Result as Result
from .fit.stages import in_stages as in_stages
from .fit.task import Task as Task
from .fit.training.callback import Callback as Callback
from .fit.training.defaults import default_network as default_network, grid_of as grid_of
from .fit.training.logits import LogitLoss as LogitLoss
from .fit.training.networks import TrainedModule as TrainedModule
from .fit.training.scaling import Standardise as Standardise
from .fit.training.task_loss import TaskLoss as TaskLoss
from .fit.training.trainer import Trainer as Trainer
from .fit.verdicts import Verdict as Verdict
from .runtime.arguments import whole_number as whole_number
from .runtime.budget import Budget as Budget, Stopwatch as Stopwatch, out_of_time as out_of_time
from .runtime.compilation import jit as jit
from .runtime.fingerprints import fingerprint as fingerprint
from .runtime.interrupts import (
    Interrupted as Interrupted,
    deferred_interrupt as deferred_interrupt,
    whole_fit as whole_fit,
)
from .runtime.model_files import ModelFile as ModelFile, write_atomically as write_atomically
from .runtime.sweeps.sweep import Run as Run, read_runs as read_runs, sweep as sweep
from .runtime.sweeps.workers import JobError as JobError, Workers as Workers
from .semantics import reference as reference
from .semantics.algebra import Algebra as Algebra
from .semantics.examples import Example as Example, Examples as Examples
from .semantics.objects import Objects as Objects
from .semantics.families import Family as Family, Listable as Listable
from .semantics.sampling import sample_examples as sample_examples
from .syntax.connectives import (
    among as among,
    at_most as at_most,
    equal as equal,
    exists as exists,
    forall as forall,
    implies as implies,
)
from .syntax.dimacs import CNF as CNF, read_dimacs as read_dimacs
from .syntax.functions import each as each, fold as fold
from .syntax.grammar.tree_grammar import TreeGrammar as TreeGrammar
from .syntax.sequences import (
    all_different as all_different,
    all_of as all_of,
    any_of as any_of,
    count as count,
    exactly_one as exactly_one,
    length_of as length_of,
    max_of as max_of,
    min_of as min_of,
    sum_of as sum_of,
)
from .syntax.sorts import Bool as Bool, Seq as Seq, Sort as Sort, Truth as Truth
from .syntax.symbols import Symbol as Symbol
from .syntax.terms import (
    Apply as Apply,
    Const as Const,
    Quantified as Quantified,
    Term as Term,
    Var as Var,
)
from .syntax.unrolling import unroll as unroll
