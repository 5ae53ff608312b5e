"""How the hidden state moves: by one matrix, or by matrices that depend on covariates."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, special

from markova.data.arrays import Flags, Floats, Integers, Matrix
from markova.data.compiled import kernel
from markova.data.errors import InputError, listed, quoted
from markova.engines.trellis import IN_ORDER, Transitions, logarithm
from markova.hmm.covariates import solved
from markova.hmm.emissions.domains import checked

_LONGEST_STEP = 3.0  # in log odds, at a typical value of a covariate


class Constant(NamedTuple):
    """The same transitions at every step."""

    transitions: Transitions
    names: tuple[str, ...] = ()

    @classmethod
    def of(cls, matrix: Matrix) -> "Constant":
        """From a dense or sparse matrix."""
        return cls(Transitions.of(matrix))

    def matrix(self) -> Matrix:
        """Dense, unless most of it is zero."""
        return self.transitions.matrix()

    def into(self, drivers: Floats | None) -> tuple[Transitions, Integers]:
        """The matrices that lead into some steps, and which leads into each."""
        return self.transitions, IN_ORDER

    def statistics(self, counts: Floats, drivers: Floats | None) -> Floats:
        """What some steps add, from the expected counts of their transitions."""
        return counts

    def maximised(self, counts: Floats) -> "Constant":
        """The transitions after an M step."""
        pointers, sources, values = self.transitions
        return Constant(
            Transitions(pointers, sources, normalised(counts, sources, values, len(pointers) - 1))
        )

    def toward(self, other: Any) -> "Constant":
        """Half way to other transitions."""
        return Constant(
            self.transitions._replace(values=(self.transitions.values + other.transitions.values) / 2)
        )


class Driven(NamedTuple):
    """A logit for each row: P[t, i, j] ∝ base[i, j] exp(Σ effects[c, i, j] (z[t, c] - centre[c])).

    The covariates of step t govern the move into step t.
    """

    base: Floats
    effects: Floats  # (covariates, states, states)
    centre: Floats
    names: tuple[str, ...]

    @classmethod
    def of(cls, base: Floats, effects: Mapping[str, Any], centre: Mapping[str, float]) -> "Driven":
        """From a user's effects and centre, by the covariates' names."""
        if unknown := centre.keys() - effects.keys():
            raise InputError(f"centre names {listed(unknown)}, which effects does not.")
        tables = [checked(table, f"effects[{quoted(name)}]", "real") for name, table in effects.items()]
        if any(table.shape != base.shape for table in tables):
            raise InputError(
                f"Each covariate's effects must have the shape of the transitions, {base.shape}."
            )
        middle = checked([centre.get(name, 0) for name in effects], "centre", "real")
        return cls(base, np.array(tables), middle, tuple(map(str, effects)))

    def matrix(self) -> Floats:
        """The transitions at the centre."""
        return self.base

    def at(self, drivers: Floats) -> Floats:
        """The matrix for each row of covariates."""
        odds = np.einsum("tc,cij->tij", drivers - self.centre, self.effects) + logarithm(self.base)
        return special.softmax(odds, axis=2)

    def into(self, drivers: Any) -> tuple[Transitions, Integers]:
        return Transitions.of(self.at(drivers)), np.arange(len(drivers))

    def statistics(self, counts: Floats, drivers: Any) -> tuple[Floats, Floats]:
        """For each row, the gradient and the information of its log odds: (state, term) pairs."""
        states, terms = len(self.base), len(self.names) + 1
        drivers = self.centre[None] if drivers is None else drivers
        taken, chances = counts.reshape(-1, states, states).swapaxes(1, 2), self.at(drivers)
        design, leaving = np.column_stack([np.ones(len(drivers)), drivers - self.centre]), taken.sum(axis=2)
        gradient = np.einsum("tij,tc->ijc", taken - leaving[:, :, None] * chances, design)
        information = np.empty((states, states * terms, states * terms))
        for state in range(states):
            spread = (chances[:, state, :, None] * design[:, None]).reshape(len(design), -1)
            weighted = spread.T * leaving[:, state]
            own = (weighted @ design).reshape(states, terms, terms)
            information[state] = linalg.block_diag(*own) - weighted @ spread
        return gradient, information

    def maximised(self, statistics: tuple[Floats, Floats]) -> "Driven":
        """One Newton step, of bounded length."""
        steps = np.zeros_like(statistics[0])
        for step, free, gradient, information in zip(steps, self.free(), *statistics, strict=True):
            if free.any():
                chosen = np.repeat(free, step.shape[1])
                step[free] = solved(information[np.ix_(chosen, chosen)], gradient[free].ravel()).reshape(
                    -1, step.shape[1]
                )
                sizes = np.abs(np.diag(information)).reshape(step.shape)
                typical = np.sqrt(sizes / np.maximum(sizes[:, :1], 1e-300))
                step /= np.maximum((np.abs(step) * typical).max() / _LONGEST_STEP, 1)
        base = special.softmax(logarithm(self.base) + steps[:, :, 0], axis=1)
        return self._replace(base=base, effects=self.effects + steps[:, :, 1:].transpose(2, 0, 1))

    def toward(self, other: Any) -> "Driven":
        base = np.sqrt(self.base) * np.sqrt(other.base)
        return self._replace(
            base=base / base.sum(axis=1, keepdims=True), effects=(self.effects + other.effects) / 2
        )

    def free(self) -> Flags:
        """The moves with effects of their own: all that are possible, but for staying or else the first."""
        free, rows = self.base > 0, np.arange(len(self.base))
        free[rows, np.where(free.diagonal(), rows, free.argmax(axis=1))] = False
        return free


Moves = Constant | Driven


@kernel
def normalised(counts: Floats, sources: Any, old: Floats, states: int) -> Floats:
    """Each entry's share of the counts that leave its state. A state that is never left keeps its old row."""
    totals, values = np.zeros(states), np.empty((1, len(sources)))
    for entry in range(len(sources)):
        totals[sources[entry]] += counts[0, entry]
    for entry in range(len(sources)):
        total = totals[sources[entry]]
        values[0, entry] = counts[0, entry] / total if total > 1e-300 else old[0, entry]
    return values
