"""Exact distributions through operators, planned from the term."""
