import json
import operator
import os
from fractions import Fraction

import numpy as np
import pytest
from safetensors.numpy import save_file
from torch import nn

from algebra import (
    Algebra,
    Choice,
    Example,
    Examples,
    InputError,
    LimitError,
    ModelFile,
    Neural,
    Sort,
    Task,
    Var,
    equal,
)

N, Point, Bit = Sort("N"), Sort("Point"), Sort("Bit", [0, 1])
x, y, p, q = Var("x", N), Var("y", N), Var("p", Point), Var("q", Point)


def discrete():
    algebra = Algebra()
    f = algebra.hole("f", [N, N], N, Choice({"add": operator.add, "mul": operator.mul, "min": min}))
    task = Task(algebra, combine="sum")
    return task, task.fit([Example(f(x, y), {N: [Fraction(1, 3), 2, 2]})], ties=True)


def neural(width=3):
    algebra = Algebra()
    bit = algebra.hole("bit", [Point], Bit, Neural(nn.Sequential(nn.BatchNorm1d(width), nn.Linear(width, 2))))
    return Task(algebra), equal(algebra.define("add", [Bit, Bit], N, operator.add)(bit(p), bit(q)), x)


def test_a_discrete_result_round_trips_with_its_ties(tmp_path):
    task, result = discrete()
    result.notes["mine"] = {(1, "a"): [Fraction(1, 3), float("inf"), 10**5000, None]}
    result.save(tmp_path / "model")
    loaded = task.load(tmp_path / "model")
    assert [tie["f"] for tie in loaded.ties] == [operator.add, operator.mul]
    assert (loaded.value, loaded.optimal, loaded.groundings, loaded.notes) == (4, True, [{x: 1, y: 2}], result.notes)


def test_a_network_round_trips(tmp_path):
    task, term = neural()
    inputs = np.random.default_rng(0).random((40, 2, 3))
    result = task.fit(Examples(term, {x: (inputs[:, :, 0] > 0.5).sum(1)}, {Point: inputs}), epochs=3)
    result.save(tmp_path / "model")
    loaded = neural()[0].load(tmp_path / "model")
    assert np.array_equal(*(r.algebra["bit"].probabilities(inputs[:, 0]) for r in (loaded, result)))
    assert loaded.algebra["bit"](inputs[0, 0]) == result.algebra["bit"](inputs[:, 0])[0]
    assert (loaded.history, loaded.groundings, list(loaded.values)) == (
        result.history,
        result.groundings,
        list(result.values),
    )
    with pytest.raises(InputError, match="do not fit its module"):
        neural(4)[0].load(tmp_path / "model")
    with pytest.raises(InputError, match="fills the holes bit, but this task has f"):
        discrete()[0].load(tmp_path / "model")


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "model").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space left"):
        discrete()[1].save(tmp_path / "model")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_only_a_plain_file_is_replaced_and_it_keeps_its_mode(tmp_path):
    result, pipe, path = discrete()[1], tmp_path / "pipe", tmp_path / "model"
    os.mkfifo(pipe)
    with pytest.raises(InputError, match="a device or a pipe"):
        result.save(pipe)
    path.touch(mode=0o600)
    result.save(path)
    assert pipe.is_fifo() and path.stat().st_mode & 0o777 == 0o600


def test_no_flipped_bit_changes_what_is_read(tmp_path):
    path = tmp_path / "model"
    ModelFile(
        path, {"notes": {"dict": [["rate", 0.25]]}}, {"weights": np.eye(2, dtype=">f4"), "none": np.zeros(0)}
    ).write()
    content, whole = path.read_bytes(), ModelFile.read(path)
    for place in range(len(content)):
        path.write_bytes(content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :])
        try:
            file = ModelFile.read(path)
        except InputError:
            continue
        assert file.notes == whole.notes and np.array_equal(file.arrays["weights"], np.eye(2))


def test_a_truncated_foreign_or_newer_file_is_refused(tmp_path):
    task, result = discrete()
    path = tmp_path / "model"
    result.save(path)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(InputError, match="damaged"):
        task.load(path)
    save_file({"weight": np.zeros(1)}, path)
    with pytest.raises(InputError, match="not a model"):
        task.load(path)
    save_file({}, path, {"template-algebra": json.dumps({"version": 99})})
    with pytest.raises(InputError, match="format version 99"):
        task.load(path)


@pytest.mark.parametrize(
    "text",
    [
        "[" * 100_000,
        '{"version": 1e999}',
        '{"version": 1, "notes": []}',
        '{"version": 1, "notes": {"fraction": [1, 0]}}',
        '{"version": 1, "notes": {"fraction": ["1e999999999"]}}',
    ],
    ids=range(5),
)
def test_a_nonsensical_description_is_refused(tmp_path, text):
    save_file({}, tmp_path / "model", {"template-algebra": text})
    with pytest.raises(InputError, match="damaged"):
        ModelFile.read(tmp_path / "model")


@pytest.mark.parametrize(
    "damage",
    [
        lambda file: file.arrays.update(shape_of=np.array([7], np.int8)),
        lambda file: file.arrays.update(positions=np.zeros((0, 2), np.int8)),
        lambda file: file.description.update(value={"fraction": [1, 0]}),
        lambda file: file.description.update(history=[3]),
    ],
)
def test_damage_shows_on_loading_and_not_later(tmp_path, damage):
    task, result = discrete()
    result.save(tmp_path / "model")
    damage(file := ModelFile.read(tmp_path / "model"))
    with pytest.raises(InputError, match="damaged"):
        task.load(file)


@pytest.mark.parametrize("limit", ["MAX_FILE_BYTES", "MAX_DESCRIPTION_BYTES"])
def test_no_model_is_written_that_could_not_be_read(tmp_path, monkeypatch, limit):
    task, result = discrete()
    result.save(tmp_path / "model")
    with monkeypatch.context() as patch:
        patch.setattr(f"algebra.runtime.model_files.{limit}", 100)
        with pytest.raises(LimitError, match="cannot write"):
            result.save(tmp_path / "model")
    assert task.load(tmp_path / "model").value == result.value
    monkeypatch.setattr("algebra.runtime.model_files.MAX_FILE_BYTES", 100)
    with pytest.raises(LimitError, match="past the limit of 100"):
        task.load(tmp_path / "model")
