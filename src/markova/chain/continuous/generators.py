"""Rate matrices and times at the door."""

from typing import Any

import numpy as np
from scipy import sparse

from markova.data.arrays import Floats, Matrix, as_floats
from markova.data.errors import InputError, quoted
from markova.data.labels import Labels
from markova.data.matrices import TOLERANCE, as_csr, as_square, check_entries, row_sums


def as_jumps(rates: Any, states: Any) -> tuple[Matrix, Labels]:
    """A checked copy of a generator without its diagonal, and its states."""
    matrix, labels = as_square(rates, states, "rates")
    diagonal, jumps = matrix.diagonal(), _without_diagonal(matrix)
    check_entries(jumps, labels, labels, "rates")

    def misses(totals: Floats) -> Any:
        return ~(np.abs(totals + diagonal) <= TOLERANCE * totals)

    if diagonal.any() and (off := misses(exits := row_sums(jumps))).any():
        row = int(np.argmax(off))
        problem = (
            f"In rates, the row of {quoted(labels[row])} sums to {exits[row] + diagonal[row]:.10g}, not 0."
        )
        if not misses(row_sums(jumps.T)).any():
            raise InputError(
                f"{problem} The columns do, so the matrix looks transposed: rows must be 'from'."
            )
        if np.allclose(exits + diagonal, 1, atol=1e-3):
            raise InputError(
                f"{problem} For a matrix of probabilities, use ContinuousChain.from_transitions."
            )
        raise InputError(f"{problem} With zeros on the whole diagonal, it is filled in for you.")
    return jumps, labels


def with_diagonal(jumps: Matrix) -> Matrix:
    """The generator with these rates off its diagonal."""
    jumps = _without_diagonal(jumps)
    rates = jumps - sparse.diags_array(row_sums(jumps))
    return as_csr(rates) if sparse.issparse(jumps) else rates


def as_times(time: Any, rate: float = 1.0) -> Floats:
    """One time or a list of them. `rate` times each must stay a number."""
    times = as_floats(time, "time")
    if times.ndim > 1 or not ((times >= 0) & (times < 1e300 / max(rate, 1))).all():
        raise InputError(f"A time must be a finite number of 0 or more, not {quoted(time)}.")
    return times


def _without_diagonal(matrix: Matrix) -> Matrix:
    if sparse.issparse(matrix):
        return as_csr(sparse.triu(matrix, 1) + sparse.tril(matrix, -1))
    jumps = np.array(matrix)
    np.fill_diagonal(jumps, 0)
    return jumps
