"""Non-reversible parallel tempering, and the spacing of its ladder (Syed and others, 2022)."""

import numpy as np

from markova.data.arrays import Array, Floats
from markova.mcmc.target import ANCHOR, LEVEL, accepts, inner

# The columns of a ladder, which has a row for each temperature. REFUSED adds up the chances that a swap with
# the next row had of failing. HEATED marks a point that has been at the top since it was last at the bottom.
REFUSED, OFFERED, HEATED, RETURNS, COLUMNS = range(5)


@inner
def swap(moves: Array, points: Floats, ladder: Floats, stream: Array) -> None:
    """Offer swaps to the even pairs of neighbours and then the odd, so that points keep their direction."""
    for parity in range(2):
        for level in range(parity, len(points) - 1, 2):
            cold, hot = points[level], points[level + 1]
            gap = moves[level, 0].power - moves[level + 1, 0].power
            accepted, chance = accepts(gap * (hot[LEVEL] - hot[ANCHOR] - cold[LEVEL] + cold[ANCHOR]), stream)
            ladder[level, REFUSED] += 1 - chance
            ladder[level, OFFERED] += 1
            if accepted:
                for at in range(len(cold)):
                    cold[at], hot[at] = hot[at], cold[at]
                ladder[level, HEATED], ladder[level + 1, HEATED] = (
                    ladder[level + 1, HEATED],
                    ladder[level, HEATED],
                )
        ladder[0, RETURNS] += ladder[0, HEATED]
        ladder[0, HEATED], ladder[-1, HEATED] = 0, 1


def respaced(powers: Floats, ladder: Floats) -> Floats:
    """Powers between the same ends, at which all neighbours should refuse equally often."""
    barrier = np.append(0, np.cumsum(0.05 + ladder[:-1, REFUSED] / ladder[:-1, OFFERED]))
    return np.exp(np.interp(np.linspace(0, barrier[-1], len(powers)), barrier, np.log(powers)))
