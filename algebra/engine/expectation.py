"""Terms with random subterms on a batch: the log-probability of a Boolean term, the mean of any other."""

import itertools
from typing import Any

import numpy as np
import torch

from algebra.arrays.codes import distinct
from algebra.arrays.columns import as_column, is_tensor, take, to_numpy
from algebra.engine.calls import Source, source_of
from algebra.engine.corpus import Shape, Value
from algebra.engine.frame import Cells, Frame
from algebra.engine.probability.nodes import Input
from algebra.engine.probability.plan import Plan
from algebra.errors import InputError
from algebra.semantics.algebra import Algebra
from algebra.syntax.sorts import Bool
from algebra.syntax.terms import Apply, Symbol, Term

_REMEMBERED = 256  # values of a known argument


class Expectation:
    """The plan of one shape. It is made again only when a known argument shows a value that it has not met."""

    def __init__(self, algebra: Algebra, shape: Shape, draws: list[Term], goal: str) -> None:
        self.algebra, self.draws = algebra, draws
        self.is_likelihood = shape.term.sort.fits(Bool)
        self.term = ~shape.term if self.is_likelihood and goal == "min" else shape.term
        self.plan: Plan | None = None
        self._met: dict[Term, dict[Any, None]] = {}
        # A network on a pinned variable has already run. A bag has many such, so they skip the walk of the term.
        pinned = set(shape.pinned)
        self._direct: dict[Term, tuple[Source, Symbol, Any]] = {
            term: (source, term.symbol, term.args[0])
            for term in draws
            if isinstance(term, Apply) and len(term.args) == 1 and term.args[0] in pinned
            if (source := source_of(algebra, term))
        }

    def __call__(self, frame: Frame, cells: Cells, kept: np.ndarray) -> torch.Tensor:
        """A value for each of the `kept` cells. For a Boolean term: the log-probability that it meets the goal."""

        def known(term: Term) -> np.ndarray:
            column = frame.at(term, cells).at(kept).gather()
            if is_tensor(column) and column.requires_grad:
                raise InputError(
                    f"{term!r} is a network's continuous output, and cannot meet a network with a finite result sort "
                    "in one term; give both holes finite result sorts, or neither"
                )
            return to_numpy(column)

        def reach(term: Term) -> np.ndarray:
            if len(self._met.get(term, ())) > _REMEMBERED:  # a continuous value: plan for each batch alone
                del self._met[term]
            met = self._met.setdefault(term, {})
            met.update(dict.fromkeys(distinct(known(term))[0].tolist()))
            return as_column(list(met))

        given = [] if self.plan is None else [node for node in self.plan.inputs if not node.random]
        if self.plan is None or not all({*reach(node.term).tolist()} <= {*node.values.tolist()} for node in given):
            self.plan = Plan(self.algebra, self.term, self.draws, reach, outcomes=not self.is_likelihood)
        plan = self.plan
        batch, owner = frame.batch, cells.owner[kept]
        rows, starts = batch.rows[owner], batch.starts[owner]
        drawn = []
        for node in (node for node in plan.inputs if node.random):
            if direct := self._direct.get(node.term):
                source, symbol, variable = direct
                drawn.append(batch.calls(source, symbol, [batch.corpus.pins[variable].at(rows)], starts))
            else:
                drawn.append(self._logits(frame, node, cells, kept))
        # Draws from one network call are gathered together, so that their gradients are scattered once.
        runs = [list(run) for _, run in itertools.groupby(drawn, key=lambda value: id(value.data))]
        parts = [take(run[0].data, np.concatenate([_rows(v, len(kept)) for v in run], axis=1).ravel()) for run in runs]
        parts = [part.reshape(len(kept), -1) for part in parts]
        parts += [_certain(node, known(node.term), parts[0]) for node in plan.inputs if not node.random]
        logits = parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)
        result = plan.run(logits, {term: known(term) for term in plan.evidence.terms})
        if plan.outcomes is None:
            return result
        try:
            return result.exp() @ result.new_tensor(plan.outcomes.astype(float))
        except (TypeError, ValueError):
            raise InputError(f"{self.term!r} is neither a truth value nor a number; compare it with `equal`") from None

    def _logits(self, frame: Frame, node: Input, cells: Cells, kept: np.ndarray) -> Value:
        term = node.term
        if not node.args:
            return frame.at(term, cells).at(kept)
        assert isinstance(term, Apply)
        tuples = np.indices([len(carrier) for carrier in node.carriers]).reshape(len(node.carriers), -1)
        repeated = kept.repeat(tuples.shape[1])
        random = (Value(as_column(c), np.tile(t, len(kept))) for c, t in zip(node.carriers, tuples, strict=True))
        args = [next(random) if arg in node.parents else frame.at(arg, cells).at(repeated) for arg in term.args]
        return frame.call(term, args, cells.owner[repeated])


def _rows(value: Value, length: int) -> np.ndarray:
    assert value.index is not None
    return value.index.reshape(length, -1)


def _certain(node: Input, column: np.ndarray, like: torch.Tensor) -> torch.Tensor:
    """Logits that put all weight on each row's value."""
    position = {value: number for number, value in enumerate(node.values.tolist())}
    values, codes = distinct(column)
    index = torch.tensor([position[value] for value in values.tolist()])[codes].to(like.device)
    return like.new_full((len(column), len(position)), -torch.inf).scatter(1, index[:, None], 0)
