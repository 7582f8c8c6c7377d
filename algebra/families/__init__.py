"""The built-in families. They use nothing that a user's family cannot."""
