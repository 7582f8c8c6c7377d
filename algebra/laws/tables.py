"""Laws of an operator that is given as a table of positions."""

import numpy as np

from algebra.arrays.vectorized import OnColumns
from algebra.laws.catalogue import associative
from algebra.laws.checking import check
from algebra.semantics.algebra import Algebra
from algebra.syntax.sorts import Sort


def is_associative(table: np.ndarray) -> bool:
    """Whether `table[a, b]`, closed on 0..n-1, is associative."""
    algebra, sort = Algebra(), Sort("Position", range(len(table)))
    op = algebra.define("table", [sort, sort], sort, OnColumns(lambda a, b: table[a, b]))
    return check(algebra, associative(op), how="exhaustive").holds
