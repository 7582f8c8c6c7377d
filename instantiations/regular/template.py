"""Grammatical inference as template algebras: one for languages, one for machines, and one for distributions.

In the first, an example (term, O) is true if the term is true under every grounding in the strings O. So `~accept(x)`
says that all of O are rejected, and `~equiv(x, y)` that they are pairwise inequivalent.
"""

from collections.abc import Iterable, Sequence

from algebra import Algebra, Bool, Sort, Task, Var
from instantiations.regular.merging.family import Noise, RegularLanguages
from instantiations.regular.merging.scores import Score
from instantiations.regular.traces.distributions import ProbabilisticAutomata
from instantiations.regular.traces.transducers import Transducers

String = Sort("String")
"""The sort of words and traces: strings, with a symbol for each character, or lists of symbols.

>>> from algebra import Example
>>> Example(accept(x), {String: ["ab", "abab"]}).term
accept[x]
"""
x = Var("x", String)
"""A variable of sort `String`.

>>> ~accept(x)
~accept[x]
"""
y = Var("y", String)
"""Another variable of sort `String`.

>>> ~equiv(x, y)
~equiv[x, y]
"""
Outputs = Sort("Outputs")
observed = Var("observed", Outputs)
"""A variable for the outputs that were seen on a trace.

>>> agrees(respond(x), observed)
agrees[respond[x], observed]
"""
LogProbability = Sort("LogProbability")


def task(
    method: str | None = None,
    *,
    noise: Noise = 0,
    score: Score | None = None,
    workers: int | None = None,
    ray: bool | str = False,
) -> Task:
    """One regular language fills both holes: `accept` with its membership test, and `equiv` with its congruence.

    Without noise every example must be true. With it, the total is the share of those that are.

    Args:
        method, noise, score, workers, ray: As for `RegularLanguages`.

    >>> task().combine, task(noise="auto").combine
    ('and', 'mean')
    """
    algebra, language = Algebra(), RegularLanguages(method, workers, ray, noise=noise, score=score)
    algebra.hole("accept", [String], Bool, language)
    algebra.hole("equiv", [String, String], Bool, language)
    return Task(algebra, opt="min", combine="mean" if noise else "and", goal="max")  # Every algebra knows `not`.


def machine_task(kind: str = "mealy", method: str | None = None, *, score: Score | None = None) -> Task:
    """A Mealy or Moore machine fills `respond`, and every example `agrees(respond(x), observed)` must be true.

    Args:
        kind, method, score: As for `Transducers`.

    >>> from algebra import Examples
    >>> steps = Examples(agrees(respond(x), observed), {x: ["aaaaaaaa"], observed: ["01010101"]})
    >>> machine_task().evaluate(steps, machine_task("moore", "edsm").fit(steps).algebra).value
    True
    """
    algebra = Algebra()
    algebra.hole("respond", [String], Outputs, Transducers(kind, method, score=score))
    algebra.define("agrees", [Outputs, Outputs], Bool, _agrees)
    return Task(algebra, opt="min", combine="and", goal="max")


def probabilistic_task(method: str | None = None, *, alphabet: Iterable[str] = ()) -> Task:
    """A probabilistic automaton fills `log_probability`, and the total is its mean over the traces.

    Args:
        method, alphabet: As for `ProbabilisticAutomata`.

    >>> from algebra import Examples
    >>> probabilistic_task().fit(Examples(log_probability(x), {x: ["ab", "abab"]})).value < 0
    True
    """
    algebra = Algebra()
    algebra.hole("log_probability", [String], LogProbability, ProbabilisticAutomata(method, alphabet=alphabet))
    return Task(algebra, combine="mean", goal="max")


def _agrees(outputs: Sequence[str | None], seen: Sequence[object]) -> bool:
    """Whether the outputs end with those that were seen. The one before any input may be left out, and any be None."""
    return all(one is None or str(one) == other for one, other in zip(seen[::-1], outputs[::-1], strict=False))


accept = task().algebra.symbols["accept"]
"""The hole for a language's membership test.

>>> from algebra import Example
>>> examples = [Example(accept(x), {String: ["a", "aaa"]}), Example(~accept(x), {String: ["", "aa"]})]
>>> task().fit(examples).algebra["accept"]("aaaaa")
True
"""
equiv = task().algebra.symbols["equiv"]
"""The hole for a language's Nerode congruence.

>>> from algebra import Example
>>> examples = [Example(accept(x), {String: ["a", "aaa"]}), Example(~accept(x), {String: ["", "aa"]})]
>>> task().fit(examples).algebra["equiv"]("", "aa")
True
"""
respond = machine_task().algebra.symbols["respond"]
"""The hole for a machine's outputs on a trace: the one before any input, and then the one after each.

>>> respond
respond: String -> Outputs
"""
agrees = machine_task().algebra.symbols["agrees"]
"""Whether a machine's outputs are those that were seen, as far as they were.

>>> machine_task().algebra["agrees"]([None, "0", "1"], [None, 1])
True
"""
log_probability = probabilistic_task().algebra.symbols["log_probability"]
"""The hole for the natural logarithm of a trace's probability.

>>> log_probability
log_probability: String -> LogProbability
"""
