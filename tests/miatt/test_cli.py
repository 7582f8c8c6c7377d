import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from instantiations.cli import main

AWKWARD = ["007", "7", "NA", "1.0", "a,b", "=1+1", 'say "x"', " é ", "two\nlines", "item"]


@pytest.fixture
def talg(capsys, tmp_path, monkeypatch):
    def run(command, status=0):
        with pytest.raises(SystemExit) as stopped:
            main(["miatt", *command.split()])
        out, err = capsys.readouterr()
        assert stopped.value.code == status, err
        run.notes = err
        return err if status else out

    monkeypatch.chdir(tmp_path)
    return run


def write(name, rows):
    with open(name, "w", newline="", encoding="utf-8") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows(rows)


def test_demo(talg):
    facts = json.loads(talg("demo --json --epochs 15 --plot run.png"))
    assert facts["majority_vote_accuracy"] < facts["accuracy_without_features"] < facts["accuracy_with_features"]
    assert facts["test_accuracy"] > 0.85 and Path("run.png").read_bytes().startswith(b"\x89PNG")


def test_names_come_back_as_given(talg):
    write("labels.csv", [("item", "worker", "label")] + [(a, b, a) for a in AWKWARD for b in AWKWARD[:3]])
    assert json.loads(talg("fit labels.csv --out model --json"))["accuracies"].keys() == set(AWKWARD[:3])
    printed = talg("predict model")
    assert list(csv.reader(io.StringIO(printed))) == [["item", "label"]] + [
        [name.replace("=", "'=")] * 2 for name in AWKWARD
    ]
    Path("predicted.csv").write_text(printed, "utf-8")
    assert json.loads(talg("evaluate predicted.csv labels.csv --json"))["all_met"] == 1
    assert "fitted without features" in talg("predict model " + saved(np.zeros((1, 1))), 2)


def test_formulas_stay_text_for_spreadsheets(talg):
    write("labels.csv", [("item", "a", "b"), ("@x", "=1+1", "=1+1"), ("y", "-1", "-1")])
    talg("fit labels.csv --out model")
    assert talg("predict model") == talg("predict model --spreadsheet") == "item,label\n'@x,'=1+1\ny,-1\n"
    write("predicted.csv", [("item", "label"), ("@x", "two"), ("y", "-1")])
    talg("evaluate predicted.csv labels.csv --failures failed.csv")
    assert "doubt: the predictions 'two' are none of the classes" in talg.notes
    assert Path("failed.csv").read_text() == "item,target,fact\n'@x,a,agrees\n'@x,b,agrees\n"


def saved(array):
    np.save("x.npy", array)
    return "x.npy"


def test_no_torch_without_features(tmp_path):
    write(tmp_path / "labels.csv", [("item", "a", "b"), (1, "x", "x"), (2, "y", "y")])
    program = (
        "import contextlib, sys; from instantiations.cli import main\n"
        "for command in ('fit labels.csv --out m', 'predict m', 'evaluate m labels.csv'):\n"
        "    with contextlib.suppress(SystemExit): main(['miatt', *command.split()])\n"
        "assert not {'torch', 'numba', 'scipy', 'matplotlib'} & sys.modules.keys()"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "") and "1,x\n2,y\n" in done.stdout


@pytest.mark.parametrize("options", ["", "--method hybrid --loss dice --aggregate trimmed --weight a=2"])
def test_features(talg, options):
    truth = np.arange(60) % 2
    write("labels.csv", [("a", "b", "c")] + [("xy"[k], "xy"[k], "x") for k in truth])
    talg(f"fit labels.csv --features {saved(truth * 2.0)} --epochs 40 --device cpu --out model {options}")
    found = json.loads(talg("evaluate model labels.csv --features x.npy --failures failures.csv --json"))
    assert found["all_met"] == 0.5 and found["targets"][0]["target"] == "c"
    assert Path("failures.csv").read_text().startswith("item,target,fact\n1,c,agrees\n")
    assert talg(f"predict model {saved([[2.0], [0.0]])}") == "item,label\n0,y\n1,x\n"
    assert talg("predict model --confidence").startswith("item,label,confidence\n0,x,")
    assert "reads features [N, 1]" in talg(f"predict model {saved(np.zeros((2, 3)))}", 2)


def test_masks(talg):
    mask = np.random.default_rng(0).random((3, 3)).repeat(2, 0).repeat(2, 1) < 0.5
    for folder in ("masks/a", "masks/b", "images"):
        Path(folder).mkdir(parents=True)
        Image.fromarray(mask).save(f"{folder}/one.png")
    talg("fit masks --features images --epochs 1 --method B --out model")
    talg("predict model images --out new/drawn")
    assert json.loads(talg("evaluate new/drawn masks --json"))["targets"][0]["dice"] > 0.9
    assert "dice" in talg("evaluate model masks --features images --plot map.svg")
    assert "masks need --features" in talg("fit masks", 2)
    Path("links").mkdir()
    Path("links/one.png").symlink_to("../images/one.png")
    assert "also the input" in talg("predict model images --out links", 2)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit nothing.csv", "cannot read nothing.csv"),
        ("fit labels.csv --out labels.csv", "also the input"),
        ("fit labels.csv --method A", "need --features"),
        ("predict labels.csv", "not a model"),
        ("evaluate labels.csv labels.csv", "predictions have the columns item and label"),
        ("evaluate labels.csv labels.csv --weight a", "SOURCE=NUMBER"),
    ],
)
def test_bad_input(talg, command, message):
    write("labels.csv", [("item", "a", "b"), (1, "x", "x"), (2, "y", "y")])
    assert message in talg(command, 2)


def test_options_name_the_columns_and_predict_takes_what_fit_takes(talg):
    rows = [(f"H{n}", worker, "xy"[n % 2], "x" if n == 1 else "") for n in range(8) for worker in "ab"]
    write("turk.csv", [("HITId", "WorkerId", "Answer.kind", "checked"), *rows])
    write("gold.csv", [("item", "label"), ("H1", "x")])
    assert "--item" in talg("fit turk.csv", 2)
    columns = "--item HITId --label Answer.kind"
    for gold in ("checked", "gold.csv"):
        assert json.loads(talg(f"fit turk.csv {columns} --gold {gold} --seconds 60 --out model --json"))["doubts"] == []
        assert talg("predict model").startswith("item,label\nH0,x\nH1,x\nH2,x\nH3,y\n")
    assert talg(f"predict model turk.csv {columns}").startswith("item,label\nH0,x\nH1,y\n")


def test_doubts_go_to_standard_error_and_into_json(talg):
    write("labels.csv", [("item", "a", "b"), (1, "x", "x"), (2, "y", "y"), (3, "NA", "NA")])
    (doubt,) = json.loads(talg("fit labels.csv --json"))["doubts"]
    assert talg.notes == f"doubt: {doubt}\n" and "--missing" in doubt
