"""The most likely decision process behind logged episodes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from markova.data.errors import InputError
from markova.data.fitting import Fitting
from markova.data.labels import Labels
from markova.mdp.dynamics import Dynamics, Outcomes, from_outcomes, terminal_values
from markova.mdp.from_table import Roles, action_codes, as_roles, require, shared_codes

_STEP = ("state", "action", "reward", "next", "terminated")


def logged(episodes: Any, names: Mapping[str, str] | None) -> Roles:
    """A log as a table, from any table or from a list of episodes, each a list of steps."""
    if isinstance(episodes, list | tuple) and all(map(_is_episode, episodes)):
        episodes = [step for episode in episodes for step in episode]
    return as_roles(episodes, names, _STEP)


def from_episodes(roles: Roles, states: Any, actions: Any, terminal: Any) -> tuple[Dynamics, bool, Fitting]:
    """Each outcome gets its share of its pair's visits, and its mean reward."""
    steps, labels, action_labels = _steps(roles, states, actions, terminal)
    if not len(steps.state):
        raise InputError("The log has no whole step: a state, an action and the state that followed.")
    pairs, pair = np.unique(steps.state * len(action_labels) + steps.action, return_inverse=True)
    keys = (pair * len(labels) + steps.next) * 2 + steps.terminated
    _, rows, outcome, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    shares = counts / np.bincount(pair)[pair[rows]]
    # Averaging the differences from one of them keeps a constant reward exact.
    rewards = steps.reward[rows] + np.bincount(outcome, steps.reward - steps.reward[rows][outcome]) / counts
    outcomes = Outcomes(*(part[rows] for part in steps))._replace(probability=shares, reward=rewards)
    finals = terminal_values(terminal, labels, np.bincount(steps.state, minlength=len(labels)) == 0)
    fitting = Fitting(float(counts @ np.log(shares)), len(keys), len(rows) - len(pairs))
    return from_outcomes(labels, action_labels, outcomes, finals), roles.pay()[1], fitting


def _steps(roles: Roles, states: Any, actions: Any, terminal: Any) -> tuple[Outcomes, Labels, Labels]:
    """The steps whose outcome is known."""
    explicit = roles.find("next") is not None or roles.find("episode") is None
    codes, labels = shared_codes([roles.column(role) for role in ("state", "next")[: 1 + explicit]], states)
    state, following = codes[0], codes[-1]
    action, action_labels = action_codes(roles.column("action"), actions)
    rewards, terminated = roles.pay()[0].numbers(), roles.flags("terminated")
    require(roles.column("state"), state >= 0, "a state")
    if not explicit:
        episode, clock = roles.column("episode").groups()[0], roles.find("step")
        require(roles.column("episode"), episode >= 0, "the name of an episode")
        order = np.argsort(episode, kind="stable") if clock is None else np.lexsort((clock.times(), episode))
        following, same = np.full(len(state), -1), episode[order[1:]] == episode[order[:-1]]
        following[order[:-1][same]] = state[order[1:][same]]
    last = (following < 0) & (action >= 0)
    if roles.find("terminated") is None and last.any():
        if not isinstance(terminal, bool):
            raise roles.column("action").refuse(
                np.argmax(last),
                "has no next state. Say terminal=True (--ended) if episodes end there, or terminal=False "
                "(--no-ended) if the log was cut off; or add a column 'terminated'.",
            )
        terminated = last & terminal
    require(roles.column("action"), (action >= 0) | (following < 0), "an action")
    known = (action >= 0) & ((following >= 0) | terminated)
    require(roles.pay()[0], np.isfinite(rewards) | ~known, "a finite number", state, labels)
    steps = Outcomes(
        state, action, np.where(last, state, following), np.ones(len(state)), rewards, terminated
    )
    return Outcomes(*(part[known] for part in steps)), labels, action_labels


def _is_episode(item: Any) -> bool:
    return isinstance(item, list | tuple) and all(isinstance(step, list | tuple | Mapping) for step in item)
