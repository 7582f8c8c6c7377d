"""Deterministic finite automata, apart from any way of learning them."""
