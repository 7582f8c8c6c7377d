"""One core: the tasks of all five instantiations go through the same calls."""

from typing import Any, NamedTuple

import numpy as np
import pytest
import torch

from algebra import Example, Examples, Neural, Task, reference
from instantiations import collage, miatt, mipll, regular, scenes
from instantiations.miatt import template as targets
from instantiations.miatt.reliability.consensus import Consensus
from instantiations.mipll import template as bags
from instantiations.scenes.fitting import new_network
from instantiations.scenes.network import Thing
from instantiations.scenes.template import Object


class Case(NamedTuple):
    task: Task
    examples: list[Example | Examples]
    guess: dict[str, Any]  # a function for each hole, made without looking at the examples
    good: float  # a total that takes learning to beat
    options: dict[str, Any]


def noisy(labels, rng):
    return (np.eye(3)[labels] + 0.05 * rng.standard_normal((*labels.shape, 3))).astype(np.float32)


def sums_of_pairs(rng):
    hidden = rng.integers(3, size=(40, 2))
    template = mipll.Template({"sum": "sum"}, 3, Neural(mipll.default_classifier([3], 3)), [2])
    pin = {bags.bag: noisy(hidden, rng), bags.s: hidden.sum(axis=1)[:, None]}
    return Case(
        template.task, [Examples(template.explained(2), pin)], {"classify": lambda _: 1}, 0.9, {"epochs": 40}
    )


def facts_about_words(rng):
    x, y = regular.x, regular.y
    facts = {
        regular.accept(x): ["", "ab"],
        ~regular.accept(x): ["a", "ba"],
        regular.equiv(x, y): ["", "ab", "abab"],
        ~regular.equiv(x, y): ["", "a"],
    }
    examples = [Example(term, {regular.String: words}) for term, words in facts.items()]
    return Case(regular.task(), examples, regular.filling(regular.DFA.from_regex("a*")), False, {})


def described_scenes(rng):
    looks = noisy(np.concatenate([rng.permutation(3) for _ in range(8)]), rng)
    formulas = ["red[x] & ~red[y] & near[x, y]", "forall z. red[z] -> ~round[z]", "round[x] | near[x, y]"]
    said = scenes.Descriptions(looks, [(text, range(row, row + 3)) for text in formulas for row in range(0, 24, 3)])
    template, things = scenes.Template(said.arities, Neural(new_network(said))), Thing.column(looks, said.positions)
    examples = [Examples(template.parse(text), objects={Object: things.reshape(8, 3)}) for text in formulas]
    return Case(template.task, examples, dict.fromkeys(said.arities, lambda *_: 0.5), 0.8, {"epochs": 60, "starts": 1})


def pictures_of_terms(rng):
    puzzle = collage.random_puzzle(0, arities=[2], examples=4, size=32)
    examples = [puzzle.template.example(*pair) for pair in puzzle.examples]
    return Case(puzzle.template.task, examples, {"F": collage.Maps([np.eye(2, 3)] * 2)}, 0.01, {})


def labels_of_a_crowd(rng):
    labels = miatt.simulate(rng.integers(3, size=30), sources=5, each=4)
    task, term = targets.consensus(Consensus(labels.names))
    examples = Examples(term, {targets.item: labels.item, targets.source: labels.source, targets.given: labels.label})
    return Case(task, [examples], {"truth": lambda _: 0, "gives": lambda *_: 1 / 3}, -1.0, {})


CASES = {
    "mipll": sums_of_pairs,
    "regular": facts_about_words,
    "scenes": described_scenes,
    "collage": pictures_of_terms,
    "miatt": labels_of_a_crowd,
}


def built(name, seed):
    """The same examples each time; the seed is that of the untrained weights."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        return CASES[name](np.random.default_rng(0))


def close(values):
    return pytest.approx(np.asarray(values, float), rel=1e-4, abs=1e-6)


@pytest.mark.parametrize("name", CASES)
def test_an_instantiation_is_a_task_like_any_other(name, tmp_path):
    task, examples, guess, good, options = built(name, 0)
    singly = [example for part in examples for example in ([part] if isinstance(part, Example) else part)]
    before, after = task.evaluate(examples, task.algebra.fill(guess)), task.fit(examples, seed=0, **options)
    assert task.better(after.value, before.value) and task.better(after.value, good)

    for result in (before, after):
        instance, defined = result.algebra, [reference.example_value(task, result.algebra, e)[0] for e in singly]
        grounded = [
            reference.evaluate(instance, example.term, reference.assignment_of(example, grounding), example.objects)
            for example, grounding in zip(singly, result.groundings, strict=True)
        ]
        for values in (result.values, task.evaluate(examples, instance).values, grounded):
            assert np.asarray(values, float) == close(defined)
        assert float(result.value) == close(reference.total(task, examples, instance))

    after.save(tmp_path / "model")
    fresh = built(name, 1)
    loaded = fresh.task.load(tmp_path / "model")
    assert (loaded.value, loaded.groundings, loaded.chosen) == (after.value, after.groundings, after.chosen)
    assert np.asarray(fresh.task.evaluate(fresh.examples, loaded.algebra).values, float) == close(after.values)
