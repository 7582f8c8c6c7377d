"""Learning a few real numbers where the loss has many valleys: descents from random starts, and moves between them."""
