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
    for pair, (owner, action) in enumerate(zip(dynamics.owners, dynamics.pair_actions, strict=True)):
        head, own = f"{dynamics.actions[action]} : {states[owner]}", slice(*chances.indptr[pair : pair + 2])
        for target, chance, total in zip(
            chances.indices[own], chances.data[own], paid.data[own], strict=True
        ):
            lines.append(f"T: {head} : {states[target]} {chance}")
            if dynamics.payoffs is not None and total:
                lines.append(f"R: {head} : {states[target]} : * {total / chance}")
        if dynamics.payoffs is None and dynamics.rewards[pair]:
            lines.append(f"R: {head} : * : * {dynamics.rewards[pair]}")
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
