"""A decision process as the solvers see it: plain arrays, with a row for each state-action pair."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from markova.data.arrays import Array, Flags, Floats, Integers, Matrix
from markova.data.compiled import kernel


class Choices:
    """The pairs of state s are rows `first[s]` up to `first[s + 1]`, and every state has at least one.

    `matrix` is canonical CSR with 32-bit indices. A row sums to 1 unless its pair `ends`, in which case the
    rest is the chance that the episode is over. Rewards are maximised.
    """

    def __init__(self, first: Integers, matrix: Matrix, rewards: Floats, ends: Flags) -> None:
        self.first = first.astype(np.int32, copy=False)
        self.matrix, self.rewards, self.ends = matrix, rewards, ends
        self.states = len(first) - 1
        offsets, targets = sparse.safely_cast_index_arrays(matrix, np.int32)[::-1]
        self.rows = (offsets, targets, matrix.data)
        self.can_end = bool(ends.any())
        self.longest_row = int(np.diff(offsets).max())
        self.largest_reward = float(max(rewards.max(), -rewards.min()))

    @cached_property
    def owners(self) -> Integers:
        """The state of each pair."""
        return np.repeat(np.arange(self.states, dtype=np.int32), np.diff(self.first))

    def leaks(self) -> Floats:
        """The chance that each pair ends the episode."""
        return np.maximum(1 - self.matrix @ np.ones(self.states), 0) * self.ends

    def paying(self, rewards: Floats) -> "Choices":
        """The same moves with other rewards."""
        return Choices(self.first, self.matrix, rewards, self.ends)

    def following(self, policy: Integers) -> "Choices":
        """Only this pair of each state."""
        first = np.arange(self.states + 1)
        return Choices(first, self.matrix[policy], self.rewards[policy], self.ends[policy])

    def mixed(self, chances: Floats) -> "Choices":
        """One pair a state: the average of its pairs, weighted by their `chances`."""
        weights = sparse.csr_array((chances, np.arange(len(chances), dtype=np.int32), self.first), copy=True)
        weights.eliminate_zeros()
        matrix = weights @ self.matrix
        matrix.sort_indices()
        return Choices(np.arange(self.states + 1), matrix, weights @ self.rewards, weights @ self.ends > 0)

    def merged(self, keep: Flags, nodes: Integers, stops: Floats | None = None) -> tuple["Choices", Integers]:
        """The process on `nodes` (each state's, or -1 for a state that no kept pair touches).

        It has the pairs in `keep` and, for each node whose entry in `stops` is not NaN, one more that pays
        that and ends. Also gives the pair that each new pair came from, which is -1 for a stop.
        """
        count = int(nodes.max()) + 1
        stops = np.full(count, np.nan) if stops is None else stops
        pairs, stopping = np.flatnonzero(keep), np.flatnonzero(~np.isnan(stops))
        owners = np.concatenate([stopping, nodes[self.owners[pairs]]])
        first = starts(owners, count)
        origin = np.concatenate([np.full(len(stopping), -1), pairs], dtype=np.int32)
        origin = origin[np.argsort(owners, kind="stable")]
        del pairs, owners  # the peak comes below
        real = origin >= 0
        rows = self.matrix[origin[real]]
        offsets = rows.indptr[np.append(0, np.cumsum(real))]
        targets = nodes.astype(np.int32)[rows.indices]
        matrix = sparse.csr_array((rows.data, targets, offsets), (len(origin), count))
        matrix.sum_duplicates()
        rewards = self.rewards[origin]
        rewards[~real] = stops[stopping]
        return Choices(first, matrix, rewards, ~real | self.ends[origin]), origin

    def best(self, scores: Floats) -> Integers:
        """The first pair of each state that has the highest score."""
        return best_pairs(self.first, scores)


def starts(groups: Integers, count: int) -> Integers:
    """Where each of `count` groups begins once the items are sorted by group, and where the last ends."""
    return np.append(0, np.cumsum(np.bincount(groups, minlength=count))).astype(np.int32)


@kernel
def sources(offsets: Integers, targets: Integers, states: int) -> tuple[Array, Array]:
    """For each state, the rows that lead to it, each once: offsets and rows, as in CSR."""
    rows = len(offsets) - 1
    last = np.full(states, -1, np.int32)
    bounds = np.zeros(states + 2, np.int32)
    for row in range(rows):
        for entry in range(np.uint32(offsets[row]), np.uint32(offsets[row + 1])):
            target = np.uint32(targets[entry])
            bounds[target + 2] += last[target] != row
            last[target] = row
    for state in range(states):
        bounds[state + 2] += bounds[state + 1]
        last[state] = -1
    found = np.empty(bounds[-1], np.int32)
    for row in range(rows):
        for entry in range(np.uint32(offsets[row]), np.uint32(offsets[row + 1])):
            target = np.uint32(targets[entry])
            if last[target] != row:
                last[target] = row
                found[np.uint32(bounds[target + 1])] = row
                bounds[target + 1] += 1
    return bounds[:-1], found


@kernel
def best_pairs(first: Integers, scores: Floats) -> Integers:
    """The first pair of each state that has the highest score."""
    best = np.empty(len(first) - 1, np.int32)
    for state in range(len(best)):
        chosen: Any = np.uint32(first[state])
        highest = -np.inf
        for pair in range(chosen, np.uint32(first[state + 1])):
            chosen, highest = pair if scores[pair] > highest else chosen, max(highest, scores[pair])
        best[state] = chosen
    return best
