"""Gaussian elimination without subtraction on a dense block (Grassmann, Taksar and Heyman, 1985).

A front holds minus the moves, with minus the leak in one more column. Each pivot is the sum of what is
left of its row, so all arithmetic adds numbers of like sign and every entry keeps its relative accuracy.
The factors overwrite it: A = LU, with the pivots on L's diagonal and ones on U's.
"""

import numpy as np
from llvmlite.binding import add_symbol
from numba import types
from numba.extending import get_cython_function_address

from markova.data.arrays import Floats, Integers
from markova.data.compiled import kernel

_BLOCK = 48
_PLAIN = 24  # fronts up to this size do not repay a call to BLAS


def _blas(name: str, arguments: int) -> types.ExternalFunction:
    """SciPy's BLAS routine, by a name that cached kernels find again. All its arguments are addresses."""
    add_symbol(f"markova_{name}", get_cython_function_address("scipy.linalg.cython_blas", name))
    return types.ExternalFunction(f"markova_{name}", types.void(*[types.intp] * arguments))


_gemm, _trsm = _blas("dgemm", 13), _blas("dtrsm", 11)


def workspace() -> tuple[Integers, Floats]:
    """The scratch arrays of `eliminate`. Fortran takes even letters and sizes by address."""
    integers = np.zeros(8, np.int32)
    integers[4:].view(np.uint8)[:4] = list(b"LRUN")
    return integers, np.concatenate([[1.0, -1.0], np.zeros(max(_BLOCK, _PLAIN))])


@kernel(reorder=True)
def eliminate(front: Floats, size: int, pivots: int, integers: Integers, reals: Floats) -> None:
    """Eliminate the first `pivots` states of a flat front with `size` rows of `size + 1` entries."""
    stride, tails = size + 1, reals[2:]
    for first in range(0, pivots, _BLOCK):
        last = min(first + _BLOCK, pivots)
        # Loops do the diagonal block, for which all columns to its right count as one; BLAS does the rest.
        edge = size if size - first <= _PLAIN else last
        for row in range(first, edge):
            line, total = front[row * stride + edge : (row + 1) * stride], 0.0
            for at in range(len(line)):
                total += line[at]
            tails[row - first] = total
        for state in range(first, last):
            line, pivot = front[state * stride + state + 1 : state * stride + edge], -tails[state - first]
            for at in range(len(line)):
                pivot -= line[at]
            front[state * stride + state] = pivot
            divisor = max(pivot, 5e-324)  # a pivot of 0 has an empty row
            for at in range(len(line)):
                line[at] /= divisor
            tails[state - first] /= divisor
            for row in range(state + 1, edge):
                factor = front[row * stride + state]
                if factor != 0:
                    target = np.uint64(row * stride + state + 1)
                    for at in range(len(line)):
                        front[target + np.uint64(at)] -= factor * line[at]
                    tails[row - first] -= factor * tails[state - first]
        if edge == size:
            for row in range(first, size):
                front[row * stride + size] = tails[row - first]
            continue
        for state in range(first, last):
            front[state * stride + state] = max(front[state * stride + state], 1e-305)
        integers[0], integers[1], integers[2], integers[3] = last - first, size - last, stride - last, stride
        width = np.intp(integers.ctypes.data)
        rows, columns, step = width + 4, width + 8, width + 12
        left, right, upper, plain = width + 16, width + 17, width + 18, width + 19
        one = np.intp(reals.ctypes.data)
        corner = np.intp(front.ctypes.data) + 8 * first * (stride + 1)
        beside, beneath = corner + 8 * (last - first), corner + 8 * (last - first) * stride
        rest = beneath + 8 * (last - first)
        # Fortran sees the transpose: our L is its upper triangle. The letter L also means lower, U unit.
        _trsm(right, upper, plain, plain, columns, width, one, corner, step, beside, step)
        _trsm(left, left, plain, upper, width, rows, one, corner, step, beneath, step)
        _gemm(plain, plain, columns, rows, width, one + 8, beside, step, beneath, step, one, rest, step)
