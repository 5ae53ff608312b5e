"""A POMDP as the solvers see it: rewards to maximise, and one signal for all that is seen in a step."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from markova.data.arrays import Array, Flags, Floats, Integers, Matrix

wide: Any = np.int64  # in a kernel, so that products cannot overflow and no call compiles twice


class Rows(NamedTuple):
    """A CSR matrix for kernels. Unsigned indices spare each access the test for a negative one."""

    starts: Array
    columns: Array
    entries: Floats

    @classmethod
    def of(cls, matrix: Matrix) -> "Rows":
        """The arrays of a CSR matrix."""
        return cls(matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32), matrix.data.copy())


@dataclass(frozen=True, eq=False)
class Task:
    """With S states, row a * S + s of a matrix belongs to action a and state s."""

    transitions: Matrix
    signals: Matrix  # by action and the state reached
    rewards: Floats  # actions by states
    discount: float
    roots: Matrix  # a row for each belief that the agent may begin with, times its probability

    @property
    def size(self) -> int:
        """The number of states."""
        return self.rewards.shape[1]

    def of_action(self, matrix: Matrix, action: int) -> Matrix:
        """One action's rows of the transitions or the signals."""
        return matrix[action * self.size : (action + 1) * self.size]

    def renumbered(self, order: Integers) -> "Task":
        """The same task with state `order[i]` in place i."""
        rows = np.add.outer(np.arange(len(self.rewards)) * self.size, order).ravel()
        rewards = np.ascontiguousarray(self.rewards[:, order])
        return Task(
            self.transitions[rows][:, order], self.signals[rows], rewards, self.discount, self.roots[:, order]
        )

    def unrolled(self, horizon: int) -> "Task":
        """The task with the step in its state, t * S + s, and in its signal. A last layer pays nothing."""
        actions, layers = range(len(self.rewards)), horizon + 1
        onward = sparse.eye_array(layers, k=1)
        rest = sparse.diags_array((np.arange(layers * self.size) >= horizon * self.size).astype(float))
        moves = [sparse.kron(onward, self.of_action(self.transitions, a), "csr") + rest for a in actions]
        signals = [
            sparse.kron(sparse.eye_array(layers), self.of_action(self.signals, a), "csr") for a in actions
        ]
        rewards = np.hstack([np.tile(self.rewards, horizon), np.zeros_like(self.rewards)])
        roots = sparse.hstack(
            [self.roots, sparse.csr_array((self.roots.shape[0], horizon * self.size))], "csr"
        )
        return Task(sparse.vstack(moves, "csr"), sparse.vstack(signals, "csr"), rewards, self.discount, roots)

    def ended(self) -> Flags:
        """The states that no action leaves and where none pays."""
        rows = self.transitions
        stays = rows.indices[rows.indptr[:-1]] == np.arange(rows.shape[0]) % self.size
        idle = stays & (np.diff(rows.indptr) == 1) & (self.rewards.ravel() == 0)
        return idle.reshape(self.rewards.shape).all(axis=0)

    def floor(self, steps: float = np.inf) -> float:
        """What no policy can fall below in so many steps."""
        worst = float(self.rewards.min())
        if self.discount == 1:
            return worst * steps if worst < 0 else 0.0
        return worst * (1 - self.discount**steps) / (1 - self.discount)

    def at_start(self, vectors: Floats) -> float:
        """The mean over the first beliefs of the best of these vectors, which are rows."""
        return float((self.roots @ vectors.T).max(axis=1).sum())


def spread(matrix: Matrix, rows: Integers) -> tuple[Integers, Integers]:
    """For each entry in these rows of a CSR matrix: which of `rows` it is in, and its place in the matrix."""
    firsts: Any = matrix.indptr[rows].astype(np.int64)
    lengths = matrix.indptr[rows + 1] - firsts
    owners = np.repeat(np.arange(len(rows)), lengths)
    return owners, np.arange(len(owners)) + (firsts - np.cumsum(lengths) + lengths)[owners]
