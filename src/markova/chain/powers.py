"""The law after any number of steps: by stepping, by repeated squaring, or from its long-run cycle."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy import sparse

from markova.chain.structure import Structure
from markova.data.arrays import Floats, Matrix
from markova.data.errors import ConvergenceError, InputError
from markova.data.matrices import MOST_DENSE_ENTRIES, check_dense_size, dense, divide_rows, row_sums
from markova.data.progress import progress
from markova.engines.linear.products import push

MOST_SQUARED = 4096  # larger matrices are not squared just to move one law
_STEP_COST = 10_000  # the interpreter's share of one step, in multiplications
_QUICK, _PATIENT, _MOST_WORK = 2e9, 2e10, 1e12


def product(left: Matrix, right: Matrix) -> Matrix:
    """Two stochastic matrices multiplied. Rows are rescaled, or rounding would double with each squaring."""
    if sparse.issparse(left):
        bound = np.minimum(left.astype(bool) @ np.diff(right.indptr).astype(np.float64), right.shape[1]).sum()
        if bound > MOST_DENSE_ENTRIES:
            raise InputError(
                f"This power fills in: it may have {bound:,.0f} entries. Use distribution(start, steps=...)."
            )
    result = left @ right
    return divide_rows(result, row_sums(result))


def squares(matrix: Matrix) -> Iterator[Matrix]:
    """P, P², P⁴ and so on."""
    while True:
        yield matrix
        matrix = product(matrix, matrix)


def power(matrix: Matrix, steps: int) -> Matrix:
    """The matrix to this power, sparse if it is."""
    if sparse.issparse(matrix) and matrix.shape[0] <= MOST_SQUARED and steps > 2:
        return sparse.csr_array(power(matrix.toarray(), steps))
    result = None
    for bit, square in zip(range(steps.bit_length()), squares(matrix), strict=False):
        if steps >> bit & 1:
            result = square.copy() if result is None else product(result, square)
    if result is not None:
        return result
    return sparse.eye_array(matrix.shape[0], format="csr") if sparse.issparse(matrix) else np.eye(len(matrix))


def laws_after(
    matrix: Matrix, start: Floats, steps: Sequence[int], structure: Callable[[], Structure]
) -> Floats:
    """The law after each number of steps, a row each."""
    size, last = len(start), max(steps, default=0)
    check_dense_size(len(steps), size, "A law for each of these steps")
    # BLAS multiplies about twenty times faster than a sparse step does.
    squaring = last.bit_length() * ((size + len(steps)) * size**2 / 20 + 3 * _STEP_COST + len(steps) * 100)
    if size <= MOST_SQUARED and squaring < last * (matrix.size + _STEP_COST):
        laws = np.tile(start, (len(steps), 1))
        for bit, square in zip(range(last.bit_length()), squares(dense(matrix)), strict=False):
            odd = [row for row, count in enumerate(steps) if count >> bit & 1]
            laws[odd] = laws[odd] @ square
    else:
        laws, law, done = np.empty((len(steps), size)), start, 0
        with progress("Stepping", last) as advance:
            for row in sorted(range(len(steps)), key=steps.__getitem__):
                laws[row] = law = _stepped(matrix, law, steps[row] - done, structure, advance)
                done = steps[row]
    laws /= laws.sum(axis=1, keepdims=True)
    return laws


def most_steps(matrix: Matrix) -> int:
    """How long to step in the hope that a law settles: some tens of seconds."""
    return int(_PATIENT / (matrix.size + _STEP_COST))


def _stepped(
    matrix: Matrix, law: Floats, steps: int, structure: Callable[[], Structure], advance: Callable[[], None]
) -> Floats:
    work = steps * (matrix.size + _STEP_COST)
    for done in range(steps if work <= _MOST_WORK else most_steps(matrix)):
        if work > _QUICK and done % 64 == 0:
            settled = _cycled(structure(), law, 0)
            if (np.abs(law - settled) <= 1e-9 * settled + 1e-300).all():
                return _cycled(structure(), law, steps - done)
        law = push(law, matrix)
        advance()
    if work > _MOST_WORK:
        raise ConvergenceError(
            f"The law has not settled after {most_steps(matrix):,} steps, and {steps:,} would take too long. "
            "Ask for fewer, or use long_run(start)."
        )
    return law


def _cycled(structure: Structure, law: Floats, steps: int) -> Floats:
    """The law so many steps on, if it had settled: each phase of a class hands its mass to the next."""
    periods, phases = structure.cycles
    periods = np.maximum(periods, 1)
    distinct, which = np.unique(periods, return_inverse=True)
    turns = np.array([steps % period for period in distinct.tolist()])[which][structure.numbers]
    first, period = (np.cumsum(periods) - periods)[structure.numbers], periods[structure.numbers]
    masses = np.bincount(first + phases, law)
    return masses[first + (phases - turns) % period] * period * structure.shares
