import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from instantiations import collage
from instantiations.cli import main
from instantiations.collage.pictures import UNIT_WINDOW
from instantiations.collage.problems import PAPER_F, SHAPES, SIERPINSKI


@pytest.fixture
def talg(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main(["collage", *map(str, arguments)])
        return ended.value.code or 0, *capsys.readouterr()

    return run


def test_fit_then_predict(talg, examples_file, tmp_path):
    status, out, err = talg("fit", examples_file, "--out", "m", "--json", "--plot", "fit.png")
    facts = json.loads(out)
    assert status == 0 and facts["reached"] and facts["residual"] < 1e-3 and "maps 2, 3, 4 of F" in err
    assert np.array(facts["operators"]["F"]) == pytest.approx(PAPER_F.matrices, abs=0.005)
    assert Image.open("fit.png").width > 500 and not (tmp_path / "m.checkpoint").exists()
    assert talg("predict", "m", "F[tri, sq, tri, sq]", "--size", 64, "--out", "p.png")[:2] == (0, "")
    assert np.abs(np.asarray(Image.open("p.png"), int) - np.asarray(Image.open("e-0.png"))).max() < 8
    assert talg("predict", "m", "F[tri, sq, tri, sq]", "--depth", 10, "--out", "p.svg")[0] == 0
    assert (tmp_path / "p.svg").read_text().count("<g ") == 10
    assert json.loads(talg("predict", "m", "e.json", "--out", "q.png", "--json")[1])["files"][3] == "q-3.png"
    assert (tmp_path / "q-0.png").read_bytes() == (tmp_path / "p.png").read_bytes()
    for arguments, message in [
        (["m", "e.json", "--out", "e.png"], "e-0.png: it is also the input"),
        (["m", "F[tri]", "--out", "p.png"], "the term: .*F takes 4 arguments"),
        (["m", "tri", "--out", "p.gif"], ".png or .svg"),
        (["m", "3", "--out", "p.svg"], "not a shape"),
        (["e.json", "tri", "--out", "p.png"], "not a model"),
    ]:
        status, _, err = talg("predict", *arguments)
        assert status == 2 and all(part in err for part in message.split(".*"))


def test_demo(talg):
    status, out, _ = talg("demo", "--json", "--examples", "demo.json")
    assert status == 0 and json.loads(out)["unseen_iou"] > 0.99
    assert len(collage.read_examples("demo.json")[1]) == 4


def test_one_picture(talg):
    collage.write_picture(SIERPINSKI.nested(collage.Polygon(SHAPES["tri"]), 5), "s.png", UNIT_WINDOW, 96)
    assert "--maps" in talg("fit", "s.png")[2]
    status, out, _ = talg("fit", "s.png", "--maps", 3, "--out", "m", "--plot", "fit.png")
    assert status == 0 and "F, map 3" in out
    talg("predict", "m", "F[hull, hull, hull]", "--depth", 5, "--out", "p.png")
    assert collage.iou(collage.read_picture("s.png"), collage.read_picture("p.png")) > 0.9


def test_a_fit_that_misses_says_so_and_is_kept(talg, examples_file, tmp_path):
    status, out, err = talg("fit", examples_file, "--seconds", 0, "--out", "m", "--json")
    assert status == 1 and not json.loads(out)["reached"] and "did not reach" in err
    assert "did not reach" in talg("predict", "m", "tri", "--out", "p.png")[2]
    assert talg("fit", examples_file, "--out", "m", "--resume")[0] == 0


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda c: c["examples"][2].update(image="gone.png"), ["example 2", "gone.png", "No such file"]),
        (lambda c: c["examples"][1].update(image="white.png"), ["example 1", "white.png", "blank"]),
        (lambda c: c["examples"][1].update(image="clear.png"), ["example 1", "clear.png", "blank"]),
        (lambda c: c["examples"][1].update(image="e.json"), ["example 1", "not an image"]),
        (lambda c: c["examples"][3].update(term="F[tri, sq]"), ["example 3", "F takes 4 arguments, not 2"]),
        (lambda c: c["examples"][3].update(term="F[tri, sq, sq, trii]"), ["example 3", "unknown shape 'trii'"]),
        (lambda c: c["examples"][0].pop("term"), ["example 0", '"term" is missing']),
        (lambda c: c["shapes"].update(sq=[[0, 0], [1, 1], [1, 0], [0, 1]]), ["example 0", "shape sq", "crosses"]),
        (lambda c: c["operators"].update(F=0), ["operator F", "from 1 up"]),
        (lambda c: c["operators"].update(G=[[1, 0, 0], [0, 1, 0]]), ["operator G", "2x3"]),
        (lambda c: c["operators"].update(tri=1), ["tri names two things"]),
        (lambda c: c.update(window=[1, 1, 0, 0]), ["x0 < x1"]),
        (lambda c: c["operators"].update(F=10**400), ["operator F", "limit of 10,000"]),
        (lambda c: c.update(window=[0, 0, 1e308, 1]), ["window", "limit of 1e+30"]),
        (lambda c: c.update(window=[0, 0, 1e-320, 1]), ["window", "narrower"]),
        (lambda c: c.update(shapes=[]), ["shapes are given by name"]),
    ],
)
def test_bad_files(talg, examples_file, change, words):
    Image.new("L", (8, 8), 255).save("white.png")
    Image.new("RGBA", (8, 8)).save("clear.png")
    content = json.loads(examples_file.read_text())
    change(content)
    examples_file.write_text(json.dumps(content))
    status, out, err = talg("fit", examples_file)
    assert (status, out) == (2, "") and all(word in err for word in ["e.json", *words]) and err.count("\n") == 1


@pytest.mark.parametrize("option", ["--out", "--plot"])
def test_an_example_image_is_not_overwritten(talg, examples_file, tmp_path, option):
    before = (tmp_path / "e-1.png").read_bytes()
    status, _, err = talg("fit", examples_file, option, "e-1.png")
    assert status == 2 and "also the input" in err and (tmp_path / "e-1.png").read_bytes() == before


def test_a_model_with_a_note_missing(talg, tmp_path):
    result = collage.load(Path(__file__).parent / "stored" / "paper.model").result
    del result.notes["size"]
    result.save(tmp_path / "m")
    status, _, err = talg("predict", "m", "tri", "--out", "p.png")
    assert status == 2 and "m is damaged" in err


def test_a_torch_device_finds_the_same_maps(talg, examples_file):
    status, out, _ = talg("fit", examples_file, "--device", "cpu:0", "--json")
    assert status == 0 and np.array(json.loads(out)["operators"]["F"]) == pytest.approx(PAPER_F.matrices, abs=0.005)
    status, _, err = talg("fit", examples_file, "--device", "cuda:99")
    assert status == 2 and "the device 'cuda:99' cannot be used" in err


def test_the_commands_import_nothing_heavy():
    code = "import sys, instantiations.collage.cli; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
