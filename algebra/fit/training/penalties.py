"""Laws as knowledge for networks: instances of each law, drawn from the data, become examples of a second loss."""

import functools
from collections.abc import Sequence

import numpy as np
import torch

from algebra.arrays.columns import Column, as_column, is_tensor, join, take
from algebra.arrays.tensors import as_tensor
from algebra.arrays.vectorized import OnColumns
from algebra.engine.corpus import Corpus
from algebra.errors import InputError
from algebra.fit.training.losses import CorpusLoss
from algebra.laws import Law
from algebra.laws.law import RELATIONS
from algebra.semantics.algebra import Algebra
from algebra.semantics.examples import Examples
from algebra.semantics.objective import Objective
from algebra.syntax.connectives import AND, implies
from algebra.syntax.functions import quantified_variables
from algebra.syntax.sorts import ANY, Bool, Sort
from algebra.syntax.symbols import Symbol
from algebra.syntax.terms import Apply, Const, Term
from algebra.typing import ColumnLike

_INSTANCES = 2048  # of each law
_SLACK = {relation: Symbol(f"slack of {relation}", (ANY, ANY, ANY), ANY) for relation in RELATIONS}


def penalty(laws: Sequence[Law], algebras: Sequence[Algebra], corpus: Corpus, rng: np.random.Generator) -> CorpusLoss:
    """Over finite result sorts, minus the log-probability that a law holds. Otherwise its squared violation."""
    extended = [functools.reduce(lambda algebra, law: law.extend(algebra), laws, base.fill()) for base in algebras]
    for algebra in extended:
        for relation, symbol in _SLACK.items():
            algebra.define(symbol.name, symbol.arguments, ANY, OnColumns(functools.partial(_slack, relation)))
    task = Objective(extended[0])
    return CorpusLoss(
        task,
        extended,
        Corpus(task, [_instances(law, extended[0], corpus, rng) for law in laws]),
        kind="instance of a law",
    )


def _instances(law: Law, algebra: Algebra, corpus: Corpus, rng: np.random.Generator) -> Examples:
    premise: Term = functools.reduce(AND, law.premises) if law.premises else Const(True, Bool)
    if any(algebra.operator(term).random for term in law.subterms if isinstance(term, Apply)):
        term = RELATIONS[law.relation](law.lhs, law.rhs)
        term = implies(premise, term) if law.premises else term
    else:
        term = _SLACK[law.relation](premise, law.lhs, law.rhs)
    pins = {variable: _sample(law, variable.sort, corpus, rng) for variable in law.variables}
    objects: dict[Sort, ColumnLike] = {
        variable.sort: [variable.sort.carrier] * _INSTANCES for variable in quantified_variables(term)
    }
    return Examples(term, pins, objects or {ANY: np.zeros((_INSTANCES, 0))})


def _sample(law: Law, sort: Sort, corpus: Corpus, rng: np.random.Generator) -> Column:
    pools = [pinned.data for variable, pinned in corpus.pins.items() if variable.sort.fits(sort)]
    pools += [
        take(o.pool, rng.choice(o.index, _INSTANCES))
        for s, o in corpus.objects.items()
        if s.fits(sort) and len(o.index)
    ]
    if sort.finite:
        pools = [as_column(sort.carrier)]
    if not pools:
        raise InputError(f"the law {law.name} needs values of sort {sort}, but it is not finite and no example has one")
    share = -(-_INSTANCES // len(pools))
    mixed = join([take(pool, rng.integers(len(pool), size=share)) for pool in pools])
    return take(mixed, rng.permutation(len(mixed))[:_INSTANCES])


def _slack(relation: str, premise: Column, left: Column, right: Column) -> torch.Tensor:
    like = next((side for side in (left, right) if is_tensor(side) and side.is_floating_point()), torch.empty(0))
    left, right = (as_tensor(side, like).reshape(len(side), -1) for side in (left, right))
    excess = left - right if relation == "=" else (left - right).relu()
    return -as_tensor(premise, like) * excess.square().mean(dim=1)
