"""Meeting in the middle on numbers: goals grow down from the result, as arrays, until the bank has one of them."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from algebra.arrays.arithmetic import compute
from algebra.families.grammar.bank import CHUNK_CELLS, MAX_SIZE, Bank, is_symmetric, row_hashes
from algebra.families.grammar.deduction.components import Effort
from algebra.families.grammar.deduction.goals import Rule
from algebra.families.grammar.deduction.inversion import MAGNITUDE, QUOTIENT, REMAINDER, Inversion
from algebra.syntax.grammar.automaton import assemble
from algebra.syntax.terms import Term

_MAX_KEPT_CELLS = 1 << 23  # of the goals that are built on
_MAX_MODULUS, _MAX_TRIED_MODULUS = 4096, 256
_FEWEST_POINTS, _TELLING_BITS = 5, 56
_MAX_SEEN = 100_000  # goals; later ones are seldom built on, so their repeats cost little
_MAX_CHOICES = 1 << 14  # of a value at each point, under an operator that gives several values the same result
_GOALS_A_NODE = 4  # about how many times as many goals one more node brings
_FILTER_BITS = 24
_DROPPED_BITS = 24  # of a float, so that rounding seldom keeps a goal from its term


@dataclass(frozen=True)
class _Goals:
    """Rows of wanted values. Row i is what `rule` needs at `place`, beside the bank's term `beside[i]`, to meet row
    `parent_rows[i]` of `parent`."""

    state: Term
    size: int  # of the term round the gap, or more if the rows are too many for that size
    values: np.ndarray
    modulus: int = 0  # unless it is 0, only the remainders of the values matter
    parent: _Goals | None = None
    rule: Rule | None = None
    place: int = 0
    parent_rows: np.ndarray | None = None
    beside: np.ndarray | None = None


def telling_points(wanted: np.ndarray, order: Sequence[int]) -> np.ndarray:
    """The first points in this order, as many as make it unlikely that a term has the wanted values by chance."""
    bits = 40 if wanted.dtype == float else np.log2(2 + np.median(np.abs(wanted - np.median(wanted))))
    return np.array(order[: max(_FEWEST_POINTS, int(_TELLING_BITS / bits))])


class NumberSearch:
    """The search for a term with given numbers as its values, from the result down.

    It follows operators of one or two arguments whose trace can be solved, remainders by a constant, and at the top
    also quotients by a constant and absolute values.
    It looks only at some of the bank's `points`, where the values are to be `wanted`.
    """

    def __init__(
        self, bank: Bank, rules: Mapping[Term, Sequence[Rule]], effort: Effort, points: np.ndarray, wanted: np.ndarray
    ) -> None:
        self.bank, self.rules, self.effort, self.wanted = bank, rules, effort, wanted
        self.points = points
        self._layer = functools.cache(self._numeric_layer)
        self._index = functools.cache(self._indexed)
        self._seen: dict[tuple[Term, int], set[int]] = {}

    def solutions(self) -> Iterator[Term]:
        """Terms that have the wanted values, those with the least round a term of the bank first."""
        levels = [_Goals(self.bank.start, 0, self.wanted[None])]
        yield from self._met(levels[0])
        cells = 0
        for size in range(1, MAX_SIZE):
            if size > levels[-1].size + 1 + self.bank.size:
                return
            for parent in levels.copy():
                for goals in self._below(parent, size):
                    yield from self._met(goals)
                    if cells < _MAX_KEPT_CELLS and len((goals := self._unseen(goals)).values):
                        levels.append(goals)
                        cells += goals.values.size

    def _below(self, parent: _Goals, size: int) -> Iterator[_Goals]:
        """The goals of this size that one more operator leads to."""
        beside_size = size - parent.size - 1
        for rule in self.rules[parent.state]:
            states, trace = rule.production.args, rule.operator.trace
            if parent.parent is None:
                yield from (goals for goals in self._undoing(parent, rule) if goals.size == size)
            if trace is None or len(states) != (2 if beside_size else 1):
                continue
            if trace.steps == REMAINDER and beside_size == 1:
                yield from self._remainders(parent, rule, size)
            if parent.modulus and parent.parent and parent.parent.parent is None and "mul" in trace.primitives:
                yield from self._tried_forward(parent, rule, size)
            mirrored = len(states) == 2 and states[0] is states[1] and is_symmetric(trace)
            for place in range(1 if mirrored else len(states)):
                inversion = Inversion(trace, place)
                if inversion.modular if parent.modulus else inversion.possible:
                    yield from self._inverted(parent, rule, place, inversion, size)

    def _inverted(self, parent: _Goals, rule: Rule, place: int, inversion: Inversion, size: int) -> Iterator[_Goals]:
        states = rule.production.args
        if len(states) == 2:
            numbers, others = self._layer(states[1 - place], size - parent.size - 1)
        else:
            numbers, others = np.array([-1]), self.wanted[None]
        count, step = len(parent.values) * len(numbers), max(CHUNK_CELLS // len(self.wanted), 1)
        for first in range(0, count, step):
            rows, picks = np.divmod(np.arange(first, min(first + step, count)), len(numbers))
            self.effort.spend(1000 + len(rows) * len(self.wanted) // 8)
            values, valid = inversion(parent.values[rows], [others[picks]] * 2, parent.modulus)
            if not valid.all():
                values, rows, picks = values[valid], rows[valid], picks[valid]
            values = values.astype(self.wanted.dtype, copy=False)
            yield _Goals(states[place], size, values, parent.modulus, parent, rule, place, rows, numbers[picks])

    def _undoing(self, top: _Goals, rule: Rule) -> Iterator[_Goals]:
        """Under an absolute value or a quotient, each choice among the values that a point may have had is a goal."""
        states, trace, wanted = rule.production.args, rule.operator.trace, self.wanted
        options = []  # the bank's term beside the gap, and the values `[option, point]`
        if trace and trace.steps == MAGNITUDE and len(states) == 1 and wanted.min() >= 0:
            options.append((-1, np.array([wanted, -wanted])))
        if trace and trace.steps == QUOTIENT and len(states) == 2 and wanted.dtype != float:
            for number, divisors in zip(*self._layer(states[1], 1), strict=True):
                if (divisor := int(divisors[0])) > 1 and (divisors == divisor).all():
                    options.append((number, wanted[None] * divisor))  # a formula's division often leaves nothing
                    if divisor ** len(wanted) <= _MAX_CHOICES:
                        options.append((number, wanted * divisor + np.arange(divisor)[:, None]))
        for number, values in options:
            if (count := len(values) ** len(wanted)) <= _MAX_CHOICES:
                choices = np.arange(count)[:, None] // len(values) ** np.arange(len(wanted)) % len(values)
                size, zeros = len(states) + int(math.log(count, _GOALS_A_NODE)), np.zeros(count, np.int64)
                yield _Goals(
                    states[0], size, np.take_along_axis(values, choices, 0), 0, top, rule, 0, zeros, zeros + number
                )

    def _tried_forward(self, parent: _Goals, rule: Rule, size: int) -> Iterator[_Goals]:
        """A remainder seldom has a reciprocal. So under the top one, products of the bank's terms are simply tried."""
        states, trace, modulus = rule.production.args, rule.operator.trace, parent.modulus
        if len(states) != 2 or trace is None or not Inversion(trace, 1).modular or modulus > _MAX_TRIED_MODULUS:
            return
        numbers, lefts = self._layer(states[0], size - parent.size - 1)
        if not len(numbers) or (computed := compute(trace, list(np.indices((modulus, modulus))))) is None:
            return
        rights = np.concatenate([self._layer(states[1], n)[1] for n in range(1, self.bank.size + 1)]) % modulus
        rights = rights[np.sort(np.unique(_hashes(rights), return_index=True)[1])]
        self.effort.spend(rights.size // 4)
        table, wanted, columns = computed.values % modulus, parent.values[0], np.ascontiguousarray(rights.T)
        lefts = lefts % modulus
        possible = (table[:, :, None] == wanted).any(axis=1)  # by the left value and the point
        for pick in np.flatnonzero(possible[lefts, np.arange(len(wanted))].all(axis=1)).tolist():
            self.effort.spend(300 + len(rights) // 16)
            rows = np.arange(len(rights))
            for left, column, result in zip(lefts[pick], columns, wanted, strict=True):
                if not len(rows := rows[table[left][column[rows]] == result]):
                    break
            else:
                zeros = np.zeros(len(rows), np.int64)
                yield _Goals(states[1], size, rights[rows], modulus, parent, rule, 1, zeros, zeros + numbers[pick])

    def _remainders(self, parent: _Goals, rule: Rule, size: int) -> Iterator[_Goals]:
        if parent.modulus or self.wanted.dtype == float:
            return
        inner, divisor = rule.production.args
        least, greatest = parent.values.min(axis=1), parent.values.max(axis=1)
        for number, moduli in zip(*self._layer(divisor, 1), strict=True):
            rows = np.flatnonzero((least >= 0) & (greatest < moduli[0]))
            if len(rows) and 1 < moduli[0] <= _MAX_MODULUS and (moduli == moduli[0]).all():
                beside = np.full(len(rows), number)
                yield _Goals(inner, size, parent.values[rows], int(moduli[0]), parent, rule, 0, rows, beside)

    def _met(self, goals: _Goals) -> Iterator[Term]:
        """A term for each of these goals that the bank meets, the smallest first."""
        hashes, numbers, present = self._index(goals.state, goals.modulus)
        keys = _hashes(goals.values)
        rows = np.flatnonzero(present[keys >> np.uint64(64 - _FILTER_BITS)])
        places = np.searchsorted(hashes, keys[rows]).clip(max=len(hashes) - 1)
        found = hashes[places] == keys[rows]
        for number, row in sorted(zip(numbers[places[found]].tolist(), rows[found].tolist(), strict=True)):
            self.effort.spend(1000)
            yield self._whole(goals, row, self.bank.kept_term(number))

    def _whole(self, goals: _Goals, row: int, term: Term) -> Term:
        while goals.parent is not None:
            assert goals.rule and goals.parent_rows is not None and goals.beside is not None
            args = [self.bank.kept_term(goals.beside[row])] if goals.beside[row] >= 0 else []
            args.insert(goals.place, term)
            term, row = assemble(goals.rule.production.shape, args), goals.parent_rows[row]
            goals = goals.parent
        return term

    def _unseen(self, goals: _Goals) -> _Goals:
        assert goals.parent_rows is not None and goals.beside is not None
        seen = self._seen.setdefault((goals.state, goals.modulus), set())
        if len(seen) > _MAX_SEEN:
            return goals
        self.effort.spend(3 * len(goals.values))
        firsts = dict(zip(_hashes(goals.values).tolist(), itertools.count()))
        rows = np.array([row for key, row in firsts.items() if key not in seen], np.int64)
        seen.update(firsts)
        return replace(goals, values=goals.values[rows], parent_rows=goals.parent_rows[rows], beside=goals.beside[rows])

    def _numeric_layer(self, state: Term, size: int) -> tuple[np.ndarray, np.ndarray]:
        """The numbers and the values of the bank's terms of one size, if their values are numbers like the wanted."""
        numbers, values = [np.zeros(0, np.int64)], [self.wanted[None][:0]]
        layer = self.bank.layers[state].get(size)
        if layer and layer.values:
            for places, block in layer.values.columns(self.points).pieces():
                if layer and block.values.dtype in (np.int64, self.wanted.dtype):
                    numbers.append(layer.first + places)
                    values.append(block.values)
        return np.concatenate(numbers), np.concatenate(values)

    def _indexed(self, state: Term, modulus: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The sorted hashes of a state's terms, the smallest term for each, and a filter by their leading bits."""
        layers = [self._layer(state, size) for size in range(1, self.bank.size + 1)]
        self.effort.spend(sum(values.size for _, values in layers) // 4)
        keys = np.concatenate([_hashes(values % modulus if modulus else values) for _, values in layers])
        hashes, firsts = np.unique(keys, return_index=True)
        present = np.zeros(1 << _FILTER_BITS, bool)
        present[hashes >> np.uint64(64 - _FILTER_BITS)] = True
        return hashes, np.concatenate([numbers for numbers, _ in layers])[firsts], present


def _hashes(values: np.ndarray) -> np.ndarray:
    if values.dtype == float:
        values = ((values + 0.0).view(np.int64) + (1 << _DROPPED_BITS - 1)) >> _DROPPED_BITS
    return row_hashes(values, None, words=1)[:, 0]
