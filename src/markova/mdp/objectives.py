"""From a caller's options to the solver of their objective, and back to values in the caller's terms."""

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from markova.data.arrays import Floats, as_count
from markova.data.errors import InputError, listed, quoted
from markova.data.labels import Labels
from markova.data.progress import progress
from markova.mdp.average import best_average
from markova.mdp.choices import Choices
from markova.mdp.discounted import best_discounted
from markova.mdp.from_arrays import state_numbers
from markova.mdp.horizon import best_within
from markova.mdp.methods import METHODS
from markova.mdp.problem import Problem
from markova.mdp.search import MOST_ITERATIONS, Optimum, Search, Unbounded
from markova.mdp.total import best_total

OBJECTIVES = ("discounted", "total", "average")


class Objective(NamedTuple):
    """What is added up. `final` is what each state is worth, as a reward, when the `horizon` is reached."""

    name: str  # one of OBJECTIVES, or "horizon"
    discount: float
    costs: bool
    horizon: int | None = None
    final: Floats | None = None

    def signed(self, values: Floats) -> Floats:
        """Rewards as costs, or back, if the model has costs."""
        return 0.0 - values if self.costs else values


def as_objective(name: Any, horizon: Any, final: Any, problem: Problem) -> Objective:
    """Check the options that say what is added up."""
    discount, costs, dynamics = problem.discount, problem.costs, problem.dynamics
    if name is not None and name not in OBJECTIVES:
        raise InputError(f"objective must be one of {listed(OBJECTIVES)}, not {quoted(name)}.")
    if name in ("total", "average"):
        discount = 1.0
    if horizon is None:
        if final is not None:
            raise InputError("final is paid when the horizon is reached, so it needs horizon=.")
        return Objective(
            name if name == "average" else "discounted" if discount < 1 else "total", discount, costs
        )
    if name == "average":
        raise InputError("The average is over an endless run, so it takes no horizon. Leave one of them out.")
    last = state_numbers(0.0 if final is None else final, dynamics.states, "final")
    last[dynamics.terminal] = dynamics.rewards[dynamics.first[:-1][dynamics.terminal]]
    if not np.isfinite(last).all():
        state = np.argmin(np.isfinite(last))
        raise InputError(f"The final value of state {quoted(dynamics.states[state])} is {last[state]}.")
    return Objective("horizon", discount, costs, as_count(horizon, "horizon", 1), -last if costs else last)


def as_search(method: Any, tol: Any, iterations: Any, default: float, choices: Choices) -> Search:
    """Check the options that say how to solve. The `default` tolerance shrinks with rewards below 1."""
    if not isinstance(method, str) or method not in METHODS:
        raise InputError(f"method must be one of {listed(METHODS)}, not {quoted(method)}.")
    limit = MOST_ITERATIONS if iterations is None else as_count(iterations, "iterations", 1)
    if tol is None:
        return Search(METHODS[method], default * min(choices.largest_reward or 1.0, 1.0), False, limit)
    if not isinstance(tol, float | Real) or not 0 < float(tol) < math.inf:
        raise InputError(f"tol must be a number above 0, not {quoted(tol)}.")
    return Search(METHODS[method], float(tol), True, limit)


def optimise(choices: Choices, objective: Objective, search: Search, states: Labels) -> Optimum:
    """The optimum, with its values as costs if the model has costs."""
    if objective.horizon is not None:
        assert objective.final is not None
        search.used = "backward_induction"
        best = best_within(choices, objective.discount, objective.horizon, objective.final)
    else:
        with progress("Solving") as search.advance:
            if objective.name == "discounted":
                best = best_discounted(choices, objective.discount, search)
            elif objective.name == "average":
                best = best_average(choices, search)
            else:
                try:
                    best = best_total(choices, search)
                except Unbounded as loop:
                    raise unbounded(states[loop.state], loop.sign, objective.costs) from None
    return best._replace(values=objective.signed(best.values)) if objective.costs else best


def unbounded(state: Any, sign: int, costs: bool) -> InputError:
    """The error for a state whose loop earns (1), cancels out (0), or loses with no way out (-1)."""
    noun = "cost" if costs else "reward"
    cause = {
        1: f"is unbounded: it lies on a loop that {'has a negative cost' if costs else 'earns'} for ever.",
        0: f"has no value: it lies on a loop whose {noun}s cancel out, so their sum never settles.",
        -1: "is unbounded: no policy is sure to end. Name the final states with terminal= (--terminal).",
    }[sign]
    return InputError(
        f"The total {noun} from state {quoted(state)} {cause} A discount below 1, a horizon, or "
        'objective="average" gives a finite answer.'
    )
