"""Training recordings as other people, microphones and rooms would have made them.

A few speakers cannot show what may vary. Their copies do, and each frame of a copy keeps its state.
"""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise

import numpy as np
from scipy import signal

from markova.data.arrays import Array, Integers
from markova.speech.audio import BANDS, RATE, bands_of
from markova.speech.features import with_margins

WARP = 0.08  # the deviation of the vocal tract's length, as a share
COLOUR = 1.0  # that of each smooth term of a microphone's log response
STRESS = 1.5  # that of a slow swell in log power
GAIN = 1.5  # that of the log power of a whole recording
ECHO = 0.3  # the most power that comes back, as a share
JOINED = 0.4  # the share of copies that follow another
PACE = 0.2  # the deviation of the log duration
NOISY = 0.6  # the share of copies that get noise
SNR = (8, 40)  # its range in decibels below the peak

_PLACES = np.arange(BANDS, dtype=np.float32)
_WAVES = (
    np.cos(np.outer(np.arange(1, 7), (_PLACES + 0.5) * np.pi / BANDS)) / np.sqrt(np.arange(1, 7))[:, None]
)
_SHIFTS = 14.5 * (
    1 - np.exp(-(_PLACES + 2) / 14.5)
)  # bands moved by a unit of log frequency, on the mel scale


def paced(frames: int, generator: np.random.Generator) -> Integers:
    """Which frames a faster or slower copy has."""
    count = max(round(frames * np.exp(generator.normal(0, PACE))), 1)
    return np.linspace(0, frames - 1, count).round().astype(np.int64)


def varied(power: Array, generator: np.random.Generator) -> Array:
    """A recording with another vocal tract, stress and microphone, and perhaps an echo and some noise."""
    sources = np.clip(_PLACES + _SHIFTS * generator.normal(0, WARP), 0, BANDS - 1)
    warp = np.maximum(1 - np.abs(_PLACES[:, None] - sources), 0)
    phases = np.arange(len(power)) * generator.uniform(0.05, 0.25) + generator.uniform(0, 2 * np.pi)
    gains = np.exp(generator.normal(0, STRESS) * np.cos(phases) + generator.normal(0, GAIN))
    copy = power @ (warp * _response(generator)) * gains[:, None]
    if generator.random() < 0.5:
        decay = generator.uniform(0.5, 0.85)
        copy += signal.lfilter([generator.uniform(0, ECHO) * (1 - decay)], [1, -decay], copy, axis=0)
    if generator.random() < NOISY:
        copy += _noise(len(copy), generator) * copy.sum(axis=1).max() * 10 ** (-generator.uniform(*SNR) / 10)
    return copy.astype(np.float32)


def in_strings(powers: Sequence[Array], generator: np.random.Generator) -> list[Array]:
    """Varied copies, some of them joined, so that a word is also heard beside louder and fainter ones."""
    copies = [varied(power, generator) for power in powers]
    cuts = np.flatnonzero(generator.random(len(copies) - 1) > JOINED) + 1
    return [np.concatenate(copies[first:last]) for first, last in pairwise([0, *cuts, len(copies)])]


def pause(generator: np.random.Generator) -> Array:
    """A stretch of noise alone, half of the time with the margins of a whole recording."""
    noise = _noise(40, generator)
    return with_margins(noise) if generator.random() < 0.5 else noise


def _response(generator: np.random.Generator) -> Array:
    return np.exp(generator.normal(0, COLOUR, len(_WAVES)) @ _WAVES)


def _noise(frames: int, generator: np.random.Generator) -> Array:
    """Noise of unit power, anywhere from white to a rumble."""
    white, mean = _white()
    colour = _response(generator) * mean ** -generator.uniform(0, 1.3)
    rows = (generator.integers(len(white)) + np.arange(frames)) % len(white)
    return white[rows] * (colour / (mean @ colour)).astype(np.float32)


@cache
def _white() -> tuple[Array, Array]:
    power = bands_of(np.random.default_rng(0).standard_normal(10 * RATE))
    return power, power.mean(axis=0)
