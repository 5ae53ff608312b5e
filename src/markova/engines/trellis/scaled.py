"""The fast forward and backward recursions, on probabilities that are rescaled as they shrink.

Positive weights are raised to `FLOOR`, so nothing underflows and a zero always means impossible. That adds
at most `FLOOR` of a step's mass to a state's predicted probability, which is below rounding error as long
as that probability is above `TRUSTED`. A sequence in which it falls lower is marked, and left to `exact`.
"""

import math

import numpy as np

from markova.data.arrays import Array, Flags, Floats, Integers
from markova.data.compiled import kernel
from markova.engines.trellis import lanes
from markova.engines.trellis.lanes import LANES, fetch, if_above, load, padded, spread, store
from markova.engines.trellis.transitions import panel_place, panels

FLOOR = 2.0**-330
TRUSTED = 2.0**-256
NEGLIGIBLE = 2.0**-500  # a posterior probability below this is not followed further back
_LOG_FLOOR = math.log(FLOOR)
_RANGE = 2.0**64  # the mass of a step stays within this factor of 1


@kernel
def exponentiate(scores: Floats) -> tuple[Floats, Floats]:
    """Each row of scores as weights whose largest is 1, padded to whole lanes, and the score taken out."""
    states, width = scores.shape[1], padded(scores.shape[1])
    weights, shifts = np.empty((len(scores), width)), np.empty(len(scores))
    for row in range(len(scores)):
        top = spread(-1e308)
        for j in range(0, width, LANES):
            top = lanes.larger(lanes.load_some(scores, row * states + j, states - j, -np.inf), top)
        shifts[row] = lanes.largest(top)
    for row in range(len(scores)):
        for j in range(0, width, LANES):
            score = lanes.load_some(scores, row * states + j, states - j, -np.inf)
            weight = lanes.exp(lanes.larger(_LOG_FLOOR, score - fetch(shifts, row)))
            store(weights, row * width + j, if_above(score, -np.inf, weight, 0.0))
    return weights, shifts


@kernel(inline=True)
def _product(vectors: Floats, vector: int, laid: Floats, panel: int, width: int) -> Floats:
    """Four entries of a vector times a matrix. Four running sums keep the multipliers busy."""
    a = fetch(vectors, vector) * load(laid, panel)
    b = fetch(vectors, vector + 1) * load(laid, panel + LANES)
    c = fetch(vectors, vector + 2) * load(laid, panel + 2 * LANES)
    d = fetch(vectors, vector + 3) * load(laid, panel + 3 * LANES)
    for i in range(LANES, width, LANES):
        a += fetch(vectors, vector + i) * load(laid, panel + i * LANES)
        b += fetch(vectors, vector + i + 1) * load(laid, panel + (i + 1) * LANES)
        c += fetch(vectors, vector + i + 2) * load(laid, panel + (i + 2) * LANES)
        d += fetch(vectors, vector + i + 3) * load(laid, panel + (i + 3) * LANES)
    return (a + b) + (c + d)


@kernel
def forward(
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
    states, width, sequences = len(first), weights.shape[1], len(offsets) - 1
    dense = values.shape[1] == states * states
    laid = panels(values, states, False, FLOOR, 0.0)
    table, scales = np.empty((offsets[-1] + 1, width)), np.empty(offsets[-1])
    totals, lost = np.empty(sequences), np.empty(sequences, np.bool_)
    for j in range(width):
        table[0, j] = math.exp(max(first[j], _LOG_FLOOR)) if j < states and first[j] > -np.inf else 0.0
    for sequence in range(sequences):
        mass, log_total, trusted = 1.0, 0.0, True
        for t in range(offsets[sequence], offsets[sequence + 1]):
            row = rows[t] if len(rows) else t
            row += len(weights) if row < 0 else 0
            matrix, here = which[t] if len(which) else 0, (t + 1) * width
            moves = resumes or t > offsets[sequence]
            if moves and not dense:
                for j in range(width):
                    arriving = 0.0
                    if j < states:
                        for entry in range(pointers[j], pointers[j + 1]):
                            arriving += table[t, sources[entry]] * laid[matrix, entry]
                    table[t + 1, j] = arriving
            masses, lowest = spread(0.0), spread(np.inf)
            for j in range(0, width, LANES):
                if moves and dense:
                    predicted = _product(table, t * width, laid, (matrix * width + j) * width, width)
                else:
                    predicted = load(table, here + j if moves else j)
                masses += predicted
                lowest = lanes.smaller(if_above(predicted, 0.0, predicted, np.inf), lowest)
                store(table, here + j, predicted * load(weights, row * width + j))
            if moves and lanes.smallest(lowest) < TRUSTED * mass:
                trusted = False
                break
            mass, scale = lanes.total(masses), 1.0
            log_total += shifts[row]
            if not 1 / _RANGE < mass < _RANGE:
                if not mass > 0:
                    trusted = False
                    break
                log_total += math.log(mass)
                mass, scale = 1.0, 1 / mass
                for j in range(0, width, LANES):
                    store(table, here + j, load(table, here + j) * scale)
            scales[t] = scale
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
    states, width = len(edge), weights.shape[1]
    dense, counting = values.shape[1] == states * states, len(counts) > 0
    laid = panels(values, states, True, FLOOR, 0.0)
    pairs = np.zeros((len(counts), laid.shape[1]))
    pool = np.zeros((len(weights) if pooled else 0, width))
    future, ahead, current = np.zeros(width), np.zeros(width), np.zeros(width)
    for sequence in range(len(offsets) - 1):
        start, stop, share = offsets[sequence], offsets[sequence + 1], shares[sequence]
        if lost[sequence] or start == stop:
            continue
        mass = 0.0
        for j in range(states):
            mass += table[stop, j]
        for j in range(states):
            future[j] = 0.0 if table[stop, j] == 0 else last[j] / table[stop, j] if len(last) else 1 / mass
        for t in range(stop - 1, start - 1, -1):
            row = rows[t] if len(rows) else t
            row += len(weights) if row < 0 else 0
            masses = spread(0.0)
            for j in range(0, width, LANES):
                future_j = load(future, j)
                chance = load(table, (t + 1) * width + j) * future_j
                masses += chance
                store(current, j, chance)
                weight = load(weights, row * width + j) * fetch(scales, t)
                store(ahead, j, if_above(chance, NEGLIGIBLE, future_j * weight, 0.0))
            scale = share / lanes.total(masses)
            for j in range(0, width, LANES):
                chance = load(current, j) * scale
                if pooled:
                    store(pool, row * width + j, load(pool, row * width + j) + chance)
                else:
                    lanes.store_some(posterior, t * states + j, states - j, chance)
            if t == start and not resumes:
                for j in range(states):
                    edge[j] += current[j] * scale
                break
            matrix = which[t] if len(which) else 0
            if dense:
                for i in range(0, width, LANES):
                    panel = (matrix * width + i) * width
                    store(future, i, _product(ahead, 0, laid, panel, width))
                    if counting:
                        before = load(table, t * width + i) * share
                        for j in range(0, width, LANES):
                            for lane in range(LANES):
                                place = panel + (j + lane) * LANES
                                store(pairs, place, load(pairs, place) + before * fetch(ahead, j + lane))
            else:
                for i in range(states):
                    future[i] = 0.0
                for j in range(states):
                    onward = ahead[j]
                    for entry in range(pointers[j], pointers[j + 1]):
                        future[sources[entry]] += laid[matrix, entry] * onward
                        if counting:
                            pairs[matrix, entry] += table[t, sources[entry]] * onward * share
        if resumes:
            for i in range(states):
                edge[i] += table[0, i] * future[i]
    for row in range(len(pool)):
        for j in range(states):
            posterior[row, j] += pool[row, j]
    for matrix in range(len(counts)):
        for j in range(states):
            for entry in range(pointers[j], pointers[j + 1]):
                place = panel_place(width, np.intp(sources[entry]), j) if dense else np.intp(entry)
                counts[matrix, entry] += pairs[matrix, place] * laid[matrix, place]
