"""From words, files and data frames to a model, in one call."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, Unpack

from algebra import Examples, InputError, Result, Task, whole_fit
from algebra.typing import PathLike
from instantiations.regular.automata.words import Word, as_list
from instantiations.regular.completion.clashes import Contradiction
from instantiations.regular.merging.family import Noise
from instantiations.regular.merging.scores import Score
from instantiations.regular.model import MODELS, DFAModel, Inputs, Model, automaton
from instantiations.regular.readers import sources
from instantiations.regular.readers.layout import FIELDS, Layout, LayoutOptions, Listing, note
from instantiations.regular.template import (
    agrees,
    log_probability,
    machine_task,
    observed,
    probabilistic_task,
    respond,
    task,
    x,
)
from instantiations.regular.traces.observations import Nondeterminism


class Options(LayoutOptions, total=False):
    """The keywords that `fit` hands on: those that describe a file, and those of `Task.fit` that a search reads."""

    seed: int
    seconds: float | None
    starts: int | None
    progress: bool | None
    checkpoint: PathLike | None
    checkpoint_seconds: float
    keep_checkpoint: bool
    resume: bool
    inputs: str | None


class LearnOptions(Options, total=False):
    """The keywords that `learn` hands on to `fit`."""

    noise: Noise
    score: Score | None
    workers: int | None
    ray: bool | str


@whole_fit
def fit(
    data: Inputs,
    labels: Iterable[int] | Iterable[Iterable[object]] | None = None,
    *,
    kind: str | None = None,
    method: str | None = None,
    noise: Noise = "auto",
    score: Score | None = None,
    alphabet: Iterable[str] = (),
    workers: int | None = None,
    ray: bool | str = False,
    **keywords: Unpack[Options],
) -> Any:
    """Learn an automaton. The model is that automaton, with `predict`, `doubts`, `suspects`, `result` and `save`.

    Args:
        data: Words or traces; or the path of any file that the command takes; or a data frame.
        labels: For a list of words, 1 or 0 for each. For a machine, each trace's outputs, with None for unknown.
        kind: "dfa", "mealy", "moore" or "probabilistic". By default it is "probabilistic" for an event log without
            labels and for PAutomaC's format, and otherwise "dfa".
        method: One of the methods of `RegularLanguages`, `Transducers` or `ProbabilisticAutomata`.
        noise: For a DFA, the rate of wrong labels, or "auto" to estimate it. With 0 every label is kept.
        score: A function from a `Merge` to a number, which takes the place of EDSM's evidence.
        alphabet: For a probabilistic automaton, further symbols that are possible though the traces lack them.
        workers: The number of processes for a DFA's `search`. By default it runs on threads.
        ray: True or an address, to run `search` on a Ray cluster.
        keywords: Those of `Task.fit`, such as `seed`, `seconds` and `checkpoint`; and those of the readers, such as
            `word`, `label`, `split`, `case`, `activity` and `time`.

    Raises:
        Contradiction: If no automaton satisfies the examples, and none may be outvoted.
        Interrupted: On Ctrl-C. It carries the best model so far.

    >>> words = [f"{n:b}" for n in range(200)]
    >>> fit(words, [n % 3 == 0 for n in range(200)]).predict(["1111", "1101"]).tolist()
    [True, False]
    >>> fit(["aaaaaaaaaaaa"], ["010101010101"], kind="mealy").predict(["aaa"])
    [('0', '1', '0')]
    """
    if kind is not None and kind not in MODELS:
        raise InputError(f"unknown kind {kind!r}; choose from {', '.join(MODELS)}")
    options: dict[str, Any] = dict(keywords)
    layout = Layout.of({name: options.pop(name) for name in FIELDS if name in options})
    source = data if sources.is_source(data) else None
    if source is None:
        layout.refuse(FIELDS, "a list of words")
    elif labels is not None:
        raise InputError("a file or a data frame has its labels in a column, and words are given as a list")
    dataset = None
    if source is not None and kind not in ("mealy", "moore"):
        dataset = sources.read_dataset(source, layout, positive=kind == "probabilistic")
        kind = kind or ("probabilistic" if dataset.listing and dataset.listing.positive else "dfa")
    kind, alphabet = kind or "dfa", list(alphabet)
    _refuse_unused(kind, noise, score, alphabet, workers, ray)
    if kind == "probabilistic":
        result = _distribution(data, labels, dataset and dataset.listing, method, alphabet, options)
    elif kind == "dfa":
        strict = noise == "auto" and bool(method or score)
        language = task(method, noise=0 if strict else noise, score=score, workers=workers, ray=ray)
        result = _language(language, data, labels, dataset, options)
    else:
        result = _machine(machine_task(kind, method, score=score), data, labels, layout, options)
    if dataset and dataset.listing and dataset.listing.split is not None:
        result.notes["split"] = dataset.listing.split
    if dataset and dataset.listing:
        result.doubts.extend(dataset.listing.doubts)
    if layout.columns:
        result.notes["columns"] = layout.columns
    return Model.of(automaton(result), result)


@whole_fit
def learn(
    words: Iterable[Word], labels: Iterable[int], method: str | None = None, **options: Unpack[LearnOptions]
) -> DFAModel:
    """A DFA that accepts the words labelled 1 or True and rejects the others, but for labels that it outvotes.

    Args:
        words: Strings, or lists of symbols.
        labels: 1, 0, True or False for each word.
        method: As for `RegularLanguages`. A named method agrees with every label.
        options: Those of `fit`, such as `noise`, `seconds` and `seed`.

    >>> learn(["", "a", "aa", "aaa"], [1, 0, 1, 0]).to_regex()
    '(aa)*'
    """
    return fit(as_list(words, "words"), as_list(labels, "labels"), kind="dfa", method=method, **options)


def _refuse_unused(kind: str, noise: Noise, score: object, alphabet: list[str], workers: object, ray: object) -> None:
    given = {
        "noise": kind != "dfa" and noise not in ("auto", 0),
        "alphabet": kind != "probabilistic" and alphabet,
        "score": kind == "probabilistic" and score,
        "workers": kind != "dfa" and workers,
        "ray": kind != "dfa" and ray,
    }
    unused = [name for name, value in given.items() if value]
    if unused:
        raise InputError(f"the option {unused[0]} does not apply to the kind {kind}; leave it out")


def _place(data: object, unit: str) -> Callable[[int], str]:
    """How a message names a line of a file, a row of a data frame, or a place in a list."""
    prefix = "row" if hasattr(data, "columns") else f"{data}, line" if sources.is_source(data) else unit
    return lambda number: f"{prefix} {number}"


def _named(data: object, message: str) -> InputError:
    return InputError(message if hasattr(data, "columns") else f"{data}: {message}")


def _language(
    language: Task, data: Any, labels: Any, dataset: sources.Dataset | None, options: dict[str, Any]
) -> Result:
    if dataset is None:
        if labels is None:
            raise InputError(
                'a DFA is learned from words and their labels; for positive traces, give kind="probabilistic"'
            )
        examples, places = sources.labelled(data, labels)
        dataset = sources.Dataset(list(examples), places)
    elif dataset.listing:
        if not dataset.examples:
            raise _named(data, sources.without_labels(dataset.listing))
        if unlabelled := len(dataset.listing.words) - len(dataset.lines):
            note(f"words without a label are left out: {unlabelled:,}")
    try:
        result = language.fit(dataset.examples, **options)
    except Contradiction as error:
        place, lines = _place(data, "word"), dataset.lines
        raise error.placed(lambda number: place(lines[number])) from None
    result.notes["suspects"] = sorted(dataset.lines[result.notes.get("suspects", [])].tolist())
    return result


def _machine(machine: Task, data: Any, outputs: Any, layout: Layout, options: dict[str, Any]) -> Result:
    steps = sources.steps_in(data, layout) if sources.is_source(data) else None
    if steps:
        if not any(steps.outputs or ()):
            raise _named(data, "it has no outputs; choose their column with --output (in Python, output=)")
        inputs, outputs = sources.inputs_of(steps), sources.outputs_of(steps)
        answered = [first for first in steps.offsets[:-1] if not steps.inputs[first] and steps.outputs[first]]  # type: ignore[index]
        if answered and machine.algebra.holes["respond"].kind == "mealy":  # type: ignore[attr-defined]
            raise _named(data, f"line {steps.lines[answered[0]]}: only a Moore machine has an output without an input")
    elif outputs is None:
        raise InputError("a machine is learned from the inputs and the outputs of each trace")
    else:
        inputs, outputs = as_list(data, "traces"), as_list(outputs, "outputs")
        if len(inputs) != len(outputs):
            raise InputError(f"there are {len(inputs):,} traces of inputs and {len(outputs):,} of outputs")
    examples = Examples(agrees(respond(x), observed), {x: sources.boxed(inputs), observed: sources.boxed(outputs)})
    try:
        return machine.fit(examples, **options)
    except Nondeterminism as error:
        place, step = _place(data, "trace"), error.step
        if not steps:
            raise error.placed(place) from None
        raise error.placed(lambda n: place(steps.lines[steps.offsets[n + 1] - 1 - len(inputs[n]) + step])) from None


def _distribution(
    data: Any, labels: object, listing: Listing | None, method: str | None, alphabet: list[str], options: dict[str, Any]
) -> Result:
    if labels is not None:
        raise InputError("a probabilistic automaton is learned from traces alone; leave out the labels")
    if listing and True in listing.labels and False in listing.labels:
        lines = [listing.lines[listing.labels.index(label)] for label in (True, False)]
        advice = "a probabilistic automaton is learned from traces of one class, so keep just those"
        raise _named(data, f"lines {min(lines)} and {max(lines)} have different labels; {advice}")
    traces = listing.words if listing else as_list(data, "traces")
    distribution = probabilistic_task(method, alphabet=[*alphabet, *(listing.alphabet if listing else ())])
    return distribution.fit(Examples(log_probability(x), {x: sources.boxed(traces)}), **options)
