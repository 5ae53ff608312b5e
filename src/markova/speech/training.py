"""From recordings and transcripts to a model of each word and of silence."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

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
    moves: Floats  # (words, states + 1, states + 1): the last row is the start, and the last column the exits

    @property
    def states(self) -> int:
        """How many each word has."""
        return int(self.moves.shape[1]) - 1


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
    # BLAS's own threads would spin beside ours, and could change the rounding.
    with progress("Training", total=3) as advance, threadpool_limits(1, "blas"):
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
        projection, emissions, totals[:SILENCES] / totals[:SILENCES].sum(), _moves(classes, words, states)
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
    frames = [features.cepstra([features.with_margins(power) for power in powers])]
    classes = [np.pad(own, features.MARGIN) for own in alignments]
    total, margin = len(frames[0]), np.zeros(features.MARGIN, np.int64)
    for _ in range(copies := int(np.clip(FRAMES // total, 1, 40))):
        padded = []
        for number in generator.permutation(len(powers)):
            rows = variations.paced(len(powers[number]), generator)
            padded.append(features.with_margins(powers[number][rows]))
            classes += [margin, alignments[number][rows], margin]
        frames.append(features.cepstra(variations.in_strings(padded, generator)))
    frames.append(features.cepstra([variations.pause(generator) for _ in range(20 + total * copies // 1000)]))
    return np.concatenate(frames), np.concatenate([*classes, np.zeros(len(frames[-1]), np.int64)])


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


def _moves(path: Integers, words: int, states: int) -> Floats:
    """Counted in the frames' states, which begin and end in silence."""
    here, there = path[:-1] - 1, path[1:] - 1
    within = (here >= 0) & (there >= here) & (there // states == here // states)
    counts = np.zeros((words, states + 1, states + 1))
    targets = np.where(within, there % states, states)
    np.add.at(counts, (here[here >= 0] // states, here[here >= 0] % states, targets[here >= 0]), 1)
    begun = there[(there >= 0) & ~within]
    np.add.at(counts, (begun // states, states, begun % states), 1)
    imagined = 2 * np.eye(states + 1) + np.eye(states + 1, k=1) + 0.2 * np.eye(states + 1, k=2)
    imagined[-1] = np.eye(states + 1)[0]
    counts += imagined
    return counts / counts.sum(axis=2, keepdims=True)
