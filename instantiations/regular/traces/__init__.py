"""Learning from traces: machines with outputs, and probabilistic automata."""
