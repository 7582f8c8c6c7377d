"""Five learning problems, each a thin layer over the core."""
