"""The exact plans of the parts of a conjunction. Parts that differ only in their variables share one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from algebra.arrays.codes import distinct, spread
from algebra.arrays.columns import join, to_numpy
from algebra.engine.probability.estimates.importance import in_pieces
from algebra.engine.probability.estimates.repeats import Repeats
from algebra.engine.probability.estimates.variables import normalised
from algebra.engine.probability.inference import Inference, Known, Query
from algebra.engine.probability.plan import Plan
from algebra.errors import LimitError
from algebra.syntax.terms import Const, Term, Var
from algebra.syntax.traversal import postorder
from algebra.typing import BoolArray, FloatArray, IntArray

Planner = Callable[[Query], Inference]

_MOST_WORK = 1 << 22  # products for all runs of one part that has an instance twice
_LOGIT_COST = 20  # in products


class AlikeParts:
    """Some parts with one plan.

    Attributes:
        variables: `[parts, draws of a part]`, the number of each draw in the whole query.
        known: For each known term of the plan, what stands in its place in each part.
    """

    def __init__(
        self,
        query: Query,
        pattern: Term,
        renamings: Sequence[dict[Term, Term]],
        numbers: dict[Term, int],
        plan: Planner,
    ) -> None:
        draws = [name for name, original in renamings[0].items() if original in numbers]
        self.variables = np.array([[numbers[renaming[draw]] for draw in draws] for renaming in renamings])

        def originals(term: Term) -> list[Term]:
            return [renaming.get(term, term) for renaming in renamings]

        def reach(term: Term) -> np.ndarray:
            return distinct(join([query.reach(original) for original in dict.fromkeys(originals(term))]))[0]

        found = plan(Query(query.algebra, pattern, draws, reach))
        if not isinstance(found, Plan):
            raise LimitError(f"{pattern!r} has no plan that can be joined with others")
        self.plan, self.known = found, {term: originals(term) for term in found.known}
        sizes = self._sizes = np.array([len(draw.sort.carrier) for draw in draws])
        self._draw, self._position = np.nonzero(np.arange(sizes.max()) < sizes[:, None])  # of each logit

    def columns(self, known: Known, rows: IntArray | slice = slice(None)) -> dict[Term, np.ndarray]:
        """The plan's known columns, with the rows of one part after those of another."""
        return {term: join([to_numpy(known[part])[rows] for part in parts]) for term, parts in self.known.items()}

    def run(self, logs: FloatArray, columns: dict[Term, np.ndarray], repeats: Repeats) -> tuple[FloatArray, FloatArray]:
        """Log-probabilities `[parts, rows]` and their gradients, from logits `[parts, rows, draws, values]`."""
        flat = logs.reshape(-1, *logs.shape[2:])
        result, gradient = self._independent(flat, list(columns.values()))
        places, firsts = self._repeats_within(repeats)
        affordable = np.flatnonzero(self._is_affordable(firsts))
        most_runs = self._radices(firsts[affordable]).prod(axis=1).max(initial=1)
        for piece in in_pieces(affordable, most_runs * len(self._draw)):
            at = places[piece]
            result[at], gradient[at] = self._conditioned(flat[at], [c[at] for c in columns.values()], firsts[piece])
        return result.reshape(logs.shape[:2]), gradient.reshape(logs.shape)

    def honours(self, repeats: Repeats) -> bool:
        """Whether `run` merges all that these examples repeat within one part."""
        return bool(self._is_affordable(self._repeats_within(repeats)[1]).all())

    def _independent(self, logs: FloatArray, columns: list[np.ndarray]) -> tuple[FloatArray, FloatArray]:
        flat = np.ascontiguousarray(logs[:, self._draw, self._position])
        result, found, _ = self.plan.log_prob_and_gradient(flat, columns, True)
        gradient = np.zeros(logs.shape)
        gradient[:, self._draw, self._position] = found
        return result, gradient

    def _repeats_within(self, repeats: Repeats) -> tuple[IntArray, IntArray]:
        """The places in `[parts * rows]` that have a variable twice, and there the first draw of each draw's."""
        width = self.variables.shape[1]
        if repeats.firsts is None:
            return np.zeros(0, np.int64), np.zeros((0, width), np.int64)
        variables = repeats.firsts[:, self.variables].swapaxes(0, 1).reshape(-1, width)
        places = np.flatnonzero(~np.diff(np.sort(variables), axis=1).all(axis=1))
        keys = variables[places] + repeats.firsts.shape[1] * np.arange(len(places))[:, None]
        _, first, inverse = np.unique(keys.ravel(), return_index=True, return_inverse=True)
        return places, first[inverse].reshape(-1, width) % width

    def _radices(self, firsts: IntArray) -> IntArray:
        """The number of values for the first of several draws that are one, and 1 for any other draw."""
        return np.where(Repeats(firsts).added(np.ones(firsts.shape, np.int64)) > 1, self._sizes, 1)

    def _is_affordable(self, firsts: IntArray) -> BoolArray:
        cost = self.plan.products + _LOGIT_COST * len(self._draw)
        return np.log(self._radices(firsts)).sum(axis=1) <= np.log(max(_MOST_WORK / cost, self._sizes.max()))

    def _conditioned(
        self, logs: FloatArray, columns: list[np.ndarray], firsts: IntArray
    ) -> tuple[FloatArray, FloatArray]:
        """Runs the plan with the shared variables fixed to each of their values, and adds by those values' weights."""
        logs, radices = normalised(logs), self._radices(firsts)
        counts = radices.prod(axis=1)
        row, rank = spread(counts)
        values = Repeats(firsts[row]).copied(rank[:, None] // (radices.cumprod(axis=1) // radices)[row] % radices[row])
        is_chosen = values[:, :, None] == np.arange(logs.shape[2])
        is_shared, is_fixed = (radices[row, :, None] > 1), Repeats(firsts).copied(radices)[row, :, None] > 1
        fixed = np.where(is_fixed, np.where(is_chosen, 0, -np.inf), logs[row])
        runs, gradients = self._independent(fixed, [column[row] for column in columns])
        runs = runs + np.where(is_shared & is_chosen, logs[row], 0).sum(axis=(1, 2))
        gradients = np.where(is_fixed, is_shared * (is_chosen - np.exp(logs[row])), gradients)
        starts = counts.cumsum() - counts
        result = np.logaddexp.reduceat(runs, starts)
        weights = np.exp(runs - np.where(result > -np.inf, result, 0)[row])
        return result, np.add.reduceat(weights[:, None, None] * gradients, starts)

    def gather(self, by_variable: np.ndarray) -> np.ndarray:
        """From `[rows, variables, values]` to `[parts, rows, draws, values]`."""
        return by_variable[:, self.variables].transpose(1, 0, 2, 3)

    def add(self, by_variable: np.ndarray, by_part: np.ndarray) -> None:
        """The reverse of `gather`, which adds up what belongs to one variable."""
        for variables, values in zip(self.variables, by_part, strict=True):
            by_variable[:, variables] += values


def planned(query: Query, parts: Sequence[tuple[Term, bool]], plan: Planner) -> list[AlikeParts]:
    """Raises `LimitError` if some part has no exact plan."""
    random, numbers = query.translation.random, {draw: number for number, draw in enumerate(query.draws)}
    renamings: dict[Term, list[dict[Term, Term]]] = defaultdict(list)
    for part, value in parts:
        renamed: dict[Term, Term] = {}
        originals: dict[Term, Term] = {}
        for term in postorder([part], lambda term: term.args if term in random and term not in numbers else ()):
            if term in random and term not in numbers:
                renamed[term] = term.with_args([renamed[arg] for arg in term.args])
            elif isinstance(term, Const) or (term in query.translation.constant and term not in numbers):
                renamed[term] = term
            else:
                renamed[term] = Var(f"{'draw' if term in numbers else 'known'} {len(originals)}", term.sort)
                originals[renamed[term]] = term
        renamings[renamed[part] if value else ~renamed[part]].append(originals)
    return [AlikeParts(query, pattern, alike, numbers, plan) for pattern, alike in renamings.items()]
