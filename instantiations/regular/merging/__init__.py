"""State merging: one fold, and the strategies that drive it."""
