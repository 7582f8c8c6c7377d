"""Automata from examples: regular languages, machines with outputs, and distributions over traces."""

from typing import TYPE_CHECKING

from instantiations.common.exports import lazy

if TYPE_CHECKING:
    from instantiations.regular.automata.abbadingo import random_problem
    from instantiations.regular.automata.dfa import DFA
    from instantiations.regular.automata.machines import Mealy, Moore
    from instantiations.regular.automata.probabilistic import ProbabilisticAutomaton
    from instantiations.regular.completion.clashes import Contradiction
    from instantiations.regular.completion.prefix_tree import right_completion
    from instantiations.regular.fitting import fit, learn
    from instantiations.regular.formats import (
        read_dfa,
        read_dot,
        read_examples,
        read_steps,
        read_traces,
        read_words,
        write_examples,
    )
    from instantiations.regular.merging.family import RegularLanguages, filling
    from instantiations.regular.merging.scores import Merge
    from instantiations.regular.model import Model, automaton, load
    from instantiations.regular.sufficient import Sufficiency, check_sufficient, sufficient_examples
    from instantiations.regular.template import (
        String,
        accept,
        agrees,
        equiv,
        log_probability,
        machine_task,
        observed,
        probabilistic_task,
        respond,
        task,
        x,
        y,
    )
    from instantiations.regular.traces.distributions import ProbabilisticAutomata
    from instantiations.regular.traces.transducers import Transducers

__all__ = [
    "DFA",
    "Contradiction",
    "Mealy",
    "Merge",
    "Model",
    "Moore",
    "ProbabilisticAutomata",
    "ProbabilisticAutomaton",
    "RegularLanguages",
    "String",
    "Sufficiency",
    "Transducers",
    "accept",
    "agrees",
    "automaton",
    "check_sufficient",
    "equiv",
    "filling",
    "fit",
    "learn",
    "load",
    "log_probability",
    "machine_task",
    "observed",
    "probabilistic_task",
    "random_problem",
    "read_dfa",
    "read_dot",
    "read_examples",
    "read_steps",
    "read_traces",
    "read_words",
    "respond",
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
    "automata.machines": ["Mealy", "Moore"],
    "automata.probabilistic": ["ProbabilisticAutomaton"],
    "completion.clashes": ["Contradiction"],
    "completion.prefix_tree": ["right_completion"],
    "sufficient": ["Sufficiency", "check_sufficient", "sufficient_examples"],
    "fitting": ["fit", "learn"],
    "formats": ["read_dfa", "read_dot", "read_examples", "read_steps", "read_traces", "read_words", "write_examples"],
    "merging.family": ["RegularLanguages", "filling"],
    "merging.scores": ["Merge"],
    "model": ["Model", "automaton", "load"],
    "template": [
        "String",
        "accept",
        "agrees",
        "equiv",
        "log_probability",
        "machine_task",
        "observed",
        "probabilistic_task",
        "respond",
        "task",
        "x",
        "y",
    ],
    "traces.distributions": ["ProbabilisticAutomata"],
    "traces.transducers": ["Transducers"],
}
__getattr__ = lazy(globals(), _MODULES)
