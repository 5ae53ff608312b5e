"""Communicating classes, their periods, and the stationary law of each closed one."""

import math
from functools import cached_property

import numpy as np
from scipy import sparse

from markova.data.arrays import Flags, Floats, Integers, Matrix
from markova.data.errors import InputError, counted, listed
from markova.data.labels import Labels
from markova.engines import graph, linear
from markova.engines.linear.balance import balanced_weights


class Structure:
    """What follows from a matrix of probabilities or rates alone. Each part is worked out when first used."""

    def __init__(self, matrix: Matrix) -> None:
        self.matrix = matrix
        numbers, closed = graph.components(matrix)
        if len(closed) > 1:  # renumber the classes by their first states
            order = np.argsort(np.unique(numbers, return_index=True)[1])
            numbers, closed = np.argsort(order).astype(np.int32)[numbers], closed[order]
        self.numbers: Integers = numbers  # each state's class
        self.closed: Flags = closed  # by class
        self.recurrent: Flags = closed[numbers]  # by state

    def members(self, which: Flags | None = None) -> list[Integers]:
        """The rising states of each class, or of those marked in `which`."""
        which = np.ones(len(self.closed), np.bool_) if which is None else which
        states = np.flatnonzero(which[self.numbers])
        states = states[np.argsort(self.numbers[states], kind="stable")]
        return np.split(states, np.cumsum(self.sizes[which]))[:-1]

    @cached_property
    def sizes(self) -> Integers:
        """How many states each class has."""
        return np.bincount(self.numbers)

    @cached_property
    def cycles(self) -> tuple[Integers, Integers]:
        """Each class's period, and each state's place in its class's cycle."""
        if len(self.closed) == 1 and self.matrix.diagonal().any():
            return np.ones(1, np.int32), np.zeros_like(self.numbers)
        return graph.periods(self.matrix, self.numbers, len(self.closed))

    @property
    def period(self) -> int:
        """After how many steps the long-run behaviour repeats: the closed classes' least common period."""
        return math.lcm(*np.unique(self.cycles[0][self.closed]).tolist())

    @property
    def converges(self) -> bool:
        """Whether every start leads to one and the same law."""
        return self.closed.sum() == 1 and self.period == 1

    @cached_property
    def is_reversible(self) -> bool:
        """Whether positive weights put every pair of states in detailed balance, to a relative 1e-6."""
        return bool(self.closed.all()) and balanced_weights(sparse.csr_array(self.matrix), 1e-6) is not None

    @cached_property
    def shares(self) -> Floats:
        """Each state's stationary probability within its own class; 0 if it is transient."""
        if len(self.closed) == 1:
            return linear.stationary(self.matrix).values
        shares = self.recurrent.astype(np.float64)
        for states in self.members(self.closed & (self.sizes > 1)):
            # Cut out, so that each of many small classes costs only its own size.
            shares[states] = linear.stationary(self._block(states)).values
        return shares

    def stationary(self, labels: Labels) -> Floats:
        """The one stationary law, or an error that names the closed classes."""
        if self.closed.sum() > 1:
            raise InputError(
                f"The stationary law is not unique: the chain has {self.name_closed(labels)}, and stays in "
                "whichever it enters. Use stationaries() for a law a class, or long_run(start)."
            )
        return self.shares.copy()

    def explain(self, labels: Labels) -> str:
        """Whether the law after many steps converges, and why not."""
        sentences, transient = [], labels.values[~self.recurrent]
        if self.closed.sum() > 1:
            sentences.append(
                f"Where the chain ends depends on where it starts: it has {self.name_closed(labels)}, and "
                "never leaves the one that it enters."
            )
        if self.period > 1:
            sentences.append(
                f"The chain goes round a cycle of {self.period:,} steps, so the odds at a given step need "
                "never settle, although the share of time in each state does."
            )
        if self.converges and len(transient):
            ending = labels.values[self.recurrent]
            among = "in" if len(ending) == 1 else "among"
            sentences.append(
                f"From any start, the chain ends {among} {listed(ending, most=4)} and stays there."
            )
        elif self.converges:
            sentences.append(
                "Every state leads to every other, with no fixed cycle, so the chain settles to the same "
                "odds from any start."
            )
        return " ".join(sentences)

    def by_closed_class(self, values: Floats) -> Matrix:
        """A sparse row for each closed class, with the values of its states."""
        states = np.flatnonzero(self.recurrent)
        rows = (np.cumsum(self.closed) - 1)[self.numbers[states]]
        return sparse.csr_array((values[states], (rows, states)), (self.closed.sum(), len(values)))

    def name_closed(self, labels: Labels) -> str:
        """Such as "2 closed classes, {'a'} and {'b', 'c'}"."""
        count = int(self.closed.sum())
        first = self.members(self.closed & (np.cumsum(self.closed) <= 5))
        names = [f"{{{listed((labels[state] for state in states), len(states), 4)}}}" for states in first]
        *others, last = names if count <= 5 else [*names, f"{count - 5:,} more"]
        joined = f"{', '.join(others)} and {last}" if others else last
        return f"{counted(count, 'closed class', 'closed classes')}, {joined}"

    def _block(self, states: Integers) -> Matrix:
        if not sparse.issparse(self.matrix):
            return self.matrix[np.ix_(states, states)]
        rows = self.matrix[states]
        columns = np.searchsorted(states, rows.indices).astype(rows.indices.dtype)
        return sparse.csr_array((rows.data, columns, rows.indptr), (len(states),) * 2)
