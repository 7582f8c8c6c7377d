import itertools
import random

import pytest

from algebra.engine.lists import decomposition, sweep
from algebra.engine.lists.decomposition import decompose, describe
from algebra.engine.lists.expressions import Graph, Obstacle
from tests.engine.lists.functions import SHORT_ONLY, SMALL_STATE
from tests.engine.lists.programs import random_program


@pytest.fixture
def unaided(monkeypatch):
    """Without the comparison on samples, which would hide a fault of the interpreter."""
    monkeypatch.setattr(decomposition, "_TRIALS", 0)


def decomposed(function, count, values=range(10)):
    graph = Graph()
    return decompose(function, graph, [[graph.variable(list(values)) for _ in range(count)]])


@pytest.mark.parametrize("name", [*SMALL_STATE, *SHORT_ONLY])
def test_a_function_with_a_small_state_is_followed_on_a_long_list(name, unaided):
    function, count = (SMALL_STATE[name], 20) if name in SMALL_STATE else (SHORT_ONLY[name], 7)
    found, rng = decomposed(function, count), random.Random(0)
    for _ in range(200):
        digits = rng.choices(rng.sample(range(10), rng.choice([1, 2, 3, 10])), k=count)
        digits = rng.choice([digits, sorted(digits), digits[: count // 2] + digits[(count - 1) // 2 :: -1]])
        assert repr(found(digits)) == repr(function(list(digits)))


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
def test_random_programs_agree_with_python_or_meet_an_obstacle(unaided):
    values, followed, inputs = [0, 1, 3], 0, list(itertools.product(range(3), repeat=3))
    for seed in range(400):
        text, function = random_program(seed)
        try:
            found = decomposed(function, 3, values)
        except Obstacle:
            continue
        followed += 1
        for positions in inputs:
            assert repr(found(positions)) == repr(function([values[place] for place in positions])), text
    assert followed > 200


def test_several_lists_are_read_in_the_order_of_their_use():
    def margin(bids, ours, theirs):
        won = lost = 0
        for bid, first, second in zip(bids, ours, theirs, strict=True):
            won, lost = max(won, bid * first), max(lost, bid * second)
        return won > lost

    graph = Graph()
    found = decompose(margin, graph, [[graph.variable([0, 1, 2]) for _ in range(20)] for _ in range(3)])
    assert [variable.number for variable in found.parts[0][0].variables[:6]] == [0, 20, 40, 1, 21, 41]


def test_an_obstacle_quotes_its_line(monkeypatch):
    monkeypatch.setattr(sweep, "MAX_CALLS", 10_000)

    def scrambled(ds):
        total = sum(ds)
        text = str(ds)
        return total + text.count("1")

    with pytest.raises(Obstacle) as raised:
        decomposed(scrambled, 30)
    assert "in scrambled (`text = str(ds)`)" in describe(raised.value, "it")


def test_a_function_that_draws_at_random_or_keeps_a_state_has_no_automaton():
    calls, rng = [], random.Random(0)
    for function in (lambda ds: sum(ds) + rng.randrange(1000), lambda ds: calls.append(ds) or len(calls)):
        with pytest.raises(Obstacle):
            decomposed(function, 5)


def test_the_order_of_a_set_is_never_relied_on(unaided):
    with pytest.raises(Obstacle, match="order of a set"):
        decomposed(lambda ds: next(iter(set(ds))), 3)


def test_a_value_that_exists_on_no_input_is_not_guessed():
    def bowling(rolls):
        score = at = 0
        while at < len(rolls) - 1:
            if rolls[at] == 3:
                score += 3 + sum(rolls[at + 1 : at + 3])
                at += 1
            elif rolls[at] + rolls[at + 1] == 3:
                score += 3 + (rolls[at + 2] if at + 2 < len(rolls) else 0)
                at += 2
            else:
                score += rolls[at] + rolls[at + 1]
                at += 2
        return score

    found = decomposed(bowling, 5, range(4))
    assert all(found(rolls) == bowling(rolls) for rolls in itertools.product(range(4), repeat=5))
