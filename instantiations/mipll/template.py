"""Multi-instance partial-label learning as a template algebra.

A bag holds instances x1..xM with hidden labels. Only s = σ(y1, ..., yM) is seen, or a set of candidates that holds it.
The classifier is the hole, and a bag is explained when σ of its predictions is among its candidates.
"""

import functools
from collections.abc import Sequence

from algebra import Algebra, Family, Sort, Task, Term, Var, among, equal
from instantiations.mipll.operators import Operator, function_of, is_folded, name_of

Instance, Value, Candidates = Sort("Instance"), Sort("Value"), Sort("Candidates")
s = Var("s", Candidates)


class Template:
    def __init__(self, operator: Operator, classes: int, classifier: Family) -> None:
        self.operator = operator
        self.Label = Sort("Label", range(classes), within=Value)
        self.algebra = Algebra()
        self.classify = self.algebra.hole("classify", [Instance], self.Label, classifier)
        self.task = Task(self.algebra, opt="max", combine="mean", goal="max")

    def sigma(self, labels: Sequence[Term]) -> Term:
        """σ(y1, ..., yM)"""
        folded = is_folded(self.operator, len(labels))
        arity = 2 if folded else len(labels)
        name = f"{name_of(self.operator)}_{arity}"
        if name not in self.algebra.symbols:
            self.algebra.define(name, [Value] * arity, Value, function_of(self.operator))
        symbol = self.algebra.symbols[name]
        return functools.reduce(symbol, labels) if folded else symbol(*labels)

    def explained(self, instances: Sequence[Var]) -> Term:
        """σ(f(x1), ..., f(xM)) ∈ s"""
        return among(self.sigma([self.classify(x) for x in instances]), s)

    def labelled(self, instance: Var, label: Var) -> Term:
        """f(x) = y, for the few instances whose label is known."""
        return equal(self.classify(instance), label)
