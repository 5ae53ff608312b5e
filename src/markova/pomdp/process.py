"""The checked parameters of a POMDP, whichever way they were given."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from markova.data.arrays import Floats, Integers, Matrix
from markova.data.errors import InputError, quoted
from markova.data.labels import Labels
from markova.data.matrices import TOLERANCE, as_csr, as_law, divide_rows, row_sums
from markova.mdp.dynamics import as_discount
from markova.mdp.problem import as_costs
from markova.pomdp.task import Task

LARGEST_REWARD = 1e100  # the search divides values by probabilities


class Visible(NamedTuple):
    """The part of each state that the agent always sees."""

    labels: Labels
    codes: Integers

    @classmethod
    def of(cls, given: Any, states: Labels) -> "Visible":
        """From a label for each state: a list, a dict or a function."""
        if callable(given):
            given = [given(state) for state in states]
        elif hasattr(given, "items"):
            if absent := [state for state in states if state not in given]:
                raise InputError(f"visible says nothing of the state {quoted(absent[0])}.")
            given = [given[state] for state in states]
        if isinstance(given, str) or not np.iterable(given) or len(given := list(given)) != len(states):
            raise InputError(f"visible must have a label for each of the {len(states):,} states.")
        places: dict[Any, int] = {}
        try:
            codes = np.array([places.setdefault(label, len(places)) for label in given])
        except TypeError as error:
            raise InputError(f"visible must hold text, numbers or tuples of them ({error}).") from None
        return cls(Labels.of(list(places), noun="visible part"), codes)


@dataclass(frozen=True, eq=False)
class Process:
    """With S states, row a * S + s of a matrix belongs to action a and state s. `checked` is the door."""

    states: Labels
    actions: Labels
    observations: Labels
    transitions: Matrix
    emissions: Matrix  # by action and the state reached
    rewards: Floats  # states by actions, on average over what follows
    discount: float
    costs: bool
    start: Floats
    visible: Visible | None

    @classmethod
    def checked(
        cls,
        states: Labels,
        actions: Labels,
        observations: Labels,
        transitions: Matrix,
        emissions: Matrix,
        rewards: Floats,
        discount: float,
        costs: bool,
        start: Any,
        visible: Any,
    ) -> "Process":
        """Refuse what is not a POMDP, and normalise rows that are off by their rounding."""
        moves = laws(transitions, "transition", states, actions, states)
        sights = laws(emissions, "observation", states, actions, observations)
        if rewards.shape != (len(states), len(actions)):
            raise InputError(f"rewards must be {len(states):,} states by {len(actions):,} actions.")
        if not (sound := np.abs(rewards) <= LARGEST_REWARD).all():
            state, action = np.argwhere(~sound)[0]
            raise InputError(
                f"The reward of action {quoted(actions[action])} in state {quoted(states[state])} is "
                f"{rewards[state, action]}. It must be a number no larger than {LARGEST_REWARD:g}."
            )
        return cls(
            *(states, actions, observations, moves, sights, np.array(rewards, np.float64, order="C")),
            as_discount(discount),
            as_costs(costs),
            np.full(len(states), 1 / len(states)) if start is None else as_law(start, states),
            None if visible is None else Visible.of(visible, states),
        )

    def parts(self) -> dict[str, Any]:
        """The arguments of `checked` that give this process again."""
        parts = {part.name: getattr(self, part.name) for part in fields(self)}
        return parts | {"visible": self.visible and self.visible.labels.values[self.visible.codes]}

    @property
    def sign(self) -> float:
        """What turns the user's numbers into rewards, and back."""
        return -1.0 if self.costs else 1.0

    @cached_property
    def by_action(self) -> list[tuple[Matrix, Matrix]]:
        """Each action's transitions, transposed, and its emissions by column: what a filter needs."""
        parts = [slice(a * len(self.states), (a + 1) * len(self.states)) for a in range(len(self.actions))]
        return [(self.transitions[rows].T, self.emissions[rows].tocsc()) for rows in parts]

    @cached_property
    def signals(self) -> tuple[Matrix, Integers, Integers]:
        """The law of each pair of an observation and a visible part, and the two codes of each pair."""
        rows, width = self.emissions, len(self.observations)
        if self.visible is None:
            return rows, np.arange(width), np.zeros(width, np.int64)
        parts = np.repeat(np.tile(self.visible.codes, len(self.actions)), np.diff(rows.indptr))
        pairs, columns = np.unique(parts * width + rows.indices, return_inverse=True)
        joint = sparse.csr_array((rows.data, columns, rows.indptr), (rows.shape[0], len(pairs)))
        return joint, pairs % width, pairs // width

    @cached_property
    def task(self) -> Task:
        """What the solvers need."""
        support = np.flatnonzero(self.start)
        parts = 0 * support if self.visible is None else self.visible.codes[support]
        rows = np.unique(parts, return_inverse=True)[1]
        roots = sparse.csr_array((self.start[support], (rows, support)), (rows.max() + 1, len(self.states)))
        rewards = np.ascontiguousarray(self.sign * self.rewards.T)
        return Task(self.transitions, self.signals[0], rewards, self.discount, roots)


def laws(matrix: Matrix, noun: str, states: Labels, actions: Labels, columns: Labels) -> Matrix:
    """A CSR copy of stacked matrices whose rows sum to 1, or an error that names the action and the state."""
    matrix = as_csr(sparse.csr_array(matrix))
    if matrix.shape != (len(actions) * len(states), len(columns)):
        raise InputError(f"Each action needs {len(states):,} by {len(columns):,} {noun} probabilities.")

    def where(row: Any) -> str:
        action, state = divmod(int(row), len(states))
        place = "in" if noun == "transition" else "on reaching"
        return f"of action {quoted(actions[action])} {place} state {quoted(states[state])}"

    if not (sound := matrix.data >= 0).all():
        entry = np.argmin(sound)
        raise InputError(
            f"The {noun} probability {where(np.searchsorted(matrix.indptr, entry, 'right') - 1)} for "
            f"{quoted(columns[matrix.indices[entry]])} is {matrix.data[entry]}. It must be from 0 to 1."
        )
    sums = row_sums(matrix)
    if (off := np.abs(sums - 1) > TOLERANCE + 1e-12).any():
        row = int(np.argmax(off))
        own = matrix[row - row % len(states) :][: len(states)]
        turned = np.all(np.abs(own.sum(axis=0) - 1) <= TOLERANCE)
        hint = " Its columns do, so the matrix looks transposed: a row is a state." if turned else ""
        raise InputError(f"The {noun} probabilities {where(row)} sum to {sums[row]:.10g}, not 1.{hint}")
    # Rows that are right up to rounding are left as they are, so saving and loading changes no bit.
    return divide_rows(matrix, np.where(np.abs(sums - 1) <= 1e-14, 1.0, sums))
