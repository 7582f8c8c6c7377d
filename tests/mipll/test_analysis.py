import functools
import itertools
import json
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from algebra import InputError, LimitError, laws
from instantiations import mipll
from instantiations.mipll.analysis import cli as analysis_cli
from instantiations.mipll.layer import over_labels
from instantiations.mipll.operators import OPERATORS


def formula(a, b, c):
    return a and (b or c)


@pytest.mark.parametrize(
    ("operator", "size", "classes", "m", "one", "relabellings", "bag_labels"),
    [
        ("sum", 2, 10, True, True, 1, 19),
        ("sum", 3, 10, True, True, 1, 28),
        ("product", 2, 10, True, False, 1, 37),
        ("product", 3, 10, True, False, 1, 101),
        *[(name, size, 10, True, False, 1, 10) for name in ("max", "min") for size in (2, 3)],
        ("xor", 2, 10, False, True, 2, 16),
        ("xor", 2, 8, False, True, 8, 8),
        ("xor", 3, 10, True, True, 1, 16),
        (formula, 3, 2, True, False, 1, 2),
    ],
)
def test_the_known_operators(operator, size, classes, m, one, relabellings, bag_labels):
    found = mipll.analyze(operator, size, classes, bag_error=0)
    assert (found.m_unambiguous, found.one_unambiguous, found.relabellings) == (m, one, relabellings)
    assert len(found.preimage_sizes) == bag_labels and not found.not_worked_out
    assert laws.relabellings(*over_labels(operator, size, classes)).count == relabellings


@pytest.mark.parametrize("seed", range(36))
def test_random_operators_agree_with_brute_force(seed):
    rng, size = np.random.default_rng(seed), 1 + seed % 4
    if seed % 3:
        table = rng.integers(0, 7, (7, 3)) if seed % 3 == 1 else np.array([rng.permutation(7) for _ in range(3)]).T
        operator = lambda a, b: int(table[a, b])  # noqa: E731
        sigma = functools.partial(functools.reduce, operator)
    else:
        table = rng.integers(0, 3**size + 1, [3] * size)
        operator, sigma = lambda *labels: int(table[labels]), lambda labels: int(table[labels])
    tuples = list(itertools.product(range(3), repeat=size))
    clear = [i for i in range(size) if len({(y[:i], y[i + 1 :], sigma(y)) for y in tuples}) == len(tuples)]
    maps = [
        h
        for h in itertools.product(range(3), repeat=3)
        if all(sigma(tuple(h[a] for a in y)) == sigma(y) for y in tuples)
    ]
    found = mipll.analyze(operator, size, 3, bag_error=0)
    assert found.preimage_sizes == Counter(map(sigma, tuples))
    assert found.relabellings == len(maps)
    assert found.m_unambiguous == (len({sigma((y,) * size) for y in range(3)}) == 3)
    assert found.one_unambiguous == bool(clear)
    if own := found.m_witness:
        assert len(set(own.first)) == len(set(own.second)) == 1 and own.first != own.second
        assert sigma(own.first) == sigma(own.second) == own.value
    assert found.one_position in clear if clear else len(found.one_witnesses) == size
    for position, own in enumerate(found.one_witnesses or ()):
        assert np.flatnonzero(np.array(own.first) != own.second).tolist() == [position] and len(own.first) == size
        assert sigma(own.first) == sigma(own.second) == own.value


def test_difficulty_under_max_reaches_the_known_values():
    reached = mipll.analyze("max", 2).class_difficulty
    assert reached[0] == pytest.approx(1) and reached[4] >= 0.24 and reached[9] >= 0.11
    assert reached == sorted(reached, reverse=True)


@pytest.mark.parametrize(("name", "size"), [("sum", 2), ("product", 3), ("xor", 2), ("min", 3)])
def test_each_difficulty_is_reached_by_its_confusion_matrix(name, size):
    ratio = np.array([0.4, 0.3, 0.2, 0.1])
    found = mipll.analyze(name, size, 4, bag_error=0.05, ratio=ratio)
    tuples = np.array(list(itertools.product(range(4), repeat=size)))
    results = np.array([functools.reduce(OPERATORS[name], own) for own in tuples])
    for label, confusion in enumerate(found.confusions):
        assert confusion.min() >= 0 and confusion.sum(axis=1) == pytest.approx(1)
        chances = (ratio[:, None] * confusion)[tuples[:, None], tuples[None]].prod(axis=2)
        assert chances[results[:, None] != results].sum() <= 0.05 + 1e-9
        assert found.class_difficulty[label] == 1 - confusion[label, label] > 0
    assert name != "xor" or found.class_difficulty == [1] * 4


def test_difficulty_of_two_classes_is_that_of_a_grid_search():
    a, b = np.meshgrid(*[np.linspace(0, 1, 1001)] * 2)  # the errors on 0 and on 1
    right = ((1 - a) ** 2 + (1 - b) ** 2 + 2 * ((1 - a) * (1 - b) + a * b)) / 4
    best = a[1 - right <= 0.3].max()
    assert mipll.analyze("sum", 2, 2, bag_error=0.3).class_difficulty == pytest.approx([best] * 2, abs=2e-3)


def test_long_bags_are_exact_or_say_what_is_missing():
    found = mipll.analyze("sum", 100)
    assert list(found.preimage_sizes.values()) == list(functools.reduce(np.convolve, [np.ones(10, object)] * 100))
    assert found.one_unambiguous and list(found.not_worked_out) == ["class_difficulty"]
    found = mipll.analyze(lambda a, b: 1000 * a + b, 40, 100)
    assert found.m_unambiguous and found.one_unambiguous is None and found.preimage_sizes is None
    assert set(found.not_worked_out) == {"one_unambiguous", "preimage_sizes", "class_difficulty"}
    assert mipll.analyze("product", 9, 1000).one_unambiguous is False


def test_many_relabellings_are_counted_but_not_listed():
    found = mipll.analyze(lambda *labels: sum(labels) % 3, 4)
    assert found.relabellings == 4**4 * 3**3 * 3**3 and list(found.not_worked_out) == ["relabelling_maps"]
    assert found.class_difficulty == [1] * 10


def test_bad_input_is_named():
    with pytest.raises(LimitError, match="1,000"):
        mipll.analyze("sum", 10**9)
    with pytest.raises(InputError, match="bag size"):
        mipll.analyze("sum", 0)
    with pytest.raises(InputError, match="bag error"):
        mipll.analyze("sum", 2, bag_error=float("nan"))
    with pytest.raises(InputError, match="hashable"):
        mipll.analyze(lambda a, b: [a, b], 2)


def test_the_command():
    app = typer.Typer()
    app.command()(analysis_cli.analyze)
    options = ["--operator", "xor", "--bag-size", "2"]
    facts = json.loads(CliRunner().invoke(app, [*options, "--json"], catch_exceptions=False).stdout)
    assert (facts["m_unambiguous"], facts["one_unambiguous"], facts["relabellings"]) == (False, True, 2)
    assert facts["relabelling_maps"] == [[y ^ 1 for y in range(10)]] and facts["preimage_sizes"]["0"] == 10
    assert "(0, 0) and (1, 1) both give 0" in CliRunner().invoke(app, options, catch_exceptions=False).stdout


def test_analysis_loads_no_torch():
    program = "import sys; from instantiations import mipll; mipll.analyze('xor', 2); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)
