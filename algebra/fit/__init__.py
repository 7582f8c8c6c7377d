"""Fitting a task, through the protocols of its families. Nothing here imports a family."""
