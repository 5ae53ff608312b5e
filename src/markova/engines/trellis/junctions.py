"""The recursions over networks with junctions: nodes that a path passes between two steps, without a score.

Junctions follow the states in the transitions, and each is entered from earlier nodes only. One junction
between m states and n others takes m + n entries, where a flat matrix takes m * n.

Row t of a table holds the logs of step t - 1 and of the junctions that lead on to step t. Sums are taken
on probabilities, and again on logarithms for a node that is too unlikely for that.
"""

import math

import numpy as np

from markova.data.arrays import Array, Floats, Integers
from markova.data.compiled import kernel, signed
from markova.engines.trellis.exact import origins
from markova.engines.trellis.problem import Block, Trellis, logarithm
from markova.engines.trellis.scaled import NEGLIGIBLE
from markova.engines.trellis.seams import sweep
from markova.engines.trellis.weights import _exp

_LEAST_LOG = -400.0  # a less likely node is left out of the sums on probabilities
_TRUSTED = 1e-150  # a sum above this has lost nothing by that
_NOTHING = np.empty(0)
_NO_COUNTS = np.empty((0, 0))


def best_routes(trellis: Trellis) -> tuple[Integers, Integers, Floats]:
    """`best_paths`, with how many junctions each step was reached through. Routes compete, and do not add."""
    path, passed = np.empty((2, trellis.offsets[-1]), np.int64)

    def finish(table: _Maxima, ahead: Array | None) -> tuple[Array, None]:
        own = slice(table.block.start, table.block.stop)
        return table.trace(path[own], passed[own], -1 if ahead is None else int(ahead[0])), None

    return path, passed, sweep(trellis, _Maxima, finish)[0]


class _Table:
    """The forward pass over a block, which has one matrix of transitions and a row of scores a step."""

    summing: bool

    def __init__(self, trellis: Trellis, block: Block, first: Floats) -> None:
        self.block, self._states, self._shares = block, len(first), trellis.shares
        self.steps = trellis.steps(block.start, block.stop)
        pointers, sources, values = self.steps.transitions
        self._moves = pointers, sources, values[0], logarithm(values[0])
        self._table, self.totals = _forward(
            self.summing, first, block.resumes, block.offsets, self.steps.scores, *self._moves
        )

    def logs(self) -> Floats:
        """The states' part of the table, with 0 the largest of each row. Row t + 1 is step t."""
        return self._table[:, : self._states]

    def leaving(self) -> Floats:
        """The log filter of the last step."""
        logs = self.logs()[-1]
        return logs - (np.logaddexp.reduce(logs) if self.summing and self.totals[-1] > -np.inf else 0)


class JunctionSums(_Table):
    """What `Sums` is to a plain trellis."""

    summing = True

    def weights(self) -> Floats:
        """The table with a row a step, each up to a factor."""
        return np.exp(self.logs()[1:])

    def backward(
        self, ahead: Array | None, posterior: Floats, pooled: bool = False, counts: Floats = _NO_COUNTS
    ) -> Floats:
        """As in `Sums`. Columns of `posterior` beyond the states get the junctions that lead to each step."""
        block, edge, count = self.block, np.zeros(self._states), len(self.totals)
        shares = np.ones(count) if self._shares is None else self._shares[block.sequence :][:count].copy()
        place = _NOTHING if ahead is None else ahead, block.resumes, block.offsets, shares
        _backward(self._table, *place, *self._moves, posterior, edge, counts.reshape(-1))
        return edge

    def behind(self) -> Floats:
        """The posterior of the step before the block, if the sequence ended with the block."""
        return self.backward(None, np.empty(self.steps.scores.shape))


class _Maxima(_Table):
    summing = False

    def trace(self, path: Integers, passed: Integers, last: int) -> Integers:
        block, (pointers, sources, _, logs) = self.block, self._moves
        place = self._states, last, block.resumes, block.offsets
        return np.array([_trace(self._table, *place, pointers, sources, logs, path, passed)])

    def behind(self) -> Integers:
        path, passed = np.empty((2, self.block.offsets[-1]), np.int64)
        return self.trace(path, passed, -1)


@kernel(inline=True)
def _exponentiate(table: Floats, t: int, count: int, chances: Floats) -> None:
    for j in range(count):
        chance = _exp(table[t, j] if table[t, j] > _LEAST_LOG else _LEAST_LOG)
        chances[j] = chance if table[t, j] > _LEAST_LOG else 0.0


@kernel(inline=True, reorder=True)
def _arriving(chances: Floats, sources: Array, values: Floats, low: int, high: int) -> float:
    mass = 0.0
    for entry in range(low, high):
        mass += chances[sources[entry]] * values[entry]
    return mass


@kernel
def _forward(
    summing: bool,
    first: Floats,
    resumes: bool,
    offsets: Integers,
    scores: Floats,
    pointers: Array,
    sources: Array,
    values: Floats,
    logs: Floats,
) -> tuple[Floats, Floats]:
    states, nodes = len(first), len(pointers) - 1
    table, totals = np.empty((offsets[-1] + 1, nodes)), np.zeros(len(offsets) - 1)
    chances, odds = np.empty(nodes), np.empty(nodes)
    for j in range(states):
        table[0, j] = first[j]
    for sequence in range(len(totals)):
        start, stop = offsets[sequence], offsets[sequence + 1]
        for t in range(start, stop):
            moves = resumes or t > start
            if moves and summing:
                _exponentiate(table, t, states, chances)
            for turn in range(nodes if moves else 0):
                j = turn + states if turn + states < nodes else turn + states - nodes  # junctions first
                low, high, top = pointers[j], pointers[j + 1], -np.inf
                mass = _arriving(chances, sources, values, low, high) if summing else 0.0
                if mass > _TRUSTED:
                    top = math.log(mass)
                else:
                    for entry in range(low, high):
                        top = max(top, table[t, sources[entry]] + logs[entry])
                    if summing and top > -np.inf:
                        top += math.log(origins(table, t, sources, logs, signed(low), signed(high), odds))
                if j < states:
                    table[t + 1, j] = top
                else:
                    table[t, j], chances[j] = top, mass
            highest = -np.inf
            for j in range(states):
                table[t + 1, j] = (table[t + 1, j] if moves else first[j]) + scores[t, j]
                highest = max(highest, table[t + 1, j])
            totals[sequence] += highest
            for j in range(states):
                table[t + 1, j] -= max(highest, -1e308)
        if summing and stop > start:
            mass = 0.0
            for j in range(states):
                mass += math.exp(table[stop, j])
            totals[sequence] += math.log(mass)
    return table, totals


@kernel
def _backward(
    table: Floats,
    last: Floats,
    resumes: bool,
    offsets: Integers,
    shares: Floats,
    pointers: Array,
    sources: Array,
    values: Floats,
    logs: Floats,
    posterior: Floats,
    edge: Floats,
    counts: Floats,
) -> None:
    """Hand each node's posterior back to the nodes before it, in proportion to where it came from."""
    states, nodes = len(edge), len(pointers) - 1
    current, before, chances, odds = np.empty(nodes), np.empty(nodes), np.empty(nodes), np.empty(nodes)
    for sequence in range(len(shares)):
        start, stop, share = offsets[sequence], offsets[sequence + 1], shares[sequence]
        for j in range(states):
            before[j] = last[j] if len(last) else math.exp(table[stop, j])
        for t in range(stop - 1, start - 1, -1):
            moves, mass = resumes or t > start, 0.0
            for j in range(states):
                mass += before[j]
            for j in range(nodes):
                current[j], before[j] = before[j] / mass if j < states else 0.0, 0.0
            if moves:
                _exponentiate(table, t, nodes, chances)
            for turn in range(nodes if moves else 0):
                j = turn if turn < states else nodes - 1 - (turn - states)  # junctions last, in reverse
                current[j] = current[j] if j < states else before[j]
                if current[j] > NEGLIGIBLE:
                    low, high = pointers[j], pointers[j + 1]
                    mass = _arriving(chances, sources, values, low, high)
                    trusted = mass > _TRUSTED
                    if not trusted:
                        mass = origins(table, t, sources, logs, signed(low), signed(high), odds)
                    scale = current[j] / mass
                    for entry in range(low, high):
                        flow = scale * (
                            chances[sources[entry]] * values[entry] if trusted else odds[entry - low]
                        )
                        before[sources[entry]] += flow
                        if len(counts):
                            counts[entry] += flow * share
            for j in range(posterior.shape[1]):
                posterior[t, j] = current[j] * share
            for j in range(states if t == start else 0):
                edge[j] += before[j] if moves else current[j] * share


@kernel
def _trace(
    table: Floats,
    states: int,
    last: int,
    resumes: bool,
    offsets: Integers,
    pointers: Array,
    sources: Array,
    logs: Floats,
    path: Integers,
    passed: Integers,
) -> int:
    node = 0
    for sequence in range(len(offsets) - 1):
        start, stop, node = offsets[sequence], offsets[sequence + 1], max(last, 0)
        for j in range(states if last < 0 else 0):
            if table[stop, j] > table[stop, node]:
                node = j
        for t in range(stop - 1, start - 1, -1):
            path[t], passed[t], moving = node, 0, resumes or t > start
            while moving:
                best, low, high, node = -np.inf, pointers[node], pointers[node + 1], 0
                for entry in range(low, high):
                    if table[t, sources[entry]] + logs[entry] > best:
                        best, node = table[t, sources[entry]] + logs[entry], signed(sources[entry])
                moving = node >= states
                passed[t] += moving
    return node
