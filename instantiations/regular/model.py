"""Fitting an automaton in one call, and the models that come of it. A model is its automaton, and can do more."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from typing import Any, Self, Unpack

import numpy as np

from algebra import Doubt, InputError, ModelFile, Result
from algebra.typing import JsonObject, PathLike
from instantiations.common.text import listing
from instantiations.regular.automata.base import Automaton
from instantiations.regular.automata.dfa import DFA
from instantiations.regular.automata.machines import Machine, Mealy, Moore, Outputs
from instantiations.regular.automata.probabilistic import ProbabilisticAutomaton
from instantiations.regular.automata.words import Word, Words, as_list
from instantiations.regular.readers import sources
from instantiations.regular.readers.event_logs import Steps
from instantiations.regular.readers.layout import Layout, LayoutOptions, Listing, note
from instantiations.regular.readers.unicode_forms import composed
from instantiations.regular.template import machine_task, probabilistic_task, task

Inputs = Iterable[Word] | PathLike  # words, the path of a file, or a data frame


class Model(Automaton):
    """What every fitted automaton has.

    `predict(inputs)` takes words, a path or a data frame. A DFA gives a Boolean array `[words]`, a Mealy or Moore
    machine a tuple of outputs for each trace, and a probabilistic automaton the log-probabilities `[traces]`.

    Attributes:
        result: The result of the fit, or None for an automaton that was written by hand or read from DOT.

    >>> model = Model.of(DFA.from_regex("a*"))
    >>> model.predict(["aa"]).tolist(), model.doubts
    ([True], [])
    """

    result: Result | None

    @classmethod
    def of(cls, automaton: Automaton, result: Result | None = None) -> Self:
        """An automaton as a model of its kind."""
        model = object.__new__(MODELS[automaton.kind])
        vars(model).update(vars(automaton), result=result)
        return model  # type: ignore[return-value]

    @property
    def notes(self) -> JsonObject:
        """What the fit reports, such as its `method`."""
        return self.result.notes if self.result else {}

    @property
    def doubts(self) -> list[Doubt]:
        """What the fit could not settle. It is empty for a sound fit."""
        return self.result.doubts if self.result else []

    @property
    def suspects(self) -> list[int]:
        """The labels that were outvoted: their lines in a file, or else their places from 0."""
        return self.notes.get("suspects", [])

    def save(self, path: PathLike) -> None:
        """Write a model file, which `regular.load` and `talg regular predict` read."""
        if self.result:
            self.result.save(path)
        else:
            super().save(path)

    def read(self, source: sources.Source, layout: Layout) -> Listing:
        """The words of a file or a data frame. Its columns and events are found as those of the fit were."""
        return sources.read_listing(source, self._as_fitted(layout), self.kind == "probabilistic", compose=False)

    def _as_fitted(self, layout: Layout) -> Layout:
        named = " " if any(len(symbol) > 1 for symbol in self.alphabet) else None
        split, columns = self.notes.get("split", named), self.notes.get("columns", {})
        return dataclasses.replace(layout, default_split=split, default_columns=columns, symbols=self.alphabet)

    def coded(self, words: Iterable[Word]) -> Words:
        """The words as arrays. One with a symbol that the model lacks is tried in Unicode's composed form."""
        listed, known = as_list(words, "words"), set(self.alphabet)
        coded = Words.of(listed)
        if not all(symbol.isascii() for symbol in set(coded.alphabet) - known):
            coded = Words.of(word if known.issuperset(word) else composed(word) for word in listed)
        if unseen := sorted(set(coded.alphabet) - known):
            advice = "; if a cell lists events, give --split (in Python, split=)" if set(unseen) & set(" ,;|") else ""
            note(f"the model lacks the symbols {listing(unseen)}, so {_UNKNOWN_SYMBOLS[self.kind]}{advice}")
        return coded

    def _words(self, inputs: Inputs, layout: LayoutOptions) -> Words:
        if sources.is_source(inputs):
            return self.coded(self.read(inputs, Layout.of(layout)).words)
        Layout.of(layout).refuse(list(layout), "a list of words")
        return self.coded(inputs)  # type: ignore[arg-type]


class DFAModel(Model, DFA):
    """A fitted `DFA`."""

    def predict(self, inputs: Inputs, **layout: Unpack[LayoutOptions]) -> np.ndarray:
        """Whether each word is accepted. The inputs are words, or a file or a data frame as `fit` takes it."""
        return self.accepts(self._words(inputs, layout))


class MachineModel(Model, Machine):
    """A fitted machine with outputs."""

    def read_steps(self, source: sources.Source, layout: Layout) -> Steps:
        """The steps of a file or a data frame. Its columns are found as those of the fit were."""
        return sources.steps_in(source, self._as_fitted(layout))

    def predict(self, inputs: Inputs, **layout: Unpack[LayoutOptions]) -> list[Outputs]:
        """The outputs of each trace, with None where they are unknown. The inputs are traces, or a table of steps."""
        if sources.is_source(inputs):
            return self.run(self.coded(sources.inputs_of(self.read_steps(inputs, Layout.of(layout)))))
        return self.run(self._words(inputs, layout))


class MealyModel(MachineModel, Mealy):
    """A fitted `Mealy` machine."""


class MooreModel(MachineModel, Moore):
    """A fitted `Moore` machine."""


class ProbabilisticModel(Model, ProbabilisticAutomaton):
    """A fitted `ProbabilisticAutomaton`."""

    def predict(self, inputs: Inputs, **layout: Unpack[LayoutOptions]) -> np.ndarray:
        """The natural logarithm of each trace's probability. The inputs are traces, a file or a data frame."""
        return self.log_probabilities(self._words(inputs, layout))

    def probabilities(self, traces: Inputs | Words, **layout: Unpack[LayoutOptions]) -> np.ndarray:
        """Each trace's probability. That of a long trace rounds to 0, so prefer `predict`."""
        return super().probabilities(traces if isinstance(traces, Words) else self._words(traces, layout))


MODELS: dict[str, type[Model]] = {
    "dfa": DFAModel,
    "mealy": MealyModel,
    "moore": MooreModel,
    "probabilistic": ProbabilisticModel,
}
_UNKNOWN_SYMBOLS = {
    "dfa": "words with them are rejected",
    "mealy": "the outputs from there on are unknown",
    "moore": "the outputs from there on are unknown",
    "probabilistic": "traces with them are impossible",
}


def automaton(result: Result) -> Any:
    """The automaton that a fit found: a `DFA`, a `Mealy` or `Moore` machine, or a `ProbabilisticAutomaton`.

    Args:
        result: What `fit` or `load` of one of this package's tasks gave.

    >>> from instantiations.regular import sufficient_examples
    >>> automaton(task().fit(sufficient_examples("(ab)*"))).to_regex()
    '(ab)*'
    """
    for hole in result.task.algebra.holes:
        if isinstance(found := getattr(result.algebra[hole], "automaton", None), Automaton):
            return found
    raise InputError("no hole of this result is filled by an automaton")


def load(path: PathLike) -> Any:
    """The model in a file, of whichever kind it is.

    Args:
        path: A file that `save`, `Result.save` or `talg regular fit --out` wrote.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     DFA.from_regex("a*").save(f"{folder}/model")
    ...     load(f"{folder}/model").predict(["aa", ""]).tolist()
    [True, True]
    """
    file = ModelFile.read(path)
    if "automaton" in file.description:
        try:
            return Model.of(MODELS[file.description["kind"]].restored((file.description["automaton"], file.arrays)))
        except (InputError, LookupError, TypeError, ValueError) as error:
            raise InputError(f"{path} is damaged: {error}") from None
    holes = file.description.get("holes")
    names = list(holes) if isinstance(holes, dict) else []
    loader = machine_task if names == ["respond"] else probabilistic_task if names == ["log_probability"] else task
    result = loader().load(file)
    return Model.of(automaton(result), result)
