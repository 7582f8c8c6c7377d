"""Every network of a task, with every discrete choice beside it, as heads that train together."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import nn

from algebra.engine.corpus import Corpus
from algebra.errors import LimitError, OperatorError
from algebra.families.neural.family import Neural
from algebra.families.table.family import Table
from algebra.families.table.soft import SoftTable
from algebra.fit.incumbent import Families, combinations
from algebra.fit.knowledge import holes_of
from algebra.fit.problem import Problem
from algebra.fit.training.calibration import calibrate
from algebra.fit.training.losses import Loss
from algebra.fit.training.penalties import penalty
from algebra.fit.training.starts import Starts
from algebra.semantics.families import Filling
from algebra.syntax.terms import Symbol

MAX_CHOICES = 256
_LISTED_TABLE = 16  # a table with more candidates is learned by gradients
_HEADS = 64  # by default, starts are cut down to keep about this many heads in all


class Lineup:
    """Head h trains the networks for choice `h // starts`. Each choice wants a classifier of its own."""

    def __init__(
        self, problem: Problem, families: Families, validation: Corpus | None, device: Any, rng: np.random.Generator
    ) -> None:
        self.problem, training = problem, problem.training
        modules = [Starts(f.module, holes, device) for f, holes in families if isinstance(f, Neural)]
        self.tables, listed = self._soften(
            [entry for entry in families if not isinstance(entry[0], Neural)], modules[0]
        )
        self.networks = [*modules, *self.tables]
        self.set_mode(train=False)
        in_training = {name: function for network in self.networks for name, function in network.filling().items()}
        self.choices = self._choices(listed, in_training)
        algebras = [problem.algebra.fill({**choice, **in_training}) for choice in self.choices]
        task, deadline = problem.task, problem.deadline
        self.loss = Loss(task, algebras, problem.corpus, "example", deadline, training.loss)
        self.validation = Loss(task, algebras, validation, "validation example", deadline) if validation else None
        laws = [law for law in problem.laws if in_training.keys() & holes_of(problem.algebra, law)]
        self.penalty = penalty(laws, algebras, problem.corpus, rng) if laws else None
        with torch.no_grad():
            for loss in filter(None, (self.loss, self.penalty)):
                loss.probe(0)
            shares_trunk = [module.find_head() for module in modules if module.shapes]
        self.starts = training.starts or (max(2, min(8, _HEADS // len(self.choices))) if all(shares_trunk) else 1)
        rescaled = [own for own in modules if getattr(problem.algebra.holes[own.holes[0].name], "rescale", False)]
        self.loss_unit = calibrate(problem, rescaled, self.loss, self.starts)
        for module in modules:
            module.check_sized()
        self.alive = list(range(self.starts * len(self.choices)))
        for network in self.networks:
            network.multiply(len(self.alive))
        self.weights = nn.ModuleList(part for network in self.networks for part in (network.copies, network.heads))
        self.weights.extend(module.units for module in modules)
        # An operator that works only in training must fail now, not after it.
        Loss(task, [problem.algebra.fill(self.filling(0))], problem.corpus, None, deadline).probe(0)

    def _soften(self, discrete: Families, beside: Starts) -> tuple[dict[Starts, Table], Families]:
        """The tables to be trained, and the families to be listed."""
        tables, listed = {}, []
        device = next(beside.parameters(), torch.empty(0)).device
        for family, holes in discrete:
            sample = itertools.islice(family.candidates(self.problem.algebra, holes), _LISTED_TABLE + 1)
            if isinstance(family, Table) and len(list(sample)) > _LISTED_TABLE:
                for hole in holes:
                    tables[Starts(SoftTable(family.given(hole), len(hole.result.carrier)), [hole], device)] = family
            else:
                listed.append((family, holes))
        return tables, listed

    def _choices(self, listed: Families, in_training: Filling) -> list[Filling]:
        problem, holes = self.problem, [hole for _, holes in listed for hole in holes]
        choices = list(itertools.islice(combinations(problem.algebra, listed, problem.admits), MAX_CHOICES + 1))
        if len(choices) > MAX_CHOICES:
            names = ", ".join(hole.name for hole in holes)
            raise LimitError(f"beside a network, {names} may have at most {MAX_CHOICES} candidates in all")
        if any(family.partial for family, _ in listed):
            choices = [choice for choice in choices if self._is_defined({**choice, **in_training})]
        if not choices:
            raise problem.no_candidate(holes)
        return choices

    def _is_defined(self, filling: Filling) -> bool:
        try:
            with torch.no_grad():
                Loss(self.problem.task, [self.problem.algebra.fill(filling)], self.problem.corpus, None).probe(0)
        except OperatorError as error:
            if not isinstance(error.__cause__, ArithmeticError | LookupError | ValueError):
                raise  # the module's fault, not the candidate's
            return False
        return True

    def living_choices(self) -> list[int]:
        return [head // self.starts for head in self.alive]

    def losses_under(self, head: int, orders: Mapping[Symbol, torch.Tensor], rows: np.ndarray) -> np.ndarray:
        """Of one head on these examples, with its labels in each of several orders. These take the heads' places."""
        alive = self.alive
        self.set_mode(train=False)
        self.keep([head] * len(next(iter(orders.values()))))
        for network in self.networks:
            network.on_trial = {hole.name: orders[hole] for hole in network.holes if hole in orders}
        with torch.no_grad():
            losses = self.loss(rows, self.living_choices())
        for network in self.networks:
            network.on_trial = {}
        self.keep(alive)
        return losses.cpu().double().numpy()

    def keep(self, heads: list[int]) -> None:
        self.alive = heads
        for network in self.networks:
            network.alive = heads

    def set_mode(self, train: bool) -> None:
        for network in self.networks:
            network.set_mode(train)

    def filling(self, head: int) -> Filling:
        filling = dict(self.choices[head // self.starts])
        for network in self.networks:
            trained, hole = network.trained(head), network.holes[0]
            if isinstance(trained.module, SoftTable):
                filling[hole.name] = self.tables[network].function(hole, trained.module.likeliest())
            else:
                filling.update(trained.filling())
        return filling
