"""Gibbs sweeps of a mild grid: in plain numbers, the squares of one checkerboard colour at a time."""

import numpy as np

from markova.data.arrays import Array, Floats, Integers
from markova.data.compiled import kernel
from markova.engines.draws import bits, uniform
from markova.graphical.lattice import Lattice, planes


class GridWalker:
    """Moves labellings with any number of labels."""

    def __init__(self, lattice: Lattice) -> None:
        self._unary = planes(lattice.unary)[0].transpose(0, 2, 1).copy()
        table = np.exp(lattice.pairwise - lattice.pairwise.max())
        # By a neighbour's label, for one before the pixel and one after it. The last label is the border's.
        self._tables = np.pad(np.stack([table, table.T]), ((0, 0), (0, 1), (0, 0)), constant_values=1).copy()

    def sweep(self, states: Integers, sweeps: int, stream: Array, counts: Array) -> None:
        """Redraw every pixel so many times, adding the labels drawn to `counts`."""
        rows, columns, labels = self._unary.shape
        framed = np.full((rows + 2, columns + 2), labels, np.uint32)
        framed[1:-1, 1:-1] = states.reshape(rows, columns)
        counts = counts.reshape(self._unary.shape)
        _sweep_grid(self._unary, self._tables, framed, sweeps, stream, np.empty(labels), counts)
        states[:] = framed[1:-1, 1:-1].ravel()


class BinaryWalker:
    """Moves labellings with two labels. Each colour's squares are packed together, so that rows vectorise.

    A pixel's odds of label 1 are its own odds, times one fixed gain for each neighbour that has it.
    """

    def __init__(self, lattice: Lattice) -> None:
        (rows, columns, _), ((both_0, to_1), (from_1, both_1)) = lattice.unary.shape, lattice.pairwise
        row, column = np.indices((rows, columns), sparse=True)
        logs = lattice.unary[..., 1] - lattice.unary[..., 0]
        logs += (to_1 - both_0) * (np.sign(row) + np.sign(column))
        logs += (from_1 - both_0) * (np.sign(rows - 1 - row) + np.sign(columns - 1 - column))
        # A frame of zeros stands for the border, and a row is rounded up to whole vectors.
        self._odds = np.zeros((2, rows + 2, -(-columns // 16) * 8 + 2))
        self._places = np.ravel_multi_index(
            ((row + column) % 2, row + 1, column // 2 + 1), self._odds.shape
        ).ravel()
        with np.errstate(over="ignore"):
            self._odds.flat[self._places] = np.exp(logs.ravel())
        self._gain = float(np.exp(both_0 + both_1 - to_1 - from_1))

    def sweep(self, states: Integers, sweeps: int, stream: Array, counts: Array) -> None:
        """Redraw every pixel so many times, adding the labels drawn to `counts`."""
        packed, ones = np.zeros((2, *self._odds.shape), np.uint32)
        packed.ravel()[self._places] = states
        words = np.empty(self._odds.shape[2] // 2 - 1, np.uint64)
        _sweep_binary(self._odds, self._gain, packed, sweeps, stream, words, words.view(np.uint32), ones)
        states[:], drawn = packed.take(self._places), ones.take(self._places)
        counts[1::2] += drawn
        counts[::2] += sweeps - drawn


def grid_walker(lattice: Lattice) -> GridWalker | BinaryWalker:
    """The quicker one, unless four neighbours could outweigh odds that are beyond any float."""
    binary = len(lattice.pairwise) == 2 and np.ptp(lattice.pairwise) < 40
    return BinaryWalker(lattice) if binary else GridWalker(lattice)


@kernel(borrow=True)
def _sweep_grid(
    unary: Floats, tables: Floats, framed: Array, sweeps: int, stream: Array, sums: Floats, counts: Array
) -> None:
    rows, columns, labels = unary.shape
    before, after, one = tables[0], tables[1], np.uint64(1)
    for half in range(2 * sweeps):
        for row in range(rows):
            above, line, below = framed[row][1:], framed[row + 1], framed[row + 2][1:]
            own, tally = unary[row], counts[row]
            for column in range((row + half) & 1, columns, 2):
                at, whole, new = np.uint64(column), 0.0, np.uint64(0)
                up, left, down, right = above[at], line[at], below[at], line[at + one + one]
                for k in range(labels):
                    whole += own[at, k] * before[up, k] * before[left, k] * after[down, k] * after[right, k]
                    sums[k] = whole
                whole *= uniform(stream)
                for k in range(labels - 1):
                    new += np.uint64(sums[k] <= whole)
                line[at + one] = new
                tally[at, new] += 1


@kernel(borrow=True)
def _sweep_binary(
    odds: Floats,
    gain: float,
    packed: Array,
    sweeps: int,
    stream: Array,
    words: Array,
    halves: Array,
    ones: Array,
) -> None:
    """`halves` is the memory of `words`, so that 64 random bits serve two pixels."""
    square, fourth = gain**2, gain**4
    for half in range(2 * sweeps):
        colour = half & 1
        for row in range(1, odds.shape[1] - 1):
            for i in range(len(words)):
                words[i] = bits(stream)
            others, shift = packed[1 - colour], (row + colour + 1) & 1
            above, below, beside = others[row - 1][1:], others[row + 1][1:], others[row][shift:]
            own, line, tally = odds[colour, row][1:], packed[colour, row][1:], ones[colour, row][1:]
            for i in range(len(halves)):
                near, chance = above[i] + below[i] + beside[i] + beside[i + 1], halves[i] + 0.5
                gains = (
                    (gain if near & 1 else 1.0)
                    * (square if near & 2 else 1.0)
                    * (fourth if near & 4 else 1.0)
                )
                line[i] = new = own[i] * gains * (2.0**32 - chance) > chance
                tally[i] += new
