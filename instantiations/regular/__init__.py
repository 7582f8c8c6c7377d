"""Regular languages: learn an automaton from labelled words, or from what is known of its Nerode congruence."""

from typing import TYPE_CHECKING

from instantiations.common.exports import lazy

if TYPE_CHECKING:
    from instantiations.regular.automata.abbadingo import random_problem
    from instantiations.regular.automata.dfa import DFA
    from instantiations.regular.completion.clashes import Contradiction
    from instantiations.regular.completion.prefix_tree import right_completion
    from instantiations.regular.completion.sufficient import Sufficiency, check_sufficient, sufficient_examples
    from instantiations.regular.formats import read_dfa, read_examples, read_words, write_examples
    from instantiations.regular.merging.family import RegularLanguages, filling
    from instantiations.regular.model import automaton, learn, load
    from instantiations.regular.template import String, accept, equiv, task, x, y

__all__ = [
    "DFA",
    "Contradiction",
    "RegularLanguages",
    "String",
    "Sufficiency",
    "accept",
    "automaton",
    "check_sufficient",
    "equiv",
    "filling",
    "learn",
    "load",
    "random_problem",
    "read_dfa",
    "read_examples",
    "read_words",
    "right_completion",
    "sufficient_examples",
    "task",
    "write_examples",
    "x",
    "y",
]

_MODULES = {
    "automata.abbadingo": ["random_problem"],
    "automata.dfa": ["DFA"],
    "completion.clashes": ["Contradiction"],
    "completion.prefix_tree": ["right_completion"],
    "merging.family": ["RegularLanguages", "filling"],
    "formats": ["read_dfa", "read_examples", "read_words", "write_examples"],
    "model": ["automaton", "learn", "load"],
    "completion.sufficient": ["Sufficiency", "check_sufficient", "sufficient_examples"],
    "template": ["String", "accept", "equiv", "task", "x", "y"],
}
__getattr__ = lazy(globals(), _MODULES)
