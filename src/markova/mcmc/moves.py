"""What a step knows and learns, at one temperature, and the linear map that its metric stands for.

A step's *tuning* is a flat array: a scale for each coordinate of its block, and then `rank` rows that are
one longer than the block. They hold a dense symmetric matrix M; or directions v, each followed by its
stretch c, with M = I + Σ c v vᵀ; or the members of an ensemble. Scales times M maps a standard normal
vector to the target's shape. For HMC and NUTS a dense M is followed by its inverse, and the last row that
there is room for holds the centre.
"""

from enum import IntEnum
from typing import Any

import numpy as np

from markova.data.arrays import Floats
from markova.data.compiled import kernel
from markova.mcmc.target import copy, inner


class Kind(IntEnum):
    """Which step function a move runs."""

    NUTS = 0
    HMC = 1
    WALK = 2
    ENSEMBLE = 3
    SLICE = 4
    HOP = 5
    PROPOSAL = 6
    GIBBS = 7


FIXED = ["kind", "hook", "first", "size", "offset", "room", "repeats", "length"]
LEARNT = {
    "rank": np.int64,
    "dense": np.int64,
    "orbits": np.int64,  # whether drifts follow the orbits of a normal target
    "limit": np.int64,  # how often a path may double at present
    "tuned": np.int64,  # updates of the step size since the metric changed
    "tried": np.int64,
    "accepted": np.float64,
    "step": np.float64,
    "aim": np.float64,  # the acceptance rate that the step size is tuned to
    "power": np.float64,
}
MOVE = np.dtype([*((name, np.int64) for name in FIXED), *LEARNT.items()])
RECORD = np.dtype([("log_density", "f8"), ("energy", "f8"), ("evaluations", "i4"), ("divergent", "?")])


@kernel(inline=True)
def row_of(tuning: Floats, size: int, row: int) -> Floats:
    """A row of the tuning, without the stretch at its end."""
    start = size + row * (size + 1)
    return tuning[start : start + size]


@inner
def shape(move: Any, tuning: Floats, vector: Floats, out: Floats, inverse: bool) -> None:
    """out = M vector, or M⁻¹ vector."""
    size = len(vector)
    if move.dense:
        rows = tuning[size * (size + 1) * inverse :]
        for row in range(0, size, 4):  # four rows share each load of the vector
            second, third, fourth = min(row + 1, size - 1), min(row + 2, size - 1), min(row + 3, size - 1)
            a, b = row_of(rows, size, row), row_of(rows, size, second)
            c, d = row_of(rows, size, third), row_of(rows, size, fourth)
            sum_a = sum_b = sum_c = sum_d = 0.0
            for at in range(size):
                sum_a += a[at] * vector[at]
                sum_b += b[at] * vector[at]
                sum_c += c[at] * vector[at]
                sum_d += d[at] * vector[at]
            out[row], out[second], out[third], out[fourth] = sum_a, sum_b, sum_c, sum_d
        return
    copy(vector, out)
    for row in range(move.rank):
        direction, along = row_of(tuning, size, row), 0.0
        for at in range(size):
            along += direction[at] * vector[at]
        stretch = tuning[size + row * (size + 1) + size]
        along *= -stretch / (1 + stretch) if inverse else stretch
        for at in range(size):
            out[at] += along * direction[at]
