"""The most likely decision process behind logged episodes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from markova.data.arrays import Integers
from markova.data.errors import InputError
from markova.data.fitting import Fitting
from markova.data.labels import Labels
from markova.mdp.dynamics import Outcomes, from_outcomes, terminal_values
from markova.mdp.problem import Problem
from markova.mdp.roles import Roles, action_codes, as_roles, require, shared_codes

_STEP = ("state", "action", "reward", "next", "terminated")


def logged(episodes: Any, names: Mapping[str, str] | None) -> Roles:
    """A log as a table, from any table or from a list of episodes, each a list of steps."""
    if not isinstance(episodes, list | tuple) or not all(map(_is_episode, episodes)):
        return as_roles(episodes, names, _STEP)
    roles = as_roles([step for episode in episodes for step in episode], names, _STEP)
    if roles.find("episode") is not None:
        return roles
    numbers = np.repeat(np.arange(len(episodes)), [len(episode) for episode in episodes])
    columns = (*roles.table.columns, replace(roles.table.columns[0], name="episode", cells=numbers))
    return roles._replace(table=replace(roles.table, columns=columns))


def from_episodes(
    roles: Roles, discount: Any, states: Any, actions: Any, terminal: Any, start: Any
) -> Problem:
    """Each outcome gets its share of its pair's visits, and its mean reward."""
    steps, labels, action_labels, firsts = _steps(roles, states, actions, terminal)
    if start is None and len(firsts):
        start = np.bincount(firsts, minlength=len(labels)) / len(firsts)
    if not len(steps.state):
        raise InputError("The log has no whole step: a state, an action and the state that followed.")
    pairs, pair = np.unique(steps.state * len(action_labels) + steps.action, return_inverse=True)
    keys = (pair * len(labels) + steps.next) * 2 + steps.terminated
    _, rows, outcome, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    shares = counts / np.bincount(pair)[pair[rows]]
    # Averaging the differences from one of them keeps a constant reward exact.
    rewards = steps.reward[rows] + np.bincount(outcome, steps.reward - steps.reward[rows][outcome]) / counts
    outcomes = steps.take(rows)._replace(probability=shares, reward=rewards)
    finals = terminal_values(terminal, labels, np.bincount(steps.state, minlength=len(labels)) == 0)
    fitting = Fitting(float(counts @ np.log(shares)), len(keys), len(rows) - len(pairs))
    dynamics = from_outcomes(labels, action_labels, outcomes, finals)
    return Problem(dynamics, discount, roles.pay()[1], start, None, fitting)


def _steps(
    roles: Roles, states: Any, actions: Any, terminal: Any
) -> tuple[Outcomes, Labels, Labels, Integers]:
    """The steps whose outcome is known, the states, the actions, and the first state of each episode."""
    explicit = roles.find("next") is not None or roles.find("episode") is None
    codes, labels = shared_codes([roles.column(role) for role in ("state", "next")[: 1 + explicit]], states)
    state, following = codes[0], codes[-1]
    action, action_labels = action_codes(roles.column("action"), actions)
    rewards, terminated = roles.pay()[0].numbers(), roles.flags("terminated")
    require(roles.column("state"), state >= 0, "a state")
    firsts = state[:0]
    if (episodes := roles.find("episode")) is not None:
        episode, clock = episodes.groups()[0], roles.find("step")
        require(episodes, episode >= 0, "the name of an episode")
        order = np.argsort(episode, kind="stable") if clock is None else np.lexsort((clock.times(), episode))
        same = episode[order[1:]] == episode[order[:-1]]
        firsts = state[order[np.append(True, ~same)]]
        if not explicit:
            following = np.full(len(state), -1)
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
    return steps.take(known), labels, action_labels, firsts


def _is_episode(item: Any) -> bool:
    return isinstance(item, list | tuple) and all(isinstance(step, list | tuple | Mapping) for step in item)
