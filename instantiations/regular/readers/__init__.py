"""The readers of each kind of file. `formats` chooses among them."""
