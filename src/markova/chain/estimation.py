"""Fit a chain: count the transitions, and divide."""

from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from markova.chain.tallies import Coded, tallied
from markova.data.arrays import Array, Flags, Floats, Integers, Matrix
from markova.data.errors import InputError, quoted
from markova.data.fitting import Fitting
from markova.data.labels import Labels
from markova.data.matrices import as_square, check_entries, dense, divide_rows, from_entries, row_sums
from markova.data.parted import Parted
from markova.data.parts import summed
from markova.data.sequences import Sequences
from markova.engines.counts import count_pairs, paired_steps


@dataclass(frozen=True, eq=False)
class Evidence:
    """All that a fitted chain rests on."""

    counts: Matrix
    absorbing: Flags  # declared so, and not estimated
    prior: Floats | None = None  # imagined counts

    @property
    def totals(self) -> Floats:
        """The real and imagined departures from each state."""
        return row_sums(self.counts) + (0 if self.prior is None else self.prior.sum(axis=1))

    @property
    def unseen(self) -> Flags:
        """The states whose rows nothing tells of."""
        return (self.totals == 0) & ~self.absorbing

    def transitions(self) -> Matrix:
        """The maximum of the likelihood, or with a prior the posterior mean. Other rows stay put."""
        weights = self.counts if self.prior is None else dense(self.counts) + self.prior
        weights = weights + sparse.diags_array((self.totals == 0).astype(np.float64))
        return divide_rows(weights, row_sums(weights))

    def fitting(self, transitions: Matrix) -> Fitting:
        """The likelihood of the counts, given each sequence's first step."""
        score, free = log_likelihood(self.counts, transitions), ~self.unseen & ~self.absorbing
        observations = float(self.counts.sum())
        observations = int(observations) if observations.is_integer() else observations
        return Fitting(score, observations, int(free.sum()) * (len(free) - 1), history=(score,))


def evidence_of(counts: Matrix, states: Labels, absorbing: Any, prior: Any) -> Evidence:
    """Check counts against the states that are said to be absorbing, and add the prior."""
    check_entries(counts, states, states, "the counts")
    fixed = np.zeros(len(states), np.bool_)
    fixed[states.indices(absorbing)] = True
    if fixed.any():
        cells = sparse.coo_array(counts)
        if (leaves := fixed[cells.row] & (cells.row != cells.col)).any():
            source, target = (quoted(states[side[np.argmax(leaves)]]) for side in cells.coords)
            raise InputError(f"{source} cannot be absorbing: there are transitions from it to {target}.")
    if prior is None or (isinstance(prior, Real) and prior == 0):
        if not counts.sum():
            raise InputError("There is no transition to learn from: no sequence has two steps in a row.")
        return Evidence(counts, fixed)
    if isinstance(prior, Real):
        imagined = np.full(dense(counts, "A prior on every transition").shape, float(prior))
    else:
        imagined = dense(as_square(prior, states, "prior")[0], "A prior").copy()
    check_entries(imagined, states, states, "the prior")
    imagined[fixed] = 0
    return Evidence(counts, fixed, imagined)


def states_of(data: Parted, states: Any, added: Any = None) -> Labels:
    """The states that are given, or those found. `added` joins them if it is new."""
    if states is None:
        labels = data.labels()
        if not len(labels):
            raise InputError("The data holds no states: it is empty, or every value is missing.")
        if len(labels) > max(100, 0.9 * data.steps) or len(labels) > max(100_000, data.steps / 3):
            column = f"Column {quoted(data.names[0])}" if data.names[0] else "The data"
            raise InputError(
                f"{column} has {len(labels):,} distinct values in {data.steps:,} steps, so they look like "
                "ids or measurements, not states. Choose another column, put the values into bands, or fit "
                "an HMM (--hidden). If they are states, list them with states=."
            )
    else:
        labels = Labels.of(states)
    return labels if added is None or added in labels else Labels.of([*labels, added])


def count(data: Parted, states: Labels, end: int | None, absorbing: Integers) -> tuple[Matrix, Floats | None]:
    """The transitions, and how often each state starts a sequence, which a single one cannot teach."""
    counts, firsts, begun = tallied(data, states, 1, end, partial(_statistics, states, absorbing), summed)
    return counts, firsts / firsts.sum() if begun > 1 and not data.single and firsts.any() else None


def _statistics(states: Labels, absorbing: Integers, part: Coded) -> tuple[Matrix, Array, int]:
    (data, codes, end, _), size, weights = part, len(states), part.data.weights
    counts, filled = count_pairs(codes, data.offsets, size, weights), np.flatnonzero(data.lengths)
    if len(absorbing) and (counts[absorbing] != 0).sum() > np.count_nonzero(counts.diagonal()[absorbing]):
        refuse_departures(data, codes, states, absorbing)
    if end is not None:  # one more transition from each sequence that is not there yet
        lasts = codes[data.offsets[filled + 1] - 1]
        open_ = (lasts >= 0) & (lasts != end)
        amounts = np.ones(open_.sum()) if weights is None else weights[filled[open_]]
        counts = counts + from_entries(lasts[open_], np.full(open_.sum(), end), amounts, (size, size))
    begun = filled[codes[data.offsets[filled]] >= 0]
    return (
        counts,
        np.bincount(codes[data.offsets[begun]], None if weights is None else weights[begun], size),
        len(begun),
    )


def refuse_departures(data: Sequences, codes: Integers, states: Labels, absorbing: Integers) -> None:
    """Name the first step that leaves a state which is said to be absorbing."""
    steps = paired_steps(codes, data.offsets)
    leaving = steps[np.isin(codes[steps], absorbing) & (codes[steps] != codes[steps + 1])]
    if len(leaving):
        source, target = (quoted(states[code]) for code in codes[leaving[0] : leaving[0] + 2])
        raise InputError(
            f"{source} is meant never to be left, but {target} follows it ({data.where(leaving[0] + 1)}). "
            "Cut the sequence there, or let the state be left."
        )


def log_likelihood(counts: Matrix, transitions: Matrix) -> float:
    """The sum of counts times log probabilities."""
    rows, columns = counts.nonzero()
    if not len(rows):
        return 0.0
    with np.errstate(divide="ignore"):
        return float((counts[rows, columns] * np.log(transitions[rows, columns])).sum())
