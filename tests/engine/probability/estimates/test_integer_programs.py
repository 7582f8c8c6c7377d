import itertools

import numpy as np

from algebra.engine.probability.estimates.integer_programs import IntegerProgram


def test_the_cheapest_solution_is_that_of_brute_force():
    random, points = np.random.default_rng(0), np.array(list(itertools.product([0, 1], repeat=10)))
    for _ in range(25):
        matrix, costs, program = random.integers(3, size=(3, 10)), random.exponential(size=10), IntegerProgram(10)
        costs[:2], costs[9], totals = 0, np.inf, random.integers(2, 7, size=3)
        for row, total in zip(matrix, totals, strict=True):
            program.require(dict(enumerate(row.tolist(), 1)), total, total)
        solutions = points[(points @ matrix.T == totals).all(axis=1) & (points[:, 9] == 0)]
        chosen, is_proved = program.cheapest(costs)
        assert is_proved and (chosen is None) == (len(solutions) == 0)
        if chosen is not None:
            assert np.isclose(costs[chosen].sum(), (solutions[:, :9] @ costs[:9]).min())
