"""The family of all functions between finite sorts, and its solver."""
