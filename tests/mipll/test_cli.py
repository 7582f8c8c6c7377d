import itertools
import json
import signal
import subprocess
import sys

import numpy as np
import pytest

from algebra.fit.training.trainer import Trainer
from instantiations import mipll
from instantiations.cli import main


@pytest.fixture
def talg(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(command):
        with pytest.raises(SystemExit) as stopped:
            main(["mipll", *command.split()])
        return stopped.value.code, *capsys.readouterr()

    return run


def test_demo(talg, tmp_path):
    status, out, err = talg("demo --json --plot run.png")
    assert (status, err) == (0, "")
    assert json.loads(out)["instance_accuracy"] >= 0.95
    assert (tmp_path / "run.png").read_bytes().startswith(b"\x89PNG")


def test_fit_with_a_function_of_ones_own_then_predict(talg, tmp_path, vectors):
    x, y = vectors(300, 2)
    instances, labels = vectors(20, seed=1)
    np.savez("bags.npz", x=x, s=y[:, 0] + 2 * y[:, 1])
    np.save("new.npy", instances)
    (tmp_path / "mine.py").write_text("print('loading')\ndef weighted(a, b): return a + 2 * b")
    status, out, _ = talg("fit bags.npz --operator mine.py:weighted --classes 4 --epochs 10 --out model --json")
    assert (status, json.loads(out)["operator"]) == (0, "weighted")
    assert talg("predict model new.npy") == (0, "".join(f"{label}\n" for label in labels), "")
    np.save("new.npy", instances[:, :3])
    assert talg("predict model new.npy") == (
        2,
        "",
        "error: the model reads instances [N, 4], but these have the shape [20, 3]\n",
    )


class Killed(Exception):
    pass


@pytest.mark.parametrize(
    ("operator", "noise", "stops"),
    [("sum", 0.4, [2, 30, 70, 115, 122]), ("auto", 0.3, [1, 50, 86]), ("grammar", 0, [1, 63, 130, 185])],
)
def test_a_fit_stopped_in_any_stage_keeps_a_model_and_resumes(
    talg, tmp_path, vectors, short_teacher, monkeypatch, operator, noise, stops
):
    x, y = vectors(320, 2)
    rng = np.random.default_rng(1)
    np.savez("bags.npz", x=x, s=np.where(rng.random(320) < noise, rng.integers(0, 7, 320), y.sum(1)))
    command, step, steps = (
        f"fit bags.npz --operator {operator} --classes 4 --epochs 5",
        Trainer._take_step,
        itertools.count(),
    )

    def stepping(run, *arguments):
        if next(steps) in stops:
            signal.raise_signal(signal.SIGINT)
        return step(run, *arguments)

    assert talg(f"{command} --out whole")[0] == 0
    monkeypatch.setattr(Trainer, "_take_step", stepping)
    names = []
    for _ in stops:
        status, _, err = talg(f"{command} --out parts --resume")
        assert status == 0 and "--resume goes on" in err and mipll.load("parts").result.notes["interrupted"]
        names.append(mipll.load("parts").operator)
    assert ("unconfirmed" in names[0]) == (operator != "sum")
    assert talg(f"{command} --out parts --resume")[0] == 0
    assert np.array_equal(*(mipll.load(name).probabilities(x[:, 0]) for name in ("whole", "parts")))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bags.npz", "parts", "whole"]


def test_a_killed_fit_repeats_no_training_and_serves_no_other_operator(talg, vectors, monkeypatch):
    x, y = vectors(64, 2)
    np.savez("bags.npz", x=x, s=y.max(1))
    command = "fit bags.npz --classes 4 --epochs 5 --out model --resume --operator"

    def kill(*arguments):
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr("instantiations.mipll.fitting.findings", kill)
        talg(f"{command} max")
    monkeypatch.setattr(Trainer, "_take_step", kill)
    assert "differs from this one in its operators" in talg(f"{command} sum")[2]
    assert talg(f"{command} max")[0] == 0


X = np.ones((5, 2, 3))


@pytest.mark.parametrize(
    ("arrays", "operator", "message"),
    [
        (None, "sum", "the file is empty"),
        ({"x": X}, "sum", "but it has x"),
        ({"x": X[:0], "s": []}, "sum", "no bags"),
        ({"x": X[:, 0], "s": range(5)}, "sum", "not [5, 3]"),
        ({"x": X, "s": range(4)}, "sum", "s must be [5] or [5, K], not [4]"),
        (
            {"x": np.where(np.arange(30).reshape(X.shape) == 22, np.nan, X), "s": range(5)},
            "sum",
            "row 3: instance 1 holds NaN",
        ),
        ({"x": X, "s": [1, 2, np.nan, 3, 4]}, "sum", "row 2: its label is NaN"),
        ({"x": X, "s": [1, 2, 3, 4, 11]}, "product", "row 4: the operator product cannot produce the label 11"),
        ({"x": X, "s": np.array([[1], [1, 2]], object)}, "sum", "Python objects"),
        ({"x": X, "s": range(5), "lengths": [1, 2, 3, 1, 1]}, "sum", "lengths, row 2"),
        ({"x": X, "s": range(5)}, "mean", "unknown operator 'mean'"),
    ],
)
def test_bad_input_gets_one_message_and_harms_no_model(talg, tmp_path, arrays, operator, message):
    (tmp_path / "bags.npz").touch()
    if arrays:
        np.savez("bags.npz", **arrays)
    (tmp_path / "model").write_text("earlier")
    status, out, err = talg(f"fit bags.npz --operator {operator} --out model")
    assert (status, out, err.count("\n"), (tmp_path / "model").read_text()) == (2, "", 1, "earlier")
    assert message in err


def test_importing_loads_nothing_heavy():
    code = "import sys, instantiations.cli; print('numpy' in sys.modules); import algebra; print(*sys.modules)"
    first, *modules = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert first == "False"
    assert not {"torch", "numba", "sympy", "hypothesis", "scipy", "networkx"}.intersection(modules)
