"""One example under an instance: its grounding, and the value of each subterm."""

from __future__ import annotations

import functools
import html
import numbers
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from algebra.arrays.columns import item
from algebra.display.outlines import Node, outline, top
from algebra.display.tables import as_text, html_table, text_table
from algebra.display.trees import MAX_DEPTH, MAX_NODES, svg
from algebra.display.values import pictured, summary
from algebra.engine.corpus import Corpus
from algebra.engine.evaluator import Evaluator
from algebra.errors import InputError, LimitError, Unsatisfiable, brief
from algebra.fit.protocols import SelfDescribing
from algebra.semantics.algebra import Algebra
from algebra.semantics.examples import Example
from algebra.semantics.objective import Objective
from algebra.semantics.reference import assignment_of, subterm_values
from algebra.syntax.printer import shortened
from algebra.syntax.sorts import Bool
from algebra.syntax.terms import Apply, Quantified, Term, Var
from algebra.syntax.traversal import postorder
from algebra.typing import Value

if TYPE_CHECKING:
    from algebra.fit.result import Result

_MAX_NOTE = 80
_MAX_LINES = 200
_READING = "the most probable reading that fits changes"
_Row = tuple[str, Value, str]  # a name, its value and a note


def explain(result: Result, which: int | Example) -> Explanation:
    if isinstance(which, Example):
        result.algebra.forget()
        return Explanation(result, "Example", which, _search(result.task, result.algebra, which)[1])
    if not isinstance(which, numbers.Integral):
        raise InputError(f"explain takes the number of an example or an Example, not {brief(which)}")
    if result.examples is None:
        raise InputError("a loaded result has no examples; pass the Example itself, as in explain(examples[0])")
    if not -len(result.examples) <= which < len(result.examples):
        raise InputError(f"there is no example {which} among {len(result.examples):,}")
    row = int(which) % len(result.examples)
    return Explanation(result, f"Example {row}", result.examples[row], result.groundings[row])


def _search(task: Objective, algebra: Algebra, example: Example) -> tuple[Value, dict[Var, int]]:
    found = Evaluator(task, algebra, Corpus(task, example)).run()
    return item(found.values, 0), dict(zip(example.searched, found.positions[0].tolist(), strict=True))


class Explanation:
    """Prints as text, and shows as a tree with a table in a notebook.

    `grounding` has each searched variable's position among the objects, and `values` the value of every subterm outside
    quantifiers. Under a quantifier the display follows the object that decides it.
    """

    def __init__(self, result: Result, title: str, example: Example, grounding: dict[Var, int]) -> None:
        self.example, self.grounding, self._task = example, grounding, result.task
        self._title, self._algebra, self._chosen = title, result.algebra, result.chosen
        assignment = self._assignment = assignment_of(example, grounding)
        self.values, witnesses = self._evaluate(example.term, assignment)
        self.value = self.values[example.term]
        self._root = top(example.term, MAX_NODES, MAX_DEPTH)
        self._shown: dict[Node, tuple[Value, str]] = {}
        self._annotate(self._root, assignment, self.values, witnesses)

    @property
    def reading(self) -> dict[Term, Value] | None:
        """The most probable label of each classifier with which the example meets the goal, at this grounding.

        It is None if the term is not Boolean, if no labels fit, or if they are too hard to find.
        """
        return self._best_labels[0]

    @functools.cached_property
    def _best_labels(self) -> tuple[dict[Term, Value] | None, dict[Term, np.ndarray]]:
        term = self.example.term
        if not term.sort.fits(Bool) or not any(operator.logits for operator in self._algebra.operators.values()):
            return None, {}
        from algebra.engine.questions import Questions

        chosen = {variable: self._assignment[variable] for variable in self.grounding}
        pinned = Example(term, self.example.objects, {**self.example.pin, **chosen})
        try:
            return Questions(
                self._task, self._algebra, pinned, term if self._task.goal == "max" else ~term, "auto"
            ).labels()
        except (LimitError, Unsatisfiable):
            return None, {}

    def _corrections(self) -> list[_Row]:
        """The labels of the reading that the classifiers did not choose. An example that meets the goal has none."""
        if not self.example.term.sort.fits(Bool) or bool(self.value) == (self._task.goal == "max"):
            return []
        labels, beliefs = self._best_labels
        rows = []
        for draw, label in (labels or {}).items():
            probabilities, values = beliefs[draw], draw.sort.carrier
            if label != (favourite := values[probabilities.argmax()]):
                chance = probabilities[draw.sort.position(label)]
                note = f"probability {chance:.3g}, in place of {summary(favourite)} at {probabilities.max():.3g}"
                rows.append((shortened(repr(draw), _MAX_NOTE), label, note))
        return rows[:MAX_NODES]

    def _evaluate(self, term: Term, assignment: Mapping[Var, Value]) -> tuple[dict[Term, Value], dict[Term, int]]:
        """The values outside quantifiers, and for each outermost quantifier the position of the deciding object."""
        objects, decided, witnesses = self.example.objects, dict[Term, Value](), dict[Term, int]()
        for t in postorder([term], lambda t: () if isinstance(t, Quantified) else t.args):
            if isinstance(t, Quantified) and len(objects.get(t.variable.sort, ())):
                task = Objective(self._algebra, "max" if t.quantifier == "exists" else "min")
                case = Example(t.args[0], objects, {v: value for v, value in assignment.items() if v is not t.variable})
                decided[t], grounding = _search(task, self._algebra, case)
                witnesses[t] = grounding.get(t.variable, 0)
        return subterm_values(self._algebra, term, {**assignment, **decided}, objects), witnesses

    def _annotate(
        self, node: Node, given: Mapping[Var, Value], values: dict[Term, Value], witnesses: dict[Term, int]
    ) -> None:
        term, note = node.term, ""
        value = values[term]
        if isinstance(term, Quantified) and term not in witnesses:
            node.children, note = [], f"no object of sort {term.variable.sort}"
        elif isinstance(term, Quantified):
            note = f"{'greatest' if term.quantifier == 'exists' else 'least'} at object {witnesses[term]}"
            given = {**given, **assignment_of(Example(term, self.example.objects), {term.variable: witnesses[term]})}
            values, witnesses = self._evaluate(term.args[0], given) if node.children else ({}, {})
        elif isinstance(term, Apply) and self._algebra.symbols.get(term.symbol.name) == term.symbol:
            node.marked = term.symbol.name in self._chosen
            note = self._learned(term, values) if node.marked else ""
        node.value = "×".join(map(str, value.shape)) if getattr(value, "ndim", 0) > 1 else summary(value)
        self._shown[node] = value, note
        for child in node.children:
            self._annotate(child, given, values, witnesses)

    def _learned(self, term: Apply, values: Mapping[Term, Value]) -> str:
        chosen, function = self._chosen[term.symbol.name], self._algebra[term.symbol]
        note = "learned" if "\n" in chosen else f"learned: {chosen}"
        if isinstance(function, SelfDescribing):
            note = function.describe_call(*(values[arg] for arg in term.args))
        if hasattr(function, "probabilities") and term.sort.finite:
            note += f", probability {function.probabilities(*(values[arg] for arg in term.args)).max():.3g}"
        return shortened(note, _MAX_NOTE)

    def _heading(self) -> str:
        return f"{self._title}: {shortened(repr(self.example.term), 200)} has the value {summary(self.value)}"

    def _variables(self) -> list[_Row]:
        rows = []
        for variable in self.example.term.variables[:MAX_NODES]:
            source = "pinned"
            if variable in self.grounding:
                count = len(self.example.objects[variable.sort])
                source = f"object {self.grounding[variable]} of the {count} of sort {variable.sort}"
            rows.append((Node(variable).label, self._assignment[variable], source))
        return rows

    def _subterms(self) -> list[_Row]:
        return [(line, *self._shown[node]) for line, node in outline(self._root)]

    def __repr__(self) -> str:
        parts = [[self._heading()]]
        for rows in filter(None, (self._variables(), self._subterms())):
            parts.append(text_table([(name, summary(value), note) for name, value, note in rows]))
        if rows := self._corrections():
            parts.append([f"{_READING}:", *text_table([(name, summary(value), note) for name, value, note in rows])])
        return "\n\n".join("\n".join(lines) for lines in parts)

    def _repr_html_(self) -> str:
        tables = [
            html_table([kind, "value", ""], [(name, pictured(value), note) for name, value, note in rows])
            for kind, rows in (
                ("variable", self._variables()),
                ("subterm", self._subterms()),
                (_READING, self._corrections()),
            )
            if rows
        ]
        tree = f'<div style="overflow-x:auto;margin:8px 0">{svg(self._root)}</div>'
        return as_text(f"<b>{html.escape(self._heading())}</b>{tree}") + "".join(tables)


def result_html(result: Result) -> str:
    rows = [
        (name, "\n".join(shortened(line, 4 * _MAX_NOTE) for line in text.split("\n")[:_MAX_LINES]))
        for name, text in result.chosen.items()
    ]
    return as_text(f"<b>{html.escape(repr(result))}</b>") + (html_table(["hole", "filled by"], rows) if rows else "")
