"""The small examples run, and the gallery quotes the examples as they are."""

import gzip
import json
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

from algebra import Examples, Task
from algebra.engine.lists import sweep
from algebra.engine.probability.constraints import compilation

pytestmark = pytest.mark.filterwarnings("ignore::algebra.DoubtWarning")
ROOT = Path(__file__).parent.parent
TINY = ["--examples", "16", "--epochs", "1"]


@pytest.fixture
def run(monkeypatch, capsys):
    """Runs an example, and gives its variables and its line of JSON."""

    def run(name, *arguments):
        monkeypatch.syspath_prepend(ROOT / "examples")
        monkeypatch.setattr(sys, "argv", [name, "--seed", "1", *map(str, arguments)])
        program = runpy.run_path(str(ROOT / "examples" / f"{name}.py"))
        return program, json.loads(capsys.readouterr().out.splitlines()[-1])

    return run


@pytest.mark.parametrize("name", ["addition", "luhn", "sudoku4", "exam", "edit_distance", "tic_tac_toe"])
def test_an_example_runs(name, run):
    figures = run(name, *TINY)[1]
    assert 0 < figures["digit_accuracy"] <= 1 and figures["inference"] == ["exact"]


def test_predictions_under_a_hierarchy_are_consistent(run, tmp_path):
    labels = ["1/1", "1/2@2", "2/1/1", "2"]
    rows = [f"{n % 4},{n % 2 or '?'},{labels[n % 4]}" for n in range(40)]
    path = tmp_path / "tree.arff.gz"
    path.write_bytes(
        gzip.compress("\n".join(["@ATTRIBUTE class hierarchical 1,1/1,1/2,2,2/1,2/1/1", "@DATA", *rows]).encode())
    )
    program, figures = run("hierarchy", path, path, "--epochs", 2, "--labelled", 30)
    assert program["truth"][:4].astype(int).tolist() == [
        [1, 1, 0, 0, 0, 0],
        [1, 0, 1, 1, 0, 0],
        [0, 0, 0, 1, 1, 1],
        [0, 0, 0, 1, 0, 0],
    ]
    assert figures["consistent_held"] == 1


def test_formulas_have_the_usual_precedence(run, tmp_path):
    formulas = [{"expr": "7-2*5", "res": -3}, {"expr": "9", "res": 9}]
    for split in ("train_org", "test"):
        (tmp_path / f"expr_{split}.json.gz").write_bytes(gzip.compress(json.dumps(formulas).encode()))
    names = np.repeat([*"0123456789", "plus", "minus", "dot", "slash"], 40)
    np.savez(
        tmp_path / "symbols.npz",
        name=names,
        x=np.random.default_rng(0).integers(256, size=(560, 28, 28), dtype=np.uint8),
    )
    program, figures = run("formulas", tmp_path, *TINY)
    reader, columns = (
        program["A"].fill(digit=int, sign=str),
        {program["xs"]: [list("3*8+1/4"), list("1/0")], program["r"]: [24.25, 0]},
    )
    assert Task(reader).evaluate(Examples(program["is_right"], columns)).values.tolist() == [True, False]
    assert figures["inference"] == ["exact"]


@pytest.mark.parametrize("graphs", [[], ["--random-graphs"]])
def test_reachability_runs(graphs, run):
    assert all(0 <= figure <= 1 for figure in run("reachability", "--side", 2, "--examples", 8, *graphs)[1].values())


@pytest.mark.parametrize("language", ["brackets", "abc"])
def test_a_grammar_runs(language, run):
    assert 0 <= run("grammars", language, "--examples", 4)[1]["accuracy"] <= 1


def test_kinship_composes_a_longer_chain_than_it_saw(run, tmp_path):
    short = [(["brother", "brother"], "brother"), (["brother", "father"], "father")] * 100
    for name, stories in {"1.2,1.3_train": short, "1.4_test": [(["brother"] * 3 + ["father"], "father")]}.items():
        rows = ["edge_types,target", *(f'"{chain}",{target}' for chain, target in stories)]
        (tmp_path / f"{name}.csv.gz").write_bytes(gzip.compress("\n".join(rows).encode()))
    assert run("kinship", tmp_path, "--lengths", 4)[1] == {"accuracy": {"4": 1.0}}


def test_the_gallery_quotes_every_example_as_it_is():
    shown = set()
    for section in (ROOT / "docs/gallery.md").read_text("utf-8").split("\n### ")[1:]:
        shown.add(name := re.search(r"\.\./examples/(\w+\.py)", section)[1])
        for block in re.findall(r"^```py\n(.*?)\n```", section, re.MULTILINE | re.DOTALL):
            assert block in (ROOT / "examples" / name).read_text("utf-8"), name
    assert shown == {path.name for path in (ROOT / "examples").glob("*.py")} - {"images.py"}


@pytest.mark.parametrize(
    ("name", "arguments", "inference"),
    [
        ("shortest_path", ["--side", 4], "sampling"),
        ("median_and_order", ["median"], "exact"),
        ("median_and_order", ["order"], "sampling"),
        ("tomita", ["--language", 3], "exact"),
    ],
)
def test_an_example_runs_by_the_expected_method(name, arguments, inference, run, monkeypatch):
    if inference == "sampling":  # the search for a small state would take most of the time
        monkeypatch.setattr(sweep, "MAX_CALLS", 100_000)
    figures = run(name, *arguments, *TINY)[1]
    assert 0 <= figures["accuracy"] <= 1 and figures["inference"] == [inference]


def test_a_sudoku_is_judged_and_solved(run, tmp_path, monkeypatch):
    monkeypatch.setattr(compilation, "MAX_WORK", 100_000)  # no diagram of a whole board is small, so give up early
    pixels = np.random.default_rng(0).bytes(90 * 28 * 28)
    for split in ("train", "t10k"):
        (tmp_path / f"{split}-images-idx3-ubyte.gz").write_bytes(gzip.compress(bytes(16) + pixels))
        (tmp_path / f"{split}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(bytes(8) + bytes(range(10)) * 9))
    (tmp_path / "puzzles.txt").write_text("123456789" + "." * 72 + "\n")
    puzzles = ["--puzzles", tmp_path / "puzzles.txt", "--tests", 2, "--boards", 2]
    program, figures = run("sudoku", tmp_path, *puzzles, "--examples", 2, "--epochs", 1)
    assert (figures["inference"], figures["proved"]) == (["parts"], 1)
    assert (np.sort(program["solved"].positions[0, 0][program["GROUPS"]]) == np.arange(9)).all()
