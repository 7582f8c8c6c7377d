"""One core: each package's `fit` solves a task like any other, and all five models are used alike."""

from typing import Any, NamedTuple

import numpy as np
import pytest

from algebra import Doubt, Example, reference
from instantiations import collage, miatt, mipll, regular, scenes

pytestmark = pytest.mark.filterwarnings("ignore::algebra.DoubtWarning")


class Case(NamedTuple):
    package: Any
    data: tuple[Any, ...]  # for `fit`
    options: dict[str, Any]
    good: float  # a total that takes learning to beat


def noisy(labels, rng):
    return (np.eye(3)[labels] + 0.05 * rng.standard_normal((*labels.shape, 3))).astype(np.float32)


def sums_of_pairs(rng):
    hidden = rng.integers(3, size=(40, 2))
    return Case(mipll, (mipll.Bags(noisy(hidden, rng), hidden.sum(axis=1)),), {"classes": 3, "epochs": 40}, 0.9)


def labelled_words(rng):
    words = ["", "a", "b", "ab", "ba", "aa", "bb", "aab", "abb", "bab", "aba"]
    return Case(regular, (words, [word.endswith("b") for word in words]), {"noise": 0}, False)


def described_scenes(rng):
    """Each scene lacks one of three colours, so that the default objective has something to contrast."""
    words, orders = ["red", "green", "blue"], [rng.permutation(3) for _ in range(12)]
    said = [
        (text.format(*(words[colour] for colour in order)), [2 * row, 2 * row + 1])
        for row, order in enumerate(orders)
        for text in ("{0}[x] & ~{0}[y] & near[x, y]", "forall z. {0}[z] | {1}[z]", "{1}[x] & (exists z. ~{2}[z])")
    ]
    return Case(scenes, (scenes.Descriptions(noisy(np.array(orders)[:, :2].ravel(), rng), said),), {"epochs": 60}, 0.8)


def pictures_of_terms(rng):
    puzzle = collage.random_puzzle(0, arities=[2], examples=4, size=32)
    return Case(collage, (puzzle.template, puzzle.examples), {}, 0.01)


def labels_of_a_crowd(rng):
    return Case(miatt, (miatt.simulate(rng.integers(3, size=30), sources=5, each=4),), {}, 4 * np.log(1 / 3) + 0.1)


CASES = {
    "mipll": sums_of_pairs,
    "regular": labelled_words,
    "scenes": described_scenes,
    "collage": pictures_of_terms,
    "miatt": labels_of_a_crowd,
}


def fitted(name, **options):
    case = CASES[name](np.random.default_rng(0))
    return case, case.package.fit(*case.data, seed=0, **{**case.options, **options})


def close(values):
    return pytest.approx(np.asarray(values, float), rel=1e-4, abs=1e-6)


@pytest.mark.parametrize("name", CASES)
def test_a_fit_solves_the_task_that_its_result_states(name, tmp_path):
    case, model = fitted(name)
    result = model.result
    task, instance, examples = result.task, result.algebra, list(result.examples.parts)
    assert task.algebra.holes and task.better(result.value, case.good)

    singly = [example for part in examples for example in ([part] if isinstance(part, Example) else part)]
    defined = [reference.example_value(task, instance, example)[0] for example in singly]
    grounded = [
        reference.evaluate(instance, example.term, reference.assignment_of(example, grounding), example.objects)
        for example, grounding in zip(singly, result.groundings, strict=True)
    ]
    for values in (result.values, task.evaluate(examples, instance).values, grounded):
        assert np.asarray(values, float) == close(defined)
    assert float(result.value) == close(reference.total(task, examples, instance))

    model.save(tmp_path / "model")
    loaded = case.package.load(tmp_path / "model")
    assert callable(loaded.predict) and all(isinstance(doubt, Doubt) for doubt in model.doubts)
    assert (loaded.doubts, loaded.result.value) == (model.doubts, result.value)
    again = task.algebra.fill({hole: loaded.result.algebra[hole] for hole in task.algebra.holes})
    assert np.asarray(task.evaluate(examples, again).values, float) == close(result.values)
