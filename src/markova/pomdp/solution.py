"""A policy for a POMDP, and the bounds that were proven for it."""

from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from markova.data.arrays import Array, Floats, Seed, as_count, as_fraction, frozen
from markova.data.display import frame_of
from markova.data.errors import InputError, counted, quoted
from markova.data.files import PathLike, suffix, writing_bytes
from markova.data.matrices import as_law, check_dense_size
from markova.data.model import Model
from markova.mdp.problem import indices, numbers
from markova.pomdp.policy import Found, Group, Policy, look_ahead
from markova.pomdp.policy_graph import as_table, graph_of
from markova.pomdp.simulation import Simulation, simulate
from markova.pomdp.solving import METHODS

if TYPE_CHECKING:
    import polars as pl

    from markova.pomdp.model import POMDP

STOPS = ("gap", "done", "seconds", "memory", "interrupt")


class Solution(Model):
    """What `POMDP.solve` found. The best value at the start lies between `lower` and `upper`.

    The policy of "search" and "exact" earns at least `lower`, or with costs spends at most `upper`.
    """

    kind = "POMDPSolution"

    def __init__(self, pomdp: "POMDP", found: Found, horizon: int | None, history: Floats) -> None:
        self._pomdp, self._process = pomdp, pomdp._process
        self._found, self._horizon, self._history = found, horizon, history

    @property
    def pomdp(self) -> "POMDP":
        """The model that was solved."""
        return self._pomdp

    @property
    def lower(self) -> float:
        """A lower bound on the best expected reward from the start, or on the least expected cost."""
        return -self._found.upper + 0.0 if self._process.costs else self._found.lower

    @property
    def upper(self) -> float:
        """An upper bound on the same."""
        return -self._found.lower + 0.0 if self._process.costs else self._found.upper

    @property
    def gap(self) -> float:
        """The distance between the bounds."""
        return self.upper - self.lower

    @property
    def method(self) -> str:
        """The solver."""
        return self._found.method

    @property
    def stopped(self) -> str:
        """Why it ended: "gap", "seconds", "memory", "interrupt", or "done" if it had nothing more to do."""
        return self._found.stopped

    @property
    def horizon(self) -> int | None:
        """How many steps were planned for, if not all."""
        return self._horizon

    @property
    def history(self) -> Floats:
        """Rows of (seconds, lower, upper), from the first bounds to the last."""
        return frozen(
            self._history[:, [0, 2, 1]] * [1, -1, -1] + 0.0 if self._process.costs else self._history
        )

    @property
    def vectors(self) -> Floats:
        """The alpha vectors, a row each; with a horizon, those of the first step."""
        return self._rows(len(self._found.policies[0]))

    @property
    def vector_actions(self) -> Array:
        """The action of each of the `vectors`."""
        return self._process.actions.values[self._found.policies[0].actions]

    def action(self, belief: Any, *, step: int = 0) -> Any:
        """What to do in a belief, after so many steps of a horizon."""
        return self._process.actions[self._best(belief, step)[0]]

    def value(self, belief: Any, *, step: int = 0) -> float:
        """What the policy is sure to earn on average from a belief. For "qmdp" and "fib", only a hope."""
        return self._process.sign * self._best(belief, step)[1] + 0.0

    def simulate(
        self, episodes: int = 1000, *, steps: int | None = None, confidence: float = 0.95, seed: Seed = None
    ) -> Simulation:
        """Run the policy in the model, for the horizon or for as long as the discount lets rewards matter."""
        return simulate(
            self._process,
            self._found.policies,
            as_count(episodes, "episodes", 2),
            self._horizon if steps is None else self._within(as_count(steps, "steps", 1)),
            as_fraction(confidence, "confidence"),
            seed,
        )

    def graph(self, *, most: int = 200) -> "pl.DataFrame":
        """The policy graph, a row an edge: node, action, observation, next. The policy starts in node 0.

        An edge is that of the first belief that reached its node, so unless the bounds have met, the graph
        only sketches the policy. One of more than `most` nodes is refused.
        """
        graph = graph_of(self._process, self._found.policies, self._horizon, as_count(most, "most", 1))
        return as_table(graph, self._process)

    def write(self, path: PathLike, *, step: int = 0) -> None:
        """Write pomdp-solve's `.alpha` file of the vectors: actions by number, costs as negative rewards."""
        if suffix(path) != ".alpha":
            raise InputError(
                f"write makes an .alpha file, not {quoted(str(path))}. Use save to keep a solution."
            )
        policy = self._policy(step)
        check_dense_size(len(policy), policy.size, "Spelling out the vectors")
        with writing_bytes(path) as stream:
            for action, row in zip(policy.actions, policy.rows(), strict=True):
                finite = np.maximum(row, -1e300).tolist()  # the format has no infinity
                stream.write(f"{action}\n{' '.join(map(repr, finite))}\n\n".encode())

    def summary(self) -> "pl.DataFrame":
        """A row for each of the `vectors`: its action, and its value in each state."""
        return self._table(len(self._found.policies[0]))

    def _rows(self, count: int) -> Floats:
        policy = self._found.policies[0]
        check_dense_size(count, policy.size, "Spelling out the vectors")
        return self._process.sign * np.fromiter(policy.rows(), (np.float64, policy.size), count) + 0.0

    def _table(self, count: int, width: int | None = None) -> "pl.DataFrame":
        from markova.data.tables import unused_name
        from markova.mdp.to_table import label_series

        columns = {"action": label_series(self._process.actions)[self._found.policies[0].actions[:count]]}
        for state, values in zip(self._process.states, self._rows(count).T[:width], strict=False):
            name = str(state)
            columns[unused_name(name, list(columns)) if name in columns else name] = values
        return frame_of(columns)

    def _policy(self, step: int) -> Policy:
        if self._horizon is not None and as_count(step, "step") >= self._horizon:
            raise InputError(f"The steps of this horizon run from 0 to {self._horizon - 1}, not to {step}.")
        return self._found.policies[int(step) if self._horizon else 0]

    def _within(self, steps: int) -> int:
        if self._horizon is not None and steps > self._horizon:
            raise InputError(f"The policy plans for {counted(self._horizon, 'step')}, not for {steps:,}.")
        return steps

    def _best(self, belief: Any, step: int) -> tuple[int, float]:
        policy, law = self._policy(step), as_law(belief, self._process.states, "belief")
        if not policy.straddles(law):
            vector, value = policy.best(law)
            return policy.actions[vector], value
        later = None if step + 1 == self._horizon else self._policy(step + 1)
        values = look_ahead(self._process.task, later, law)  # a step on, each belief lies within a group
        return int(values.argmax()), float(values.max())

    def _headline(self) -> str:
        size = counted(len(self._found.policies[0]), "vector")
        aim = "least cost" if self._process.costs else "best value"
        aim += f" over {counted(self._horizon, 'step')}" if self._horizon else ""
        return f"POMDP policy with {size}; the {aim} is {spelled(self.lower, self.upper)}"

    def _preview(self) -> "pl.DataFrame":
        count = len(self._found.policies[0])
        return self._table(count if count * len(self._process.states) <= 10**6 else min(count, 20), 200)

    def _parts(self) -> dict[str, Any]:
        policies = [
            (policy.floor, [tuple(group) for group in policy.groups]) for policy in self._found.policies
        ]
        own = {"pomdp": self._pomdp, "horizon": self._horizon, "history": self._history}
        return own | self._found._asdict() | {"policies": policies}

    @classmethod
    def _from_parts(cls, parts: dict[str, Any]) -> Self:
        pomdp, horizon = parts["pomdp"], parts["horizon"] and as_count(parts["horizon"], "horizon", 1)
        size, actions = len(pomdp._process.states), len(pomdp.actions)

        def group(states: Any, values: Any, own: Any) -> Group:
            shape = len(own), len(states)
            return Group(
                indices(states, shape[1:], 0, size),
                numbers(values, shape),
                indices(own, shape[:1], 0, actions),
            )

        policies = [
            Policy([group(*own) for own in groups], size, float(floor)) for floor, groups in parts["policies"]
        ]
        if len(policies) != (horizon or 1) or parts["method"] not in METHODS or parts["stopped"] not in STOPS:
            raise InputError("its policy does not fit its model")
        found = Found(
            policies, float(parts["lower"]), float(parts["upper"]), parts["method"], parts["stopped"]
        )
        return cls(pomdp, found, horizon, numbers(parts["history"], (len(parts["history"]), 3)))


def spelled(lower: float, upper: float) -> str:
    """Bounds in words, rounded outwards to enough digits to tell them apart."""
    size = max(abs(lower), abs(upper))
    if upper - lower <= 1e-9 * size:
        return f"{(lower + upper) / 2:.8g}"
    digits = int(np.clip(np.ceil(np.log10(size / (upper - lower))) + 2, 5, 12))
    low, high = (
        Context(digits, rounding).create_decimal(repr(float(bound)))
        for bound, rounding in ((lower, ROUND_FLOOR), (upper, ROUND_CEILING))
    )
    return f"between {float(low):.{digits}g} and {float(high):.{digits}g}"
