"""Learning from one picture of a self-similar shape, which should be the union of its own copies."""
