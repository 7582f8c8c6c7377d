"""Learning a network from several targets. Only this part loads torch."""
