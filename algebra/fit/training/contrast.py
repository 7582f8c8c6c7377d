"""The loss of `fit(contrast=...)`: an example is true of its own objects, and as a rule less true of others."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from algebra.engine.corpus import Corpus, Shape
from algebra.errors import InputError
from algebra.fit.problem import Problem
from algebra.fit.training.losses import CorpusLoss
from algebra.fit.training.rivals import Rivals
from algebra.semantics.algebra import Algebra
from algebra.syntax.connectives import NOT
from algebra.syntax.sorts import Truth
from algebra.syntax.terms import Apply

MARGIN = 1e-6  # in training no network's truth is nearer to 0 or 1, which keeps the slopes of logarithms finite
_BLOCK, _BLOCK_IN_GROUPS = 8, 4  # scenes; smaller blocks make more kinds of minibatch
_WEIGHT = 0.8  # more leaves true predicates below 1, and less lets false ones drift up
_WEIGHT_IN_GROUPS = 0.3  # exclusive groups forbid constants already, and a rival that happens to fit only misleads
_WEIGHT_FOR_RELATIONS = 0.4  # if only they are outside the groups; more makes them false of objects close together
_MOSTLY = 0.9
_TINY = 1e-30


def check_contrast(problem: Problem) -> None:
    """Refuse a task in which a term's value is not a truth that is to be raised."""
    task, corpus = problem.task, problem.corpus
    if task.goal != "max" or task.combine not in ("mean", "sum"):
        raise InputError('contrast needs a task with goal="max" and combine="mean" or "sum"')
    if others := [shape.term for shape in corpus.shapes if not shape.term.sort.fits(Truth)]:
        raise InputError(f"contrast needs terms of sort Truth or Bool, but {others[0]!r} has sort {others[0].sort}")
    if not corpus.objects:
        raise InputError("contrast tries each term on the objects of other examples, but no example has `objects`")


class ContrastLoss(CorpusLoss):
    """An example costs -log(its truth) + weight * log(its mean truth in the scenes of its block).

    With a weight of 1 that is the cross-entropy of picking its scene, which is blind to the scale of truth. What is
    short of 1 lifts the true to 1. Truths are those of the product logic. All logics agree on 0 and 1, but min gives a
    gradient to one part only, and Łukasiewicz's conjunction at first to none.
    """

    def __init__(self, problem: Problem, algebras: Sequence[Algebra], corpus: Corpus, **options: Any) -> None:
        super().__init__(problem.task, algebras, corpus, problem.budget, **options)
        self._method, self._algebras = problem.training.method, algebras
        usual = np.array([_usual_weight(problem.algebra, shape) for shape in corpus.shapes])
        given = problem.training.contrast
        self._weights = (usual if given is True else np.full(len(usual), given))[corpus.shape_of]
        denies = np.array([_denies(shape) for shape in corpus.shapes])[corpus.shape_of]
        contrasted = ~denies | (denies.mean() > _MOSTLY)  # a denial is evidence enough, unless there is little else
        size = _BLOCK_IN_GROUPS if (usual == _WEIGHT_IN_GROUPS).all() else _BLOCK
        self.rivals = Rivals(corpus, problem.task.grounding, size, contrasted, problem.seed)

    @functools.cached_property
    def _crossed(self) -> CorpusLoss:
        algebras = [algebra.fill() for algebra in self._algebras]
        for algebra in algebras:
            algebra.logic = "product"
        crossed = CorpusLoss(self.task, algebras, self.rivals.crossed, self.budget, method=self._method)
        crossed.share_plans(self)
        return crossed

    def _values(self, rows: np.ndarray, candidates: Sequence[int], smooth: float | None) -> torch.Tensor:
        crossed, owner, rank = self.rivals.rows_for(rows)
        try:
            values = self._crossed._values(crossed, candidates, smooth)
        except (InputError, IndexError):
            super()._values(rows, candidates, smooth)  # its error has the number that the user knows the example by
            raise
        is_log = torch.from_numpy(self.is_likelihood[self.corpus.shape_of[rows]][owner]).to(values.device)
        logs = torch.where(is_log, values, (values.masked_fill(is_log, 1) + _TINY).log())
        counts = self.rivals.counts[rows]
        table = logs.new_full((len(logs), len(rows), int(counts.max())), -torch.inf)
        table[:, torch.from_numpy(owner).to(logs.device), torch.from_numpy(rank).to(logs.device)] = logs
        log_means = table.clamp(min=-1e30).logsumexp(2) - logs.new_tensor(np.log(counts))
        return table[:, :, 0] - logs.new_tensor(self._weights[rows] * (counts > 1)) * log_means


def _usual_weight(algebra: Algebra, shape: Shape) -> float:
    uses = (term for term in shape.scopes if isinstance(term, Apply))
    holes = [(term.symbol, family) for term in uses if (family := algebra.family(term))]
    free = {
        hole.arity
        for hole, family in holes
        if not any(hole.name in group for group in family.exclusive)
        and not (hole.result.finite and not hole.result.fits(Truth))  # the labels of a classifier exclude each other
    }
    return _WEIGHT if 1 in free else _WEIGHT_FOR_RELATIONS if free else _WEIGHT_IN_GROUPS


def _denies(shape: Shape) -> bool:
    """Whether it says that something is not so, as `~exists x. ...` does."""
    return not shape.searched and isinstance(shape.term, Apply) and shape.term.symbol == NOT
