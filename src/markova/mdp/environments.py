"""Gymnasium environments, read as models or stepped one action at a time. Only their interface is used."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from markova.data.arrays import Array, Floats
from markova.data.errors import InputError, quoted
from markova.data.labels import Labels
from markova.engines.draws import Alias, bits, draw
from markova.mdp.dynamics import Dynamics, Outcomes, from_outcomes
from markova.mdp.grid import Grid
from markova.mdp.pairs import Pairs
from markova.mdp.simulator import Steps

MOST_PAIRS = 10_000_000
# The classes whose `step` passes on what the environment does.
_HARMLESS = {"Wrapper", "TimeLimit", "OrderEnforcing", "PassiveEnvChecker", "RecordEpisodeStatistics"}
_HARMLESS |= {"RecordVideo", "RenderCollection", "HumanRendering"}


def pairs_of(env: Any) -> Pairs:
    """The states and actions of an environment: its own numbers, or tuples of them."""
    if not hasattr(env, "observation_space"):
        raise InputError(f"Expected a Gymnasium environment, as from gymnasium.make, not {quoted(env)}.")
    states, actions = _labels(env.observation_space, "observation"), _labels(env.action_space, "action")
    _check_size(len(states) * len(actions))
    return Pairs.every(states, actions)


def from_environment(env: Any) -> tuple[Dynamics, Floats | None, Grid | None]:
    """The dynamics in the table `P` of a toy-text environment, its start, and its map if it is a grid."""
    pairs, core = pairs_of(env), env.unwrapped
    if wrapper := _rewriting(env):
        raise InputError(
            f"{wrapper} may change what the environment's table of transitions says. Pass env.unwrapped, or "
            "learn from the wrapped environment with mk.mdp.q_learning."
        )
    if not hasattr(core, "P") or getattr(core, "fickle_passenger", False):
        raise InputError(
            f"{type(core).__name__} has no full table P of its transitions. Learn from it with "
            "mk.mdp.q_learning, or log episodes for MDP.fit."
        )
    states, actions, rows = pairs.states, pairs.actions, []
    for (s, state), (a, action) in product(enumerate(states), enumerate(actions)):
        try:
            rows += [(s, a, states.index(to), p, r, end) for p, to, r, end in core.P[state][action]]
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(
                f"P[{quoted(state)}][{quoted(action)}] must list (probability, next state, reward, "
                f"terminated): {error}"
            ) from None
    table = np.array(rows, np.float64).reshape(-1, 6).T
    outcomes = Outcomes(*table[:3].astype(np.int64), table[3], table[4], table[5] != 0)  # type: ignore[call-arg]
    idle = outcomes.terminated & (outcomes.next == outcomes.state) & (outcomes.reward == 0)
    busy, listed = (np.bincount(outcomes.state, weights, len(states)) > 0 for weights in (~idle, None))
    dynamics = from_outcomes(states, actions, outcomes, np.where(listed & ~busy, 0.0, np.nan))
    return dynamics, getattr(core, "initial_state_distrib", None), grid_of(env, pairs)


class Stepper:
    """An environment by positions. It is seeded once, from `stream`."""

    def __init__(self, env: Any, stream: Array) -> None:
        self.pairs, self._env = pairs_of(env), env
        self._places = {state: place for place, state in enumerate(self.pairs.states)}
        self._actions = list(self.pairs.actions)
        if hasattr(env.action_space, "nvec"):
            self._actions = [np.array(action, env.action_space.dtype) for action in self._actions]
        self._seed: int | None = int(bits(stream))

    def reset(self) -> int:
        """Begin an episode."""
        observation, self._seed = self._env.reset(seed=self._seed)[0], None
        return self._place(observation)

    def step(self, pair: int) -> tuple[int, float, bool, bool]:
        """The next state, the reward, and whether the episode has ended or was cut short."""
        observation, reward, terminated, truncated, _ = self._env.step(
            self._actions[pair % len(self._actions)]
        )
        if not math.isfinite(reward):
            raise InputError(f"The environment paid {reward} for {self.pairs.describe(pair)}.")
        return self._place(observation), float(reward), bool(terminated), bool(truncated)

    def rollouts(self, policy: Alias, episodes: int, steps: int, stream: Array) -> Iterator[Steps]:
        """Episodes of at most so many `steps`, one at a time."""
        for _ in range(episodes):
            state, rows = self.reset(), []
            for _ in range(steps):
                pair = draw(*policy, state, stream)
                following, reward, terminated, truncated = self.step(pair)
                rows.append((state, pair, reward, following, terminated))
                state = following
                if terminated or truncated:
                    break
            yield Steps(np.array([0, len(rows)]), *map(np.array, zip(*rows, strict=True)))

    def _place(self, observation: Any) -> int:
        if isinstance(observation, np.ndarray):
            observation = tuple(observation.ravel().tolist()) if observation.ndim else observation.item()
        if observation not in self._places:
            raise InputError(
                f"The environment gave {quoted(observation)}, which is outside its observation space."
            )
        return self._places[observation]


def _labels(space: Any, noun: str) -> Labels:
    kinds = {kind.__name__ for kind in type(space).__mro__}
    if "Discrete" in kinds:
        _check_size(int(space.n))
        return Labels(np.arange(space.n) + int(space.start))
    if "Tuple" in kinds:
        axes: list[Any] = [_labels(part, noun) for part in space.spaces]
    elif "MultiDiscrete" in kinds and space.nvec.ndim == 1:
        axes = [range(int(start), int(start + n)) for start, n in zip(space.start, space.nvec, strict=True)]
    else:
        raise InputError(
            f"The {noun} space must be discrete, not {quoted(space)}. Cut it into bins with a wrapper."
        )
    _check_size(math.prod(map(len, axes)))
    return Labels(list(product(*axes)))


def _check_size(pairs: int) -> None:
    if pairs > MOST_PAIRS:
        raise InputError(
            f"The environment has {pairs:,} state-action pairs or more; the limit is {MOST_PAIRS:,}."
        )


def _rewriting(env: Any) -> str:
    """The name of a wrapper that may change observations, actions or rewards, if there is one."""
    while hasattr(env, "unwrapped") and env is not env.unwrapped:
        if type(env).step.__qualname__.partition(".")[0] not in _HARMLESS:
            return type(env).__name__
        env = env.env
    return ""


def grid_of(env: Any, pairs: Pairs) -> Grid | None:
    """The map of Gymnasium's own grid worlds."""
    core, cells = getattr(env, "unwrapped", env), np.arange(len(pairs.states), dtype=np.int32)
    match "" if _rewriting(env) else type(core).__name__:
        case "FrozenLakeEnv":
            return Grid(cells.reshape(core.desc.shape), "←↓→↑")
        case "CliffWalkingEnv":
            return Grid(cells.reshape(core.shape), "↑→↓←")
    return None
