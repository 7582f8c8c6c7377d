"""Distributions through operators. `inference.py` states the protocol, and `methods.py` chooses an implementation."""
