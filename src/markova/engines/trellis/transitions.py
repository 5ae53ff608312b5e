"""Transition weights in the one layout that the recursions read: the entries that lead into each state."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from markova.data.arrays import Array, Floats, Matrix
from markova.data.compiled import kernel
from markova.engines.trellis.lanes import LANES, padded

_DENSE_SHARE = 0.1  # above this share of non-zeros, vector instructions beat skipping the zeros


class Transitions(NamedTuple):
    """One or more matrices with the same pattern. Weights lie between 0 and 1; rows need not sum to 1.

    Entries `pointers[j]` to `pointers[j + 1]` lead into state j, from the states in `sources`.
    """

    pointers: Array
    sources: Array
    values: Floats  # (matrices, entries)

    @classmethod
    def of(cls, matrix: Matrix) -> "Transitions":
        """From a dense or sparse matrix, or a dense stack of them. The share of zeros picks the layout."""
        states = matrix.shape[-1]
        if sparse.issparse(matrix):
            if matrix.nnz > _DENSE_SHARE * states**2:
                return cls.of(matrix.toarray())
            columns = matrix.tocsc()
            return cls(
                columns.indptr.astype(np.uint32), columns.indices.astype(np.uint32), columns.data[None]
            )
        if matrix.ndim == 2 and np.count_nonzero(matrix) <= _DENSE_SHARE * states**2:
            return cls.of(sparse.csc_array(matrix))
        return cls(*_full_pattern(states), matrix.swapaxes(-1, -2).copy().reshape(-1, states**2))

    @property
    def states(self) -> int:
        """The number of states."""
        return len(self.pointers) - 1

    @property
    def targets(self) -> Array:
        """The state that each entry leads into."""
        return np.repeat(np.arange(self.states), np.diff(self.pointers))

    def general(self) -> bool | None:
        """None for one dense matrix that fits the lanes. A kernel then compiles without inner loops."""
        states = len(self.pointers) - 1
        return None if states <= LANES and self.values.shape == (1, states * states) else True

    def matrix(self) -> Matrix:
        """The first matrix: dense if every entry is stored, and CSR otherwise."""
        shape = (self.states, self.states)
        if len(self.sources) == self.states**2:
            return self.values[0].reshape(shape).T.copy()
        return sparse.csc_array((self.values[0], self.sources, self.pointers), shape).tocsr()


@lru_cache(8)
def _full_pattern(states: int) -> tuple[Array, Array]:
    order = np.arange(states + 1, dtype=np.uint32)
    return order * np.uint32(states), np.tile(order[:-1], states)


@kernel(inline=True)
def panel_place(width: int, outer: int, inner: int) -> int:
    """Where `panels` puts the entry between a state of the result and a state that is summed over."""
    return (outer - outer % LANES) * width + inner * LANES + outer % LANES


@kernel
def panels(values: Floats, states: int, backward: bool, least: float, blank: float) -> Floats:
    """The matrices laid out so that a product with a vector reads memory straight through.

    Entries above `blank` are raised to `least`. Sparse matrices keep their layout.
    """
    dense, width = values.shape[1] == states * states, padded(states)
    laid = np.empty((len(values), width * width if dense else values.shape[1]))
    for matrix in range(len(values)):
        for place in range(laid.shape[1]):
            laid[matrix, place] = blank
        target = source = 0
        for entry in range(values.shape[1]):
            place = entry
            if dense:
                place = panel_place(width, source if backward else target, target if backward else source)
                source += 1
                if source == states:
                    source, target = 0, target + 1
            if values[matrix, entry] > blank:
                laid[matrix, place] = max(values[matrix, entry], least)
    return laid
