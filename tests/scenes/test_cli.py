import csv
import json
import shlex

import numpy as np
import pytest
from PIL import Image

from instantiations import scenes
from instantiations.cli import main


@pytest.fixture
def talg(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(command):
        with pytest.raises(SystemExit) as stopped:
            main(["scenes", *shlex.split(command)])
        return stopped.value.code, *capsys.readouterr()

    return run


def test_demo(talg, tmp_path):
    status, out, err = talg("demo --epochs 5 --json --plot scene.png")
    assert (status, err) == (0, "")
    assert json.loads(out)["attribute_accuracy"] > 0.95
    assert (tmp_path / "scene.png").read_bytes().startswith(b"\x89PNG")


def test_fit_then_predict(talg, world):
    descriptions = scenes.describe(known := world(40), 5)
    scenes.write_examples(descriptions, "said.json")
    status, out, _ = talg("fit said.json --out m --epochs 40 --json")
    assert (status, json.loads(out)["agreement"]) == (0, 1)
    rows = list(csv.DictReader(talg("predict m said.objects.npy")[1].splitlines()))
    assert list(rows[0]) == ["red", "green", "blue", "cube", "ball"]
    assert [float(row["red"]) > 0.5 for row in rows] == [fact for scene in known for fact in scene.facts["red"]]
    assert (
        talg("fit said.json --out said.objects.npy")[2]
        == "error: cannot write said.objects.npy: it is also the input\n"
    )


def test_validation_is_scored_and_not_overwritten(talg, world):
    scenes.write_examples(scenes.describe(world(8), 3), "said.json")
    scenes.write_examples(scenes.describe(world(4, seed=1), 3), "other.json")
    assert talg("fit said.json --validation other.json --no-augment --epochs 2 --out m")[0] == 0
    assert "validation_loss" in scenes.load("m").result.history[-1]
    assert "also the input" in talg("fit said.json --validation other.json --out other.objects.npy")[2]


def test_ground(talg, world, model, tmp_path):
    scene = next(scene for scene in world(20, seed=5) if len(scene) == 4)
    model.save("m")
    np.save("o.npy", scene.objects)
    np.save("p.npy", scene.positions)
    status, out, _ = talg("ground m 'left[x, `$y_{$`]' o.npy --rows 3,1 --positions p.npy --json --plot g.svg")
    assert status == 0
    assert list(json.loads(out)["assignment"].values()) == ([1, 3] if scene.facts["left"][1, 3] else [3, 1])
    assert json.loads(out)["value"] > 0.5 and json.loads(out)["doubts"] == model.doubts
    assert "$y_{$" in (tmp_path / "g.svg").read_text()
    for command, message in {
        "m 'red[x] & grene[y]' o.npy": "unknown predicate 'grene'; did you mean 'green'? (at column 10",
        "m red[x] o.npy --rows 1,9": "--rows: there is no object 9",
        "m red[x] o.npy --scene 3": "--scene is for a CLEVR scene file",
        "o.npy red[x] o.npy": "is not a model",
    }.items():
        status, out, err = talg(f"ground {command}")
        assert (status, out, err.count("\n")) == (2, "", 1)
        assert message in err


def test_a_stopped_fit_resumes_to_the_same_model(talg, world, tmp_path):
    scenes.write_examples(descriptions := scenes.describe(world(12), 3, relations=True), "said.json")
    command = "fit said.json --epochs 3 --device cpu --out"
    assert talg(f"{command} whole")[0] == 0
    assert "--resume goes on" in talg(f"{command} m --seconds 0")[2]
    np.save("said.objects.npy", descriptions.objects + 1)
    assert "cannot resume" in talg(f"{command} m --resume")[2]
    np.save("said.objects.npy", descriptions.objects)
    assert talg(f"{command} m --resume")[0] == 0
    assert talg("predict m said.objects.npy") == talg("predict whole said.objects.npy")
    assert not (tmp_path / "m.checkpoint").exists()


def test_a_picture_of_ones_own_and_a_name_like_a_spreadsheet_formula(talg, tmp_path):
    scenes.fit(scenes.Descriptions(np.eye(2), [("`=1+1`[x]", [0])]), epochs=1).save("m")
    np.save("o.npy", np.eye(2))
    np.save("p.npy", [[20, 30], [70, 10]])
    Image.new("RGB", (90, 60), (1, 2, 250)).save("photo.png")
    assert talg("predict m o.npy")[1].startswith("'=1+1\n")
    command = "ground m '`=1+1`[x]' o.npy --picture photo.png"
    assert talg(f"{command} --positions p.npy --plot g.png")[0] == 0
    assert (np.array(Image.open("g.png"))[..., :3] == (1, 2, 250)).all(axis=2).mean() > 0.5
    assert "--picture needs --positions" in talg(f"{command} --plot g.png")[2]


def test_clevr_files_are_read_directly(talg, clevr_file, tmp_path):
    status, _, err = talg("fit clevr.json --images . --epochs 2 --out m")
    assert status == 0
    assert "all descriptions are of one scene" in err
    status, out, _ = talg("ground m 'red[x] & left[x, y]' clevr.json --scene 7 --images . --plot g.png --json")
    assert (status, sorted(json.loads(out)["assignment"].values())) == (0, [0, 1])
    assert (tmp_path / "g.png").exists()
    assert "no scene has the image_index 4 and an image" in talg("ground m red[x] clevr.json --scene 4 --images .")[2]
