"""The one reader of tables, and the one writer."""

from instantiations.common.tables.reading import SEPARATORS, parse_table
from instantiations.common.tables.roles import Role, find_column, headed, heading, is_index, numbered_alike
from instantiations.common.tables.table import Table
from instantiations.common.tables.writing import as_csv

__all__ = [
    "SEPARATORS",
    "Role",
    "Table",
    "as_csv",
    "find_column",
    "headed",
    "heading",
    "is_index",
    "numbered_alike",
    "parse_table",
]
