"""Detailed balance: where it holds, a spanning tree gives the stationary law in linear time."""

import math

import numpy as np

from markova.data.arrays import Floats, Integers, Matrix
from markova.data.compiled import kernel


def balanced_weights(moves: Matrix, tolerance: float) -> tuple[Floats, Integers] | None:
    """Weights w, as fractions and powers of two, with w[i] moves[i, j] = w[j] moves[j, i]; or None.

    `moves` is a canonical CSR matrix. The two flows may differ by the relative `tolerance`.
    """
    size = moves.shape[0]
    fractions, powers = np.zeros(size), np.zeros(size, np.int64)
    queue = np.empty(size, np.int64)
    holds = _balance(moves.indptr, moves.indices, moves.data, tolerance, queue, fractions, powers)
    return (fractions, powers) if holds else None


def normalised(fractions: Floats, powers: Integers) -> Floats:
    """Weights of any range as probabilities."""
    weights = np.ldexp(fractions, np.maximum(powers - powers[fractions > 0].max(), -4000).astype(np.int32))
    return weights / weights.sum()


@kernel
def _balance(
    starts: Integers,
    columns: Integers,
    moves: Floats,
    tolerance: float,
    queue: Integers,
    fractions: Floats,
    powers: Integers,
) -> bool:
    head = tail = 0
    for root in range(len(queue)):
        if fractions[root] == 0:
            fractions[root], queue[tail] = 1.0, root
            tail += 1
        while head < tail:
            state = queue[head]
            head += 1
            for edge in range(starts[state], starts[state + 1]):
                other = columns[edge]
                low, high = starts[other], starts[other + 1]
                while low < high:
                    middle = (low + high) // 2
                    low, high = (middle + 1, high) if columns[middle] < state else (low, middle)
                if low == starts[other + 1] or columns[low] != state:
                    return False
                (there, up), (back, down) = math.frexp(moves[edge]), math.frexp(moves[low])
                fraction, power = math.frexp(fractions[state] * there / back)
                shift = powers[state] + power + up - down - powers[other]
                if fractions[other] == 0:
                    fractions[other], powers[other], queue[tail] = fraction, shift, other
                    tail += 1
                elif abs(shift) > 2 or abs(math.ldexp(fraction, shift) / fractions[other] - 1) > tolerance:
                    return False
    return True
