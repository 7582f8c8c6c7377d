import pytest

from algebra.engine.lists import sweep


@pytest.fixture(autouse=True)
def give_up_early(monkeypatch):
    """The search for a small state in an opaque function would take most of the time."""
    monkeypatch.setattr(sweep, "MAX_CALLS", 100_000)
