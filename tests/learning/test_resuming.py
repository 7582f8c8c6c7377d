"""A discrete search that is killed and resumed ends as an unbroken one does, and repeats little of its work."""

import operator

import numpy as np
import pytest

from algebra import Algebra, Checkpoints, Choice, Examples, Grammar, InputError, Sort, Table, Task, Var, equal
from algebra.learning.synthesis import bank
from algebra.learning.tables import search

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
        self._file.next_write = 0 if Writes.count == Writes.fatal else np.inf
        write(self, state, arrays)
        self._file.next_write = 0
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
def test_a_killed_search_goes_on_to_the_same_file(name, ties, writes, tmp_path):
    problem, model = PROBLEMS[name], tmp_path / "model"
    options = {"checkpoint": tmp_path / "state", "checkpoint_seconds": 0, "ties": ties}
    plain = fitted(problem, model, ties=ties)[1]
    writes.count = 0
    assert fitted(problem, model, **options)[1] == plain
    total = writes.count
    assert total > 8
    for fatal in (total // 3, total - 2):
        killed(problem, writes, fatal, **options)
        assert fitted(problem, model, resume=True, **options)[1] == plain
        assert writes.count <= total - fatal + 4
        assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_a_grammar_past_its_room_resumes_alike(writes, tmp_path, monkeypatch):
    monkeypatch.setattr(bank, "MAX_BYTES", 40_000)
    options = {"checkpoint": tmp_path / "state", "checkpoint_seconds": 0}
    result, plain = fitted(grammar, tmp_path / "model", **options)
    killed(grammar, writes, writes.count - 3, **options)
    assert not result.optimal and fitted(grammar, tmp_path / "model", resume=True, **options)[1] == plain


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
