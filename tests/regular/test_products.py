import pytest

from algebra import LimitError
from instantiations.regular import DFA
from instantiations.regular.automata import products


def test_a_large_product_is_refused_but_an_early_difference_is_found(monkeypatch):
    monkeypatch.setattr(products, "MAX_PAIRS", 100)
    left, right = DFA.from_regex("(a{20})*"), DFA.from_regex("(a{21})*")
    assert len(left.differing_word(right)) == 20
    with pytest.raises(LimitError, match="more than 100 states"):
        print(left & right)
