"""The most probable assignments that meet a condition with no exact plan. Each is checked by calling the operators."""

import numpy as np

from algebra.engine.probability.estimates.condition import Condition
from algebra.engine.probability.estimates.importance import Effort, explore
from algebra.engine.probability.estimates.likeliest import likeliest
from algebra.engine.probability.estimates.programs import Program
from algebra.engine.probability.estimates.variables import log_probs_of, normalised
from algebra.engine.probability.inference import Known
from algebra.typing import FloatArray, IntArray

_LISTED = (16, 1 << 13)  # how many of the likeliest assignments are tried before a program, and after it
_SEARCH = Effort(size=512, rounds=12, hits=16)
_SHARPNESS = (1, 3)  # powers of the priors from which samples are drawn; the higher favours the likeliest


def best_assignments(
    condition: Condition, log_priors: FloatArray, known: Known, row: int, k: int
) -> tuple[np.ndarray, bool]:
    """Up to `k` assignments of one example, best first, and whether it is proved that no better one exists."""
    are_few = np.log(condition.variables.sizes).sum() < np.log(_LISTED[1])  # listing all is quicker than a program
    found, is_proved = _listed(condition, log_priors, known, row, k, _LISTED[1] if are_few else _LISTED[0] * k)
    if not is_proved and (program := _program(condition, known, row)):
        solutions, is_proved = program.best(log_priors[row], k)
        found = np.array(solutions if is_proved else [*solutions, *found], np.int64).reshape(-1, found.shape[1])
    if not is_proved:
        more, is_proved = _listed(condition, log_priors, known, row, k, max(_LISTED[1], 2 * k))
        found = more if is_proved else np.vstack([found, more, _sampled(condition, log_priors, known, row)])
    if not is_proved and len(found):
        found = _improved(condition, log_priors, known, row, found, k)
    return found[:k], is_proved and (condition.variables.are_draws or not len(found))


def _listed(
    condition: Condition, log_priors: FloatArray, known: Known, row: int, k: int, count: int
) -> tuple[np.ndarray, bool]:
    """The first hits among the likeliest assignments are the best."""
    (assignments,), (scores,) = likeliest(log_priors[row, None], count)
    assignments = assignments[scores > -np.inf]
    found = assignments[condition.holds(assignments, row, known)] if len(assignments) else assignments
    return found, len(found) >= k or len(assignments) < count


def _program(condition: Condition, known: Known, row: int) -> Program | None:
    """None unless some part of the condition has a linear form."""
    conjunction = condition.conjunction
    if not condition.variables.are_draws or not conjunction.wanted(known, row + 1)[0][row]:
        return None
    program = Program(condition, known, row)
    return program if len(program.omitted) < len(conjunction.parts) else None


def _sampled(condition: Condition, log_priors: FloatArray, known: Known, row: int) -> np.ndarray:
    found, random = [], np.random.default_rng(0)

    def gaps(assignments: IntArray, rows: IntArray) -> np.ndarray:
        return condition.gaps(assignments, rows + row, known)

    for power in _SHARPNESS:
        (samples,) = explore(normalised(power * log_priors[row, None]), np.arange(1), gaps, _SEARCH, random, True)
        found.append(samples.assignments[samples.hits > 0])
    return np.vstack(found)


def _improved(
    condition: Condition, log_priors: FloatArray, known: Known, row: int, found: np.ndarray, k: int
) -> np.ndarray:
    """Local search: change one variable of each of the best few, for as long as that gives better ones."""
    priors, kept, tried = log_priors[row], max(k, 4), set[bytes]()
    while True:
        found = np.unique(found.astype(np.int64), axis=0)
        scores = log_probs_of(found[None], priors[None])[0]
        order = np.argsort(-scores, kind="stable")[:kept]
        found, scores = found[order], scores[order]
        place = next((n for n, assignment in enumerate(found) if assignment.tobytes() not in tried), None)
        if place is None:
            return found
        tried.add(found[place].tobytes())
        changed = scores[place] + priors - priors[np.arange(len(priors)), found[place], None]
        variables, values = np.nonzero(changed > (scores[-1] if len(found) == kept else -np.inf))
        neighbours = np.tile(found[place], (len(variables), 1))
        neighbours[np.arange(len(variables)), variables] = values
        if len(neighbours):
            found = np.vstack([found, neighbours[condition.holds(neighbours, row, known)]])
