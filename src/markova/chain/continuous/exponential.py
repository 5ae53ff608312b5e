"""exp(Q) and its derivative for a stack of rate matrices, with no subtraction.

Adding the largest exit rate to the diagonal leaves no negative entry, so the Taylor series and the squarings
after it keep the relative accuracy of small probabilities (Xue and Ye, 2013). Stacks are (states, states,
count), which lets one small product run across the whole stack in vector instructions.
"""

import math

import numpy as np

from markova.data.arrays import Floats
from markova.data.compiled import kernel

_TERMS = 14  # at a norm of 1/2 the next is below 1e-16; far states need one more for each jump on the way


def exponential(rates: Floats, *, stochastic: bool = False) -> Floats:
    """exp(Q) of each. If all rows of Q sum to 0, `stochastic` keeps rounding from growing with the time."""
    return _scaled_and_squared(rates, None, stochastic)


def pulled_back(rates: Floats, slopes: Floats) -> Floats:
    """The slope of a function along each entry of Q, from its `slopes` along those of exp(Q).

    This is the Fréchet derivative of the exponential at Q transposed (Al-Mohy and Higham, 2009).
    """
    return _scaled_and_squared(rates.transpose(1, 0, 2), slopes, False)


def _scaled_and_squared(rates: Floats, direction: Floats | None, stochastic: bool) -> Floats:
    size = len(rates)
    diagonal = np.arange(size), np.arange(size)
    shift = -rates[diagonal].min(axis=0)
    squarings = max(0, math.frexp(shift.max())[1] + 1)
    step = np.ldexp(rates, -squarings, order="C")
    shift = np.ldexp(shift, -squarings)
    step[diagonal] += shift
    direction = None if direction is None else np.ldexp(direction, -squarings, order="C")
    value, change = np.zeros(step.shape), np.zeros(step.shape)
    value[diagonal] = 1
    for term in range(_TERMS + min(size - 1, 16), 0, -1):
        if direction is not None:
            change = _product(direction, value, 1 / term, _product(step, change, 1 / term))
        value = _product(step, value, 1 / term)
        value.reshape(size * size, -1)[:: size + 1] += 1
    value *= np.exp(-shift)
    change *= np.exp(-shift)
    for _ in range(squarings):
        if direction is not None:
            change = _product(change, value, 1.0, _product(value, change, 1.0))
        value = _product(value, value, 1.0)
        if stochastic:
            value /= value.sum(axis=1, keepdims=True)
    return value if direction is None else change


def _product(left: Floats, right: Floats, factor: float, total: Floats | None = None) -> Floats:
    """total + factor * left @ right."""
    total = np.zeros(left.shape) if total is None else total
    if left.shape[2] == 1:
        total[..., 0] += factor * (left[..., 0] @ right[..., 0])
    else:
        _add_products(left, right, factor, total)
    return total


@kernel(reorder=True)
def _add_products(left: Floats, right: Floats, factor: float, total: Floats) -> None:
    for row in range(len(left)):
        for middle in range(len(left)):
            for column in range(len(left)):
                for lane in range(left.shape[2]):
                    total[row, column, lane] += factor * left[row, middle, lane] * right[middle, column, lane]
