"""Paths drawn in proportion to their weight: filter forward, then sample backward."""

import math

import numpy as np

from markova.data.arrays import Array, Floats, Integers
from markova.data.compiled import kernel
from markova.engines.trellis.exact import origins
from markova.engines.trellis.problem import Trellis, logarithm
from markova.engines.trellis.seams import sweep
from markova.engines.trellis.sums import Sums


def sample_paths(trellis: Trellis, count: int, generator: np.random.Generator) -> Integers:
    """`count` independent paths through all the sequences, with a row each."""
    paths = np.empty((count, trellis.offsets[-1]), np.int64)
    seed = int(generator.integers(2**63))

    def finish(table: Sums, ahead: Array | None) -> tuple[Array, None]:
        block, (_, (pointers, sources, values), _, which) = table.block, table.steps
        states = np.full(count, -1) if ahead is None else ahead.copy()
        stream = np.random.default_rng([seed, block.start])
        moves = pointers, sources, logarithm(values), which
        _draw(table.logs(), states, block.resumes, block.start, block.offsets, *moves, stream, paths)
        return states, None

    sweep(trellis, Sums, finish, guess=False)
    return paths


@kernel(inline=True)
def _pick(odds: Floats, count: int, point: float) -> int:
    """The entry in which the running sum passes `point`, and never one whose odds are 0."""
    picked = 0
    for entry in range(count):
        if odds[entry] > 0:
            picked, point = entry, point - odds[entry]
            if point < 0:
                break
    return picked


@kernel
def _draw(
    table: Floats,
    states: Integers,
    resumes: bool,
    shift: int,
    offsets: Integers,
    pointers: Array,
    sources: Array,
    logs: Floats,
    which: Integers,
    stream: np.random.Generator,
    paths: Integers,
) -> None:
    """`states` holds each path's last state, or -1; if the block resumes it gets the states before it."""
    odds = np.empty(table.shape[1])
    for path in range(len(states)):
        for sequence in range(len(offsets) - 1):
            start, stop, state = offsets[sequence], offsets[sequence + 1], states[path]
            if state < 0:
                mass = 0.0
                for j in range(len(odds)):
                    odds[j] = math.exp(table[stop, j])
                    mass += odds[j]
                state = _pick(odds, len(odds), mass * stream.random())
            for t in range(stop - 1, start - 1, -1):
                paths[path, shift + t] = state
                if t == start and not resumes:
                    break
                low, high = int(np.intp(pointers[state])), int(np.intp(pointers[state + 1]))
                mass = origins(table, t, sources, logs[which[t] if len(which) else 0], low, high, odds)
                state = np.intp(sources[low + _pick(odds, high - low, mass * stream.random())])
            if resumes:
                states[path] = state
