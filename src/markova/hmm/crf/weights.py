"""A CRF's weights, and the trellis that they make of numbered features."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from markova.data.arrays import Flags, Floats, Integers
from markova.data.compiled import kernel, prefetch
from markova.data.errors import InputError
from markova.engines.trellis import Steps, Transitions, Trellis
from markova.engines.trellis.lanes import LANES, load, padded, store, store_some
from markova.hmm.crf.features import Features

_AHEAD = 24


@dataclass(frozen=True, eq=False)
class Pattern:
    """Which weights exist. Feature f has one for each of the states `states[starts[f] : starts[f + 1]]`."""

    starts: Integers  # int64
    states: Integers  # int32
    allowed: Flags  # the transitions, with one more row for the start and one more column for the end

    @property
    def size(self) -> int:
        """The number of states."""
        return len(self.allowed) - 1

    @cached_property
    def layout(self) -> tuple[Integers, Integers, Integers]:
        """Starts and states again, where a feature with many weights has a whole row of lanes; and where each
        weight goes. A row starts at `starts[f + 1]`, so that the unknown feature has an empty one."""
        counts, width = np.diff(self.starts), padded(self.size)
        whole = (counts > 0) & (4 * counts >= width)
        starts = np.append([0, 0], np.cumsum(np.where(whole, width, counts)))
        within = np.where(
            np.repeat(whole, counts),
            self.states,
            np.arange(len(self.states)) - np.repeat(self.starts[:-1], counts),
        )
        places, states = np.repeat(starts[1:-1], counts) + within, np.zeros(starts[-1], np.int32)
        states[places] = self.states
        return starts, states, places


@dataclass(frozen=True, eq=False)
class Weights:
    """A path's score is the sum of its transitions' weights, and of its features' times their values."""

    pattern: Pattern
    values: Floats
    transitions: Floats

    def scores(self, features: Features, start: int, stop: int) -> Floats:
        """What the features of these steps give each state."""
        (starts, states, _), scores = self.pattern.layout, np.empty((stop - start, self.pattern.size))
        bounds = features.starts[start : stop + 1]
        _score(bounds, features.numbers, features.values, starts, states, self._laid, scores)
        return scores

    def trellis(self, features: Features) -> tuple[Trellis, float]:
        """Their trellis, and the score that it leaves out of every transition."""
        allowed, size = self.pattern.allowed, self.pattern.size
        moves = np.where(allowed[:-1, :-1], self.transitions, -np.inf)
        shift = float(moves.max()) if allowed[:-1, :-1].any() else 0.0
        transitions = Transitions.of(np.exp(moves - shift))
        closed = np.flatnonzero(~allowed[:-1, -1])

        def steps(start: int, stop: int) -> Steps:
            scores = self.scores(features, start, stop)
            if len(closed):
                first, last = np.searchsorted(features.offsets, [start, stop], side="right")
                scores[features.offsets[first:last, None] - 1 - start, closed] = -np.inf
            return Steps(scores, transitions)

        cost = size * size + 4 * size * len(features.numbers) // len(features.starts)
        return Trellis(np.where(allowed[-1, :-1], 0.0, -np.inf), steps, features.offsets, cost), shift

    def without_zeros(self) -> tuple["Weights", Integers]:
        """The same model with only the features that matter, and which those are."""
        kept = self.values != 0
        counts = np.diff(np.append(0, np.cumsum(kept))[self.pattern.starts])
        pattern = Pattern(
            np.append(0, np.cumsum(counts[counts > 0])), self.pattern.states[kept], self.pattern.allowed
        )
        return Weights(pattern, self.values[kept], self.transitions), np.flatnonzero(counts)

    def parts(self) -> dict[str, Any]:
        """For a saved file."""
        pattern = {name: getattr(self.pattern, name) for name in ("starts", "states", "allowed")}
        return pattern | {"values": self.values, "transitions": self.transitions}

    @classmethod
    def from_parts(cls, parts: dict[str, Any], features: int, size: int) -> "Weights":
        """From a saved file, checked, for so many features and states."""
        starts, states = parts["starts"].astype(np.int64), parts["states"].astype(np.int32)
        values, transitions = parts["values"].astype(float), parts["transitions"].astype(float)
        shapes = starts.shape, states.shape, values.shape, transitions.shape, parts["allowed"].shape
        if not (
            shapes == ((features + 1,), (starts[-1],), (starts[-1],), (size, size), (size + 1, size + 1))
            and starts[0] == 0
            and size > 0
            and ((np.diff(starts) >= 0) & (np.diff(starts) <= size)).all()
            and ((states >= 0) & (states < size)).all()
            and (np.abs(np.append(values, transitions)) < 1e100).all()
        ):
            raise InputError("its weights are not consistent")
        return cls(Pattern(starts, states, parts["allowed"].astype(bool)), values, transitions)

    @cached_property
    def _laid(self) -> Floats:
        _, states, places = self.pattern.layout
        laid = np.zeros(len(states))
        laid[places] = self.values
        return laid


@kernel
def _score(
    bounds: Integers,
    numbers: Integers,
    values: Floats,
    starts: Integers,
    states: Integers,
    laid: Floats,
    scores: Floats,
) -> None:
    size, last = scores.shape[1], bounds[-1] - 1
    width = padded(size)
    row = np.empty(width)
    for step in range(len(scores)):
        for state in range(width):
            row[state] = 0.0
        for at in range(bounds[step], bounds[step + 1]):
            prefetch(starts, numbers[min(at + 2 * _AHEAD, last)] + 1)
            prefetch(laid, starts[np.uint64(numbers[min(at + _AHEAD, last)] + 1)])
            feature, value = np.uint64(numbers[at] + 1), values[at] if len(values) else 1.0
            first, stop = starts[feature], starts[feature + np.uint64(1)]
            if stop - first == width:
                for lane in range(0, width, LANES):
                    store(row, lane, load(row, lane) + load(laid, first + lane) * value)
            else:
                for entry in range(np.uint64(first), np.uint64(stop)):
                    row[np.uint64(states[entry])] += laid[entry] * value
        for lane in range(0, width, LANES):
            store_some(scores, step * size + lane, size - lane, load(row, lane))
