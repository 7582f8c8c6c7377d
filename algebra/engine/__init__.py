"""Fast evaluation. Everything here gives the answer of the reference evaluator."""
