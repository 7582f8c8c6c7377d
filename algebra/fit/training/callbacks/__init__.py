"""The optional parts of training. Each is a `Callback`, and uses nothing that a user's cannot."""
