"""A decision process, its states and its actions as columns of a frame."""

from typing import Any

import numpy as np
import polars as pl

from markova.data.arrays import Integers
from markova.data.display import frame_of
from markova.data.labels import Labels
from markova.mdp.dynamics import Dynamics
from markova.mdp.pairs import Pairs


def to_table(dynamics: Dynamics, costs: bool) -> pl.DataFrame:
    """The table that `from_table` reads."""
    rows, stops = dynamics.outcomes(), np.flatnonzero(dynamics.terminal)
    states, actions = label_series(dynamics.states), label_series(dynamics.actions)
    pay = "cost" if costs else "reward"
    columns = {"state": states[rows.state], "action": actions[rows.action], "next": states[rows.next]}
    moves = frame_of(columns | {"probability": rows.probability, pay: rows.reward})
    if dynamics.terminated is not None:
        moves = moves.with_columns(terminated=rows.terminated)
    finals = frame_of({"state": states[stops], pay: dynamics.rewards[dynamics.first[stops]]})
    return pl.concat([moves, finals], how="diagonal")


def label_series(labels: Labels) -> pl.Series:
    """Labels as a column."""
    return frame_of({"": labels.values}).to_series()


def action_series(pairs: Pairs, chosen: Integers, blank: Any = False) -> pl.Series:
    """The actions of these pairs as a column, which is empty for a terminal state and where `blank`."""
    return blankable(pairs.actions)[np.where(blank, -1, pairs.pair_actions[chosen])]


def blankable(labels: Labels) -> pl.Series:
    """Labels as a column whose place -1 is empty."""
    return frame_of({"": [*labels, None]}).to_series()
