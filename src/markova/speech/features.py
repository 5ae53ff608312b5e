"""From power in mel bands to what the models read: cepstra, in their context, projected by LDA."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, linalg, ndimage, sparse

from markova.data.arrays import Array, Floats, Integers
from markova.speech.audio import BANDS

CEPSTRA = 13
REACH = 5  # frames of context on each side
SPAN = (2 * REACH + 1) * CEPSTRA
MARGIN = REACH + 1  # frames of silence put around each recording, so that its ends look like pauses
DIMENSIONS = 40

FLOOR = 1e-6  # of the level: anything fainter sounds the same as no sound at all
_NEARBY = 81  # frames
_LEAST_LEVEL = 1e-3  # of the recording's peak, so that a long pause is not turned up to full loudness
_CHUNK = 2**13


def with_margins(power: Array) -> Array:
    """A recording between two short silences."""
    padded = np.zeros((len(power) + 2 * MARGIN, BANDS), np.float32)
    padded[MARGIN:-MARGIN] = power
    return padded


def normalised(power: Array) -> Array:
    """Log power, as a share of the loudest frame nearby and with half of the colour nearby taken out.

    So gain does not matter, and the microphone matters less. The other half of the colour is the word's own.
    """
    loudness = power.sum(axis=1)
    level = ndimage.maximum_filter1d(loudness, _NEARBY, mode="constant")
    level = np.maximum(level, max(loudness.max() * _LEAST_LEVEL, 1e-30))
    shares, weights = power / level[:, None], (loudness / level)[:, None] ** 0.3
    terms = np.hstack([weights, weights * np.log(shares + FLOOR)])
    means = ndimage.uniform_filter1d(terms, _NEARBY, axis=0, mode="constant")
    colour = means[:, 1:] / (means[:, :1] + 1e-3)
    return np.log(shares * np.exp((colour.mean(axis=1, keepdims=True) - colour) / 2) + FLOOR)


def cepstra(powers: Sequence[Array]) -> Array:
    """The mel cepstra of some recordings, end to end."""
    logs = np.concatenate(list(map(normalised, powers)))
    return np.ascontiguousarray(fft.dct(logs, norm="ortho")[:, :CEPSTRA])


def projected(frames: Array, projection: Floats) -> Floats:
    """Each frame of cepstra with its context, times a (SPAN, dimensions) matrix."""
    matrix = projection.astype(np.float32)
    return np.concatenate([window @ matrix for _, window in _contexts(frames)], dtype=np.float64)


def slopes() -> Floats:
    """The projection onto the cepstra and their first two derivatives, which needs no training."""
    slope = np.arange(-2, 3) / 10
    filters = [np.ones(1), slope, np.convolve(slope, slope)]
    return np.kron(np.column_stack([np.pad(own, REACH - len(own) // 2) for own in filters]), np.eye(CEPSTRA))


def discriminants(frames: Array, classes: Integers, count: int) -> Floats:
    """The projection that best tells the classes apart, with unit variance within them (Fisher's LDA)."""
    sums, squares = np.zeros((count, SPAN)), np.zeros((SPAN, SPAN))
    centre = np.tile(frames.mean(axis=0), 2 * REACH + 1)
    for part, window in _contexts(frames):
        window, own = window - centre, classes[part]
        members = sparse.csc_array(
            (np.ones(len(own), np.float32), own, np.arange(len(own) + 1)), (count, len(own))
        )
        sums += members @ window
        squares += window.T @ window
    between = sums.T @ (sums / np.maximum(np.bincount(classes, minlength=count), 1)[:, None])
    within = (squares - between) / len(frames)
    within += 1e-4 * within.trace() / SPAN * np.eye(SPAN)
    return np.ascontiguousarray(linalg.eigh(between, within)[1][:, ::-1][:, :DIMENSIONS])


def _contexts(frames: Array) -> Iterator[tuple[slice, Array]]:
    flat = np.pad(frames, ((REACH, REACH), (0, 0)), "edge").ravel()
    windows = sliding_window_view(flat, SPAN)[::CEPSTRA]
    for at in range(0, len(frames), _CHUNK):
        yield slice(at, at + _CHUNK), np.ascontiguousarray(windows[at : at + _CHUNK])
