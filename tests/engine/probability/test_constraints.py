import itertools
import math
import random

import pytest
import torch

from algebra import (
    CNF,
    Algebra,
    Bool,
    InputError,
    Lifted,
    LimitError,
    Seq,
    Sort,
    SortError,
    Var,
    all_different,
    all_of,
    any_of,
    count,
    equal,
    exactly_one,
    implies,
    read_dimacs,
    reference,
)

flags, colours = Var("flags", Seq(Bool, 5)), Var("colours", Seq(Sort("Colour", [4, 2, 7]), 3))


def random_formula(rng, depth):
    some = [flags[place] for place in rng.sample(range(5), rng.randint(1, 4))]
    a, b = (colours[place] for place in rng.sample(range(3), 2))
    if not depth:
        atoms = [some[0], some[0], exactly_one(some), count(some) >= 2, equal(a, b), a + b < 9, all_different(colours)]
        return rng.choice(atoms)
    parts = [random_formula(rng, rng.randrange(depth)) for _ in range(3)]
    return rng.choice([all_of(parts), any_of(parts), ~parts[0] | parts[1], implies(*parts[:2]), equal(*parts[:2])])


@pytest.mark.parametrize("seed", range(25))
def test_every_question_agrees_with_enumeration(seed):
    term, algebra = random_formula(random.Random(seed), 3), Algebra()
    generator = torch.Generator().manual_seed(seed)
    logits = [torch.randn(1, *shape, dtype=torch.float64, generator=generator) for shape in ((5, 2), (3, 3))]
    rows = [row for part in logits for row in part[0].softmax(-1).tolist()]
    weights = {False: {}, True: {}}
    for places in itertools.product(*(range(len(row)) for row in rows)):
        world = {flags: list(map(bool, places[:5])), colours: [[4, 2, 7][place] for place in places[5:]]}
        weights[reference.evaluate(algebra, term, world)][places] = math.prod(map(list.__getitem__, rows, places))
    layer = Lifted(algebra, term, [flags, colours], compiled=seed % 5 > 0)
    for value, worlds in weights.items():
        assert layer.log_prob(logits, [value]).exp().item() == pytest.approx(sum(worlds.values()))
        assert layer.count([value]) == [len(worlds)]
        if worlds:
            assert tuple(layer.most_probable(logits, [value])[0].tolist()) == max(worlds, key=worlds.get)
            first = sum(weight for places, weight in worlds.items() if places[0]) / sum(worlds.values())
            assert layer.marginals(logits, [value])[0][0, 0, 1].item() == pytest.approx(first)
    assert layer.log_prob_among(logits, [[False, True]]).item() == pytest.approx(0, abs=1e-9)


def sudoku(box):
    side = box * box
    cells, grid = Var("cells", Seq(Sort("Digit", range(side)), side**2)), torch.arange(side**2).view(side, side)
    boxes = grid.view(box, box, box, box).transpose(1, 2).reshape(side, side)
    return all_of([all_different(cells[group.tolist()]) for group in [*grid, *grid.T, *boxes]])


def test_known_counts():
    small = Lifted(Algebra(), sudoku(2))
    assert small.method == "decision diagram" and small.count([True, False]) == [288, 4**16 - 288]
    assert Lifted(Algebra(), exactly_one(Var("many", Seq(Bool, 200)))).count([True]) == [200]
    tree = CNF(127, [[-child, child // 2] for child in range(2, 128)])
    subtrees = 2
    for _ in range(6):
        subtrees = subtrees**2 + 1
    assert Lifted(Algebra(), tree(Var("nodes", Seq(Bool, 127)))).count([True]) == [subtrees]


def test_a_diagram_that_is_too_large_is_refused():
    with pytest.raises(LimitError, match="decision diagram"):
        Lifted(Algebra(), sudoku(3), method="decision diagram").count([True])


def test_the_published_formulas(data):
    for name, expected in [("sudoku_4.cnf", 288), ("requirements_dimacs.txt", 4_985_868)]:
        cnf = read_dimacs(data / "constraints" / name)
        assert Lifted(Algebra(), cnf(Var("x", Seq(Bool, cnf.variables)))).count([True]) == [expected]


@pytest.mark.parametrize(
    "text",
    [
        "p cnf 3 2\n1 -2 0\n2 3 0",
        "\ufeffc Größe\r\n\r\nP  CNF 3\t2 \r\n1 -2 0 2\r\nc between\r\n 3 0\r\n%\r\n0\r\n",
    ],
)
def test_dimacs_as_it_is_saved(text, tmp_path):
    (tmp_path / "f").write_bytes(text.encode())
    assert read_dimacs(tmp_path / "f") == CNF(3, [[1, -2], [2, 3]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: expected the header"),
        ("c\n1 2 0\n", "line 2: expected the header"),
        ("p cnf 3 2\n1 0\n1 4 0\n", "line 3: '4' is no literal"),
        ("p cnf 3 1\n1, 2 0\n", "line 2: '1,' is no literal"),
        ("p cnf 3 2\n1 0\n\n2 3\n", "line 4: the last clause does not end"),
        ("p cnf 3 3\n1 0\n2\n3 0\n", "line 1: it announces 3 clauses, but 2"),
    ],
)
def test_a_malformed_clause_is_named_by_its_line(text, message, tmp_path):
    (tmp_path / "f").write_text(text)
    with pytest.raises(InputError, match=message):
        read_dimacs(tmp_path / "f")


def test_formulas_at_the_edges():
    assert Lifted(Algebra(), CNF(5, [[1], [-1]])(flags)).count([True, False]) == [0, 32]
    assert Lifted(Algebra(), CNF(5, [[1, 2], [2], []])(flags)).count([True]) == [0]
    with pytest.raises(SortError, match=r"Seq\(Bool, 3\)"):
        CNF(3, [[1]])(flags)
    with pytest.raises(InputError, match="clause 2: 0 is no literal"):
        CNF(3, [[1], [2, 0]])
