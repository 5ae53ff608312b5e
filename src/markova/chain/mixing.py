"""How quickly a chain forgets its start."""

import math

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import ArpackError, LinearOperator, eigs, eigsh

from markova.chain.powers import MOST_SQUARED, most_steps, product, squares
from markova.chain.structure import Structure
from markova.data.arrays import Array, Floats, Matrix
from markova.data.errors import ConvergenceError, InputError
from markova.data.matrices import DENSE_STATES, dense, row_sums
from markova.engines.linear.products import multiply, push

_MOST_DOUBLINGS = 1023


def spectral_gap(structure: Structure) -> float:
    """1 - |λ₂|, where λ₂ is the eigenvalue of second largest modulus."""
    if not structure.converges:
        return 0.0
    matrix, size = sparse.csr_array(structure.matrix), len(structure.numbers)
    # Eigenvalues of P - I, whose diagonal is a sum, keep a tiny gap that those of P would round away.
    moves = matrix - sparse.diags_array(matrix.diagonal())
    outflow = sparse.diags_array(row_sums(moves))
    if structure.is_reversible:  # a similar symmetric matrix, whose eigenvalues are well conditioned
        moves = moves.sqrt().multiply(moves.sqrt().T)
    generator = sparse.csr_array(moves - outflow)
    if size <= DENSE_STATES or not sparse.issparse(structure.matrix):
        shifts = (np.linalg.eigvalsh if structure.is_reversible else np.linalg.eigvals)(generator.toarray())
        shifts = np.delete(shifts, np.argmin(np.abs(shifts)))
    else:
        shifts = _outer_shifts(generator, structure)
    gaps = -(2 * shifts.real + np.abs(shifts) ** 2) / (1 + np.abs(1 + shifts))
    return float(np.clip(gaps.min(initial=1), 0, 1))


def distance(laws: Floats, stationary: Floats) -> Floats:
    """The total variation distance of each law from the stationary one."""
    return np.abs(laws - stationary).sum(axis=-1) / 2


def mixing_time(structure: Structure, epsilon: float, start: Floats | None) -> float:
    """The fewest steps that bring `start`, or every state, within `epsilon` of the stationary law."""
    if not structure.converges:
        return math.inf
    matrix, stationary = structure.matrix, structure.shares
    if start is not None:
        law = start
        for steps in range(most_steps(matrix) if len(law) > MOST_SQUARED else len(law)):
            if distance(law, stationary) <= epsilon:
                return steps
            law = push(law, matrix)
    if len(stationary) <= MOST_SQUARED:
        return _bisected(
            dense(matrix), np.eye(len(stationary)) if start is None else start[None], stationary, epsilon
        )
    if start is None:
        raise InputError(f"The worst of all starts needs {MOST_SQUARED:,} states or fewer. Give start=.")
    raise ConvergenceError(f"The chain has not mixed after {most_steps(matrix):,} steps.")


def _bisected(matrix: Floats, laws: Floats, stationary: Floats, epsilon: float) -> int:
    """The distance never grows, so double the steps until they suffice, and then halve the last stride."""

    def far(laws: Floats) -> bool:
        return bool(distance(laws, stationary).max() > epsilon)

    if not far(laws):
        return 0
    strides: list[Floats] = []
    steps = 0
    for stride in squares(matrix):
        if not far(further := product(laws, stride)):
            break
        if len(strides) == min(_MOST_DOUBLINGS, 2**28 // matrix.size):
            raise ConvergenceError(f"The chain is not within {epsilon} after {float(steps):.3g} steps.")
        laws, steps = further, 2 * steps + 1
        strides.append(stride)
    while strides:
        if far(further := product(laws, strides.pop())):
            laws, steps = further, steps + 2 ** len(strides)
    return steps + 1


def _outer_shifts(generator: Matrix, structure: Structure) -> Array:
    """λ - 1 for the eigenvalues of largest modulus after the first, by ARPACK."""
    size, symmetric = generator.shape[0], structure.is_reversible
    left = np.sqrt(structure.shares) if symmetric else structure.shares
    right = left if symmetric else np.ones(size)

    def deflated(vector: Floats) -> Floats:
        return vector + multiply(generator, np.ascontiguousarray(vector)) - (left * vector).sum() * right

    operator = LinearOperator(generator.shape, deflated, dtype=np.float64)
    options = {"v0": np.random.default_rng(0).random(size), "return_eigenvectors": False}
    try:
        if symmetric:
            return eigsh(operator, 1, ncv=40, tol=1e-8, maxiter=30, **options) - 1
        return eigs(operator, 6, ncv=60, tol=1e-6, maxiter=max(20, int(2e7 / size)), **options) - 1
    except ArpackError:
        if not symmetric:
            raise ConvergenceError(
                "The largest eigenvalues lie too close together to find the gap. Use mixing_time(start=...)."
            ) from None
    # A slow reversible chain has real eigenvalues near 1 or -1, which shift and invert pulls apart.
    top = eigsh(generator.tocsc(), 2, sigma=1e-12, **options).min()
    if 2 + 2 * generator.diagonal().min() >= -top:  # by Gershgorin, none is as near to -1
        return np.array([top])
    return np.append(top, eigsh(generator.tocsc(), 1, sigma=-2 - 1e-12, **options))
