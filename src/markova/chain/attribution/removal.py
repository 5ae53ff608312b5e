"""Removal effects, from linear solves.

What a channel's removal loses is what the journeys through it gain. That is computed itself, and not as a
difference, so a tiny effect keeps its digits.
"""

from itertools import pairwise

import numpy as np
from scipy import sparse

from markova.chain.attribution.journeys import Journeys
from markova.data.arrays import Floats, Integers, Matrix
from markova.data.matrices import DENSE_STATES, as_csr, dense, divide_rows, row_sums
from markova.data.parallel import map_parts
from markova.data.progress import progress
from markova.engines import linear
from markova.engines.contexts import number_windows
from markova.engines.counts import count_pairs

_SHARED = 30_000  # moves; for fewer, threads would only queue for the interpreter


def removal_effects(journeys: Journeys, gains: Floats, order: int) -> Floats:
    """For each channel and each column of `gains` (a row a path), the share that its removal loses."""
    offsets, taken = journeys.offsets, journeys.conversions + journeys.failures
    states, windows = number_windows(journeys.codes, offsets, len(journeys.channels), order - 1)
    # States are numbered by their last channel: to remove those that end in it removes all that hold it.
    by_channel = np.argsort(windows.back(0), kind="stable")
    states, size = np.argsort(by_channel)[states], len(windows)
    bounds = np.searchsorted(windows.back(0)[by_channel], np.arange(len(journeys.channels) + 1))

    firsts, lasts = states[offsets[:-1]], states[offsets[1:] - 1]
    counts, ended = count_pairs(states, offsets, size, taken), np.bincount(lasts, taken, size)
    small = size <= min(DENSE_STATES, 40 * len(bounds))
    counts = dense(counts) if small else _sparse(counts)
    visits = row_sums(counts) + ended
    moves, leak, start = divide_rows(counts, visits), ended / visits, np.bincount(firsts, taken, size)
    rewards = np.column_stack([np.bincount(lasts, gain, size) / visits for gain in gains.T])
    if small:
        lost = _by_one_inverse(moves, leak, visits, rewards, bounds)
    else:
        lost = _one_by_one(moves, leak, start, rewards, bounds)  # type: ignore[arg-type]
    totals = gains.sum(axis=0)
    return np.clip(lost / np.where(totals > 0, totals, 1), 0, 1)


def _sparse(counts: Matrix) -> Matrix:
    if sparse.issparse(counts):
        return counts
    cells = np.flatnonzero(counts > 0)  # many times quicker than SciPy's search of the floats
    return as_csr(sparse.coo_array((counts.ravel()[cells], np.divmod(cells, len(counts))), counts.shape))


def _by_one_inverse(moves: Floats, leak: Floats, visits: Floats, rewards: Floats, bounds: Integers) -> Floats:
    """The first entries h into a channel's states S solve h N[S, S] = visits[S], where N = (I - moves)⁻¹."""
    expected = linear.solve(moves, np.eye(len(moves)), leak=leak).values
    worth = expected @ rewards
    parts = [slice(*span) for span in pairwise(bounds)]
    return np.array([np.linalg.solve(expected[own, own].T, visits[own]) @ worth[own] for own in parts])


def _one_by_one(moves: Matrix, leak: Floats, start: Floats, rewards: Floats, bounds: Integers) -> Floats:
    """A sparse solve a channel, for the visits to all other states before the first to one of its own."""
    worth = linear.solve(moves, rewards, leak=leak).values

    def lose(span: tuple[int, int]) -> Floats:
        own = slice(*span)
        others, before = np.delete(np.arange(len(leak)), own), np.zeros(len(leak))
        before[others] = linear.solve(
            moves, start[others], within=others, leak=leak[others], left=True
        ).values
        advance()
        return (start + before @ moves)[own] @ worth[own]

    with progress("Removing channels", len(bounds) - 1) as advance:
        spans = pairwise(bounds)
        return np.array(map_parts(lose, spans) if moves.nnz > _SHARED else [lose(span) for span in spans])
