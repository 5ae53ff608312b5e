"""Adaptive context models that survive substitutions, and their mixtures."""
