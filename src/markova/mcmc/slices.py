"""Slice sampling with stepping out and shrinkage (Neal, 2003)."""

import math
from typing import Any

from markova.data.arrays import Array, Floats, Integers
from markova.engines.draws import below
from markova.mcmc.moves import row_of
from markova.mcmc.target import VALUE, Target, copy, evaluate, heated, inner, uniform

_WIDTH = 4.0  # in standard deviations
_MOST_WIDTHS = 64


@inner
def slices(
    target: Target, move: Any, block: Integers, tuning: Floats, point: Floats, trial: Floats, stream: Array
) -> None:
    """One update along each axis of the metric."""
    for axis in range(len(block)):
        floor = heated(point, move.power) + math.log(1 - uniform(stream))
        low = -uniform(stream)
        high, left = low + 1, below(stream, _MOST_WIDTHS)
        right = _MOST_WIDTHS - 1 - left
        while left and _height(target, move, block, tuning, point, trial, axis, low) >= floor:
            low, left = low - 1, left - 1
        while right and _height(target, move, block, tuning, point, trial, axis, high) >= floor:
            high, right = high + 1, right - 1
        while high - low > 1e-30:  # only a density that is itself random can shrink the slice to nothing
            distance = low + (high - low) * uniform(stream)
            if _height(target, move, block, tuning, point, trial, axis, distance) >= floor:
                copy(trial, point)
                break
            low, high = (distance, high) if distance < 0 else (low, distance)


@inner
def _height(
    target: Target,
    move: Any,
    block: Integers,
    tuning: Floats,
    point: Floats,
    trial: Floats,
    axis: int,
    distance: float,
) -> float:
    copy(point, trial)
    if move.dense:
        direction = row_of(tuning, len(block), axis)
        for at in range(len(block)):
            trial[block[at]] += _WIDTH * distance * tuning[at] * direction[at]
    else:
        trial[block[axis]] += _WIDTH * distance * tuning[axis]
    evaluate(target, trial, VALUE)
    return heated(trial, move.power)
