"""A family and a strategy of a newcomer's own, written as docs/architecture.md says. Nothing else has to change."""

import numpy as np
import pytest

from algebra import Algebra, Examples, Family, Found, Incumbent, Sort, Task, Var, drive, equal, laws, reference
from algebra.engine import evaluator
from algebra.engine.frame import Frame
from algebra.engine.strategies.protocol import Strategy
from algebra.syntax.arithmetic import ADD

N = Sort("N")
x, y = Var("x", N), Var("y", N)


class Times:
    def __init__(self, factor):
        self.factor = factor

    def __call__(self, number):
        return self.factor * number


class Scan:
    """Tries the factors in order. Its state is the next one, and the best so far."""

    def __init__(self, problem, factors):
        self.incumbent, self.factors, self.next = Incumbent(problem), factors, 0

    def steps(self):
        while self.next < len(self.factors):
            self.incumbent.enter({"f": Times(self.factors[self.next])})
            self.next += 1
            yield

    def state(self):
        return {"next": self.next, "best": [filling["f"].factor for filling in self.incumbent.winners]}, {}

    def restore(self, stored):
        self.next = stored[0]["next"]
        for factor in stored[0]["best"]:
            self.incumbent.enter({"f": Times(factor)})


class Multiples(Family):
    def solve(self, problem):
        search = Scan(problem, range(-9, 10))
        ended = drive(problem, search)
        return search.incumbent.solution(exhausted=ended)

    def store(self, filling):
        return filling["f"].factor, {}

    def restore(self, algebra, holes, stored):
        return {"f": Times(stored[0])}


def test_a_solver_gets_laws_ties_checkpoints_and_model_files(tmp_path):
    algebra = Algebra()
    f = algebra.hole("f", [N], N, Multiples())
    task, examples = Task(algebra), Examples(equal(abs(f(x)), y), {x: [1, 2], y: [7, 14]})
    result = task.fit(examples, ties=True)
    assert result.optimal and sorted(instance["f"](1) for instance in result.ties) == [-7, 7]
    assert task.fit(examples, laws=laws.monotone(f)).algebra["f"](1) == 7
    result.save(tmp_path / "model")
    assert task.load(tmp_path / "model").algebra["f"](1) == -7
    with pytest.warns(UserWarning, match="stopped before its end"):
        assert not task.fit(examples, seconds=0, checkpoint=tmp_path / "state").optimal
    assert task.fit(examples, checkpoint=tmp_path / "state", resume=True).algebra["f"](1) == -7
    assert laws.conformance(task, examples)


class TwoGreatest(Strategy):
    """The greatest `x + y` is that of the two greatest objects, so no pair need be tried."""

    answered = 0

    def plan(self, rows):
        costs = np.zeros(len(rows))
        if (self.objective.opt, self.objective.grounding) == ("max", "injective"):
            for shape, places in self.corpus.by_shape(rows):
                if len(shape.searched) == 2 and shape.term is ADD(*shape.searched):
                    costs[places] = self.corpus.objects[N].count[rows[places]]
        return costs

    def run(self, batch, budget, smooth):
        if smooth is not None:
            return
        for shape, places in self.corpus.by_shape(batch.rows):
            frame, variable = Frame(batch.select(places), shape), shape.searched[0]
            cells = frame.cells((variable,))
            numbers = np.split(frame.at(variable, cells).gather(), cells.offsets[1:])
            positions = np.array([np.argsort(row)[-2:] for row in numbers])
            TwoGreatest.answered += len(places)
            yield (
                places,
                Found(np.array([row[two].sum() for row, two in zip(numbers, positions, strict=True)]), positions),
            )


def test_a_strategy_takes_its_terms_and_leaves_the_others(monkeypatch):
    monkeypatch.setattr(evaluator, "STRATEGIES", [*evaluator.STRATEGIES[:2], TwoGreatest, *evaluator.STRATEGIES[2:]])
    objects = {N: [[3, 9, 4], [1, 2], [8, 0, 5, 7]]}
    task, examples = Task(Algebra()), [Examples(x - y, objects=objects), Examples(x + y, objects=objects)]
    result = task.evaluate(examples)
    assert list(result.values) == [6, 1, 8, 13, 3, 15] and result.value == reference.total(task, examples)
    assert TwoGreatest.answered == 3
