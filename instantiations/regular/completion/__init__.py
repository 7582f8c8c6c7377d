"""What the examples force: their prefix tree, right completion, contradictions and sufficient sets."""
