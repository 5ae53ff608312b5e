"""From recordings and transcripts to a model of each word and of silence."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from markova.data.arrays import Array, Floats, Integers
from markova.data.parallel import map_parts
from markova.data.progress import progress
from markova.hmm.emissions import GaussianMixture
from markova.speech import features, variations
from markova.speech.alignment import Aligner, Transcript, flat_start

SILENCES = 3  # states of silence; together they are one mixture

ROUNDS = 8  # of alignment
FRAMES = 500_000  # varied copies are added until there are about so many
FRAMES_EACH = 500  # that a component needs, on average
FLOOR = 0.4  # the least variance in any direction, where that within a state is 1 on average
STEPS = 3  # of EM after each split


class Sounds(NamedTuple):
    """The acoustic model. Its states are those of silence, and then those of each word in turn."""

    projection: Floats
    emissions: GaussianMixture
    silences: Floats  # the share of each state of silence
    moves: Floats  # (words, states, 3): the chances of staying, going on and skipping a state


def trained(
    powers: Sequence[Array],
    transcripts: Sequence[Transcript],
    words: int,
    states: int,
    components: int,
    generator: np.random.Generator,
) -> Sounds:
    """Align the recordings, vary them, find the directions that tell states apart, and fit each state."""
    count = 1 + words * states
    with progress("Training", total=3) as advance:
        alignments = _aligned(powers, transcripts, words, states)
        advance()
        frames, classes = _with_variations(powers, alignments, generator)
        projection = features.discriminants(frames, classes, count)
        advance()
        x, sizes = features.projected(frames, projection), np.bincount(classes, minlength=count)
        components = int(np.clip(np.median(sizes) // FRAMES_EACH, 1, components))
        members = np.split(np.argsort(classes, kind="stable"), np.cumsum(sizes)[:-1])
        for state in range(1, count):  # one that was always skipped is like the rest of its word
            if not sizes[state]:
                members[state] = np.flatnonzero((classes - 1) // states == (state - 1) // states)
        members[0] = members[0][:: 1 + sizes[0] // (4 * SILENCES * sizes[1:].max())]
        mixtures = map_parts(
            lambda state: _mixture(x[members[state]], components * (1 if state else SILENCES)), range(count)
        )
    weights, means, covariances = (
        np.concatenate(
            [
                own.parameters[name].reshape(-1, components, *own.parameters[name].shape[2:])
                for own in mixtures
            ]
        )
        for name in ("weights", "means", "covariances")
    )
    weights = weights + 1e-4
    totals = weights.sum(axis=1)
    emissions = GaussianMixture(weights / totals[:, None], means, covariances)
    return Sounds(
        projection, emissions, totals[:SILENCES] / totals[:SILENCES].sum(), _moves(alignments, words, states)
    )


def _aligned(
    powers: Sequence[Array], transcripts: Sequence[Transcript], words: int, states: int
) -> list[Integers]:
    offsets = np.append(0, np.cumsum([len(power) for power in powers]))
    alignment = np.concatenate([flat_start(*both, states) for both in zip(powers, transcripts, strict=True)])
    aligner = Aligner(transcripts, offsets, words, states)
    frames = features.cepstra([features.with_margins(power) for power in powers])
    inner = np.arange(offsets[-1]) + features.MARGIN * (
        1 + 2 * np.repeat(np.arange(len(powers)), np.diff(offsets))
    )
    x = features.projected(frames, features.slopes())[inner]
    for _ in range(ROUNDS):
        alignment = aligner.realigned(x, alignment)
    return np.split(alignment, offsets[1:-1])


def _with_variations(
    powers: Sequence[Array], alignments: Sequence[Integers], generator: np.random.Generator
) -> tuple[Array, Integers]:
    """The cepstra of the recordings, of their varied copies and of some noise; and each frame's state."""
    padded = [features.with_margins(power) for power in powers]
    states = [np.pad(own, features.MARGIN) for own in alignments]
    total = sum(map(len, states))
    copies = int(np.clip(FRAMES // total, 1, 40))
    orders = [generator.permutation(len(powers)) for _ in range(copies)]
    frames = [
        features.cepstra(variations.in_strings([padded[at] for at in order], generator)) for order in orders
    ]
    noise = features.cepstra([variations.pause(generator) for _ in range(20 + total * copies // 1000)])
    classes = [*states, *(states[at] for order in orders for at in order), np.zeros(len(noise), np.int64)]
    return np.concatenate([features.cepstra(padded), *frames, noise]), np.concatenate(classes)


def _mixture(x: Floats, components: int) -> GaussianMixture:
    """Gaussians with full covariances for one state's frames, grown by splitting."""
    width, weights = x.shape[1], np.ones((len(x), 1))
    mixture = GaussianMixture([[1.0]], x[None, :1], np.eye(width)[None, None]).above(np.full(width, FLOOR))
    mixture, size = mixture.updated(mixture.statistics(x, weights)), 1
    while size < components:
        size = min(2 * size, components)
        mixture = mixture.split(size)
        for _ in range(STEPS):
            mixture = mixture.updated(mixture.statistics(x, weights))
    return mixture


def _moves(alignments: Sequence[Integers], words: int, states: int) -> Floats:
    """How often each state stayed, went on and skipped. From a word's last state, going on ends the word."""
    path = np.concatenate([part for own in alignments for part in (own, [0])])
    here, there = path[:-1][path[:-1] > 0] - 1, path[1:][path[:-1] > 0] - 1
    jumps = np.where((there >= here) & (there // states == here // states), there - here, 1)
    counts = np.bincount(here * 3 + np.minimum(jumps, 2), minlength=words * states * 3).reshape(
        words, states, 3
    )
    smoothed = counts + np.array([2, 1, 0.2])
    smoothed[:, -2:, 2] = 0
    return smoothed / smoothed.sum(axis=2, keepdims=True)
