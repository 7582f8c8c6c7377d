"""A discrete search that is killed and resumed keeps its best and its bound."""

import operator
import signal
import time
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from algebra import (
    Algebra,
    Checkpoints,
    Choice,
    Examples,
    Family,
    Grammar,
    InputError,
    Interrupted,
    ModelFile,
    Solution,
    Sort,
    Table,
    Task,
    Unsatisfiable,
    Var,
    equal,
    in_stages,
    write_atomically,
)
from algebra.engine.evaluator import Evaluator
from algebra.families.table import search
from algebra.runtime.budget import Budget
from algebra.runtime.fingerprints import fingerprint as _digest

N = Sort("N")


class Killed(Exception):
    pass


def noisy_table(order=4, count=60, combine="mean", random=False):
    rng, G, A = np.random.default_rng(3), Sort("G", range(order)), Algebra()
    mul, (a, b, c, e) = A.hole("mul", [G, G], G, Table()), (Var(name, G) for name in "abce")
    if random:  # such an operator has whole tables tried

        def never_used():
            raise AssertionError

        never_used.random = True
        A.define("draw", [], G, never_used)
    *columns, wrong = rng.integers(order, size=(4, count))
    results = np.where(rng.random(count) < 0.4, wrong, sum(columns) % order)
    pin = dict(zip((a, b, c, e), (*columns, results), strict=True))
    return Task(A, combine=combine), Examples(equal(mul(mul(a, b), c), e), pin)


def arithmetic(family, times=operator.mul):
    rng, A = np.random.default_rng(0), Algebra()
    A.define("add", [N, N], N, operator.add)
    A.define("mul", [N, N], N, times)
    f, x, y, s = A.hole("f", [N, N], N, family), Var("x", N), Var("y", N), Var("s", N)
    numbers = rng.integers(0, 12, (120, 3))
    results = np.where(rng.random(120) < 0.2, 5, numbers[:, 0] ** 2 + 3 * numbers[:, 1])
    return Task(A), Examples(equal(f(x, y), s), {s: results}, {N: numbers})


def grammar(**more):
    return arithmetic(Grammar("E -> add[E, E] | mul[E, E] | a | b | 2 | 3", max_size=7), **more)


def choices():
    return arithmetic(Choice({f"{n}": lambda a, b, n=n: a * a + n % 5 * b for n in range(15)}))


def table_and_choice():
    task, examples = noisy_table(3, 40)
    A, G = task.algebra, task.algebra.symbols["mul"].result
    shift = A.hole("shift", [G], G, Choice({f"{n}": lambda a, n=n: min(a, n) for n in range(3)}))
    product, result = examples.term.args
    return Task(A), Examples(equal(shift(product), result), examples.pin)


PROBLEMS = {
    "table": noisy_table,
    "table with a combine of its own": lambda: noisy_table(2, 12, combine=lambda values: sum(values[::2])),
    "tables listed": lambda: noisy_table(2, 12, random=True),
    "tables climbed": lambda: noisy_table(3, 12, random=True),
    "grammar": grammar,
    "choices": choices,
}


@pytest.fixture
def writes(monkeypatch):
    """Counts the states that are written, and kills the fit after the one numbered `fatal`."""
    write = Checkpoints.write

    class Writes:
        count, fatal = 0, None

    def counted(self, state, arrays):
        Writes.count += 1
        self._file.until_next_write = Budget.of(0 if Writes.count == Writes.fatal else None)
        write(self, state, arrays)
        self._file.until_next_write = Budget.of(0)
        if Writes.count == Writes.fatal:
            raise Killed

    monkeypatch.setattr(Checkpoints, "write", counted)
    monkeypatch.setattr(search, "_FIRST_ROUND", 1 << 12)
    monkeypatch.setattr(search, "_SLICE", 1 << 14)
    return Writes


def killed(problem, writes, fatal, **options):
    task, examples = problem()
    writes.count, writes.fatal = 0, fatal
    with pytest.raises(Killed):
        task.fit(examples, **options)
    writes.count, writes.fatal = 0, None


def fitted(problem, path, **options):
    task, examples = problem()
    result = task.fit(examples, **options)
    result.save(path)
    return result, path.read_bytes()


@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize("name", PROBLEMS)
def test_a_killed_search_goes_on_to_an_answer_as_good(name, ties, writes, tmp_path):
    problem, model = PROBLEMS[name], tmp_path / "model"
    options = {"checkpoint": tmp_path / "state", "checkpoint_seconds": 0, "ties": ties}
    whole, content = fitted(problem, model, ties=ties)
    writes.count = 0
    assert fitted(problem, model, **options)[1] == content
    assert writes.count > 4
    killed(problem, writes, writes.count * 2 // 3, **options)
    resumed = fitted(problem, model, resume=True, **options)[0]
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    if name != "tables climbed":
        assert (resumed.optimal, resumed.value, len(resumed.ties)) == (True, whole.value, len(whole.ties))


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_search_resumed_with_no_time_has_the_best_that_it_had(name, writes, tmp_path):
    problem, options = PROBLEMS[name], {"checkpoint": tmp_path / "state", "checkpoint_seconds": 0}
    whole = fitted(problem, tmp_path / "model", **options)[0]
    killed(problem, writes, writes.count - 1, **options)
    assert fitted(problem, tmp_path / "model", resume=True, seconds=0, **options)[0].value == whole.value


@pytest.mark.parametrize("name", ["table", "grammar", "choices"])
def test_ctrl_c_raises_with_the_best_so_far_and_keeps_the_checkpoint(name, tmp_path, monkeypatch):
    write, count, path = Checkpoints.write, iter(range(10**6)), tmp_path / "state"

    def pressing(*arguments):
        if next(count) == 4:
            signal.raise_signal(signal.SIGINT)
        write(*arguments)

    monkeypatch.setattr(Checkpoints, "write", pressing)
    monkeypatch.setattr(search, "_SLICE", 1 << 14)
    task, examples = PROBLEMS[name]()
    with pytest.raises(Interrupted) as stop:
        task.fit(examples, checkpoint=path, checkpoint_seconds=0)
    assert not stop.value.result.optimal and "unfinished" in [doubt.kind for doubt in stop.value.result.doubts]
    assert task.fit(examples, checkpoint=path, resume=True).optimal


def test_a_choice_that_never_returns_is_left_unjudged(monkeypatch):
    def endless(word):
        while word:
            pass

    monkeypatch.setattr("algebra.runtime.watchdog.PATIENCE", 0.05)
    task, examples = words_and_choices([(2, 3), (1, 2, 3)], endless)
    result = task.fit(examples, seconds=0.5)
    assert (result.chosen, result.optimal, result.doubts[0].kind) == ({"f": "none"}, False, "unfinished")


def test_a_function_with_a_cache_resumes_whether_the_cache_is_full_or_empty(writes, tmp_path):
    cache, options = {}, {"checkpoint": tmp_path / "state", "checkpoint_seconds": 0}

    def longest(word):
        return cache.setdefault(word, len(word))

    def problem():
        return words_and_choices([(2, 3), (2, 2, 3)], longest)

    for empty in (False, True):
        cache.clear()
        killed(problem, writes, 4, **options)
        assert cache
        if empty:
            cache.clear()
        assert fitted(problem, tmp_path / "model", resume=True, **options)[0].optimal


def test_stages_share_a_file_and_none_that_ended_is_repeated(tmp_path):
    path, listed = tmp_path / "state", []

    def run(fail, resume, first=choices):
        with in_stages(checkpoint=path, resume=resume) as stages:
            for problem in (first, noisy_table):
                task, examples = problem()
                listed.append(task.fit(examples, **stages.next()).value)
            if fail:
                raise Killed

    with pytest.raises(Killed):
        run(fail=True, resume=False)
    assert list(tmp_path.iterdir()) == [path]
    with pytest.raises(InputError, match="in its families"):
        run(fail=False, resume=True, first=lambda: arithmetic(Choice({"max": max})))
    with pytest.raises(InputError, match="in its stages"):
        fitted(choices, tmp_path / "model", checkpoint=path, resume=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search.PartSearch, "round", None)
        run(fail=False, resume=True)
    assert listed[:2] == listed[2:] and not path.exists()


def test_a_mixture_resumes_to_a_proof_of_the_same_total(writes, tmp_path):
    options = {"checkpoint": tmp_path / "state", "checkpoint_seconds": 0}
    whole = fitted(table_and_choice, tmp_path / "model", **options)[0]
    for fatal in (2, writes.count // 2):
        killed(table_and_choice, writes, fatal, **options)
        resumed = fitted(table_and_choice, tmp_path / "model", resume=True, **options)[0]
        assert whole.optimal and resumed.optimal and resumed.value == whole.value
        assert not options["checkpoint"].exists()


@pytest.mark.parametrize("problem", [lambda: noisy_table(6, 120), grammar, choices])
def test_a_search_out_of_time_keeps_its_checkpoint(problem, tmp_path):
    task, examples = problem()
    assert not task.fit(examples, seconds=0, checkpoint=tmp_path / "state").optimal
    assert (tmp_path / "state").exists()


def test_another_problem_does_not_inherit_a_proof(writes, tmp_path):
    def mul(a, b):
        return a * b + 1

    options = {"checkpoint": tmp_path / "state", "checkpoint_seconds": 0}
    killed(grammar, writes, 10, **options)
    for problem, more, what in [
        (lambda: grammar(times=mul), {}, "operators"),
        (lambda: arithmetic(Grammar("E -> add[E, E] | a | b")), {}, "families"),
        (grammar, {"ties": True}, "ties"),
    ]:
        with pytest.raises(InputError, match=f"differs from this one in its {what}"):
            fitted(problem, tmp_path / "model", resume=True, **options, **more)


def words_and_choices(words, longest=len):
    Word, A = Sort("Word"), Algebra()
    options = {
        "none": lambda word: -1,
        "longest": longest,
        "first": lambda word: word[0],
        "last": lambda word: word[-1],
    }
    f, w, s = A.hole("f", [Word], N, Choice(options)), Var("w", Word), Var("s", N)
    return Task(A), Examples(equal(f(w), s), {w: words, s: [1] * len(words)})


def test_a_proof_is_not_carried_over_to_what_a_sample_or_a_name_would_miss(writes, tmp_path):
    options, words = {"checkpoint": tmp_path / "state", "checkpoint_seconds": 0}, [(2, 3), (1, 2, 3)] * 5000
    killed(lambda: words_and_choices(words, lambda word: len(word)), writes, 4, **options)
    for problem, what in [
        (lambda: words_and_choices([words[0], (3,), *words[2:]], lambda word: len(word)), "examples"),
        (lambda: words_and_choices(words, lambda word: len(word) - 1), "families"),
    ]:
        with pytest.raises(InputError, match=f"in its {what}"):
            fitted(problem, tmp_path / "model", resume=True, **options)


def test_a_winner_whose_total_has_changed_is_noticed(writes, tmp_path):
    def problem(shift):
        return words_and_choices([(2, 3), (2, 2, 3)], lambda word: len(word) - shift)

    options = {"checkpoint": tmp_path / "state", "checkpoint_seconds": 0}
    killed(lambda: problem(1), writes, 4, **options)
    with pytest.raises(InputError, match="in its families"):
        fitted(lambda: problem(0), tmp_path / "model", resume=True, **options)


def test_values_have_one_digest_in_every_process():
    def digests():
        values = [{"ab", "cd", "ef"}, {(0, 1): 2}, 10**5000, Fraction(1, 3), np.eye(40), lambda a: a in {"x", "y"}]
        return [_digest(value) for value in (*values, [values], object())]

    assert digests() == digests() and len(set(digests())) == 8
    assert _digest({0, 8}) == _digest({8, 0}) and _digest({(0, 1): 2}) != _digest({(0, 1): 3})


def test_a_mixture_resumed_with_no_time_still_has_its_best(tmp_path):
    task, examples = table_and_choice()
    options = {"checkpoint": tmp_path / "state", "keep_checkpoint": True}
    whole = task.fit(examples, **options)
    state = ModelFile.read(tmp_path / "state")
    state.arrays["0/live"] = np.arange(3)  # as if none had been ruled out yet
    state.write()
    assert task.fit(examples, resume=True, seconds=0, **options).value == whole.value


def test_a_candidate_that_the_deadline_cut_short_is_judged_again(tmp_path, monkeypatch):
    run, (task, examples) = Evaluator.run, choices()

    def hurried(self, *args, **options):
        found = run(self, *args, **options)
        return found._replace(values=found.values & False, exact=False)

    with monkeypatch.context() as patch:
        patch.setattr(Evaluator, "run", hurried)
        task.fit(examples, seconds=0, checkpoint=tmp_path / "state")
    resumed = task.fit(examples, checkpoint=tmp_path / "state", resume=True)
    assert resumed.optimal and resumed.chosen == task.fit(examples).chosen


def test_an_optimum_stays_proved_though_its_ties_run_out_of_time():
    class Slow(Family):
        def solve(self, problem):
            time.sleep(problem.seconds_left)
            return Solution({"mul": min}, optimal=True, notes={"ties_complete": False})

    task, examples = table_and_choice()
    task.algebra.holes.update(mul=Slow(), shift=Choice({"same": lambda a: a}))
    result = task.fit(examples, seconds=0.1, ties=True)
    assert result.optimal and not result.notes["ties_complete"]


def test_a_solver_of_ones_own_may_call_another_for_several_fillings(tmp_path):
    terms = Grammar("E -> add[E, E] | a", max_size=5)

    class Both(Family):
        def solve(self, problem):
            shifts = [{"g": lambda a, n=n: a + n} for n in (1, 0)]
            fillings = [{**own, **terms.solve(problem.given(own)).filling} for own in shifts]
            return Solution(max(fillings, key=problem.total))

    A, both, x, y = Algebra(), Both(), Var("x", N), Var("y", N)
    A.define("add", [N, N], N, operator.add)
    examples = Examples(equal(A.hole("g", [N], N, both)(A.hole("f", [N], N, both)(x)), y), {x: [1, 2], y: [3, 6]})
    assert Task(A).fit(examples, checkpoint=tmp_path / "state").value == 1


def test_a_vast_total_is_no_obstacle(tmp_path):
    A = Algebra()
    A.define("add", [N, N], N, operator.add)
    f, x = A.hole("f", [N], N, Grammar("E -> add[E, E] | a", max_size=3)), Var("x", N)
    result = Task(A, combine="sum").fit(Examples(f(x), {x: [10**5000]}), checkpoint=tmp_path / "state")
    assert result.value >= 10**5000


def test_a_proof_that_there_is_no_answer_leaves_no_checkpoint(tmp_path):
    task, examples = choices()
    with pytest.raises(Unsatisfiable):
        task.fit(examples, laws="f[x, y] = add[f[x, y], 1]", checkpoint=tmp_path / "state", checkpoint_seconds=0)
    assert not list(tmp_path.iterdir())


def test_a_kept_checkpoint_is_discarded_only_once_its_fit_has_ended(tmp_path):
    (task, examples), path = choices(), tmp_path / "state"
    for seconds in (0, None):
        task.fit(examples, seconds=seconds, checkpoint=path, keep_checkpoint=True, resume=True)
        assert path.exists()
        Checkpoints.discard(path)
        assert path.exists() == (seconds == 0)


def test_a_result_outlives_a_last_checkpoint_that_cannot_be_written(tmp_path):
    task, examples = choices()
    with pytest.warns(UserWarning, match="cannot write"):
        assert task.fit(examples, seconds=0, checkpoint=tmp_path / "missing/state").chosen == {"f": "0"}


def test_a_file_that_a_kill_left_half_written_is_removed(tmp_path, monkeypatch):
    task, examples = choices()
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", lambda *_: None)
        patch.setattr(Path, "unlink", lambda *_: None)
        write_atomically(tmp_path / "state", b"half")
        write_atomically(tmp_path / "other", b"whole")
    task.fit(examples, checkpoint=tmp_path / "state", resume=True)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"whole"]
