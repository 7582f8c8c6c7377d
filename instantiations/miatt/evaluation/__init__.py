"""Scoring predictions against several targets, and assessing the targets themselves."""
