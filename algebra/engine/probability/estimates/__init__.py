"""Inference past the exact limit. `joined.py`, `sampling.py` and `pruning.py` are the methods."""
