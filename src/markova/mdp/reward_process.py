"""A Markov chain that pays as it goes."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from markova.data.arrays import Array, Floats
from markova.data.display import frame_of, number
from markova.data.errors import InputError, counted, listed
from markova.data.model import Model
from markova.mdp.average import bias_of
from markova.mdp.evaluation import process_values
from markova.mdp.from_arrays import depth, from_arrays
from markova.mdp.objectives import as_objective
from markova.mdp.problem import Problem

if TYPE_CHECKING:
    import polars as pl

    from markova.chain.discrete import MarkovChain


class RewardProcess(Model):
    """A chain with a reward for each step.

    Args:
        chain: A `MarkovChain`, or a matrix for one.
        rewards: One a state, paid for each step taken from it, or a matrix with one a transition.
        discount: From 0 to 1. At 1, rewards are added up until they stop.
        terminal: The states where it ends, which pay their own reward once, or a dict with their values.
    """

    kind = "RewardProcess"

    def __init__(self, chain: Any, rewards: Any, *, discount: float, terminal: Any = None) -> None:
        from markova.chain.discrete import MarkovChain

        self._chain = chain if isinstance(chain, MarkovChain) else MarkovChain(chain)
        by_action = [rewards] if depth(rewards) == 2 else rewards
        parts = (
            [self._chain.transitions],
            by_action,
            self._chain.states,
            ["step"],
            None,
            terminal,
            "asn",
            False,
        )
        self._problem = Problem(from_arrays(*parts), discount, False, self._chain.start)
        unknown = self.states[self._chain._unseen & ~self._problem.dynamics.terminal]
        if len(unknown):
            raise InputError(
                f"The values depend on what follows {listed(unknown)}, which the data never shows. Say "
                f"terminal=[{listed(unknown)}], or fit the chain with absorbing= or end=."
            )

    @property
    def chain(self) -> "MarkovChain":
        """The chain of states."""
        return self._chain

    @property
    def states(self) -> Array:
        """The labels of the states."""
        return self._chain.states

    @property
    def rewards(self) -> Floats:
        """The expected reward of a step from each state."""
        return self._problem.dynamics.rewards.copy()

    @property
    def discount(self) -> float:
        """The weight of a reward that comes one step later."""
        return self._problem.discount

    def values(self, *, horizon: int | None = None, final: Any = None, tol: float | None = None) -> Floats:
        """The expected discounted reward from each state, v = r + γPv, proven to `tol` (1e-9 by default).

        With a `horizon`, row t has t steps behind it, and `final` is paid at the end.
        """
        return self._values(None, horizon, final, tol)

    def gain(self, *, tol: float | None = None) -> Floats:
        """The long-run reward a step from each state, whatever the periods and closed classes."""
        return self._values("average", None, None, tol)

    def bias(self) -> Floats:
        """What each state earns beyond its gain, over all steps: g + h = r + Ph, with h averaging 0."""
        return bias_of(self._problem.choices)

    def summary(self) -> "pl.DataFrame":
        """Each state with its reward, its value where the total is finite, and its gain."""
        columns = {"state": self.states, "reward": self.rewards}
        with suppress(InputError):
            columns["value"] = self.values()
        return frame_of(columns | {"gain": self.gain()})

    def _values(self, name: str | None, horizon: Any, final: Any, tol: Any) -> Floats:
        states = self._problem.dynamics.states
        objective = as_objective(name, horizon, final, self._problem)
        return process_values(self._problem.choices, objective, tol, states)

    def _preview(self) -> "pl.DataFrame":
        return frame_of({"state": self.states, "reward": self.rewards})

    def _headline(self) -> str:
        return f"RewardProcess with {counted(len(self.states), 'state')}, discount {number(self.discount, 6)}"

    def _parts(self) -> dict[str, Any]:
        return {
            "chain": self._chain,
            "rewards": self.rewards,
            "discount": self.discount,
            "terminal": self._problem.dynamics.terminal,
        }

    @classmethod
    def _from_parts(cls, parts: dict[str, Any]) -> Self:
        return cls(**parts | {"terminal": parts["chain"].states[np.flatnonzero(parts["terminal"])]})
