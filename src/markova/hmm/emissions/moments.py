"""The loops of the Gaussian families: distances from each centre, and weighted moments about it.

Both subtract a state's own centre first, so data far from the origin loses no precision.
"""

import math

import numpy as np

from markova.data.arrays import Floats
from markova.data.compiled import kernel
from markova.engines.trellis import lanes
from markova.engines.trellis.lanes import LANES, fetch, load, load_some, padded, spread, store

LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2
_TILE = 128  # steps whose deviations stay in the fastest cache


@kernel
def diagonal_scores(x: Floats, means: Floats, variances: Floats, normalised: bool) -> Floats:
    """Minus half the squared distance, plus the log normaliser if asked, over the columns that are seen."""
    states, columns = means.shape
    width = padded(states)
    laid = np.zeros((3, columns, width))
    for state in range(states):
        for d in range(columns):
            laid[0, d, state], laid[1, d, state] = means[state, d], math.sqrt(0.5 / variances[state, d])
            laid[2, d, state] = -LOG_ROOT_TWO_PI - math.log(variances[state, d]) / 2 if normalised else 0.0
    scores, size = np.empty((len(x), states)), columns * width
    for begin in range(0, len(x), _TILE):
        for j in range(0, width, LANES):
            centre, scale, constant = load(laid, j), load(laid, size + j), load(laid, 2 * size + j)
            for t in range(np.uint64(begin), np.uint64(min(begin + _TILE, len(x)))):
                step = np.int64(t)
                gap = (fetch(x, step * columns) - centre) * scale
                score = constant - gap * gap if x[t, 0] == x[t, 0] else spread(0.0)
                for d in range(1, columns):
                    if x[t, d] == x[t, d]:
                        at = d * width + j
                        gap = (fetch(x, step * columns + d) - load(laid, at)) * load(laid, size + at)
                        score += load(laid, 2 * size + at) - gap * gap
                lanes.store_some(scores, step * states + j, states - j, score)
    return scores


@kernel
def diagonal_moments(x: Floats, weights: Floats, means: Floats) -> Floats:
    """The weighted sums of 1, the deviation and its square where a column is seen: (3, states, columns)."""
    states, columns = means.shape
    moments, scratch = np.empty((3, states, columns)), np.zeros((3, LANES))
    for j in range(0, states, LANES):
        for d in range(columns):
            for lane in range(min(LANES, states - j)):
                scratch[0, lane] = means[j + lane, d]
            centre, mass, first, second = load(scratch, 0), spread(0.0), spread(0.0), spread(0.0)
            for t in range(len(x)):
                if x[t, d] == x[t, d]:
                    weight = load_some(weights, t * states + j, states - j, 0.0)
                    gap = fetch(x, t * columns + d) - centre
                    mass += weight
                    first += weight * gap
                    second += weight * gap * gap
            store(scratch, 0, mass)
            store(scratch, LANES, first)
            store(scratch, 2 * LANES, second)
            for power in range(3):
                for lane in range(min(LANES, states - j)):
                    moments[power, j + lane, d] = scratch[power, lane]
    return moments


@kernel(inline=True)
def _transpose(x: Floats, start: int, tile: Floats) -> None:
    """Copy the rows from `start` into the columns of a tile. After the last row, it is repeated."""
    for t in range(_TILE):
        for d in range(x.shape[1]):
            tile[d, t] = x[min(start + t, len(x) - 1), d]


@kernel
def full_scores(x: Floats, means: Floats, whiteners: Floats, constants: Floats) -> Floats:
    """A constant minus half the squared length of the deviation times a lower triangular matrix."""
    states, columns = means.shape
    scores, squares = np.empty((len(x), states)), np.empty(_TILE)
    tile, gaps = np.empty((columns, _TILE)), np.empty((columns, 4 * LANES))
    for start in range(0, len(x), _TILE):
        _transpose(x, start, tile)
        count = min(_TILE, len(x) - start)
        for state in range(states):
            for t in range(0, count, 4 * LANES):
                p = q = r = s = spread(0.0)
                for i in range(columns):
                    for lane in range(0, 4 * LANES, LANES):
                        gap = load(tile, i * _TILE + t + lane) - fetch(means, state * columns + i)
                        store(gaps, i * 4 * LANES + lane, gap)
                    a = b = c = d = spread(0.0)
                    for j in range(i + 1):
                        factor, at = fetch(whiteners, (state * columns + i) * columns + j), j * 4 * LANES
                        a += factor * load(gaps, at)
                        b += factor * load(gaps, at + LANES)
                        c += factor * load(gaps, at + 2 * LANES)
                        d += factor * load(gaps, at + 3 * LANES)
                    p, q, r, s = p + a * a, q + b * b, r + c * c, s + d * d
                store(squares, t, p)
                store(squares, t + LANES, q)
                store(squares, t + 2 * LANES, r)
                store(squares, t + 3 * LANES, s)
            for t in range(count):
                scores[start + t, state] = constants[state] - 0.5 * squares[t]
    return scores


@kernel
def full_moments(x: Floats, weights: Floats, means: Floats) -> Floats:
    """The weighted sum of z z', where z is 1 followed by the deviation: a matrix for each state."""
    states, columns = means.shape
    size = columns + 1
    moments, own = np.zeros((states, size, size)), np.empty(_TILE)
    tile, gaps = np.empty((columns, _TILE)), np.zeros((padded(size), _TILE))
    for t in range(_TILE):
        gaps[0, t] = 1.0
    for start in range(0, len(x), _TILE):
        _transpose(x, start, tile)
        count = min(_TILE, len(x) - start)
        for state in range(states):
            for t in range(padded(count)):
                own[t] = weights[start + t, state] if t < count else 0.0
            for i in range(columns):
                for t in range(0, count, LANES):
                    gap = load(tile, i * _TILE + t) - fetch(means, state * columns + i)
                    store(gaps, (i + 1) * _TILE + t, gap)
            for i in range(size):
                for j in range(0, i + 1, 4):
                    a = b = c = d = spread(0.0)
                    for t in range(0, count, LANES):
                        weighted, at = load(own, t) * load(gaps, i * _TILE + t), j * _TILE + t
                        a += weighted * load(gaps, at)
                        b += weighted * load(gaps, at + _TILE)
                        c += weighted * load(gaps, at + 2 * _TILE)
                        d += weighted * load(gaps, at + 3 * _TILE)
                    sums = lanes.total(a), lanes.total(b), lanes.total(c), lanes.total(d)
                    for lane in range(min(4, i + 1 - j)):
                        moments[state, i, j + lane] += sums[lane]
                        moments[state, j + lane, i] = moments[state, i, j + lane]
    return moments
