"""The steps that propose a point and accept it or not. Each returns an estimate of its acceptance rate."""

import math
from typing import Any

from markova.data.arrays import Array, Floats, Integers
from markova.data.errors import InputError
from markova.engines.draws import below
from markova.mcmc.moves import Kind, row_of, shape
from markova.mcmc.target import (
    HIGH,
    JACOBIAN,
    KNOWN,
    LEVEL,
    LOW,
    MAPPED,
    NOTHING,
    OUT,
    VALUE,
    WHOLE,
    Target,
    accepts,
    call,
    constrain,
    copy,
    evaluate,
    evaluate_inline,
    fill_normal,
    freed,
    heated,
    inner,
    pasted,
    uniform,
)

_LEAP = 0.1  # the share of an ensemble's jumps that span a whole difference, and so can change modes


@pasted
def walk(
    target: Target, move: Any, block: Integers, tuning: Floats, point: Floats, work: Floats, stream: Array
) -> float:
    """A symmetric jump: normal in the metric, along a difference in the ensemble, or of one integer.

    Outside the block, the first row of `work` must hold the point. Returns 1 if it moved, and else 0.
    """
    size, trial, jump = len(block), work[0], work[1]
    # Drawn first, the logarithm is ready by the time that the density is.
    floor = heated(point, move.power) + math.log(1 - uniform(stream))
    if move.kind == Kind.WALK:
        fill_normal(work[2, :size], stream)
        shape(move, tuning, work[2, :size], jump, False)
        for at in range(size):
            trial[block[at]] = point[block[at]] + move.step * tuning[at] * jump[at]
    elif move.kind == Kind.ENSEMBLE:  # ter Braak and Vrugt (2008)
        one = below(stream, move.rank)
        other = one + 1 + below(stream, move.rank - 1)
        start, end = row_of(tuning, size, one), row_of(tuning, size, other - move.rank * (other >= move.rank))
        share, noisy, noise = uniform(stream) / (1 - _LEAP), below(stream, size), uniform(stream) - 0.5
        reach = 1.0 if share > 1 else move.step * (0.25 + 1.5 * share)
        for at in range(size):  # the noise lets the chain leave the ensemble's span
            nudge = 1e-3 * tuning[at] * noise * (at == noisy)
            trial[block[at]] = point[block[at]] + reach * (end[at] - start[at] + nudge)
    else:
        copy(point, trial)
        at = below(stream, size)
        place, length = block[at], math.floor(1 - move.step * tuning[at] * math.log(1 - uniform(stream)))
        trial[place] += length if uniform(stream) < 0.5 else -length
        if not target.table[LOW, place] <= trial[place] <= target.table[HIGH, place]:
            return 0.0
    evaluate_inline(target, trial, VALUE)
    if not heated(trial, move.power) >= floor:
        return 0.0
    copy(trial, point)
    return 1.0


@inner
def propose(target: Target, move: Any, block: Integers, point: Floats, trial: Floats, stream: Array) -> float:
    """The user's proposal or conditional, which works on the user's own scale."""
    table, exact = target.table, move.kind == Kind.GIBBS and move.power == 1
    constrain(target, point)
    correction = call(target, move.hook)
    if not exact:
        copy(point, trial)
    new = point if exact else trial
    for at in range(len(block)):
        x, place = table[OUT, at], block[at]
        low, high = table[LOW, place], table[HIGH, place]
        if not abs(x) < math.inf or math.isnan(correction):
            raise InputError("A proposal or conditional returned NaN or an infinite value.")
        if table[WHOLE, place] and x != math.floor(x):
            raise InputError("A proposal or conditional returned a fraction for an integer parameter.")
        if not (low < x < high if table[MAPPED, place] else low <= x <= high):
            if move.kind == Kind.GIBBS:
                raise InputError("A conditional returned a value outside its bounds.")
            return 0.0
        new[place] = freed(x, low, high) if table[MAPPED, place] else x
    if exact:
        point[KNOWN] = NOTHING
        return 1.0
    evaluate(target, trial, VALUE)
    if move.kind == Kind.GIBBS:  # at a higher temperature, the conditional is only a proposal
        correction = point[LEVEL] - trial[LEVEL]
    else:
        correction += point[JACOBIAN] - trial[JACOBIAN]
    accepted, chance = accepts(heated(trial, move.power) - heated(point, move.power) + correction, stream)
    if accepted:
        copy(trial, point)
    return chance
