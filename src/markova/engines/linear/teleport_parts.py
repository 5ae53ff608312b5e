"""PageRank where the links are in parts, which can only be asked for products with a vector.

The equation, its error bound and the extrapolation are those of `teleport`. A sweep is Jacobi's, since no
part sees what another has just found, so it takes about twice as many.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from markova.data.arrays import Floats, Integers
from markova.data.errors import ConvergenceError
from markova.data.progress import progress
from markova.engines.linear.teleport import enough_sweeps, least_error, mixture


class Grouped(NamedTuple):
    """Links sorted by one of their ends. NumPy adds each group pairwise, so rounding ignores the degree."""

    nodes: Integers  # the distinct ends
    starts: Integers
    others: Integers  # each link's other end
    weights: Floats | None

    @classmethod
    def of(cls, ends: Integers, others: Integers, weights: Floats | None) -> "Grouped":
        """From the links in any order."""
        order = np.argsort(ends, kind="stable")
        starts = np.flatnonzero(np.diff(ends[order], prepend=-1))
        return cls(ends[order[starts]], starts, others[order], None if weights is None else weights[order])

    def sums(self, values: Floats) -> Floats:
        """For each node, the weighted sum of the values at the other ends of its links."""
        terms, sums = values.take(self.others), np.zeros(len(values))
        if len(terms):
            sums[self.nodes] = np.add.reduceat(
                terms if self.weights is None else terms * self.weights, self.starts
            )
        return sums


def solve(
    arriving: Callable[[Floats], Floats], leaving: Floats, teleport: Floats, damping: float, tol: float
) -> tuple[Floats, float, int]:
    """The scores, a bound on their L1 error, and the sweeps. `leaving` is the weight of each node's links."""
    divisors, values = np.where(leaving > 0, leaving, np.inf), teleport
    results, changes = [values] * 2, [np.zeros(len(values))] * 2  # of the last two sweeps, the older first
    with progress("Ranking") as advance:
        for done in range(2 * enough_sweeps(damping, tol)):
            result = teleport + damping * arriving(values / divisors)
            change = result - values
            size = float(np.abs(change).sum())
            # Adding up the parts rounds once more at each level of their tree.
            error = 2 * damping * size / ((1 - damping) * result.sum()) + 1.9 * least_error(damping)
            advance(note=f"within {error:.0e}")
            if error <= tol:
                return result / result.sum(), float(error), done + 1
            a, b = (earlier - change for earlier in changes)
            products = (
                float(left @ right) for left, right in ((a, a), (a, b), (b, b), (a, change), (b, change))
            )
            x, y = mixture(done, *products) if size <= 10 * damping**done else (0.0, 0.0)
            values = np.maximum(result + x * (results[0] - result) + y * (results[1] - result), 0)
            results, changes = [results[1], result], [changes[1], change]
    raise ConvergenceError(f"Rounding stopped PageRank within {error:.1e}. Give a larger tol.")
