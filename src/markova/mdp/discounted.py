"""Discounted reward. With d = Tv - v and k = γ / (1 - γ), both the optimum and the value of the greedy policy
lie between Tv + k min d and Tv + k max d (MacQueen's bounds)."""

import numpy as np

from markova.mdp.bellman import EPSILON, Bellman
from markova.mdp.choices import Choices
from markova.mdp.search import Optimum, Search


def best_discounted(choices: Choices, discount: float, search: Search) -> Optimum:
    """The optimum for a discount below 1."""
    ahead = discount / (1 - discount)
    bellman = Bellman(choices, discount, goal=search.tol / (2 * ahead + 1))
    for _ in search.method(bellman):
        low, high = ahead * bellman.low, ahead * bellman.high
        error = high - low + 2 * (ahead + 1) * bellman.rounding + 8 * EPSILON * max(-low, high)
        search.count(error)
        if error <= search.tol or bellman.is_stuck:
            break
    # Values that need no shift get none, so that a goal worth 0 shows as 0.
    values = bellman.backup if low <= 0 <= high else bellman.backup + (low + high) / 2
    if error > search.tol:
        search.settle(error, np.abs(values).max())
    search.used = bellman.method
    return Optimum(values, bellman.policy, error)
