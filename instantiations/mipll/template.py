"""Multi-instance partial-label learning as a template algebra.

A bag is a sequence of instances with hidden labels. Only s = σ(y1, ..., yM) is seen, or a set of candidates that holds
it. The classifier f and the operator σ may each be known or a hole. A bag is explained when σ of f's labels is among
its candidates, and training maximises the probability of that.
"""

import functools
from collections.abc import Mapping, Sequence

import numpy as np

from algebra import (
    Algebra,
    Choice,
    Family,
    Grammar,
    Seq,
    Sort,
    Symbol,
    Table,
    Task,
    Term,
    Var,
    among,
    each,
    equal,
    fold,
    vectorized,
)
from algebra.typing import Function
from instantiations.mipll.operators import ARITHMETIC, Operator, is_folded, with_arity

Instance, Value, Candidates = Sort("Instance"), Sort("Value"), Sort("Candidates")
bag, s = Var("bag", Seq(Instance)), Var("s", Candidates)

Classifier = Family | Function
OperatorSpace = Mapping[str, Operator] | Sort | Grammar


def classifier_name(position: int) -> str:
    return f"classify{position + 1}" if position else "classify"


class Template:
    """The algebra of a bag's label.

    Args:
        operators: The candidates for σ by name, or a grammar. A finite sort stands for every table with results in it.
        classes: Instances have the labels 0 to `classes - 1`.
        classifier: A family or a function for all instances, or a list of them by position.
        sizes: The sizes that bags may have.
        known: Whether a single candidate is known to be σ. If not, it fills a hole, and a fit gives a verdict on it.

    >>> template = Template({"sum": "sum"}, 10, len, sizes=[2])
    >>> from algebra import Example
    >>> template.task.value([Example(template.explained(2), pin={bag: ["a", "abc"], s: [4, 7]})])
    1.0
    """

    def __init__(
        self,
        operators: OperatorSpace,
        classes: int,
        classifier: Classifier | list[Classifier],
        sizes: Sequence[int],
        known: bool = True,
    ) -> None:
        self.Label, self.algebra = Sort("Label", range(classes), within=Value), Algebra()
        self.task = Task(self.algebra, opt="max", combine="mean", goal="max")
        self.classifiers = [
            self._add(classifier_name(position), [Instance], self.Label, meaning)
            for position, meaning in enumerate(classifier if isinstance(classifier, list) else [classifier])
        ]
        self.operators = {} if isinstance(operators, Sort | Grammar) else operators
        self.folded = bool(self.operators) and all(is_folded(op, n) for op in self.operators.values() for n in sizes)
        names = {arity: f"sigma{arity}" for arity in ([2] if self.folded else sizes)}
        if isinstance(operators, Sort):
            self._sigma = {n: self._add(name, [self.Label] * n, operators, Table()) for n, name in names.items()}
            return
        if isinstance(operators, Grammar):
            for name, function in ARITHMETIC.items():
                self._add(name, [Value] * function.nin, Value, vectorized(np.errstate(divide="raise")(function)))
            self._sigma = {n: self._add(name, [self.Label] * n, Value, operators) for n, name in names.items()}
            return
        options = {key: {name: with_arity(op, n) for n, name in names.items()} for key, op in operators.items()}
        only = next(iter(options.values())) if known and len(options) == 1 else None
        choice = Choice(options)
        self._sigma = {
            n: self._add(name, [Value] * n, Value, only[name] if only else choice) for n, name in names.items()
        }

    def sigma(self, labels: Term | list[Term], size: int) -> Term:
        """σ(y1, ..., yM), of a sequence or a list of terms."""
        if self.folded and isinstance(labels, list):
            return functools.reduce(self._sigma[2], labels)
        if self.folded:
            return fold(self._sigma[2], labels) if size > 1 else labels[0]
        return self._sigma[size](*(labels[position] for position in range(size)))

    def explained(self, size: int) -> Term:
        """σ(f(x1), ..., f(xM)) ∈ s"""
        if len(self.classifiers) == 1:
            return among(self.sigma(each(self.classifiers[0], bag), size), s)
        return among(self.sigma([f(bag[position]) for position, f in enumerate(self.classifiers[:size])], size), s)

    def labelled(self, instance: Var, label: Var, position: int = 0) -> Term:
        """f(x) = y, for the few instances whose label is known."""
        return equal(self.classifiers[position % len(self.classifiers)](instance), label)

    def _add(self, name: str, arguments: Sequence[Sort], result: Sort, meaning: Classifier) -> Symbol:
        if isinstance(meaning, Family):
            return self.algebra.hole(name, arguments, result, meaning)
        return self.algebra.define(name, arguments, result, meaning)
