"""Plans that are built from a decision diagram answer as enumeration does."""

import itertools
import math

import numpy as np
import pytest
import torch

from algebra import Algebra, Bool, InputError, LimitError, Sort, Var, equal
from algebra.engine.probability import diagrams
from algebra.engine.probability.circuit import Circuit
from algebra.engine.probability.inference import Query
from algebra.engine.probability.methods import choose
from algebra.engine.probability.nodes import Observed
from algebra.engine.probability.plan import Plan
from algebra.engine.probability.planner import exact_plan

BITS = a, b, c, d, unused = [Var(name, Bool) for name in "abcde"]
SEEN = Var("seen", Bool)
CONDITION = equal((a & b) | (~a & c & d), SEEN)
OBSERVED = Observed((), SEEN, candidates=False)
TABLES = [[0, 1]], [[0, 0], [1, 2]], [[1, 0], [1, 1], [2, 2]], [[0, 1], [0, 0], [1, 1]]
TRANSITIONS, RESULTS = list(map(np.array, TABLES)), np.array([False, True])


def from_diagram(query):
    circuit = Circuit(query.inputs)
    last = diagrams.read(circuit, TRANSITIONS, [circuit.register(node) for node in query.inputs[:4]])
    return Plan(query, circuit, circuit.observe(last, RESULTS, OBSERVED))


def from_nodes(query):
    node = diagrams.as_node(TRANSITIONS, query.inputs[:4], RESULTS)
    query.translation.nodes[CONDITION.args[0]] = node
    return exact_plan(query)


@pytest.mark.parametrize("build", [from_diagram, from_nodes, choose])
@pytest.mark.parametrize("compiled", [True, False])
def test_every_question_equals_enumeration(build, compiled):
    plan = build(Query(Algebra(), CONDITION, BITS, None, compiled=compiled))
    logits = torch.randn(2, 5, 2, dtype=torch.double, generator=torch.Generator().manual_seed(0))
    known = {SEEN: np.array([False, True])}
    samples = plan.sample(logits, known, 4000, seed=0)
    for row, p in enumerate(logits.softmax(-1).numpy()):
        worlds = [w for w in itertools.product([0, 1], repeat=5) if (w[1] if w[0] else w[2] and w[3]) == row]
        weights = np.array([p[range(5), world].prod() for world in worlds])
        marginals = weights @ np.array(worlds) / weights.sum()
        assert plan.log_prob(logits, known)[row].item() == pytest.approx(math.log(weights.sum()))
        assert plan.marginals(logits, known)[row, 1::2] == pytest.approx(marginals)
        assert samples[:, row].mean(axis=0) == pytest.approx(marginals, abs=0.04)
        assert set(map(tuple, samples[:, row].tolist())) <= set(worlds)
        assert plan.count(logits, known)[row] == len(worlds)
        ranked = np.array(worlds)[np.argsort(-weights)].tolist()
        assert plan.most_probable(logits, known, 32).positions[row].tolist() == ranked + [[-1] * 5] * (32 - len(worlds))


def test_little_effort_refuses_what_full_effort_plans():
    algebra, Wide = Algebra(), Sort("Wide", range(100))
    x, y = Var("x", Wide), Var("y", Wide)
    query = Query(
        algebra, algebra.define("coprime", [Wide, Wide], Bool, lambda m, n: math.gcd(m, n) == 1)(x, y), [x, y], None
    )
    with pytest.raises(LimitError, match="the table of coprime"):
        exact_plan(query, effort=0.001)
    assert choose(query, "exact").exact
    with pytest.raises(InputError, match="did you mean 'exact'"):
        choose(query, "exakt")
