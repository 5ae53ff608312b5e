"""The one form of every linear problem here, which needs no subtraction to write down."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from markova.data.arrays import Floats, Integers, Matrix
from markova.data.compiled import kernel
from markova.data.matrices import row_sums
from markova.engines.linear.products import residual

EPSILON = float(np.finfo(np.float64).eps)
TINY = 1e-290  # below this, underflow eats digits, and no relative accuracy is promised
SMALL = 200  # up to this many states, dense elimination beats everything


class Solution(NamedTuple):
    """Values, and a bound on the error of each."""

    values: Floats
    error: Floats


@dataclass(frozen=True, eq=False)
class System:
    """A = diag(outflow) - moves, where `moves` has no diagonal and outflow = its row sums + `leak`.

    This is I - P for probabilities and -Q for rates. The diagonal is never taken as 1 - P[i, i], which
    would lose every flow below 1e-16.
    """

    moves: Matrix
    leak: Floats

    @classmethod
    def of(
        cls, matrix: Matrix, within: Integers | None = None, discount: float = 1.0, lost: Floats | None = None
    ) -> "System":
        """I - discount * matrix on the rising states `within`. Moves to others leak, and so does `lost`."""
        size = matrix.shape[0]
        kept = np.arange(size) if within is None else within
        if not sparse.issparse(matrix) and size > SMALL and _is_mostly_zero(matrix):
            matrix = sparse.csr_array(matrix)
        if sparse.issparse(matrix):
            moves, leak = _restricted(matrix, kept)
            moves = moves.toarray() if len(kept) <= SMALL else moves
        else:
            moves, leak = np.empty((len(kept), len(kept))), np.empty(len(kept))
            _restrict_dense(
                np.require(matrix, requirements=["C", "W"]), _places(kept, size), kept, moves, leak
            )
        if lost is not None:
            leak += lost
        if discount != 1:
            moves *= discount
            leak = discount * leak + (1 - discount)
        return cls(moves, leak)

    def __len__(self) -> int:
        return len(self.leak)

    @property
    def is_sparse(self) -> bool:
        """Whether `moves` is."""
        return sparse.issparse(self.moves)

    @cached_property
    def outflow(self) -> Floats:
        """The diagonal of A."""
        return row_sums(self.moves) + self.leak

    @cached_property
    def diagonal(self) -> tuple[Floats, Floats]:
        """`outflow`, and what its rounding dropped."""
        rounded = self.outflow, np.zeros(len(self))
        return self.outflow, residual(self.moves, rounded, self.leak, np.ones(len(self)))

    @cached_property
    def reverse(self) -> Matrix:
        """`moves`, transposed and stored by rows."""
        return self.moves.T.tocsr() if self.is_sparse else np.ascontiguousarray(self.moves.T)


def _is_mostly_zero(matrix: Floats) -> bool:
    sample = matrix[:: len(matrix) // 32]
    return 20 * int(np.count_nonzero(sample)) < sample.size


def _places(kept: Integers, size: int) -> Integers:
    places = np.full(size, -1, np.int32)
    places[kept] = np.arange(len(kept))
    return places


def _restricted(matrix: Matrix, kept: Integers) -> tuple[Matrix, Floats]:
    most = int((matrix.indptr[kept + 1] - matrix.indptr[kept]).sum())
    kind = matrix.indices.dtype
    starts, columns, weights = np.zeros(len(kept) + 1, kind), np.empty(most, kind), np.empty(most)
    leak, places = np.empty(len(kept)), _places(kept, matrix.shape[0])
    _restrict(matrix.indptr, matrix.indices, matrix.data, places, kept, starts, columns, weights, leak)
    return sparse.csr_array((weights[: starts[-1]], columns[: starts[-1]], starts), (len(kept),) * 2), leak


@kernel
def _restrict(
    indptr: Integers,
    indices: Integers,
    data: Floats,
    places: Integers,
    kept: Integers,
    starts: Integers,
    columns: Integers,
    weights: Floats,
    leak: Floats,
) -> None:
    filled = np.uint64(0)
    for row in range(len(kept)):
        lost = 0.0
        for edge in range(np.uint64(indptr[kept[row]]), np.uint64(indptr[kept[row] + 1])):
            place = places[np.uint64(indices[edge])]
            if place < 0:
                lost += data[edge]
            elif place != row and data[edge] > 0:
                columns[filled], weights[filled] = place, data[edge]
                filled += np.uint64(1)
        starts[row + 1], leak[row] = filled, lost


@kernel
def _restrict_dense(matrix: Floats, places: Integers, kept: Integers, moves: Floats, leak: Floats) -> None:
    for row in range(len(kept)):
        source, target, lost = matrix[kept[row]], moves[row], 0.0
        for column in range(len(places)):
            if places[column] < 0:
                lost += source[column]
            else:
                target[np.uint64(places[column])] = source[column]
        target[row], leak[row] = 0.0, lost
