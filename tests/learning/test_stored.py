"""A file of format 1 with each of the core's discrete families, which every later release must open."""

from pathlib import Path

from algebra import Algebra, Choice, Grammar, Sort, Table, Task

Z = Sort("Z", range(3))


def task():
    A = Algebra()
    A.define("add", [Z, Z], Z, lambda a, b: (a + b) % 3)
    A.hole("chosen", [Z, Z], Z, Choice({"min": min, "max": max}))
    A.hole("listed", [Z], Z, Table())
    A.hole("written", [Z, Z], Z, Grammar("E -> add[E, E] | a | b", max_size=5))
    return Task(A)


def test_a_choice_a_table_and_a_term_open():
    algebra = task().load(Path(__file__).parent / "stored/discrete.model").algebra
    assert algebra["chosen"] is max
    assert [algebra["listed"](a) for a in range(3)] == [2, 0, 0]
    assert all(algebra["written"](a, b) == (2 * a + b) % 3 for a in range(3) for b in range(3))
