"""A policy as alpha vectors: in a belief, take the action of the vector with the largest product."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from markova.data.arrays import Floats, Integers, Matrix
from markova.pomdp.task import Task

_BATCH = 2**21  # products held at once


class Group(NamedTuple):
    """Vectors that are spelled out for the same states."""

    states: Integers
    values: Floats  # a row a vector
    actions: Integers


class Policy:
    """Outside its group's states a vector has the value `floor`, which no policy can fall below."""

    def __init__(self, groups: Sequence[Group], size: int, floor: float = -np.inf) -> None:
        self.groups, self.size, self.floor = groups, size, floor
        self.actions = np.concatenate([group.actions for group in groups])
        self._firsts = np.cumsum([0, *(len(group.actions) for group in groups)])
        self._members = np.concatenate([group.states for group in groups])
        self._cuts = np.cumsum([0, *(len(group.states) for group in groups[:-1])])
        self._finite = [bool(np.isfinite(group.values).all()) for group in groups]

    @classmethod
    def dense(cls, values: Floats, actions: Integers | None = None) -> "Policy":
        """From whole vectors, by default one for each action."""
        size = values.shape[1]
        return cls(
            [Group(np.arange(size), values, np.arange(len(values)) if actions is None else actions)], size
        )

    def __len__(self) -> int:
        return len(self.actions)

    def without_beaten(self) -> "Policy":
        """Without the whole vectors that another matches in every state, if they are few."""
        whole = [group for group in self.groups if len(group.states) == self.size]
        groups = [group for group in self.groups if len(group.states) < self.size]
        if sum(group.values.size for group in whole) > _BATCH // 64:
            return self
        values = np.vstack([group.values[:, np.argsort(group.states)] for group in whole])
        if len(values) * values.size > _BATCH:
            return self
        covers = (values[:, None] >= values).all(axis=2)
        kept = ~(covers & (~covers.T | np.triu(covers, 1))).any(axis=0)  # of equal ones, the first stays
        actions = np.concatenate([group.actions for group in whole])
        return Policy(
            [*groups, Group(np.arange(self.size), values[kept], actions[kept])], self.size, self.floor
        )

    def rows(self) -> Iterator[Floats]:
        """Each vector, spelled out for all states."""
        for group in self.groups:
            for values in group.values:
                row = np.full(self.size, self.floor)
                row[group.states] = values
                yield row

    def best(self, belief: Floats) -> tuple[int, float]:
        """The best vector for one belief, and its value."""
        found, support = (0, -np.inf), np.count_nonzero(belief)
        for group in self._touched(belief > 0):
            part = belief[self.groups[group].states]
            lost = 0.0 if np.count_nonzero(part) == support else self.floor * max(1 - part.sum(), 1e-16)
            scores = self._scores(group, part[None])[0]
            if (value := float(scores.max() + lost)) > found[1]:
                found = int(self._firsts[group] + scores.argmax()), value
        return found

    def best_of_each(self, beliefs: Matrix) -> tuple[Integers, Floats]:
        """The same for each row of a CSR matrix. Rows need not sum to 1."""
        chosen, values = np.zeros(beliefs.shape[0], np.int64), np.full(beliefs.shape[0], -np.inf)
        supports, masses = np.diff(beliefs.indptr), beliefs.sum(axis=1)
        columns = beliefs.tocsc()
        touched, columns = self._touched(np.diff(columns.indptr) > 0), columns[:, self._members]
        for group in touched:
            width = len(self.groups[group].states)
            starts = columns.indptr[self._cuts[group] :][: width + 1]
            own, states = slice(starts[0], starts[-1]), np.repeat(np.arange(width), np.diff(starts))
            rows, places, inside = np.unique(columns.indices[own], return_inverse=True, return_counts=True)
            scores, tops, held = self._best_in(group, columns.data[own], places, states, len(rows))
            outside = np.maximum(masses[rows] - held, 1e-16)
            scores += np.where(inside < supports[rows], self.floor, 0) * outside
            better = scores > values[rows]
            chosen[rows[better]], values[rows[better]] = self._firsts[group] + tops[better], scores[better]
        return chosen, values

    def straddles(self, belief: Floats) -> bool:
        """Whether a belief lies across groups, so that their vectors say little of it."""
        parts = [self.groups[group].states for group in self._touched(belief > 0)]
        inside = [np.count_nonzero(belief[states]) for states in parts if len(states) < self.size]
        return bool(inside and max(inside) < np.count_nonzero(belief))

    def _touched(self, held: np.typing.NDArray[np.bool_]) -> list[int]:
        return np.flatnonzero(np.logical_or.reduceat(held[self._members], self._cuts)).tolist()

    def _best_in(
        self, group: int, chances: Floats, rows: Integers, states: Integers, count: int
    ) -> tuple[Floats, Integers, Floats]:
        """For `count` beliefs, given as entries: the best score, its vector, and the probability held."""
        shape, found = self.groups[group].values.shape, []
        length = max(1, _BATCH // max(shape))
        for first in range(0, count, length):
            own = slice(None) if count <= length else (rows >= first) & (rows < first + length)
            block = np.zeros((min(length, count - first), shape[1]))
            block[rows[own] - first, states[own]] = chances[own]
            scores = self._scores(group, block)
            tops = scores.argmax(axis=1)
            found.append((scores[np.arange(len(tops)), tops], tops, block.sum(axis=1)))
        best, tops, held = map(np.concatenate, zip(*found, strict=True))
        return best, tops, held

    def _scores(self, group: int, beliefs: Floats) -> Floats:
        values = self.groups[group].values
        if self._finite[group]:
            return beliefs @ values.T
        ruin = np.isinf(values)  # at discount 1; 0 times -inf must count as 0
        return np.where(beliefs @ ruin.T > 0, -np.inf, beliefs @ np.where(ruin, 0, values).T)


def look_ahead(task: Task, policy: Policy | None, belief: Floats) -> Floats:
    """The value of each action in a belief, with `policy` after it, or nothing."""
    values = task.rewards @ belief
    if policy is None:
        return values
    for action in range(len(values)):
        reached = belief @ task.of_action(task.transitions, action)
        joint = (task.of_action(task.signals, action).T * reached).tocsr()
        joint.eliminate_zeros()
        values[action] += task.discount * policy.best_of_each(joint[np.diff(joint.indptr) > 0])[1].sum()
    return values


class Found(NamedTuple):
    """What a solver returns. All values are rewards."""

    policies: list[Policy]  # one, or one for each step of a horizon
    lower: float
    upper: float
    method: str
    stopped: str
