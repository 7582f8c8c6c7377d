"""Evaluation by facts that the user writes as terms."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from algebra import Algebra, Examples, InputError, Sort, Task, Term, Truth, Var
from algebra.typing import ColumnLike, Function, Value
from instantiations.miatt.evaluation import scores
from instantiations.miatt.evaluation.report import Report
from instantiations.miatt.names import source_weights


class Rubric:
    """An evaluation by facts that you write as terms.

    Args:
        algebra: The algebra of the facts, in the default logic. The model under test is usually a hole of it.
        targets: For each target by name, its facts: terms of sort Truth or Bool.
        exclusive: Pairs of facts that should not both hold.
        weights: A dict by fact, within each target, or by a target's name. They are 1 unless given, and are divided
            by the largest. A fact of weight w can pull its target down to 1 - w. A target's weight multiplies its S_n.
        blend, penalty: The score's λ and γ.

    Attributes:
        terms: The score, ternary, coverage and conflict as terms over `self.algebra`, so that a `Task` can also choose
            a hole by them.

    >>> a, b = Var("a", Truth), Var("b", Truth)
    >>> Rubric(Algebra(), {"ward": [a], "pharmacy": [a, b]}).evaluate({a: [1.0], b: [0.0]}).failures()
    [(0, 'pharmacy', 'b')]
    """

    def __init__(
        self,
        algebra: Algebra,
        targets: Mapping[Value, Sequence[Term]],
        *,
        exclusive: Sequence[tuple[Term, Term]] = (),
        weights: Mapping[Value, float] | None = None,
        blend: float = 0.5,
        penalty: float = 0.5,
    ) -> None:
        if not isinstance(algebra, Algebra) or algebra.logic != "godel":
            raise InputError("a rubric takes an Algebra in the default logic, whose connectives are Kleene's")
        if not isinstance(targets, Mapping) or not targets:
            raise InputError("a rubric's targets are a dict from names to lists of facts")
        check_shares(blend=blend, penalty=penalty)
        self.algebra = scoring_algebra(algebra)
        self.targets = {name: self._facts(f"target {name!r}", facts) for name, facts in targets.items()}
        self.exclusive = [self._facts("an exclusive pair", pair) for pair in exclusive]
        if any(len(pair) != 2 or pair[0] is pair[1] for pair in self.exclusive):
            raise InputError("`exclusive` is a list of pairs of two different facts")
        weights, facts = dict(weights or {}), {fact for listed in self.targets.values() for fact in listed}
        self._trust = source_weights(list(targets), {key: weights[key] for key in weights.keys() - facts}).tolist()
        self._weights = [
            source_weights(listed, {fact: weights[fact] for fact in listed if fact in weights}).tolist()
            for listed in self.targets.values()
        ]
        self.blend, self.penalty = blend, penalty
        self.terms = self._terms(lambda fact: fact)[0]

    def evaluate(
        self, pin: Mapping[Var, ColumnLike], objects: Mapping[Sort, ColumnLike] | None = None, /, **holes: Function
    ) -> Report:
        """On items given as columns, as for `Examples`, with a function for each hole by name."""
        task = Task(self.algebra.fill(holes))
        distinct = dict.fromkeys(fact for listed in (*self.targets.values(), *self.exclusive) for fact in listed)
        # Each fact is worked out once. The scores are then terms over variables that hold the facts' values.
        held = {fact: Var(f"fact {number}", Truth) for number, fact in enumerate(distinct)}
        values = {held[fact]: truth_values(task, Examples(fact, pin, objects)) for fact in distinct}
        terms, satisfied = self._terms(held.__getitem__)
        count, width = len(next(iter(values.values()))), max(map(len, self.targets.values()))
        facts = np.full((len(self.targets), count, width), np.nan)
        for row, listed in zip(facts, self.targets.values(), strict=True):
            row[:, : len(listed)] = np.stack([values[held[fact]] for fact in listed], axis=1)
        return Report(
            items=list(range(count)),
            targets=list(self.targets),
            fact_names=[list(map(repr, listed)) for listed in self.targets.values()],
            item=np.tile(np.arange(count), len(self.targets)),
            target=np.arange(len(self.targets)).repeat(count),
            facts=facts.reshape(-1, width),
            satisfaction=np.concatenate([truth_values(task, Examples(term, values)) for term in satisfied]),
            doubts=[],
            **{name: truth_values(task, Examples(term, values)) for name, term in terms.items()},
        )

    def _terms(self, standing_for: Callable[[Term], Term]) -> tuple[dict[str, Term], list[Term]]:
        targets = [list(map(standing_for, listed)) for listed in self.targets.values()]
        satisfied = list(map(scores.satisfaction, targets, self._weights))
        pairs = [(standing_for(a), standing_for(b)) for a, b in self.exclusive]
        tallies = list(map(scores.tally, targets, satisfied, self._trust))
        return scores.scores(tallies, pairs, self.blend, self.penalty), satisfied

    def _facts(self, place: str, given: object) -> list[Term]:
        listed = [given] if isinstance(given, Term) else list(given) if isinstance(given, list | tuple) else []
        if not listed or not all(isinstance(fact, Term) and fact.sort.fits(Truth) for fact in listed):
            raise InputError(f"{place} needs facts, which are terms of sort Truth or Bool, not {given!r}")
        for fact in listed:
            self.algebra.check(fact)
        return listed


def scoring_algebra(algebra: Algebra) -> Algebra:
    """A copy with the one operator that the scores need beside the connectives."""
    copy, mix = algebra.fill(), scores.mix
    copy.define(mix.name, mix.arguments, mix.result, lambda a, b, share: b + share * (a - b))
    return copy


def truth_values(task: Task, examples: Examples) -> np.ndarray:
    """The value of each example, which must lie from 0 to 1."""
    values = task.evaluate(examples).values.astype(float)
    if len(wrong := np.flatnonzero((values < -1e-9) | (values > 1 + 1e-9))):
        raise InputError(f"item {wrong[0]}: {examples.term!r} is {values[wrong[0]]:g}, but a fact is 0, 1/2 or 1")
    return values


def check_shares(**shares: object) -> None:
    """Refuse an option that is no number from 0 to 1."""
    for name, value in shares.items():
        if not isinstance(value, numbers.Real) or not 0 <= float(value) <= 1:
            raise InputError(f"{name} is a number from 0 to 1, not {value!r}")
