"""Which actions each state has."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from markova.data.arrays import Array, Flags, Integers
from markova.data.errors import quoted
from markova.data.labels import Labels
from markova.data.matrices import check_dense_size

STOP = -1  # the action of the one pair that a terminal state has


@dataclass(frozen=True, eq=False)
class Pairs:
    """State s has the state-action pairs `first[s]` up to `first[s + 1]`, in the order of their actions."""

    states: Labels
    actions: Labels
    first: Integers
    pair_actions: Integers

    @staticmethod
    def every(states: Labels, actions: Labels) -> "Pairs":
        """Each action in each state."""
        first = np.arange(len(states) + 1, dtype=np.int32) * len(actions)
        return Pairs(states, actions, first, np.tile(np.arange(len(actions), dtype=np.int32), len(states)))

    @cached_property
    def terminal(self) -> Flags:
        """Which states are terminal."""
        return self.pair_actions[self.first[:-1]] == STOP

    @property
    def owners(self) -> Integers:
        """The state of each pair."""
        return np.repeat(np.arange(len(self.states)), np.diff(self.first))

    @property
    def keys(self) -> Integers:
        """A rising number for each pair."""
        return self.owners * (len(self.actions) + 1) + self.pair_actions + 1

    def find(self, states: Integers, actions: Integers) -> Integers:
        """The pair of each state and action, or -1. A terminal state takes any action."""
        keys, width = self.keys, len(self.actions) + 1
        wanted = states * width + np.where(self.terminal[states], 0, actions + 1)
        places = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        return np.where(keys[places] == wanted, places, -1)

    def taken(self, pairs: Integers) -> Array:
        """The action of each of these pairs, as labels. A terminal state shows the first action."""
        return self.actions.take(np.maximum(self.pair_actions[pairs], 0))

    def shown(self, pairs: Integers) -> list[Any]:
        """The same as a list, with None for a terminal state."""
        return [None if action == STOP else self.actions[action] for action in self.pair_actions[pairs]]

    def describe(self, pair: Any) -> str:
        """A pair, for a message."""
        state = f"state {quoted(self.states[np.searchsorted(self.first, pair, side='right') - 1])}"
        action = self.pair_actions[pair]
        return state if action == STOP else f"action {quoted(self.actions[action])} in {state}"

    def by_action(self, values: Array, missing: Any) -> Array:
        """A number a pair as a table of states by actions. A terminal state has its own in every column."""
        check_dense_size(len(self.states), len(self.actions), "A number for each state and action")
        table = np.full((len(self.states), len(self.actions)), missing)
        table[self.owners, self.pair_actions] = values
        table[self.terminal] = values[self.first[:-1][self.terminal], None]
        return table
