"""A few anchors choose among the relabellings that the other examples leave open."""

import numpy as np
import pytest
import torch
from torch import nn

from algebra import Algebra, Bool, Choice, Example, Examples, Neural, Sort, Task, Var, equal

pytestmark = pytest.mark.filterwarnings("ignore::algebra.DoubtWarning")
Point, Number = Sort("Point"), Sort("Number")
x, y, s = Var("x", Point), Var("y", Point), Var("s", Number)
QUICK = {"epochs": 6, "learning_rate": 0.05}


def game(sort, operator, modules, family=None):
    """Pairs labelled by the operator, with one hole or one for each side. Returns the task, them and the classes."""
    rng, values, algebra = np.random.default_rng(0), list(sort.carrier), Algebra()
    looks, hidden = 2 * np.eye(len(values), 8), rng.integers(len(values), size=(2, 320))
    points = looks[hidden] + 0.1 * rng.normal(size=(2, 320, 8))
    holes = [algebra.hole(f"see{n}", [Point], sort, Neural(module)) for n, module in enumerate(modules)]
    combine = (algebra.hole if family else algebra.define)("combine", [sort, sort], Number, family or operator)
    labels = [operator(values[a], values[b]) for a, b in hidden.T]
    pairs = Examples(equal(combine(holes[0](x), holes[-1](y)), s), {x: points[0], y: points[1], s: labels})
    return Task(algebra), pairs, looks


def anchor(task, point, label):
    return Example(equal(task.algebra.symbols["see0"](x), label), pin={x: point})


def perceptron(outputs, *last):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, outputs), *last)


@pytest.mark.parametrize("label", range(5))
def test_a_lone_anchor_chooses_each_of_five_rotations(label, tmp_path):
    task, pairs, looks = game(Sort("Hand", range(5)), lambda a, b: (a - b) % 5, [perceptron(5)])
    looks[0, 7] = 0.8  # a mark by which the anchor could be learned by heart
    task.fit([pairs, anchor(task, looks[0], label)], starts=2, **QUICK).save(tmp_path / "model")
    result = task.load(tmp_path / "model")
    assert result.algebra["see0"](2 * np.eye(5, 8)).tolist() == [(n + label) % 5 for n in range(5)]
    assert result.value == 1 and result.notes["anchor_certainty"] > 0.9


@pytest.mark.parametrize("label", [False, True])
def test_a_single_logit_changes_its_sign(label):
    task, pairs, looks = game(Bool, lambda a, b: int(a != b), [perceptron(1)])
    result = task.fit([pairs, anchor(task, looks[0], label)], starts=1, **QUICK)
    assert result.algebra["see0"](looks).tolist() == [label, not label] and "anchor_certainty" in result.notes


@pytest.mark.parametrize("label", [1, 2])
def test_an_anchor_of_one_network_renames_another(label):
    task, pairs, looks = game(Sort("Hand", range(3)), lambda a, b: (a + b) % 3, [perceptron(3), perceptron(3)])
    result = task.fit([pairs, anchor(task, looks[0], label)], starts=2, **QUICK)
    assert "anchor_certainty" in result.notes
    for hole, shift in (("see0", label), ("see1", -label)):
        assert result.algebra[hole](looks).tolist() == [(n + shift) % 3 for n in range(3)]


@pytest.mark.parametrize(("label", "chosen"), [(0, "a - b"), (2, "b - a")])
def test_an_anchor_chooses_between_mirrored_operators(label, chosen):
    rivals = {"a - b": lambda a, b: a - b, "b - a": lambda a, b: b - a}
    task, pairs, looks = game(Sort("Hand", range(3)), rivals["a - b"], [perceptron(3)], Choice(rivals))
    assert task.fit([pairs, anchor(task, looks[0], label)], starts=2, **QUICK).chosen["combine"] == chosen


def test_an_unclear_anchor_is_reported():
    task, pairs, looks = game(Sort("Bit", range(2)), lambda a, b: a ^ b, [perceptron(2)])
    unclear = [anchor(task, looks[0], 0), anchor(task, looks[0], 1)]
    assert task.fit([pairs, *unclear], starts=1, **QUICK).notes["anchor_certainty"] == pytest.approx(0.5, abs=0.01)


def test_anchors_are_trained_on_at_once_if_nothing_is_open_or_no_layer_can_be_reordered():
    class Scaled(nn.Module):
        def forward(self, logits):
            return logits * torch.tensor([1.0, 2.0, 3.0])

    for operator, module in ((lambda a, b: a + b, perceptron(3)), (lambda a, b: (a - b) % 3, perceptron(3, Scaled()))):
        (task, pairs, looks), seen = game(Sort("Hand", range(3)), operator, [module]), []
        loss = lambda values, rows, seen=seen: seen.append(rows) or -values  # noqa: E731
        result = task.fit([pairs, anchor(task, looks[0], 0)], epochs=1, starts=1, loss=loss)
        assert "anchor_certainty" not in result.notes and all(320 in rows for rows in seen[-5:])


def test_a_fit_that_is_stopped_at_every_step_ends_the_same(tmp_path):
    task, pairs, looks = game(Sort("Hand", range(3)), lambda a, b: (a - b) % 3, [perceptron(3)])
    examples = [pairs, anchor(task, looks[0], 1)]
    options = {"epochs": 3, "batch_size": 128, "learning_rate": 0.05, "starts": 2, "validation": examples}
    whole = task.fit(examples, **options)
    while not (part := task.fit(examples, seconds=0, checkpoint=tmp_path / "c", resume=True, **options)).notes[
        "finished"
    ]:
        pass
    assert (part.history, part.notes) == (whole.history, whole.notes)
    assert np.array_equal(*(own.algebra["see0"].probabilities(looks) for own in (part, whole)))


def test_anchors_choose_among_more_relabellings_than_can_be_listed():
    module = nn.Linear(8, 8)
    module.weight.data = 6 * torch.eye(8)[np.random.default_rng(0).permutation(8)]
    task, pairs, looks = game(Sort("Face", range(8)), lambda a, b: int(a == b), [module])
    result = task.fit([pairs, *(anchor(task, looks[label], label) for label in range(7))], epochs=2, starts=1)
    assert result.algebra["see0"](looks).tolist() == list(range(8)) and not result.doubts
