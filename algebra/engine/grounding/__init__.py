"""Exact search for the best grounding."""
