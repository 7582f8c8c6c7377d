"""Multi-instance partial-label learning."""
