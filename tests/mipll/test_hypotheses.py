import operator

import numpy as np
import pytest

from algebra import InputError, OperatorError
from instantiations import mipll
from instantiations.mipll.protocol import bag_labels

WORKED = [
    ([(2, 3, 7), (1, 4, 5), (5, 2, 9), (3, 6, 8)], {"sum": 1, "product": 0, "xor": 1}, ("sum", "xor")),
    ([(2, 3, 6), (4, 3, 12), (5, 2, 11), (4, 2, 7)], {"sum": 0, "product": 2, "xor": 0}, ("product",)),
    ([(4, 7, 11), (3, 6, 9), (2, 9, 11), (4, 1, 6)], {"sum": 3, "product": 0, "xor": 1}, ("sum",)),
    ([(3, 5, 6), (2, 7, 5), (4, 1, 5), (6, 7, 1)], {"sum": 1, "product": 0, "xor": 4}, ("xor",)),
]


@pytest.mark.parametrize(("rows", "explained", "best"), WORKED)
def test_the_papers_worked_examples(rows, explained, best):
    labels, s = np.array(rows)[:, :2], np.array(rows)[:, 2]
    choice = mipll.choose_operator(s, labels, list(explained))
    assert choice.best == best
    assert choice.operator == (best[0] if len(best) == 1 else None)
    assert len(choice.result.ties) == len(best) and choice.result.optimal
    for name, count in explained.items():
        found = mipll.interpret(s, labels, name)
        assert (len(found.positive), len(found.negative)) == (count, 4 - count)
        assert found.gap == choice.cons_score[name] == 2 * count - 4
        assert choice.cons_ratio[name] == count / 4
        assert choice.ratio_margin[name] == (count - max(n for rival, n in explained.items() if rival != name)) / 4


def test_an_interpretation_is_the_conjunction_of_its_atoms():
    found = mipll.interpret([7, 5], [(2, 3), (1, 4)], "sum")
    assert str(found) == (
        "  CP(f, x[0, 0], 2) ∧ CP(f, x[0, 1], 3) ∧ ¬TP_sum((2, 3), 7)\n"
        "∧ CP(f, x[1, 0], 1) ∧ CP(f, x[1, 1], 4) ∧ TP_sum((1, 4), 5)"
    )
    assert found[-1].cp == (mipll.CP((1, 0), 1), mipll.CP((1, 1), 4))
    assert (found[0].tp, found[0].op) == (mipll.TP("sum", (2, 3), (7,), False), mipll.OP(0, (7,)))
    assert str(mipll.interpret([[5, 6, 5]], [(2, 3)], "sum")[0].op) == "OP(x[0], {5, 6})"


def test_a_misread_digit_breaks_the_running_example():
    assert mipll.interpret([5, 5, 6], [(2, 3), (4, 2), (2, 3)], "sum").positive.tolist() == [0]


def test_bags_of_unequal_size_with_candidates_keep_their_order(vectors):
    x, labels = vectors(60, 3)
    rng = np.random.default_rng(1)
    lengths, s = rng.integers(1, 4, 60), rng.integers(0, 7, (60, 2))
    wanted = [row for row in range(60) if labels[row, : lengths[row]].sum() in s[row]]
    for classifier in (labels, lambda batch: batch, lambda batch: batch.argmax(axis=1)):
        found = mipll.interpret(mipll.Bags(x, s, lengths), classifier, "sum")
        assert found.positive.tolist() == wanted
        assert [len(own.cp) for own in found] == lengths.tolist()


def test_a_model_chooses_an_operator_that_it_was_not_trained_under(vectors):
    x, labels = vectors(300, 2)
    model = mipll.fit(mipll.Bags(x, labels.sum(axis=1)), "sum", classes=4, epochs=15)
    choice = mipll.choose_operator(mipll.Bags(x, labels.prod(axis=1)), model)
    assert choice.operator == "product" and choice.cons_ratio["product"] > 0.95


def test_candidates_may_be_ordered_or_take_a_whole_bag():
    labels = np.random.default_rng(0).integers(0, 2, (50, 3))
    candidates = {"sum": "sum", "minus": operator.sub, "C": lambda a, b, c: a and (b or c)}
    for name, sigma in candidates.items():
        assert mipll.choose_operator(bag_labels(sigma, labels), labels, candidates).operator == name
    assert mipll.choose_operator(labels.sum(axis=1), labels, "sum").ratio_margin == {"sum": 1}
    assert mipll.choose_operator(labels.sum(axis=1), labels, {"a": "sum", "b": "sum"}).best == ("a", "b")


@pytest.mark.parametrize("name", ["sum", "product", "xor", "max", "min"])
@pytest.mark.parametrize("candidates", [1, 3])
def test_the_histogram_alone_tells_the_named_operators_apart(name, candidates):
    from instantiations.mipll.protocol import draw_bags

    data = np.zeros((1000, 1)), np.arange(1000) % 10
    bags = draw_bags(data, name, 300, 2, candidates, 10, np.random.default_rng(0))
    assert mipll.choose_by_histogram(bags).operator == name


def test_equal_histograms_tie_where_a_classifier_decides():
    labels = np.random.default_rng(0).integers(0, 10, (200, 2))
    s, rivals = labels[:, 0] - labels[:, 1], {"a-b": operator.sub, "b-a": lambda a, b: b - a, "sum": "sum"}
    blind = mipll.choose_by_histogram(s, rivals, bag_size=2)
    assert (blind.best, blind.operator) == (("a-b", "b-a"), None)
    assert blind.log_likelihood["a-b"] == pytest.approx(np.log((10 - abs(s)) / 100).sum())
    assert blind.impossible["sum"] == (s < 0).sum()
    assert mipll.choose_operator(s, labels, rivals).operator == "a-b"


def test_bad_input_is_named():
    bags = mipll.Bags(np.zeros((2, 2, 3)), [1, 2])
    with pytest.raises(InputError, match=r"shape \[2, 2\], not \[2\]"):
        mipll.interpret(bags, [1, 2], "sum")
    with pytest.raises(InputError, match=r"row 1: the prediction 0\.5"):
        mipll.interpret(bags, [[1, 2], [0.5, 1]], "sum")
    with pytest.raises(InputError, match="needs instances"):
        mipll.interpret([1, 2], np.argmax, "sum")
    with pytest.raises(OperatorError, match="array of n instances"):
        mipll.interpret(bags, np.argmax, "sum")
    with pytest.raises(OperatorError, match=r"operator div: .*ZeroDivisionError"):
        mipll.choose_operator(bags, [[1, 0], [2, 1]], {"sum": "sum", "div": operator.floordiv})
