"""Laws of an operator that is given as a table of positions."""

import numpy as np


def is_associative(table: np.ndarray) -> bool:
    """Whether `table[a, b]`, closed on 0..n-1, is associative."""
    return all(np.array_equal(table[table[a]], table[a][table]) for a in range(len(table)))
