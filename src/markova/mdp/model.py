"""The Markov decision process."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from markova.data.arrays import Array, Flags, Floats, Matrix, Seed, as_count, frozen
from markova.data.display import frame_of, number
from markova.data.errors import InputError, counted
from markova.data.files import PathLike
from markova.data.fitting import Fitting
from markova.data.model import Model
from markova.mdp.environments import from_environment
from markova.mdp.evaluation import policy_values
from markova.mdp.from_arrays import from_arrays, state_numbers
from markova.mdp.from_function import MOST_STATES, explore
from markova.mdp.grid import from_map
from markova.mdp.objectives import as_objective
from markova.mdp.policies import as_chances
from markova.mdp.problem import Problem, as_costs
from markova.mdp.sampling import sample
from markova.mdp.solution import Solution, action_values, solved

if TYPE_CHECKING:
    import polars as pl

    from markova.chain.discrete import MarkovChain


class MDP(Model):
    """In state s, action a pays r(s, a) and leads to t with probability P(t | s, a).

    Args:
        transitions: A list or dict with a matrix for each action, or a 3-D array. A deterministic action may
            be just the next state of each state.
        rewards: One a state, a table of states by actions, or one a transition, laid out as `transitions`.
        discount: From 0 to 1. At 1, rewards are added up until the process ends.
        allowed: Which actions each state has: a table of true and false, or a dict of lists.
        terminal: The states where the process ends: a list, a test, a dict with the value of each, or True
            for all that have no action. One is worth its reward if rewards are by state, and otherwise 0.
        start: A state or a law, from which episodes begin.
        costs: Whether the `rewards` are costs, to be minimised. Values are then costs too.
        axes: The order of an array's axes: "asn" or "san", for action, state and next state.
    """

    kind = "MDP"

    def __init__(
        self,
        transitions: Any,
        rewards: Any,
        *,
        discount: float,
        states: Any = None,
        actions: Any = None,
        allowed: Any = None,
        terminal: Any = None,
        start: Any = None,
        costs: bool = False,
        axes: str | None = None,
    ) -> None:
        dynamics = from_arrays(
            transitions, rewards, states, actions, allowed, terminal, axes, as_costs(costs)
        )
        self._problem = Problem(dynamics, discount, costs, start)

    @classmethod
    def from_table(
        cls,
        table: Any,
        *,
        discount: float,
        states: Any = None,
        actions: Any = None,
        terminal: Any = None,
        start: Any = None,
        columns: Mapping[str, str] | None = None,
    ) -> Self:
        """From a frame, a file or tuples, with a row (state, action, next, probability, reward) an outcome.

        Without `probability` each action has one outcome. A column `cost` may take the place of `reward`, and
        `terminated` marks outcomes that end the episode. `columns` maps these names to the table's own.
        """
        from markova.mdp.from_table import ROW, from_table
        from markova.mdp.roles import as_roles

        dynamics, costs = from_table(as_roles(table, columns, ROW), states, actions, terminal)
        return cls._of(Problem(dynamics, discount, costs, start))

    @classmethod
    def fit(
        cls,
        episodes: Any,
        *,
        discount: float,
        states: Any = None,
        actions: Any = None,
        terminal: Any = None,
        start: Any = None,
        columns: Mapping[str, str] | None = None,
    ) -> Self:
        """The maximum-likelihood model of logged steps. A state allows only the actions seen in it.

        `episodes` is a table with the columns state, action, reward, and next or episode; or a list of
        episodes, each a list of (state, action, reward, next) with an optional `terminated`.
        """
        from markova.mdp.from_episodes import from_episodes, logged

        return cls._of(from_episodes(logged(episodes, columns), discount, states, actions, terminal, start))

    @classmethod
    def from_function(
        cls,
        successors: Callable[[Any, Any], Any],
        *,
        start: Any,
        actions: Any,
        discount: float,
        costs: bool = False,
        limit: int = MOST_STATES,
    ) -> Self:
        """From the states that can be reached from `start`, which is a state or a list of them.

        `actions` is a list, or a function from a state to its list. `successors(state, action)` gives a
        list of (next, probability, reward), one tuple (next, reward), or None if the action is not allowed. A
        state with no action is terminal.
        """
        starts = list(start) if isinstance(start, list | range | np.ndarray) else [start]
        dynamics = explore(successors, starts, actions, as_count(limit, "limit", 1))
        return cls._of(Problem(dynamics, discount, costs, dict.fromkeys(starts, 1 / len(starts))))

    @classmethod
    def from_grid(
        cls,
        text: Any,
        *,
        discount: float,
        step: float = 0.0,
        slip: float = 0.0,
        terminal: Mapping[str, float] | None = None,
        rewards: Mapping[str, float] | None = None,
    ) -> Self:
        """From a map: `.` is open, `#` a wall, `S` a start, and a number a terminal cell of that value.

        `G`, `H` and `X` are terminal and worth 1, 0 and -1. A move pays `step`, and goes to either side with
        half of `slip`. `terminal` gives more marks a value, and `rewards` gives more marks a `step` of their
        own. States are (row, column), from the top left.
        """
        dynamics, grid, start = from_map(text, step, slip, terminal, rewards)
        return cls._of(Problem(dynamics, discount, False, start, grid))

    @classmethod
    def from_gymnasium(cls, env: Any, *, discount: float) -> Self:
        """From the table `P` of an environment, keeping its numbers. Nothing is earned after `terminated`."""
        dynamics, start, grid = from_environment(env)
        return cls._of(Problem(dynamics, discount, False, start, grid))

    @classmethod
    def read(cls, path: PathLike, **options: Any) -> Self:
        """From a Cassandra `.mdp` file, a map, a table of outcomes, or a log with a column `episode`.

        The options are `discount` and `start`; `terminal`, `step`, `slip` and `rewards` for a map; and
        `terminal`, `columns` and `episodes` (whether it is a log) for a table.
        """
        from markova.mdp.formats import Reading, read_problem

        return cls._of(read_problem(path, Reading(**options)))

    @property
    def states(self) -> Array:
        """The labels of the states."""
        return self._problem.dynamics.states.values

    @property
    def actions(self) -> Array:
        """The labels of the actions."""
        return self._problem.dynamics.actions.values

    @property
    def discount(self) -> float:
        """The weight of a reward that comes one step later."""
        return self._problem.discount

    @property
    def costs(self) -> bool:
        """Whether rewards and values are costs."""
        return self._problem.costs

    @property
    def start(self) -> Floats:
        """The law of the first state. By default it is even over the states that are not terminal."""
        return frozen(self._problem.start_law())

    @property
    def terminal(self) -> Array:
        """The labels of the states where the process ends."""
        return self.states[self._problem.dynamics.terminal]

    @property
    def allowed(self) -> Flags:
        """Which actions each state has."""
        return ~np.isnan(self.rewards) & ~self._problem.dynamics.terminal[:, None]

    @property
    def rewards(self) -> Floats:
        """The mean reward of each state and action: NaN if not allowed, and its value in a terminal state."""
        return self._problem.dynamics.by_action(self._problem.dynamics.rewards, np.nan)

    @property
    def transitions(self) -> list[Matrix]:
        """A matrix for each action, sparse if it is large, with a row of zeros where it is not allowed."""
        return [self._problem.transitions(action) for action in range(len(self.actions))]

    @property
    def fitting(self) -> Fitting | None:
        """The likelihood of the logged transitions, if the model was fitted."""
        return self._problem.fitting

    def with_discount(self, discount: float) -> Self:
        """The same process with another discount."""
        return self._of(replace(self._problem, discount=discount))

    def solve(
        self,
        *,
        tol: float | None = None,
        method: str = "auto",
        objective: str | None = None,
        horizon: int | None = None,
        final: Any = None,
        iterations: int | None = None,
    ) -> Solution:
        """The best policy and its values, which solve v(s) = max over a of r(s, a) + γ Σ P(t | s, a) v(t).

        Args:
            tol: The error to prove. By default it is 1e-6, times the largest reward if that is below 1.
            method: "value_iteration", "policy_iteration", "modified_policy_iteration", "gauss_seidel",
                "linear_programming", or "auto" to pick by the model's structure.
            objective: "average" for the long-run reward a step, or "total" to leave the discount out.
            horizon: The number of steps to plan for. Values and policy then have a row a step.
            final: What each state is worth when the horizon is reached. A terminal state keeps its own value.
            iterations: The most iterations, after which `ConvergenceError` is raised.
        """
        return solved(self, as_objective(objective, horizon, final, self._problem), method, tol, iterations)

    def evaluate(
        self,
        policy: Any,
        *,
        tol: float | None = None,
        objective: str | None = None,
        horizon: int | None = None,
        final: Any = None,
    ) -> Floats:
        """The value of each state under a policy, proven to `tol` (1e-9 by default).

        A policy is a solution, an action a state (as a list, dict or function), one action for all,
        a table of probabilities by state and action, or "random". The options are those of `solve`.
        """
        horizon = getattr(policy, "horizon", None) if horizon is None else horizon
        goal = as_objective(objective, horizon, final, self._problem)
        return policy_values(self._problem, policy, goal, tol)

    def q_values(self, values: Any) -> Floats:
        """r + γPv by state and action. An action that is not allowed has -inf, or inf as a cost."""
        later = state_numbers(values, self._problem.dynamics.states, "values")
        if np.isnan(later).any():
            raise InputError(f"The value of state {self.states[np.argmax(np.isnan(later))]!r} is nan.")
        return action_values(self._problem, self.discount, later)

    def chain(self, policy: Any) -> "MarkovChain":
        """The chain of states under a policy. Outcomes marked `terminated` lead to one more state, "end"."""
        from markova.chain.discrete import MarkovChain  # solving alone need not load it

        matrix, states, start = self._problem.induced(as_chances(policy, self._problem.dynamics))
        return MarkovChain(matrix, states=states, start=start)

    def sample(
        self, steps: int, *, policy: Any = "random", episodes: int = 1, start: Any = None, seed: Seed = None
    ) -> "pl.DataFrame":
        """Roll out episodes of at most so many `steps`: a row a step, as `fit` reads them.

        The step that reaches a terminal state is also paid that state's discounted value.
        """
        return sample(
            self._problem, policy, as_count(steps, "steps", 1), as_count(episodes, "episodes", 1), start, seed
        )

    def to_gymnasium(self, *, steps: int | None = None) -> Any:
        """A Gymnasium environment, whose episodes are cut short after `steps` if that is given."""
        from markova.mdp.gymnasium_env import make

        limit = None if steps is None else as_count(steps, "steps", 1)
        return make(self._problem.dynamics, self._problem.simulator(), self.costs, limit)

    def write(self, path: PathLike) -> None:
        """Write a Cassandra `.mdp` file or, for any other extension, the table of `summary`."""
        from markova.mdp.formats import write_problem

        write_problem(self._problem, path)

    def summary(self) -> "pl.DataFrame":
        """A row for each outcome and each terminal state, as `from_table` reads them."""
        from markova.mdp.to_table import to_table

        return to_table(self._problem.dynamics, self.costs)

    @classmethod
    def _of(cls, problem: Problem) -> Self:
        model = cls.__new__(cls)
        model._problem = problem
        return model

    def _parts(self) -> dict[str, Any]:
        return self._problem.parts()

    @classmethod
    def _from_parts(cls, parts: dict[str, Any]) -> Self:
        return cls._of(Problem.from_parts(parts))

    def _headline(self) -> str:
        sizes = f"{counted(len(self.states), 'state')} and {counted(len(self.actions), 'action')}"
        return f"MDP with {sizes}, discount {number(self.discount, 6)}"

    def _preview(self) -> "pl.DataFrame":
        dynamics = self._problem.dynamics
        if len(dynamics.targets) <= 10_000:
            return self.summary()
        owners, pairs = dynamics.owners[:20], np.arange(min(20, len(dynamics.rewards)))
        columns = {
            "state": self.states[owners],
            "action": dynamics.shown(pairs),
            "outcomes": np.diff(dynamics.offsets)[pairs],
        }
        return frame_of(columns | {"cost" if self.costs else "reward": dynamics.rewards[pairs]})
