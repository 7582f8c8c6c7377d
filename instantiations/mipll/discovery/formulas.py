"""The smallest formula of a grammar that agrees with a learned table, under some meaning of the learned classes."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from algebra import Algebra, Apply, Grammar, OperatorError, Sort, Term, Unsatisfiable, vectorized
from instantiations.mipll.operators import Tabulated
from instantiations.mipll.runs import Runs
from instantiations.mipll.template import Value

SECONDS = 30.0
_OPERATORS = {  # with their signs, or None for those written as calls
    "add": (np.add, "+"),
    "sub": (np.subtract, "-"),
    "mul": (np.multiply, "*"),
    "mod": (np.mod, "%"),
    "floordiv": (np.floor_divide, "//"),
    "xor": (np.bitwise_xor, "^"),
    "max": (np.maximum, None),
    "min": (np.minimum, None),
    "abs": (np.abs, None),
}
_ALIKE = 0.8  # the overlap of two histograms that earns a closer look
_AGREEMENT = 0.98
_BEAM = 100
_POLLED = 32  # formulas between two looks at the clock, for which all processes meet
_RIVALS = 3000  # formulas that are tried after the one that is found


def default_grammars(classes: int, size: int) -> list[Grammar]:
    """Short arithmetic over the labels y1, y2, ...; then linear forms, plain or with a remainder; then longer terms."""
    labels = [f"y{position + 1}" for position in range(size)]
    numbers = f"K: Value -> {' | '.join(map(str, range(2, classes + 2)))}"
    combined = " | ".join(f"{name}[E, E]" for name in ("add", "sub", "mul", "xor", "max", "min"))
    arithmetic = (
        f"S -> E | mod[E, K] | abs[E] | floordiv[E, C]; E -> {combined} | {' | '.join(labels)} | C; "
        f"C: Value -> 1 | 2 | 3; {numbers}"
    )
    form, parts = "T1", "; ".join(f"T{n + 1}: Value -> {y} | mul[K, {y}]" for n, y in enumerate(labels))
    for position in range(1, size):
        form = f"add[{form}, T{position + 1}]"
    linear = f"S -> L | mod[L, K]; L -> {form} | add[{form}, K] | add[{form}, 1]; {parts}; {numbers}"
    sizes = ((arithmetic, 5), (linear, 4 * size + 1), (arithmetic, 7), (linear, 4 * size + 3), (arithmetic, 9))
    return [Grammar(rules, labels, max_size=largest) for rules, largest in sizes]


class Formula(NamedTuple):
    table: Tabulated
    meaning: np.ndarray  # the label that each learned class stands for
    rivals: list[tuple[int, ...]]  # maps of the labels under which another formula of its size agrees as well


def formula_for(
    grammars: Sequence[Grammar], table: Tabulated, weights: np.ndarray, votes: np.ndarray, runs: Runs
) -> Formula | None:
    """None if the search is stopped, by the time budget or Ctrl-C, before it has one.

    `weights` says how sure each entry of the table is, and `votes [class, label]` what the anchors say. An anchor may
    be misread, so if no formula agrees with all, the one that agrees with the most will do.
    """
    sure = weights.ravel() > 0
    wanted = Counter(result for result, known in zip(table.results, sure, strict=True) if known)
    end, tried, most_votes = runs.stages.budget.at_most(SECONDS).deadline, 0, votes.max(axis=0).sum()

    def meaning_under(results: np.ndarray) -> np.ndarray | None:
        if (Counter(results.tolist()) & wanted).total() < _ALIKE * wanted.total():
            return None
        agreement, meaning = _best_meaning(results.reshape(weights.shape), table, weights, votes)
        return meaning if agreement >= _AGREEMENT else None

    polls = itertools.cycle(range(_POLLED))
    formulas = itertools.takewhile(lambda _: next(polls) or not runs.is_past(end), _formulas(grammars, table))
    best, best_support, against_anchors = None, -math.inf, ""
    for term, results in formulas:
        tried += 1
        if (meaning := meaning_under(results)) is None:
            continue
        support = votes[np.arange(table.classes), meaning].sum()
        if support < 0.6 * most_votes:
            against_anchors = against_anchors or f"; {_written(term)} would, but not with these anchors"
        elif support > best_support + 0.5:
            best_support = support
            best = Formula(Tabulated(_written(term), results.tolist(), table.classes, table.size), meaning, [])
            if support > most_votes - 0.5:
                best.rivals.extend(_rivals(formulas, term.size, meaning, meaning_under))
                break
    if best is None and not runs.stopped:
        raise Unsatisfiable(
            f"no operator fits: a table explains the bags, but none of {tried:,} formulas does{against_anchors}"
        )
    return best


def _rivals(
    formulas: Iterator[tuple[Term, np.ndarray]],
    size: int,
    meaning: np.ndarray,
    meaning_under: Callable[[np.ndarray], np.ndarray | None],
) -> Iterator[tuple[int, ...]]:
    """With no anchor, y1 - y2 is as good as y2 - y1 with the labels in reverse."""
    for _, results in itertools.takewhile(lambda formula: formula[0].size == size, itertools.islice(formulas, _RIVALS)):
        if (other := meaning_under(results)) is not None:
            images = np.arange(len(meaning))
            images[meaning] = other
            yield tuple(images.tolist())


def _formulas(grammars: Sequence[Grammar], table: Tabulated) -> Iterator[tuple[Term, np.ndarray]]:
    """Each new function, with its results for all tuples of labels."""
    labels, met = np.indices([table.classes] * table.size).reshape(table.size, -1), set()
    for grammar in grammars:
        algebra, Label = Algebra(), Sort("Label", range(table.classes), within=Value)
        for name, (function, _) in _OPERATORS.items():
            algebra.define(name, [Value] * function.nin, Value, vectorized(np.errstate(divide="raise")(function)))
        hole = algebra.hole("sigma", [Label] * table.size, Value, grammar)
        for filling in grammar.candidates(algebra, [hole]):
            formula: Any = filling["sigma"]
            try:
                results = formula.batched(*labels) if formula.batched else np.vectorize(formula)(*labels)
            except OperatorError:
                continue
            if (key := hash(results.tobytes())) not in met:
                met.add(key)
                yield formula.term, results


def _best_meaning(
    results: np.ndarray, table: Tabulated, weights: np.ndarray, votes: np.ndarray
) -> tuple[float, np.ndarray]:
    """The weighted share of the table's entries that the formula gives, under the best meaning that a beam finds."""
    tuples = np.argwhere(weights > 0)
    learned, shares = np.array(table.results, object)[weights.ravel() > 0], weights[weights > 0] / weights.sum()
    learned = np.array([result if isinstance(result, int | float) else np.nan for result in learned], float)
    order = np.argsort(-votes.max(axis=1), kind="stable")
    due = np.argsort(order)[tuples].max(axis=1)  # when all classes of an entry have a meaning
    meanings, missed, support = np.zeros((1, table.classes), int), np.zeros(1), np.zeros(1)
    for step, group in enumerate(order):
        meanings = meanings.repeat(table.classes, axis=0)
        meanings[:, group] = np.arange(len(meanings)) % table.classes
        given = results[tuple(meanings[:, axis] for axis in tuples[due == step].T)]
        missed = missed.repeat(table.classes) + (given != learned[due == step]) @ shares[due == step]
        support = support.repeat(table.classes) + votes[group, meanings[:, group]]
        kept = np.argsort(missed - support * (1 - _AGREEMENT) / (1 + votes.sum()), kind="stable")[:_BEAM]
        kept = kept[missed[kept] <= 1 - _AGREEMENT]
        if not len(kept):
            return 0.0, meanings[0]
        meanings, missed, support = meanings[kept], missed[kept], support[kept]
    return 1 - float(missed[0]), meanings[0]


def _written(term: Term) -> str:
    """As Python."""

    def write(subterm: Term, parts: list[tuple[str, bool]]) -> tuple[str, bool]:
        if not isinstance(subterm, Apply):
            return str(subterm), False
        if (sign := _OPERATORS[subterm.symbol.name][1]) is None:
            return f"{subterm.symbol.name}({', '.join(text for text, _ in parts)})", False
        loose = [
            infix and not (sign in "+-" and isinstance(arg, Apply) and arg.symbol.name == "mul")
            for arg, (_, infix) in zip(subterm.args, parts, strict=True)
        ]
        return f" {sign} ".join(
            f"({text})" if is_loose else text for (text, _), is_loose in zip(parts, loose, strict=True)
        ), True

    return term.fold(write)[0]
