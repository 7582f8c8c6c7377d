from fractions import Fraction

import pytest

from algebra import Algebra, laws
from algebra.laws import AND, NOT, OR

SHARED = [laws.t_norm(AND), laws.t_norm(OR, 0), laws.de_morgan(NOT, AND, OR), laws.involution(NOT), "(x & y) <= x"]
SHARED += [laws.absorbing(AND, 0), laws.monotone(NOT, decreasing=True), "(x -> y) = (~y -> ~x)"]
LATTICE = [laws.idempotent(AND), laws.idempotent(OR), laws.absorption(AND, OR), laws.distributive(AND, OR)]
CLASSICAL = ["x | ~x", "(x & ~x) = 0", "x -> x"]


def cases(logic, holding, broken):
    return laws.as_tests(Algebra(logic=logic), SHARED, holding, broken=broken, values=Fraction, examples=20)


test_godel = cases("godel", LATTICE, CLASSICAL)
test_product = cases("product", [], [LATTICE, CLASSICAL])
test_lukasiewicz = cases("lukasiewicz", CLASSICAL, LATTICE)


@pytest.mark.parametrize("logic", ["godel", "product", "lukasiewicz"])
def test_floats_obey_within_the_tolerance_and_booleans_are_classical(logic):
    assert laws.check(Algebra(logic=logic), SHARED, examples=10, how="sampled")
    assert laws.check(Algebra(logic=logic), [SHARED, LATTICE, CLASSICAL], values=[False, True])
