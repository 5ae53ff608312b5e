"""Sums over all paths: the likelihood, filtering, smoothing and the expectations that learning needs."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from markova.data.arrays import Array, Floats
from markova.engines.trellis import exact, scaled
from markova.engines.trellis.junctions import JunctionSums
from markova.engines.trellis.problem import Block, ImpossibleError, Steps, Trellis, logarithm
from markova.engines.trellis.seams import Forward, sweep
from markova.engines.trellis.weights import FLOOR, exponentiate

_NOTHING = np.empty(0)
_NO_COUNTS = np.empty((0, 0))
_ONE_STEP, _LOST = np.array([0, 1]), np.array([True])


class Expected(NamedTuple):
    """What one block adds to the expectations, with each sequence weighted by its share."""

    block: Block
    steps: Steps
    posterior: Floats  # shaped as `steps.scores`: the steps that share a row are added up
    firsts: Floats  # the posteriors of the first steps of sequences, added up
    counts: Floats  # shaped as `steps.transitions.values`: how often each is taken


def log_totals(trellis: Trellis) -> Floats:
    """The log of the summed weight of all paths, for each sequence; -inf if it has none."""
    return sweep(trellis, _sums(trellis))[0]


def last_filters(trellis: Trellis) -> tuple[Floats, Floats]:
    """`log_totals`, and the log law of each sequence's last state. An empty sequence gets the start."""
    found = np.tile(trellis.start, (len(trellis.offsets) - 1, 1))

    def keep(table: Sums) -> None:
        for sequence in np.flatnonzero(np.diff(table.block.offsets)).tolist():
            if not table.block.pauses:
                found[table.block.sequence + sequence] = table.leaving(sequence)

    return sweep(trellis, Sums, visit=keep)[0], found


def advance(logs: Floats, step: Steps, moves: bool) -> tuple[Floats, float]:
    """The log filter after one more step, and its log weight. Unless it `moves`, `logs` is the start."""
    scores, (pointers, sources, values), rows, which = step
    table, total = np.empty((2, len(logs))), np.empty(1)
    exact.forward(
        logs, moves, _ONE_STEP, scores, rows, pointers, sources, logarithm(values), which, _LOST, table, total
    )
    if total[0] == -np.inf:
        raise ImpossibleError(0)
    return table[1] - np.logaddexp.reduce(table[1]), float(total[0])


def filtered(trellis: Trellis) -> Floats:
    """The law of each step's state, given the steps up to it."""
    found = np.empty((trellis.offsets[-1], len(trellis.start)))

    def keep(table: Sums) -> None:
        weights = table.weights()
        with np.errstate(invalid="ignore"):  # a step without a path is refused afterwards
            mass = np.einsum("tk->t", weights)[:, None]
            np.divide(weights, mass, out=found[table.block.start : table.block.stop])

    sweep(trellis, _sums(trellis), visit=keep)
    return found


def smoothed(trellis: Trellis) -> Floats:
    """The law of each step's state, given its whole sequence; then the chance of each junction before it."""
    found = np.empty((trellis.offsets[-1], len(trellis.start) + trellis.junctions))

    def finish(table: Sums, ahead: Array | None) -> tuple[Array, None]:
        return table.backward(ahead, found[table.block.start : table.block.stop]), None

    sweep(trellis._replace(shares=None), _sums(trellis), finish)
    return found


def expectations(trellis: Trellis, statistics: Callable[[Expected], Any]) -> tuple[Floats, Any]:
    """`log_totals`, and the `statistics` of all blocks added up. Memory does not grow with the length."""

    def finish(table: Sums, ahead: Array | None) -> tuple[Array, Any]:
        steps = table.steps
        pooled = len(steps.rows) > 0
        posterior = (np.zeros if pooled else np.empty)(steps.scores.shape)
        counts = np.zeros(steps.transitions.values.shape)
        edge = table.backward(ahead, posterior, pooled, counts)
        firsts = np.zeros_like(edge) if table.block.resumes else edge
        return edge, statistics(Expected(table.block, steps, posterior, firsts, counts))

    return sweep(trellis, _sums(trellis), finish)


def _sums(trellis: Trellis) -> Forward:
    return JunctionSums if trellis.junctions else Sums


class Sums:
    """The forward pass over a block: scaled, and then on logarithms for the sequences that need it."""

    def __init__(self, trellis: Trellis, block: Block, first: Floats) -> None:
        self.block, self._first, self._shares = block, first, trellis.shares
        self.steps = scores, transitions, rows, which = trellis.steps(block.start, block.stop)
        self._weights, self._shifts = exponentiate(scores)
        place = first, block.resumes, block.offsets
        self._table, self._scales, self.totals, self._lost = scaled.forward(
            transitions.general(), *place, self._weights, self._shifts, rows, *transitions, which
        )
        self._any_lost = np.count_nonzero(self._lost) > 0
        if self._any_lost:
            pointers, sources, values = transitions
            exact.forward(
                *place,
                scores,
                rows,
                pointers,
                sources,
                logarithm(values),
                which,
                self._lost,
                self._table,
                self.totals,
            )

    def backward(
        self, ahead: Array | None, posterior: Floats, pooled: bool = False, counts: Floats = _NO_COUNTS
    ) -> Floats:
        """Fill `posterior` and `counts`; return the posterior of the step before, or of the first steps."""
        block, (_, transitions, rows, which) = self.block, self.steps
        if self._shares is None:
            shares = np.ones(len(self.totals))
        else:
            shares = self._shares[block.sequence : block.sequence + len(self.totals)].copy()
        edge = np.zeros(len(self._first))
        last, (pointers, sources, values) = _NOTHING if ahead is None else ahead, transitions
        place = self._lost, last, block.resumes, block.offsets, shares
        results = which, pooled, posterior, edge, counts
        fast: Any = self._table, self._scales, *place, self._weights, rows, *transitions, *results
        scaled.backward(transitions.general(), *fast)
        if self._any_lost:
            slow: Any = self._table, *place, rows, pointers, sources, logarithm(values), *results
            exact.backward(*slow)
        return edge

    def behind(self) -> Floats:
        """The posterior of the step before the block, if the sequence ended with the block."""
        return self.backward(None, np.empty((len(self._scales), len(self._first))))

    def leaving(self, sequence: int = 0) -> Floats:
        """The log filter of a sequence's last step, right even for states that the scaled table floors."""
        start, stop = self.block.offsets[sequence : sequence + 2]
        scores, _, rows, _ = self.steps
        row, states = rows[stop - 1] if len(rows) else stop - 1, len(self._first)
        logs = self._table[stop, :states]
        if stop == start + 1 and not self.block.resumes:
            logs = self._first + scores[row]
        elif not self._lost[sequence]:
            predicted = logs / np.maximum(self._weights[row % len(scores) * states :][:states], FLOOR)
            logs = logarithm(predicted) + (scores[row] - self._shifts[row])
        return logs - np.logaddexp.reduce(logs) if self.totals[sequence] > -np.inf else logs.copy()

    def weights(self) -> Floats:
        """The table with a row a step, each up to a factor."""
        weights = self._table[1:, : len(self._first)]
        return np.exp(weights, out=weights.copy(), where=self._logged[1:]) if self._any_lost else weights

    def logs(self) -> Floats:
        """The table as logarithms, each row up to a constant. Row t + 1 is step t."""
        table = self._table[:, : len(self._first)]
        with np.errstate(divide="ignore"):
            return np.log(table, out=table.copy(), where=~self._logged)

    @property
    def _logged(self) -> Array:
        steps = np.repeat(self._lost, np.diff(self.block.offsets))
        return np.r_[self.block.resumes and self._any_lost, steps][:, None]
