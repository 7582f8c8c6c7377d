"""Scenes whose facts are known: CLEVR, drawn shapes, descriptions of them, and scores against them."""
