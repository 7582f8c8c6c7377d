"""The learner of restarts and moves, on a sum of two waves: each frequency has a valley every few tenths."""

import math
import signal

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

from algebra import Algebra, Examples, InputError, Interrupted, Landscape, Quadratic, Restarts, Sort, Task, Var
from algebra.families.restarts.descent import Descent, expand

R = Sort("R")
t, y = Var("t", R), Var("y", R)
TIMES = np.linspace(0, 10, 200)
TRUTH = np.array([1.0, 2.3, 0.6, 7.1])


def waves(p, times):
    return p[0] * np.sin(p[1] * times) + p[2] * np.sin(p[3] * times)


class Waves(Landscape):
    effort = 1500

    def __init__(self, times, values, tolerance, on_call):
        self.times, self.values, self.tolerance, self.on_call = times, values, tolerance, on_call
        self.stages = [self.until(3), self.until(10)]

    def until(self, end):
        def residuals(p):
            self.on_call()
            return (waves(p, self.times) - self.values)[self.times <= end]

        return residuals

    def start(self, rng):
        return np.array([0.5, rng.uniform(0, 2), 0.5, rng.uniform(0, 2)])  # far below the second frequency

    def moves(self, rng):
        def jump(wave, frequency):
            return lambda p: np.concatenate([p[:wave], [0.3, frequency], p[wave + 2 :]])

        return [jump(wave, frequency) for wave in (0, 2) for frequency in rng.uniform(0, 10, 6)]

    def enough(self, p):
        return np.abs(waves(p, self.times) - self.values).max() < self.tolerance

    def filling(self, p):
        return {"f": lambda time: float(waves(p, time))}


class Family(Restarts):
    def __init__(self, kind, tolerance, on_call):
        self.kind, self.tolerance, self.on_call = kind, tolerance, on_call

    def fingerprint(self):
        return self.kind, self.tolerance

    def landscape(self, problem):
        (examples,) = problem.examples
        return self.kind(examples.pin[t], examples.pin[y], self.tolerance, self.on_call)


def fit(kind=Waves, tolerance=1e-4, on_call=lambda: None, truth=TRUTH, **options):
    algebra = Algebra()
    f = algebra.hole("f", [R], R, Family(kind, tolerance, on_call))
    gap = algebra.define("gap", [R, R], R, lambda a, b: abs(a - b))
    return Task(algebra, goal="min").fit(Examples(gap(f(t), y), {t: TIMES, y: waves(truth, TIMES)}), **options)


def after(calls, error):
    left = [calls]

    def on_call():
        left[0] -= 1
        if not left[0] and error is KeyboardInterrupt:
            signal.raise_signal(signal.SIGINT)
        elif not left[0]:
            raise error

    return on_call


@pytest.mark.parametrize("seed", range(3))
def test_finds_the_function(seed):
    result = fit(seed=seed)
    assert result.notes["reached"] and result.value < 1e-5
    assert result.algebra["f"](25.0) == pytest.approx(waves(TRUTH, 25.0), abs=1e-3)
    assert result.history[0]["loss"] > 1 and result.history[-1]["loss"] < 1e-6


def test_without_moves_it_stays_in_a_wrong_valley_and_says_so():
    class Stuck(Waves):
        def moves(self, rng):
            return ()

        def confine(self, p):
            return p.clip(-4, 4)

    result = fit(Stuck)
    assert not result.notes["reached"] and result.value > 0.1
    assert np.abs(result.history[-1]["parameters"]).max() <= 4


def test_a_hint_replaces_moves_and_the_plainest_form_is_returned():
    class Hinted(Waves):
        hint = staticmethod(lambda p: p - [-1, -2.3, 0.5, 7])

        def moves(self, rng):
            return ()

        def plainest(self, p):
            return np.abs(p)

        def notes(self, p):
            return {"slowest": float(p[1])}

    result = fit(Hinted, starts=1)
    assert result.history[-1]["parameters"] == pytest.approx(TRUTH, abs=1e-5)
    assert result.notes["slowest"] == pytest.approx(2.3)


def test_the_seed_decides_the_run():
    assert fit(seed=5).history == fit(seed=5).history != fit(seed=6).history


def test_budgets():
    assert fit(tolerance=0, starts=3).notes["climbs"] == 3
    hurried = fit(seconds=0)
    assert not hurried.notes["reached"] and hurried.notes["evaluations"] < 5 and math.isfinite(hurried.value)


def test_ctrl_c_gives_the_best_so_far():
    with pytest.raises(Interrupted) as stop:
        fit(tolerance=0, starts=50, on_call=after(4000, KeyboardInterrupt))
    result = stop.value.result
    assert [doubt.kind for doubt in result.doubts] == ["unfinished"]
    assert result.notes["interrupted"] and result.notes["climbs"] < 50
    assert result.history[-1]["loss"] < result.history[0]["loss"]


def test_a_killed_fit_resumes_to_the_same_model(tmp_path):
    options = {"tolerance": 0, "starts": 3, "checkpoint": tmp_path / "state", "checkpoint_seconds": 0}
    calls, resumed_calls = [], []
    whole = fit(on_call=lambda: calls.append(1), **options)
    with pytest.raises(SystemError):
        fit(on_call=after(len(calls) * 2 // 3, SystemError), **options)
    with pytest.raises(InputError, match="differs from this one in its examples"):
        fit(resume=True, truth=2 * TRUTH, **options)
    resumed = fit(resume=True, on_call=lambda: resumed_calls.append(1), **options)
    assert (resumed.history, resumed.notes) == (whole.history, whole.notes)
    assert len(resumed_calls) < 0.8 * len(calls) and not (tmp_path / "state").exists()


def test_the_products_are_taken_on_the_device():
    class Products(TorchFunctionMode):
        count = 0

        def __torch_function__(self, function, types, args=(), kwargs=None):
            Products.count += "matmul" in function.__name__
            return function(*args, **(kwargs or {}))

    with Products():
        plain = fit(device="cpu")
        assert Products.count == 0
        placed = fit(device="cpu:0")
    assert Products.count >= 2 * placed.notes["evaluations"] > 0
    assert placed.history[-1]["parameters"] == pytest.approx(plain.history[-1]["parameters"], abs=1e-4)
    with pytest.raises(InputError, match="the device 'abacus' cannot be used"):
        fit(device="abacus")


def test_a_stage_may_give_tensors():
    matrix = torch.tensor([[1.0, 2.0], [0.0, 3.0]], requires_grad=True)
    loss, gradient, curvature = Quadratic.of(torch.tensor([1.0, -2.0]), matrix)
    assert (loss, gradient.tolist(), curvature.tolist()) == (5, [1, -4], [[1, 2], [2, 13]])


def test_descent_solves_least_squares_as_numpy_does():
    rng = np.random.default_rng(0)
    matrix, wanted = rng.normal(size=(30, 5)), rng.normal(size=30)
    for stage in (lambda p: matrix @ p - wanted, lambda p: Quadratic.of(matrix @ p - wanted, matrix)):
        point, loss = Descent(lambda p: p, lambda: False)(stage, np.zeros(5), 20, 1e-14)
        assert point == pytest.approx(np.linalg.lstsq(matrix, wanted)[0], abs=1e-5)
        assert loss == expand(stage, point).loss


def test_descent_backs_away_from_where_the_loss_is_undefined():
    point, _ = Descent(lambda p: p, lambda: False)(lambda p: np.where(p > 0, 1 / p - 4, np.nan), np.ones(1), 60, 1e-9)
    assert point == pytest.approx([0.25], abs=1e-4)
