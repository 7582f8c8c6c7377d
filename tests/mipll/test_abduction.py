import functools
import itertools
import operator

import numpy as np
import pytest

from algebra import InputError, LimitError
from algebra.engine.probability import limits
from instantiations import mipll


def formula(a, b, c):
    return a and (b or c)


def test_the_papers_xor_example_has_512_solutions():
    bags = [(3, 5), (2, 7), (4, 1), (6, 7)]
    found = mipll.abduce(bags, [6, 5, 5, 1], "xor")
    listed = list(found)
    assert found.count == len(listed) == len({tuple(own.values()) for own in listed}) == 512
    assert {digit: digit for digit in range(1, 8)} in listed


def test_the_papers_boolean_example_leaves_one_instance_free():
    found = mipll.abduce(["acb", "bcd", "adc", "bad"], [1, 0, 1, 0], formula, classes=2)
    assert found.count == 2
    assert sorted(found, key=lambda own: own["d"]) == [{"a": 1, "b": 0, "c": 1, "d": d} for d in (0, 1)]


@pytest.mark.parametrize("seed", range(36))
def test_solutions_are_those_of_brute_force(seed):
    rng = np.random.default_rng(seed)
    step = [operator.add, operator.mul, operator.xor, max, operator.sub, None][seed % 6]
    sigma = (lambda *labels: functools.reduce(step, labels)) if step else (lambda *labels: len(set(labels)))
    truth = rng.integers(0, 3, 6)
    bags = [rng.integers(0, 6, rng.integers(1, 5)).tolist() for _ in range(rng.integers(1, 6))]
    s = [{sigma(*truth[bag].tolist()) + int(rng.random() < 0.15), int(rng.integers(-1, 4))} for bag in bags]
    known = {bags[0][0]: 1} if seed % 5 == 0 else {}
    names = list(dict.fromkeys(itertools.chain(*bags)))
    wanted = []
    for labels in itertools.product(range(3), repeat=len(names)):
        own = dict(zip(names, labels, strict=True))
        if known.items() <= own.items() and all(sigma(*map(own.get, b)) in c for b, c in zip(bags, s, strict=True)):
            wanted.append(labels)
    found = mipll.abduce(bags, s, step or sigma, classes=3, known=known)
    assert found.count == len(wanted) and bool(found) == bool(wanted)
    assert sorted(tuple(own.values()) for own in found) == wanted


def test_a_long_chain_is_counted_without_listing():
    found = mipll.abduce([(i, i + 1) for i in range(1500)], [1] * 1500, "max", classes=2)
    before, fibonacci = 1, 2  # strings with no two zeros side by side
    for _ in range(1500):
        before, fibonacci = fibonacci, before + fibonacci
    assert found.count == fibonacci
    first = next(iter(found))
    assert all(first[i] or first[i + 1] for i in range(1500))


def test_long_bags_that_share_one_instance():
    ways = functools.reduce(np.convolve, [np.ones(10, object)] * 19)
    found = mipll.abduce([range(20), range(19, 39), range(40, 59)], [90, 80, 7], "sum")
    assert found.count == sum(ways[90 - y] * ways[80 - y] for y in range(10)) * ways[7]


def test_dense_sharing_is_solved_where_bags_pin_labels_and_refused_otherwise(monkeypatch):
    rng = np.random.default_rng(0)
    truth, pairs = rng.integers(0, 10, 100), rng.integers(0, 100, (600, 2))
    found = mipll.abduce(pairs, truth[pairs[:, 0]] ^ truth[pairs[:, 1]], "xor")
    assert {tuple(own[i] for i in range(100)) for own in found} == {tuple(truth), tuple(truth ^ 1)}
    monkeypatch.setattr(limits, "MAX_TABLE", 10_000)  # the real limits take seconds to reach
    with pytest.raises(LimitError, match="too densely"):
        mipll.abduce(pairs, [range(3, 16)] * 600, "sum")


@pytest.mark.parametrize(
    ("arguments", "known", "message"),
    [
        (([], []), None, "names of each bag"),
        ((["ab", ""], [1, 1]), None, "row 1"),
        ((["ab"], [1, 2]), None, "1 bags, but s has 2"),
        ((["ab"], [float("nan")]), None, "row 0"),
        ((["ab"], [1]), {"c": 1}, "'c' is in no bag"),
        ((["ab"], [1]), {"a": 10}, r"not in 0\.\.9"),
    ],
)
def test_bad_input_is_named(arguments, known, message):
    with pytest.raises(InputError, match=message):
        mipll.abduce(*arguments, "sum", known=known)
