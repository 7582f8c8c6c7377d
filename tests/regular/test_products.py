import operator

import numpy as np
import pytest

from algebra import LimitError
from instantiations.regular import DFA
from instantiations.regular.automata import counting, products


@pytest.mark.parametrize("seed", range(20))
def test_the_count_ahead_is_that_of_the_product(seed):
    rng = np.random.default_rng(seed)
    left, right = (DFA.from_table(own, rng.random(9) < 0.5, rng.integers(-1, 9, (9, 3))) for own in ("abc", "bcd"))
    pairs, never = len(products.product(left, right, operator.or_)[0]), np.zeros((2, 2), bool)
    assert not counting.reaches_more(left, right, pairs, never)
    assert pairs == 1 or counting.reaches_more(left, right, pairs - 1, never)


def test_a_large_product_is_refused_but_an_early_difference_is_found(monkeypatch):
    monkeypatch.setattr(products, "MAX_PAIRS", 100)
    monkeypatch.setattr(products, "_COUNT_AT", 3)
    left, right = DFA.from_regex("(a{20})*"), DFA.from_regex("(a{21})*")
    assert len(left.differing_word(right)) == 20
    with pytest.raises(LimitError, match="more than 100 states"):
        print(left & right)
