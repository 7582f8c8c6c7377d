"""A term as a differentiable function of distributions, for use in any training loop."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from algebra.arrays.columns import boxed, is_tensor, take
from algebra.engine.probability.answers import (
    check_possible,
    joined_uncertainty,
    merge_equal,
    random_seed,
    warn_unless_proved,
)
from algebra.engine.probability.inference import Inference, Readings, Uncertainty
from algebra.engine.probability.layout import Arranged, Slot, two_logits
from algebra.engine.probability.limits import check_draws
from algebra.engine.probability.methods import check_method
from algebra.engine.probability.preimages import Preimages
from algebra.engine.probability.term_methods import Observed, TermMethods
from algebra.errors import InputError, brief
from algebra.runtime.arguments import whole_number
from algebra.semantics.algebra import Algebra
from algebra.syntax.connectives import among, equal
from algebra.syntax.symbols import Symbol
from algebra.syntax.terms import Term, Var
from algebra.syntax.unrolling import listed_variable, unroll
from algebra.typing import Value

if TYPE_CHECKING:
    import torch

    from algebra.engine.probability.layout import Lengths, Logits


class Lifted:
    """A term whose variables, and the elements of its sequence variables, are independent random variables.

    Logits are one tensor `[B, elements, values]`, or a list or dict with a tensor for each variable: `[B, values]`, or
    `[B, length, values]` for a sequence. A Boolean has two logits or one. Logits are normalised here, so
    log-probabilities do as well. For sequences of different lengths, pad the logits and pass `lengths`, or give a list
    with a tensor `[length, values]` for each example.

    Every question takes `observed [B]`, the value of the term in each example. For a Boolean term it may be left out,
    and is then True.

    The compiled pass works in float64, and under autocast returns float32. It supports `torch.func.grad`, `vmap` and
    `jacrev`. Logits on a device go through the CPU's kernel, unless the batch is large enough to pay for running the
    plan there.

    Args:
        algebra: It interprets the operators.
        term: Any term whose variables have finite sorts, or are sequences of such.
        variables: The order of the logits. By default it is the order of first occurrence in the term.
        compiled: False uses only torch operations, which is slower but gives second derivatives.
        method: "auto" is exact where it can be, "exact" raises `LimitError` where it cannot, and a name picks a method.

    >>> import torch
    >>> from algebra import Seq, Sort, sum_of
    >>> dice = Var("dice", Seq(Sort("Face", range(1, 7)), 2))
    >>> layer, fair = Lifted(Algebra(), sum_of(dice)), torch.zeros(1, 2, 6)
    >>> round(36 * layer.log_prob(fair, [4]).exp().item()), layer.count([4])
    (3, [3])
    >>> layer.most_probable(fair, [12])
    tensor([[5, 5]])
    """

    def __init__(
        self,
        algebra: Algebra,
        term: Term,
        variables: Sequence[Var] | None = None,
        *,
        compiled: bool = True,
        method: str = "auto",
    ) -> None:
        if not isinstance(term, Term):
            raise InputError(f"Lifted takes an algebra and a term, not {brief(term)}")
        check_method(method)
        self.algebra, self.term = algebra, term
        self.variables = term.variables if variables is None else tuple(variables)
        if not term.variables or len(set(self.variables)) < len(self.variables):
            raise InputError(f"lifting {term!r} needs at least one variable, and each listed once")
        if missing := set(term.variables).difference(self.variables):
            raise InputError(f"the term's variable {missing.pop()} is not among the listed ones")
        check_draws(len(self.variables))
        self._slots = [Slot.of(variable) for variable in self.variables]
        check_draws(elements := sum(slot.block for slot in self._slots))
        algebra.check(term)
        self._methods = TermMethods(algebra, term, self._slots, compiled, method)
        alike = not self._methods.open and len({slot.values for slot in self._slots}) == 1
        self._stacked = (elements, self._slots[0].values) if alike else None
        self._booleans = (elements,) if alike and all(slot.boolean for slot in self._slots) else None

    @property
    def plan(self) -> Inference:
        """What answered the last question, at its greatest length; at first, what answers `log_prob`. Print it."""
        return self._methods.inference(*self._methods.shown)

    @property
    def exact(self) -> bool:
        """Whether the answers are exact. It is false as soon as any question or length has needed an estimate."""
        return all(inference.exact for inference in [*self._methods.chosen.values()] or [self.plan])

    @property
    def method(self) -> str:
        """The name of the method of `plan`."""
        return self.plan.method

    def log_prob(self, logits: Logits, observed: Observed = None, *, lengths: Lengths = None) -> torch.Tensor:
        """`[B]`: the log-probability that the term has the value `observed[b]`; minus infinity if it cannot."""
        return self._log_prob(equal, logits, observed, lengths)

    def log_prob_among(self, logits: Logits, candidates: Observed, *, lengths: Lengths = None) -> torch.Tensor:
        """`[B]`: the log-probability that the term's value is in `candidates[b]`, a row or any collection."""
        return self._log_prob(among, logits, candidates, lengths)

    def distribution(self, logits: Logits) -> tuple[list[Value], torch.Tensor]:
        """Every value that the term can have, and their log-probabilities `[B, values]`. Lengths must be equal."""
        import torch

        from algebra.engine.probability.tensor_plan import log_sum

        batch = Arranged(self._slots, logits)
        parts = list(self._methods.parts(None, batch, np.zeros(len(batch.logits))))
        if len(parts) > 1:
            raise InputError("the values of a term depend on the lengths, so give `distribution` one length at a time")
        (part,) = parts
        assert part.inference.outcomes is not None
        log_probs = part.inference.answer(part.logits, part.known)
        values, codes = merge_equal(part.inference.outcomes)
        if len(values) < len(codes):
            log_probs = log_sum(log_probs, torch.as_tensor(codes, device=log_probs.device), len(values))
        return values, log_probs

    def uncertainty(self, logits: Logits, observed: Observed = None, *, lengths: Lengths = None) -> Uncertainty | None:
        """A bound or a standard error `[B]` for the probabilities of `log_prob`: zeros if exact, None if not known."""
        batch = Arranged(self._slots, logits, lengths)
        estimated = (part for part in self._methods.parts(equal, batch, observed) if not part.inference.exact)
        found = ((part.group.rows, part.inference.uncertainty(part.logits, part.known)) for part in estimated)
        return joined_uncertainty(len(batch.logits), found)

    def marginals(self, logits: Logits, observed: Observed = None, *, lengths: Lengths = None) -> Logits:
        """The probability of each value of each element given `observed`, in the form of the logits, with no gradient.

        Raises:
            Unsatisfiable: If an example's observed value is impossible.
        """
        import torch

        batch = Arranged(self._slots, logits, lengths)
        result = np.zeros(batch.logits.shape)
        for group, inference, given, known in self._methods.parts(equal, batch, observed):
            result[np.ix_(group.rows, group.columns)] = inference.marginals(given, known)
        check_possible(np.isfinite(result.sum(axis=1)))
        dtype = torch.promote_types(batch.logits.dtype, torch.float32)
        return batch.like_given(torch.from_numpy(result).to(dtype).to(batch.logits.device))

    def most_probable(
        self, logits: Logits, observed: Observed = None, k: int | None = None, *, lengths: Lengths = None
    ) -> torch.Tensor:
        """`[B, elements]`: the most probable assignment that gives `observed`, as positions in the sorts.

        With `k` it is the k best, `[B, k, elements]`. Padding, and the ranks past the last possible assignment, are -1.
        A `DoubtWarning` says if an assignment is not proved best.

        Raises:
            Unsatisfiable: If an example's observed value is impossible.
        """
        batch = Arranged(self._slots, logits, lengths)
        readings = self._readings(batch, observed, 1 if k is None else k)
        check_possible(readings.log_probs[:, 0] > -np.inf)
        warn_unless_proved(readings.proved)
        return _positions(batch, readings.positions[:, 0] if k is None else readings.positions)

    def readings(self, logits: Logits, observed: Observed = None, k: int = 1, *, lengths: Lengths = None) -> Readings:
        """As `most_probable`, but as arrays, with each assignment's log-probability and whether it is proved best.

        An impossible example is no error here: its positions are -1.
        """
        return self._readings(Arranged(self._slots, logits, lengths), observed, k)

    def sample(
        self,
        logits: Logits,
        observed: Observed = None,
        count: int = 1,
        *,
        lengths: Lengths = None,
        seed: int | None = None,
    ) -> torch.Tensor:
        """`[count, B, elements]`: independent assignments given `observed`, as positions in the sorts. Padding is -1.

        Without a `seed` the samples follow `torch.manual_seed`.

        Raises:
            Unsatisfiable: If an example's observed value is impossible.
        """
        whole_number("count", count, 1)
        batch, random = Arranged(self._slots, logits, lengths), np.random.default_rng(random_seed(seed))
        positions, possible = np.full((count, len(batch.logits), batch.elements), -1), np.ones(len(batch.logits), bool)
        for group, inference, given, known in self._methods.parts(equal, batch, observed):
            drawn = inference.sample(given, known, count, int(random.integers(1 << 32)))
            positions[:, group.rows[:, None], group.elements] = drawn
            possible[group.rows] = (drawn >= 0).all(axis=(0, 2))
            if not len(group.elements):
                possible[group.rows] = inference.count(given, known)
        check_possible(possible)
        return _positions(batch, positions)

    def count(self, observed: Observed = None, *, logits: Logits | None = None, lengths: Lengths = None) -> list[int]:
        """For each observed value, exactly how many assignments give it.

        With `logits`, an assignment that uses a logit of minus infinity is not counted. Open sequences need those or
        `lengths`.
        """
        if observed is not None and (not hasattr(observed, "__len__") or getattr(observed, "ndim", 1) == 0):
            raise InputError(f"`count` takes a list of observed values, as in [{brief(observed)}]")
        rows = None if observed is None else len(observed)
        if logits is None and lengths is None and not self._methods.open:
            inference, known = self._methods.whole(equal, observed, 1 if rows is None else rows)
            return inference.count_all(known, 1 if rows is None else rows)
        if logits is None:
            logits = self._uniform(rows, lengths)
        batch = Arranged(self._slots, logits, lengths)
        counts = np.zeros(len(batch.logits), object)
        for group, inference, given, known in self._methods.parts(equal, batch, observed):
            counts[group.rows] = boxed(inference.count(given, known))
        return list(counts)

    def assignments(self, observed: Value = None) -> Iterator[dict[Var, Value]]:
        """Each assignment of the elements that gives this one value, found only as it is needed. It needs no torch.

        >>> from algebra import Sort
        >>> a, b = (Var(name, Sort("Digit", range(10))) for name in "ab")
        >>> sorted((found[a], found[b]) for found in Lifted(Algebra(), a + b).assignments(17))
        [(8, 9), (9, 8)]
        """
        elements = self._elements()
        inference, known = self._methods.whole(equal, None if observed is None else [observed], 1)
        return (
            {element: element.sort.carrier[position] for element, position in zip(elements, positions, strict=True)}
            for positions in inference.assignments(known)
        )

    def preimages(self) -> Preimages:
        """The assignments for all values of the term at once, as a graph that reads the elements in their order."""
        self.algebra.forget()
        return Preimages(self.algebra, unroll(self.term, {}), self._elements())

    def _log_prob(self, test: Symbol, logits: Logits, observed: Observed, lengths: Lengths) -> torch.Tensor:
        if is_tensor(logits) and logits.is_floating_point() and lengths is None:
            # The usual case is kept short, since a small batch takes less time than arranging it would.
            plain = two_logits(logits) if self._booleans and logits.shape[1:] == self._booleans else logits
            if plain.shape[1:] == self._stacked:
                inference, known = self._methods.whole(test, observed, plain.shape[0])
                return inference.answer(plain, known)
        import torch

        batch = Arranged(self._slots, logits, lengths)
        parts = list(self._methods.parts(test, batch, observed))
        results = [part.inference.answer(part.logits, part.known) for part in parts]
        if len(parts) == 1:
            return results[0]
        return take(torch.cat(results), np.argsort(np.concatenate([part.group.rows for part in parts])))

    def _readings(self, batch: Arranged, observed: Observed, k: int) -> Readings:
        whole_number("k", k, 1)
        rows = len(batch.logits)
        whole = Readings(np.full((rows, k, batch.elements), -1), np.zeros((rows, k)), np.zeros(rows, bool))
        for group, inference, given, known in self._methods.parts(equal, batch, observed):
            found = inference.most_probable(given, known, k)
            whole.positions[np.ix_(group.rows, np.arange(k), group.elements)] = found.positions
            whole.log_probs[group.rows], whole.proved[group.rows] = found.log_probs, found.proved
        return whole

    def _uniform(self, rows: int | None, lengths: Lengths) -> dict[Var, torch.Tensor]:
        import torch

        if lengths is None:
            raise InputError(f"the length of {self._methods.open[0]} is open, so `count` needs `lengths`")
        columns = list(lengths.values()) if isinstance(lengths, Mapping) else [lengths]
        longest = max((int(length) for column in columns for length in column), default=0)
        return {
            slot.variable: torch.zeros(
                len(columns[0]) if rows is None else rows,
                *(longest if n is None else n for n in slot.axes),
                slot.values,
            )
            for slot in self._slots
        }

    def _elements(self) -> list[Var]:
        """The variables, with each sequence taken apart."""
        if self._methods.open:
            raise InputError(f"the length of {self._methods.open[0]} is open; give it one, as in Seq(sort, 3)")
        listed = (listed_variable(variable, None) for variable in self.variables)
        return [part for whole in listed for part in whole.subterms() if isinstance(part, Var)]

    def __repr__(self) -> str:
        return repr(self.plan)


def _positions(batch: Arranged, positions: np.ndarray) -> torch.Tensor:
    import torch

    return torch.from_numpy(positions.reshape(*positions.shape[:-1], *batch.shape)).to(batch.logits.device)
