import pytest

from algebra import Checkpoints
from instantiations.regular import automaton, random_problem, task
from instantiations.regular.learning import labelled


class Killed(Exception):
    pass


def test_a_killed_search_resumes_to_the_same_automaton(tmp_path, monkeypatch):
    problem = random_problem(64, 2200, seed=1002)
    examples = labelled(problem.train, problem.target.accepts(problem.train))[0]
    options = {"seconds": 600, "checkpoint": tmp_path / "state", "checkpoint_seconds": 0}
    write, states = Checkpoints.write, []

    def write_and_die(self, state, arrays):
        write(self, state, arrays)
        states.append(state)
        raise Killed

    whole = task("search").fit(examples, **options)
    monkeypatch.setattr(Checkpoints, "write", write_and_die)
    with pytest.raises(Killed):
        task("search").fit(examples, **options)
    monkeypatch.setattr(Checkpoints, "write", lambda self, state, arrays: states.append(state))
    resumed = task("search").fit(examples, resume=True, **options)
    assert whole.notes["converged"] and automaton(resumed) == automaton(whole)
    assert states[0] not in states[1:] and not list(tmp_path.iterdir())
