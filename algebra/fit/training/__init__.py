"""Gradient descent for every differentiable family."""
