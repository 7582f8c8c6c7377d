"""Looking for a counterexample by calling the operators."""
