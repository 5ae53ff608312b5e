"""The fast forward and backward recursions, on probabilities that are rescaled as they shrink.

Positive weights are raised to `FLOOR`, so nothing underflows and a zero always means impossible. That adds
at most `FLOOR` of a step's mass to a state's predicted probability, which is below rounding error as long
as that probability is above `TRUSTED`. A sequence in which it falls lower is marked, and left to `exact`.
"""

import math
from typing import Any

import numpy as np

from markova.data.arrays import Array, Flags, Floats, Integers
from markova.data.compiled import kernel
from markova.engines.trellis import lanes
from markova.engines.trellis.lanes import LANES, fetch, if_above, load, padded, spread, store
from markova.engines.trellis.transitions import panel_place, panels
from markova.engines.trellis.weights import FLOOR, LOG_FLOOR

TRUSTED = 2.0**-256
NEGLIGIBLE = 2.0**-500  # a posterior probability below this is not followed further back
_RANGE = 2.0**64  # the mass of a step stays within this factor of 1


@kernel(inline=True)
def _product(vectors: Floats, vector: int, tail: Any, laid: Floats, panel: int, width: int) -> Any:
    """Four entries of a vector times a matrix. Four running sums keep the multipliers busy.

    The vector's last lanes come as `tail`, since waiting for them to reach memory would double a step.
    """
    a = b = c = d = spread(-0.0)
    for i in range(0, width - LANES, LANES):
        a += fetch(vectors, vector + i) * load(laid, panel + i * LANES)
        b += fetch(vectors, vector + i + 1) * load(laid, panel + (i + 1) * LANES)
        c += fetch(vectors, vector + i + 2) * load(laid, panel + (i + 2) * LANES)
        d += fetch(vectors, vector + i + 3) * load(laid, panel + (i + 3) * LANES)
    (p, q, r, s), at = lanes.each(tail), panel + (width - LANES) * LANES
    a, b = a + p * load(laid, at), b + q * load(laid, at + LANES)
    return (a + b) + ((c + r * load(laid, at + 2 * LANES)) + (d + s * load(laid, at + 3 * LANES)))


@kernel(inline=True)
def _weighted_product(vector: Any, laid: Floats, weight: Any) -> Any:
    """`_product` times `weight`, for up to four states. The weight stays off the critical path."""
    p, q, r, s = lanes.each(vector)
    a, b = p * (load(laid, 0) * weight), r * (load(laid, 2 * LANES) * weight)
    return (a + q * (load(laid, LANES) * weight)) + (b + s * (load(laid, 3 * LANES) * weight))


@kernel
def forward(
    general: bool | None,
    first: Floats,
    resumes: bool,
    offsets: Integers,
    weights: Floats,
    shifts: Floats,
    rows: Integers,
    pointers: Array,
    sources: Array,
    values: Floats,
    which: Integers,
) -> tuple[Floats, Floats, Floats, Flags]:
    """The forward table, each step's rescaling, each sequence's log total, and which sequences were lost.

    Row t + 1 of the table is step t. `first` is the log start or, if the block `resumes` a sequence, the log
    filter of the step before it, which goes in row 0.
    """
    states, width, sequences = len(first), LANES if general is None else padded(len(first)), len(offsets) - 1
    dense = general is None or values.shape[1] == states * states
    laid = panels(values, states, False, FLOOR, 0.0)
    table, scales = np.empty((offsets[-1] + 1, width)), np.empty(offsets[-1])
    totals, lost = np.empty(sequences), np.empty(sequences, np.bool_)
    for j in range(width):
        table[0, j] = math.exp(max(first[j], LOG_FLOOR)) if j < states and first[j] > -np.inf else 0.0
    for sequence in range(sequences):
        mass, log_total, tail = 1.0, 0.0, load(table, width - LANES)
        margin, least = (
            spread(1.0),
            TRUSTED * resumes,
        )  # the closest that any prediction has come to being lost
        for t in range(offsets[sequence], offsets[sequence + 1]):
            row = rows[t] if len(rows) else t
            row += len(shifts) if row < 0 else 0
            matrix, here = 0 if general is None or not len(which) else which[t], (t + 1) * width
            moves = resumes or t > offsets[sequence]
            if moves and not dense:
                for j in range(width):
                    arriving = 0.0
                    if j < states:
                        for entry in range(pointers[j], pointers[j + 1]):
                            arriving += table[t, sources[entry]] * laid[matrix, entry]
                    table[t + 1, j] = arriving
            masses, before = spread(-0.0), tail
            for j in range(0, width, LANES):
                if moves and dense:
                    predicted = _product(table, t * width, before, laid, (matrix * width + j) * width, width)
                else:
                    predicted = load(table, here + j if moves else j)
                masses += predicted
                margin = lanes.smaller(if_above(predicted, 0.0, predicted - least, 1.0), margin)
                weight = load(weights, row * states + j)  # beyond the states, `predicted` is 0
                tail = (
                    _weighted_product(before, laid, weight)
                    if general is None and moves
                    else predicted * weight
                )
                store(table, here + j, tail)
            mass, scale = lanes.total(masses), 1.0
            log_total += shifts[row]
            if not 1 / _RANGE < mass < _RANGE:
                if not mass > 0 or lanes.smallest(margin) < 0:
                    margin = spread(-1.0)
                    break
                log_total += math.log(mass)
                mass, scale = 1.0, 1 / mass
                for j in range(0, width, LANES):
                    tail = load(table, here + j) * scale
                    store(table, here + j, tail)
            scales[t], least = scale, TRUSTED * mass
        trusted = lanes.smallest(margin) >= 0
        if trusted and offsets[sequence + 1] > offsets[sequence]:
            left = 0.0
            for j in range(states):
                left += table[offsets[sequence + 1], j]
            trusted = left >= TRUSTED * mass
            log_total += math.log(left)
        totals[sequence], lost[sequence] = log_total, not trusted
    return table, scales, totals, lost


@kernel
def backward(
    general: bool | None,
    table: Floats,
    scales: Floats,
    lost: Flags,
    last: Floats,
    resumes: bool,
    offsets: Integers,
    shares: Floats,
    weights: Floats,
    rows: Integers,
    pointers: Array,
    sources: Array,
    values: Floats,
    which: Integers,
    pooled: bool,
    posterior: Floats,
    edge: Floats,
    counts: Floats,
) -> None:
    """Write `posterior`, and add to `edge` and `counts`, for the sequences that were not lost.

    `last` is the posterior of the final step if the sequence goes on after it, and else empty. `edge` gets
    the posterior of the step before the block if it `resumes`, and else those of the first steps. `posterior`
    has a row a step or, if `pooled`, a row for each row of weights. Empty `counts` are not counted.
    """
    states, width = len(edge), LANES if general is None else padded(len(edge))
    dense, counting, kinds = (
        general is None or values.shape[1] == states * states,
        len(counts) > 0,
        (len(weights) - LANES) // states,
    )
    laid = panels(values, states, True, FLOOR, 0.0)
    pairs, pool = np.zeros((len(counts), laid.shape[1])), np.zeros((kinds if pooled else 0, width))
    future, current, aheads = np.zeros(width), np.zeros(width), np.zeros((2, width))
    for sequence in range(len(offsets) - 1):
        start, stop, share = offsets[sequence], offsets[sequence + 1], shares[sequence]
        if lost[sequence] or start == stop:
            continue
        mass, tail, matrix, scale = 0.0, spread(0.0), 0, 0.0
        for j in range(states):
            mass += table[stop, j]
        for j in range(states):
            future[j] = 0.0 if table[stop, j] == 0 else last[j] / table[stop, j] if len(last) else 1 / mass
        # Row t of the table is step t - 1. Row 0 has no weights or posterior of its own.
        for t in range(stop, start - 1 if resumes else start, -1):
            moved, ahead, onward, masses = t < stop, (t & 1) * width, tail, spread(0.0)
            row, rescale = (rows[t - 1] if len(rows) else t - 1, scales[t - 1]) if t else (0, 0.0)
            row += kinds if row < 0 else 0
            if general is not None and moved and len(which):
                matrix = which[t]
            if moved and not dense:
                for i in range(states):
                    future[i] = 0.0
                for j in range(states):
                    weight = aheads[t & 1, j]
                    for entry in range(pointers[j], pointers[j + 1]):
                        future[sources[entry]] += laid[matrix, entry] * weight
                        if counting:
                            pairs[matrix, entry] += table[t, sources[entry]] * weight * share
            for i in range(0, width, LANES):
                past = load(table, t * width + i)
                if moved and dense:
                    panel = (matrix * width + i) * width
                    later = _product(aheads, ahead, onward, laid, panel, width)
                    if counting:
                        before = past * share
                        for j in range(0, width, LANES):
                            for lane in range(LANES):
                                place = panel + (j + lane) * LANES
                                store(
                                    pairs,
                                    place,
                                    load(pairs, place) + before * fetch(aheads, ahead + j + lane),
                                )
                else:
                    later = load(future, i)
                chance = past * later
                masses += chance
                store(current, i, chance)
                weights_here = if_above(past, 0.0, load(weights, row * states + i) * rescale, 0.0)
                if general is None and moved:
                    tail = _weighted_product(onward, laid, weights_here)
                else:
                    tail = if_above(chance, NEGLIGIBLE, later * weights_here, 0.0)
                store(aheads, width - ahead + i, tail)
            scale = share / lanes.total(masses) if t else 1.0
            for j in range(0, width if t else 0, LANES):
                chance = load(current, j) * scale
                if pooled:
                    store(pool, row * width + j, load(pool, row * width + j) + chance)
                else:
                    lanes.store_some(posterior, (t - 1) * states + j, states - j, chance)
        for j in range(states):
            edge[j] += current[j] * scale
    for row in range(len(pool)):
        for j in range(states):
            posterior[row, j] += pool[row, j]
    for matrix in range(len(counts)):
        for j in range(states):
            for entry in range(pointers[j], pointers[j + 1]):
                place = panel_place(width, int(np.intp(sources[entry])), j) if dense else int(np.intp(entry))
                counts[matrix, entry] += pairs[matrix, place] * laid[matrix, place]
