"""Minimise a smooth convex function of millions of weights, plus an L1 penalty.

This is L-BFGS, kept within an orthant where there is a penalty (Andrew and Gao, 2007). SciPy's has no such
penalty, and its steps cost more than a CRF's gradient. Here the two-loop recursion runs on inner products,
so the history, which is float32, is read twice a step and on all cores.
"""

from collections.abc import Callable, Iterator

import numpy as np

from markova.data.arrays import Array, Floats
from markova.data.compiled import kernel
from markova.data.parallel import map_parts, spans

Function = Callable[[Floats], tuple[float, Floats]]  # the value and the gradient

_MEMORY = 10
_CHUNK = 2048  # weights that stay in the nearest cache while the history streams past
_SUFFICIENT = 1e-4  # Armijo's share of the promised fall
_HALVINGS = 40


def descend(function: Function, scales: Floats, l1: float = 0.0) -> Iterator[tuple[Floats, float]]:
    """From zero, the weights and the penalised value after each step, until no step lowers that.

    `scales` are positive, and roughly the inverse square roots of the Hessian's diagonal.
    """
    parts = [slice(*span) for span in spans(len(scales), 40_000, most=16)]
    history = np.zeros((len(parts), 2 * _MEMORY, -(-len(scales) // len(parts))), np.float32)
    products = np.zeros((2 * _MEMORY, _MEMORY))  # of each step, and then each change, with each change
    kept: list[int] = []  # the oldest first
    weights, slope, direction = np.zeros((3, len(scales)))
    value, gradient = function(weights)
    before, earlier = weights, gradient

    def each(task: Callable[..., object], arrays: tuple[Floats, ...], *rest: object) -> Array:
        results = map_parts(
            lambda at: task(history[at], *(array[parts[at]] for array in arrays), *rest), range(len(parts))
        )
        return np.array(results).sum(axis=0)

    while True:
        yield weights, value
        slot = kept.pop(0) if len(kept) == _MEMORY else min({*range(_MEMORY)} - {*kept})
        sums = each(_remember, (weights, before, gradient, earlier, scales, slope), l1, slot)
        if sums[1, slot] > 0:
            products[:, slot] = sums[1, :-1]
            products[_MEMORY + slot] = sums[1, _MEMORY:-1]
            kept.append(slot)
        if not sums[0, -1] > 0:
            return
        each(_combine, (slope, scales, direction), *_two_loops(products, sums[0], kept), l1)
        for halving in range(_HALVINGS):
            trial = np.empty_like(weights)
            promised, size = each(_move, (weights, direction, slope, scales, trial), 0.5**halving, l1)
            reached, steeper = function(trial)
            if reached + l1 * size < value + _SUFFICIENT * min(promised, 0):
                break
        else:
            return
        before, earlier, weights, gradient, value = weights, gradient, trial, steeper, reached + l1 * size


def _two_loops(products: Floats, along: Floats, kept: list[int]) -> tuple[Floats, float]:
    """The direction as so much of each row of the history, and so much of the slope."""
    shares = np.zeros(2 * _MEMORY)
    if not kept:
        return shares, -1 / np.sqrt(along[-1])
    for slot in reversed(kept):
        shares[_MEMORY + slot] = (along[slot] - products[slot] @ shares[_MEMORY:]) / products[slot, slot]
    first, last = shares[_MEMORY:].copy(), kept[-1]
    length = products[last, last] / products[_MEMORY + last, last]
    shares *= length
    for slot in kept:
        back = (shares @ products[:, slot] - length * along[_MEMORY + slot]) / products[slot, slot]
        shares[slot] = -first[slot] - back
    return shares, -length


@kernel(reorder=True)
def _remember(
    history: Array,
    weights: Floats,
    before: Floats,
    gradient: Floats,
    earlier: Floats,
    scales: Floats,
    slope: Floats,
    l1: float,
    slot: int,
) -> Floats:
    """Store the last step and its change of gradient, and find the penalised slope, all in scaled terms.

    Returns every row's products with the slope, and then its square; and the same rows' with the change.
    """
    sums = np.zeros((2, len(history) + 1))
    for start in range(0, len(weights), _CHUNK):
        first, last, square = np.uint64(start), np.uint64(min(start + _CHUNK, len(weights))), 0.0
        for at in range(first, last):
            history[slot, at] = (weights[at] - before[at]) / scales[at]
            history[_MEMORY + slot, at] = (gradient[at] - earlier[at]) * scales[at]
            pull = l1 if weights[at] > 0 else -l1 if weights[at] < 0 else min(max(-gradient[at], -l1), l1)
            slope[at] = (gradient[at] + pull) * scales[at]
            square += slope[at] * slope[at]
        sums[0, -1] += square
        for row in range(len(history)):
            along = across = 0.0
            for at in range(first, last):
                along += history[row, at] * slope[at]
                across += history[row, at] * np.float64(history[_MEMORY + slot, at])
            sums[0, row] += along
            sums[1, row] += across
    return sums


@kernel(reorder=True)
def _combine(
    history: Array, slope: Floats, scales: Floats, direction: Floats, shares: Floats, own: float, l1: float
) -> float:
    for start in range(0, len(slope), _CHUNK):
        first, last = np.uint64(start), np.uint64(min(start + _CHUNK, len(slope)))
        for at in range(first, last):
            direction[at] = own * slope[at]
        for row in range(len(history)):
            share = shares[row]
            for at in range(first, last):
                direction[at] += share * history[row, at]
        for at in range(first, last):
            direction[at] = 0.0 if l1 > 0 and direction[at] * slope[at] >= 0 else direction[at] * scales[at]
    return 0.0


@kernel(reorder=True)
def _move(
    _: Array,
    weights: Floats,
    direction: Floats,
    slope: Floats,
    scales: Floats,
    trial: Floats,
    length: float,
    l1: float,
) -> tuple[float, float]:
    """A penalised weight stops at zero. Returns the change that the slope promises, and the L1 norm."""
    promised = size = 0.0
    for at in range(len(weights)):
        moved = weights[at] + length * direction[at]
        trial[at] = moved = 0.0 if l1 > 0 and moved * weights[at] < 0 else moved
        promised += slope[at] * (moved - weights[at]) / scales[at]
        size += abs(moved)
    return promised, size
