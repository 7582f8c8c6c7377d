"""Multi-instance partial-label learning as a template algebra.

A bag holds instances x1..xM with hidden labels. Only s = σ(y1, ..., yM) is seen, or a set of candidates that holds it.
The classifier f and the operator σ may each be known or a hole. A bag is explained when σ of f's predictions is among
its candidates.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from algebra import Algebra, Choice, Family, Sort, Symbol, Table, Task, Term, Var, among, equal
from instantiations.mipll.operators import Operator, is_folded, with_arity

Instance, Value, Candidates = Sort("Instance"), Sort("Value"), Sort("Candidates")
s = Var("s", Candidates)

Classifier = Family | Callable[..., Any]
Operators = Mapping[str, Operator] | Sort


def classifier_name(position: int) -> str:
    return f"classify{position + 1}" if position else "classify"


class Template:
    """`operators` names the candidates for σ; with one of them it is known. A finite sort stands for every table with
    results in it. `classifier` is one for all instances, or a list by position. Bags may have any of `sizes`.
    """

    def __init__(
        self, operators: Operators, classes: int, classifier: Classifier | list[Classifier], sizes: Sequence[int]
    ) -> None:
        self.Label = Sort("Label", range(classes), within=Value)
        self.algebra = Algebra()
        self.classifiers = [
            self._add(classifier_name(position), [Instance], self.Label, own)
            for position, own in enumerate(classifier if isinstance(classifier, list) else [classifier])
        ]
        self.task = Task(self.algebra, opt="max", combine="mean", goal="max")
        self.operators = {} if isinstance(operators, Sort) else operators
        if isinstance(operators, Sort):
            self.folded = False
            self._sigma = {n: self._add(f"sigma{n}", [self.Label] * n, operators, Table()) for n in sizes}
            return
        self.folded = all(is_folded(operator, size) for operator in operators.values() for size in sizes)
        arities = {f"sigma{arity}": arity for arity in ([2] if self.folded else sizes)}
        options = {name: {own: with_arity(op, n) for own, n in arities.items()} for name, op in operators.items()}
        choice, known = Choice(options), next(iter(options.values()))
        self._sigma = {
            arity: self._add(own, [Value] * arity, Value, choice if len(options) > 1 else known[own])
            for own, arity in arities.items()
        }

    def classify(self, instance: Term, position: int = 0) -> Term:
        """f(x)"""
        return self.classifiers[position % len(self.classifiers)](instance)

    def sigma(self, labels: Sequence[Term]) -> Term:
        """σ(y1, ..., yM)"""
        return functools.reduce(self._sigma[2], labels) if self.folded else self._sigma[len(labels)](*labels)

    def explained(self, instances: Sequence[Var]) -> Term:
        """σ(f(x1), ..., f(xM)) ∈ s"""
        return among(self.sigma([self.classify(x, position) for position, x in enumerate(instances)]), s)

    def labelled(self, instance: Var, label: Var, position: int = 0) -> Term:
        """f(x) = y, for the few instances whose label is known."""
        return equal(self.classify(instance, position), label)

    def _add(self, name: str, arguments: Sequence[Sort], result: Sort, meaning: Any) -> Symbol:
        return (self.algebra.hole if isinstance(meaning, Family) else self.algebra.define)(
            name, arguments, result, meaning
        )
