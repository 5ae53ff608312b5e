"""A finite horizon, by backward induction."""

import numpy as np

from markova.data.arrays import Floats, Integers
from markova.data.matrices import check_dense_size
from markova.data.progress import progress
from markova.mdp.bellman import Bellman
from markova.mdp.choices import Choices
from markova.mdp.search import Optimum


def best_within(choices: Choices, discount: float, horizon: int, final: Floats) -> Optimum:
    """Row t holds the values and the policy with `horizon` - t steps to go, after which `final` is paid."""
    check_dense_size(horizon, choices.states, f"A horizon of {horizon:,}")
    values, policy = np.empty((horizon, choices.states)), np.empty((horizon, choices.states), np.int32)
    bellman, later, error = Bellman(choices, discount), final, 0.0
    with progress("Solving", horizon) as advance:
        for step in reversed(range(horizon)):
            bellman.move(later)
            later = values[step] = bellman.backup
            policy[step] = bellman.policy
            error += 2 * bellman.rounding
            advance()
    return Optimum(values, policy, error)


def scheduled(choices: Choices, discount: float, schedule: Integers, final: Floats) -> Floats:
    """The values of a policy that has a row of pairs for each step."""
    values, later = np.empty(schedule.shape), final
    bellman = Bellman(choices, discount)
    for step in reversed(range(len(schedule))):
        bellman.policy = schedule[step].astype(np.int32)
        later = values[step] = bellman.follow(later)[0]
    return values
