"""Proofs and counter-models from z3, by running the operators on stand-ins along every path."""
