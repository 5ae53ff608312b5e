"""Log scores as weights that neither overflow nor underflow."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from markova.data.arrays import Floats
from markova.data.compiled import fused, kernel
from markova.engines.trellis import lanes
from markova.engines.trellis.lanes import LANES, load_some, spread, store

FLOOR = 2.0**-330
LOG_FLOOR = math.log(FLOOR)
_ROUNDER = 1.5 * 2.0**52  # adding it leaves a whole number in the lowest bits


@intrinsic  # type: ignore[untyped-decorator]
def _power_of_two(context: Any, rounded: Any) -> Any:
    """2 to the whole number that `rounded` holds above `_ROUNDER`."""

    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        whole = ir.IntType(64)
        exponent = builder.add(builder.bitcast(operands[0], whole), whole(1023))
        return builder.bitcast(builder.shl(exponent, whole(52)), ir.DoubleType())

    return types.float64(types.float64), emit


@kernel(inline=True)
def _exp(x: float) -> float:
    """e to the x, for |x| below 700, to two units in the last place. Unlike math.exp it vectorises."""
    rounded = fused(x, 1.4426950408889634, _ROUNDER)
    twos = rounded - _ROUNDER
    r = fused(twos, -1.9082149292705877e-10, fused(twos, -0.6931471803691238, x))  # log 2 in two parts
    square = r * r
    even = fused(fused(fused(square, 1 / 479001600, 1 / 3628800), square, 1 / 40320), square, 1 / 720)
    odd = fused(fused(fused(square, 1 / 39916800, 1 / 362880), square, 1 / 5040), square, 1 / 120)
    rest = fused(fused(odd, square, 1 / 6), r, fused(fused(even, square, 1 / 24), square, 1 / 2))
    return (fused(rest, square, r) + 1.0) * _power_of_two(rounded)


@kernel
def exponentiate(scores: Floats) -> tuple[Floats, Floats]:
    """The rows end to end as weights from `FLOOR` to 1, or 0 for -inf; and the score taken out of each.

    A few zeros follow, so that whole lanes can be read from any row.
    """
    states = scores.shape[1]
    weights, shifts = np.empty(scores.size + LANES), np.empty(len(scores))
    for row in range(len(scores)):
        at = row * states
        head = load_some(scores, at, states, -np.inf)
        top = lanes.larger(head, spread(-1e308))
        for j in range(LANES, states, LANES):
            top = lanes.larger(load_some(scores, at + j, states - j, -np.inf), top)
        shift = shifts[row] = lanes.largest(top)
        store(weights, at, head - shift)
        for j in range(LANES, states, LANES):
            store(weights, at + j, load_some(scores, at + j, states - j, -np.inf) - shift)
    for at in range(scores.size):
        score = weights[at]
        weight = _exp(score if score > LOG_FLOOR else LOG_FLOOR)
        weights[at] = weight if score > -np.inf else 0.0
    store(weights, scores.size, spread(0.0))
    return weights, shifts
