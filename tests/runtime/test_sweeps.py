import contextlib
import functools
import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

from algebra import InputError, JobError, Run, Workers, read_runs, sweep
from algebra.runtime.interrupts import deferred_interrupt
from algebra.runtime.sweeps import workers as sweeps_workers

ROOT = str(Path(__file__).parents[2])


@pytest.fixture(params=["processes", "ray"])
def where(request):
    if request.param == "ray":
        request.getfixturevalue("private_ray")
    return {"workers": 2, "ray": request.param == "ray"}


def python(program, folder, **options):
    (folder / "script.py").write_text(program)
    command, environment = [sys.executable, "script.py"], {**os.environ, "PYTHONPATH": ROOT}
    return subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True, **options)


def wait_for(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.02)
    raise TimeoutError


def test_settings_are_combined_and_seeds_come_last():
    runs = sweep(lambda a, b, seed: (a, b, np.int64(seed)), {"a": [1, 2], "b": "xy"}, seeds=[5, 7], workers=0)
    assert [run.result for run in runs] == [[1, "xy", 5], [2, "xy", 5], [1, "xy", 7], [2, "xy", 7]]
    assert runs[1].settings == {"a": 2, "b": "xy", "seed": 5}
    assert sweep(lambda seed: seed, seeds=2, workers=0) == [Run({"seed": 0}, 0), Run({"seed": 1}, 1)]
    assert sweep(print, []) == []


def test_a_rerun_does_only_what_is_missing_or_damaged(tmp_path):
    calls = []

    def square(n, m):
        calls.append(n)
        return {n: (n * m,)}

    first = sweep(square, [{"n": 1, "m": 2}, {"n": 2, "m": 2}, {"m": 2, "n": 1}], folder=tmp_path, workers=0)
    assert calls == [1, 2] and first[0] == first[2]
    (tmp_path / "notes.json").write_text("[1]")
    (tmp_path / "old.json").mkdir()
    again = sweep(square, {"m": 2, "n": [1, 2, 3]}, folder=tmp_path, workers=0)
    assert calls == [1, 2, 3] and again[:2] == first[:2]
    files = filter(Path.is_file, tmp_path.iterdir())
    next(path for path in files if '"n": 2' in path.read_text()).write_text('{"function": "squ')
    assert len(read_runs(tmp_path)) == 2
    assert sweep(square, {"m": 2, "n": [1, 2, 3]}, folder=tmp_path, workers=0) == again and calls == [1, 2, 3, 2]
    with pytest.raises(InputError, match="results of the function square, not of dict"):
        sweep(functools.partial(dict, k=1), {"m": 2, "n": 1}, folder=tmp_path)


def test_a_job_that_changes_its_arguments_harms_no_other(tmp_path):
    runs = sweep(lambda sizes, seed: sizes.pop(), [{"sizes": [1, 2]}], seeds=2, folder=tmp_path, workers=0)
    assert runs == [Run({"sizes": [1, 2], "seed": seed}, 2) for seed in range(2)]
    assert len(read_runs(tmp_path)) == 2


def test_a_read_only_folder_is_read_but_gets_no_new_job(tmp_path, monkeypatch):
    first = sweep(dict, seeds=1, folder=tmp_path, workers=0)
    monkeypatch.setattr(os, "access", lambda *_: False)
    assert sweep(dict, seeds=1, folder=tmp_path, workers=0) == first
    with pytest.raises(InputError, match="read-only"):
        sweep(dict, seeds=2, folder=tmp_path, workers=0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"settings": [3]}, "a setting is a dict"),
        ({"settings": {"f": [print]}}, r"the job \(f=.*functools.partial"),
        ({"settings": {"seed": [1]}, "seeds": 2}, "not both"),
        ({"seeds": 0}, "at least 1"),
        ({"seeds": "10"}, "a list of seeds, not '10'"),
        ({"workers": -1}, "number of workers"),
        ({"workers": 0, "ray": True}, "both on Ray and in this process"),
        ({"folder": __file__}, "cannot make the folder"),
        ({"function": functools.partial(dict, lock=threading.Lock())}, "cannot be sent"),
        ({"function": "train"}, "a sweep runs a function"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(InputError, match=message):
        sweep(**{"function": dict, **arguments})


def test_a_result_that_json_cannot_hold_names_its_job():
    with pytest.raises(JobError, match=r"the job \(seed=0\) raised TypeError: JSON cannot hold \{0\}"):
        sweep(lambda seed: {seed}, seeds=1, workers=0)


def test_an_interrupted_fit_is_not_stored(tmp_path):
    def fit(seed):
        with deferred_interrupt():
            if seed:
                signal.raise_signal(signal.SIGINT)
        return seed

    with pytest.raises(KeyboardInterrupt):
        sweep(fit, seeds=2, folder=tmp_path, workers=0)
    assert read_runs(tmp_path) == [Run({"seed": 0}, 0)]
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_job_that_always_kills_its_worker_is_given_up(tmp_path):
    def crash(seed):
        with open(tmp_path / "tries", "a") as file:
            file.write("x")
        os._exit(1)

    with pytest.raises(JobError, match=r"the job \(seed=0\) lost its worker 3 times"):
        sweep(crash, seeds=1)
    assert (tmp_path / "tries").read_text() == "xxx"


def test_a_function_that_cannot_be_loaded_is_reported():
    class Broken:
        def __call__(self):
            return 1

        def __reduce__(self):
            return int, ("no number",)

    with pytest.raises(JobError, match=r"ValueError.*no number"):
        sweep(Broken())


def test_workers_serve_many_calls_and_draw_jobs_late():
    def jobs():
        yield {"a": 1}
        raise KeyError("of the generator")

    with Workers(dict, 3, in_process=True) as pool:
        assert pool.map([]) == []
        with pytest.raises(KeyError, match="of the generator"):
            pool.map(jobs())
        assert pool.map({"a": n} for n in range(500)) == [{"a": n} for n in range(500)]
    with pytest.raises(InputError, match="closed"):
        pool.map([{}])


def test_a_containers_quota_limits_the_cores(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(sweeps_workers, "_QUOTA", tmp_path / "cpu.max")
    for text, cores in (("max 100000\n", 64), ("250000 100000\n", 3)):
        (tmp_path / "cpu.max").write_text(text)
        assert Workers.cores() == cores


def test_a_script_needs_no_guard_and_its_workers_end_with_it(tmp_path):
    program = """
import time
from algebra import sweep
def job(seed):
    print("from a worker", flush=True)
    time.sleep(600 * seed)
print("once", flush=True)
sweep(job, seeds=2, workers=1, folder="runs")
"""
    with python(program, tmp_path, stderr=subprocess.PIPE) as script:
        assert [script.stderr.readline() for _ in range(2)] == ["from a worker\n"] * 2
        wait_for(lambda: read_runs(tmp_path / "runs"))
        script.kill()
        # The worker holds standard error open for as long as it lives.
        assert script.communicate(timeout=100)[0] == "once\n"
    assert read_runs(tmp_path / "runs") == [Run({"seed": 0}, None)]


def test_ray_is_only_ever_joined(monkeypatch):
    ray, addresses = pytest.importorskip("ray"), []

    def absent(address, **_):
        addresses.append(address)
        raise ConnectionError

    monkeypatch.setattr(ray, "is_initialized", lambda: False)
    monkeypatch.setattr(ray, "init", absent)
    monkeypatch.setattr(ray, "shutdown", lambda: None)
    with pytest.raises(InputError, match="no Ray cluster is running"):
        sweep(dict, ray=True)
    with pytest.raises(InputError, match="HOST:PORT"):
        sweep(dict, ray="local")
    assert addresses == ["auto"]


def test_a_folder_answers_only_for_the_code_and_data_that_filled_it(tmp_path):
    def scaled(factors):
        return lambda n: n * factors[0]

    first = sweep(scaled(np.array([2])), {"n": [1, 2]}, folder=tmp_path, workers=0)
    for other in (scaled(np.array([3])), lambda n: n + 2):
        with pytest.raises(InputError, match="not known to come from the code and data"):
            sweep(other, {"n": [1, 2]}, folder=tmp_path, workers=0)
    assert sweep(scaled(np.array([2])), {"n": [1, 2]}, folder=tmp_path, workers=0) == first


def test_a_killed_worker_changes_no_result(where, tmp_path):
    def draw(size, seed):
        return np.random.default_rng(seed).random(size).sum(), os.environ["OMP_NUM_THREADS"], Workers.cores()

    def doomed(size, seed):
        if (size, seed) == (20, 1) and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return draw(size, seed)

    runs = sweep(doomed, {"size": [10, 20]}, seeds=3, folder=tmp_path / "runs", **where)
    expected = [[np.random.default_rng(seed).random(size).sum(), "1", 1] for seed in range(3) for size in (10, 20)]
    assert (tmp_path / "killed").exists() and [run.result for run in runs] == expected
    assert len(read_runs(tmp_path / "runs")) == 6


def test_a_job_that_raises_is_named_and_finished_ones_are_kept(where, tmp_path):
    with pytest.raises(JobError, match=r"job \(n=0\) raised ZeroDivisionError.*in <lambda>, line") as raised:
        sweep(lambda n: 6 // n, {"n": [2, 0, 3]}, folder=tmp_path, **{**where, "workers": 1})
    assert raised.value.settings == {"n": 0} and "Traceback" in raised.value.__notes__[0]
    assert read_runs(tmp_path) == [Run({"n": 2}, 3)]


def test_private_ray_keeps_to_loopback(private_ray):
    psutil = pytest.importorskip("psutil")
    own, addresses, commands = psutil.Process(), set(), ""
    for process in [own, *own.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            addresses |= {end.ip for socket in process.net_connections() for end in (socket.laddr, socket.raddr) if end}
            commands += " ".join(process.cmdline())
    assert {address.removeprefix("::ffff:") for address in addresses} == {"127.0.0.1"}
    assert "gcs_server" in commands and "dashboard.py" not in commands  # the program that asks the cloud's metadata


def test_a_cluster_is_joined_by_its_address_and_need_not_have_room_for_all(private_ray, tmp_path):
    address = private_ray.get_runtime_context().gcs_address
    assert address.startswith("127.0.0.1:")
    call = f"sweep(lambda seed: seed**2, seeds=4, workers=3, ray={address!r})"
    with python(f"from algebra import sweep\nprint([run.result for run in {call}])", tmp_path) as script:
        assert json.loads(script.stdout.read()) == [0, 1, 4, 9]
