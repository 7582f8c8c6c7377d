"""The benchmark's faults are real."""

import pytest

from benchmarks.planted import PLANTED


@pytest.mark.parametrize("case", PLANTED, ids=lambda case: case.name)
def test_the_witness_tells_the_versions_apart(case):
    assert case.obeys(case.make(False), *case.witness)
    assert not case.obeys(case.make(True), *case.witness)
