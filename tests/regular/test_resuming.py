import pytest

from algebra import Checkpoints, InputError, Result
from instantiations.cli import main
from instantiations.regular import automaton, random_problem, task
from instantiations.regular.formats import write_examples
from instantiations.regular.merging import exact
from instantiations.regular.readers.sources import labelled


class Killed(Exception):
    pass


def examples_of(states, strings, seed):
    problem = random_problem(states, strings, seed=seed)
    return labelled(problem.train, problem.target.accepts(problem.train))[0]


@pytest.fixture
def fit(tmp_path, monkeypatch):
    """Returns the result, or None if it was killed after the write numbered `fatal`; and how many writes it made."""
    write = Checkpoints.write

    def run(method, examples, fatal=None, **options):
        states = []

        def counted(self, state, arrays):
            write(self, state, arrays)
            states.append(state)
            if len(states) == fatal:
                raise Killed

        monkeypatch.setattr(Checkpoints, "write", counted)
        try:
            result = task(method).fit(examples, checkpoint=tmp_path / "state", checkpoint_seconds=0, **options)
        except Killed:
            result = None
        return result, len(states)

    return run


@pytest.mark.parametrize(("strings", "budget"), [(2200, {"seconds": 600}), (600, {"starts": 2})])
def test_a_killed_search_resumes_to_the_same_automaton(fit, tmp_path, strings, budget):
    examples = examples_of(64, strings, 1002)
    whole, writes = fit("search", examples, **budget)
    assert whole.notes["converged"] == ("seconds" in budget)
    assert fit("search", examples, fatal=2, **budget)[0] is None
    resumed, more = fit("search", examples, resume=True, **budget)
    assert automaton(resumed) == automaton(whole) and more == writes - 1 and not list(tmp_path.iterdir())


def test_a_killed_proof_goes_on_from_where_it_was(fit, tmp_path, monkeypatch):
    monkeypatch.setattr(exact, "SLICE", 100_000)
    examples = examples_of(10, 50, 1)
    whole, writes = fit("exact", examples)
    assert whole.notes["minimal"] and writes > 20
    for fatal in (3, writes // 2, writes):
        assert fit("exact", examples, fatal=fatal)[0] is None
        resumed, more = fit("exact", examples, resume=True)
        assert automaton(resumed).to_dot() == automaton(whole).to_dot() and resumed.notes == whole.notes
        assert more <= writes - fatal + 4 and not list(tmp_path.iterdir())


def test_a_checkpoint_of_other_words_or_another_method_is_refused(fit):
    def examples(last):
        return [*examples_of(64, 600, 1), *labelled([("ab", "c"), ("c",), ("c", last)], [1, 0, 1])[0]]

    assert fit("search", examples("c"), fatal=1)[0] is None
    with pytest.raises(InputError, match="in its examples"):
        fit("search", examples("ab"), resume=True)
    examples = examples_of(64, 600, 1)
    assert not fit("search", examples, seconds=0)[0].notes["converged"]
    with pytest.raises(InputError, match="differs from this one in its famil"):
        fit("exact", examples, resume=True, seconds=0)


def test_a_finished_fit_outlives_a_model_that_cannot_be_written(tmp_path, monkeypatch, capsys):
    def talg(*more):
        with pytest.raises(SystemExit) as ended:
            main(["regular", "fit", "words.jsonl", "--method", "search", "--rounds", "1", "--out", "m", *more])
        return ended.value.code or 0, sorted(path.name for path in tmp_path.glob("m*"))

    def full(self, path):
        raise InputError(f"cannot write {path}: No space left on device")

    monkeypatch.chdir(tmp_path)
    write_examples(examples_of(64, 300, 1), "words.jsonl")
    with monkeypatch.context() as patch:
        patch.setattr(Result, "save", full)
        assert talg() == (2, ["m.checkpoint"]) and "go on with --resume" in capsys.readouterr().err
    monkeypatch.delattr("instantiations.regular.merging.beam.Beam.run")  # no round is repeated
    assert talg("--resume") == (0, ["m"]) and "--resume" not in capsys.readouterr().err
