"""What a fit finds beside the classifier: the operator, wrong labels, and what the bags leave open."""
