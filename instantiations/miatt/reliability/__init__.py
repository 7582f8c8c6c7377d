"""How reliable each source is, and the classes of the items, from the labels alone."""
