"""Rules mean their least fixed point: as Booleans, as degrees of truth, and over the worlds of classifiers."""

import itertools
import math
import pickle

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from algebra import (
    Algebra,
    Bool,
    Choice,
    Examples,
    InputError,
    Lifted,
    LimitError,
    Neural,
    Seq,
    Sort,
    Table,
    Task,
    Truth,
    Var,
    count,
    each,
    equal,
    exists,
    reference,
)
from algebra.engine.corpus import Corpus
from algebra.engine.evaluator import Evaluator

Node, Thing = Sort("Node", range(3)), Sort("Thing")
a, b, c, s = (Var(name, Node) for name in "abcs")
RULES = [
    "p[a, b] :- edge[a, b].",
    "p[a, c] :- p[a, b], edge[b, c].",
    "p[a, c] :- edge[a, b] & p[b, c].",
    "p[a, c] :- p[a, b], p[b, c].",
    "p[a, b] :- p[b, a].",
    "p[a, b] :- q[a], q[b], a < b.",
    "p[a, b] :- p[a + 1, b - 1], edge[b, b].",
    "p[a, a] :- exists b. edge[a, b] & p[b, 0].",
    "q[a] :- p[0, a], ~r[a].",
    "q[a] :- forall b. edge[a, b] -> q[b].",
    "q[a + 1] :- q[a], edge[a, a].",
    "q[a] :- ~p[a, a].",
    "r[a] :- edge[a, b], ~edge[b, a].",
    "r[b] :- r[a], edge[a, b].",
]
QUERIES = ["p[0, 2]", "p[s, 1] & ~q[s]", "q[2] | r[s]", "exists a. p[a, s] & q[a]"]
FREE = [(0, 1), (1, 2), (2, 1), (1, 0), (1, 1), (2, 0)]  # the edges that may be there


class Looked:
    """A network that looks its output up."""

    def __init__(self, table, random):
        self.table, self.random, self.source = table, random, self

    def outputs(self, symbol, columns):
        return {symbol.name: self.table[tuple(torch.as_tensor(np.asarray(column)) for column in columns)]}

    def __call__(self, *args):
        return self.table[args].item()


def program(rules, result=Bool, logic="godel", sort=Node):
    A = Algebra(logic=logic)
    A.hole("edge", [sort, sort], result, Neural(nn.Identity()))
    for name, arity in (("p", 2), ("q", 1), ("r", 1)):
        A.predicate(name, [sort] * arity, result)
    A.rules("p[a, b] :- edge[a, b], a < b. q[a] :- edge[1, a]. r[a] :- edge[a, a].")
    for rule in rules:
        try:
            A.rules(rule)
        except InputError as error:
            assert "not stratified" in str(error)
    return A


def values(A, instance, examples):
    return Evaluator(Task(A), instance, Corpus(Task(A), examples)).run().values


programs = st.lists(st.sampled_from(RULES), min_size=1, max_size=5, unique=True)


@settings(max_examples=8, derandomize=True, deadline=None)
@given(programs, st.sampled_from(QUERIES))
def test_a_probability_is_that_of_the_worlds_in_which_the_fact_is_derived(rules, query):
    A, chances = program(rules), torch.zeros(3, 3, dtype=torch.float64)
    for number, edge in enumerate(FREE[:5]):
        chances[edge] = 0.2 + 0.15 * number
    examples = Examples(A.parse(query, [s, a]), {s: [0, 2]}, {Node: [[0, 1, 2], [1]]})
    expected = np.zeros(2)
    for present in itertools.product([False, True], repeat=5):
        world = dict(zip(FREE, present, strict=False))
        instance = A.fill(edge=lambda i, j, world=world: world.get((i, j), False))
        derived = [reference.total(Task(A), example, instance) for example in examples]
        assert values(A, instance, examples).tolist() == derived
        expected += np.array(derived) * math.prod(
            float(chances[e] if held else 1 - chances[e]) for e, held in world.items()
        )
    soft = A.fill(edge=Looked(torch.stack([1 - chances, chances], dim=-1).log(), True))
    assert values(A, soft, examples).exp().numpy() == pytest.approx(expected)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from([*RULES, "q[a] :- q[b] | p[a, b], edge[a, b]."]), min_size=1, max_size=5, unique=True),
    st.sampled_from(QUERIES),
    st.sampled_from(["godel", "product", "lukasiewicz"]),
    st.sampled_from([Node, Thing]),
    st.integers(0, 1000),
)
def test_degrees_of_truth_are_those_of_the_reference(rules, query, logic, sort, seed):
    A = program(rules, Truth, logic, sort)
    table = torch.tensor(
        np.random.default_rng(seed).choice([0, 0.25, 0.625, 0.875, 1], (3, 3)), requires_grad=seed % 2 == 0
    )
    instance, start = A.fill(edge=Looked(table, False)), Var("s", sort)
    examples = Examples(A.parse(query, [start, Var("a", sort)]), {start: [0, 2]}, {sort: [[0, 1, 2], [2, 1, 2, 0]]})
    expected = [reference.total(Task(A), example, instance) for example in examples]
    assert values(A, instance, examples).tolist() == pytest.approx(expected, abs=1e-9)


def test_the_gradient_of_a_degree_follows_the_best_path():
    A = program(RULES[:2], Truth, "product")
    table = torch.tensor([[0, 0.5, 0.1], [0.9, 0, 0.8], [0, 0.9, 0]], requires_grad=True)
    values(A, A.fill(edge=Looked(table, False)), Examples(A.symbols["p"](s, 2), {s: [0]})).sum().backward()
    assert table.grad.numpy() == pytest.approx(np.array([[0, 0.8, 0], [0, 0, 0.5], [0, 0, 0]]))


def grid(side, recursion):
    A, Cell = Algebra(), Sort("Cell", range(side * side))
    pairs = list(nx.convert_node_labels_to_integers(nx.grid_2d_graph(side, side)).edges)
    edges = Var("edges", Seq(Bool, len(pairs)))
    link, path = (A.predicate(name, [Cell, Cell], given=[edges]) for name in ("link", "path"))
    for edge, (i, j) in zip(edges, pairs, strict=True):
        A.rule(link(i, j), edge)
    A.rules(f"link[a, b] :- link[b, a]. path[a, b] :- link[a, b]. path[a, c] :- {recursion}.")
    return A, path, len(pairs)


@pytest.mark.parametrize("recursion", ["path[a, b], link[b, c]", "link[a, b], path[b, c]", "path[a, b], path[b, c]"])
@pytest.mark.parametrize(("side", "published"), [(3, 0.277100), (5, 0.152046)])
def test_corner_to_corner_reachability(side, published, recursion):
    A, path, edges = grid(side, recursion)
    layer = Lifted(A, path(0, side * side - 1))
    found = layer.log_prob(torch.zeros(2, edges, 2), torch.tensor([True, False])).exp()
    assert found.tolist() == pytest.approx([published, 1 - published], abs=1e-6)
    assert layer.exact


def test_rules_past_the_limit_are_refused_or_sampled(monkeypatch):
    monkeypatch.setattr("algebra.engine.decisions.MAX_CREATED", -1)
    A, path, edges = grid(3, "path[a, b], link[b, c]")
    with pytest.raises(LimitError, match="the decision diagram of the rules is past the limit"):
        Lifted(A, path(0, 8), method="exact").log_prob(torch.zeros(1, edges, 2), torch.tensor([True]))
    layer = Lifted(A, path(0, 8))
    assert layer.log_prob(torch.zeros(1, edges, 2), torch.tensor([True])).exp().item() == pytest.approx(0.277, abs=0.1)
    assert not layer.exact


def test_a_layer_notices_a_rule_that_is_added_later():
    A, path, edges = grid(2, "path[a, b], link[b, c]")
    layer, arguments = Lifted(A, path(0, 3)), (torch.zeros(1, edges, 2), torch.tensor([True]))
    assert layer.log_prob(*arguments).exp().item() == pytest.approx(7 / 16)
    A.rules("link[0, 1].")
    assert layer.log_prob(*arguments).exp().item() == pytest.approx(10 / 16)


def test_a_layer_answers_every_question_about_a_number_of_facts():
    A, path, edges = grid(2, "path[a, b], link[b, c]")
    layer = Lifted(A, count(each(path, 0, [1, 2, 3])))
    assert layer.log_prob(torch.zeros(4, edges, 2), torch.arange(4)).exp().mul(16).tolist() == pytest.approx(
        [4, 4, 3, 5]
    )
    assert layer.most_probable(torch.tensor([[[0.0, 1.0]] * edges]), torch.tensor([0])).sum() == 2


def test_a_grammar_over_a_classifier_with_an_instance_that_repeats():
    A, Position, Sign = Algebra(), Sort("Position", range(7)), Sort("Sign", "()x")
    xs, y = Var("xs", Seq(Thing)), Var("y", Bool)
    A.hole("sign", [Thing], Sign, Neural(nn.Identity()))
    A.predicate("balanced", [Position, Position], given=[xs])
    A.rules("""
        balanced[i, i].
        balanced[i, k] :- balanced[i + 1, j], sign[xs[i]] = "(", sign[xs[j]] = ")", balanced[j + 1, k].
    """)
    logits = torch.tensor(np.random.default_rng(0).normal(size=(4, 3)))
    words = [[0, 1, 2, 3], [0, 1], [0, 0, 1, 2], [], [3], [2, 1, 3, 0]]
    examples = Examples(A.parse("balanced[0, length_of[xs]] = y", [xs, y]), {xs: words, y: [True] * 4 + [False] * 2})
    expected = np.zeros(len(words))
    for signs in itertools.product(range(3), repeat=4):
        texts = ["".join("()x"[signs[thing]] for thing in word) for word in words]
        right = [
            (text in ("", "()", "()()", "(())")) == label for text, label in zip(texts, examples.pin[y], strict=True)
        ]
        expected += np.array(right) * logits.softmax(1)[range(4), signs].prod().item()
    assert values(A, A.fill(sign=Looked(logits, True)), examples).exp().numpy() == pytest.approx(expected)
    assert values(A, A.fill(sign=lambda thing: "()()"[thing]), examples).tolist() == [
        True,
        True,
        False,
        True,
        True,
        True,
    ]


def test_an_edge_classifier_is_learned_from_connectivity_among_objects():
    rng, A, Point = np.random.default_rng(0), Algebra(), Sort("Point")
    torch.manual_seed(0)

    class Near(nn.Module):
        def __init__(self):
            super().__init__()
            self.line = nn.Linear(1, 1)

        def forward(self, p, q):
            return self.line((p - q).abs())

    near, path = A.hole("near", [Point, Point], Bool, Neural(Near())), A.predicate("path", [Point, Point])
    A.rules("path[a, b] :- near[a, b]. path[a, c] :- path[a, b], near[b, c].")
    scenes = [np.sort(rng.uniform(0, 3, rng.integers(2, 5)))[:, None] for _ in range(120)]
    p, q, y = Var("p", Point), Var("q", Point), Var("y", Bool)
    pin = {p: [x[0] for x in scenes], q: [x[-1] for x in scenes], y: [bool(np.diff(x[:, 0]).max() < 1) for x in scenes]}
    result = Task(A).fit(Examples(equal(path(p, q), y), pin, {Point: scenes}), epochs=20, learning_rate=0.5, starts=1)
    assert result.predict(near(p, q), {p: np.zeros((2, 1)), q: np.array([[0.7], [1.4]])}).tolist() == [True, False]


def test_a_choice_in_a_body_is_found_and_the_algebra_can_be_pickled():
    A, y = Algebra(), Var("y", Bool)
    step = A.hole("step", [Node, Node], Bool, Choice({"same": int.__eq__, "up": int.__lt__, "down": int.__gt__}))
    path = A.predicate("path", [Node, Node])
    A.rule(path(a, b), step(a, b))
    result = Task(A).fit(
        Examples(equal(exists(c, path(s, c)), y), {s: [0, 2], y: [True, False]}, {Node: [[0, 1, 2]] * 2})
    )
    assert result.chosen == {"step": "up"}
    assert pickle.loads(pickle.dumps(result.algebra))["path"](0, 1)


def test_a_table_in_a_recursion_is_solved():
    A, y, links = Algebra(), Var("y", Bool), {(0, 1), (1, 0), (1, 2)}
    A.hole("edge", [Node, Node], Bool, Table({(2, node): False for node in range(3)}))
    path = A.predicate("p", [Node, Node])
    A.rules(" ".join(RULES[:2]))
    pairs = list(itertools.product(range(3), repeat=2))
    closure = nx.transitive_closure(nx.DiGraph(links))
    columns = {a: [i for i, _ in pairs], b: [j for _, j in pairs], y: [closure.has_edge(*pair) for pair in pairs]}
    result = Task(A).fit(Examples(equal(path(a, b), y), columns), ties=True)
    assert result.value == 1 and result.optimal
    assert len(result.ties) == 12  # with or without each of two loops, and node 2 is entered from 0, from 1 or both


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("q[a] :- p[a, a].\nr[a] :- q[a].\nq[a] :- ~r[a].", "not stratified.*line 3"),
        ("q[a] :- count[[q[0], q[1]]] = 1.", "not stratified.*line 1"),
        ("q[a] :- r[a].\nq[a] :- p[a].", "p takes 2 arguments.*line 2"),
        ("q[a] :- r[a].\n\nq[7].", "7 is not a value of sort Node.*line 3"),
        ("q[a] :- r[a]\nq[0].", "unexpected 'q' at line 2"),
        ("q[a] :- r[a]", "ends too early, at line 1"),
        ("q[a] :- not r[a].", "negation is written ~"),
        ("edge[a, a].", "unknown predicate 'edge'.*line 1"),
        ("q[a] :- a.", "a condition is a truth value.*line 1"),
    ],
)
def test_a_wrong_rule_is_named_by_its_line_and_adds_nothing(text, message):
    A = program([])
    before = dict(A.program)
    with pytest.raises(InputError, match=message):
        A.rules(text)
    assert A.program == before


def test_a_sort_of_positions_that_is_too_short_is_refused():
    A, flags = Algebra(), Var("flags", Seq(Bool))
    some = A.predicate("some", [], given=[flags])
    A.rule(some, flags[a])
    with pytest.raises(InputError, match=r"example 1: flags has 4 elements, but flags.a. reads only the first 3"):
        Task(A).value(Examples(some(), {flags: [[True], [False, False, False, True]]}))


def test_missing_objects_and_unknown_ones_are_refused():
    A, x = program([], sort=Thing), Var("x", Thing)
    instance, term = A.fill(edge=lambda i, j: True), A.symbols["q"](x)
    with pytest.raises(InputError, match="no objects of it are listed"):
        Task(A).value(Examples(term, {x: [1]}), instance)
    with pytest.raises(InputError, match="example 1: q is asked about 5"):
        Task(A).value(Examples(term, {x: [1, 5]}, {Thing: [[1], [1]]}), instance)
