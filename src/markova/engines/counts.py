"""Count which code follows which. Counts of parts add up to the counts of the whole."""

import numpy as np

from markova.data.arrays import Floats, Integers, Matrix
from markova.data.compiled import kernel
from markova.data.matrices import DENSE_STATES, from_entries
from markova.data.parallel import map_parts, spans


def count_pairs(codes: Integers, offsets: Integers, size: int, weights: Floats | None = None) -> Matrix:
    """How often code j follows code i within a sequence: dense for few codes, sparse for many.

    A code of -1 is missing and pairs with nothing. `weights` has one number a sequence.
    """
    weights = np.ones(len(offsets) - 1) if weights is None else weights
    if size > DENSE_STATES:
        steps = paired_steps(codes, offsets)
        amounts = np.repeat(weights, np.diff(offsets))[steps]
        return from_entries(codes[steps], codes[steps + 1], amounts, (size, size))

    def count(span: tuple[int, int]) -> Floats:
        counts = np.zeros((size, size))
        first = int(np.searchsorted(offsets, span[0], side="right")) - 1
        _count(codes, offsets[first:], weights[first:], *span, counts)
        return counts

    total, *others = map_parts(count, spans(len(codes), max(250_000, 4 * size * size), most=16))
    for counts in others:
        total += counts
    return total


def paired_steps(codes: Integers, offsets: Integers, width: int = 2) -> Integers:
    """The steps that begin a run of `width` codes with none missing, all in one sequence."""
    linked = np.append((codes[:-1] >= 0) & (codes[1:] >= 0), False)
    linked[offsets[1:] - 1] = False
    for _ in range(width - 2):
        linked = linked[:-1] & linked[1:]
    return np.flatnonzero(linked)


@kernel
def _count(
    codes: Integers, offsets: Integers, weights: Floats, start: int, stop: int, counts: Floats
) -> None:
    """Add the pairs whose first step lies in start..stop-1."""
    for sequence in range(len(weights)):
        if offsets[sequence] >= stop:
            break
        weight = weights[sequence]
        part = codes[max(start, offsets[sequence]) : min(stop + 1, offsets[sequence + 1])]
        for step in range(len(part) - 1):
            before, after = part[step], part[step + 1]
            if (before | after) >= 0:
                counts[np.uint64(before), np.uint64(after)] += weight
