"""Boolean structure, compiled to a decision diagram."""
