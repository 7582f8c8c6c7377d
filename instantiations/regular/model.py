"""From labelled words to an automaton in one call, and from results and files back to automata."""

import os
import reprlib
from collections.abc import Iterable
from typing import Any

import numpy as np

from algebra import Examples, InputError, Result
from instantiations.regular.automata.dfa import DFA
from instantiations.regular.automata.words import Word, as_list
from instantiations.regular.completion.clashes import Contradiction
from instantiations.regular.merging.family import Accept
from instantiations.regular.template import accept, task, x


def learn(
    words: Iterable[Word],
    labels: Iterable[Any],
    method: str | None = None,
    *,
    workers: int | None = None,
    ray: bool | str = False,
    **options: Any,
) -> DFA:
    """An automaton that accepts the words labelled 1 or True, and rejects those labelled 0 or False.

    The options, such as `seconds`, `seed` and `checkpoint`, are those of `Task.fit`.
    """
    examples, order = labelled(words, labels)
    try:
        return automaton(task(method, workers=workers, ray=ray).fit(examples, **options))
    except Contradiction as error:
        raise error.placed(lambda number: f"word {order[number]}") from None


def labelled(words: Iterable[Word], labels: Iterable[Any]) -> tuple[list[Examples], np.ndarray]:
    """Labelled words as examples, the accepted ones first; and the place among the words of each example."""
    listed, verdicts = as_list(words, "words"), as_list(labels, "labels")
    if len(listed) != len(verdicts):
        raise InputError(f"there are {len(listed):,} words and {len(verdicts):,} labels")
    for number, label in enumerate(verdicts):
        if not isinstance(label, int | float | np.number | np.bool_) or label not in (0, 1):
            raise InputError(f"label {number} is {reprlib.repr(label)}; a label is 1, 0, True or False")
    column, accepted = np.fromiter(listed, object, len(listed)), np.array(verdicts, bool)
    examples = [Examples(accept(x), {x: column[accepted]}), Examples(~accept(x), {x: column[~accepted]})]
    return examples, np.argsort(~accepted, kind="stable")


def automaton(result: Result) -> DFA:
    """The automaton that a fit found."""
    function = result.algebra["accept"]
    if not isinstance(function, Accept):
        raise InputError("this result's `accept` is not an automaton")
    return function.dfa


def load(path: str | os.PathLike[str]) -> DFA:
    """The automaton in a model file, as `Result.save` and `talg regular fit --out` write it."""
    return automaton(task().load(path))
