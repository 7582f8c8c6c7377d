import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from algebra import Budget, InputError, Interrupted
from instantiations.regular import automaton, load, random_problem, task
from instantiations.regular.completion.facts import Facts
from instantiations.regular.completion.prefix_tree import Completion
from instantiations.regular.merging import jobs, search
from instantiations.regular.merging.beam import Beam
from instantiations.regular.readers.sources import labelled

PROBLEM = random_problem(48, 1500, seed=3)
LABELS = PROBLEM.target.accepts(PROBLEM.train)


def searched(**where):
    result = task("search", **where).fit(labelled(PROBLEM.train, LABELS)[0], seconds=600)
    assert result.notes["converged"] and not result.notes["minimal"]
    return automaton(result)


@pytest.fixture(scope="module")
def on_threads():
    return searched()


@pytest.mark.parametrize("ray", [False, True], ids=["processes", "ray"])
def test_search_gives_the_same_automaton_though_a_worker_is_killed(ray, on_threads, tmp_path, monkeypatch, request):
    if ray:
        request.getfixturevalue("private_ray")
    parent, plain = os.getpid(), jobs.Jobs

    class Doomed(plain):
        def __reduce__(self):
            return Doomed, (self.sketch,)

        def expand(self, paths, reds):
            if os.getpid() != parent and paths.shape[1] > 10 and not (tmp_path / "killed").exists():
                (tmp_path / "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return super().expand(paths, reds)

    monkeypatch.setattr(jobs, "_ON_PROCESSES", (8, 64))
    monkeypatch.setattr(jobs.SearchWorkers, "__init__", _with_jobs(jobs.SearchWorkers.__init__, Doomed))
    found = searched(workers=2, ray=ray)
    assert (tmp_path / "killed").exists()
    assert np.array_equal(found.target, on_threads.target) and np.array_equal(found.accepting, on_threads.accepting)


def _with_jobs(begin, kind):
    def changed(self, sketch, *more):
        begin(self, sketch, *more)
        self._jobs = kind(sketch)

    return changed


def test_a_long_search_on_many_cores_moves_to_processes(monkeypatch):
    sketch = Completion.of(Facts.of(labelled(PROBLEM.train, LABELS)[0])).sketch
    monkeypatch.setattr(jobs, "MAX_THREADS", 1)
    monkeypatch.setattr(jobs.Workers, "cores", staticmethod(lambda: 2))
    workers, found, counts = jobs.SearchWorkers(sketch, Budget(), None, False), [], []
    with workers:
        for seconds in (0.1, 60):
            workers.grow(seconds)
            counts.append(workers._workers.count)
            found.append(Beam(2, workers.expand).run(300, 48).tolist())
    assert counts == [1, 2] and found[0] == found[1]


@pytest.mark.parametrize("cut_short", [False, True])
def test_only_a_whole_round_settles_a_search(cut_short, monkeypatch):
    sketch = Completion.of(Facts.of(labelled(PROBLEM.train, LABELS)[0])).sketch
    workers = jobs.SearchWorkers(sketch, mock.Mock(spent=False), None, False)

    def same_size(*_):
        workers.budget.spent = cut_short
        return sketch

    monkeypatch.setattr(Beam, "run", lambda *_: np.zeros((0, 2), np.int32))
    monkeypatch.setattr(search, "tidied", same_size)
    monkeypatch.setattr(jobs.SearchWorkers, "neighbours", lambda _, guide, __: [guide])
    monkeypatch.setattr(search, "convincing", lambda *_: True)
    searching = search.Search(workers, sketch, 0)
    with contextlib.closing(searching.steps()) as steps:
        next(steps, None)
    assert searching.settled != cut_short


def test_ctrl_c_keeps_the_best_automaton_so_far(monkeypatch):
    monkeypatch.setattr(
        jobs.SearchWorkers, "neighbours", lambda _, guide, __: signal.raise_signal(signal.SIGINT) or [guide]
    )
    with pytest.raises(Interrupted) as stop:
        task("search").fit(labelled(PROBLEM.train, LABELS)[0], seconds=600)
    result = stop.value.result
    assert result.notes["interrupted"] and (automaton(result).accepts(PROBLEM.train) == LABELS).all()


def test_the_command_prints_only_its_json_on_ray(on_threads, tmp_path, private_ray):
    rows = [f"{int(label)} {len(word)} {' '.join(word)}\n" for word, label in zip(PROBLEM.train, LABELS, strict=True)]
    (tmp_path / "words").write_text(f"{len(rows)} 2\n" + "".join(rows))
    command = [sys.executable, "-c", "from instantiations.cli import main; main()", "regular", "fit", "words"]
    options = ["--method", "search", "--seconds", "600", "--workers", "2", "--json", "--out", "model"]
    options += ["--ray-address", private_ray.get_runtime_context().gcs_address]
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])}
    out = subprocess.run([*command, *options], cwd=tmp_path, env=environment, stdout=subprocess.PIPE, check=True).stdout
    assert json.loads(out)["converged"] and load(tmp_path / "model") == on_threads


def test_other_methods_have_no_use_for_workers():
    with pytest.raises(InputError, match="only the methods search and exact"):
        task("edsm", workers=2)
