"""Multi-instance partial-label learning as a template algebra.

A bag holds instances x1..xM with hidden labels. Only s = σ(y1, ..., yM) is seen, or a set of candidates that holds it.
The classifier f and the operator σ may each be known or a hole. A bag is explained when σ of f's predictions is among
its candidates.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from algebra import Algebra, Choice, Family, Sort, Symbol, Task, Term, Var, among, equal
from instantiations.mipll.operators import Operator, is_folded, with_arity

Instance, Value, Candidates = Sort("Instance"), Sort("Value"), Sort("Candidates")
s = Var("s", Candidates)


class Template:
    """`operators` names the candidates for σ; with one of them it is known. Bags may have any of `sizes`."""

    def __init__(
        self,
        operators: Mapping[str, Operator],
        classes: int,
        classifier: Family | Callable[..., Any],
        sizes: Sequence[int],
    ) -> None:
        self.Label = Sort("Label", range(classes), within=Value)
        self.algebra = Algebra()
        self.classify = self._add("classify", [Instance], self.Label, classifier)
        self.folded = all(is_folded(operator, size) for operator in operators.values() for size in sizes)
        arities = {f"sigma{arity}": arity for arity in ([2] if self.folded else sizes)}
        options = {name: {own: with_arity(op, n) for own, n in arities.items()} for name, op in operators.items()}
        choice, known = Choice(options), next(iter(options.values()))
        self._sigma = {
            arity: self._add(own, [Value] * arity, Value, choice if len(options) > 1 else known[own])
            for own, arity in arities.items()
        }
        self.task = Task(self.algebra, opt="max", combine="mean", goal="max")

    def sigma(self, labels: Sequence[Term]) -> Term:
        """σ(y1, ..., yM)"""
        return functools.reduce(self._sigma[2], labels) if self.folded else self._sigma[len(labels)](*labels)

    def explained(self, instances: Sequence[Var]) -> Term:
        """σ(f(x1), ..., f(xM)) ∈ s"""
        return among(self.sigma([self.classify(x) for x in instances]), s)

    def labelled(self, instance: Var, label: Var) -> Term:
        """f(x) = y, for the few instances whose label is known."""
        return equal(self.classify(instance), label)

    def _add(self, name: str, arguments: Sequence[Sort], result: Sort, meaning: Any) -> Symbol:
        return (self.algebra.hole if isinstance(meaning, Family) else self.algebra.define)(
            name, arguments, result, meaning
        )
