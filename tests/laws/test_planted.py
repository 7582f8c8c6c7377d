"""The benchmark's faults are real."""

import pytest

from algebra import laws
from benchmarks.faults import STATED
from benchmarks.planted import PLANTED, Bounds


@pytest.mark.parametrize("case", PLANTED, ids=lambda case: case.name)
def test_the_witness_tells_the_versions_apart(case):
    assert case.obeys(case.make(False), *case.witness)
    assert not case.obeys(case.make(True), *case.witness)


@pytest.mark.parametrize("case", PLANTED[::6], ids=lambda case: case.name)
def test_some_are_found_and_their_correct_versions_pass(case):
    values = laws.between(*case.values) if isinstance(case.values, Bounds) else case.values
    found = laws.check(STATED[case.law](case.make(True)), values=values).counterexample
    assert not case.obeys(case.make(True), *found.values())
    assert laws.check(STATED[case.law](case.make(False)), values=values, examples=10)


def test_crosshair_searches_for_the_time_that_is_left():
    pytest.importorskip("hypothesis_crosshair_provider")

    def shout(text: str) -> str:
        return text + "!" if len(text) == 3 and [3 * ord(letter) for letter in text] == [339, 366, 321] else text

    assert laws.check(shout, laws.involution, examples=60, seconds=300).counterexample["x"] == "qzk"
