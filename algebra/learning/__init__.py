"""Learners, their results, and stored models."""
