"""Finding, in the examples' terms, one table that is folded over what one classifier reads."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeGuard, runtime_checkable

import numpy as np
from torch import nn

from algebra.engine.corpus import Shape
from algebra.fit.problem import Problem
from algebra.fit.protocols import Differentiable
from algebra.fit.training.batches import example_weights
from algebra.semantics.algebra import Algebra
from algebra.semantics.families import Listable
from algebra.syntax.sorts import Bool
from algebra.syntax.symbols import Symbol
from algebra.syntax.terms import Apply, Const, Term, Var
from algebra.typing import FloatArray, IntArray

_MOST_TRANSITIONS, _MOST_OUTPUTS = 1 << 16, 256  # a transition is a state, a symbol and a next state


@runtime_checkable
class Tabular(Protocol):
    """A differentiable family of all functions between finite sorts, apart from some entries that are given."""

    def given(self, hole: Symbol) -> IntArray:
        """Positions in the result sort, with an axis for each argument, and -1 where no entry is given."""

    def start_at(self, module: nn.Module, probabilities: FloatArray) -> None:
        """Make a module from `relax` give these probabilities `[*arguments, results]`."""


class Chain(NamedTuple):
    """The word of one shape."""

    first: Const | Var  # the first state, or the instance whose symbol it is
    letters: list[Var]
    begins_with_symbol: bool


@dataclass(frozen=True)
class Holes:
    """The holes in `output(step(... step(first, classifier(x1)) ..., classifier(xn)))`.

    The output may be missing. `start` is the first state, if that is an unknown constant.
    """

    classifier: Symbol
    step: Symbol
    output: Symbol | None
    start: Symbol | None
    state_at: int  # which argument of `step` is the state

    @property
    def tables(self) -> list[Symbol]:
        return [hole for hole in (self.step, self.output, self.start) if hole]

    @property
    def last(self) -> Symbol:
        """The hole whose result the rest of a term sees."""
        return self.output or self.step


@dataclass(frozen=True)
class FoldedTable:
    """An automaton to be learned, and the examples that bear on it, by the numbers of their shapes.

    Attributes:
        chains: Where an example tests the automaton's output on a word, in any way that has no other hole.
        labelled: Where it tests the symbol of one instance.
    """

    holes: Holes
    chains: Mapping[int, Chain]
    labelled: Mapping[int, Var]
    begins_with_symbol: bool


def folded_table(problem: Problem) -> FoldedTable | None:
    """None unless there is such a table, and words and labelled instances are all that is known of its holes.

    Anything else could give the states or symbols a meaning, which a start made without it would contradict.
    """
    algebra, shapes, options = problem.algebra, problem.corpus.shapes, problem.training
    if problem.laws or algebra.program or options.loss or options.contrast or options.loader is not None:
        return None
    holes = next(filter(None, (_holes_in(algebra, shape) for shape in shapes)), None)
    if holes is None:
        return None
    chains, labelled, begins = {}, {}, set()
    for number, shape in enumerate(shapes):
        uses = [term for term in shape.scopes if isinstance(term, Apply) and algebra.family(term) is not None]
        if not any(use.symbol in (holes.classifier, *holes.tables) for use in uses):
            continue
        if shape.searched or not shape.term.sort.fits(Bool):
            return None
        if len(uses) == 1 and (instance := _instance(uses[0], holes, shape)):
            labelled[number] = instance
        elif chain := _chain(uses, holes, shape):
            chains[number] = chain
            begins.add(chain.begins_with_symbol)
        else:
            return None
    weights = example_weights(options.weights, problem.examples)
    has_words = weights is None or weights[np.isin(problem.corpus.shape_of, list(chains))].any()
    return FoldedTable(holes, chains, labelled, begins.pop()) if len(begins) == 1 and has_words else None


def _holes_in(algebra: Algebra, shape: Shape) -> Holes | None:
    tables = [term for term in shape.scopes if isinstance(term, Apply) and isinstance(algebra.family(term), Tabular)]
    for use in (use for use in tables if len(use.args) == 2):
        for state_at, (state, letter) in enumerate((use.args, use.args[::-1])):
            if _applies(state, use.symbol) and isinstance(letter, Apply) and _is_classifier(algebra, letter):
                outer = (term.symbol for term in tables if len(term.args) == 1 and _applies(term.args[0], use.symbol))
                constants = (term.symbol for term in tables if not term.args)
                holes = Holes(letter.symbol, use.symbol, next(outer, None), next(constants, None), state_at)
                return holes if _is_searchable(holes) and (not holes.start or _are_alike(algebra, holes)) else None
    return None


def _is_classifier(algebra: Algebra, term: Apply) -> bool:
    family = algebra.family(term)
    is_network = isinstance(family, Differentiable) and not isinstance(family, Listable)
    return is_network and len(term.args) == 1 and not term.symbol.arguments[0].finite


def _is_searchable(holes: Holes) -> bool:
    """Whether each hole's result has just the sort that the next one takes, and the tables are small enough."""
    step, last = holes.step, holes.last
    takes_state = step.arguments[holes.state_at], *(holes.output.arguments if holes.output else ())
    return (
        all(sort == step.result for sort in takes_state)
        and step.arguments[1 - holes.state_at] == holes.classifier.result
        and math.prod(len(sort.carrier) for sort in (*step.arguments, step.result)) <= _MOST_TRANSITIONS
        and len(last.result.carrier) <= _MOST_OUTPUTS
    )


def _are_alike(algebra: Algebra, holes: Holes) -> bool:
    """Whether nothing tells the states apart, so that any of them can be taken as the start."""
    families = ((algebra.holes[hole.name], hole) for hole in holes.tables)
    are_open = all(isinstance(family, Tabular) and (family.given(hole) < 0).all() for family, hole in families)
    return are_open and holes.output is not None


def _chain(uses: list[Apply], holes: Holes, shape: Shape) -> Chain | None:
    """The word, if the uses of holes make one, and the rest of the term sees only its end."""
    end = max(uses, key=lambda use: use.depth)
    if end.symbol != holes.last:
        return None
    state, inside, letters = end.args[0] if holes.output else end, set[Term]([end]), []
    while _applies(state, holes.step):
        letter = state.args[1 - holes.state_at]
        if (instance := _instance(letter, holes, shape)) is None:
            return None
        inside |= {state, letter}
        letters.append(instance)
        state = state.args[holes.state_at]
    if state.sort != holes.step.result or (holes.start and not _applies(state, holes.start)):
        return None
    first: Term | None = state
    if isinstance(state, Apply):
        first = Const(state.sort.carrier[0], state.sort) if holes.start else _instance(state, holes, shape)
        inside.add(state)
    seen_outside = {arg for term in shape.scopes if term not in inside for arg in term.args}
    if inside != set(uses) or not (inside & seen_outside) <= {end}:
        return None
    if isinstance(first, Const) or (isinstance(first, Var) and first in shape.pinned):
        return Chain(first, letters[::-1], begins_with_symbol=isinstance(first, Var) and first is not state)
    return None


def _instance(term: Term, holes: Holes, shape: Shape) -> Var | None:
    """The pinned variable, if the term is the classifier on one."""
    if _applies(term, holes.classifier) and isinstance(term.args[0], Var) and term.args[0] in shape.pinned:
        return term.args[0]
    return None


def _applies(term: Term, symbol: Symbol) -> TypeGuard[Apply]:
    return isinstance(term, Apply) and term.symbol == symbol
