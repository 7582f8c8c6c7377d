"""Noise, operators that nobody listed, long bags, and a classifier for each position."""

import itertools

import numpy as np
import pytest

from algebra import Grammar, InputError, LimitError, Unsatisfiable
from instantiations import mipll
from instantiations.mipll import plots, protocol

pytestmark = pytest.mark.usefixtures("short_teacher")


def anchored(x, y, s, classes):
    rows = [int(np.flatnonzero(y[:, 0] == label)[0]) for label in classes]
    return mipll.Bags(x, s, anchor_x=x[rows, 0], anchor_y=y[rows, 0])


def test_the_rate_of_noise_and_the_mislabelled_bags_are_found(vectors, tmp_path):
    x, y = vectors(600, 2)
    s = np.array(protocol.corrupt(y.sum(1).tolist(), list(range(7)), 0.6, np.random.default_rng(0)))
    wrong = s != y.sum(1)
    mipll.fit(mipll.Bags(x, s), classes=4, epochs=10).save(tmp_path / "model")
    model = mipll.load(tmp_path / "model")
    assert abs(model.noise - wrong.mean()) < 0.02
    assert len(set(model.mislabelled) ^ set(np.flatnonzero(wrong))) < 10
    assert (model.predict(x[:, 0]) == y[:, 0]).mean() > 0.99


def corrupted(labels, rate):
    return np.array(protocol.corrupt(labels.tolist(), np.unique(labels).tolist(), rate, np.random.default_rng(0)))


def test_noise_that_junk_features_let_a_fit_learn_by_heart_is_found(vectors):
    x, y = vectors(520, 2)
    x = np.concatenate([x, 0.1 * np.random.default_rng(1).standard_normal((520, 2, 100))], axis=2)
    s = corrupted(y[:320].sum(1), 0.2)
    model = mipll.fit(mipll.Bags(x[:320], s), classes=4, epochs=20, starts=2)
    assert abs(model.noise - (s != y[:320].sum(1)).mean()) < 0.03
    assert (model.predict(x[320:, 0]) == y[320:, 0]).mean() > 0.98


def test_labels_that_are_only_learned_by_heart_are_not_called_clean():
    rng = np.random.default_rng(0)
    bags = mipll.Bags(rng.standard_normal((200, 2, 60)), rng.integers(0, 4, 200))
    model = mipll.fit(bags, "xor", classes=4, epochs=25, starts=1)
    assert model.noise is None and len(model.violated) < 10


def test_hard_instances_are_not_taken_for_noise(vectors):
    x, y = vectors(400, 2)
    x = x + 0.55 * np.random.default_rng(1).standard_normal(x.shape)
    model = mipll.fit(mipll.Bags(x, y.sum(1)), classes=4, epochs=15, starts=2)
    assert model.noise < 0.05 and len(model.mislabelled) < 10 and len(model.violated) > 100


def test_a_given_rate_serves_few_bags_or_is_refused(vectors):
    x, y = vectors(100, 2)
    bags = mipll.Bags(x, corrupted(y.sum(1), 0.3))
    wrong = np.flatnonzero(bags.s[:, 0] != y.sum(1))
    assert len(set(mipll.fit(bags, classes=4, epochs=30, noise=0.3).mislabelled) ^ set(wrong)) < len(wrong) / 4
    with pytest.raises(InputError, match="noise cannot be allowed for"):
        mipll.fit(bags, "table", noise=0.3)


def test_the_operator_is_found_under_noise_but_a_pattern_is_no_noise(vectors):
    x, y = vectors(600, 2)
    s = corrupted(y.max(1), 0.3)
    model = mipll.fit(mipll.Bags(x, s), "auto", classes=4, epochs=8)
    assert model.operator == "max" and abs(model.noise - (s != y.max(1)).mean()) < 0.03
    with pytest.raises(Unsatisfiable, match="no operator fits"):
        mipll.fit(mipll.Bags(x, corrupted(y.sum(1) % 5, 0.3)), "auto", classes=4, epochs=8)


def test_a_table_bears_a_stray_label_and_doubts_an_anchor(vectors):
    x, y = vectors(400, 2)
    s = np.array(list("abcdefg"))[y[:, 0] - y[:, 1]]
    s[5], given = "z", anchored(x, y, s, [0, 1, 2, 2])
    model = mipll.fit(mipll.Bags(x, s, None, given.anchor_x, [0, 1, 2, 3]), "table", classes=4, epochs=6)
    assert model.mislabelled == [5] and model.relabellings["maps"] == [[0, 1, 3, 2]]
    assert model.result.notes["doubtful_anchors"] in ([2], [3])
    with pytest.raises(InputError, match="is not a whole number"):
        mipll.fit(given, "grammar", classes=4)


def test_a_formula_without_anchors_names_the_reading_of_its_rival(vectors):
    x, y = vectors(400, 2)
    s = y[:, 1] - y[:, 0]
    s[5] = 99  # no formula gives it
    model = mipll.fit(mipll.Bags(x, s), "grammar", classes=4, epochs=6)
    assert model.relabellings == {"count": 2, "maps": [[3, 2, 1, 0]], "settled_by": [0]}


def test_long_labels_are_never_rounded():
    assert mipll.Bags(np.zeros((2, 1, 1)), [2**63 + 1, 5]).s[0, 0] == 2**63 + 1
    with pytest.raises(InputError, match="row 1: its label is too large for float64"):
        mipll.Bags(np.zeros((2, 1, 1)), np.array([5, 1e17]))


def test_clean_bags_get_the_plain_fit(vectors):
    x, y = vectors(300, 2)
    default, plain = (mipll.fit(mipll.Bags(x, y.sum(1)), classes=4, epochs=15, noise=own) for own in (None, 0))
    assert np.array_equal(default.probabilities(x[:, 0]), plain.probabilities(x[:, 0]))
    assert default.noise == 0 and not default.mislabelled
    with pytest.raises(InputError, match="noise is a share"):
        mipll.fit(mipll.Bags(x, y.sum(1)), noise=1)


def test_a_free_table_is_named_by_its_anchors(vectors, tmp_path):
    (x, y), table = vectors(400, 2), np.array([[5, 1, 1, 0], [2, 2, 7, 1], [0, 5, 5, 5], [7, 0, 2, 1]])
    mipll.fit(anchored(x, y, table[*y.T], [0, 2, 3]), "table", classes=4, epochs=8).save(tmp_path / "model")
    model = mipll.load(tmp_path / "model")
    assert np.array_equal(model.table, table) and model.relabellings["count"] == 1
    assert (model.predict(x[:, 0]) == y[:, 0]).mean() > 0.99
    with pytest.raises(LimitError, match="10,000 entries"):
        mipll.fit(mipll.Bags(np.zeros((50, 4, 1)), [0] * 50), "table")


def test_a_formula_comes_from_a_grammar(vectors):
    x, y = vectors(400, 2)
    bags = anchored(x, y, (y[:, 0] + 2 * y[:, 1]) % 5, [1])
    model = mipll.fit(bags, "grammar", classes=4, epochs=8)
    assert model.table.tolist() == [[(a + 2 * b) % 5 for b in range(4)] for a in range(4)]
    assert "% 5" in model.operator and (model.predict(x[:, 0]) == y[:, 0]).mean() > 0.99
    with pytest.raises(Unsatisfiable, match="no operator fits"):
        mipll.fit(bags, Grammar("E -> add[E, E] | a | b", max_size=5), classes=4, epochs=8)


def test_anchors_tell_apart_rivals_with_equal_histograms(vectors):
    x, y = vectors(400, 2)
    rivals = {"y2 - y1": lambda a, b: b - a, "y1 - y2": "difference"}
    model = mipll.fit(anchored(x, y, y[:, 0] - y[:, 1], [0]), rivals, classes=4, epochs=15)
    assert model.operator == "y1 - y2"
    assert model.result.history[-1]["gap"]["y1 - y2"] == 50 > model.result.history[-1]["gap"]["y2 - y1"]
    assert len(plots.summary(model, mipll.Bags(x, y[:, 0] - y[:, 1])).subfigs[0].axes) == 2


def test_the_boolean_operator_of_the_paper_is_learned(vectors):
    x, y = vectors(300, 3)
    y, operator = y % 2, lambda p, q, r: p and (q or r)
    model = mipll.fit(mipll.Bags(x, protocol.bag_labels(operator, y)), operator, classes=2, epochs=15)
    assert (model.predict(x[:, 2]) == y[:, 2]).mean() > 0.99


def test_each_position_reads_the_same_instance_its_own_way(vectors, tmp_path):
    x, y = vectors(300, 2)
    y[:, 1] = 3 - y[:, 1]
    mipll.fit(mipll.Bags(x, y.sum(1)), classes=4, each_position=True, epochs=20).save(tmp_path / "model")
    model = mipll.load(tmp_path / "model")
    assert all((model.predict(x[:, position], position) == y[:, position]).mean() > 0.99 for position in (0, 1))
    with pytest.raises(InputError, match="give a position from 0 to 1"):
        model.predict(x[:, 0])


def test_each_position_has_a_relabelling_of_its_own():
    bags = mipll.Bags(np.zeros((4, 2, 1)), [0] * 4, anchor_x=np.zeros((1, 1)), anchor_y=[2], anchor_position=[1])
    model = mipll.fit(bags, lambda a, b: (a + b) % 2 if b < 2 else 7, classes=3, each_position=True, epochs=1)
    maps = list(itertools.product(range(3), repeat=3))
    table = np.array([[0, 1, 7], [1, 0, 7], [0, 1, 7]])
    true = [[[*g], [*h]] for g in maps for h in maps if (table[np.ix_(g, h)] == table).all()]
    assert sorted([*model.relabellings["maps"], [[0, 1, 2]] * 2]) == true
    assert model.relabellings["settled_by"] == [[0, 0], [0, 2]]


def test_long_additions_are_learned_from_labels_as_text():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 10, (60, 50))
    x = np.eye(10)[y] + 0.1 * rng.standard_normal((60, 50, 10))
    sums = [str(int("".join(map(str, row[:25]))) + int("".join(map(str, row[25:])))) for row in y]
    model = mipll.fit(mipll.Bags(x, sums), "addition", epochs=6)
    assert (model.predict(x[:, 0]) == y[:, 0]).all() and not model.mislabelled
    with pytest.raises(InputError, match="two numbers of equal length"):
        mipll.fit(mipll.Bags(x[:, :3], [1] * 60), "addition")


@pytest.mark.parametrize("loss", ["top-k", "pseudolabels", "paper"])
def test_other_losses_learn(vectors, loss):
    x, y = vectors(256, 2)
    bags = mipll.Bags(x, y.max(1))
    model = mipll.fit(bags, "max", classes=4, epochs=15, loss=loss, validation=bags.select(np.arange(200, 256)))
    assert "validation_loss" in model.result.history[-1]
    assert (model.predict(x[:, 0]) == y[:, 0]).mean() > 0.9 and model.result.notes["loss"] == loss
