"""exp(Q) and its derivative for a stack of rate matrices, with no subtraction.

Adding the largest exit rate to the diagonal leaves no negative entry, so the Taylor series and the squarings
after it keep the relative accuracy of small probabilities (Xue and Ye, 2013). Stacks are (states, states,
count), which lets one small product run across the whole stack in vector instructions.
"""

import math

import numpy as np

from markova.data.arrays import Floats
from markova.data.compiled import kernel

_HALVINGS, _TERMS = 4, 8  # at a norm of 1/16 the next term is below 1e-16
_MOST_JUMPS = 16  # a far state needs one more term for each jump on the way


class Exponential:
    """`value` is exp(Q) of each Q.

    If all rows sum to 0, `stochastic` keeps rounding from growing with the time. `taped` keeps what
    `pulled_back` needs.
    """

    def __init__(self, rates: Floats, *, stochastic: bool = False, taped: bool = False) -> None:
        size = len(rates)
        diagonal = np.arange(size), np.arange(size)
        shift = -rates[diagonal].min(axis=0)
        squarings = max(0, math.frexp(shift.max())[1] + _HALVINGS)
        self._scale = 2.0**-squarings
        self._step, self._decay = np.multiply(rates, self._scale, order="C"), np.exp(-shift * self._scale)
        self._step[diagonal] += shift * self._scale
        self._series: list[tuple[int, Floats]] = []
        self._squared: list[Floats] = []
        value = np.zeros(rates.shape)
        value[diagonal] = 1
        for term in range(_TERMS + min(size - 1, _MOST_JUMPS), 0, -1):
            self._series += [(term, value)] * taped
            value = _product(self._step, value, 1 / term)
            value.reshape(size * size, -1)[:: size + 1] += 1
        value *= self._decay
        for _ in range(squarings):
            self._squared += [value] * taped
            value = _product(value, value, 1.0)
            if stochastic:
                value /= value.sum(axis=1, keepdims=True)
        self.value = value

    def pulled_back(self, slopes: Floats) -> Floats:
        """The slope of a function along each entry of Q, from its `slopes` along those of exp(Q).

        This is the transposed Fréchet derivative towards their transpose (Al-Mohy and Higham, 2009).
        """
        direction = np.multiply(slopes.transpose(1, 0, 2), self._scale * self._decay, order="C")
        change = np.zeros(slopes.shape)
        for term, value in self._series:
            change = _product(direction, value, 1 / term, _product(self._step, change, 1 / term))
        for value in self._squared:
            change = _product(change, value, 1.0, _product(value, change, 1.0))
        return change.transpose(1, 0, 2)


def transitions_of(rates: Floats) -> Floats:
    """exp(Q) of one generator."""
    return Exponential(rates[..., None], stochastic=True).value[..., 0]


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
    size, lanes = len(left), left.shape[2]
    for row in range(size):
        for column in range(size):
            for at in range(0, size - 1, 2):  # two terms at a time halve the traffic of the total
                for lane in range(lanes):
                    first = left[row, at, lane] * right[at, column, lane]
                    second = left[row, at + 1, lane] * right[at + 1, column, lane]
                    total[row, column, lane] += factor * (first + second)
            for lane in range(lanes * (size % 2)):
                total[row, column, lane] += factor * left[row, size - 1, lane] * right[size - 1, column, lane]
