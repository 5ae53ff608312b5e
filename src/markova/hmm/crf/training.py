"""Fit a CRF's weights: minimise -log P(labels | features) + l2 |w|² + l1 |w|."""

from collections.abc import Callable, Sized
from functools import partial
from numbers import Real
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from markova.data.arrays import Flags, Floats, Integers, as_count
from markova.data.compiled import kernel, prefetch
from markova.data.errors import InputError, quoted
from markova.data.fitting import Fitting
from markova.data.parallel import map_parts, spans
from markova.data.parts import Parts, summed
from markova.data.progress import progress
from markova.engines.counts import count_pairs
from markova.engines.descent import descend
from markova.engines.trellis import Expected, expectations
from markova.engines.trellis.lanes import LANES, load, padded, store
from markova.hmm.crf.features import ALL_ONES, Features
from markova.hmm.crf.weights import Pattern, Weights

Labelled = TypeVar("Labelled", bound=Sized)
Seen = tuple[Integers, Integers, Floats, Floats]  # what `Examples.seen` gives, and the pairs of labels

MOST_STATES = 2000

_PERIOD = 10  # the iterations over which the fall of the loss is measured
# The loss curves far less along a common feature than its count suggests, since its steps are well predicted.
_CURVATURE, _LEAST_CURVATURE = 1e-4, 0.1
_AHEAD = 16


class Settings(NamedTuple):
    """The options of `CRF.fit`."""

    l2: float = 1.0
    l1: float = 0.0
    iterations: int = 1000
    tol: float = 1e-5
    all_pairs: bool = False

    def checked(self) -> "Settings":
        """With plain types."""
        for name in ("l2", "l1", "tol"):
            if not (isinstance(value := getattr(self, name), Real) and 0 <= float(value) < 1e100):
                raise InputError(f"{name} must be a number of 0 or more, not {quoted(value)}.")
        iterations = as_count(self.iterations, "iterations", 1)
        return Settings(float(self.l2), float(self.l1), iterations, float(self.tol), bool(self.all_pairs))


class Examples:
    """Labelled sequences, also by feature, so that each weight's gradient is one thread's own sum."""

    def __init__(self, features: Features, count: int, labels: Integers, size: int) -> None:
        """There are `count` features and `size` states, and `labels` has each step's."""
        self._features, self._labels, self._size = features, labels, size
        values = features.values if len(features.values) else np.ones(len(features.numbers), np.int8)
        shape = len(labels), count + 1  # the unknown feature comes first
        columns = sparse.csr_array((values, features.numbers + 1, features.starts), shape).tocsc()
        self._bounds, self._steps = columns.indptr[1:].astype(np.int64), columns.indices.astype(np.int32)
        self._values = columns.data if len(features.values) else ALL_ONES
        # Each step's posterior less its label. A few cells follow, so that lanes can be read from any row.
        self._errors = np.zeros(len(labels) * size + LANES)
        pairs = count_pairs(labels, features.offsets, size)
        self.pairs: Floats = pairs.toarray() if sparse.issparse(pairs) else pairs

    def __len__(self) -> int:
        return len(self._labels)

    def seen(self) -> tuple[Integers, Integers, Floats]:
        """For each feature the states that it came with, as starts and states; and its summed squares."""
        starts, states = np.zeros(len(self._bounds), np.int64), np.empty(len(self._steps), np.int32)
        squares = np.zeros(len(starts) - 1)
        _survey(
            self._bounds,
            self._steps,
            self._values,
            self._labels,
            np.full(self._size, -1),
            starts,
            states,
            squares,
        )
        return starts, states[: starts[-1]].copy(), squares

    def loss(self, weights: Weights) -> tuple[float, Floats]:
        """-log P(labels | features), and its gradient: for the features' weights, then the transitions'."""
        (trellis, shift), size, pattern = weights.trellis(self._features), self._size, weights.pattern
        errors = self._errors[:-LANES].reshape(-1, size)

        def statistics(expected: Expected) -> tuple[Floats, float]:
            part, transitions = slice(expected.block.start, expected.block.stop), expected.steps.transitions
            own = _subtract(expected.posterior, expected.steps.scores, self._labels[part], errors[part])
            counts = np.zeros((size, size))
            counts[transitions.sources, transitions.targets] = expected.counts[0]
            return counts, own

        totals, (counts, own) = expectations(trellis, statistics)
        gradient = np.zeros(len(weights.values) + size * size)
        gradient[len(weights.values) :] = (counts - self.pairs).ravel()

        def add_up(span: tuple[int, int]) -> None:
            first, last = np.searchsorted(self._bounds, span).tolist()
            columns = self._bounds, self._steps, self._values
            _gradient(*columns, self._errors, size, pattern.starts, pattern.states, first, last, gradient)

        map_parts(add_up, spans(int(self._bounds[-1]), 200_000, most=16))
        return float(totals.sum() - own - np.sum(self.pairs * (weights.transitions - shift))), gradient


def train(
    features: Features, count: int, labels: Integers, allowed: Flags, settings: Settings
) -> tuple[Weights, Fitting]:
    """The best weights for `count` features, where every label's path is `allowed`."""
    size = len(checked_size(range(len(allowed) - 1)))
    return train_parts(Parts([Examples(features, count, labels, size)]), len(labels), allowed, settings)


def train_parts(
    parts: Parts[Examples], steps: int, allowed: Flags, settings: Settings
) -> tuple[Weights, Fitting]:
    """The same for examples in parts, with so many steps in all."""
    size = len(allowed) - 1
    starts, states, squares, pairs = parts.total(_seen, partial(_seen_together, size))
    if settings.all_pairs:
        starts = np.append(0, np.cumsum(size * (np.diff(starts) > 0)))
        states = np.tile(np.arange(size, dtype=np.int32), starts[-1] // size)
    pattern = Pattern(starts, states, allowed)
    patterned = parts.then(partial(_beside, pattern))  # so that only the values travel in each step

    def loss(weights: Weights) -> tuple[float, Floats]:
        return patterned.total(partial(_loss, weights.values, weights.transitions), summed)

    return minimise(loss, pattern, np.append(np.repeat(squares, np.diff(starts)), pairs), steps, settings)


def checked_size(labels: Labelled) -> Labelled:
    """The labels, unless there are too many."""
    if len(labels) > MOST_STATES:
        raise InputError(f"There are {len(labels):,} different labels, and a CRF's limit is {MOST_STATES:,}.")
    return labels


def _seen(examples: Examples) -> Seen:
    return *examples.seen(), examples.pairs


def _seen_together(size: int, parts: list[Seen]) -> Seen:
    """Each feature's states stay in the order in which they first came with it."""
    starts, states, squares, pairs = zip(*parts, strict=True)
    features = np.concatenate([np.repeat(np.arange(len(own) - 1), np.diff(own)) for own in starts])
    joined = np.concatenate(states)
    firsts = np.sort(np.unique(features * size + joined, return_index=True)[1])
    kept = firsts[np.argsort(features[firsts], kind="stable")]
    return (
        np.searchsorted(features[kept], np.arange(len(starts[0]))),
        joined[kept],
        summed(list(squares)),
        summed(list(pairs)),
    )


def _beside(pattern: Pattern, examples: Examples) -> tuple[Examples, Pattern]:
    return examples, pattern


def _loss(values: Floats, transitions: Floats, part: tuple[Examples, Pattern]) -> tuple[float, Floats] | None:
    return part[0].loss(Weights(part[1], values, transitions)) if len(part[0]) else None


def minimise(
    loss: Callable[[Weights], tuple[float, Floats]],
    pattern: Pattern,
    evidence: Floats,
    steps: int,
    settings: Settings,
) -> tuple[Weights, Fitting]:
    """`evidence` has, for each weight, the sum of the squares of what it multiplies."""
    l2, l1, iterations, tol, _ = settings
    latest: dict[str, Any] = {}

    def unpacked(vector: Floats) -> Weights:
        return Weights(
            pattern, vector[: len(pattern.states)], vector[len(pattern.states) :].reshape(pattern.size, -1)
        )

    def penalised(vector: Floats) -> tuple[float, Floats]:
        if np.ptp(vector[len(pattern.states) :]) > 600:  # a transition would underflow
            return np.inf, vector
        latest["loss"], gradient = loss(unpacked(vector))
        return latest["loss"] + _penalise(vector, l2, gradient), gradient

    curvature = _CURVATURE * evidence + max(2 * l2, _LEAST_CURVATURE)
    losses, history, converged = [], [], True
    with progress("Training") as advance:
        for vector, value in descend(penalised, curvature**-0.5, l1):  # noqa: B007
            losses.append(value)
            history.append(-latest["loss"])
            advance(note=f"loss {value:,.1f}")
            if len(losses) > _PERIOD and losses[-1 - _PERIOD] - value <= tol * max(value, 1):
                break
            if len(losses) > iterations:
                converged = False
                break
    return unpacked(vector), Fitting(
        history[-1], steps, int(np.count_nonzero(vector)), converged, tuple(history[1:])
    )


@kernel
def _survey(
    bounds: Integers,
    steps: Integers,
    values: Floats,
    labels: Integers,
    marks: Integers,
    starts: Integers,
    states: Integers,
    squares: Floats,
) -> None:
    found = 0
    for feature in range(len(squares)):
        for at in range(bounds[feature], bounds[feature + 1]):
            squares[feature] += values[at] ** 2 if len(values) else 1.0
            if marks[labels[steps[at]]] != feature:
                marks[labels[steps[at]]], states[found] = feature, labels[steps[at]]
                found += 1
        starts[feature + 1] = found


@kernel
def _subtract(posterior: Floats, scores: Floats, labels: Integers, errors: Floats) -> float:
    """Returns the labels' own scores, summed."""
    own = 0.0
    for step in range(len(labels)):
        for state in range(posterior.shape[1]):
            errors[step, state] = posterior[step, state]
        errors[step, labels[step]] -= 1
        own += scores[step, labels[step]]
    return own


@kernel
def _gradient(
    bounds: Integers,
    steps: Integers,
    values: Floats,
    errors: Floats,
    size: int,
    starts: Integers,
    states: Integers,
    first: int,
    last: int,
    gradient: Floats,
) -> None:
    width = padded(size)
    row = np.empty(width)
    for feature in range(first, last):
        low, high = np.uint64(starts[feature]), np.uint64(starts[feature + 1])
        for state in range(width):
            row[state] = 0.0
        whole = 4 * (starts[feature + 1] - starts[feature]) >= width
        for at in range(bounds[feature], bounds[feature + 1]):
            prefetch(errors, steps[min(at + _AHEAD, len(steps) - 1)] * size)
            place, value = steps[at] * size, values[at] if len(values) else 1.0
            if whole:
                for lane in range(0, width, LANES):
                    store(row, lane, load(row, lane) + load(errors, place + lane) * value)
            else:
                for entry in range(low, high):
                    row[np.uint64(states[entry])] += errors[np.uint64(place + states[entry])] * value
        for entry in range(low, high):
            gradient[entry] = row[np.uint64(states[entry])]


@kernel(reorder=True)
def _penalise(vector: Floats, l2: float, gradient: Floats) -> float:
    squares = 0.0
    for at in range(len(vector)):
        squares += vector[at] * vector[at]
        gradient[at] += 2 * l2 * vector[at]
    return l2 * squares
