"""The exact plans of the parts of a conjunction. Parts that differ only in their variables share one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from algebra.arrays.codes import distinct
from algebra.arrays.columns import join, to_numpy
from algebra.engine.probability.inference import Inference, Known, Query
from algebra.engine.probability.plan import Plan
from algebra.errors import LimitError
from algebra.syntax.terms import Const, Term, Var
from algebra.syntax.traversal import postorder

Planner = Callable[[Query], Inference]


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
        sizes = np.array([len(draw.sort.carrier) for draw in draws])
        self._draw, self._position = np.nonzero(np.arange(sizes.max()) < sizes[:, None])  # of each logit

    def columns(self, known: Known, rows: np.ndarray | slice = slice(None)) -> dict[Term, np.ndarray]:
        """The plan's known columns, with the rows of one part after those of another."""
        return {term: join([to_numpy(known[part])[rows] for part in parts]) for term, parts in self.known.items()}

    def run(self, logs: np.ndarray, columns: dict[Term, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Log-probabilities `[parts, rows]` and their gradients, from logits `[parts, rows, draws, values]`."""
        flat = np.ascontiguousarray(logs[:, :, self._draw, self._position].reshape(-1, len(self._draw)))
        result, found, _ = self.plan.log_prob_and_gradient(flat, list(columns.values()), True)
        gradient = np.zeros(logs.shape)
        gradient[:, :, self._draw, self._position] = found.reshape(*logs.shape[:2], -1)
        return result.reshape(logs.shape[:2]), gradient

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
