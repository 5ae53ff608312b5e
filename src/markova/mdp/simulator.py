"""Episodes of an MDP, in compiled code."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from markova.data.arrays import Array, Flags, Floats, Integers
from markova.data.compiled import kernel
from markova.engines.draws import Alias, alias_tables, draw
from markova.mdp.dynamics import Dynamics
from markova.mdp.pairs import Pairs

CHUNK = 2**20  # steps between chances to press Ctrl-C


class Simulator(NamedTuple):
    """An outcome ends the episode as it reaches a terminal state, whose discounted value joins its reward.

    A terminal state itself has one outcome, which pays its value and ends.
    """

    outcomes: sparse.csr_array  # pairs by next states, with an entry for each outcome
    rewards: Floats
    ends: Flags
    start: Floats

    @classmethod
    def of(cls, dynamics: Dynamics, discount: float, start: Floats) -> "Simulator":
        """The simulator of these dynamics."""
        rows, terminal = dynamics.outcomes(), dynamics.terminal
        finals, stops = dynamics.rewards[dynamics.first[:-1]] * terminal, np.flatnonzero(terminal)
        at = dynamics.offsets[dynamics.first[stops]]
        offsets = np.append(0, np.cumsum(np.maximum(np.diff(dynamics.offsets), 1))).astype(np.int32)
        parts = np.insert(rows.probability, at, 1), np.insert(rows.next, at, stops), offsets
        rewards = rows.reward + discount * finals[rows.next] * ~rows.terminated
        return cls(
            sparse.csr_array(parts, (len(dynamics.rewards), len(terminal))),
            np.insert(rewards, at, finals[stops]),
            np.insert(rows.terminated | terminal[rows.next], at, True),
            start,
        )

    def tables(self) -> tuple[Array, Array, Array, Array, Integers, Floats, Flags]:
        """Alias tables of the start and of the outcomes, and each outcome's state, pay and end."""
        outcomes = alias_tables(self.outcomes, entries=True)
        return *alias_tables(self.start[None]), *outcomes, self.outcomes.indices, self.rewards, self.ends


class Steps(NamedTuple):
    """Whole episodes, end to end. Episode e has the steps `offsets[e]` up to `offsets[e + 1]`."""

    offsets: Integers
    states: Integers
    pairs: Integers
    rewards: Floats
    next: Integers
    terminated: Flags


def policy_tables(pairs: Pairs, chances: Floats) -> Alias:
    """Tables that draw a pair for each state."""
    count = len(chances)
    matrix = sparse.csr_array((chances, np.arange(count), pairs.first), (len(pairs.states), count), copy=True)
    matrix.eliminate_zeros()
    return alias_tables(matrix)


def schedule_tables(schedule: Integers) -> Alias:
    """Tables that give the pair for each step and state, in that order."""
    return alias_tables(
        sparse.csr_array((np.ones(schedule.size), schedule.ravel(), np.arange(schedule.size + 1)))
    )


def rollouts(
    simulator: Simulator, policy: Alias, episodes: int, steps: int, stream: Array
) -> Iterator[Steps]:
    """Episodes of at most so many `steps`, some at a time."""
    tables, states = simulator.tables(), len(simulator.start)
    stride = states if len(policy.starts) - 1 > states else 0
    while episodes:
        room = min(episodes * steps, CHUNK + steps)
        offsets = np.zeros(min(episodes, room) + 1, np.int64)
        parts: Any = [np.empty(room, kind) for kind in (np.int64, np.int64, np.float64, np.int64, np.bool_)]
        done = _roll(*tables, *policy, stride, steps, stream, offsets, *parts)
        episodes -= done
        yield Steps(offsets[: done + 1], *(part[: offsets[done]] for part in parts))


@kernel(borrow=True)
def _roll(
    start_rows: Array,
    start_slots: Array,
    outcome_rows: Array,
    outcome_slots: Array,
    targets: Integers,
    payoffs: Floats,
    ends: Flags,
    policy_rows: Array,
    policy_slots: Array,
    stride: int,
    steps: int,
    stream: Array,
    offsets: Integers,
    states: Integers,
    pairs: Integers,
    rewards: Floats,
    following: Integers,
    terminated: Flags,
) -> int:
    """Record episodes while there is room for a longest one, and say how many."""
    at = done = 0
    while done + 1 < len(offsets) and at + steps <= len(states):
        state = draw(start_rows, start_slots, 0, stream)
        for step in range(steps):
            pair = draw(policy_rows, policy_slots, step * stride + state, stream)
            outcome = draw(outcome_rows, outcome_slots, pair, stream)
            states[at], pairs[at], rewards[at], terminated[at] = state, pair, payoffs[outcome], ends[outcome]
            following[at] = state = targets[outcome]
            at += 1
            if ends[outcome]:
                break
        done += 1
        offsets[done] = at
    return done
