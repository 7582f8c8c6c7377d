"""Relabellings: the maps on a latent sort that no example can tell from the identity."""
