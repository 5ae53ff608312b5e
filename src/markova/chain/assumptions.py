"""Tests of what a chain assumes: that only the present matters, and that its rules do not change."""

import math
from typing import Any, NamedTuple

import numpy as np

from markova.data.arrays import Floats, Integers
from markova.data.errors import InputError, counted
from markova.data.sequences import Sequences
from markova.engines.counts import paired_steps


class Verdict(NamedTuple):
    """Pearson's χ² test. A small `p_value` speaks against the assumption; NaN means too little data."""

    statistic: float
    degrees_of_freedom: int
    p_value: float
    strength: float  # Cramér's V, corrected for bias: 0 if the assumption holds, and at most 1


def markov_test(data: Sequences, codes: Integers) -> Verdict:
    """Given the present state, is the next independent of the one before?"""
    steps = paired_steps(codes, data.offsets, 3)
    return _independence(codes[steps + 1], codes[steps], codes[steps + 2], _repeats(data, steps))


def homogeneity_test(data: Sequences, codes: Integers, periods: int, groups: Any) -> Verdict:
    """Given the present state, is the next independent of the period, or of the sequence's group?"""
    steps = paired_steps(codes, data.offsets)
    if groups is not None:
        numbers = Sequences.of(groups).encode(noun="group")[0]
        if len(numbers) != len(data) or numbers.min() < 0:
            raise InputError(f"groups must name a group for each of the {counted(len(data), 'sequence')}.")
        parts = np.repeat(numbers, data.lengths)[steps]
    elif len(steps):
        positions = steps - np.repeat(data.offsets[:-1], data.lengths)[steps]
        times = positions if data.times is None else data.times[steps]
        periods = min(periods, max(len(times), 2))
        ranks = np.arange(1, periods) * len(times) // periods
        cuts = np.partition(times, ranks)[ranks]
        parts = np.searchsorted(cuts, times, side="right" if cuts[0] > times.min() else "left")
    else:
        parts = steps
    return _independence(codes[steps], parts, codes[steps + 1], _repeats(data, steps))


def _repeats(data: Sequences, steps: Integers) -> Floats | None:
    """Whole weights are repeats of a sequence. Others say nothing of how much evidence there is."""
    if data.weights is None or (data.weights % 1).any():
        return None
    return np.repeat(data.weights, data.lengths)[steps]


def _independence(strata: Integers, rows: Integers, columns: Integers, repeats: Floats | None) -> Verdict:
    """Pearson's statistic, summed over a table of rows by columns for each stratum.

    The textbook χ² law fails on tables with many small cells. So the statistic is referred to the scaled
    χ² law that has its exact mean and variance given the margins (Haldane, 1940; Dawson, 1954).
    """
    from scipy.special import chdtrc

    if repeats is not None:
        kept = repeats > 0
        strata, rows, columns, repeats = strata[kept], rows[kept], columns[kept], repeats[kept]
    if not len(strata):
        return Verdict(0.0, 0, math.nan, 0.0)
    height, width = int(rows.max()) + 1, int(columns.max()) + 1
    cells, counts = _tally((strata * height + rows) * width + columns, repeats)
    strata = np.unique(cells // (height * width), return_inverse=True)[1]
    total = np.bincount(strata, counts)
    safe = np.maximum(total, 4)  # smaller tables are left out below
    margins, lines, bulks, skews = [], [], [], []
    for side, size in ((cells // width % height, height), (cells % width, width)):
        keys, line = np.unique(strata * size + side, return_inverse=True)
        sums, count = np.bincount(line, counts), np.bincount(keys // size)
        margins.append(sums[line])
        lines.append(count)
        bulks.append((count - 1) * (safe - count) / (safe - 1))
        skews.append((safe * np.bincount(keys // size, 1 / sums) - count**2) / (safe - 2))
    used = (total >= 4) & (np.minimum(*lines) > 1)
    freedom = (lines[0] - 1) * (lines[1] - 1)
    statistics = total * (np.bincount(strata, counts**2 / (margins[0] * margins[1])) - 1)
    variances = 2 * safe / (safe - 3) * (bulks[0] - skews[0]) * (bulks[1] - skews[1])
    variances += safe**2 / (safe - 1) * skews[0] * skews[1]
    statistic, variance = max(statistics[used].sum(), 0), variances[used].sum()
    mean = (freedom * safe / (safe - 1))[used].sum()
    if variance < 1e-9:
        return Verdict(float(statistic), int(freedom[used].sum()), math.nan, 0.0)
    scale, most = variance / (2 * mean), (total * (np.minimum(*lines) - 1))[used].sum()
    strength = math.sqrt(max(statistic - mean, 0) / (most - mean))
    return Verdict(
        float(statistic), int(freedom[used].sum()), float(chdtrc(mean / scale, statistic / scale)), strength
    )


def _tally(keys: Integers, weights: Floats | None) -> tuple[Integers, Floats]:
    if keys.max() < 4 * len(keys):
        counts = np.bincount(keys, weights)
        return np.flatnonzero(counts), counts[counts > 0].astype(np.float64)
    distinct, which = np.unique(keys, return_inverse=True)
    return distinct, np.bincount(which, weights).astype(np.float64)
