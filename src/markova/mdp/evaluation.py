"""The values of a given policy: the optimum of the process that has no other choice."""

from typing import Any

import numpy as np

from markova.data.arrays import Floats
from markova.data.labels import Labels
from markova.mdp.choices import Choices
from markova.mdp.horizon import scheduled
from markova.mdp.objectives import Objective, as_search, optimise
from markova.mdp.policies import as_chances, as_schedule
from markova.mdp.problem import Problem

_TOLERANCE = 1e-9


def policy_values(problem: Problem, policy: Any, objective: Objective, tol: Any) -> Floats:
    """The values of a policy in any accepted form."""
    choices, pairs = problem.choices, problem.dynamics
    if (
        objective.final is not None
        and (schedule := as_schedule(policy, pairs, objective.horizon)) is not None
    ):
        return objective.signed(scheduled(choices, objective.discount, schedule, objective.final))
    chances = as_chances(policy, pairs)
    taken = np.flatnonzero(chances)
    process = choices.following(taken) if len(taken) == choices.states else choices.mixed(chances)
    return process_values(process, objective, tol, pairs.states)


def process_values(process: Choices, objective: Objective, tol: Any, states: Labels) -> Floats:
    """The values of a process with one pair a state."""
    return optimise(process, objective, as_search("auto", tol, None, _TOLERANCE, process), states).values
