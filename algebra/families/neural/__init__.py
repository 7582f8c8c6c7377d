"""The family of a torch module's parameters."""
