"""Which state of which word each training frame belongs to, from transcripts without time marks.

This is Viterbi training from a flat start (Juang and Rabiner, 1990), with one Gaussian a state.
State 0 is silence, and word w has the states from 1 + w * states.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from markova.data.arrays import Array, Floats, Integers
from markova.data.parallel import map_parts
from markova.engines.trellis import Steps, Transitions, Trellis, best_paths, logarithm
from markova.hmm.emissions.moments import diagonal_scores

Transcript = tuple[int, ...]

_STAY, _NEXT, _SKIP = 0.7, 0.29, 0.01
_VARIANCE_FLOOR = 0.1  # of all frames' variance
_IMAGINED = 5  # frames like all others, in each state


def flat_start(power: Array, transcript: Transcript, states: int) -> Integers:
    """Quiet frames are silence, and the others are dealt out evenly among the transcript's states."""
    guess, loudness = np.zeros(len(power), np.int64), power.sum(axis=1)
    if transcript:
        quietest, peak = np.partition(loudness, len(loudness) // 20)[len(loudness) // 20], loudness.max()
        loud = np.flatnonzero(loudness >= min(max(peak * 3e-4, 4 * quietest), peak / 20))
        spoken = _spoken(transcript, states).ravel()
        guess[loud] = spoken[np.arange(len(loud)) * len(spoken) // len(loud)]
    return guess


class Aligner:
    """Forces recordings through their transcripts. Those that say the same share a trellis."""

    def __init__(self, transcripts: Sequence[Transcript], offsets: Integers, words: int, states: int) -> None:
        self._count = 1 + words * states
        alike: dict[Transcript, list[int]] = {}
        for number, transcript in enumerate(transcripts):
            alike.setdefault(transcript, []).append(number)
        self._groups = [
            (
                np.concatenate([np.arange(offsets[number], offsets[number + 1]) for number in numbers]),
                np.append(0, np.cumsum(np.diff(offsets)[numbers])),
                *_chain(transcript, states),
            )
            for transcript, numbers in alike.items()
        ]

    def realigned(self, x: Floats, alignment: Integers) -> Integers:
        """Estimate each state from its frames, and find every frame's state again."""
        members = sparse.csc_array((np.ones(len(x)), alignment, np.arange(len(x) + 1)), (self._count, len(x)))
        sizes, squares = np.bincount(alignment, minlength=self._count)[:, None] + _IMAGINED, members @ x**2
        sums = members @ x
        mean, square = sums.sum(axis=0) / len(x), squares.sum(axis=0) / len(x)
        means = (sums + _IMAGINED * mean) / sizes
        variances = (squares + _IMAGINED * square) / sizes - means**2
        variances = np.maximum(variances, _VARIANCE_FLOOR * (square - mean**2) + 1e-9)
        found = np.empty_like(alignment)

        def align(group: tuple[Integers, Integers, Integers, Transitions]) -> None:
            frames, offsets, units, transitions = group
            distinct, columns = np.unique(units, return_inverse=True)
            ends = offsets[1:] - 1

            def steps(start: int, stop: int) -> Steps:
                scores = diagonal_scores(x[frames[start:stop]], means[distinct], variances[distinct], True)
                scores = scores.take(columns, axis=1)
                scores[ends[(start <= ends) & (ends < stop)] - start, :-2] = -np.inf
                return Steps(scores, transitions)

            first = logarithm((np.arange(len(units)) < 2).astype(float))
            found[frames] = units[best_paths(Trellis(first, steps, offsets, 40 * len(units)))[0]]

        map_parts(align, self._groups)
        return found


def _spoken(transcript: Transcript, states: int) -> Integers:
    return 1 + np.array(transcript, np.int64)[:, None] * states + np.arange(states)


def _chain(transcript: Transcript, states: int) -> tuple[Integers, Transitions]:
    """The states in a row, with a silence around each word. Any one of them can be skipped."""
    units = np.append(np.pad(_spoken(transcript, states), ((0, 0), (1, 0))), 0)
    skips = np.where(units[1:-1] == 0, _NEXT, _SKIP)
    bands = [np.where(units == 0, 0.9, _STAY), np.full(len(units) - 1, _NEXT), skips][: len(units)]
    return units, Transitions.of(sparse.diags_array(bands, offsets=range(len(bands))).tocsr())
