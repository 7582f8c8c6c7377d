"""Automata as immutable values, and the algorithms on them. Nothing here learns."""
