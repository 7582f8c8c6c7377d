from .automata.abbadingo import random_problem as random_problem
from .automata.dfa import DFA as DFA
from .automata.machines import Mealy as Mealy, Moore as Moore
from .automata.probabilistic import ProbabilisticAutomaton as ProbabilisticAutomaton
from .completion.clashes import Contradiction as Contradiction
from .completion.prefix_tree import right_completion as right_completion
from .fitting import fit as fit, learn as learn
from .formats import (
    read_dfa as read_dfa,
    read_dot as read_dot,
    read_examples as read_examples,
    read_steps as read_steps,
    read_traces as read_traces,
    read_words as read_words,
    write_examples as write_examples,
)
from .merging.family import RegularLanguages as RegularLanguages, filling as filling
from .merging.scores import Merge as Merge
from .model import Model as Model, automaton as automaton, load as load
from .sufficient import (
    Sufficiency as Sufficiency,
    check_sufficient as check_sufficient,
    sufficient_examples as sufficient_examples,
)
from .template import (
    String as String,
    accept as accept,
    agrees as agrees,
    equiv as equiv,
    log_probability as log_probability,
    machine_task as machine_task,
    observed as observed,
    probabilistic_task as probabilistic_task,
    respond as respond,
    task as task,
    x as x,
    y as y,
)
from .traces.distributions import ProbabilisticAutomata as ProbabilisticAutomata
from .traces.transducers import Transducers as Transducers
