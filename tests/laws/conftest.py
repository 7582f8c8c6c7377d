import inspect
import operator

import pytest

from algebra import Algebra


@pytest.fixture(scope="session")
def build():
    """An algebra of one sort from functions by name, followed by its symbols."""

    def build(sort, **functions):
        algebra = Algebra()
        for name, function in functions.items():
            unary = function in (operator.neg, operator.not_, abs)
            arity = len(inspect.signature(function).parameters) if inspect.isfunction(function) else 2 - unary
            algebra.define(name, [sort] * arity, sort, function)
        return algebra, *algebra.symbols.values()

    return build
