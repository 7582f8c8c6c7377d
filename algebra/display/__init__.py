"""Terms, values and algebras for the eye. Importing this package gives terms and algebras their displays."""

from algebra.display import algebras, formulas, trees  # noqa: F401
