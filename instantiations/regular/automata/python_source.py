"""Automata as the source of a Python function that needs no library. Users' text enters it only through `repr`."""

import keyword
from collections.abc import Mapping, Sequence

from algebra import InputError

_ACCEPTOR = '''def {name}(word):
    """Whether the automaton accepts a string, or a list of symbols."""
    state = 0
    for symbol in word:
        state = {table}[state].get(str(symbol))
        if state is None:
            return False
    return state in {marks}
'''

_TRANSDUCER = '''def {name}(inputs):
    """The machine's output after each input, or None where it is unknown."""
    state, outputs = 0, []
    for symbol in inputs:
        output, state = (None, None) if state is None else {table}[state].get(str(symbol), (None, None))
        outputs.append(output)
    return tuple(outputs)
'''

_SCORER = '''def {name}(trace):
    """The natural logarithm of a trace's probability."""
    from math import inf, log

    total, belief = 0.0, {{state: row[0] for state, row in enumerate({marks}) if row[0]}}
    for symbol in [*map(str, trace), None]:
        escaped = sum(mass * {marks}[state][2] for state, mass in belief.items())
        belief[len({table}) - 1] = belief.get(len({table}) - 1, 0.0) + escaped
        if symbol is None:
            ending = sum(mass * {marks}[state][1] for state, mass in belief.items())
            return total + log(ending) if ending else -inf
        following = {{}}
        for state, mass in belief.items():
            for target, probability in {table}[state].get(symbol, ()):
                following[target] = following.get(target, 0.0) + mass * probability
        step = sum(following.values())
        if not step:
            return -inf
        total, belief = total + log(step), {{state: mass / step for state, mass in following.items()}}
'''


def acceptor(name: str, successors: Mapping[int, Mapping[str, int]], accepting: Sequence[int]) -> str:
    """The source for a DFA, from each state's successors and the accepting states."""
    return _source(_ACCEPTOR, name, successors, f"frozenset({list(accepting)!r})")


def transducer(name: str, steps: Mapping[int, Mapping[str, tuple[str | None, int]]]) -> str:
    """The source for a machine with outputs, from each state's outputs and successors."""
    return _source(_TRANSDUCER, name, steps, None)


def scorer(name: str, steps: Mapping[int, Mapping[str, object]], states: Sequence[Sequence[float]]) -> str:
    """The source for a probabilistic automaton. Each state has its probabilities to start, to stop and to escape."""
    return _source(_SCORER, name, steps, _listed(states))


def _source(function: str, name: str, rows: Mapping[int, object], marks: str | None) -> str:
    if not isinstance(name, str) or not name.isidentifier() or keyword.iskeyword(name):
        raise InputError(f"{name!r} cannot be the name of a Python function")
    names = {"table": f"_{name.upper()}_TRANSITIONS", "marks": f"_{name.upper()}_STATES"}
    constants = [f"{names['table']} = {_listed(list(rows.values()))}"]
    if marks is not None:
        constants.append(f"{names['marks']} = {marks}")
    return "\n".join(constants) + "\n\n\n" + function.format(name=name, **names)


def _listed(rows: Sequence[object]) -> str:
    return "[\n" + "".join(f"    {row!r},\n" for row in rows) + "]"
