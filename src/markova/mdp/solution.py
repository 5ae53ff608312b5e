"""The best policy of an MDP, its values, and the proof of their error."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from markova.data.arrays import Array, Floats, as_count, frozen
from markova.data.display import frame_of
from markova.data.errors import InputError, counted
from markova.data.model import Model
from markova.mdp.average import bias_of
from markova.mdp.bellman import q_values
from markova.mdp.objectives import OBJECTIVES, Objective, as_search, optimise, unbounded
from markova.mdp.problem import Problem, indices, numbers
from markova.mdp.search import DEFAULT_TOLERANCE, Optimum

if TYPE_CHECKING:
    import polars as pl

    from markova.mdp.model import MDP


class Solution(Model):
    """What `MDP.solve` found. Its `values`, the best possible ones and those of its `policy` are all within
    `error` of each other, in every state.
    """

    kind = "MDPSolution"

    def __init__(
        self, mdp: "MDP", objective: Objective, best: Optimum, method: str, history: Sequence[float]
    ) -> None:
        self._mdp, self._objective, self._best = mdp, objective, best
        self._method, self._history = method, history

    @property
    def mdp(self) -> "MDP":
        """The model that was solved."""
        return self._mdp

    @property
    def states(self) -> Array:
        """The labels of the states."""
        return self._mdp.states

    @property
    def values(self) -> Floats:
        """The best value of each state; with a horizon, row t has t steps behind it. Dead ends are ±inf."""
        return frozen(self._best.values)

    @cached_property
    def policy(self) -> Array:
        """The best action of each state, laid out as `values`. A terminal state shows the first action."""
        return frozen(self._mdp._problem.dynamics.taken(self._best.policy))

    @property
    def error(self) -> float:
        """A proven bound, with rounding counted."""
        return float(self._best.error)

    @property
    def value(self) -> float:
        """The expected value from the model's start."""
        start, values = self._mdp.start, np.atleast_2d(self._best.values)[0]
        return float(start[start > 0] @ values[start > 0])

    @property
    def gain(self) -> Floats:
        """The long-run reward a step from each state: the `values` of the average objective."""
        self._need_average("gain")
        return self.values

    @cached_property
    def bias(self) -> Floats:
        """What the policy earns from each state beyond its gain, summed over all steps (Cesàro's limit)."""
        self._need_average("bias")
        return frozen(
            self._objective.signed(bias_of(self._mdp._problem.choices.following(self._best.policy)))
        )

    @cached_property
    def q_values(self) -> Floats:
        """The value of each state and action, with the best policy after it; a table a step of a horizon.

        For the average it is r - gain + P bias, and an action that lowers the gain counts as not allowed.
        """
        problem, objective, values = self._mdp._problem, self._objective, self._best.values
        if objective.final is not None:
            later = [*values[1:], objective.signed(objective.final)]
            return frozen(np.array([action_values(problem, objective.discount, row) for row in later]))
        if objective.name != "average":
            return frozen(action_values(problem, objective.discount, values))
        gains = objective.signed(values)
        keeps = problem.choices.matrix @ gains >= gains[problem.choices.owners] - 2 * self.error
        relative = action_values(problem, 1.0, self.bias) - values[:, None]
        return frozen(
            np.where(problem.dynamics.by_action(keeps, False), relative, objective.signed(np.array(-np.inf)))
        )

    @property
    def objective(self) -> str:
        """What was added up: "discounted", "total", "average" or "horizon"."""
        return self._objective.name

    @property
    def horizon(self) -> int | None:
        """How many steps were planned for, if not all."""
        return self._objective.horizon

    @property
    def method(self) -> str:
        """The solver that finished."""
        return self._method

    @property
    def history(self) -> Floats:
        """The bound that was proven after each iteration, or inf while there was none."""
        return np.array(self._history, np.float64)

    def action(self, state: Any, *, step: int = 0) -> Any:
        """The best action in a state, after so many steps of a horizon. A terminal state has None."""
        pairs, chosen = self._mdp._problem.dynamics, np.atleast_2d(self._best.policy)
        if self.horizon is not None and as_count(step, "step") >= self.horizon:
            raise InputError(f"The steps of this horizon run from 0 to {self.horizon - 1}, not to {step}.")
        return pairs.shown(chosen[int(step) if self.horizon else 0, [pairs.states.index(state)]])[0]

    def summary(self) -> "pl.DataFrame":
        """Each state with its action and value, for each step of a horizon."""
        from markova.mdp.to_table import action_series, label_series

        pairs, (values, chosen, _) = self._mdp._problem.dynamics, self._best
        steps, states = np.divmod(np.arange(values.size), len(pairs.states))
        columns = {
            "state": label_series(pairs.states)[states],
            "action": action_series(pairs, chosen.ravel()),
        }
        columns = columns if self.horizon is None else {"step": steps} | columns  # type: ignore[assignment]
        return frame_of(columns | {"gain" if self.objective == "average" else "value": values.ravel()})

    def _need_average(self, name: str) -> None:
        if self.objective != "average":
            raise AttributeError(f'Only a solution for objective="average" has a {name}. Use values.')

    def _headline(self) -> str:
        objective = f"a horizon of {counted(self.horizon, 'step')}" if self.horizon else None
        objective = objective or f"{self.objective} {'cost' if self._mdp.costs else 'reward'}"
        size = counted(len(self.states), "state")
        return f"Best policy for {objective}, {size}, error at most {rounded_up(self.error)}"

    def _parts(self) -> dict[str, Any]:
        objective = {
            "objective": self.objective,
            "discount": self._objective.discount,
            "final": self._objective.final,
        }
        return {
            "mdp": self._mdp,
            **objective,
            **self._best._asdict(),
            "method": self._method,
            "history": self.history,
        }

    @classmethod
    def _from_parts(cls, parts: dict[str, Any]) -> Self:
        mdp, name, count = parts["mdp"], parts["objective"], len(parts["mdp"].states)
        horizon = len(parts["values"]) if name == "horizon" else None
        shape, owners = (count,) if horizon is None else (horizon, count), mdp._problem.dynamics.owners
        policy = indices(parts["policy"], shape, 0, len(owners))
        if name not in (*OBJECTIVES, "horizon") or (owners[policy] != np.arange(count)).any():
            raise InputError("its policy does not fit its model")
        final = None if horizon is None else numbers(parts["final"], (count,))
        objective = Objective(name, float(parts["discount"]), mdp.costs, horizon, final)
        best = Optimum(numbers(parts["values"], shape), policy, float(parts["error"]))
        return cls(mdp, objective, best, str(parts["method"]), parts["history"].tolist())


def solved(mdp: "MDP", objective: Objective, method: Any, tol: Any, iterations: Any) -> Solution:
    """Search for the optimum."""
    choices, pairs = mdp._problem.choices, mdp._problem.dynamics
    search = as_search(method, tol, iterations, DEFAULT_TOLERANCE, choices)
    best = optimise(choices, objective, search, pairs.states)
    if objective.name == "total":
        lost = np.isinf(best.values)
        # Dead ends are an answer where they can be avoided. With nothing else, the model lacks its goal.
        if lost.any() and (lost | pairs.terminal).all():
            raise unbounded(pairs.states[np.argmax(lost)], -1, objective.costs)
    return Solution(mdp, objective, best, search.used, search.history)


def action_values(problem: Problem, discount: float, values: Floats) -> Floats:
    """r + γPv by state and action, as costs if the model has costs."""
    sign = -1.0 if problem.costs else 1.0
    return (
        sign * problem.dynamics.by_action(q_values(problem.choices, discount, sign * values), -np.inf) + 0.0
    )


def rounded_up(error: float) -> str:
    """A bound to two digits, so that it still holds."""
    text = f"{error:.2g}"
    return text if float(text) >= error else f"{float(text) + 10.0 ** np.floor(np.log10(error) - 1):.2g}"
