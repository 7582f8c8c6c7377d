"""Regular languages: learn an automaton from labelled words, or from what is known of its Nerode congruence."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from instantiations.regular.abbadingo import random_problem
    from instantiations.regular.automata.dfa import DFA
    from instantiations.regular.clashes import Contradiction
    from instantiations.regular.completion import right_completion
    from instantiations.regular.family import RegularLanguages, filling
    from instantiations.regular.formats import read_dfa, read_examples, read_words, write_examples
    from instantiations.regular.learning import automaton, learn, load
    from instantiations.regular.sufficient import Sufficiency, check_sufficient, sufficient_examples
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

_MODULES = (
    "automata.dfa",
    "template",
    "family",
    "learning",
    "completion",
    "clashes",
    "sufficient",
    "formats",
    "abbadingo",
)


def __getattr__(name: str) -> Any:
    """Names load at first use, so that `talg --help` does not wait for numpy."""
    for module in _MODULES if name in __all__ else ():
        if name in (names := vars(import_module(f"{__name__}.{module}"))):
            return globals().setdefault(name, names[name])
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
