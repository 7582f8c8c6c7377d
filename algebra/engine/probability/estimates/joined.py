"""A conjunction whose parts have exact plans, though the whole has none.

Training takes the parts as independent, which gives the composite likelihood. Answers come from belief propagation
between the parts, with the Bethe estimate of the probability.
"""

from __future__ import annotations

import functools

import numpy as np

from algebra.arrays.columns import to_numpy
from algebra.engine.probability.estimates.conjunction import Conjunction
from algebra.engine.probability.estimates.estimate import Estimate, Found, Rough
from algebra.engine.probability.estimates.importance import draw, effective_size, in_pieces
from algebra.engine.probability.estimates.opening import with_calls_opened
from algebra.engine.probability.estimates.parts import Planner, planned
from algebra.engine.probability.estimates.repeats import Repeats
from algebra.engine.probability.estimates.search import best_assignments
from algebra.engine.probability.estimates.variables import log_probs_of, normalised, shares
from algebra.engine.probability.inference import Known, Query
from algebra.typing import FloatArray, IntArray

_ROUNDS, _SETTLED, _DAMPING = 50, 1e-4, 0.5  # of belief propagation
_LEAST_MESSAGE = 1e-12  # below it, a message is rounding error
_LEAST_LOG = -200.0  # of a probability that a plan gets, so that dividing by it is safe
_NEARLY_SURE = -1e-300  # the greatest log-probability that leaves some for the negation
_PROPOSALS = 4096  # for samples


class Joined(Estimate):
    """Its error is bounded by the inequalities of Fréchet from below, and of Finner from above."""

    method, error_kind = "parts", "bound"

    def __init__(self, query: Query, plan: Planner) -> None:
        super().__init__(query)
        self.conjunction, random = self.condition.conjunction, query.translation.random
        self.certain = [(part, value) for part, value in self.conjunction.parts if part not in random]
        self.groups = planned(query, [(part, value) for part, value in self.conjunction.parts if part in random], plan)
        of_parts = (term for group in self.groups for terms in group.known.values() for term in terms)
        self.known = list(dict.fromkeys([*self.known, *dict(self.certain), *of_parts]))
        used = np.concatenate([group.variables.ravel() for group in self.groups])
        self._uses = np.bincount(used, minlength=len(self.variables))  # how many parts read each variable
        for group in self.groups:
            size = f"{group.variables.shape[1]} draws and {group.plan.products:,} products"
            self.notes += [*group.plan.notes, f"{len(group.variables):>4} × an exact part of {size}"]

    @classmethod
    def of(cls, query: Query, plan: Planner) -> Joined | None:
        """`plan` gives the exact method of a part, or raises `LimitError`."""
        if query.outcomes or not cls.can_call(query) or any(node.parents for node in query.inputs):
            return None
        opened = with_calls_opened(query)
        random = opened.translation.random
        if sum(part in random for part, _ in Conjunction.of(opened.term, random).parts) < 2:
            return None
        joined = cls(opened, plan)
        joined.query = query  # which has the user's term, and the operators to watch
        joined.notes[:0] = query.translation.notes if opened is not query else []
        return joined

    def covers(self, known: Known) -> bool:
        return all(group.plan.covers(group.columns(known)) for group in self.groups)

    def honours_repeats(self, known: Known) -> bool:
        return all(group.honours(Repeats.of(known)) for group in self.groups)

    def quick(self, log_priors: FloatArray, known: Known, seed: int | None) -> Rough:
        logs, gradient = self._separately(log_priors, known)
        result, slope = self._as_wanted(logs.sum(axis=0), known)
        error = _farthest(logs.sum(axis=0), *self._bounds(logs, known))
        return Rough(result, error, np.ones(len(result), bool), slope[:, None, None] * gradient)

    def _bounds(self, logs: FloatArray, known: Known) -> tuple[np.ndarray, np.ndarray]:
        """On the log-probability that all parts hold, from that of each."""
        with np.errstate(divide="ignore"):
            lower = np.log1p(np.maximum(np.expm1(logs).sum(axis=0), -1))
        overlap = Repeats.of(known).added(np.tile(self._uses, (logs.shape[1], 1))).max(axis=1)
        return lower, np.minimum(logs.min(axis=0), logs.sum(axis=0) / overlap)

    def _separately(self, log_priors: FloatArray, known: Known) -> tuple[np.ndarray, np.ndarray]:
        """The log-probabilities `[parts, rows]`, and the gradient of their sum."""
        logs = [np.where(to_numpy(known[part]).astype(bool) == value, 0.0, -np.inf) for part, value in self.certain]
        gradient, repeats = np.zeros(log_priors.shape), Repeats.of(known)
        log_priors = repeats.copied(log_priors)
        for group in self.groups:
            found, slopes = group.run(group.gather(log_priors), group.columns(known), repeats)
            logs.append(np.minimum(found, 0))
            group.add(gradient, slopes)
        return np.vstack(logs), repeats.added(gradient)

    def _as_wanted(self, log_all: FloatArray, known: Known) -> tuple[np.ndarray, np.ndarray]:
        """From the log-probability that all parts hold to that of the term, and the derivative of this by that."""
        all_hold, some_fail = self.conjunction.wanted(known, len(log_all))
        rest = -np.expm1(np.minimum(log_all, _NEARLY_SURE))
        result = np.select([all_hold, some_fail], [log_all, np.log(rest)], -np.inf)
        return result, np.select([all_hold, some_fail], [1.0, -np.exp(log_all) / np.maximum(rest, _LEAST_MESSAGE)])

    def careful(self, log_priors: FloatArray, known: Known) -> Found:
        logs, priors = self._separately(log_priors, known)[0], np.exp(log_priors)
        lower, upper = self._bounds(logs, known)
        log_all, beliefs = np.full(len(upper), -np.inf), np.full(priors.shape, np.nan)
        numbers = sum(group.variables.size for group in self.groups) * priors.shape[2]
        for rows in in_pieces(np.flatnonzero(upper > -np.inf), numbers):
            log_all[rows], beliefs[rows] = self._propagate(log_priors[rows], known, rows)
        log_all = np.minimum(np.maximum(log_all, lower), upper)
        chance, (all_hold, some_fail) = np.exp(log_all), self.conjunction.wanted(known, len(upper))
        error = _farthest(log_all, lower, upper) * (all_hold | some_fail)
        otherwise = shares(np.maximum(priors - chance[:, None, None] * np.nan_to_num(beliefs), 0))
        otherwise[otherwise.max(axis=2).min(axis=1) == 0] = np.nan
        marginals = np.select([all_hold[:, None, None], some_fail[:, None, None]], [beliefs, otherwise], np.nan)
        return Found(self._as_wanted(log_all, known)[0], error, marginals)

    def _propagate(self, log_priors: FloatArray, known: Known, rows: IntArray) -> tuple[np.ndarray, np.ndarray]:
        """The Bethe estimate of the log-probability that all parts hold, and the beliefs given that they do."""
        columns = [group.columns(known, rows) for group in self.groups]
        messages = [np.zeros(group.gather(log_priors).shape) for group in self.groups]
        beliefs, repeats = log_priors, Repeats.of(known, rows)
        for _ in range(_ROUNDS):
            total, (undamped, damped) = np.zeros(len(rows)), np.zeros((2, *log_priors.shape))
            for group, sent, given in zip(self.groups, messages, columns, strict=True):
                incoming = normalised(group.gather(repeats.copied(beliefs)) - sent)
                incoming = np.where(incoming > -np.inf, np.maximum(incoming, _LEAST_LOG), -np.inf)
                logs, gradient = group.run(incoming, given, repeats)
                # The gradient is the posterior less the prior, and the message is their ratio.
                fresh = np.maximum(1 + gradient * np.exp(-np.maximum(incoming, _LEAST_LOG)), _LEAST_MESSAGE)
                sent += (1 - _DAMPING) * (np.log(fresh) - sent)
                total += logs.sum(axis=0)
                group.add(undamped, np.log(fresh))
                group.add(damped, sent)
            undamped, damped = log_priors + repeats.added(undamped), log_priors + repeats.added(damped)
            before, beliefs = np.exp(beliefs), normalised(damped)
            if np.abs(np.exp(normalised(undamped)) - before).max(initial=0) < _SETTLED:
                break
        return total + np.logaddexp.reduce(undamped, axis=2).sum(axis=1), np.exp(normalised(undamped))

    def drawn(self, log_priors: FloatArray, known: Known, row: int, count: int, seed: int) -> np.ndarray | None:
        """By importance resampling from the marginals. If that fails, the best assignments under random logits."""
        random, priors = np.random.default_rng(seed), log_priors[row, None]
        marginals = self.careful(priors, {term: column[row : row + 1] for term, column in known.items()}).marginals
        if np.isnan(marginals).any():
            return None
        proposal = 0.99 * marginals + 0.01 * np.exp(priors)
        assignments = draw(proposal, max(_PROPOSALS, 16 * count), random, common=True)
        with np.errstate(divide="ignore"):
            log_weights = log_probs_of(assignments, priors) - log_probs_of(assignments, np.log(proposal))
        weights = np.exp(
            normalised(np.where(self.condition.holds(assignments[0], row, known), log_weights[0], -np.inf))
        )
        if effective_size(weights) >= min(count, _PROPOSALS / 64):
            return random.choice(assignments[0], count, p=shares(weights))
        best, found = functools.partial(best_assignments, self.condition, known=known, row=row, k=1), []
        for _ in range(count):
            noisy = np.broadcast_to(normalised(priors + random.gumbel(size=priors.shape)), log_priors.shape)
            found.append(best(noisy)[0])
            if not len(found[-1]):
                return None
        return np.vstack(found)


def _farthest(log_prob: FloatArray, lower: FloatArray, upper: FloatArray) -> np.ndarray:
    """How far a probability may be from one between these bounds."""
    return np.maximum(np.exp(upper) - np.exp(log_prob), np.exp(log_prob) - np.exp(lower))
