"""A user's module is trained as it was given, on the numbers that were given, or else it is refused."""

import collections
import functools
import operator

import numpy as np
import pytest
import torch
from torch import nn

from algebra import Algebra, Bool, Choice, Examples, InputError, Neural, OperatorError, Seq, Task, Var, equal
from tests.fit.training.small import (
    CLASSES,
    POINTS,
    QUICK,
    STILL,
    Digit,
    Number,
    Point,
    label,
    labelled,
    paired,
    perceptron,
    read,
    reader,
    s,
    x,
)

pytestmark = pytest.mark.filterwarnings(
    "ignore::algebra.DoubtWarning", "ignore::FutureWarning", "ignore::DeprecationWarning"
)
RAW = POINTS[0] * [300, 0.002, 40, 1] + [1000, 0, 1960, 0]


class Around(nn.Module):
    """Calls `function(layers, inputs)`."""

    def __init__(self, function, layers=None):
        super().__init__()
        self.function, self.layers = function, perceptron() if layers is None else layers

    def forward(self, inputs):
        return self.function(self.layers, inputs)


def fit(module, points=POINTS[0], **options):
    task, examples = labelled(module, points)
    return task.fit(examples, **{**QUICK, **options})


@pytest.mark.parametrize("names", [("add", "mul"), ("mul", "add")])
def test_every_candidate_starts_from_the_module(names):
    task, examples = paired(operator.add, reader(), Choice({name: getattr(operator, name) for name in names}))
    result = task.fit(examples, **STILL)
    assert (result.chosen["op"], result.value) == ("add", 1)


def test_raw_inputs_change_no_function_before_the_first_step():
    module, rows = perceptron(), torch.tensor(RAW).float()
    result = fit(module, RAW, starts=1, **STILL)
    assert result.notes["start"] == "as given"
    assert torch.allclose(result.algebra["digit"].module(rows), module(rows), rtol=1e-4, atol=1e-2)


def test_a_module_that_suits_raw_inputs_beats_its_standardised_twin():
    module = reader()
    module.weight.data /= 200
    result = fit(module, 200 * POINTS[0], epochs=4, learning_rate=0.003)
    assert (result.notes["start"], result.value) == ("as given", 1)


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.jit.script(perceptron()),
        lambda: nn.Sequential(nn.utils.weight_norm(nn.Linear(4, 4)), nn.Tanh(), nn.Linear(4, 4)),
        lambda: nn.Sequential(nn.utils.parametrizations.weight_norm(nn.Linear(4, 4))),
        lambda: nn.Sequential(nn.LayerNorm(4), perceptron()),
        lambda: nn.Sequential(nn.Dropout(0.05), perceptron()),
    ],
)
def test_raw_inputs_are_scaled_ahead_of_a_layer_that_cannot_absorb_it(make, tmp_path):
    torch.manual_seed(0)
    task, examples = labelled(make(), RAW)
    result = task.fit(examples, **QUICK)
    assert (result.notes["start"], result.value) == ("standardised", 1)
    result.save(tmp_path / "model")
    module = task.load(tmp_path / "model").algebra["digit"].module
    assert module(torch.tensor(RAW).float()).argmax(1).tolist() == CLASSES[0].tolist()


def test_frozen_parts_keep_their_weights_and_statistics():
    trunk, head = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4)).requires_grad_(False), nn.Linear(4, 4)
    head.bias.requires_grad = False
    trained = fit(nn.Sequential(trunk, head), RAW, starts=2, epochs=2).algebra["digit"].module
    assert all(map(torch.equal, trained[0].state_dict().values(), trunk.state_dict().values()))
    assert torch.equal(trained[1].bias, head.bias) and not torch.equal(trained[1].weight, head.weight)


@pytest.mark.parametrize("fitted_on", [np.uint8, np.int64, np.float64])
def test_the_same_numbers_give_the_same_answer(fitted_on, tmp_path):
    counts = (20 * POINTS[0] + 10).astype(np.uint8)
    task, examples = labelled(perceptron(), counts.astype(fitted_on))
    result = task.fit(examples, epochs=3)
    result.save(tmp_path / "model")
    wanted = result.algebra["digit"].module(torch.tensor(counts).float()).softmax(1).detach().numpy()
    for digit in (result.algebra["digit"], task.load(tmp_path / "model").algebra["digit"]):
        for given in (counts, counts.astype(np.float32), counts.tolist(), torch.tensor(counts).long()):
            assert digit.probabilities(given) == pytest.approx(wanted, abs=1e-5)
        assert digit.probabilities(counts[7]) == pytest.approx(wanted[7], abs=1e-5)


def test_a_file_of_format_1_still_divides_bytes():
    family, (task, _) = Neural(reader()), labelled(reader())
    stored = {"shapes": {"digit": [[4]]}}, {name: value.numpy() for name, value in reader().state_dict().items()}
    digit = family.restore(task.algebra, [task.algebra.symbols["digit"]], stored)["digit"]
    assert digit.probabilities(np.uint8([51, 0, 0, 0])) == pytest.approx(digit.probabilities([0.2, 0, 0, 0]))


Output = collections.namedtuple("Output", ["hidden", "logits"])


@pytest.mark.parametrize(
    "function",
    [
        lambda layers, points: (layers(points), points.mean()),
        lambda layers, points: Output(points, layers(points)),
        lambda layers, points: {"logits": layers(points), "attention": None},
    ],
)
def test_auxiliary_outputs_are_ignored(function):
    assert fit(Around(function)).value == 1


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.Embedding(4, 4, sparse=True),
        lambda: torch.jit.script(nn.Embedding(4, 4)),
        lambda: Around(lambda layers, ids: layers(nn.functional.one_hot(ids, 4).float())),
    ],
)
def test_whole_numbers_reach_a_module_that_looks_them_up(make):
    digit = fit(make(), CLASSES[0].astype(np.uint8)).algebra["digit"]
    assert digit([0, 1, 2, 3]).tolist() == digit(np.arange(4.0)).tolist() == [0, 1, 2, 3]


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(4, 4)

    def forward(self, input_ids, attention_mask):
        return (self.embed(input_ids) * attention_mask[..., None]).sum(1)


@pytest.mark.parametrize("module", [Encoder(), Around(lambda layers, tokens: layers(**tokens), Encoder())])
def test_the_output_of_a_tokenizer_is_a_column(module):
    tokens = {"input_ids": CLASSES.T, "attention_mask": np.tile([1, 0], (192, 1))}
    digit = fit(module, tokens).algebra["digit"]
    assert digit(tokens).tolist() == CLASSES[0].tolist()
    assert digit({"input_ids": [2, 1], "attention_mask": [1, 0]}) == 2


def test_bfloat16_and_autocast():
    assert fit(perceptron().bfloat16()).value == 1
    with torch.autocast("cpu", torch.bfloat16):
        task, examples = paired(operator.add)
        assert read(task.fit(examples, **QUICK)) == [0, 1, 2, 3]


@pytest.mark.parametrize(("element", "width"), [(Bool, 4), (Bool, 8), (Digit, 16)])
def test_one_pass_gives_a_sequence(element, width):
    algebra, wanted = Algebra(), Var("wanted", Seq(element, 4))
    tags = algebra.hole("tags", [Point], wanted.sort, Neural(perceptron(outputs=width)))
    table = np.eye(4, dtype=bool) if element == Bool else (np.arange(4) + np.arange(4)[:, None]) % 4
    result = Task(algebra).fit(Examples(equal(tags(x), wanted), {x: POINTS[0], wanted: table[CLASSES[0]]}), **QUICK)
    assert result.value == 1 and result.notes["starts"] == 8
    assert result.algebra["tags"](np.eye(4)).tolist() == table.tolist()
    assert result.algebra["tags"](np.eye(4)[2]) == table[2].tolist()
    assert result.algebra["tags"].probabilities(np.eye(4)).shape == (4, 4, len(element.carrier))


def test_a_module_takes_a_sequence_of_labels_as_positions():
    algebra, pair = Algebra(), Var("pair", Seq(Digit, 2))
    module = nn.Sequential(nn.Embedding(4, 4), nn.Flatten(), nn.Linear(8, 4))
    first = algebra.hole("first", [pair.sort], Digit, Neural(module))
    result = Task(algebra).fit(Examples(equal(first(pair), label), {pair: CLASSES.T, label: CLASSES[0]}), **QUICK)
    assert result.value == 1 and result.algebra["first"]([3, 1]) == 3


@pytest.mark.parametrize(("last", "name"), [(nn.Sigmoid(), "sigmoid"), (nn.Softmax(1), "softmax")])
@pytest.mark.parametrize("outputs", [1, 2])
def test_probabilities_in_place_of_logits_are_refused(last, name, outputs):
    algebra = Algebra()
    test = algebra.hole("test", [Point], Bool, Neural(perceptron(last, outputs=outputs)))
    with pytest.raises(OperatorError, match=f"remove its {name}"):
        Task(algebra).fit(Examples(test(x), {x: POINTS[0]}))


def test_a_lambda_over_the_module_follows_it_into_the_copy(tmp_path):
    def build():
        module = Around(None, nn.Sequential(nn.Linear(4, 16).requires_grad_(False), nn.Linear(16, 4)))
        module.function = lambda layers, points: layers[1](module.layers[0](points))
        return module

    fit(build()).save(tmp_path / "model")
    assert read(labelled(build())[0].load(tmp_path / "model")) == [0, 1, 2, 3]


def test_a_copy_that_still_calls_the_original_is_refused():
    hidden = [perceptron()]
    with pytest.raises(InputError, match="weights that are not its own"):
        fit(Around(lambda layers, points: hidden[0](points), hidden[0]))
    assert hidden[0][0].weight.grad is None


def test_inference_mode_is_refused():
    task, examples = labelled(perceptron())
    with torch.inference_mode(), pytest.raises(InputError, match="inference_mode"):
        task.fit(examples)


@pytest.mark.parametrize("cut", [torch.Tensor.detach, torch.round])
def test_a_module_without_a_gradient_is_refused(cut):
    with pytest.raises(InputError, match="gives no gradient"):
        fit(Around(lambda layers, points: cut(layers(points))))


def test_a_candidate_that_rules_examples_out_loses_to_one_that_only_finds_them_unlikely():
    algebra, count = Algebra(), 24
    digit = algebra.hole("digit", [Point], Digit, Neural(perceptron()))
    f = algebra.hole("f", [Number], Number, Choice({"zero": lambda a: 0, "same": lambda a: a}))
    xs, classes = [Var(f"x{n}", Point) for n in range(count)], CLASSES.reshape(count, -1)
    ss = [Var(f"s{n}", Number) for n in range(count)]
    term = functools.reduce(operator.and_, (equal(f(digit(a)), b) for a, b in zip(xs, ss, strict=True)))
    examples = Examples(term, dict(zip(xs + ss, [*np.eye(4)[classes], *classes], strict=True)))
    result = Task(algebra).fit(examples, starts=1, **STILL)
    assert result.chosen["f"] == "same" and result.history[0]["loss"] > 30


def test_a_wrong_label_does_not_rule_out_the_true_candidate():
    task, examples = paired(operator.add, family=Choice({"mul": operator.mul, "add": operator.add}))
    examples.pin[s][5] = 9
    assert task.fit(examples, **QUICK).chosen["op"] == "add"


@pytest.mark.parametrize(("combine", "best"), [("max", 0.5), ("or", 0.5), (max, 0.5), ("sum", 0.1)])
def test_a_named_combine_trains_what_it_names(combine, best):
    algebra = Algebra()
    guess = algebra.hole("guess", [Point], Number, Neural(nn.Linear(1, 1)))
    error = algebra.define("error", [Number, Number], Number, lambda a, b: (a - b) ** 2)
    examples = Examples(error(guess(x), s), {x: np.ones((10, 1)), s: [0.0] * 9 + [1.0]})
    result = Task(algebra, combine=combine, goal="min").fit(examples, epochs=60, learning_rate=0.05)
    assert result.algebra["guess"]([1.0]) == pytest.approx(best, abs=0.03)


def test_a_fit_on_the_cpu_never_touches_cuda(monkeypatch):
    def touched(*arguments):
        raise AssertionError

    task, examples = labelled(perceptron(), RAW)
    for name in ("device_count", "is_available", "manual_seed", "manual_seed_all", "get_rng_state", "init"):
        monkeypatch.setattr(torch.cuda, name, touched)
    assert task.fit(examples, epochs=1).notes["finished"]
