"""Bags, and the forms in which users hold them."""
