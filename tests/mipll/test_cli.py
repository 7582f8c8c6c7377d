import json
import subprocess
import sys

import numpy as np
import pytest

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
