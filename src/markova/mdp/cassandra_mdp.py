"""An MDP from and to Cassandra's `.mdp` format."""

import re

import numpy as np

from markova.data.arrays import Floats
from markova.data.errors import InputError, quoted
from markova.data.labels import Labels
from markova.mdp.cassandra import Specification
from markova.mdp.dynamics import Dynamics, Outcomes, from_outcomes

_NAME = re.compile(r"[^\W\d][^\s:#*]*").fullmatch
_ELSEWHERE = "Write a table (.csv) or use save instead."


def from_specification(file: Specification, name: str) -> Dynamics:
    """The dynamics of a parsed file without observations."""
    if file.observations is not None:
        raise InputError(
            f"{name} has observations, so it is a POMDP, not an MDP. Open it with mk.POMDP.read."
        )
    (action, state, target), chances = file.transitions.nonzero()
    given = np.zeros((len(file.states), len(file.actions)), np.bool_)
    given[state, action] = True
    if not given.all():
        state, action = np.argwhere(~given)[0]
        raise InputError(
            f"{name} has no transition for action {quoted(file.actions[action])} in state "
            f"{quoted(file.states[state])}. The format needs every action in every state."
        )
    rewards = file.rewards.at(action, state, target, np.zeros_like(state))
    rows = Outcomes(state, action, target, chances, rewards, np.zeros(len(state), np.bool_))
    return from_outcomes(file.states, file.actions, rows, np.full(len(file.states), np.nan))


def as_text(dynamics: Dynamics, discount: float, costs: bool, start: Floats | None) -> str:
    """The file. A terminal state worth 0 is written as one that is never left and pays nothing."""
    states, stops = dynamics.states, dynamics.terminal
    lacking = ~stops & (np.diff(dynamics.first) < len(dynamics.actions))
    ending = np.bincount(dynamics.owners, dynamics.ending()) > 0
    for flags, problem in (
        (lacking, "lacks an action"),
        (stops & (dynamics.rewards[dynamics.first[:-1]] != 0), "is terminal and has a value"),
        (ending, "has an outcome that ends the episode"),
    ):
        if flags.any():
            state = quoted(states[np.argmax(flags)])
            raise InputError(f"State {state} {problem}, which the .mdp format cannot say. {_ELSEWHERE}")
    lines = [
        f"discount: {discount!r}",
        f"values: {'cost' if costs else 'reward'}",
        f"states: {declared(states, 'state')}",
        f"actions: {declared(dynamics.actions, 'action')}",
    ]
    if start is not None:
        lines.append(f"start: {' '.join(map(repr, start.tolist()))}")
    lines += [f"T: * : {state} : {state} 1.0" for state in states.values[stops]]
    chances = dynamics.matrix().copy()
    paid = dynamics.matrix(dynamics.probabilities * dynamics.outcomes().reward).copy()
    for matrix in (chances, paid):  # the format has one entry a cell
        matrix.sum_duplicates()
    names, actions = list(states), list(dynamics.actions)
    pairs = zip(dynamics.pair_actions.tolist(), dynamics.owners.tolist(), strict=True)
    heads = [f"{actions[action]} : {names[owner]}" for action, owner in pairs]
    entries = chances.tocoo()
    cells = [
        f"{heads[pair]} : {names[target]}"
        for pair, target in zip(entries.row.tolist(), entries.col.tolist(), strict=True)
    ]
    lines += map("T: {} {}".format, cells, chances.data.tolist())
    if dynamics.payoffs is None:
        cells, rewards = [f"{head} : *" for head in heads], dynamics.rewards
    else:
        rewards = np.divide(paid.data, chances.data, out=np.zeros(chances.nnz), where=chances.data > 0)
    lines += [
        f"R: {cell} : * {reward}" for cell, reward in zip(cells, rewards.tolist(), strict=True) if reward
    ]
    return "\n".join(lines) + "\n"


def declared(labels: Labels, noun: str) -> str:
    """Labels as a header gives them: their number, or their names."""
    if labels.is_range:
        return str(len(labels))
    for label in labels:
        if not isinstance(label, str) or not _NAME(label):
            raise InputError(
                f"The format cannot name the {noun} {quoted(label)}: a name is one word that starts with a "
                f"letter. {_ELSEWHERE}"
            )
    return " ".join(labels)
