"""The losses that `fit` takes by name, in place of the exact likelihood."""
