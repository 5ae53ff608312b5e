"""The beliefs of many episodes at once, a row each: dense in a small model, and sparse otherwise."""

import numpy as np
from scipy import sparse

from markova.data.arrays import Floats, Integers, Matrix
from markova.data.matrices import divide_rows, row_sums
from markova.pomdp.policy import Policy
from markova.pomdp.task import Task

_SMALL = 50_000  # cells of a model's tables, spelled out


class SparseTracker:
    """`first` has the belief at each root, and an episode takes about `width` numbers."""

    def __init__(self, task: Task) -> None:
        self._task, self.first = task, divide_rows(task.roots, row_sums(task.roots))
        signals = (task.of_action(task.signals, action).indices for action in range(len(task.rewards)))
        self.width = int(max(np.diff(task.roots.indptr).max(), *(np.bincount(own).max() for own in signals)))

    def actions(self, policy: Policy, beliefs: Matrix) -> Integers:
        """The policy's action at each belief."""
        return policy.actions[policy.best_of_each(beliefs)[0]]

    def following(self, beliefs: Matrix, actions: Integers, signals: Integers) -> Matrix:
        """Bayes' rule for each belief, with its own action and signal."""
        return following(self._task, beliefs, actions, signals)


class DenseTracker(SparseTracker):
    """The same, without the cost of setting up sparse matrices at every step."""

    def __init__(self, task: Task, vectors: int) -> None:
        super().__init__(task)
        shape = len(task.rewards), task.size, -1
        self.first, self.width = self.first.toarray(), max(vectors, task.transitions.shape[0])
        self._moves = np.hstack(list(task.transitions.toarray().reshape(shape)))
        self._signals = task.signals.toarray().reshape(shape)
        self._policy: Policy | None = None

    def actions(self, policy: Policy, beliefs: Floats) -> Integers:
        if policy is not self._policy:  # 0 times -inf would be NaN
            self._policy, self._vectors = policy, np.maximum(list(policy.rows()), -1e300).T
        return policy.actions[(beliefs @ self._vectors).argmax(axis=1)]

    def following(self, beliefs: Floats, actions: Integers, signals: Integers) -> Floats:
        moved = (beliefs @ self._moves).reshape(len(beliefs), len(self._signals), -1)
        joint = moved[np.arange(len(beliefs)), actions] * self._signals[actions, :, signals]
        return joint / joint.sum(axis=1, keepdims=True).clip(np.finfo(float).tiny)


def tracker_of(task: Task, vectors: int) -> SparseTracker:
    """The quicker tracker, for policies of at most so many vectors."""
    cells = task.transitions.shape[0] * max(task.size, task.signals.shape[1])
    return (
        DenseTracker(task, vectors)
        if max(cells, vectors * task.size // 20) <= _SMALL
        else SparseTracker(task)
    )


def following(task: Task, beliefs: Matrix, actions: Integers, signals: Integers) -> Matrix:
    """Bayes' rule for each row of a CSR matrix, with its own action and signal."""
    offsets = actions * task.size
    shifted = beliefs.indices + np.repeat(offsets, np.diff(beliefs.indptr))
    shape = len(actions), task.transitions.shape[0]
    joint = sparse.csr_array((beliefs.data, shifted, beliefs.indptr), shape) @ task.transitions
    lengths = np.diff(joint.indptr)
    joint.data *= task.signals[joint.indices + np.repeat(offsets, lengths), np.repeat(signals, lengths)]
    joint.eliminate_zeros()
    return divide_rows(joint, row_sums(joint))
