"""Hierarchical hidden Markov models."""
