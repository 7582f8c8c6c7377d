"""The ways to find the value and the best grounding of examples. The evaluator lists them in order."""
