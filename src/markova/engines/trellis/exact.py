"""The forward and backward recursions on logarithms, which lose no state however unlikely it becomes.

The arguments are those of `scaled`, with the logarithms of the weights. Only `lost` sequences are run.
"""

import math

import numpy as np

from markova.data.arrays import Array, Flags, Floats, Integers
from markova.data.compiled import kernel
from markova.engines.trellis.scaled import NEGLIGIBLE

_ROUNDING = -45.0  # a term this far below the largest of a sum does not change it
_VANISHING = math.log(NEGLIGIBLE)


@kernel
def forward(
    first: Floats,
    resumes: bool,
    offsets: Integers,
    scores: Floats,
    rows: Integers,
    pointers: Array,
    sources: Array,
    logs: Floats,
    which: Integers,
    lost: Flags,
    table: Floats,
    totals: Floats,
) -> None:
    """Write the log forward table, with 0 the largest of each row, and each sequence's log total."""
    states = len(first)
    for sequence in range(len(lost)):
        if not lost[sequence]:
            continue
        if resumes:
            for j in range(states):
                table[0, j] = first[j]
        log_total = 0.0
        for t in range(offsets[sequence], offsets[sequence + 1]):
            row, matrix, highest = rows[t] if len(rows) else t, which[t] if len(which) else 0, -np.inf
            for j in range(states):
                top = first[j]
                if resumes or t > offsets[sequence]:
                    top, mass = -np.inf, 0.0
                    for entry in range(pointers[j], pointers[j + 1]):
                        top = max(top, table[t, sources[entry]] + logs[matrix, entry])
                    for entry in range(pointers[j], pointers[j + 1]):
                        gap = table[t, sources[entry]] + logs[matrix, entry] - top
                        if gap > _ROUNDING:
                            mass += math.exp(gap) if gap else 1.0
                    if mass > 1:
                        top += math.log(mass)
                table[t + 1, j] = top + scores[row, j]
                highest = max(highest, table[t + 1, j])
            log_total += highest
            if highest > -np.inf:
                for j in range(states):
                    table[t + 1, j] -= highest
        mass = 0.0
        for j in range(states):
            mass += math.exp(table[offsets[sequence + 1], j])
        totals[sequence] = log_total + math.log(mass)


@kernel(inline=True)
def origins(table: Floats, t: int, sources: Array, logs: Floats, low: int, high: int, odds: Floats) -> float:
    """Write the odds that a state was reached by each of its entries `low` to `high`; return their sum."""
    top, mass = -np.inf, 0.0
    for entry in range(low, high):
        top = max(top, table[t, sources[entry]] + logs[entry])
    for entry in range(low, high):
        gap = table[t, sources[entry]] + logs[entry] - top
        odds[entry - low] = math.exp(gap) if gap > _VANISHING else 0.0
        mass += odds[entry - low]
    return mass


@kernel
def backward(
    table: Floats,
    lost: Flags,
    last: Floats,
    resumes: bool,
    offsets: Integers,
    shares: Floats,
    rows: Integers,
    pointers: Array,
    sources: Array,
    logs: Floats,
    which: Integers,
    pooled: bool,
    posterior: Floats,
    edge: Floats,
    counts: Floats,
) -> None:
    """Hand each step's posterior back to the step before, in proportion to where it came from."""
    states = len(edge)
    current, before, odds = np.empty(states), np.empty(states), np.empty(states)
    for sequence in range(len(lost)):
        start, stop, share = offsets[sequence], offsets[sequence + 1], shares[sequence]
        if not lost[sequence]:
            continue
        for j in range(states):
            before[j] = last[j] if len(last) else math.exp(table[stop, j])
        for t in range(stop - 1, start - 1, -1):
            mass = 0.0
            for j in range(states):
                mass += before[j]
            for j in range(states):
                current[j], before[j] = before[j] / mass, 0.0
                if pooled:
                    posterior[rows[t], j] += current[j] * share
                else:
                    posterior[t, j] = current[j] * share
            if t == start and not resumes:
                for j in range(states):
                    before[j] = current[j] * share
                break
            matrix = which[t] if len(which) else 0
            for j in range(states):
                if current[j] > NEGLIGIBLE:
                    low, high = int(np.intp(pointers[j])), int(np.intp(pointers[j + 1]))
                    scale = current[j] / origins(table, t, sources, logs[matrix], low, high, odds)
                    for entry in range(low, high):
                        before[sources[entry]] += odds[entry - low] * scale
                        if len(counts):
                            counts[matrix, entry] += odds[entry - low] * scale * share
        for j in range(states):
            edge[j] += before[j]
