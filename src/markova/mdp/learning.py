"""What a learner found, and how it got there."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from markova.data.arrays import Array, Floats, Integers, as_count, frozen
from markova.data.display import frame_of
from markova.data.errors import InputError, counted
from markova.data.model import Model
from markova.mdp.choices import best_pairs
from markova.mdp.dynamics import as_discount
from markova.mdp.grid import Grid
from markova.mdp.pairs import Pairs
from markova.mdp.problem import as_costs, numbers, restored_grid, restored_pairs

if TYPE_CHECKING:
    import polars as pl

METHODS = {"q_learning": "Q-learning", "sarsa": "SARSA", "td_lambda": "TD(λ)", "monte_carlo": "Monte Carlo"}


@dataclass(frozen=True)
class Record:
    """A run. Its `estimates` and `visits` are by pair if it learned a policy, and by state otherwise."""

    method: str
    pairs: Pairs
    discount: float
    costs: bool
    grid: Grid | None
    estimates: Floats  # NaN where nothing was seen
    visits: Integers
    returns: Floats
    lengths: Integers
    start_values: Floats | None = None  # the estimate for each episode's first state, if it evaluated


class Learning(Model):
    """Estimates from episodes. They carry no bound: `mdp.evaluate(learning)` says how good a policy is."""

    kind = "MDPLearning"

    def __init__(self, record: Record) -> None:
        self._record = record

    @property
    def method(self) -> str:
        """The name of the function that learned."""
        return self._record.method

    @property
    def states(self) -> Array:
        """The labels of the states."""
        return self._record.pairs.states.values

    @property
    def actions(self) -> Array:
        """The labels of the actions."""
        return self._record.pairs.actions.values

    @property
    def values(self) -> Floats:
        """The estimate of each state, or NaN if no step began there."""
        return frozen(self._record.estimates[self._chosen] if self._controls else self._record.estimates)

    @property
    def q_values(self) -> Floats:
        """The estimate of each state and action, or NaN if it was never tried."""
        self._need_control("q_values")
        return self._record.pairs.by_action(self._record.estimates, np.nan)

    @property
    def policy(self) -> Array:
        """The best of the actions tried in each state, or its first if there was none."""
        self._need_control("policy")
        return self._record.pairs.taken(self._chosen)

    @property
    def visits(self) -> Integers:
        """How many updates each state has had."""
        record = self._record
        return (
            np.add.reduceat(record.visits, record.pairs.first[:-1])
            if self._controls
            else frozen(record.visits)
        )

    @property
    def returns(self) -> Floats:
        """The plain sum of each episode's rewards or costs, exploration included."""
        return frozen(self._record.returns)

    @property
    def lengths(self) -> Integers:
        """The steps of each episode."""
        return frozen(self._record.lengths)

    def curve(self, *, points: int = 200) -> "pl.DataFrame":
        """The learning curve: the mean return and length in at most so many runs of episodes.

        An evaluation also has `value`, its estimate for the episodes' first states at the time.
        """
        record = self._record
        cuts = np.unique(
            np.linspace(
                0, len(record.returns), min(as_count(points, "points", 1), len(record.returns)) + 1
            ).astype(int)
        )
        series = {"return": record.returns, "length": record.lengths, "value": record.start_values}
        means = {
            name: np.add.reduceat(part, cuts[:-1]) / np.diff(cuts)
            for name, part in series.items()
            if part is not None
        }
        return frame_of({"episode": cuts[1:], **means})

    def summary(self) -> "pl.DataFrame":
        """Each state with its action, its value and its visits."""
        import polars as pl

        from markova.mdp.to_table import action_series

        columns: dict[str, Any] = {"state": self.states}
        if self._controls:
            columns["action"] = action_series(self._record.pairs, self._chosen, self.visits == 0)
        values = pl.Series(self.values, nan_to_null=True)
        return frame_of(columns | {"value": values, "visits": self.visits})

    @property
    def _controls(self) -> bool:
        return self._record.start_values is None

    @cached_property
    def _chosen(self) -> Integers:
        record = self._record
        scores = np.nan_to_num(-record.estimates if record.costs else record.estimates, nan=-np.inf)
        return best_pairs(record.pairs.first, scores)

    def _need_control(self, name: str) -> None:
        if not self._controls:
            raise AttributeError(f"{self.method} evaluates a policy, so it has no {name}. Use values.")

    def _headline(self) -> str:
        run = f"{counted(len(self.returns), 'episode')} ({counted(int(self.lengths.sum()), 'step')})"
        return f"{METHODS[self.method]} on {counted(len(self.states), 'state')}, after {run}"

    def _parts(self) -> dict[str, Any]:
        record = self._record
        parts = {part.name: getattr(record, part.name) for part in fields(Record) if part.name != "pairs"}
        pairs = {part.name: getattr(record.pairs, part.name) for part in fields(Pairs)}
        return parts | pairs | {"grid": record.grid and tuple(record.grid)}

    @classmethod
    def _from_parts(cls, parts: dict[str, Any]) -> Self:
        if parts["method"] not in METHODS:
            raise InputError("its method of learning is unknown")
        pairs, episodes, curve = restored_pairs(parts), (len(parts["returns"]),), parts["start_values"]
        rows = (len(pairs.pair_actions if curve is None else pairs.states),)
        record = Record(
            parts["method"],
            pairs,
            as_discount(parts["discount"]),
            as_costs(parts["costs"]),
            restored_grid(parts["grid"], pairs),
            numbers(parts["estimates"], rows),
            numbers(parts["visits"], rows).astype(np.int64),
            numbers(parts["returns"], episodes),
            numbers(parts["lengths"], episodes).astype(np.int64),
            None if curve is None else numbers(curve, episodes),
        )
        return cls(record)
