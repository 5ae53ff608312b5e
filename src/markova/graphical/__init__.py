"""Markov random fields and Bayesian networks, all on one factor graph."""
