"""The parameters of a POMDP from a matrix for each action."""

from typing import Any

import numpy as np
from scipy import sparse

from markova.data.arrays import Floats, Matrix, untensored
from markova.data.errors import InputError, quoted
from markova.data.labels import Labels
from markova.data.matrices import arranged, as_matrix
from markova.mdp.from_arrays import action_matrices, depth, reward_parts, split_by_action
from markova.pomdp.process import laws


def from_arrays(
    transitions: Any, emissions: Any, rewards: Any, states: Any, actions: Any, observations: Any, axes: Any
) -> tuple[Labels, Labels, Labels, Matrix, Matrix, Floats]:
    """The first arguments of `Process.checked`, from those of `POMDP`."""
    _, matrices, states, actions, axes = action_matrices(transitions, states, actions, axes)
    moves = laws(_stacked(matrices), "transition", states, actions, states)
    table, _, payoffs = reward_parts(rewards, states, actions, axes)
    if payoffs is not None:
        table = moves.multiply(_stacked(payoffs)).sum(axis=1).reshape(len(actions), -1).T
    parts = [as_matrix(part, "emissions") for part in _by_action(emissions, states, actions, axes)]
    if observations is None and any(part.columns for part in parts):
        observations = [*dict.fromkeys(label for part in parts for label in part.columns or ())]
    labels = Labels.of(
        observations, parts[0].values.shape[1] if observations is None else None, "observation"
    )
    sights = []
    for action, part in zip(actions, parts, strict=True):
        try:
            sights.append(arranged(part, states, labels, ("state", "observation")))
        except InputError as error:
            raise InputError(f"In the emissions of {quoted(action)}: {error}") from None
    return states, actions, labels, moves, _stacked(sights), table


def _by_action(emissions: Any, states: Labels, actions: Labels, axes: str | None) -> list[Any]:
    emissions = untensored(emissions)
    if depth(emissions) < 3:
        return [emissions] * len(actions)
    if axes is None and isinstance(emissions, np.ndarray):
        if len(states) == len(actions) > 1:
            raise InputError(
                f'emissions, of shape {emissions.shape}, reads both ways. Say axes="asn" if the action comes '
                'first or axes="san" if the state does.'
            )
        axes = "asn" if len(emissions) == len(actions) else "san"
    return split_by_action(emissions, actions, axes and f"{axes[:2]}n", "emissions")[0]


def _stacked(matrices: list[Matrix]) -> Matrix:
    return sparse.vstack([sparse.csr_array(matrix) for matrix in matrices], "csr")
