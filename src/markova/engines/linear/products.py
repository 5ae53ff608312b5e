"""Products of a matrix and a vector on all cores, and residuals free of cancellation."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from markova.data.arrays import Floats, Integers, Matrix
from markova.data.compiled import fused, kernel
from markova.data.parallel import map_parts, spans, thread_count

_LEAST = 150_000  # entries that repay a thread


def multiply(matrix: Matrix, vector: Floats) -> Floats:
    """matrix @ vector."""
    result, (starts, columns, entries) = np.empty(matrix.shape[0]), arrays_of(matrix)
    _by_rows(matrix, lambda low, high: _multiply(starts, columns, entries, low, high, vector, result))
    return result


def push(vector: Floats, matrix: Matrix) -> Floats:
    """vector @ matrix. It skips the rows of zeros, so a law that has not spread yet is cheap."""
    starts, columns, entries = arrays_of(matrix)

    def part(span: tuple[int, int]) -> Floats:
        result = np.zeros(matrix.shape[1])
        _push(starts, columns, entries, *span, vector, result)
        return result

    # Each part needs a result of its own, and their number must not depend on the threads.
    count = min(matrix.size // _LEAST, max(2, min(8, matrix.size // (64 * matrix.shape[1]))))
    total, *others = map_parts(part, spans(matrix.shape[0], 1, most=count))
    for other in others:
        total += other
    return total


def residual(matrix: Matrix, diagonal: tuple[Floats, Floats], right: Floats, vector: Floats) -> Floats:
    """right + matrix @ vector - diagonal * vector, in twice the working precision, then rounded.

    The diagonal is the sum of a leading and a trailing part.
    """
    result, arrays = np.empty(len(right)), arrays_of(matrix)
    _by_rows(matrix, lambda low, high: _residual(*arrays, low, high, *diagonal, right, vector, result))
    return result


def arrays_of(matrix: Matrix) -> tuple[Integers, Integers, Floats]:
    """CSR arrays. A dense matrix has no columns array."""
    if sparse.issparse(matrix):
        return matrix.indptr, matrix.indices, matrix.data
    kind = np.int32 if matrix.size < 2**31 else np.int64
    return np.arange(len(matrix) + 1, dtype=kind) * matrix.shape[1], np.empty(0, kind), matrix.ravel()


def _by_rows(matrix: Matrix, work: Callable[[int, int], None]) -> None:
    count = min(matrix.size // _LEAST, thread_count()) if matrix.size >= 2 * _LEAST else 1
    map_parts(lambda span: work(*span), spans(matrix.shape[0], 1, most=count))


@kernel(reorder=True)
def _multiply(
    starts: Integers, columns: Integers, entries: Floats, low: int, high: int, vector: Floats, result: Floats
) -> None:
    for row in range(low, high):
        first, last, total = np.uint64(starts[row]), np.uint64(starts[row + 1]), 0.0
        if len(columns):
            for at in range(first, last):
                total = fused(entries[at], vector[np.uint64(columns[at])], total)
        else:
            for at in range(last - first):
                total += entries[first + at] * vector[at]
        result[row] = total


@kernel(reorder=True)
def _push(
    starts: Integers, columns: Integers, entries: Floats, low: int, high: int, vector: Floats, result: Floats
) -> None:
    for row in range(low, high):
        first, last, weight = np.uint64(starts[row]), np.uint64(starts[row + 1]), vector[row]
        if weight == 0:
            continue
        if len(columns):
            for at in range(first, last):
                result[np.uint64(columns[at])] += weight * entries[at]
        else:
            for at in range(last - first):
                result[at] += weight * entries[first + at]


@kernel(inline=True)
def _add_product(total: float, lost: float, a: float, b: float) -> tuple[float, float]:
    """Add a * b to `total`, and what rounding drops to `lost` (Ogita, Rump and Oishi, 2005)."""
    product = a * b
    new = total + product
    taken = new - total
    return new, lost + (((total - (new - taken)) + (product - taken)) + fused(a, b, -product))


@kernel
def _residual(
    starts: Integers,
    columns: Integers,
    entries: Floats,
    low: int,
    high: int,
    leading: Floats,
    trailing: Floats,
    right: Floats,
    vector: Floats,
    result: Floats,
) -> None:
    for row in range(low, high):
        total, lost = _add_product(right[row], -trailing[row] * vector[row], -leading[row], vector[row])
        first = np.uint64(starts[row])
        for at in range(first, np.uint64(starts[row + 1])):
            column = np.uint64(columns[at]) if len(columns) else at - first
            total, lost = _add_product(total, lost, entries[at], vector[column])
        result[row] = total + lost
