"""An MDP as a Gymnasium environment. This is the only module that imports Gymnasium."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from markova.data.errors import InputError, extra, quoted
from markova.mdp.pairs import Pairs
from markova.mdp.simulator import Simulator

if TYPE_CHECKING:
    import gymnasium
else:
    gymnasium = extra("gymnasium", "gymnasium")


class Environment(gymnasium.Env[int, int]):
    """Observations and actions are positions in `mdp.states` and `mdp.actions`, and costs are paid as losses.

    `info` holds the `state`'s label and its `action_mask`. An action that the state does not allow acts as
    the first that it does, so an agent that ignores the mask meets the same optimum.
    """

    def __init__(
        self, pairs: Pairs, simulator: Simulator, costs: bool, render_mode: str | None = None
    ) -> None:
        self.observation_space: Any = gymnasium.spaces.Discrete(len(pairs.states))
        self.action_space: Any = gymnasium.spaces.Discrete(len(pairs.actions))
        self.initial_state_distrib = simulator.start
        self.render_mode = render_mode
        self._labels, self._simulator = pairs.states, simulator
        self._rewards = 0.0 - simulator.rewards if costs else simulator.rewards
        table = pairs.by_action(np.arange(len(pairs.pair_actions)), -1)
        self._masks = (table >= 0).astype(np.int8)
        self._pairs = np.where(table >= 0, table, pairs.first[:-1, None])
        self._starts = np.cumsum(simulator.start)
        self._state: int | None = None

    @cached_property
    def P(self) -> dict[int, dict[int, list[tuple[float, int, float, bool]]]]:
        """`P[state][action]` lists (probability, next state, reward, terminated), as in Gymnasium's own."""
        outcomes = self._simulator.outcomes
        parts = (outcomes.data, outcomes.indices, self._rewards, self._simulator.ends)
        rows, offsets = list(zip(*(part.tolist() for part in parts), strict=True)), outcomes.indptr
        return {
            state: {action: rows[offsets[pair] : offsets[pair + 1]] for action, pair in enumerate(pairs)}
            for state, pairs in enumerate(self._pairs)
        }

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        """Begin an episode at a draw from the model's start."""
        super().reset(seed=seed)
        return self._arrive(self._draw(self._starts))

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        """Take an action."""
        if self._state is None:
            raise gymnasium.error.ResetNeeded("Call reset before step.")
        if not self.action_space.contains(action):
            raise InputError(
                f"An action is a position from 0 to {self.action_space.n - 1}, not {quoted(action)}."
            )
        outcomes, pair = self._simulator.outcomes, self._pairs[self._state, action]
        start, stop = outcomes.indptr[pair : pair + 2]
        outcome = start + self._draw(outcomes.data[start:stop].cumsum())
        state, info = self._arrive(int(outcomes.indices[outcome]))
        return state, float(self._rewards[outcome]), bool(self._simulator.ends[outcome]), False, info

    def _draw(self, sums: Any) -> int:
        return int(sums.searchsorted(self.np_random.random() * sums[-1], side="right"))

    def _arrive(self, state: int) -> tuple[int, dict[str, Any]]:
        self._state = state
        return state, {"state": self._labels[state], "action_mask": self._masks[state].copy()}


def make(pairs: Pairs, simulator: Simulator, costs: bool, steps: int | None) -> Any:
    """The environment with a spec, so that Gymnasium can make more of it, and a time limit if `steps`."""

    def create(render_mode: str | None = None) -> Environment:
        return Environment(pairs, simulator, costs, render_mode)

    env = create()
    env.spec = gymnasium.envs.registration.EnvSpec("markova/MDP-v0", create)  # type: ignore[arg-type]
    return env if steps is None else gymnasium.wrappers.TimeLimit(env, steps)
