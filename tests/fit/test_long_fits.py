"""Checkpoints, Ctrl-C, torchrun, data on disk, and faults in training."""

import errno
import os
import signal
import socket
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

from algebra import Algebra, Examples, InputError, Interrupted, Neural, Sort, Task, Var, vectorized
from tests.fit.sums import POINTS, examples, network, task


class Killed(Exception):
    pass


class dying_at:
    """The default loss, until that call."""

    def __init__(self, step):
        self.step, self.calls = step, iter(range(10**6))

    def __call__(self, values, rows):
        if next(self.calls) == self.step:
            raise Killed
        return -values

    def fingerprint(self):
        return "the default loss"


def same_weights(first, second):
    one, other = (result.algebra["digit"].module.state_dict() for result in (first, second))
    return all(torch.equal(one[name], other[name]) for name in one)


OPTIONS = {"epochs": 5, "starts": 1, "checkpoint_seconds": 0}


@pytest.mark.parametrize("step", [0, 3, 4, 9, 19])
def test_a_killed_fit_resumes_to_the_same_model(tmp_path, step):
    options = {**OPTIONS, "validation": examples(), "checkpoint": tmp_path / "state"}
    whole = task().fit(examples(), **options)
    with pytest.raises(Killed):
        task().fit(examples(), loss=dying_at(step), **options)
    resumed = task().fit(examples(), resume=True, loss=dying_at(20 - step), **options)  # no step is done twice
    assert same_weights(whole, resumed) and whole.history == resumed.history
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("epoch", [1, 3])
def test_ctrl_c_keeps_the_best_and_can_be_resumed(tmp_path, epoch):
    epochs = iter(range(1, 6))

    def press(instance):
        if next(epochs) == epoch:
            signal.raise_signal(signal.SIGINT)
        return {}

    options = {"epochs": 5, "checkpoint": tmp_path / "state", "validation": examples()}
    with pytest.raises(Interrupted) as stop:
        task().fit(examples(), watch=press, **options)
    stopped = stop.value.result
    assert stopped.notes["interrupted"] and not stopped.notes["finished"]
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    resumed = task().fit(examples(), resume=True, **options)
    assert same_weights(resumed, task().fit(examples(), **options)) and "interrupted" not in resumed.notes


@pytest.mark.parametrize("presses", [1, 2])
def test_ctrl_c_in_the_final_evaluation_loses_nothing(tmp_path, monkeypatch, presses):
    verdict, path = Task._verdict, tmp_path / "state"

    def pressing(*arguments):
        for _ in range(presses):
            signal.raise_signal(signal.SIGINT)
        return verdict(*arguments)

    monkeypatch.setattr(Task, "_verdict", pressing)
    with pytest.raises(KeyboardInterrupt) as stop:
        task().fit(examples(), checkpoint=path, **OPTIONS)
    assert stop.value.result.notes["finished"] if presses == 1 else path.exists()


def test_a_checkpoint_serves_only_its_own_fit_and_is_never_lost(tmp_path):
    path = tmp_path / "state"
    with pytest.raises(Killed):
        task().fit(examples(), loss=dying_at(2), checkpoint=path, **OPTIONS)
    content, options = path.read_bytes(), {**OPTIONS, "checkpoint": path, "resume": True, "loss": dying_at(99)}
    with pytest.raises(InputError, match="differs from this one in its seed"):
        task().fit(examples(), seed=1, **options)
    with pytest.raises(InputError, match="in its examples"):
        task().fit(examples(POINTS + 1), **options)
    with pytest.raises(InputError, match="in its families"):
        task(network(width=9)).fit(examples(), **options)
    with pytest.raises(InputError, match="checkpoint"):
        task().load(path)
    task().fit(examples(), checkpoint=path, **OPTIONS).save(path)
    assert (tmp_path / "state.earlier").read_bytes() == content
    with pytest.raises(InputError, match="is a model, not a checkpoint"):
        task().fit(examples(), checkpoint=path, **OPTIONS)
    path.write_bytes(content[:-9])
    with pytest.raises(InputError, match="damaged"):
        task().fit(examples(), **options)


def test_a_full_disk_harms_no_earlier_file(tmp_path, monkeypatch):
    result, path = task().fit(examples(), epochs=1), tmp_path / "model"
    result.save(path)
    content = path.read_bytes()

    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space left"):
        result.save(path)
    with pytest.raises(InputError, match=r"state.*No space left"):
        task().fit(examples(), checkpoint=tmp_path / "state", **OPTIONS)
    assert path.read_bytes() == content and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("operator", "message"),
    [(lambda a, b: (a * 0 + b - 1).log(), "example 17"), (lambda a, b: (a * 0 + b).sqrt(), "diverged on example 17")],
)
def test_nan_names_its_example(operator, message):
    Point, Real, A = Sort("Point"), Sort("Real"), Algebra()
    f = A.hole("f", [Point], Real, Neural(torch.nn.Linear(10, 1)))
    cost = A.define("cost", [Real, Real], Real, vectorized(operator, tensors=True))
    x, y = Var("x", Point), Var("y", Real)
    with pytest.raises(InputError, match=message):
        Task(A, goal="min").fit(Examples(cost(f(x), y), {x: POINTS[0], y: 2.0 * (np.arange(256) != 17)}))


@pytest.mark.parametrize("fault", [np.nan, np.inf])
def test_a_faulty_input_is_named_though_batch_norm_spreads_it(fault):
    points = POINTS.copy()
    points[1, 200, 3] = fault
    given = examples(points)
    dataset = torch.utils.data.TensorDataset(*map(torch.tensor, given.pin.values()))
    streamed = Examples.from_dataset(given.term, dataset, list(given.pin))
    with pytest.raises(InputError, match=r"^example 200: y holds NaN"):
        task().fit(streamed, epochs=1)
    with pytest.raises(InputError, match=r"^validation example 200: y holds NaN"):
        task().fit(examples(), epochs=1, validation=streamed)


def test_whole_groups_share_a_minibatch():
    groups, seen = np.arange(256) % 16, []
    task().fit(examples(), epochs=1, starts=1, together=groups, loss=lambda values, rows: seen.append(rows) or -values)
    assert sorted(np.concatenate(seen)) == list(range(256))
    assert [len(set(groups[rows])) for rows in seen] == [4] * 4


def test_a_dataset_gives_the_model_of_its_arrays():
    given = examples()
    dataset = torch.utils.data.TensorDataset(*map(torch.tensor, given.pin.values()))
    streamed = Examples.from_dataset(given.term, dataset, list(given.pin))
    halves = [streamed.select(slice(100)), streamed.select(slice(100, None))]
    fitted = [task().fit(data, epochs=2) for data in (given, streamed, halves)]
    assert same_weights(*fitted[:2]) and same_weights(*fitted[1:])
    assert fitted[1].explain(3) is not None and fitted[0].value == fitted[2].value


def test_mapped_arrays_are_never_read_whole(tmp_path):
    points = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", np.float32, (2, 4096, 4096))
    given = examples()
    x, y, s = given.pin
    parts = [Examples(given.term, {x: points[0, own], y: points[1, own], s: [9] * 2048}) for own in np.s_[:2048, 2048:]]
    fitting = task(torch.nn.Linear(4096, 10))
    fitting.fit(parts[0].select(slice(8)), epochs=1)  # what is loaded at first use must not count
    tracemalloc.start()
    fitting.fit(parts, epochs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < points.nbytes / 2


def torchrun(folder, *arguments):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--max-restarts=1"]
    command += ["--master-addr=127.0.0.1", f"--master-port={port}", "--local-addr=127.0.0.1"]
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    return subprocess.Popen(
        [*command, "-m", "tests.fit.sums", folder, *arguments],
        cwd=Path(__file__).parents[2],
        env={**os.environ, "GLOO_SOCKET_IFNAME": loopback, "OMP_NUM_THREADS": "1"},
    )


def test_torchrun_gives_the_same_model_though_a_worker_is_killed(tmp_path):
    with torchrun(tmp_path) as run:
        try:
            for _ in range(1800):
                if (tmp_path / "waiting").exists() or run.poll() is not None:
                    break
                time.sleep(0.1)
            os.kill(int((tmp_path / "waiting").read_text()), signal.SIGKILL)
            assert run.wait(180) == 0
        finally:
            run.terminate()
    unbroken, resumed, second = (load_file(tmp_path / name) for name in ("unbroken-0", "resumed-0", "resumed-1"))
    assert all(np.array_equal(unbroken[name], own[name]) for own in (resumed, second) for name in unbroken)
    shared, alone = task(network(plain=True)).load(tmp_path / "plain-0"), task(network(plain=True))
    alone = alone.fit(examples(), epochs=5)
    assert np.allclose(*(own.algebra["digit"].probabilities(POINTS[0]) for own in (shared, alone)), atol=1e-4)
