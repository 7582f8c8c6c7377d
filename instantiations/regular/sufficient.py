"""Sufficient sets: examples whose right completion is the canonical automaton of a language."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from algebra import Example, Examples, InputError, LimitError, Objects
from instantiations.regular.automata.dfa import DFA
from instantiations.regular.automata.graphs import reach
from instantiations.regular.automata.words import Word, show, spell
from instantiations.regular.completion.facts import ACCEPT, SAME, Data, Facts, undistinguished_states
from instantiations.regular.completion.prefix_tree import Completion
from instantiations.regular.template import String, accept, equiv, x, y

MAX_SYMBOLS = 200_000_000


@dataclass(frozen=True)
class Sufficiency:
    """The verdict of `check_sufficient`, which is true if the examples are sufficient.

    Attributes:
        condition: The first condition that fails, from "1" to "4", or None.
        reason: Where it fails.

    >>> bool(Sufficiency()), bool(Sufficiency("2c", "the empty string is missing"))
    (True, False)
    """

    condition: str | None = None
    reason: str = "the examples are sufficient"

    def __bool__(self) -> bool:
        return self.condition is None

    def __str__(self) -> str:
        return self.reason if self else f"condition {self.condition} fails: {self.reason}"


def sufficient_examples(language: DFA | str) -> list[Example | Examples]:
    """A set from which right completion gives back a language. It is built on each state's first shortest word.

    Args:
        language: A DFA or a regular expression.

    >>> [example.term for example in sufficient_examples("(ab)*")]
    [accept[x], equiv[x, y], ~equiv[x, y]]
    """
    dfa = _canonical(language)
    entering, depth = _tree(dfa)
    if (size := (2 * depth.sum() + (depth[dfa.source] + depth[dfa.target]).sum())) > MAX_SYMBOLS:
        raise LimitError(f"a sufficient set would have about {size:,} symbols, over {MAX_SYMBOLS:,}")
    symbols = dfa.alphabet if all(len(s) == 1 for s in dfa.alphabet) else [(symbol,) for symbol in dfa.alphabet]
    words: list = ["" if symbols is dfa.alphabet else ()]
    others = np.setdiff1d(np.arange(len(dfa.source)), entering)
    for edge in [*entering[1:], *others]:
        words.append(words[dfa.source[edge]] + symbols[dfa.symbol[edge]])
    pairs = np.stack([dfa.target[others], dfa.states + np.arange(len(others))], axis=1)
    if dfa.states == 1 and not len(pairs):
        pairs = np.zeros((1, 2), int)  # says nothing, but a set with `equiv` is read as a sufficient one
    examples: list[Example | Examples] = [
        Examples(accept(x), objects={String: Objects.of(words, np.flatnonzero(dfa.accepting)[:, None].tolist())}),
        Examples(equiv(x, y), objects={String: Objects.of(words, pairs.tolist())}),
    ]
    if dfa.states > 1:
        examples.append(Example(~equiv(x, y), {String: words[: dfa.states]}))
    return [part for part in examples if isinstance(part, Example) or len(part)]


def check_sufficient(examples: Data, language: DFA | str) -> Sufficiency:
    """Whether examples meet the conditions under which right completion gives a language.

    Call a string live if some continuation of it is in the language. Call a class a convergence if more than one way
    enters it, counting each transition and, for the start class, the empty string, which always counts as live. The
    positive strings are those of the `accept` and `equiv` examples.

    - 1: Every example is true under all groundings, and the positive strings are live.
    - 2a: Each accepting class has an `accept` example.
    - 2b: For each transition from D on a into a convergence, some string of Da is positive, and so is every prefix of a
      positive string that lies in Da.
    - 2c: If the start class is a convergence, the empty string is positive.
    - 3: The `equiv` examples connect all positive strings that share a class.
    - 4: For every two distinct live classes, some `not equiv` example has a string of each.

    Right completion then gives the canonical automaton, also with further true examples. That automaton embeds in the
    canonical automaton of every other solution, so the language is the least solution, though perhaps not the only one.
    Property tests check both claims, which are not proved.

    Section 4.1 of the paper on template algebras lacks 2c. `accept("a")` meets its conditions for `a*` and yields {a},
    against its Lemmas 4.4 and 4.7 and Theorem 4.9. The paper also asks for one true grounding where `opt = min` needs
    all, asks needlessly for live strings in negative examples, and embeds into any automaton of another solution. No
    language satisfies its Figure 1.

    Args:
        examples: Examples of `accept`, `equiv` and their negations.
        language: A DFA or a regular expression.

    >>> check_sufficient(Example(accept(x), {String: ["a"]}), "a*").condition
    '2c'
    """
    return next(_failures(Facts.of(examples), _canonical(language)), Sufficiency())


def _failures(facts: Facts, dfa: DFA) -> Iterator[Sufficiency]:
    """Each check relies on those before it."""
    entering, state, positive = _tree(dfa)[0], dfa.run(facts.words), facts.words_in(ACCEPT, SAME)

    def word_of(end: int) -> Word:
        codes = []
        while end:
            codes.append(dfa.symbol[entering[end]])
            end = dfa.source[entering[end]]
        return spell(codes[::-1], dfa.alphabet)

    for fact in facts.false_in(dfa):
        yield Sufficiency("1", f"example {facts.example[fact]} ({facts.text(fact)}) is false")
    for word in positive[state[positive] < 0]:
        where = f"{show(facts.words[word])} in example {facts.example[facts.fact_of[word]]}"
        yield Sufficiency("1", f"{where} is not live: no continuation of it is accepted")
    for end in np.setdiff1d(np.flatnonzero(dfa.accepting), state[facts.words_in(ACCEPT)]):
        yield Sufficiency("2a", f"no `accept` example is in the class of {show(word_of(end))}")

    tree = Completion.of(facts)
    converges = np.bincount(np.append(dfa.target, 0), minlength=dfa.states) > 1
    listed = np.zeros(len(tree.parent), bool)
    listed[tree.node[positive]] = True
    prefixes = np.flatnonzero(tree.below(positive)[1:]) + 1
    table, state_of, alphabet = dfa.transitions, {0: 0}, facts.words.alphabet
    taken = set()
    for node, parent, code in zip(
        *(a.tolist() for a in (prefixes, tree.parent[prefixes], tree.symbol[prefixes])), strict=True
    ):
        state_of[node] = table[state_of[parent]][alphabet[code]]
        taken.add((state_of[parent], alphabet[code]))
        if converges[state_of[node]] and not listed[node]:
            prefix = f"the prefix {show(_spelled(tree, node))} enters a convergence"
            yield Sufficiency("2b", f"{prefix}, but is in no positive example of its own")
    for edge in np.flatnonzero(converges[dfa.target]):
        if (dfa.source[edge], symbol := dfa.alphabet[dfa.symbol[edge]]) not in taken:
            step = f"the transition on {symbol!r} from the class of {show(word_of(dfa.source[edge]))}"
            yield Sufficiency("2b", f"no string of a positive example ends with {step}, which enters a convergence")
    if converges[0] and not listed[0]:
        yield Sufficiency("2c", "the start class is a convergence, but the empty string is in no positive example")

    left, right = (tree.node[words] for words in facts.equated())
    seeds = tree.node[positive[np.unique(state[positive], return_index=True)[1]]]
    joined = reach(np.append(left, right), np.append(right, left), len(listed), seeds)
    for word in positive[~np.isin(tree.node[positive], joined)]:
        pair = f"{show(facts.words[positive[state[positive] == state[word]][0]])} and {show(facts.words[word])}"
        yield Sufficiency("3", f"{pair} are in one class, but no chain of `equiv` examples joins them")

    if undistinguished := undistinguished_states(facts, state, dfa.states):
        pair = " and ".join(show(word_of(end)) for end in undistinguished)
        yield Sufficiency("4", f"no `not equiv` example has a string of each of the classes of {pair}")


def _canonical(language: DFA | str) -> DFA:
    if not isinstance(language, DFA | str):
        raise InputError(f"the language is a DFA or a regular expression, not a {type(language).__name__}")
    return (DFA.from_regex(language) if isinstance(language, str) else language).minimize()


def _tree(dfa: DFA) -> tuple[np.ndarray, np.ndarray]:
    """For each state of a canonical automaton, its breadth-first transition (-1 for the start) and its depth."""
    targets, firsts = np.unique(dfa.target, return_index=True)
    entering, depth = np.append(-1, firsts[targets > 0]), [0]
    for parent in dfa.source[entering[1:]].tolist():
        depth.append(depth[parent] + 1)
    return entering, np.array(depth)


def _spelled(tree: Completion, node: int) -> Word:
    codes = []
    while node:
        codes.append(tree.symbol[node])
        node = tree.parent[node]
    return spell(codes[::-1], tree.facts.words.alphabet)
