import pickle
import random
import signal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from algebra import Example, InputError, Interrupted, reference
from instantiations.regular import (
    DFA,
    Contradiction,
    Mealy,
    Moore,
    agrees,
    automaton,
    fit,
    learn,
    load,
    machine_task,
    observed,
    read_dot,
    respond,
    x,
)
from instantiations.regular.automata.machines import from_dot
from tests.regular.drawn import all_words

WORDS = all_words("ab", 7)
ODD = ['a"b', "x/y", " pad ", "{p|q}", "<i>", "a->b", "&amp;", "back\\n", "label", "__start0", "two\nlines", "é"]

pytestmark = pytest.mark.filterwarnings("ignore::algebra.DoubtWarning")


def drawn(kind, generator, states, density=1.0, inputs="ab", outputs=("0", "1", "2")):
    table = {s: {a: generator.randrange(states) for a in inputs if generator.random() < density} for s in range(states)}
    if kind is Moore:
        return Moore(table, 0, {state: generator.choice(outputs) for state in table}, inputs)
    return Mealy(
        {s: {a: (generator.choice(outputs), to) for a, to in row.items()} for s, row in table.items()}, 0, inputs
    )


def by_definition(machine, word):
    """The outputs, with a mark where the machine cannot follow."""
    state, outputs, table = 0, [], machine.transitions
    for symbol in word:
        step = table.get(state, {}).get(symbol)
        if step is not None and isinstance(machine, Moore):
            step = machine.state_outputs[step], step
        output, state = step or ("lost", None)
        outputs.append(output)
    return machine.initial_output, *outputs


kinds, randoms = st.sampled_from([Mealy, Moore]), st.randoms(use_true_random=True)


@settings(max_examples=40)
@given(kinds, randoms)
def test_machines_run_minimise_and_compare_as_defined(kind, generator):
    one, other = (drawn(kind, generator, generator.randint(1, 3), 0.85, outputs=("0", "0", "1", None)) for _ in "12")
    behaviour = [by_definition(one, word) for word in WORDS]
    assert one.run(WORDS) == [tuple(None if o == "lost" else o for o in outputs[1:]) for outputs in behaviour]
    minimal = one.minimize()
    assert [by_definition(minimal, word) for word in WORDS] == behaviour and minimal == one
    assert hash(minimal) == hash(one) and minimal.minimize().states == minimal.states <= one.states
    differing = [word for word, outputs in zip(WORDS, behaviour, strict=True) if by_definition(other, word) != outputs]
    found = one.differing_input(other)
    assert (one == other) == (not differing) == (found is None)
    assert found is None or (found in differing and len(found) == len(differing[0]))
    namespace = {}
    exec(one.to_python("answer"), namespace)
    assert list(map(namespace["answer"], WORDS)) == one.run(WORDS)


def test_equivalent_states_are_joined():
    assert Mealy({0: {"a": ("x", 1)}, 1: {"a": ("x", 0)}}, 0).minimize().transitions == {0: {"a": ("x", 0)}}
    assert Moore({0: {"a": 1}, 1: {"a": 1}}, 0, {0: "x", 1: "y"}).minimize().states == 2


@pytest.mark.parametrize("kind", [Mealy, Moore])
def test_any_text_survives_dot_files_and_pickles(kind, tmp_path):
    machine = drawn(kind, random.Random(0), 12, 0.1, ODD, [*ODD, None])
    machine.save(tmp_path / "model")
    copies = [from_dot(machine.to_dot(dialect)) for dialect in ("aalpy", "learnlib")]
    for copy in (*copies, load(tmp_path / "model"), pickle.loads(pickle.dumps(load(tmp_path / "model")))):
        assert isinstance(copy, kind) and copy.alphabet == machine.alphabet and copy._steps() == machine._steps()
    with pytest.raises(AttributeError, match="immutable"):
        machine.states = 1


@pytest.mark.parametrize("kind", [DFA, Mealy, Moore])
def test_aalpy_reads_our_dot_and_we_read_its(kind, tmp_path):
    utils = pytest.importorskip("aalpy.utils")
    inputs = ["open", "label", "ACK(V,V,0)"]
    ours = DFA.from_regex("<open>(<label>|<ACK(V,V,0)>)*").complete()
    if kind is not DFA:
        ours = drawn(kind, random.Random(1), 4, inputs=inputs, outputs=["ok", "Alert & Closed", "a / b"])
    (tmp_path / "ours.dot").write_text(ours.to_dot())
    theirs = utils.load_automaton_from_file(tmp_path / "ours.dot", ours.kind)
    word = random.Random(0).choices(inputs, k=30)
    expected = [word[: n + 1] in ours for n in range(30)] if kind is DFA else list(ours(word))
    assert theirs.execute_sequence(theirs.initial_state, word) == expected
    assert kind.from_dot(utils.save_automaton_to_file(theirs, file_type="string")) == ours


def test_the_forms_of_learnlib_and_flexfringe():
    begin = "digraph { __start0 -> s; "
    assert from_dot(begin + 's -> s [label="a / b"] }')("a") == ("b",)
    assert from_dot(begin + "s -> s [label=<a | b<br />x / y>] }")("ab") == ("x / y", "x / y")
    assert from_dot(begin + 's [label="0 / dark"]; s -> s [label=a] }').initial_output == "dark"
    counted = 'digraph { I -> 0; 0 [label="0 #5\\nfin: 0:2 , \\n path: 1:3 , "]; 1 [label="1 fin: 0:0 , 1:3 , "]; '
    assert DFA.from_dot(counted + '0 -> 1 [label="a "]; 1 -> 0 [label="a\\n3"] }') == DFA.from_regex("a(aa)*")
    assert not DFA.from_dot(begin + "comment=dfa; s -> s [label=a] }").accepting.any()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("s -> s [label=a]", "no state is marked as accepting"),
        ('s [label="0 / dark"]; s -> s [label=a]', "Moore machine, not a DFA"),
        ('s [shape=doublecircle]; s -> s [label="a/b"]', "could be a DFA or a Mealy"),
        ('s [shape=doublecircle]; s -> s [label="( / push(x)"]; s -> s [label=a]', "pushdown"),
        ('s -> s [label="a:0.5"]', "probabilistic"),
        ('s [label="fin: 0:1 , 1:2"]', "unclear whether s accepts"),
        ("s [shape=doubleoctagon]", "unclear whether s accepts"),
    ],
)
def test_a_graph_that_is_not_clearly_a_dfa_is_refused(body, message):
    with pytest.raises(InputError, match=message):
        DFA.from_dot(f"digraph {{ __start0 -> s; {body} }}")


def walks(machine, count, generator, longest=12):
    inputs = [generator.choices(machine.alphabet, k=generator.randint(0, longest)) for _ in range(count)]
    return inputs, machine.run(inputs)


@pytest.mark.parametrize("method", [None, "rpni", "edsm", "search"])
@pytest.mark.parametrize("kind", [Mealy, Moore])
def test_a_machine_is_recovered(kind, method, tmp_path):
    target = drawn(kind, random.Random(3), 6, inputs="abc")
    inputs, outputs = walks(target, 300, random.Random(0))
    model = fit(inputs, [(target.initial_output, *row) for row in outputs], kind=target.kind, method=method)
    assert model == target and model.states == target.minimize().states and not model.doubts
    model.save(tmp_path / "model")
    assert load(tmp_path / "model").predict(inputs) == outputs


@settings(max_examples=40)
@given(kinds, st.sampled_from([None, "rpni", "edsm"]), randoms)
def test_every_known_output_is_kept(kind, method, generator):
    inputs, outputs = walks(drawn(kind, generator, 8, inputs="abc"), 12, generator)
    seen = [[output if generator.random() < 0.8 else None for output in row] for row in outputs]
    if any(map(any, seen)):
        examples = [
            Example(agrees(respond(x), observed), pin={x: i, observed: o}) for i, o in zip(inputs, seen, strict=True)
        ]
        result = machine_task(kind.kind, method).fit(examples)
        assert reference.total(result.task, examples, result.algebra) and isinstance(automaton(result), kind)


def test_two_outputs_for_one_history_are_named():
    with pytest.raises(Contradiction, match=r"2 inputs 'ab'.*\n.*trace 0: output 'y'\n.*trace 2: output 'z'"):
        fit(["abb", "b", "ab"], ["xyy", "x", "xz"], kind="mealy")
    with pytest.raises(InputError, match="only a Moore machine"):
        fit(["a"], ["xy"], kind="mealy")
    with pytest.raises(InputError, match="example 0 has 3 inputs and 1 outputs"):
        fit(["abc"], ["x"], kind="moore")


def test_a_stopped_search_resumes_to_the_same_machine(tmp_path, monkeypatch):
    data = walks(drawn(Mealy, random.Random(2), 12), 12, random.Random(0))
    options = {"kind": "mealy", "method": "search", "checkpoint": tmp_path / "state"}
    whole = fit(*data, **options)
    with monkeypatch.context() as patch:
        patch.setattr("instantiations.regular.traces.cautious.CautiousMerger.improved", interrupting)
        with pytest.raises(Interrupted) as stop:
            fit(*data, **options)
    assert stop.value.result.predict(data[0]) == data[1] and stop.value.result.doubts[0].kind == "unfinished"
    assert fit(*data, resume=True, **options).transitions == whole.transitions and not list(tmp_path.iterdir())


def interrupting(self, best, *_):
    signal.raise_signal(signal.SIGINT)
    return best


def test_a_users_score_decides_the_merges():
    target = drawn(Mealy, random.Random(3), 5, inputs="abc")
    inputs, outputs = walks(target, 40, random.Random(0))

    def agreeing(merge):
        assert merge.labels.shape == merge.weights.shape
        count = sum(red is not None and red == blue for red, blue in merge.labels)
        assert count == merge.evidence
        return count

    scored, plain = (fit(inputs, outputs, kind="mealy", **how) for how in ({"score": agreeing}, {"method": "edsm"}))
    assert scored.transitions == plain.transitions
    assert learn(["a", "ab", "b"], [1, 0, 1], score=lambda merge: None).states == 4
    with pytest.raises(InputError, match="score is a number"):
        learn(["a", "b"], [1, 1], score=lambda merge: "good")


def test_a_published_protocol_is_learned(data):
    target = read_dot(data / "traces/protocols/mosquitto__two_client_will_retain.dot")
    generator = random.Random(5)
    model, (inputs, outputs) = fit(*walks(target, 3000, generator, 30), kind="mealy"), walks(target, 500, generator, 30)
    assert sum(map(tuple.__eq__, model.predict(inputs), outputs)) > 470
