"""Sorts, symbols, terms and their text."""
