"""Columns of values, and operators applied to whole columns."""
