from pathlib import Path

import numpy as np
import pytest
import torch

from algebra import Example, InputError, reference
from instantiations import scenes
from instantiations.scenes.network import Thing
from instantiations.scenes.template import Object

STORED = Path(__file__).parent / "stored"
WORDS = "\n".join(f"{v.upper()} -> color[{v}] | shape[{v}] | shiny[{v}]" for v in "xyz")


def test_the_literal_objective_collapses_and_the_default_does_not(world):
    descriptions, unseen = scenes.describe(world(64), 6, groups=False), world(30, seed=1)
    literal = scenes.fit(descriptions, objective="paper", epochs=30)
    assert literal.result.value > 0.99
    assert all((truths > 0.5).all() for truths in literal.predict(descriptions.objects).values())
    assert "says the same of every object" in literal.result.notes["warnings"][0]
    default = scenes.fit(descriptions, epochs=30)
    assert scenes.score(default, unseen, 0)["balanced_accuracy"] > 0.97
    assert not default.result.notes["warnings"]


def test_groups_and_relations_are_learned(world, model):
    assert min(scenes.score(model, world(30, seed=1), 3).values()) > 0.95
    said = model.predict(world(1)[0].objects)
    assert said["red"] + said["green"] + said["blue"] == pytest.approx(1, abs=1e-5)


def test_a_relation_never_seen_between_an_object_and_itself_is_false_there(world, model):
    scene = world(1, seed=3)[0]
    assert not model.truth(scene.objects, scene.positions)["left"].diagonal().any()
    found = model.ground("(red[x] | ~red[x]) & ~exists z. left[z, x]", scene.objects, scene.positions)
    assert found.assignment == {"x": scene.positions.argmin()}


@pytest.mark.parametrize(
    ("rules", "false", "logic"),
    [
        ("D -> X & ~X & Y | (X | X) & X & ~Y | X & (X -> X) & Y", 0, "lukasiewicz"),
        ("D -> (forall z. Z -> Z) | X & X & ~(exists z. Z & Z) | (exists z. Z & Z)", 0.3, "product"),
        ("D -> X & X | X & ~X", 1, "godel"),
    ],
)
def test_other_connectives_and_false_descriptions(world, rules, false, logic):
    descriptions = scenes.describe(world(80), 6, grammar=f"{rules}\n{WORDS}", false=false, groups=False)
    result = (model := scenes.fit(descriptions, logic=logic, epochs=36)).result
    assert scenes.score(model, world(30, seed=1), 0)["balanced_accuracy"] > 0.93
    things = Thing.column(descriptions.objects, descriptions.positions)
    for number in range(0, len(descriptions), 100):
        example = Example(descriptions.terms[number], {Object: things[list(descriptions.examples[number].objects)]})
        assert result.task.algebra.logic == logic
        assert result.values[number] == pytest.approx(reference.total(result.task, example, result.algebra), abs=1e-4)


def test_an_encoder_of_ones_own_is_copied_runs_once_a_step_and_loads_again(world, tmp_path):
    calls = []

    class Encoder(torch.nn.Linear):
        def forward(self, objects):
            calls.append(self.training and torch.is_grad_enabled())
            return super().forward(objects)

    encoder, descriptions = Encoder(8, 12), scenes.describe(world(8), 12, relations=True)
    before = encoder.weight.clone()
    model = scenes.fit(descriptions, encoder=encoder, epochs=5)
    assert sum(calls) == 5
    assert torch.equal(encoder.weight, before)
    model.save(tmp_path / "own")
    with pytest.raises(InputError, match="an encoder of its own"):
        scenes.load(tmp_path / "own")
    again = scenes.load(tmp_path / "own", Encoder(8, 12))
    assert np.array_equal(again.predict(descriptions.objects)["red"], model.predict(descriptions.objects)["red"])
    with pytest.raises(InputError, match=r"encoder must turn a batch of objects \[2, 8\]"):
        scenes.fit(descriptions, encoder=Encoder(5, 12))


def test_the_seed_fixes_the_run(world):
    descriptions, state = scenes.describe(world(10), 3), torch.get_rng_state()
    first, again, other = (scenes.fit(descriptions, epochs=2, seed=seed).result.value for seed in (1, 1, 2))
    assert first == again != other
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("shape", [(9, 12, 3), (3, 8, 8), (7, 7), (130, 70, 1), (2, 3)])
def test_objects_of_any_shape_and_pixels_on_either_scale(shape):
    objects = np.random.default_rng(0).integers(0, 256, (3, *shape), np.uint8)
    examples = [("a[x] & on[x, y]", [0, 1]), ("b[x]", [2], False), ("forall z. a[z]", [])]
    model = scenes.fit(scenes.Descriptions(objects, examples), epochs=2)
    for other in (objects.astype(float), objects / 255 if len(objects[0].flat) > 6 else objects.tolist()):
        assert model.predict(other)["a"] == pytest.approx(model.predict(objects)["a"], abs=1e-4)
    assert model.predict(objects[:0])["a"].shape == (0,)


@pytest.mark.parametrize(("brightest", "kind"), [(20, float), (16, float), (16, np.uint8)])
def test_a_dim_crop_reads_the_same_alone_or_in_another_type(brightest, kind):
    objects = np.random.default_rng(0).integers(0, 15, (3, 8, 8))
    objects[2, 0, 0] = brightest
    model = scenes.fit(scenes.Descriptions(objects.astype(kind), [("a[x]", [0, 1]), ("b[x]", [2])]), epochs=1)
    for other in (float, np.uint8):
        expected = model.predict(objects.astype(kind))["a"][:1]
        assert model.predict(objects[:1].astype(other))["a"] == pytest.approx(expected, abs=1e-5)


def test_a_stored_model_predicts_as_it_did():
    model, stored = scenes.load(STORED / "vectors.model"), np.load(STORED / "vectors.npz")
    for name, table in model.truth(stored["objects"], stored["positions"]).items():
        assert table == pytest.approx(stored[name], abs=1e-4)


def test_what_a_model_cannot_read_is_named(world, model):
    scene = world(1)[0]
    with pytest.raises(InputError, match=r"reads objects \[N, 8\]"):
        model.predict(scene.objects[:, :5])
    with pytest.raises(InputError, match=r"need positions \[N, 1\], but none are given"):
        model.ground("left[x, y]", scene.objects)
    with pytest.raises(InputError, match=r"more variables \(x, y\) than its scene has objects \(1\)"):
        model.ground("red[x] & red[y]", scene.objects[:1])
