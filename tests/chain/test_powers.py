import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import markova as mk


def random_matrix(size, seed=0):
    weights = np.random.default_rng(seed).random((size, size)) ** 8
    return weights / weights.sum(axis=1, keepdims=True)


def scattered(size):
    generator = np.random.default_rng(0)
    return sum(sparse.eye_array(size, format="csr")[generator.permutation(size)] for _ in range(4)) / 4


def test_traffic_light():
    chain = mk.MarkovChain(np.roll(np.eye(4), 1, axis=1))
    assert (chain.period, chain.is_ergodic) == (4, False)
    assert "cycle of 4 steps" in chain.explain()
    assert_allclose(chain.stationary(), 0.25)
    assert_array_equal(chain.distribution(0, steps=10**18), [1, 0, 0, 0])
    assert_array_equal(chain.distribution(0, steps=10**18 + 1), [0, 1, 0, 0])
    assert (chain.spectral_gap(), chain.mixing_time()) == (0, np.inf)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_powers_match_numpy(form):
    matrix = random_matrix(7)
    chain, steps = mk.MarkovChain(form(matrix)), [5, 0, 1, 2, 2, 300]
    powers = [np.linalg.matrix_power(matrix, count) for count in steps]
    assert_allclose(chain.distribution(3, steps=steps), [power[3] for power in powers])
    assert_allclose(chain.distribution(3, steps=range(3)), [power[3] for power in powers[1:4]])
    for count, power in zip(steps, powers, strict=True):
        assert sparse.issparse(chain.power(count)) == (form is not np.array)
        assert_allclose(sparse.csr_array(chain.power(count)).toarray(), power)
    assert_allclose(chain.distribution(0, steps=10**30), chain.stationary())


def test_a_large_periodic_chain_jumps_ahead_once_it_has_settled():
    chain = mk.MarkovChain(sparse.kron(np.roll(np.eye(3), 1, axis=1), scattered(2000)))
    assert_allclose(chain.distribution(0, steps=10**18), np.repeat([0, 1 / 2000, 0], 2000))


def test_the_gap_and_mixing_time_by_their_definitions():
    matrix = 0.9 * np.eye(6) + 0.1 * random_matrix(6)
    chain = mk.MarkovChain(matrix)
    assert chain.spectral_gap() == pytest.approx(1 - np.sort(np.abs(np.linalg.eigvals(matrix)))[-2])
    gaps = np.array(
        [np.abs(np.linalg.matrix_power(matrix, n) - chain.stationary()).sum(axis=1) / 2 for n in range(999)]
    )
    for epsilon in (0.9999, 0.5, 0.25, 0.01, 1e-4):
        assert chain.mixing_time(epsilon) == np.argmax(gaps.max(axis=1) <= epsilon)
        assert chain.mixing_time(epsilon, start=2) == np.argmax(gaps[:, 2] <= epsilon)
    assert chain.entropy_rate() == pytest.approx(-chain.stationary() @ (matrix * np.log(matrix)).sum(axis=1))


@pytest.mark.parametrize("stay", [0.5, 0.0])
def test_the_gap_of_a_long_ring(stay):
    size = 3001
    turn = sparse.eye_array(size, format="csr")[np.roll(np.arange(size), 1)]
    chain = mk.MarkovChain(stay * sparse.eye_array(size) + (1 - stay) * (turn + turn.T) / 2)
    eigenvalues = stay + (1 - stay) * np.cos(2 * np.pi * np.arange(1, size) / size)
    assert chain.spectral_gap() == pytest.approx(1 - np.abs(eigenvalues).max(), rel=1e-6)


def test_the_gap_of_a_large_product_is_its_slower_factors():
    slow, fast = 0.8 * np.eye(3) + 0.2 * random_matrix(3), scattered(700)
    expected = 1 - np.sort(np.abs(np.linalg.eigvals(slow)))[-2]
    assert mk.MarkovChain(sparse.kron(slow, fast)).spectral_gap() == pytest.approx(expected, rel=1e-4)
