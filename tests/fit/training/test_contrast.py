import numpy as np
import pytest
import torch
from torch import nn

from algebra import (
    Algebra,
    Bool,
    DoubtWarning,
    Example,
    Examples,
    InputError,
    Neural,
    OperatorError,
    Sort,
    Task,
    Truth,
    Var,
    exists,
    reference,
)

Thing = Sort("Thing")
x, y = Var("x", Thing), Var("y", Thing)
WORDS = ["red", "green", "blue", "cube", "ball"]
GROUPS = [WORDS[:3], WORDS[3:]]


class Words(nn.Module):
    def __init__(self, squash=True):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(6, 16), nn.ReLU(), nn.Linear(16, 5), *[nn.Sigmoid()][:squash])

    def forward(self, things):
        return dict(zip(WORDS, self.layers(things).unbind(-1), strict=True))


def world(scenes, seed=0):
    """The looks `[scenes, 3, 6]` of some objects, and their facts `[scenes, 3, 5]`."""
    rng = np.random.default_rng(seed)
    facts = np.dstack([np.eye(len(group))[rng.integers(len(group), size=(scenes, 3))] for group in GROUPS])
    return facts @ np.random.default_rng(9).normal(size=(5, 6)) + 0.05 * rng.normal(size=(scenes, 3, 6)), facts > 0


def described(family=None, result=Truth, scenes=200):
    """Each scene is said to have an object of some colour and shape."""
    torch.manual_seed(0)
    algebra, (looks, facts) = Algebra(), world(scenes)
    holes = [algebra.hole(word, [Thing], result, family or Neural(nn.Linear(6, 1))) for word in WORDS]
    pairs = [np.flatnonzero(first) for first in facts[:, 0]]
    examples = [Example(holes[a](x) & holes[b](x), {Thing: scene}) for (a, b), scene in zip(pairs, looks, strict=True)]
    return Task(algebra), examples


def accuracy(result):
    looks, facts = (part.reshape(150, -1) for part in world(50, seed=1))
    return np.mean((np.array([result.algebra[word](looks) for word in WORDS]).T > 0.5) == facts)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_positive_descriptions_collapse_and_the_doubt_names_the_cure():
    task, examples = described(Neural(Words()))
    with pytest.warns(DoubtWarning, match="same of every object for ball, blue.*`contrast`"):
        result = task.fit(examples, epochs=20, learning_rate=0.03)
    assert result.value > 0.99 and accuracy(result) < 0.5


@pytest.mark.parametrize("kind", ["truths", "groups", "classifiers"])
def test_contrast_learns_from_them(kind, tmp_path):
    family = {"truths": Neural(Words()), "groups": Neural(Words(squash=False), exclusive=GROUPS)}.get(kind)
    task, examples = described(family, Truth if family else Bool)
    result = task.fit(examples, contrast=True, epochs=25, learning_rate=0.05, validation=examples[:64])
    assert accuracy(result) > 0.97 and not result.doubts
    assert result.values[:3] == pytest.approx(
        [reference.total(task, e, result.algebra) for e in examples[:3]], abs=1e-5
    )
    result.save(tmp_path / "model")
    looks, loaded = world(1)[0][0], task.load(tmp_path / "model").algebra
    assert np.array_equal(loaded["red"](looks), result.algebra["red"](looks))
    if kind == "groups":
        assert sum(loaded[word](looks) for word in GROUPS[0]) == pytest.approx(1, abs=1e-5)


def test_the_loss_is_its_formula_with_pins_a_denial_and_a_scene_that_is_too_small():
    algebra, shift = Algebra(), Var("shift", Thing)
    red = algebra.hole("red", [Thing], Truth, Neural(nn.Sequential(nn.Linear(1, 1), nn.Sigmoid())))
    scenes = [[[0.0], [1.0]], [[2.0], [-1.0], [3.0]], [[-2.0]]]
    said = [(red(x) & ~red(y), {}), (red(x) & red(shift), {shift: [4.0]}), (~exists(x, red(x)), {})]
    examples = [Example(term, {Thing: scene}, pin) for (term, pin), scene in zip(said, scenes, strict=True)]
    loss = Task(algebra).loss(examples, contrast=0.5).eval()
    instance = loss.result().algebra
    instance.logic = "product"

    def truth(number, scene):
        return reference.total(Task(instance), Example(said[number][0], {Thing: scenes[scene]}, said[number][1]))

    for number, rivals in enumerate([[0, 1], [0, 1, 2], []]):
        mean = np.mean([truth(number, scene) for scene in rivals] or 1)
        assert loss([number]).item() == pytest.approx(0.5 * np.log(mean) - np.log(truth(number, number)), abs=1e-5)


def test_what_cannot_be_contrasted_or_exclusive_is_named():
    task, examples = described(Neural(Words()), scenes=4)
    red = task.algebra.symbols["red"]
    with pytest.warns(DoubtWarning, match="nothing was contrasted"):
        task.fit(examples[:1], contrast=True, epochs=1)
    for call, message in [
        (lambda: task.fit(Examples(red(x), {x: np.eye(6)}), contrast=True), "no example has `objects`"),
        (lambda: Task(task.algebra, goal="min").fit(examples, contrast=True), 'goal="max"'),
        (lambda: task.fit(examples, contrast=2), "a weight from 0 to 1"),
        (lambda: Neural(Words(), exclusive=WORDS), "groups of two names or more"),
        (lambda: Neural(Words(), exclusive=[WORDS, WORDS[:2]]), "red stands twice"),
        (lambda: described(Neural(Words(), exclusive=[["red", "gren"]]))[0].fit(examples), "did you mean 'green'"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
    with pytest.raises(OperatorError, match="must return logits; remove its sigmoid"):
        described(Neural(Words(), exclusive=GROUPS))[0].fit(examples)
