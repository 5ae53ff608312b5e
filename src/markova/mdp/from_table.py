"""A decision process from a table with a row for each outcome."""

from typing import Any

import numpy as np

from markova.data.layout import name_key
from markova.mdp.dynamics import Dynamics, Outcomes, from_outcomes, terminal_values
from markova.mdp.roles import Roles, action_codes, require, shared_codes

ROW = ("state", "action", "next", "probability", "reward", "terminated")
_TOTALS = ("total", "totals", "total:", "grandtotal", "sum")


def from_table(roles: Roles, states: Any, actions: Any, terminal: Any) -> tuple[Dynamics, bool]:
    """The dynamics, and whether they have costs. A row with only a state and a value is a terminal state."""
    (state, following), labels = shared_codes([roles.column("state"), roles.column("next")], states)
    action, action_labels = action_codes(roles.column("action"), actions)
    column, costs = roles.pay()
    rewards, chances = column.numbers(), roles.find("probability")
    final = (action < 0) & (following < 0)
    require(roles.column("state"), state >= 0, "a state")
    require(roles.column("action"), (action >= 0) | final, "an action")
    require(roles.column("next"), (following >= 0) | final, "a state")
    probabilities = np.ones(len(state)) if chances is None else chances.numbers()
    if chances is not None:
        require(chances, (probabilities >= 0) | final, "a probability", state, labels)
    rewards = np.where(final & np.isnan(rewards), 0.0, rewards)
    require(column, np.isfinite(rewards), "a finite number", state, labels)
    idle = np.bincount(state[~final], minlength=len(labels)) == 0
    for row in np.flatnonzero(final):
        if not idle[state[row]]:
            raise roles.column("state").refuse(
                row, "has no action and no next state here, but has in other rows."
            )
        if name_key(labels[state[row]]) in _TOTALS and state[row] not in following:
            raise roles.column("state").refuse(
                row, "looks like a row of totals, not a terminal state. Remove it."
            )
    finals = terminal_values(terminal, labels, idle)
    finals[state[final]] = rewards[final]
    rows = Outcomes(state, action, following, probabilities, rewards, roles.flags("terminated"))
    return from_outcomes(labels, action_labels, rows.take(~final), finals), costs
