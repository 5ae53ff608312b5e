"""A policy in any accepted form, as the chance of each state-action pair."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from markova.data.arrays import Array, Floats, Integers, is_frame, library, untensored
from markova.data.encoding import encode, recode
from markova.data.errors import InputError, quoted
from markova.data.labels import Labels, is_missing
from markova.data.matrices import stochastic
from markova.mdp.from_arrays import depth, state_action_table
from markova.mdp.pairs import STOP, Pairs


def as_chances(policy: Any, pairs: Pairs) -> Floats:
    """The chance that each pair is taken in its state."""
    states, actions = pairs.states, pairs.actions
    policy = untensored(_actions_of(policy, states))
    if policy in actions:
        policy = [policy] * len(states)
    elif isinstance(policy, str):
        if policy != "random":
            raise InputError(f'{actions.unknown(policy, "action")} "random" picks among them evenly.')
        return 1 / np.diff(pairs.first)[pairs.owners]
    elif callable(policy):
        policy = {
            state: policy(state) for state, ends in zip(states, pairs.terminal, strict=True) if not ends
        }
    elif library(policy) == "pandas" and not is_frame(policy):
        policy = dict(policy.items())
    if isinstance(policy, Mapping):
        if any(isinstance(choice, Mapping) for choice in policy.values()):
            rows = {state: row if isinstance(row, Mapping) else {row: 1} for state, row in policy.items()}
            return _from_table(rows, pairs)
        by_state = [None] * len(states)
        for state, action in policy.items():
            by_state[states.index(state)] = action
        policy = by_state
    elif not np.iterable(policy):
        raise InputError(actions.unknown(policy, "action"))
    elif depth(policy) > 1 and not (
        isinstance(policy, list | tuple) and any(a in actions for a in policy[:1])
    ):
        return _from_table(policy, pairs)
    chances = np.zeros(len(pairs.pair_actions))
    chances[_chosen(policy, pairs)] = 1
    return chances


def as_schedule(policy: Any, pairs: Pairs, horizon: int | None) -> Integers | None:
    """The pair of each step and state, if the policy has a row of actions for each step of a horizon."""
    planned = getattr(policy, "horizon", None)
    rows = _actions_of(policy, pairs.states)
    if planned is None and not (
        isinstance(rows, np.ndarray) and rows.shape == (horizon, len(pairs.states)) and rows.dtype.kind != "f"
    ):
        return None
    if horizon is not None and len(rows) != horizon:
        raise InputError(f"The policy plans {len(rows):,} steps, not {horizon:,}.")
    return np.array([_chosen(row, pairs) for row in rows])


def _actions_of(policy: Any, states: Labels) -> Any:
    """A solution's or a learner's actions in the order of these states, which need not be that of its own."""
    if not (hasattr(policy, "policy") and hasattr(policy, "states")):
        return getattr(policy, "policy", policy)
    if np.array_equal(policy.states, states.values):
        return policy.policy
    places = Labels(policy.states).find(states)
    return np.where(places < 0, None, policy.policy.astype(object)[..., places])


def _chosen(policy: Any, pairs: Pairs) -> Integers:
    states = pairs.states
    given: Array = policy if isinstance(policy, np.ndarray) else np.fromiter(policy, object)
    if given.shape != (len(states),):
        raise InputError(
            f"The policy must have an action for each of {len(states):,} states, not {len(given):,}."
        )
    codes, found = encode(given, ordered=False)
    actions = recode(codes, pairs.actions.find(found))
    chosen = pairs.find(np.arange(len(states)), actions)
    if (chosen < 0).any():
        state = np.argmax(chosen < 0)
        if is_missing(given[state]):
            raise InputError(f"The policy has no action for state {quoted(states[state])}.")
        if actions[state] < 0:
            unknown = pairs.actions.unknown(given[state], "action")
            raise InputError(f"In the policy for state {quoted(states[state])}: {unknown}")
        raise _forbidden(states, state, given[state])
    return chosen


def _from_table(policy: Any, pairs: Pairs) -> Floats:
    states, actions = pairs.states, pairs.actions
    if not isinstance(policy, Mapping) and np.shape(policy)[1:] == (len(states),) != (len(actions),):
        raise InputError(
            f"A random policy is {len(states):,} states by {len(actions):,} actions, not {np.shape(policy)}. "
            "If this has a row of actions a step, give its horizon, or take one row."
        )
    table = state_action_table(policy, states, actions, "The policy").copy()
    table[pairs.terminal] = 1 / len(actions)
    table = stochastic(table, states, actions, "the policy")
    stray = (table > 0) & ~pairs.by_action(np.full(len(pairs.pair_actions), True), False)
    if stray.any():
        state, action = np.argwhere(stray)[0]
        raise _forbidden(states, state, actions[action])
    return np.where(pairs.pair_actions == STOP, 1.0, table[pairs.owners, pairs.pair_actions])


def _forbidden(states: Labels, state: Any, action: Any) -> InputError:
    return InputError(
        f"The policy takes {quoted(action)} in state {quoted(states[state])}, which does not allow it."
    )
