import pytest

from algebra.engine.lists import sweep
from algebra.engine.probability.constraints import compilation


@pytest.fixture(autouse=True)
def give_up_early(monkeypatch):
    """The search for a small state in a function, or for a diagram of a Sudoku, would take most of the time."""
    monkeypatch.setattr(sweep, "MAX_CALLS", 100_000)
    monkeypatch.setattr(compilation, "MAX_WORK", 100_000)
