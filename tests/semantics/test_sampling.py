import operator

import pytest

from algebra import Algebra, InputError, OperatorError, Sort, Task, TreeGrammar, reference, sample_examples

N = Sort("N")
A = Algebra()
A.define("add", [N, N], N, operator.add)
A.define("div", [N, N], N, operator.floordiv)
gap = A.define("gap", [N, N], N, lambda a, b: abs(a - b))
GRAMMAR = TreeGrammar.parse("E -> add[E, E] | div[E, E] | a | result | 1", A)


def test_examples_hold_in_their_algebra_and_follow_the_seed():
    first, again = (sample_examples(GRAMMAR, A, 50, max_size=5, values={N: range(3)}) for _ in range(2))
    assert len(first) == 50
    assert reference.total(Task(A), first) == 1
    assert [(e.term, e.pin) for e in first] == [(e.term, e.pin) for e in again]
    assert all(e.term.args[0] in GRAMMAR for e in first)


def test_objects_hide_the_variables():
    values = {N: lambda random: random.integers(1, 99)}
    examples = sample_examples(GRAMMAR, A, 30, size=3, values=values, objects={N: 4}, compare=gap)
    assert all(len(e.objects[N]) == 4 and len(e.pin) == 1 for e in examples)
    assert reference.total(Task(A, opt="min"), examples) == 0


def test_what_is_missing_is_named():
    with pytest.raises(InputError, match="sort N is not finite"):
        sample_examples(GRAMMAR, A, 9, size=3)
    with pytest.raises(InputError, match="needs 2 objects"):
        sample_examples(GRAMMAR, A, 9, size=9, values={N: [1]}, objects={N: 1})
    with pytest.raises(OperatorError, match="ZeroDivisionError"):
        sample_examples(TreeGrammar.parse("E -> div[1, 0]", A), A, 9)


def test_a_draw_that_is_nan_is_replaced():
    examples = sample_examples(GRAMMAR, A, 40, size=3, values={N: [float("inf"), 2.0]})
    assert Task(A).value(examples) == 1


@pytest.mark.parametrize("options", [{"values": [1, 2]}, {"values": {"a": [1], N: [2]}}, {"objects": 3}])
def test_values_and_objects_go_by_sort(options):
    with pytest.raises(InputError, match="sorts as its keys"):
        sample_examples(GRAMMAR, A, 1, size=1, **options)
