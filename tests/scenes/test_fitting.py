import signal
from pathlib import Path

import numpy as np
import pandas
import pytest
import torch

from algebra import DoubtWarning, Example, InputError, Interrupted, reference
from instantiations import scenes
from instantiations.scenes.template import Object, Thing

STORED = Path(__file__).parent / "stored"
pytestmark = pytest.mark.filterwarnings("ignore::algebra.DoubtWarning")
WORDS = "\n".join(f"{v.upper()} -> color[{v}] | shape[{v}] | shiny[{v}]" for v in "xyz")


def test_the_literal_objective_collapses_and_the_default_does_not(world):
    descriptions, unseen = scenes.describe(world(64), 6, groups=False), world(30, seed=1)
    literal = scenes.fit(descriptions, objective="paper", epochs=30)
    assert literal.result.value > 0.99
    assert all((truths > 0.5).all() for truths in literal.predict(descriptions.objects).values())
    assert [doubt.kind for doubt in literal.doubts] == ["constant"]
    default = scenes.fit(descriptions, epochs=30)
    assert scenes.score(default, unseen, 0)["balanced_accuracy"] > 0.97
    assert not default.doubts


def test_groups_and_relations_are_learned(world, model):
    assert min(scenes.score(model, world(30, seed=1), 3).values()) > 0.95
    said = model.predict(world(1)[0].objects)
    assert said["red"] + said["green"] + said["blue"] == pytest.approx(1, abs=1e-5)


def test_an_asymmetric_relation_is_false_of_an_object_and_itself(world, model):
    scene = world(1, seed=3)[0]
    assert not model.truth(scene.objects, scene.positions)["left"].diagonal().any()
    found = model.ground("(red[x] | ~red[x]) & ~exists z. left[z, x]", scene.objects, scene.positions)
    assert found.assignment == {"x": scene.positions.argmin()}


def test_another_relation_may_hold_of_an_object_and_itself(world):
    known = scenes.Annotated(list(world(80)), {}, ["alike"])
    for scene in known:
        color = np.argmax([scene.facts[word] for word in ("red", "green", "blue")], axis=0)
        scene.facts["alike"] = color[:, None] == color
    model = scenes.fit(
        scenes.describe(known, 4, grammar="D -> alike[x, y] & red[x] | alike[x, y]", false=0.5), epochs=40
    )
    assert all((model.truth(scene.objects, scene.positions)["alike"].diagonal() > 0.5).all() for scene in known[:10])


def ranked(levels, count=120):
    """Scenes with one strict and one non-strict order, on two numbers with so many levels."""
    rng, found = np.random.default_rng(0), []
    for _ in range(count):
        kinds, ranks = rng.permutation(7)[:4], rng.integers(levels, size=(4, 2)).astype(np.float32)
        facts = {word: kinds == number for number, word in enumerate("abcdefg")}
        facts.update(at_most=ranks[:, None, 0] <= ranks[:, 0], below=ranks[:, None, 1] < ranks[:, 1])
        found.append(scenes.Scene(np.eye(7)[kinds], ranks, facts))
    return scenes.Annotated(found, {"kind": list("abcdefg")}, ["at_most", "below"])


def test_an_order_with_many_levels_is_strict_or_not_as_its_descriptions_show():
    known = ranked(16)
    model = scenes.fit(scenes.describe(known, 10, relations=True), epochs=12)
    for scene in known[:10]:
        tables = model.truth(scene.objects, scene.positions)
        assert tables["at_most"].diagonal().min() > 0.5 > tables["below"].diagonal().max()


def test_an_order_without_ties_needs_a_declaration(tmp_path):
    known = ranked(10**6, 60)
    said, scene = scenes.describe(known, 10, relations=True), known[0]
    least = "(a[x] | ~a[x]) & forall z. at_most[x, z]"
    with pytest.warns(DoubtWarning, match="rests on at_most being false of an object and itself"):
        scenes.fit(said, epochs=20).ground(least, scene.objects, scene.positions)
    declared = {"at_most": True, "below": False}
    said = scenes.Descriptions(said.objects, said.examples, said.groups, said.positions, reflexive=declared)
    scenes.write_examples(said, tmp_path / "said.json")
    tables = scenes.fit(tmp_path / "said.json", epochs=1).truth(scene.objects, scene.positions)
    assert tables["at_most"].diagonal().all() and not tables["below"].diagonal().any()


def test_data_frames_are_read_by_their_columns():
    frame = pandas.DataFrame({"hue": [0.0, 1.0, 0.2], "weight": [5.0, 1.0, 2.0]})
    said = pandas.DataFrame({"formula": ["red[x]", "~red[x]"], "objects": [[0], [1, 2]]})
    descriptions = scenes.Descriptions(frame, said)
    model = scenes.fit(descriptions, epochs=2, validation=descriptions)
    assert np.array_equal(model.predict(frame[["weight", "hue"]])["red"], model.predict(frame.to_numpy())["red"])
    with pytest.raises(InputError, match="lack the columns 'hue'"):
        model.predict(frame[["weight"]])
    with pytest.raises(InputError, match="count the rows of objects or follow its index"):
        scenes.Descriptions(frame[::-1], said)


def test_validation_that_would_be_misread_is_refused():
    pandas = pytest.importorskip("pandas")
    said, crops = [("red[x] & left[x, y]", [0, 1])], np.arange(384).reshape(2, 8, 8, 3) % 256
    frame = pandas.DataFrame({"hue": [0.0, 1.0], "weight": [5.0, 1.0]})
    for objects, others, positions, message in [
        (np.eye(2), np.eye(3), None, r"reads objects \[N, 2\]"),
        (np.eye(2), np.eye(2), np.eye(2), r"reads positions \[N, 2\]"),
        (crops, crops / 255, None, "multiply by 255"),
        (frame, frame[["weight", "hue"]], None, "need the columns 'hue', 'weight'"),
    ]:
        with pytest.raises(InputError, match=f"validation: .*{message}"):
            scenes.fit(
                scenes.Descriptions(objects, said, None, positions), validation=scenes.Descriptions(others, said)
            )


def test_words_that_no_description_uses_are_doubted():
    groups = {"color": ["red", "green", "blue"], "size": ["big", "small"]}
    model = scenes.fit(
        scenes.Descriptions(np.eye(2), 3 * [("red[x] & big[x]", [0]), ("~red[x]", [1])], groups), epochs=1
    )
    assert "no description uses green, blue," in model.doubts[-1]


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
        truth = reference.total(result.task, example, result.algebra)
        assert result.values[number] == pytest.approx(
            truth if descriptions.examples[number].holds else 1 - truth, abs=1e-4
        )
    assert result.value == pytest.approx(result.values.mean()) and result.value > 0.8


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
def test_the_same_numbers_read_alike_in_any_dtype_and_batch(shape, tmp_path):
    objects = np.random.default_rng(0).integers(0, 256, (3, *shape), np.uint8)
    objects[0] //= 128
    examples = [("a[x] & on[x, y]", [0, 1]), ("b[x]", [2], False), ("forall z. a[z]", [])]
    model, from_floats = (scenes.fit(scenes.Descriptions(o, examples), epochs=2) for o in (objects, objects * 1.0))
    assert model.network.augment == (shape == (9, 12, 3))
    model.save(tmp_path / "model")
    expected = model.predict(objects)["a"]
    for other in (model, from_floats, scenes.load(tmp_path / "model")):
        for same in (objects.astype(float), objects[:1].astype(np.int32), objects[:1].astype(np.float32).tolist()):
            assert other.predict(same)["a"] == pytest.approx(expected[: len(same)], abs=1e-4)
    assert model.predict(objects[:0])["a"].shape == (0,)


@pytest.mark.parametrize(("fitted", "given", "remedy"), [(1, 255, "multiply by 255"), (255, 1, "divide by 255")])
def test_crops_on_the_other_scale_are_refused(fitted, given, remedy):
    objects = np.random.default_rng(0).integers(0, 256, (2, 8, 8, 3))
    model = scenes.fit(scenes.Descriptions(objects / fitted, [("a[x]", [0]), ("b[x]", [1])]), epochs=1)
    with pytest.raises(InputError, match=f"row 0: .*{remedy}"):
        model.predict(objects / given)


def test_fit_and_predict_take_the_same_files(world, clevr_file, tmp_path):
    scenes.write_examples(descriptions := scenes.describe(world(4), 2), path := tmp_path / "said.json")
    model = scenes.fit(path, epochs=1)
    for same in (path, str(path), descriptions, world(4), tmp_path / "said.objects.npy"):
        assert np.array_equal(model.predict(same)["red"], model.probabilities(descriptions.objects)["red"])
    assert scenes.fit(clevr_file, images=tmp_path, epochs=1).predict(clevr_file, tmp_path)["red"].shape == (2,)


def test_ctrl_c_and_seconds_leave_a_model_with_a_doubt(world):
    descriptions = scenes.describe(world(8), 4, relations=True)
    with pytest.raises(Interrupted) as stop:
        scenes.fit(descriptions, callbacks=[lambda trainer: trainer.step == 1 and signal.raise_signal(signal.SIGINT)])
    for model in (stop.value.result, scenes.fit(descriptions, seconds=0)):
        assert model.doubts[0].kind == "unfinished" and model.predict(descriptions)["red"].shape


def test_a_stored_model_of_crops_still_takes_either_scale():
    model, crops = (
        scenes.load(STORED / "crops.model"),
        np.random.default_rng(0).integers(0, 256, (2, 8, 8, 3), np.uint8),
    )
    for same in (crops / 255, crops * 1.0):
        assert model.predict(same)["red"] == pytest.approx(model.predict(crops)["red"], abs=1e-5)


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


def test_a_false_description_with_many_variables_is_searched():
    many = " & ".join(f"a[x{n}]" for n in range(3)) + " & " + " & ".join(f"b[y{n}]" for n in range(5))
    said = [(many, range(10), False), (many, range(10, 20)), ("a[x]", [0, 1])]
    model = scenes.fit(scenes.Descriptions(np.eye(20), said), epochs=1)
    assert model.result.values[0] == pytest.approx(1 - model.ground(many, np.eye(20)[:10]).value, abs=1e-5)
