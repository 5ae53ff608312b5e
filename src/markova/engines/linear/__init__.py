"""Solve (I - γP)x = b and xP = x, dense or sparse, keeping the relative accuracy of small entries.

No single method serves: elimination stalls on a random sparse chain, and iteration on one that mixes
slowly. `solvers` tries each with a budget, the cheap ones first.
"""

from markova.engines.linear.solvers import estimate, solve, stationary
from markova.engines.linear.system import Solution

__all__ = ["Solution", "estimate", "solve", "stationary"]
