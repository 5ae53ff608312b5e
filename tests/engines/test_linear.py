"""Every route through the solvers, against high precision or a dense solve."""

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from markova.engines import linear
from markova.engines.linear.factors import factorise
from markova.engines.linear.krylov import Krylov
from markova.engines.linear.sweeps import swept_law, swept_values
from markova.engines.linear.system import System


def normalised(weights):
    return sparse.csr_array(sparse.diags_array(1 / weights.sum(axis=1)) @ weights)


def scattered(size, generator, successors=6):
    columns = generator.integers(size, size=(size, successors), dtype=np.int32)
    columns[:, 0] = np.roll(np.arange(size), -1)
    rows = np.repeat(np.arange(size, dtype=np.int32), successors)
    return normalised(sparse.csr_array((0.1 + generator.random(columns.size), (rows, columns.ravel()))))


def grid(side, generator):
    line = sparse.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(side, side))
    weights = sparse.kronsum(line, line).tocsr()
    weights.data = 0.5 + generator.random(weights.nnz)
    return normalised(weights)


def star(size, generator):
    weights = scattered(size, generator, 1).tolil()
    weights[:, 7] = weights[7, :] = 0.01
    return normalised(weights.tocsr())


SHAPES = {
    "random": lambda generator: scattered(700, generator),
    "dense": lambda generator: generator.dirichlet(np.ones(600), 600),
    "slow and dense": lambda generator: 0.999 * grid(20, generator).toarray() + 0.001 / 400,
    "grid": lambda generator: grid(30, generator),
    "ring": lambda generator: scattered(500, generator, 1),
    "star": lambda generator: star(800, generator),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_all_problems_match_a_dense_solve(shape):
    generator = np.random.default_rng(0)
    matrix = SHAPES[shape](generator)
    full, size = sparse.csr_array(matrix).toarray(), matrix.shape[0]
    law = np.linalg.solve((np.eye(size) - full + 1).T, np.ones(size))
    assert_allclose(linear.stationary(matrix).values, law, rtol=1e-8)
    rights = [
        np.ones(size - 1),
        np.eye(size - 1)[5],
        generator.normal(size=size - 1),
        generator.random((size - 1, 6)),
    ]
    for discount in (1, 0.9):
        system = np.eye(size - 1) - discount * full[1:, 1:]
        for right in rights:
            for left in (False, True):
                expected = np.linalg.solve(system.T if left else system, right)
                found = linear.solve(matrix, right, discount=discount, within=np.arange(1, size), left=left)
                assert_allclose(found.values, expected, rtol=1e-8, atol=1e-9 * np.abs(expected).max())
    expected = np.linalg.solve(np.eye(size) - 0.99 * full, law)
    assert_allclose(linear.estimate(matrix, law, discount=0.99), expected, rtol=1e-6)


@given(st.integers(2, 7), st.integers(0, 10**6))
def test_wild_scales_keep_their_relative_accuracy(size, seed):
    rates = 10.0 ** np.random.default_rng(seed).uniform(-25, 0, (size, size))
    with mpmath.workdps(250):
        system = -mpmath.matrix(rates)
        for state in range(size):
            system[state, state] -= mpmath.fsum(system[state, :])
        times = mpmath.lu_solve(system[1:, 1:], mpmath.ones(size - 1, 1))
        visits = [1, *mpmath.lu_solve(system[1:, 1:].T, -system[0, 1:].T)]
        law = [float(part / mpmath.fsum(visits)) for part in visits]
    assert_allclose(linear.stationary(rates).values, law, rtol=1e-13)
    found = linear.solve(rates, np.ones(size - 1), within=np.arange(1, size))
    assert (np.abs(found.values - [float(time) for time in times]) <= found.error).all()
    assert (found.error <= 1e-13 * found.values).all()


def test_the_iterations_own_bounds_hold():
    matrix = scattered(900, np.random.default_rng(1))
    system, ones = System.of(matrix, np.arange(1, 900)), np.ones(899)
    exact = factorise(system).solve(ones[:, None], False)[:, 0]
    for found in (swept_values(system, ones, 1e-4, 40), Krylov(system, False, 20).solve(ones, 1e-4)):
        assert 1e-12 < np.abs(found.values / exact - 1).max() < 1e-4
        assert (np.abs(found.values - exact) <= found.error).all()


def test_sweeps_are_not_fooled_by_a_weak_link():
    generator = np.random.default_rng(2)
    halves = sparse.block_diag([scattered(300, generator) for _ in range(2)]).tolil()
    halves[0, 300], halves[300, 0] = 1e-15, 3e-15
    matrix = sparse.csr_array(halves)
    assert swept_law(matrix, 200)[0] is None
    law = linear.stationary(matrix).values
    assert law[0] / law[300] == pytest.approx(3, rel=1e-9)


def test_large_clusters_with_weak_links():
    generator, size = np.random.default_rng(3), 4000
    inner, between = scattered(size, generator, 10), np.array([[1, 1e-12, 0], [0, 1, 2e-12], [4e-12, 0, 1]])
    matrix = normalised(sparse.kron(between, inner).tocsr())
    expected = np.kron([4 / 7, 2 / 7, 1 / 7], linear.stationary(inner).values)
    assert_allclose(linear.stationary(matrix).values, expected, rtol=1e-9)
    times = linear.solve(matrix, np.ones(2 * size), within=np.arange(2 * size)).values
    assert_allclose(times, np.repeat([1.5e12, 0.5e12], size), rtol=1e-9)


def test_a_very_rare_target_in_a_large_random_graph():
    size, depth = 20_000, 60
    weights = sparse.block_diag(
        [scattered(size, np.random.default_rng(4)), sparse.csr_array((depth, depth))]
    ).tolil()
    ladder = [0, *range(size, size + depth)]
    weights[ladder[:-1], ladder[1:]], weights[ladder[1:], 1] = 0.1, 0.9
    matrix = normalised(weights.tocsr())
    law = linear.stationary(matrix).values
    assert law[-1] == pytest.approx(law[size] * 0.1 ** (depth - 1), rel=1e-9, abs=0)
    times = linear.solve(matrix, np.ones(size + depth - 1), within=np.arange(size + depth - 1)).values
    assert times[1] * law[-1] == pytest.approx(1, rel=1e-9)  # Kac's formula
