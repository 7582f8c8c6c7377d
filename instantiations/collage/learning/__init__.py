"""What the core's learner needs to know about collages: losses, starts, moves, and when a fit is good."""
