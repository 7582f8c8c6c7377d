"""What follows from an operator or from a given classifier. Nothing here trains a network."""
